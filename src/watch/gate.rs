//! Keeps a reply's calls from the agent until it is known whether they hit a breakpoint.

use std::time::Duration;

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::Response;
use hyper::body::{Bytes, Frame};
use hyper::http::{header, response};
use tokio::sync::{mpsc, oneshot};

use super::copy::{Copied, encoding_of};
use super::inflate::Inflater;
use crate::support::limits;
use crate::wire::{Amended, Protocol, first_event_length};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// Some clients time out unless real events come.
const BEATS_TO_A_PING: u32 = 20;

pub type OutgoingBody = UnsyncBoxBody<Bytes, hyper::Error>;
type AgentChannel = mpsc::Sender<hyper::Result<Frame<Bytes>>>;
type Release = oneshot::Receiver<Amended>;

pub struct Gate {
    protocol: Protocol,
    body: Copied,
    verdict: oneshot::Receiver<Release>,
    kept: Vec<u8>,
}

/// What is known once the upstream has said all that we wait for.
enum GateDecision {
    Passes,
    Held(Release),
    Broke(hyper::Error),
}

async fn send(agent: &AgentChannel, bytes: impl Into<Bytes>) {
    // That the agent has left is noticed by whoever runs the gate.
    let _ = agent.send(Ok(Frame::data(bytes.into()))).await;
}

impl Gate {
    pub fn new(protocol: Protocol, body: Copied, verdict: oneshot::Receiver<Release>) -> Self {
        Self { protocol, body, verdict, kept: Vec::new() }
    }

    /// A plain stream flows on up to its first call. Any other reply waits whole, head and all, so
    /// that it can still go on untouched.
    pub async fn guard(
        mut self,
        mut head: response::Parts,
        holds_text: bool,
    ) -> Response<OutgoingBody> {
        let kind = head.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let is_stream = kind.is_some_and(|kind| kind.contains("event-stream"));
        let encoding = encoding_of(&head.headers);
        let flows =
            is_stream && encoding.is_empty() && !head.headers.contains_key(header::CONTENT_LENGTH);
        let mut finding = None;
        if !flows && let GateDecision::Held(_) = finding.insert(self.gather(None).await) {
            // The verdict came from decoding these same bytes.
            self.kept =
                Inflater::whole(&encoding, &self.kept, limits::MODEL_REPLY).unwrap_or_default();
            head.headers.remove(header::CONTENT_ENCODING);
            head.headers.remove(header::CONTENT_LENGTH);
        }
        let (agent, mut frames) = mpsc::channel(1);
        tokio::spawn(async move {
            let work = async {
                let finding = match finding {
                    Some(finding) => finding,
                    None => self.gather((!holds_text).then_some(&agent)).await,
                };
                self.deliver(finding, &agent).await
            };
            tokio::select! { () = work => {}, () = agent.closed() => {} }
        });
        let frames = futures::stream::poll_fn(move |context| frames.poll_recv(context));
        Response::from_parts(head, StreamBody::new(frames).boxed_unsync())
    }

    /// With an `agent`, the events before the first call go straight on to it.
    async fn gather(&mut self, mut agent: Option<&AgentChannel>) -> GateDecision {
        while let Some(frame) = self.body.frame().await {
            match frame {
                Ok(frame) => self.kept.extend(frame.data_ref().into_iter().flatten()),
                Err(fault) => return GateDecision::Broke(fault),
            }
            while let Some((open, length)) =
                agent.zip(agent.and_then(|_| first_event_length(&self.kept)))
            {
                match self.protocol.carries_a_call(&self.kept[..length]) {
                    true => agent = None,
                    false => send(open, self.kept.drain(..length).collect::<Vec<_>>()).await,
                }
            }
            if self.kept.len() > limits::MODEL_REPLY {
                return GateDecision::Passes;
            }
        }
        (&mut self.verdict).await.map_or(GateDecision::Passes, GateDecision::Held)
    }

    async fn deliver(&mut self, finding: GateDecision, agent: &AgentChannel) {
        match finding {
            GateDecision::Passes => {
                send(agent, std::mem::take(&mut self.kept)).await;
                while let Some(frame) = self.body.frame().await {
                    let _ = agent.send(frame).await;
                }
            }
            // Half a call, passed on, could be run unseen.
            GateDecision::Broke(fault) => drop(agent.send(Err(fault)).await),
            GateDecision::Held(release) => match self.keep_alive(release, agent).await {
                Some(amended) if amended.calls.is_empty() => {
                    send(agent, std::mem::take(&mut self.kept)).await
                }
                Some(amended) => send(agent, amended.rewrite(self.protocol, &self.kept)).await,
                None => {}
            },
        }
    }

    /// JSON may start with spaces, and a stream may have comments.
    async fn keep_alive(&mut self, mut release: Release, agent: &AgentChannel) -> Option<Amended> {
        let is_json = self.kept.trim_ascii_start().starts_with(b"{");
        for beat in 1.. {
            if let Ok(released) = tokio::time::timeout(HEARTBEAT, &mut release).await {
                return released.ok();
            }
            let sign = match beat % BEATS_TO_A_PING {
                _ if is_json => " ",
                0 => self.protocol.ping(),
                _ => ": held by skilldeck\n\n",
            };
            send(agent, sign).await;
        }
        None
    }
}
