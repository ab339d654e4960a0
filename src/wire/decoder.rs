//! Assembles a reply from a server's bytes, however they are split and whichever server sent them.

use serde_json::Value;

use super::assembly::{Assembler, Partial};
use super::error::{ErrorCause, ModelError};
use super::protocol::Protocol;
use super::reply::Reply;
use super::sse::{Frame, Framer};
use super::text_calls;
use crate::support::{foreign, limits, text};

/// More of a reply, to show as it comes.
#[derive(Debug, PartialEq)]
pub enum Delta {
    Text(String),
    Reasoning(String),
}

pub struct Decoder {
    protocol: Protocol,
    bytes: Vec<u8>,
    line_start: usize,
    framer: Framer,
    assembler: Box<dyn Assembler>,
    partial: Partial,
    deltas: Vec<Delta>,
    text_shown: usize,
    reasoning_shown: usize,
}

impl Decoder {
    pub fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            bytes: Vec::new(),
            line_start: 0,
            framer: Framer::default(),
            assembler: protocol.assembler(),
            partial: Partial::default(),
            deltas: Vec::new(),
            text_shown: 0,
            reasoning_shown: 0,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.partial.ended
    }

    /// After the finish reason, only token counts can still come.
    pub fn is_complete(&self) -> bool {
        self.partial.ended || self.partial.reply.finish_reason.is_some()
    }

    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    /// What has come since this was last asked.
    pub fn deltas(&mut self) -> Vec<Delta> {
        std::mem::take(&mut self.deltas)
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), ModelError> {
        if self.bytes.len() + bytes.len() > limits::MODEL_REPLY {
            self.bytes.truncate(10_000);
            return Err(ModelError::new(
                ErrorCause::Final,
                format!("The model's reply is over {}.", limits::describe(limits::MODEL_REPLY)),
            ));
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        for (offset, _) in bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n') {
            self.take_line(start + offset + 1)?;
        }
        Ok(())
    }

    fn take_line(&mut self, end: usize) -> Result<(), ModelError> {
        let start = std::mem::replace(&mut self.line_start, end);
        if self.partial.ended {
            return Ok(());
        }
        match self.framer.take_line(&encoding_rs::UTF_8.decode(&self.bytes[start..end]).0)? {
            Some(Frame::End) => self.partial.ended = true,
            Some(Frame::Event(event)) => {
                ModelError::within(&event)?;
                self.assembler.take_event(&event, &mut self.partial)?;
                self.collect_deltas();
            }
            None => {}
        }
        Ok(())
    }

    /// Holds back any text that may turn out to be a call.
    fn collect_deltas(&mut self) {
        let Reply { text, reasoning, .. } = &self.partial.reply;
        let thought = reasoning.get(self.reasoning_shown..).unwrap_or_default();
        let unseen = text.get(self.text_shown..).unwrap_or_default();
        let said = &unseen[..text_calls::plain_length(unseen)];
        self.deltas.extend((!thought.is_empty()).then(|| Delta::Reasoning(thought.to_owned())));
        self.deltas.extend((!said.is_empty()).then(|| Delta::Text(said.to_owned())));
        self.reasoning_shown += thought.len();
        self.text_shown += said.len();
    }

    /// Ends the stream, and gives the reply as the server meant it, if all of it came.
    pub fn finish(&mut self) -> Result<Reply, ModelError> {
        self.take_line(self.bytes.len())?;
        if !self.framer.saw_stream && !self.bytes.trim_ascii().is_empty() {
            self.take_whole_body()?;
        }
        if !self.is_complete() {
            return Err(ModelError::passing(
                "The stream ended before the reply was complete. Nothing ran.",
            ));
        }
        self.assembler.close(&mut self.partial);
        self.collect_deltas();
        Ok(Reply { raw: self.raw(), ..std::mem::take(&mut self.partial.reply) })
    }

    /// Some servers ignore `stream`, and a wrong URL can answer with anything.
    fn take_whole_body(&mut self) -> Result<(), ModelError> {
        let body = encoding_rs::UTF_8.decode(&self.bytes).0;
        self.partial.ended = match foreign::json::<Value>(&body) {
            Ok(whole) => {
                ModelError::within(&whole)?;
                self.assembler.take_whole(whole, &mut self.partial)?
            }
            Err(error) if error.is_eof() => return Ok(()),
            Err(_) => false,
        };
        let wanted = match self.protocol {
            _ if self.partial.ended => return Ok(()),
            Protocol::Chat => "a chat completion",
            Protocol::Responses => "a reply in the Responses protocol",
            Protocol::Messages => "a reply in the Messages protocol",
        };
        let start = text::clip(&text::squeeze(&body), 200);
        Err(ModelError::new(
            ErrorCause::WrongAddress,
            format!("The server's answer is not {wanted}: {start}"),
        ))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing;
    use crate::wire::ToolCall;

    const STREAM: &str = concat!(
        "\u{feff}data: {\"choices\":[{\"delta\":{\"content\":\"会议 <b\"}}]}\r\n\r\n: ping\n\n",
        "data: {\"choices\":[{\"delta\":{\"content\":\">🙂\",\ndata: \"tool_calls\":[{\"index\":0,\"id\":\"a\",\"function\":{\"name\":\"f\",\"arguments\":\"{}\"}}]}}]}\n\n",
        "data:{\"choices\":[{\"delta\":{\"tool_calls\":[{\"index\":0,\"function\":{\"arguments\":\"{\\\"to\\\":\\\"张三\\\"}\"}}]}}]}\n",
        "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}",
    );

    fn read(bytes: &[u8], sizes: &[usize]) -> Result<Reply, ModelError> {
        let (mut decoder, mut rest) = (Decoder::new(Protocol::Chat), bytes);
        for size in sizes.iter().cycle() {
            let (piece, after) = rest.split_at((*size).min(rest.len()));
            decoder.feed(piece)?;
            rest = after;
            if rest.is_empty() {
                break;
            }
        }
        decoder.finish()
    }

    proptest! {
        #![proptest_config(testing::seeded(256))]
        #[test]
        fn any_split_gives_the_same_reply(sizes in prop::collection::vec(1..40usize, 1..20)) {
            let reply = read(STREAM.as_bytes(), &sizes).unwrap();
            prop_assert_eq!(reply.text, "会议 <b>🙂");
            prop_assert_eq!(reply.calls, [ToolCall { id: "a".into(), ..ToolCall::new("f", &serde_json::json!({"to": "张三"})) }]);
        }
    }

    #[test]
    fn a_stream_cut_anywhere_gives_no_reply() {
        for end in 0..STREAM.len() {
            assert!(read(&STREAM.as_bytes()[..end], &[7]).is_err(), "cut at {end}");
        }
    }
}
