//! Tells a request from a negation, a statement or a question. Only a request may lead to a write.

use super::when::{Unread, regex};
use crate::meeting::office::Office;

const CLAUSE_END: &str = r"[,;!?。、\n]|\.(\s|$)|\bbut\b";
const OPENER: &str =
    r"^\W*((ok(ay)?|oh|hey|hi|so|and|then|also|now|well|actually|yes|please|pls)\b\W*)*";
const NEGATION: &str = r"n't\b|\b(never|not|dont|cannot|no (need|more|one)|nobody|avoid|stop|without)\b|不|别|没|勿|无需|禁止";
const HEARSAY: &str = r"\b(some(one|body)|tried|said|says|wants|yesterday)\b";
const QUESTION: &str = r"^(which|what|when|where|who|whom|why|how|is|are|was|were|did|does|has|should|shall i|may|must|(can|could|do|have|will|would) (i|he|she|they)|(do|have) (you|we))\b|谁|怎么|如何|为什么|是否";
const STATEMENT: &str = r"^(he|she|they|it|that|this|the|my|our|his|her|their|there|some(one|body)|every(one|body)|if|thanks|thank you)\b|^(i|we|you)('ve| (had|was|were|did|already|usually|always|often|might|told|sent|booked|cancell?ed|moved|invited|notified|emailed|informed|have ([^t]|t[^o]|to[a-z])))|^([他她]|如果|要是)|已经|[订定约占消诉知][了过]([^的]|$)|^(i|we)('ll| will).*\b(myself|ourselves)\b|我自己";
/// These ask politely, though they have the form of a question or a negation.
const POLITE: &str = r"帮|请|麻烦|别忘|forget to|why don't|why not";
/// What a bare list of details may have between them.
const FILLER: &str = r"\b(an?|the|at|on|in|for|with|w|and|from|to|about|room|meeting|meet|let'?s|please|pls|thanks|me|us|this|morning|afternoon|evening|[a-z]*day|mon|tues?|wed|thu|thurs?|fri|tom+or+ow|tmrw?|tmw)\b|[今明后]天|[上下中]午|(周|星期)[一二三四五六日天]|会议室?|开会|见面|[和跟与在用的会]";

pub struct Clauses {
    /// Each clause without its opening words, and whether it starts with someone's name.
    all: Vec<(String, bool)>,
}

impl Clauses {
    pub fn of(text: &Unread, office: &Office) -> Self {
        let names: Vec<_> = office.people.iter().flat_map(|person| person.names()).collect();
        let clause = |written: &str| {
            let clause = regex(OPENER).replace(written, "").trim().to_owned();
            let starts_with = |name: &&str| {
                let rest = clause.strip_prefix(&name.to_lowercase());
                rest.is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_alphabetic()))
            };
            let has_subject = names.iter().any(starts_with);
            (clause, has_subject)
        };
        let all = regex(CLAUSE_END).split(&text.0).map(clause).collect::<Vec<_>>();
        Self { all: all.into_iter().filter(|(clause, _)| !clause.is_empty()).collect() }
    }

    /// Whether some clause asks for what the verb does.
    pub fn request(&self, verb: &str) -> bool {
        self.all.iter().any(|(clause, has_subject)| {
            regex(verb).find(clause).is_some_and(|verb| {
                let lead = &clause[..verb.start()];
                let is_polite =
                    has(POLITE, lead) && !has(r"^(请|麻烦)?(不要|别[^忘]|别$|勿|不用)", lead);
                let is_question = has(QUESTION, lead) || clause.ends_with(['吗', '呢']);
                let is_statement = *has_subject || has(STATEMENT, clause) || has(HEARSAY, lead);
                !is_statement && (is_polite || !is_question && !has(NEGATION, lead))
            })
        })
    }

    /// Whether it denies, reports or asks something, and so is no answer to a question of ours.
    pub fn is_aside(&self) -> bool {
        let reports = r"\b(has|had|already|booked|took|taken)\b|已经|[订定约占]了|[吗呢]$";
        let signs = [NEGATION, QUESTION, reports];
        self.all.iter().any(|(clause, _)| signs.iter().any(|sign| has(sign, clause)))
    }

    /// Whether all that it says is that something is not to be done.
    pub fn only_forbid(&self, verb: &str) -> bool {
        let forbids = |clause: &str| {
            regex(verb).find(clause).is_some_and(|verb| has(NEGATION, &clause[..verb.start()]))
        };
        matches!(&self.all[..], [(only, _)] if forbids(only) && !has(POLITE, only) && !has(QUESTION, only))
    }
}

/// Whether nothing is left but small words, once the details have been read.
pub fn is_only_details(rest: &Unread, title: Option<&str>) -> bool {
    let rest = title.map_or(rest.0.clone(), |title| rest.0.replace(&title.to_lowercase(), " "));
    !regex(FILLER).replace_all(&rest, "").contains(|c: char| c.is_alphabetic() || c == '?')
}

fn has(source: &str, text: &str) -> bool {
    regex(source).is_match(text)
}
