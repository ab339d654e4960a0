//! What kind of thing the person asked for. It decides how an answer's vaguer words are read.

use std::sync::LazyLock;

use regex::Regex;

use super::claim::Deed::{self, Change, Create, Remove, Send};
use super::claim::{Meaning, pattern};

static ORDERS: LazyLock<[Meaning; 5]> = LazyLock::new(|| {
    [
        Meaning::new(
            r"\b(?:book|reserve|create|arrange|remind|set up|grab|put)\b|(?:^|\b(?:please|you|to|and) )schedule\b|[订訂约約]|[预預]定|安排[一个個]|提醒我|创建",
            &[Create],
        ),
        Meaning::new(
            r"\b(?:move|reschedule|rename|change|update|extend|shorten|postpone|push|bring|switch|add|make it|instead)\b|改|[换換]|推[迟遲]|提前|延|挪|加上",
            &[Change],
        ),
        Meaning::new(
            r"\b(?:cancel|delete|remove|scrap|drop|call \w+ off)\b|取消|[删刪]|去掉",
            &[Remove],
        ),
        Meaning::new(
            r"\b(?:notify|send|e-?mail|inform|tell (?:[^mu]|m[^e])\w*|let \w+ know)\b|通知|告[诉訴][^我]|[发發][送给給邮郵]",
            &[Send],
        ),
        Meaning::new(
            r"\b(?:pay|refund|save|submit|deploy|ship|transfer|close)\b|支付|退款|保存|提交",
            &[],
        ),
    ]
});
static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:don't|do not|never|no need to|without) \w+(?: \w+ know)?|(?:不要|不用|不必|[别別]|先不).{1,2}",
    )
});
static INQUIRY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:and|so|ok|please|(?:can|could) you)\W+)*(?:wh\w+|how|is|are|was|were|do|does|did|has|have|show|list|check|find|look|read|explain|summari[sz]e|describe|translate|tell me|thanks?|hi|hello)\b|什[么麼]|哪|[几幾]点|是否|有[没沒]有|查|看看|[谢謝][谢謝]|你好|[吗嗎]\W*$",
    )
});
static ABOUT_THE_PAST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:did|have) you\b|^(?:has|was|is) (?:it|that)\b|了[吗嗎没沒]"));

/// It names a change only to ask about it.
static HYPOTHETICAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:how (?:do|does|can|would|to)|what (?:happens|if|does)|why)\b|怎[么麼]|如何|[为為]什[么麼]",
    )
});

pub struct Intent {
    /// The kinds of change that its verbs name.
    deeds: Vec<Deed>,
    pub wants_a_change: bool,
    /// It only asks to be told something, or is small talk.
    pub is_inquiry: bool,
    /// "Did you book it?"
    pub asks_what_was_done: bool,
}

impl Intent {
    /// A last message that only inquires has left the earlier ones behind.
    pub fn read(messages: &[String]) -> Self {
        match messages.last().map(|last| Self::of(last)) {
            Some(last) if last.is_inquiry => last,
            _ => Self::of(&messages.join("\n")),
        }
    }

    fn of(said: &str) -> Self {
        let said = said.trim().replace('’', "'").to_lowercase();
        let asks_what_was_done = ABOUT_THE_PAST.is_match(&said);
        let is_question = asks_what_was_done || HYPOTHETICAL.is_match(&said);
        let wanted = REFUSED.replace_all(&said, "");
        let is_given = |order: &&Meaning| !is_question && order.words.is_match(&wanted);
        let orders = Vec::from_iter(ORDERS.iter().filter(is_given));
        Self {
            deeds: orders.iter().flat_map(|order| order.deeds).copied().collect(),
            wants_a_change: !orders.is_empty(),
            is_inquiry: orders.is_empty() && (is_question || INQUIRY.is_match(&said)),
            asks_what_was_done,
        }
    }

    pub fn asks_for(&self, deed: Deed) -> bool {
        self.deeds.contains(&deed)
    }
}
