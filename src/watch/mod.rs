//! A proxy on loopback between another agent and its provider.
//!
//! Forwarding never waits for understanding: `proxy` only hands copies to `tap`, which decodes and
//! records them on a thread of its own. Only a reply that `gate` holds back waits for its verdict.

mod copy;
pub mod follow;
mod gate;
mod hold;
mod inflate;
pub mod launch;
mod maker;
mod proxy;
mod tap;
mod upstream;

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

pub use tap::{Audience, WatchSummary};
pub use upstream::Upstream;

use self::copy::{Copier, Traffic};
use crate::runtime::Debugger;
use crate::support::clock::Clock;
use crate::support::{lock, process};
use crate::trace::{Answer, Store};

/// How long the recorder may make no progress at the end, on a disk that may have stalled.
const LONGEST_STALL: Duration = Duration::from_secs(10);
/// A thread that runs out of stack ends the whole process, and schemas are checked by recursion.
const RECORDERS_STACK: usize = 64 << 20;

/// It forwards until it is dropped or finished.
pub struct Watch {
    copier: Copier,
    debugger: Debugger,
    servers: JoinSet<()>,
    summary: Arc<Mutex<WatchSummary>>,
}

impl Watch {
    pub fn start(
        store: Store,
        clock: &Clock,
        debugger: Debugger,
        audience: Audience,
    ) -> Result<Self> {
        let (copier, copies) = Copier::channel();
        let tap = tap::Tap::new(store, clock, debugger.clone(), audience);
        let summary = tap.summary();
        std::thread::Builder::new().stack_size(RECORDERS_STACK).spawn(move || tap.run(copies))?;
        Ok(Self { copier, debugger, servers: JoinSet::new(), summary })
    }

    /// Returns the address that now leads to `upstream`. Port 0 is any free one.
    pub async fn listen(&mut self, port: u16, upstream: Upstream) -> Result<String> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .with_context(|| format!("cannot listen on port {port}; --port 0 takes a free one"))?;
        let address = listener.local_addr()?;
        upstream.refuse_own_port(address.port())?;
        let proxy = proxy::Proxy::new(upstream, self.copier.clone(), self.debugger.clone())?;
        self.servers.spawn(Arc::new(proxy).serve(listener));
        Ok(format!("http://{address}"))
    }

    /// To the question that a held reply of this conversation has asked.
    pub fn answer(&self, conversation: &str, answer: Answer) {
        self.copier.send(Traffic::Answered { conversation: conversation.to_owned(), answer });
    }

    /// Stops forwarding, and closes the conversations once all that passed is stored. A signal, or a
    /// recorder that has stalled, ends the wait.
    pub async fn finish(mut self) -> WatchSummary {
        self.servers.shutdown().await;
        let (done, stored) = oneshot::channel();
        self.copier.send(Traffic::Finished(done));
        process::wait_while_moving(stored, || self.copier.backlog(), LONGEST_STALL).await;
        WatchSummary { forwarded: self.copier.model_requests(), ..lock(&self.summary).clone() }
    }
}
