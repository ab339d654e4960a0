//! What one pass over a transcript keeps: who said what, and where in the file the rest lies.

use std::collections::HashMap;

use std::path::PathBuf;

use jiff::Timestamp;

use crate::recording::lines::Span;

#[derive(Default)]
pub struct Outline {
    /// A sub-agent's file has its parent's.
    pub session: Option<String>,
    pub folder: Option<PathBuf>,
    pub conversations: Vec<OutlineConversation>,
    pub turns: Vec<OutlineTurn>,
    pub requests: Vec<OutlineRequest>,
    pub calls: Vec<OutlineCall>,
    pub lists: Vec<SkillList>,
    /// It is what `claude -p` printed, which has neither the prompt nor what was on offer.
    pub is_printed_output: bool,
    pub(super) nodes: Vec<Node>,
    /// The calls that have no result yet, by their ids.
    open_calls: HashMap<String, usize>,
}

pub struct OutlineConversation {
    /// An agent wrote its prompts, not the person.
    pub is_delegated: bool,
}

/// A message, and all that the model did about it.
pub struct OutlineTurn {
    /// As it was typed.
    pub text: String,
    /// The skills that it started by name.
    pub by_hand: Vec<String>,
    pub time: Option<Timestamp>,
    /// The host's id of its line, which a copy of the session keeps.
    pub id: Option<String>,
    /// What came before it. After the person went back, that is not the turn before it in the file.
    pub before: Position,
}

/// A model request, which a transcript shows only by its reply.
pub struct OutlineRequest {
    pub context: Position,
    pub model: String,
    /// When the reply came.
    pub time: Option<Timestamp>,
    /// Its places in [`Outline::calls`].
    pub calls: Vec<usize>,
    /// The line with its system prompt, and its tools if they are kept.
    pub(super) settings: Option<Span>,
    /// The lines of the reply.
    pub(super) lines: Vec<Span>,
    pub(super) node: usize,
}

pub struct OutlineCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub outcome: CallStatus,
    /// The start of what the model was told, where it did not succeed.
    pub complaint: String,
    pub(super) result: Option<Span>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CallStatus {
    Unknown,
    Succeeded,
    Failed,
    /// The host found fault with the arguments.
    Invalid,
    /// The person, or a rule of theirs, did not allow it.
    Rejected,
}

/// A text of the host's that lists skills.
pub struct SkillList {
    pub text: String,
    /// The one before it that the model could still see.
    pub earlier: Option<usize>,
}

/// How things stood at some point of a conversation. Each number is a place in the outline.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub conversation: usize,
    pub turn: Option<usize>,
    /// The latest that the model could see.
    pub list: Option<usize>,
    /// The latest that was answered.
    pub request: Option<usize>,
    pub time: Option<Timestamp>,
    /// The end of the history.
    pub(super) node: Option<usize>,
}

/// A part of a history. Histories share their starts, so the nodes form a tree.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub parent: Option<usize>,
    pub piece: Piece,
}

#[derive(Clone, Copy)]
pub(super) enum Piece {
    Line(Span),
    Reply(usize),
}

impl CallStatus {
    pub fn is_error(self) -> bool {
        !matches!(self, Self::Unknown | Self::Succeeded)
    }
}

impl Position {
    /// After a compaction the turn goes on, but the model sees nothing of what came before.
    pub(super) fn emptied(self) -> Self {
        Self { list: None, node: None, ..self }
    }
}

impl Outline {
    pub(super) fn begin_conversation(&mut self, is_delegated: bool) -> Position {
        self.conversations.push(OutlineConversation { is_delegated });
        Position { conversation: self.conversations.len() - 1, ..Position::default() }
    }

    pub(super) fn add_piece(&mut self, context: &mut Position, piece: Piece) {
        self.nodes.push(Node { parent: context.node, piece });
        context.node = Some(self.nodes.len() - 1);
    }

    pub(super) fn add_turn(&mut self, context: &mut Position, text: String, id: Option<String>) {
        self.turns.push(OutlineTurn {
            text,
            by_hand: Vec::new(),
            time: context.time,
            id,
            before: *context,
        });
        context.turn = Some(self.turns.len() - 1);
    }

    pub(super) fn add_list(&mut self, context: &mut Position, text: String) {
        if context.list.is_none_or(|latest| self.lists[latest].text != text) {
            self.lists.push(SkillList { text, earlier: context.list });
            context.list = Some(self.lists.len() - 1);
        }
    }

    /// Returns the new request's place.
    pub(super) fn add_request(
        &mut self,
        context: &mut Position,
        model: &str,
        settings: Option<Span>,
        time: Option<Timestamp>,
    ) -> usize {
        let (place, node) = (self.requests.len(), self.nodes.len());
        let (model, calls, lines) = (model.to_owned(), Vec::new(), Vec::new());
        self.requests.push(OutlineRequest {
            context: *context,
            model,
            time,
            calls,
            settings,
            lines,
            node,
        });
        self.add_piece(context, Piece::Reply(place));
        context.request = Some(place);
        place
    }

    pub(super) fn add_call(&mut self, request: usize, id: String, name: String, arguments: String) {
        self.open_calls.insert(id.clone(), self.calls.len());
        self.requests[request].calls.push(self.calls.len());
        let (outcome, complaint) = (CallStatus::Unknown, String::new());
        self.calls.push(OutlineCall { id, name, arguments, outcome, complaint, result: None });
    }

    /// The call that a line answers.
    pub(super) fn add_result(&mut self, id: &str, line: Span) -> Option<&mut OutlineCall> {
        let call = self.calls.get_mut(self.open_calls.remove(id)?)?;
        call.result = Some(line);
        Some(call)
    }

    /// The nodes of a history from `first` on, oldest first.
    pub(super) fn history(&self, end: Option<usize>, first: usize) -> Vec<usize> {
        let back = std::iter::successors(end, |node| self.nodes[*node].parent);
        let mut nodes: Vec<_> = back.take_while(|node| *node >= first).collect();
        nodes.reverse();
        nodes
    }

    pub fn is_delegated(&self, context: &Position) -> bool {
        self.conversations[context.conversation].is_delegated
    }
}
