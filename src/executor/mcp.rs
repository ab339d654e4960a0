//! Tools of MCP servers, over stdio and streamable HTTP.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use rmcp::model::{CallToolRequestParams, ClientConfig, ProtocolVersion};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService, ServiceError,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::{Value, json};

use super::output::{self, ErrorTail};
use super::{Executor, Invocation, Log, misrouted};
use crate::skill::toolfile::Server;
use crate::skill::{ErrorCode, Failure, Run, Skill};
use crate::support::process::{self, Pipes, ProcessTree};
use crate::support::{http, limits, lock, secrets, text};

/// Takes a server's name and one line of its standard error.
pub type ServerLog = Arc<dyn Fn(&str, &str) + Send + Sync>;

pub struct Servers {
    slots: Mutex<HashMap<String, Arc<Slot>>>,
    log: ServerLog,
    start_timeout: Duration,
}

struct Slot {
    name: String,
    config: Server,
    connection: Mutex<Option<Arc<Connection>>>,
    starting: tokio::sync::Mutex<()>,
    errors: Arc<Mutex<ErrorTail>>,
}

struct Connection {
    client: RunningService<RoleClient, ClientConfig>,
    _process: Option<ProcessTree>,
}

impl Servers {
    pub fn new(log: ServerLog, start_timeout: Duration) -> Self {
        Self { slots: Mutex::default(), log, start_timeout }
    }

    /// Starts a server, unless it is running as configured, and lists all of its tools.
    pub async fn tools(&self, name: &str, config: &Server) -> Result<Vec<Value>> {
        let slot = {
            let mut slots = lock(&self.slots);
            slots.retain(|known, slot| known != name || slot.config == *config);
            let fresh = || Slot {
                name: name.to_owned(),
                config: config.clone(),
                connection: Mutex::default(),
                starting: Default::default(),
                errors: Arc::default(),
            };
            slots.entry(name.to_owned()).or_insert_with(|| Arc::new(fresh())).clone()
        };
        let connection = self.connection(&slot).await?;
        let tools =
            tokio::time::timeout(self.start_timeout, connection.client.list_all_tools()).await;
        let tools =
            tools.map_err(|_| anyhow!("the MCP server `{name}` did not list its tools in time"))?;
        match tools {
            Ok(tools) => Ok(tools.iter().map(|tool| json!(tool)).collect()),
            Err(ServiceError::UnexpectedResponse) => bail!(
                "the MCP server `{name}` sent a list that is not valid: each tool needs a `name` and an `inputSchema`"
            ),
            Err(error) => {
                bail!("the MCP server `{name}` cannot list its tools: {}", http::cause(&error))
            }
        }
    }

    pub fn stop_all_but(&self, wanted: &[String]) {
        lock(&self.slots).retain(|name, _| wanted.contains(name));
    }

    fn slot(&self, skill: &Skill) -> Result<Arc<Slot>, Failure> {
        let Run::Mcp { server, .. } = &skill.run else { return Err(misrouted(skill)) };
        lock(&self.slots).get(server).cloned().ok_or_else(|| misrouted(skill))
    }

    async fn connection(&self, slot: &Slot) -> Result<Arc<Connection>> {
        let _only_one = slot.starting.lock().await;
        if let Some(live) = lock(&slot.connection)
            .clone()
            .filter(|connection| !connection.client.is_transport_closed())
        {
            return Ok(live);
        }
        // `initialize` comes first: an older server may crash on, or ignore, a probe that it does
        // not know, while a newer one refuses `initialize` at once.
        let either_protocol = async {
            match self.connect(slot, ClientLifecycleMode::Initialize).await {
                Err(first) => {
                    let current = ClientLifecycleMode::Discover {
                        preferred_versions: vec![ProtocolVersion::LATEST],
                    };
                    self.connect(slot, current).await.map_err(|_| first)
                }
                connected => connected,
            }
        };
        let connected = tokio::time::timeout(self.start_timeout, either_protocol).await;
        let connected = connected
            .unwrap_or_else(|_| Err(anyhow!("no answer in {} s", self.start_timeout.as_secs())));
        match connected {
            Ok(connection) => Ok(lock(&slot.connection).insert(Arc::new(connection)).clone()),
            Err(error) => bail!(
                "the MCP server `{}` did not start: {}.{}",
                slot.name,
                text::clip(&http::cause(&*error), 300),
                slot.last_words().await
            ),
        }
    }

