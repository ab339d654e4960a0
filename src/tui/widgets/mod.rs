//! Pieces to draw with. They know nothing of the conversation.

pub mod buttons;
pub mod field;
pub mod frame;
pub mod markdown;
pub mod scroll;
pub mod search;
pub mod text;
pub mod theme;
pub mod values;
