//! The copies of the traffic, on their way from the proxy to whoever records them.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::header::CONTENT_ENCODING;
use hyper::http::{HeaderMap, request};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::recording::{Belonging, RULES};
use crate::support::{http, secrets};
use crate::trace::{Answer, Forwarded};
use crate::wire::{Amended, Protocol};

/// A flood of requests is slowed while this many bytes of them wait to be recorded.
const BACKLOG: usize = 2 << 20;
/// But never for long, since a stalled disk must not stop the agent.
const LONGEST_SLOWING: Duration = Duration::from_millis(250);
const CREDENTIALS: [&str; 5] =
    ["authorization", "x-api-key", "api-key", "x-goog-api-key", "cookie"];

pub type ExchangeKey = u64;

/// Comes only if the reply is held. It gives what the person has changed, once they let it go.
pub type Verdict = oneshot::Sender<oneshot::Receiver<Amended>>;

pub enum Seen {
    Request(ExchangeKey, Request),
    Head {
        key: ExchangeKey,
        status: u16,
        encoding: String,
        verdict: Option<Verdict>,
    },
    Chunk(ExchangeKey, Bytes),
    /// With the cause, if it broke off.
    End(ExchangeKey, Option<String>),
    /// The agent has all that it will get of this exchange.
    Left(ExchangeKey),
    Refused(Forwarded),
    Answered {
        conversation: String,
        answer: Answer,
    },
    Finished(oneshot::Sender<Summary>),
}

/// No header is part of it, so no credential is.
pub struct Request {
    pub method: String,
    pub path: String,
    pub protocol: Option<Protocol>,
    pub belonging: Belonging,
    pub encoding: String,
    pub body: Bytes,
    pub started: Instant,
    _room: Option<OwnedSemaphorePermit>,
}

/// What went through, in all.
#[derive(Default)]
pub struct Summary {
    pub requests: usize,
    pub conversations: usize,
    /// The conversation that was continued last.
    pub last: Option<String>,
    /// How often each request that is in no conversation came, and each fault.
    pub remarks: BTreeMap<String, usize>,
}

#[derive(Clone)]
pub struct Copier {
    copies: mpsc::Sender<Seen>,
    room: Arc<Semaphore>,
    last_key: Arc<AtomicU64>,
}

/// One exchange's end of the channel.
pub struct Copy {
    key: ExchangeKey,
    copies: mpsc::Sender<Seen>,
}

pub fn encoding_of(headers: &HeaderMap) -> String {
    let named = headers.get(CONTENT_ENCODING).and_then(|value| value.to_str().ok());
    named.unwrap_or_default().trim().to_lowercase().replace("identity", "")
}

/// Servers repeat a refused key in their errors, and an agent can come across its own.
fn hide_credentials(head: &request::Parts) {
    let values = CREDENTIALS.iter().filter_map(|name| head.headers.get(*name)?.to_str().ok());
    values.filter_map(|value| value.rsplit(' ').next()).for_each(secrets::hide);
    let pairs = head.uri.query().into_iter().flat_map(|query| query.split('&'));
    pairs.filter_map(|pair| pair.split_once('=')).for_each(|(n, v)| secrets::hide_if_secret(n, v));
}

fn belonging_of(headers: &HeaderMap) -> Belonging {
    let named =
        RULES.conversation_headers.iter().filter_map(|name| headers.get(name)?.to_str().ok());
    match named.collect::<Vec<_>>() {
        none if none.is_empty() => Belonging::Unknown,
        names => Belonging::Session(names.join(" ")),
    }
}

impl Copier {
    pub fn channel() -> (Self, mpsc::Receiver<Seen>) {
        let (copies, receiver) = mpsc::channel();
        (
            Self { copies, room: Arc::new(Semaphore::new(BACKLOG)), last_key: Arc::default() },
            receiver,
        )
    }

    /// The agent is served whether or not anyone is still recording.
    pub fn send(&self, seen: Seen) {
        let _ = self.copies.send(seen);
    }

    pub async fn open(
        &self,
        head: &request::Parts,
        protocol: Option<Protocol>,
        body: &Bytes,
    ) -> Copy {
        hide_credentials(head);
        let body = protocol.map(|_| body.clone()).unwrap_or_default();
        let room = self.room.clone().acquire_many_owned(body.len().min(BACKLOG) as u32);
        let request = Request {
            method: head.method.to_string(),
            path: head.uri.path().to_owned(),
            protocol,
            belonging: belonging_of(&head.headers),
            encoding: encoding_of(&head.headers),
            body,
            _room: tokio::time::timeout(LONGEST_SLOWING, room).await.ok().and_then(Result::ok),
            started: Instant::now(),
        };
        let key = self.last_key.fetch_add(1, Ordering::Relaxed);
        self.send(Seen::Request(key, request));
        Copy { key, copies: self.copies.clone() }
    }
}

impl Copy {
    pub fn head(&self, status: u16, headers: &HeaderMap, verdict: Option<Verdict>) {
        let encoding = encoding_of(headers);
        let _ = self.copies.send(Seen::Head { key: self.key, status, encoding, verdict });
    }

    pub fn end(&self, fault: Option<String>) {
        let _ = self.copies.send(Seen::End(self.key, fault));
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        let _ = self.copies.send(Seen::Left(self.key));
    }
}

/// A response's body. Each copy is sent before the agent can have the bytes, so that a reply is
/// always recorded before the request that it leads to.
pub struct Copied {
    body: Incoming,
    copy: Copy,
    /// Kept for one poll, since the server would drop what it has not yet flushed.
    fault: Option<hyper::Error>,
}

impl Copied {
    pub fn new(body: Incoming, copy: Copy) -> Self {
        if body.is_end_stream() {
            copy.end(None);
        }
        Self { body, copy, fault: None }
    }
}

impl Body for Copied {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if let Some(fault) = self.fault.take() {
            return Poll::Ready(Some(Err(fault)));
        }
        let frame = match ready!(Pin::new(&mut self.body).poll_frame(context)).transpose() {
            Ok(frame) => frame,
            Err(fault) => {
                self.copy
                    .end(Some(format!("The upstream's reply broke off: {}.", http::cause(&fault))));
                self.fault = Some(fault);
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
        };
        if let Some(bytes) = frame.as_ref().and_then(Frame::data_ref) {
            let _ = self.copy.copies.send(Seen::Chunk(self.copy.key, bytes.clone()));
        }
        if frame.is_none() || self.body.is_end_stream() {
            self.copy.end(None);
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
