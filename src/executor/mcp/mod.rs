//! Tools of MCP servers, over stdio and streamable HTTP.

mod connection;
mod faults;
mod launch;
mod login;
mod result;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use rmcp::model::CallToolRequestParams;
use rmcp::service::ServiceError;
use serde_json::json;

pub use connection::{Changes, ServerLog, ToolList, close_all};
pub use login::Logins;

use self::connection::{Connection, ServerAddress};
use super::{Executor, Invocation, SkillLog, misrouted, output};
use crate::skill::dialects::Server;
use crate::skill::{ErrorCode, Failure, Run, Sandbox, Skill};
use crate::support::data::Data;
use crate::support::{lock, text};

pub struct Servers {
    slots: Mutex<HashMap<String, Arc<ServerSlot>>>,
    log: ServerLog,
    logins: Logins,
    start_timeout: Duration,
    pub changes: Arc<Changes>,
}

struct ServerSlot {
    address: ServerAddress,
    connection: Mutex<Option<Arc<Connection>>>,
    starting: tokio::sync::Mutex<()>,
}

impl Servers {
    pub fn new(log: ServerLog, logins: Logins, start_timeout: Duration) -> Self {
        Self { slots: Mutex::default(), log, logins, start_timeout, changes: Arc::default() }
    }

    /// Starts a server, unless it is running as configured, and lists all of its tools.
    pub async fn tools(&self, name: &str, config: &Server) -> Result<ToolList> {
        let slot = {
            let mut slots = lock(&self.slots);
            slots.retain(|known, slot| known != name || slot.address.config == *config);
            let fresh = || ServerSlot {
                address: ServerAddress {
                    name: name.to_owned(),
                    config: config.clone(),
                    log: self.log.clone(),
                    logins: self.logins.clone(),
                    changes: self.changes.clone(),
                    errors: Arc::default(),
                },
                connection: Mutex::default(),
                starting: Default::default(),
            };
            slots.entry(name.to_owned()).or_insert_with(|| Arc::new(fresh())).clone()
        };
        let connection = self.connection(&slot).await?;
        let listing = tokio::time::timeout(self.patience(&slot), connection.list()).await;
        listing
            .with_context(|| format!("the MCP server `{name}` did not list its tools in time"))?
            .map_err(|error| {
                let cause = faults::of_request(&error, name);
                anyhow!("the MCP server `{name}` cannot list its tools: {cause}")
            })
    }

    pub fn stop_all_but(&self, wanted: &[String]) {
        lock(&self.slots).retain(|name, _| wanted.contains(name));
    }

    fn slot(&self, skill: &Skill) -> Result<Arc<ServerSlot>, Failure> {
        let Run::Mcp { server, .. } = &skill.run else { return Err(misrouted(skill)) };
        lock(&self.slots).get(server).cloned().ok_or_else(|| misrouted(skill))
    }

    fn patience(&self, slot: &ServerSlot) -> Duration {
        slot.address.config.start_timeout.unwrap_or(self.start_timeout)
    }

    async fn connection(&self, slot: &ServerSlot) -> Result<Arc<Connection>> {
        let _only_one = slot.starting.lock().await;
        let last = lock(&slot.connection).clone();
        if let Some(last) = last
            && last.is_alive().await
        {
            return Ok(last);
        }
        lock(&slot.connection).take();
        let patience = self.patience(slot);
        let connected = tokio::time::timeout(patience, slot.address.connect()).await;
        let too_slow = |_| {
            let setting = match slot.address.config.start_timeout {
                Some(_) => "its entry's start-up time-out",
                None => "mcp_start_seconds",
            };
            Err(anyhow!("no answer in {} ({setting})", text::duration(patience.as_millis() as u64)))
        };
        match connected.unwrap_or_else(too_slow) {
            Ok(connection) => Ok(lock(&slot.connection).insert(Arc::new(connection)).clone()),
            Err(error) => Err(anyhow!(slot.address.advised(format!(
                "the MCP server `{}` did not start: {}.{}",
                slot.address.name,
                text::clip(&format!("{error:#}"), 400),
                slot.address.last_words().await
            )))),
        }
    }

    async fn failure(slot: &ServerSlot, error: ServiceError) -> Failure {
        let server = &slot.address.name;
        let cause = faults::of_request(&error, server);
        match error {
            ServiceError::McpError(error) => {
                use rmcp::model::ErrorCode as Fault;
                // Any other error may have come half-way through the work.
                let (code, outcome_unknown) = match error.code {
                    Fault::INVALID_PARAMS => (ErrorCode::ParamError, false),
                    Fault::INVALID_REQUEST | Fault::METHOD_NOT_FOUND => {
                        (ErrorCode::ApiError, false)
                    }
                    _ => (ErrorCode::ApiError, true),
                };
                let message = format!("The MCP server `{server}` refused the call: {cause}");
                Failure {
                    outcome_unknown,
                    details: error.data.map(Box::new),
                    ..Failure::new(code, message)
                }
            }
            ServiceError::UnexpectedResponse | ServiceError::ResponseDecode { .. } => {
                let message = format!(
                    "The MCP server `{server}` answered, but not with a tool's result, which needs `content`: {cause}."
                );
                Failure::new(ErrorCode::OutputError, message).uncertain()
            }
            error => {
                lock(&slot.connection).take();
                if matches!(error, ServiceError::ResponseTooLarge { .. }) {
                    return output::too_large();
                }
                if error.is_authorization_required() {
                    let message = format!("The MCP server `{server}` refused the call: {cause}.");
                    return Failure::new(ErrorCode::ApiError, message);
                }
                let last_words = slot.address.last_words().await;
                let message = format!(
                    "The MCP server `{server}` stopped during the call ({cause}). It restarts on the next call.{last_words}"
                );
                Failure::new(ErrorCode::ApiError, message).uncertain()
            }
        }
    }
}

#[async_trait]
impl Executor for Servers {
    async fn prepare(
        &self,
        skill: &Skill,
        _sandbox: &Sandbox,
        _log: SkillLog<'_>,
    ) -> Result<(), Failure> {
        self.connection(&*self.slot(skill)?).await?;
        Ok(())
    }

    /// Dropping the future sends the server a cancellation.
    async fn execute(&self, call: &Invocation<'_>) -> Result<Data, Failure> {
        let Run::Mcp { tool, .. } = &call.skill.run else { return Err(misrouted(call.skill)) };
        let slot = self.slot(call.skill)?;
        lock(&slot.address.errors).renew();
        let mut request = CallToolRequestParams::new(tool.clone());
        request.arguments = call.arguments.as_object().cloned();
        let connection = self.connection(&slot).await?;
        let outcome = match connection.call(request).await {
            Ok(answer) if connection.is_skilldeck() => {
                result::of_envelope(json!(answer)).map(Data::from)
            }
            Ok(answer) => result::read(json!(answer), call),
            Err(error) => Err(Self::failure(&slot, error).await),
        };
        outcome.map_err(|failure| Failure {
            message: slot.address.advised(failure.message),
            ..failure
        })
    }
}
