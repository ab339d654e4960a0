//! The copies of the traffic, on their way from the proxy to whoever records them.

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::header::CONTENT_ENCODING;
use hyper::http::{HeaderMap, request};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::recording::{Belonging, RULES};
use crate::support::{http, limits, secrets};
use crate::trace::{Answer, Forwarded};
use crate::wire::{Amended, KeptHeaders, Protocol};

/// A flood of requests is slowed while this many bytes of them wait to be recorded.
const BACKLOG: usize = 2 << 20;
/// But never for long, since a stalled disk must not stop the agent.
const LONGEST_SLOWING: Duration = Duration::from_millis(250);
/// About what a copy takes in memory, besides its bytes.
const OVERHEAD: usize = 512;
const CUT: &str = "The reply was forwarded, but not recorded: recording had fallen too far behind.";

pub type ExchangeKey = u64;

/// Comes only if the reply is held. It gives what the person has changed, once they let it go.
pub type HeldReply = oneshot::Sender<oneshot::Receiver<Amended>>;

pub enum Traffic {
    Request(ExchangeKey, CopiedRequest),
    Head {
        key: ExchangeKey,
        status: u16,
        encoding: String,
        verdict: Option<HeldReply>,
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
    Finished(oneshot::Sender<()>),
}

pub struct CopiedRequest {
    pub method: String,
    pub path: String,
    pub protocol: Option<Protocol>,
    pub belonging: Belonging,
    pub headers: KeptHeaders,
    pub encoding: String,
    /// From its headers and its query, only so that they can be hidden. Servers repeat a refused key
    /// in their errors, and an agent can come across its own.
    pub credentials: Vec<String>,
    pub body: Bytes,
    pub started: Instant,
    _room: Option<OwnedSemaphorePermit>,
}

/// A copy that counts towards the backlog until it is dropped.
pub struct Waiting {
    pub seen: Traffic,
    pub weight: Weight,
}

pub struct Weight {
    bytes: usize,
    tally: Arc<Counters>,
}

#[derive(Default)]
struct Counters {
    waiting_bytes: AtomicUsize,
    model_requests: AtomicUsize,
    /// The model requests that were not copied, and that nobody has been told of yet.
    skipped: AtomicUsize,
    last_key: AtomicU64,
}

#[derive(Clone)]
pub struct Copier {
    copies: mpsc::Sender<Waiting>,
    room: Arc<Semaphore>,
    tally: Arc<Counters>,
}

/// One exchange's end of the channel.
pub struct Copy {
    key: ExchangeKey,
    copier: Copier,
    extent: CopyExtent,
}

/// How much of an exchange is copied.
#[derive(Clone, Copy, PartialEq)]
enum CopyExtent {
    Nothing,
    Status,
    WhileThereIsRoom,
    /// A breakpoint may depend on it. Its reply waits for the recorder, which slows the agent.
    All,
}

pub fn encoding_of(headers: &HeaderMap) -> String {
    let named = headers.get(CONTENT_ENCODING).and_then(|value| value.to_str().ok());
    named.unwrap_or_default().trim().to_lowercase().replace("identity", "")
}

fn credentials_of(head: &request::Parts) -> Vec<String> {
    let named = head.headers.iter().filter(|(name, _)| secrets::names_a_credential(name.as_str()));
    let in_headers = named.flat_map(|(name, value)| {
        secrets::in_header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()))
    });
    in_headers.chain(secrets::in_address(&head.uri.to_string())).collect()
}

fn belonging_of(headers: &HeaderMap) -> Belonging {
    let named =
        RULES.conversation_headers.iter().filter_map(|name| headers.get(name)?.to_str().ok());
    match named.collect::<Vec<_>>() {
        none if none.is_empty() => Belonging::Unknown,
        names => Belonging::Session(names.join(" ")),
    }
}

impl Weight {
    /// How many model requests have been skipped since this was last asked, once there is room again.
    pub fn take_skipped(&self) -> usize {
        let has_room = self.tally.waiting_bytes.load(Ordering::Relaxed) < limits::WATCH_BACKLOG / 2;
        if has_room { self.tally.skipped.swap(0, Ordering::Relaxed) } else { 0 }
    }
}

