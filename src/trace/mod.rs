//! Events, and their log. The screen, `--json` and the trace on disk all read this one stream.

mod body;
mod call;
mod draft;
mod event;
mod fault;
mod file;
mod format;
mod intake;
mod journal;
mod log;
mod question;
mod routing;
mod store;
mod tail;

pub use body::Body;
pub use call::*;
pub use draft::*;
pub use event::*;
pub use fault::Fault;
pub use file::TraceFile;
pub use intake::{Arrival, Intake};
pub use journal::*;
pub use question::*;
pub use routing::*;
pub use store::*;
pub use tail::Tail;
