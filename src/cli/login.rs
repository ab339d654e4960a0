//! `login`: OAuth for a remote MCP server.

use std::io::IsTerminal;

use anyhow::{Result, bail};
use serde_json::json;

use super::output::{complain, done, say};
use super::{Exit, prompt};
use crate::app::{Flags, Setup};
use crate::skill::dialects::{self, Server, ToolFile};
use crate::skill::{Home, discover};

#[derive(clap::Args)]
pub struct LoginArgs {
    /// The server's name in the file that you give to --skills
    server: String,
    /// Only print the address to open
    #[arg(long)]
    no_browser: bool,
    /// Delete the server's stored tokens
    #[arg(long)]
    forget: bool,
}

impl LoginArgs {
    pub async fn execute(&self, setup: &Setup, flags: &Flags) -> Result<Exit> {
        let (name, server) = (&self.server, self.find(setup)?);
        if self.forget {
            let sentence = match setup.logins.forget(&server)? {
                true => format!("The tokens for {name} are deleted."),
                false => format!("There were no tokens for {name}."),
            };
            done(flags, json!({"server": name, "signed_in": false}), sentence);
            return Ok(Exit::Success);
        }
        let interruption = prompt::interruption();
        let signing_in = setup.logins.sign_in(&server, |address| self.show(address, flags));
        match interruption.run_until_cancelled(signing_in).await {
            Some(Ok(())) => {
                done(
                    flags,
                    json!({"server": name, "signed_in": true}),
                    format!("Signed in to {name}."),
                );
                return Ok(Exit::Success);
            }
            Some(Err(error)) => complain(format!("error: the sign-in to {name} failed: {error:#}")),
            None => {}
        }
        Ok(Exit::Failure)
    }

    fn show(&self, address: &str, flags: &Flags) {
        let invitation = format!("Approve Skilldeck at this address:\n{address}");
        if flags.json {
            complain(invitation)
        } else {
            say(invitation)
        }
        let is_wanted = std::io::stderr().is_terminal() || std::env::var_os("BROWSER").is_some();
        if is_wanted && !self.no_browser && address.starts_with("http") {
            let address = address.to_owned();
            // A browser in the terminal does not return until it is closed.
            std::thread::spawn(move || webbrowser::open(&address));
        }
    }

    fn find(&self, setup: &Setup) -> Result<Server> {
        let mut names = Vec::new();
        for source in &setup.sources {
            if source.home == Home::Named
                && source.path.is_file()
                && !discover::is_manifest(&source.path)
                && let ToolFile::Servers(list) = dialects::read(&source.path)?
            {
                for (name, server) in list.servers {
                    if name == self.server {
                        return Ok(server);
                    }
                    names.push(name);
                }
            }
        }
        match &names[..] {
            [] => bail!("no list of MCP servers is named, or trusted: pass --skills FILE"),
            _ => bail!("there is no server `{}`, only {}", self.server, names.join(", ")),
        }
    }
}
