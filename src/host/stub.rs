//! A server on loopback that takes an agent's request and refuses it, so that no tool is called.

use std::convert::Infallible;

use anyhow::{Context, Result, bail};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::http::{HeaderValue, StatusCode, header};
use hyper::server::conn::http1;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::invocation::{AgentCommand, AgentOutput, START};
use super::snapshot::CapturedRequest;
use crate::support::limits;
use crate::wire::{HistoryEntry, Protocol};

/// What the agent is given in place of a key or a login.
pub const KEY: &str = "skilldeck-stub";

pub struct Stub {
    listener: TcpListener,
    /// `http://127.0.0.1:PORT`.
    pub address: String,
}

impl Stub {
    pub async fn open() -> Result<Self> {
        let listener =
            TcpListener::bind("127.0.0.1:0").await.context("cannot listen on loopback")?;
        Ok(Self { address: format!("http://{}", listener.local_addr()?), listener })
    }

    /// Runs the agent until it sends `message` with its tools, which a side request would lack.
    pub async fn take(
        self,
        agent: &AgentCommand,
        message: &str,
    ) -> Result<(CapturedRequest, AgentOutput)> {
        let (sender, mut requests) = mpsc::unbounded_channel();
        // Dropping the set stops the server.
        let mut server = JoinSet::new();
        server.spawn(serve(self.listener, sender));
        let wanted = async {
            while let Some(request) = requests.recv().await {
                if carries(&request, message) {
                    return Some(request);
                }
            }
            None
        };
        let mut running = agent.start(message)?;
        let title = running.program.title();
        let (taken, fault) = tokio::select! {
            biased;
            taken = wanted => (taken, String::new()),
            () = running.ended() => (None, "ended before it sent a request".into()),
            () = tokio::time::sleep(START) => (None, format!("sent no request within {} s", START.as_secs())),
        };
        let printed = running.stop().await;
        let Some(taken) = taken else { bail!("{title} {fault}: {}", printed.last_words()) };
        Ok((taken, printed))
    }
}

fn carries(request: &CapturedRequest, message: &str) -> bool {
    let decoded = request.protocol.decode(&request.body);
    let is_it = |entry: &HistoryEntry| matches!(entry, HistoryEntry::User(said) if said.text.contains(message));
    !decoded.tools.is_empty() && decoded.entries.iter().any(is_it)
}

async fn serve(listener: TcpListener, requests: mpsc::UnboundedSender<CapturedRequest>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let requests = requests.clone();
        let service = hyper::service::service_fn(move |request| {
            let requests = requests.clone();
            async move {
                if let Some(taken) = read(request).await {
                    let _ = requests.send(taken);
                }
                Ok::<_, Infallible>(refusal())
            }
        });
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn read(request: Request<Incoming>) -> Option<CapturedRequest> {
    let (head, body) = request.into_parts();
    let protocol = Protocol::of_path(head.uri.path())?;
    let bytes = Limited::new(body, limits::WATCHED_REQUEST).collect().await.ok()?.to_bytes();
    Some(CapturedRequest {
        protocol,
        body: serde_json::from_slice(&bytes).ok()?,
        headers: head.headers,
    })
}

/// No agent tries again after a 400. As a proxy, the stub refuses every tunnel with it too.
fn refusal() -> Response<Full<Bytes>> {
    let error = json!({"type": "invalid_request_error", "message": "Skilldeck asks no model."});
    let mut response = Response::new(json!({"type": "error", "error": error}).to_string().into());
    *response.status_mut() = StatusCode::BAD_REQUEST;
    let kind = HeaderValue::from_static("application/json");
    response.headers_mut().insert(header::CONTENT_TYPE, kind);
    response
}
