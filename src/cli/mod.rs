//! The command line: parses it, starts what a command needs, and turns its outcome into an exit status.

mod agents;
mod audit;
mod calendar;
mod converse;
mod doctor;
mod evaluate;
mod experiment;
mod fix;
mod help;
mod local;
mod login;
mod output;
mod picks;
mod prompt;
mod recordings;
mod route;
mod scenarios;
mod serve;
mod skills;
mod traces;
mod trust;
mod watch;
mod why;
mod writing;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::output::{complain, say};
use crate::app::{self, App, Flags, Setup};
use crate::skill::scaffold;
use crate::support::text::Language;
use crate::tui;

const AFTER_HELP: &str =
    "The workbench also takes the other options of `skilldeck run`, except --json.
`skilldeck COMMAND --help` shows a command's options and examples.
Exit status: 0 for success, 1 if the work failed, 2 for a bad flag, setting or file.";

/// A terminal workbench for agent skills: see why a model picks a skill, and step through its calls.
#[derive(Parser)]
#[command(name = "skilldeck", version, after_help = AFTER_HELP)]
#[command(override_usage = "skilldeck [OPTIONS]            Open the workbench
       skilldeck COMMAND [OPTIONS]    Run one command. If you are new, try `demo`")]
struct Cli {
    #[command(flatten)]
    flags: Flags,
    /// Continue a stored conversation [default: the last]
    #[arg(long, global = true, value_name = "ID", num_args = 0..=1, default_missing_value = "last")]
    resume: Option<String>,
    #[command(subcommand)]
    command: Option<CliCommand>,
    #[arg(skip)]
    wish: agents::Wish,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Find the skills that your agent missed in its past sessions
    #[command(
        after_help = "It reads transcripts on this machine, and needs no model or key.\n\nExamples:\n  skilldeck audit\n  skilldeck audit --all --since 30 --cases cases.jsonl"
    )]
    Audit(audit::AuditArgs),
    /// Record what your own agent offers its model, and what it picks
    #[command(
        after_help = "The model options are for experiments that you start in the workbench.\n\nExamples:\n  skilldeck watch -- claude\n  skilldeck watch --follow --skills .claude/skills\n  skilldeck watch --upstream http://localhost:11434 --port 8787"
    )]
    Watch(watch::WatchArgs),
    /// Send one message without opening the workbench
    #[command(
        after_help = "Examples:\n  skilldeck run --yes \"Book A201 tomorrow at 2pm with Mia\"\n  skilldeck run --dry-run --save-plan plan.yaml \"Book A201 tomorrow at 2pm with Mia\"\n  skilldeck run --resume last --yes \"Cancel it\""
    )]
    Run(converse::RunArgs),
    /// Call one skill directly, and print its result as JSON
    #[command(
        after_help = "Example:\n  skilldeck call get_free_slots '{\"date\": \"2030-06-04\"}'"
    )]
    Call(converse::CallArgs),
    /// List, create, lint and roll back skills
    #[command(subcommand)]
    Skills(skills::SkillsCommand),
    /// Show which skills a message would be offered
    #[command(
        after_help = "Example:\n  skilldeck route \"Is Mia free?\" --expect get_attendee_schedule"
    )]
    Route(route::RouteArgs),
    /// Run experiments to find why the model picked the wrong skill
    #[command(
        after_help = "Examples:\n  skilldeck why --from last --expect NAME\n  skilldeck why \"Is Mia free?\" --expect get_attendee_schedule --provider ollama --model llama3.2"
    )]
    Why(why::WhyArgs),
    /// Score skill selection on a file of test cases
    #[command(
        after_help = "Repeat --model to compare several models.\n\nExample:\n  skilldeck eval cases.jsonl --no-model --json > before.json\n  skilldeck eval cases.jsonl --no-model --baseline before.json"
    )]
    Eval(evaluate::EvalArgs),
    /// Draft test cases, or take them from a conversation
    #[command(subcommand)]
    Cases(writing::CasesCommand),
    /// Propose better descriptions, and test them on held-out cases
    #[command(
        after_help = "Examples:\n  skilldeck fix --from last --expect NAME --skills .claude/skills\n  skilldeck fix --cases cases.jsonl --skills tools.json --model NAME --write"
    )]
    Fix(fix::FixArgs),
    /// Run scenario tests and the skills' own tests
    #[command(after_help = "Example:\n  skilldeck test skills --junit report.xml")]
    Test(scenarios::TestArgs),
    /// Run a saved plan or a workflow
    #[command(
        after_help = "Example:\n  skilldeck plan workflow.yaml --input date=2030-06-04 --dry-run"
    )]
    Plan(converse::PlanArgs),
    /// Inspect, import, export and replay conversations
    #[command(subcommand)]
    Trace(traces::TraceCommand),
    /// Show or export the meeting assistant's calendar
    #[command(subcommand)]
    Calendar(calendar::CalendarCommand),
    /// Offer the skills to another agent, as an MCP server on stdio
    Serve,
    /// Sign in to a remote MCP server with OAuth
    #[command(after_help = "Example:\n  skilldeck login wiki --skills .mcp.json")]
    Login(login::LoginArgs),
    /// Create a starter project with one working skill
    Init {
        /// Where to create it
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Allow the settings and skills in this folder to run programs
    Trust,
    /// Take a guided tour. It needs no key, and changes nothing
    Demo {
        /// The language of the tour [default: from the locale]
        #[arg(long)]
        lang: Option<Language>,
    },
    /// Check the set-up, and say how to fix any problem
    Doctor,
    /// Print a completion script for your shell
    Completions { shell: clap_complete::Shell },
}

