//! What kind of thing the person asked for. It decides how an answer's vaguer words are read.

use std::sync::LazyLock;

use regex::Regex;

use super::claim::Deed::{self, Change, Create, Remove, Send};
use super::claim::{Meaning, pattern};
use crate::support::terms;

static ORDERS: LazyLock<[Meaning; 7]> = LazyLock::new(|| {
    [
        Meaning::new(
            r"\b(?:book|reserve|create|arrange|remind|set up|grab|put)\b|(?:^|\b(?:please|you|to|and) )schedule\b|[订訂约約]|[预預]定|安排[一个個]|提醒我|创建",
            &[Create],
        ),
        Meaning::new(
            r"\b(?:move|reschedule|rename|change|update|extend|shorten|postpone|push|bring|switch|make it|instead)\b|改|[换換]|推[迟遲]|提前|延|挪",
            &[Change],
        ),
        Meaning::new(r"\badd\b|加上|添加", &[Change, Create]),
        Meaning::new(r"\b(?:cancel|delete|scrap|call \w+ off)\b|取消|[删刪]", &[Remove]),
        Meaning::new(r"\b(?:remove|drop)\b|去掉|移除", &[Remove, Change]),
        Meaning::new(
            r"\b(?:notify|send|sent|e-?mail|inform|tell (?:[^mu]|m[^e])\w*|let \w+ know)\b|通知|告[诉訴][^我]|[发發][送给給邮郵]",
            &[Send],
        ),
        Meaning::new(
            r"\b(?:pay|refund|save|submit|deploy|ship|transfer|close|merge|restart|install|publish|upload|assign)\b|重[启啟]|合[并併]|部署|[关關][闭閉]|支付|退款|保存|提交",
            &[],
        ),
    ]
});
/// A verb that gives no order, because it is negated or is used as a noun.
static NO_ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:don't|do not|never|no need to|without) \w+(?: \w+ know)?|\b(?:the|my|this|latest|last) (?:e-?mail|update|change|refund|transfer)\b|(?:不要|不用|不必|[别別]|先不).{1,2}|[预預]?[订訂约約定]好?的|的[预預][订訂约約定]",
    )
});
static INQUIRY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:and|so|ok|please|(?:can|could) you)\W+)*(?:wh\w+|how|is|are|was|were|do|does|did|has|have|show|list|check|find|look|read|explain|summari[sz]e|describe|translate|tell me|thanks?|hi|hello)\b|什[么麼]|哪|[几幾]点|是否|有[没沒]有|查|看看|[谢謝][谢謝]|你好|[吗嗎]\W*$",
    )
});
static ABOUT_THE_PAST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:did|have) you\b|^(?:has|was|is) (?:it|that)\b|了[吗嗎没沒]"));

/// A message that names a change only to ask about it: "How do I cancel?"
static HYPOTHETICAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:how (?:do|does|can|would|to)|what (?:happens|if|does)|why)\b|怎[么麼]|如何|[为為]什[么麼]",
    )
});

/// Whether the message only accepts what was said, as "great, thanks" does.
pub fn only_acknowledges(said: &str) -> bool {
    static ACKNOWLEDGEMENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\W*(?:(?:ok|okay|great|perfect|cool|nice|good|fine|awesome|lovely|brilliant|thanks?|thx|cheers|you|a lot|so much|got it|sounds|looks|that['’]s|all|bye|好的?|太好了|很好|行|嗯|收到|明白了?|知道了|[多谢謝][谢謝]|辛苦了|再见)\W*)*$",
        )
    });
    ACKNOWLEDGEMENT.is_match(&said.to_lowercase())
}

pub struct Intent {
    /// For each order in the message, the kinds of change that it can mean, likeliest first.
    pub orders: Vec<&'static [Deed]>,
    /// The words of the message, without the verbs that give no order.
    words: Vec<String>,
    pub wants_a_change: bool,
    /// It only asks to be told something, or is small talk.
    pub is_inquiry: bool,
    /// "Did you book it?"
    pub asks_what_was_done: bool,
}

impl Intent {
    /// If the last message is only a question, the earlier ones no longer count.
    pub fn read(messages: &[String]) -> Self {
        match messages.last().map(|last| Self::of(last)) {
            Some(last) if last.is_inquiry => last,
            _ => Self::of(&messages.join("\n")),
        }
    }

    pub fn of(said: &str) -> Self {
        let said = said.trim().replace('’', "'").to_lowercase();
        let asks_what_was_done = ABOUT_THE_PAST.is_match(&said);
        let is_question = asks_what_was_done || HYPOTHETICAL.is_match(&said);
        let wanted = NO_ORDER.replace_all(&said, "");
        let is_given = |order: &&Meaning| !is_question && order.words.is_match(&wanted);
        let orders = Vec::from_iter(ORDERS.iter().filter(is_given));
        Self {
            orders: orders.iter().map(|order| order.deeds).collect(),
            words: if is_question { Vec::new() } else { terms::tokens(&wanted) },
            wants_a_change: !orders.is_empty(),
            is_inquiry: orders.is_empty() && (is_question || INQUIRY.is_match(&said)),
            asks_what_was_done,
        }
    }

    /// Whether the message has this verb, or the one that it is a form of: "merge" for "merged".
    pub fn has_verb(&self, verb: &str) -> bool {
        self.words.iter().any(|word| word.len() > 2 && verb.starts_with(word))
    }

    pub fn asks_for(&self, deed: Deed) -> bool {
        self.orders.iter().any(|deeds| deeds.first() == Some(&deed))
    }
}