    async fn connect(&self, slot: &Slot, lifecycle: ClientLifecycleMode) -> Result<Connection> {
        let mut identity = ClientConfig::default();
        identity.client_info =
            rmcp::model::Implementation::new("skilldeck", env!("CARGO_PKG_VERSION"));
        identity.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        if let Some(url) = &slot.config.url {
            let url = secrets::expand(url)?;
            let headers = secrets::headers(&slot.config.headers)?
                .iter()
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect();
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                .custom_headers(headers)
                .max_sse_event_size(limits::SKILL_OUTPUT)
                .max_json_response_size(limits::SKILL_OUTPUT);
            let transport =
                StreamableHttpClientTransport::with_client(http::client_for(&url)?, config);
            return Ok(Connection {
                client: identity.serve_with_lifecycle(transport, lifecycle).await?,
                _process: None,
            });
        }
        let (process, Pipes { stdin, stdout, stderr }) = spawn(&slot.config)?;
        let (name, errors, log) = (slot.name.clone(), slot.errors.clone(), self.log.clone());
        *lock(&errors) = ErrorTail::default();
        tokio::spawn(output::each_line(stderr, move |line| {
            lock(&errors).push(line, |line| log(&name, line))
        }));
        let transport =
            AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(limits::SKILL_OUTPUT);
        Ok(Connection {
            client: identity.serve_with_lifecycle(transport, lifecycle).await?,
            _process: Some(process),
        })
    }
}

impl Slot {
    async fn last_words(&self) -> String {
        // They travel on another pipe, and may still be on their way.
        tokio::time::sleep(Duration::from_millis(50)).await;
        lock(&self.errors).quote()
    }
}

fn spawn(config: &Server) -> Result<(ProcessTree, Pipes)> {
    let program =
        secrets::expand(config.command.as_deref().context("it has neither `command` nor `url`")?)?;
    let mut command =
        process::command(which::which(&program).unwrap_or_else(|_| program.clone().into()));
    for argument in &config.args {
        command.arg(secrets::expand(&text::plain(argument))?);
    }
    for (name, value) in &config.env {
        let value = secrets::expand(&text::plain(value))?;
        secrets::hide_if_secret(name, &value);
        command.env(name, value);
    }
    if let Some(folder) = &config.cwd {
        command.current_dir(folder);
    }
    ProcessTree::spawn(command).map_err(|error| anyhow!("cannot run `{program}`: {error}"))
}

#[async_trait]
impl Executor for Servers {
    async fn prepare(&self, skill: &Skill, _log: Log<'_>) -> Result<(), Failure> {
        self.connection(&*self.slot(skill)?).await?;
        Ok(())
    }

    async fn execute(&self, call: &Invocation<'_>) -> Result<Value, Failure> {
        let Run::Mcp { server, tool } = &call.skill.run else { return Err(misrouted(call.skill)) };
        let slot = self.slot(call.skill)?;
        lock(&slot.errors).renew();
        let mut request = CallToolRequestParams::new(tool.clone());
        request.arguments = call.arguments.as_object().cloned();
        match self.connection(&slot).await?.client.call_tool(request).await {
            Ok(result) => data_of(json!(result), call.skill.returns.is_some()),
            Err(ServiceError::McpError(error)) => {
                let code = if error.code == rmcp::model::ErrorCode::INVALID_PARAMS {
                    ErrorCode::ParamError
                } else {
                    ErrorCode::ApiError
                };
                Err(Failure::new(
                    code,
                    format!("The MCP server `{server}` refused the call: {}", error.message),
                ))
            }
            Err(ServiceError::UnexpectedResponse) => {
                let message = format!(
                    "The MCP server `{server}` answered, but not with a tool's result, which needs `content`."
                );
                Err(Failure::new(ErrorCode::OutputError, message).uncertain())
            }
            Err(error) => {
                lock(&slot.connection).take();
                if matches!(error, ServiceError::ResponseTooLarge { .. }) {
                    return Err(output::too_large());
                }
                let (cause, last_words) = (http::cause(&error), slot.last_words().await);
                let message = format!(
                    "The MCP server `{server}` stopped during the call ({cause}). It restarts on the next call.{last_words}"
                );
                Err(Failure::new(ErrorCode::ApiError, message).uncertain())
            }
        }
    }

    /// A server that hangs is ended, and restarts on the next call.
    fn timed_out(&self, skill: &Skill) {
        if let Ok(slot) = self.slot(skill) {
            lock(&slot.connection).take();
        }
    }
}

fn data_of(mut result: Value, has_schema: bool) -> Result<Value, Failure> {
    let describe = |part: &Value| match part["text"].as_str().or(part["resource"]["text"].as_str())
    {
        Some(text) => text.to_owned(),
        None => {
            let about = [&part["type"], &part["mimeType"], &part["uri"], &part["resource"]["uri"]];
            format!(
                "[{}]",
                about.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
            )
        }
    };
    let parts: Vec<_> = result["content"].as_array().into_iter().flatten().map(describe).collect();
    // A server that speaks in envelopes, as `skilldeck serve` does, is taken at its word.
    let structured = &result["structuredContent"];
    if structured["status"] == "error"
        || !has_schema && structured["status"] == "success" && structured.get("data").is_some()
    {
        return output::interpret(result["structuredContent"].take());
    }
    if result["isError"] == true {
        return Err(Failure::new(
            ErrorCode::ApiError,
            format!("The tool reported an error: {}", parts.join("\n")),
        ));
    }
    Ok(match result["structuredContent"].take() {
        Value::Null => {
            let text = parts.join("\n");
            serde_json::from_str(&text)
                .ok()
                .filter(|data: &Value| data.is_object() || data.is_array())
                .unwrap_or_else(|| json!({"text": text}))
        }
        structured => structured,
    })
}
