//! Skilldeck: a terminal workbench for agent skills. `docs/architecture.md` is the map.

mod agent;
mod app;
mod audit;
mod cli;
mod eval;
mod executor;
mod fix;
#[cfg(test)]
mod fuzz;
mod host;
mod meeting;
mod model;
mod plan;
mod recording;
mod router;
mod runtime;
mod session;
mod skill;
mod support;
#[cfg(test)]
mod testing;
mod trace;
mod tui;
mod watch;
mod wire;

fn main() -> std::process::ExitCode {
    #[cfg(unix)]
    if std::env::args_os()
        .nth(1)
        .is_some_and(|argument| argument == support::process::reaper::ARGUMENT)
    {
        support::process::reaper::run();
        return std::process::ExitCode::SUCCESS;
    }
    support::panics::end_on_panic(|| {});
    cli::main()
}
