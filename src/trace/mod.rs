//! Events, and their log. The screen, `--json` and the trace on disk all read this one stream.

mod call;
mod draft;
mod event;
mod journal;
mod log;
mod question;
mod routing;
mod store;

pub use call::*;
pub use draft::*;
pub use event::*;
pub use journal::*;
pub use question::*;
pub use routing::*;
pub use store::*;
