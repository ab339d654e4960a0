//! Help shows what a command uses, while every shared option is accepted everywhere.

use crate::support::*;

#[test]
fn a_commands_help_has_only_the_options_that_it_uses() {
    let sandbox = Sandbox::new();
    for (command, shown, hidden) in [
        ("trace picks", "--skills", "--theme"),
        ("trace replay", "--theme", "--skills"),
        ("route", "--top-k", "--model"),
        ("run", "--resume", "--theme"),
        ("eval", "--via", "--dry-run"),
        ("init", "--json", "--data-dir"),
    ] {
        let help = sandbox.run(&format!("{command} --help")).exits(0).stdout;
        let has = |option| help.lines().any(|line| line.trim_start().starts_with(option));
        assert!(has(shown) && !has(hidden), "{help}");
    }
}

#[test]
fn an_option_that_help_leaves_out_is_accepted_at_every_level() {
    let (sandbox, unused) = (Sandbox::new(), "--theme light --top-k 3 -y --model m --tag t");
    for line in ["{} trace list --json", "trace {} --json list", "--json trace list {}"] {
        let listing = sandbox.run(&line.replace("{}", unused)).exits(0).json();
        assert_eq!(listing, json!({"traces": []}));
    }
}

#[test]
fn the_top_level_help_is_short_and_grouped_by_job() {
    let help = Sandbox::new().run("--help").exits(0).stdout;
    let places = ["Debug skill selection:", "  why ", "Step through plans:", "  plan ", "  demo "]
        .map(|part| help.find(part).unwrap());
    assert!(places.is_sorted() && help.lines().count() <= 55, "{help}");
}

#[test]
fn completions_cover_the_commands_and_the_shared_options() {
    for shell in ["bash", "zsh", "fish"] {
        Sandbox::new().run(&format!("completions {shell}")).exits(0).says("picks").says("top-k");
    }
}
