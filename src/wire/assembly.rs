//! What each protocol does to build a reply from a stream's events.

use serde_json::Value;

use super::error::ModelError;
use super::reply::Reply;

/// A reply on its way. Its text and reasoning only grow, until the last event.
#[derive(Default)]
pub struct Partial {
    pub reply: Reply,
    /// The stream has said that nothing more will come.
    pub ended: bool,
}

pub trait Assembler: Send {
    fn take_event(&mut self, event: &Value, partial: &mut Partial) -> Result<(), ModelError>;

    /// Takes a reply that was not streamed, and says whether it is one of this protocol's.
    fn take_whole(&mut self, body: Value, partial: &mut Partial) -> Result<bool, ModelError>;

    /// Puts in what was still open when the stream ended.
    fn close(&mut self, _partial: &mut Partial) {}

    /// A whole reply, as far as it can be read.
    fn read(&mut self, body: Value) -> Reply {
        let mut partial = Partial::default();
        let _ = self.take_whole(body, &mut partial);
        self.close(&mut partial);
        partial.reply
    }
}
