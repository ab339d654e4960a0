//! One connection to a server: how it opens, what it lists, and how it ends.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rmcp::ClientHandler;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientConfig, ClientRequest, ListToolsRequest,
    PaginatedRequestParams, PingRequest, ProtocolVersion, SubscriptionFilter,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, Peer, RoleClient, RunningService,
    ServiceError,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::login::Logins;
use super::{faults, launch};
use crate::executor::output::{self, ErrorTail};
use crate::skill::dialects::{Remote, Server, StdioServer, Transport};
use crate::support::process::{Pipes, ProcessTree};
use crate::support::{foreign, http, limits, lock, variables};

/// How long a server gets to answer a ping, and to end at each step.
const GRACE: Duration = Duration::from_secs(2);
const MOST_PAGES: usize = 1000;

// Process-wide, so that no way out of the program skips a server's orderly end.
static EXITING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
static OPEN: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Ends every server, and waits for that.
pub async fn close_all() {
    EXITING.cancel();
    OPEN.close();
    OPEN.wait().await;
}

/// Takes a server's name and one line of its standard error.
pub type ServerLog = Arc<dyn Fn(&str, &str) + Send + Sync>;

/// Whether any server has said that its tools changed.
#[derive(Default)]
pub struct Changes {
    is_unseen: AtomicBool,
    /// A server that may announce changes has just answered a call.
    may_follow: AtomicBool,
    pub announced: tokio::sync::Notify,
}

impl Changes {
    fn announce(&self) {
        self.is_unseen.store(true, Ordering::SeqCst);
        self.announced.notify_one();
    }

    /// An announcement may come just after the result of the call that caused it.
    pub async fn settle(&self) {
        if self.may_follow.swap(false, Ordering::SeqCst) {
            sleep(Duration::from_millis(25)).await;
        }
    }

    pub fn take(&self) -> bool {
        self.is_unseen.swap(false, Ordering::SeqCst)
    }
}

struct ChangeListener(Arc<Changes>);

impl ClientHandler for ChangeListener {
    async fn on_tool_list_changed(&self, _context: NotificationContext<RoleClient>) {
        self.0.announce();
    }

    fn get_info(&self) -> ClientConfig {
        let mut identity = ClientConfig::default();
        identity.client_info =
            rmcp::model::Implementation::new("skilldeck", env!("CARGO_PKG_VERSION"));
        identity.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        identity
    }
}

type McpClient = RunningService<RoleClient, ChangeListener>;

/// All that it takes to reach one server.
pub struct ServerAddress {
    pub name: String,
    pub config: Server,
    pub log: ServerLog,
    pub logins: Logins,
    pub changes: Arc<Changes>,
    pub errors: Arc<Mutex<ErrorTail>>,
}

impl ServerAddress {
    /// `initialize` comes first: an older server may crash on, or ignore, a probe that it does not
    /// know, while a newer one refuses `initialize` at once.
    pub async fn connect(&self) -> Result<Connection> {
        let first = match self.connect_by(ClientLifecycleMode::Initialize).await {
            Err(first) => first,
            connected => return connected,
        };
        let current =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        let connection = self.connect_by(current).await.map_err(|_| first)?;
        connection.subscribe().await;
        Ok(connection)
    }

    async fn connect_by(&self, lifecycle: ClientLifecycleMode) -> Result<Connection> {
        match &self.config.transport {
            Transport::Local(local) => self.start(local, lifecycle).await,
            Transport::Remote(remote) => self.reach(remote, lifecycle).await,
            Transport::Unstated => bail!("it has neither `command` nor `url`"),
        }
    }

    async fn start(
        &self,
        local: &StdioServer,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Connection> {
        let (process, Pipes { stdin, stdout, stderr }) = launch::spawn(&self.config, local)?;
        let (name, errors, log) = (self.name.clone(), self.errors.clone(), self.log.clone());
        *lock(&errors) = ErrorTail::default();
        tokio::spawn(output::each_line(stderr, move |line| {
            lock(&errors).push(line, |line| log(&name, line))
        }));
        let transport = AsyncRwTransport::new_client(foreign::lines(stdout), stdin)
            .with_max_line_length(limits::SKILL_OUTPUT);
        let client =
            ChangeListener(self.changes.clone()).serve_with_lifecycle(transport, lifecycle).await;
        let client = client.map_err(|error| anyhow!(faults::of_start(&error, &self.name, None)))?;
        Ok(Connection::over(client, Some(process)))
    }

    async fn reach(&self, remote: &Remote, lifecycle: ClientLifecycleMode) -> Result<Connection> {
        let url = self.config.expand(&remote.url)?;
        let headers = variables::headers(&remote.headers, |text| self.config.expand(text))?;
        let signed_in = match headers.contains_key(reqwest::header::AUTHORIZATION) {
            true => None,
            false => self.logins.resume(&url).await?,
        };
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(
                headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect(),
            )
            .max_sse_event_size(limits::SKILL_OUTPUT)
            .max_json_response_size(limits::SKILL_OUTPUT);
        let (http, listener) = (http::client_for(&url)?, ChangeListener(self.changes.clone()));
        let client = match signed_in {
            Some(manager) => {
                let http = AuthClient::new(http, manager);
                listener
                    .serve_with_lifecycle(
                        StreamableHttpClientTransport::with_client(http, config),
                        lifecycle,
                    )
                    .await
            }
            None => {
                listener
                    .serve_with_lifecycle(
                        StreamableHttpClientTransport::with_client(http, config),
                        lifecycle,
                    )
                    .await
            }
        };
        let client =
            client.map_err(|error| anyhow!(faults::of_start(&error, &self.name, Some(remote))))?;
        Ok(Connection::over(client, None))
    }

    /// With the grant that a confined server probably lacked.
    pub fn advised(&self, message: String) -> String {
        let cell = launch::cell(&self.config).ok().flatten();
        let advice = cell.and_then(|cell| cell.advice(&message));
        message + &advice.unwrap_or_default()
    }

    pub async fn last_words(&self) -> String {
        // They travel on another pipe, and may still be on their way.
        sleep(Duration::from_millis(50)).await;
        lock(&self.errors).quote()
    }
}

#[derive(Default)]
pub struct ToolList {
    pub tools: Vec<Value>,
    pub instructions: Option<String>,
    /// Why the list may not be whole.
    pub warning: Option<String>,
}

pub struct Connection {
    client: Arc<McpClient>,
    /// Calls that we gave up on since it last answered.
    abandoned: Arc<AtomicUsize>,
    _ends_on_drop: DropGuard,
}

/// Counts a call that is dropped before its answer.
struct Abandonment<'a>(Option<&'a AtomicUsize>);

