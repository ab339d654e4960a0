//! The commands that change what the conversation does next.

use anyhow::{Context, Result, bail};

use super::Session;
use super::command::Breakpoint;
use crate::agent::history;
use crate::app::App;
use crate::trace::{Fault, Journal, Level, Listener};

impl Session {
    pub(super) fn send(&mut self, text: String) -> Result<()> {
        self.start(|agent, caller| async move { agent.turn(&text, caller).await }).map(drop)
    }

    pub(super) fn go_on(&mut self) -> Result<()> {
        if !self.agent.can_go_on() {
            bail!("There is no unfinished turn to go on with.");
        }
        self.start(|agent, caller| async move { agent.go_on(caller).await }).map(drop)
    }

    pub(super) fn retry(&mut self) -> Result<()> {
        let events = self.events();
        let (seq, request) = history::requests_of_user(&events)
            .next_back()
            .context("There is no turn to try again.")?;
        self.fork(seq)?;
        self.send(request.to_owned())
    }

    pub(super) fn switch(
        &mut self,
        open: impl FnOnce(&App, Listener) -> Result<Journal>,
    ) -> Result<()> {
        self.require_idle()?;
        self.require_own_loop()?;
        self.show(open(&self.app, self.reports.listener())?);
        Ok(())
    }

    pub(super) fn fork(&mut self, before_seq: u64) -> Result<()> {
        let (parent, events) = (self.journal().header.clone(), self.events());
        self.switch(|app, listener| app.store.fork(&parent, &events, before_seq, listener))
    }

    pub(super) fn switch_dry_run(&mut self) -> Result<String> {
        self.require_idle()?;
        self.dry_run ^= true;
        Ok(match self.dry_run {
            true => "Dry run: reads run, and writes are only planned.".into(),
            false => "Dry run is off: approved writes really happen.".into(),
        })
    }

    fn require_power_to_pause(&self) -> Result<()> {
        if self.watching().is_some_and(|watching| watching.proxy().is_none()) {
            bail!(
                "Only the workbench that has the proxy can hold a reply: use `watch --upstream URL`."
            );
        }
        Ok(())
    }

    pub(super) fn switch_step_mode(&self) -> Result<String> {
        self.require_power_to_pause()?;
        let mut controls = self.app.services.debugger.controls();
        controls.step_mode ^= true;
        controls.stepping = controls.step_mode;
        Ok(String::from(match controls.step_mode {
            true if self.watching.is_some() => {
                "Step mode: each reply is held before the agent gets it."
            }
            true => "Step mode: pausing before each request and call, and after each result.",
            false => "Step mode is off.",
        }))
    }

    pub(super) fn switch_breakpoint(&self, target: Breakpoint) -> Result<String> {
        self.require_power_to_pause()?;
        let mut controls = self.app.services.debugger.controls();
        let (place, is_on) = match target {
            Breakpoint::InvalidCalls => {
                controls.break_on_invalid ^= true;
                ("invalid".to_owned(), controls.break_on_invalid)
            }
            Breakpoint::Skill(name) => {
                // A watched agent may offer this skill only later, so the name is not checked.
                let name = match self.watching {
                    Some(_) => name,
                    None => self.library().find(&name)?.name.clone(),
                };
                let breakpoints = &mut controls.breakpoints;
                (name.clone(), !breakpoints.remove(&name) && breakpoints.insert(name))
            }
        };
        Ok(format!("The breakpoint on {place} is {}.", if is_on { "set" } else { "cleared" }))
    }

    pub(super) fn inject(&self, skill: &str, fault: Fault) -> Result<()> {
        let name = self.library().find(skill)?.name.clone();
        self.notice(
            Level::Warning,
            format!("The next call to {name} gets an injected fault: {fault}."),
        );
        self.app.services.debugger.controls().faults.insert(name, fault);
        Ok(())
    }
}