impl Drop for Weight {
    fn drop(&mut self) {
        self.tally.waiting_bytes.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl Copier {
    pub fn channel() -> (Self, mpsc::Receiver<Waiting>) {
        let (copies, receiver) = mpsc::channel();
        (Self { copies, room: Arc::new(Semaphore::new(BACKLOG)), tally: Arc::default() }, receiver)
    }

    /// In bytes.
    pub fn backlog(&self) -> usize {
        self.tally.waiting_bytes.load(Ordering::Relaxed)
    }

    /// How many have been forwarded, whether or not they were copied.
    pub fn model_requests(&self) -> usize {
        self.tally.model_requests.load(Ordering::Relaxed)
    }

    /// The agent is served whether or not anyone is still recording.
    pub fn send(&self, seen: Traffic) {
        let bytes = OVERHEAD
            + match &seen {
                Traffic::Request(_, request) => request.body.len(),
                Traffic::Chunk(_, bytes) => bytes.len(),
                Traffic::Refused(_) if self.backlog() > limits::WATCH_BACKLOG => return,
                _ => 0,
            };
        self.tally.waiting_bytes.fetch_add(bytes, Ordering::Relaxed);
        let weight = Weight { bytes, tally: self.tally.clone() };
        let _ = self.copies.send(Waiting { seen, weight });
    }

    pub async fn open(
        &self,
        head: &request::Parts,
        protocol: Option<Protocol>,
        body: &Bytes,
        may_be_held: bool,
    ) -> Copy {
        let body = protocol.map(|_| body.clone()).unwrap_or_default();
        let room = self.room.clone().acquire_many_owned(body.len().min(BACKLOG) as u32);
        let room = tokio::time::timeout(LONGEST_SLOWING, room).await.ok().and_then(Result::ok);
        self.tally.model_requests.fetch_add(protocol.is_some().into(), Ordering::Relaxed);
        let extent = match protocol {
            Some(_) if may_be_held => CopyExtent::All,
            _ if self.backlog() > limits::WATCH_BACKLOG => CopyExtent::Nothing,
            Some(_) => CopyExtent::WhileThereIsRoom,
            None => CopyExtent::Status,
        };
        if protocol.is_some() && extent == CopyExtent::Nothing {
            self.tally.skipped.fetch_add(1, Ordering::Relaxed);
        }
        let key = self.tally.last_key.fetch_add(1, Ordering::Relaxed);
        let copy = Copy { key, copier: self.clone(), extent };
        let request = CopiedRequest {
            method: head.method.to_string(),
            path: head.uri.path().to_owned(),
            protocol,
            belonging: belonging_of(&head.headers),
            headers: KeptHeaders::of(&head.headers),
            encoding: encoding_of(&head.headers),
            credentials: credentials_of(head),
            body,
            started: Instant::now(),
            _room: room,
        };
        copy.send(Traffic::Request(key, request));
        copy
    }
}

impl Copy {
    fn send(&self, seen: Traffic) {
        if self.extent != CopyExtent::Nothing {
            self.copier.send(seen);
        }
    }

    pub fn head(&self, status: u16, headers: &HeaderMap, verdict: Option<HeldReply>) {
        let encoding = encoding_of(headers);
        self.send(Traffic::Head { key: self.key, status, encoding, verdict });
    }

    fn chunk(&mut self, bytes: &Bytes) {
        match self.extent {
            CopyExtent::Nothing | CopyExtent::Status => {}
            // A reply gets more room than a request, so that what is begun is seldom left half done.
            CopyExtent::WhileThereIsRoom if self.copier.backlog() > 4 * limits::WATCH_BACKLOG => {
                self.end(Some(CUT.into()));
                self.extent = CopyExtent::Nothing;
            }
            // A shared piece would keep the connection's whole buffer alive.
            _ => self.send(Traffic::Chunk(self.key, Bytes::copy_from_slice(bytes))),
        }
    }

    pub fn end(&self, fault: Option<String>) {
        self.send(Traffic::End(self.key, fault));
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        self.send(Traffic::Left(self.key));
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
            self.copy.chunk(bytes);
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