impl Drop for Abandonment<'_> {
    fn drop(&mut self) {
        self.0.map(|count| count.fetch_add(1, Ordering::SeqCst));
    }
}

async fn answers(peer: &Peer<RoleClient>, patience: Duration) -> bool {
    let ping = peer.send_request(ClientRequest::PingRequest(PingRequest::default()));
    matches!(timeout(patience, ping).await, Ok(Ok(_) | Err(ServiceError::McpError(_))))
}

impl Connection {
    fn over(client: McpClient, process: Option<ProcessTree>) -> Self {
        let (client, ended) = (Arc::new(client), EXITING.child_token());
        let abandoned = Arc::new(AtomicUsize::new(0));
        let connection = Self {
            client: client.clone(),
            abandoned: abandoned.clone(),
            _ends_on_drop: ended.clone().drop_guard(),
        };
        OPEN.spawn(async move {
            ended.cancelled().await;
            // Whatever answers a ping has had the cancellation that went before it.
            if abandoned.load(Ordering::SeqCst) > 0 {
                answers(&client, GRACE / 8).await;
            }
            // That closes its input.
            client.cancellation_token().cancel();
            if let Some(process) = process {
                process.wind_down(GRACE).await;
            }
        });
        connection
    }

    /// From 2026-07-28 a server announces changes only to those who listen.
    async fn subscribe(&self) {
        let filter = SubscriptionFilter::builder().tools_list_changed().build();
        if self.announces_changes()
            && let Ok(Ok(mut subscription)) = timeout(GRACE, self.client.listen(filter)).await
        {
            let changes = self.client.service().0.clone();
            tokio::spawn(async move {
                while let Ok(Some(_)) = subscription.next().await {
                    changes.announce();
                }
            });
        }
    }

    fn announces_changes(&self) -> bool {
        let tools = self.client.peer_info().and_then(|info| info.capabilities.tools.clone());
        tools.is_some_and(|tools| tools.list_changed == Some(true))
    }

    /// A server that was slow over one call is kept, with its state, if it still answers.
    pub async fn is_alive(&self) -> bool {
        !self.client.is_transport_closed()
            && (self.abandoned.swap(0, Ordering::SeqCst) == 0 || answers(&self.client, GRACE).await)
    }

    pub fn is_skilldeck(&self) -> bool {
        let server = self.client.peer_info().and_then(|info| info.server_info.clone());
        server.is_some_and(|server| server.name == "skilldeck")
    }

    pub async fn call(
        &self,
        request: CallToolRequestParams,
    ) -> Result<CallToolResult, ServiceError> {
        let mut abandonment = Abandonment(Some(&self.abandoned));
        let result = self.client.call_tool(request).await;
        abandonment.0 = None;
        self.client.service().0.may_follow.fetch_or(self.announces_changes(), Ordering::SeqCst);
        result
    }

    /// Reads each page as plain JSON, so that one faulty tool does not lose the rest.
    pub async fn list(&self) -> Result<ToolList, ServiceError> {
        let instructions = self.client.peer_info().and_then(|info| info.instructions.clone());
        let instructions = instructions.filter(|text| !text.trim().is_empty());
        let mut listing = ToolList { instructions, ..ToolList::default() };
        let (mut cursor, mut cursors, mut listed) = (None, HashSet::new(), HashSet::new());
        loop {
            let page = PaginatedRequestParams::default().with_cursor(cursor.clone());
            let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(page));
            let page = match self.client.send_request(request).await {
                // Some servers end a list with an empty cursor, and then refuse it.
                Err(ServiceError::McpError(_)) if cursor.as_deref() == Some("") => {
                    return Ok(listing);
                }
                page => json!(page?),
            };
            let tools = page["tools"].as_array().ok_or(ServiceError::UnexpectedResponse)?;
            listing
                .tools
                .extend(tools.iter().filter(|tool| listed.insert(tool.to_string())).cloned());
            let Some(next) = page["nextCursor"].as_str() else { return Ok(listing) };
            if !cursors.insert(next.to_owned()) || cursors.len() >= MOST_PAGES {
                listing.warning = Some(match cursors.len() {
                    MOST_PAGES => format!(
                        "gave a `nextCursor` on each of {MOST_PAGES} pages, which is the limit"
                    ),
                    _ => "gave the same `nextCursor` twice, so its list was ended there".into(),
                });
                return Ok(listing);
            }
            cursor = Some(next.to_owned());
        }
    }
}
