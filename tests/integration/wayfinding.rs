//! Whether someone new can find things in the workbench, and keeps their bearings.

use crate::support::*;

const PALETTE: &str = "\x10";
const BOOKING: &str = "Book A201 tomorrow at 2pm with Mia and notify her";

#[test]
fn routing_is_folded_to_the_picks_until_it_has_the_focus_or_cuts_a_skill() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("");
    terminal.send("Which rooms are free tomorrow?").then("● get_free_slots").settles();
    terminal.loses("○ create_meeting").press("\x1b5").then("○ create_meeting");
    terminal.press("4").loses("○ create_meeting");
    let mut cutting = sandbox.open("--recall lexical --top-k 2");
    cutting.send("Which rooms are free tomorrow?").then("cut-off: top 2");
}

#[test]
fn the_top_five_and_named_arguments_show_in_a_small_terminal() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("");
    terminal.send("Which rooms are free tomorrow for 30 minutes?").then("duration_minutes: 30");
    terminal.settles().resize(80, 24).click("4 Results").then("top 5");
    assert!(eventually(|| terminal.screen().matches("09:00  2030-06-04 09:30").count() == 5));
}

#[test]
fn commands_are_found_by_topic_and_by_other_words() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("");
    terminal.press(PALETTE).then("Step through a plan").press("undo").then("/rollback");
    terminal.then("/rewind").loses("/audit").press(ESC);
    // A guess is filled in, and not run.
    terminal.send("/exit").then("> /quit").press("\x03");
    terminal.press(PALETTE).press("new skill\r").then("Name the new skill").press("text/shout\r");
    terminal.then("Wrote skills/text/shout");
    assert!(sandbox.read("skills/text/shout/SKILL.md").contains("shout"));
    sandbox.open("").sees("instead of the meeting assistant");
    terminal.send("/plan").then("run next step").press(function_key(1)).then("Run the next step");
}

#[test]
fn the_tour_starts_from_the_workbench_and_returns_to_it() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("");
    terminal.then("/tour").send("hello").then("▌ hello").send("/tour").then("Tour 1/");
    terminal.loses("▌ hello").press("q").then("▌ hello").press("\x11").ends_restored();
}

#[test]
fn a_plan_shows_its_request_and_reads_beside_the_chat() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("--dry-run");
    terminal.send(BOOKING).then("2 writes planned").send("/plan").then("0 of 2 steps done");
    terminal.then(&format!("You said  {BOOKING}")).then("It read   get_free_slots → 1 free slot");
    terminal.then(&format!("▌ {BOOKING}")).press("\x0f").loses("▌ Book");
}

#[test]
fn a_saved_plan_opens_and_still_writes_only_once() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("run --dry-run --save-plan 'my plan.yaml' '{BOOKING}'")).exits(0);
    let mut terminal = sandbox.open("");
    terminal.send("/plan missing.yaml").then("missing.yaml: No such file").press("\x03");
    terminal.send("/plan my plan.yaml").then("0 of 2 steps done");
    assert!(sandbox.calendar().0.is_empty());
    terminal.settles().press("c").then("2 of 2 steps done").settles().press(ESC);
    terminal.send("/plan my plan.yaml").then("no write left to make");
    sandbox.run("plan 'my plan.yaml' --yes").exits(0).says("duplicate");
    let (meetings, mail) = sandbox.calendar();
    assert_eq!((meetings.len(), mail.len()), (1, 1));
}

#[test]
fn a_typed_address_lists_its_models_and_gets_no_providers_key() {
    let server = Server::answering(|_, request| match request.body.is_null() {
        true => status(200, json!({"object": "list", "data": [{"id": "tiny-one"}]})),
        false => say("Hello there."),
    });
    let sandbox = Sandbox::new().with_env("OPENAI_API_KEY", "sk-meant-for-openai-alone");
    let mut terminal = sandbox.open("");
    terminal.send("/model @groq").then("GROQ_API_KEY is not set").press("\x03");
    terminal.send(&format!("/model {}", server.url)).then("tiny-one").press(ENTER);
    terminal.then("The model is now tiny-one").send("Hi").then("● Hello there.");
    assert!(server.requests().iter().all(|request| !request.head.contains("sk-meant")));
}

#[test]
fn an_edit_is_checked_on_the_cases_of_every_library() {
    let sandbox = Sandbox::new();
    for (library, name, about) in [("a", "brew", "Brews tea."), ("b", "bake", "Bakes bread.")] {
        let skill = format!("---\nname: {name}\ndescription: {about}\n---\nDo it.\n");
        sandbox.write(&format!("{library}/{name}/SKILL.md"), skill);
    }
    sandbox.write("a/cases.jsonl", r#"{"query": "some tea", "expect": "brew"}"#);
    sandbox.write("b/cases.jsonl", r#"{"query": "fresh warm bread", "expect": "bake"}"#);
    let mut terminal = sandbox.open("--skills a --skills b");
    terminal.send("/describe brew").then("Description of").press(" Fresh warm bread too.\r");
    terminal.then("0 fixed, 1 broken").then("2 cases in 2 files");
    terminal.send("/rollback").then("1 fixed, 0 broken").send("/rollback").then("no edit to undo");
    assert!(!sandbox.read("a/brew/SKILL.md").contains("warm"));
}

#[test]
fn the_command_that_resumes_keeps_the_skills_the_clock_and_the_dry_run() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("--skills builtin --dry-run");
    terminal.send("hello").then("▌ hello").settles().press("\x11").then("skilldeck --resume 20");
    let printed = terminal.screen().replace('\n', "");
    for flag in ["--skills builtin", "--now ", "--dry-run"] {
        assert!(printed.contains(flag), "{printed}");
    }
    let mut asked = sandbox.in_terminal("run --yes 'Book A201 tomorrow at 4pm with Sam'");
    asked.then("Do you mean").sees("To reply: skilldeck run --resume 20");
}
