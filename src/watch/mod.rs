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
mod proxy;
mod tap;
mod upstream;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

pub use copy::Summary;
pub use tap::Audience;
pub use upstream::Upstream;

use self::copy::{Copier, Seen};
use crate::runtime::Debugger;
use crate::support::clock::Clock;
use crate::trace::{Answer, Store};

/// For the last copies to be stored, on a disk that may have stalled.
const WAIT_AT_THE_END: Duration = Duration::from_secs(10);

/// It forwards until it is dropped or finished.
pub struct Watch {
    copier: Copier,
    debugger: Debugger,
    servers: JoinSet<()>,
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
        std::thread::Builder::new().spawn(move || tap.run(copies))?;
        Ok(Self { copier, debugger, servers: JoinSet::new() })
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
        self.copier.send(Seen::Answered { conversation: conversation.to_owned(), answer });
    }

    /// Stops forwarding, and closes the conversations once all that passed is stored.
    pub async fn finish(mut self) -> Summary {
        self.servers.shutdown().await;
        let (done, summary) = oneshot::channel();
        self.copier.send(Seen::Finished(done));
        let summary = tokio::time::timeout(WAIT_AT_THE_END, summary).await;
        summary.ok().and_then(Result::ok).unwrap_or_default()
    }
}