/// How a command ended, if it returned no error. An error means a bad flag, setting or file.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success,
    Failure,
    /// The exit status of a program that we ran.
    Status(u8),
}

impl Exit {
    fn success_if(succeeded: bool) -> Self {
        if succeeded { Self::Success } else { Self::Failure }
    }
}

pub fn main() -> ExitCode {
    let outcome = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .context("cannot start")
        .and_then(|runtime| {
            let outcome = runtime.block_on(dispatch(parse()));
            runtime.block_on(crate::executor::mcp::close_all());
            // A prompt may still be blocked on standard input.
            runtime.shutdown_background();
            outcome
        });
    if let Err(error) = output::finish() {
        complain(format!("error: cannot write the output: {error}"));
        return ExitCode::from(1);
    }
    match outcome {
        Ok(Exit::Success) => ExitCode::SUCCESS,
        Ok(Exit::Failure) => ExitCode::from(1),
        Ok(Exit::Status(code)) => ExitCode::from(code),
        Err(error) => {
            complain(format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}

/// Parses the command line. clap keeps only the innermost values of a global flag, so we collect
/// the repeatable ones from both sides of a command.
fn parse() -> Cli {
    const REPEATABLE: [&str; 3] = ["skills", "model", "tags"];
    let command = REPEATABLE
        .iter()
        .fold(Cli::command(), |command, id| command.mut_arg(id, |flag| flag.global(false)));
    let matches = help::arrange(command).get_matches();
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.wish = agents::Wish::of(&matches);
    for level in std::iter::successors(Some(&matches), |level| Some(level.subcommand()?.1)).skip(1)
    {
        cli.flags.skills.extend(level.get_many::<PathBuf>("skills").into_iter().flatten().cloned());
        cli.flags.model.extend(level.get_many::<String>("model").into_iter().flatten().cloned());
        cli.flags.tags.extend(level.get_many::<String>("tags").into_iter().flatten().cloned());
    }
    cli
}

async fn dispatch(Cli { resume, mut flags, command, wish }: Cli) -> Result<Exit> {
    let recording = wish.recording.clone().or(resume.clone());
    agents::ask(wish, &mut flags).await?;
    let _server = local::start(&mut flags, recording.as_deref()).await?;
    let setup = || Setup::resolve(&flags, prompt::trust_settings);
    let Some(command) = command else {
        tui::require_terminal()?;
        let opening = tui::Opening::Conversation { resume, dry_run: flags.dry_run };
        tui::open(logged(setup()?), opening).await?.inspect(|parting| say(parting));
        return Ok(Exit::Success);
    };
    if resume.is_some() && !matches!(command, CliCommand::Run(_) | CliCommand::Why(_)) {
        complain("warning: --resume does nothing here: it is for the workbench, `run` and `why`");
    }
    match command {
        CliCommand::Run(run) => {
            with_app(logged(setup()?), async |app| {
                run.execute(app, &flags, resume.as_deref()).await
            })
            .await
        }
        CliCommand::Call(call) => {
            with_app(logged(setup()?), async |app| call.execute(app, &flags).await).await
        }
        CliCommand::Plan(plan) => {
            with_app(logged(setup()?), async |app| plan.execute(app, &flags).await).await
        }
        CliCommand::Audit(audit) => audit.execute(&setup()?, &flags),
        CliCommand::Watch(watch) => watch.execute(setup()?, &flags).await,
        CliCommand::Serve => serve::serve(start(logged(setup()?)).await?, &flags).await,
        CliCommand::Skills(command) => command.execute(setup()?, &flags).await,
        CliCommand::Route(route) => {
            with_app(setup()?, async |app| route.execute(app, &flags).await).await
        }
        CliCommand::Why(why) => {
            with_app(setup()?, async |app| why.execute(app, &flags, resume.as_deref()).await).await
        }
        CliCommand::Eval(eval) => {
            with_app(setup()?, async |app| eval.execute(app, &flags).await).await
        }
        CliCommand::Cases(cases) => {
            with_app(setup()?, async |app| cases.execute(app, &flags).await).await
        }
        CliCommand::Fix(fix::FixArgs { apply: Some(proposal), .. }) => {
            fix::apply(&proposal, &setup()?, &flags)
        }
        CliCommand::Fix(fix) => {
            with_app(setup()?, async |app| fix.execute(app, &flags).await).await
        }
        CliCommand::Test(test) => test.execute(setup()?, &flags).await,
        CliCommand::Trace(command) => command.execute(setup()?, &flags).await,
        CliCommand::Calendar(command) => command.execute(&setup()?, &flags),
        CliCommand::Doctor => doctor::examine(setup(), &flags).await,
        CliCommand::Login(login) => login.execute(&setup()?, &flags).await,
        CliCommand::Trust => trust::here(&flags),
        CliCommand::Init { folder } => {
            let next = format!(
                "Next, in that folder: `skilldeck test skills`, then `skilldeck`.\n\nThere, {}",
                scaffold::REPLACES_BUNDLED
            );
            output::written(&flags, &scaffold::new_project(&folder)?, &next);
            Ok(Exit::Success)
        }
        CliCommand::Demo { lang } => {
            tui::require_terminal()?;
            say(tui::tour(flags.theme.clone(), lang).await?);
            Ok(Exit::Success)
        }
        CliCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "skilldeck", &mut script);
            output::write_out(&String::from_utf8_lossy(&script));
            Ok(Exit::Success)
        }
    }
}

fn logged(setup: Setup) -> Setup {
    if let Err(error) = app::start_logging(&setup) {
        complain(format!(
            "warning: cannot keep the skill log in {}: {error:#}",
            setup.data_dir.display()
        ));
    }
    setup
}

async fn start(setup: Setup) -> Result<App> {
    let app = App::start(setup, output::reporters()).await?;
    for skipped in &app.library().skipped {
        complain(format!("skipped {}: {}", skipped.path.display(), skipped.reason));
    }
    output::warn(&app.library().warnings);
    Ok(app)
}

/// Starts the app and runs `work`. The skills' versions are stored afterwards, so that the work
/// does not wait for that.
async fn with_app(setup: Setup, work: impl AsyncFnOnce(&App) -> Result<Exit>) -> Result<Exit> {
    let app = start(setup).await?;
    let exit = work(&app).await;
    app.catalog.keep_versions().await?;
    exit
}
