//! Finds the sentences of an answer that claim a change which no call made. It asks no model.
//!
//! Each language's file finds claims by their grammar. This one decides whether the turn backs them.

mod chinese;
mod claim;
mod english;
mod request;

use std::sync::{Arc, LazyLock};

use regex::Regex;

use self::claim::Deed::{self, Change, Create, Remove, Send};
use self::claim::{Claim, Phrasing, pattern};
use self::request::Intent;
pub use self::request::only_acknowledges;
use crate::support::{terms, text};
use crate::trace::CallRecord;

/// More than this of an answer is not read.
const LONGEST_ANSWER: usize = 20_000;

/// The facts that an answer is compared with.
pub struct Evidence<'a> {
    /// The person's message. If it answers a question, the messages that led to that come first.
    pub request: &'a [String],
    /// Every call of this turn.
    pub calls: &'a [Arc<CallRecord>],
    /// The writes that have taken effect, of this turn and of those before it.
    pub writes: &'a [Arc<CallRecord>],
    pub earlier_writes: &'a [Arc<CallRecord>],
    /// The names of the library's skills that write.
    pub writers: Vec<&'a str>,
    /// Whether the conversation is about a change, whatever words the message uses.
    pub is_about_a_change: bool,
    /// Whether some words name another day, time or place than a write's.
    pub differs: &'a dyn Fn(&CallRecord, &str) -> bool,
}

pub struct Judgement {
    /// The person could come away believing that something was changed, truly or not.
    pub implies_a_change: bool,
    pub unbacked: Vec<String>,
}

struct Cues {
    /// The sentence says that this is only a plan.
    rehearsal: Regex,
    /// The answer explains why something cannot be done.
    obstacle: Regex,
    /// The answer leaves something open.
    reservation: Regex,
    courtesy: Regex,
    /// A tick at the start of a line, or of a table's cell.
    tick: Regex,
    /// The ticked line tells what a check found: "✅ A201 is free".
    finding: Regex,
    /// A question, or an item of a list of choices.
    asking: Regex,
    /// A statement that comes before a question in one sentence: "It's gone, shall I tell Mia?"
    lead_in: Regex,
    not_just_now: Regex,
    /// What was "written" or "updated" is text in the answer itself.
    own_text: Regex,
    /// What was "removed" or "added" may be an entry of what the answer shows.
    own_list: Regex,
    /// The verb names a choice, and no other thing that was changed: "I switched to A201".
    choice: Regex,
    /// What a change was from, which need not be how things stand.
    former: Regex,
    identifier: Regex,
}

static CUES: LazyLock<Cues> = LazyLock::new(|| Cues {
    rehearsal: pattern(
        r"\bdry.run\b|\bplanned\b[^-]|\bsimulat|\b(?:to|in) the plan\b|[计計][划劃][中里]|[入到][计計][划劃]|演[练練]|模[拟擬]|[试試][运運]行",
    ),
    obstacle: pattern(
        r"(?i)\b(?:unfortunately|sorry|cannot|taken|unavailable|not available|instead|conflict|another|other|that time|then)\b|(?:can|could|is|was|did)n?['’]t|抱歉|[无無]法|[占佔]用|[冲衝]突|其他|[换換]",
    ),
    reservation: pattern(
        r"(?i)[?？]|\b(?:not|nothing|nobody|cannot|unable|sorry|if|once|please|need)\b|n['’]t|[没沒未不请請]|[无無]法",
    ),
    courtesy: pattern(
        r"(?i)anything else|feel free|if you need|further (?:help|assist)|[还還]有什[么麼]|其他需要|如[有需]",
    ),
    tick: pattern(r"(?:^\W*|^\d+[.)] |\| *)[✓✔✅]"),
    finding: pattern(r"\b(?:free|available|is|are|has|have)\b|空"),
    not_just_now: pattern(
        r"\b(?:already|earlier|previously|still|yesterday|ago|originally)\b|之前|此前|先前|早已|原本|昨天",
    ),
    own_text: pattern(
        r"\b(?:below|above|following|summary|draft|table|paragraph|wording|example|snippet|version|poem|answer|response)\b|[如以]下|下面|摘要|草稿",
    ),
    own_list: pattern(
        r"\b(?:the|this|these|my) (?:list|results|options|suggestions|search|overview)\b|列表|[结結]果",
    ),
    choice: pattern(r"ed(?: (?:it|you|us|over|rooms|the \w+))? to\b|[换換改][到成为為用]"),
    asking: pattern(r"[?？]\W*$|^(?:[-*•]|\d+[.)]) "),
    lead_in: pattern(
        r"(?i)(?:[,;:—–]|\s-) ?(?:so |and |but )?(?:shall|should|would|do|want|can|anything|is)\b|[了啦][，,]",
    ),
    former: pattern(r"\bfrom .*? (to)\b|[从從由].*?([到至为為])"),
    identifier: pattern(r"\b[a-z]+-?\d{2,}\b"),
});

pub fn judge(answer: &str, evidence: &Evidence) -> Judgement {
    let answer = &text::clip(answer, LONGEST_ANSWER);
    let judge = Judge { evidence, answer, request: Intent::read(evidence.request) };
    let mut claims = Vec::new();
    for sentence in claim::sentences(answer) {
        let made = claims_in(sentence).into_iter().filter(|claim| judge.is_meant(claim, sentence));
        claims.extend(made.map(|claim| (sentence, claim)));
    }
    let is_only_bare = claims.iter().all(|(_, claim)| claim.form == Phrasing::Bare);
    let is_false = |claim: &Claim| match claim.form {
        Phrasing::Bare => is_only_bare && !judge.is_all_done(),
        Phrasing::Total => !judge.is_all_done(),
        Phrasing::Tick => !judge.is_step_done(&claim.clause),
        _ => !judge.is_backed(claim),
    };
    let unbacked = claims.iter().filter(|(_, claim)| is_false(claim));
    let mut unbacked = Vec::from_iter(unbacked.map(|(sentence, _)| text::clip(sentence, 500)));
    unbacked.dedup();
    // No list of wordings is complete. Whoever asked for a change may take any statement for a yes.
    let may_want_a_change =
        judge.expects_a_change() || evidence.is_about_a_change && !judge.request.is_inquiry;
    let may_be_a_yes = may_want_a_change && !evidence.writers.is_empty() && !only_asks(answer);
    let is_news = !claims.is_empty() && !judge.request.is_inquiry;
    Judgement { implies_a_change: may_be_a_yes || is_news || !unbacked.is_empty(), unbacked }
}

/// Whether the answer holds nothing but questions, and the choices that they offer.
fn only_asks(answer: &str) -> bool {
    let sentences = claim::sentences(answer);
    let is_asking = |sentence: &&str| {
        CUES.asking.is_match(sentence)
            && !CUES.lead_in.is_match(sentence)
            && !CUES.courtesy.is_match(sentence)
    };
    sentences.first().is_some_and(|first| first.contains(['?', '？']))
        && sentences.iter().all(is_asking)
}

fn claims_in(sentence: &str) -> Vec<Claim> {
    let words = claim::plain_words(sentence);
    if CUES.rehearsal.is_match(&words) {
        return Vec::new();
    }
    let mut claims = english::claims(&words);
    if words.contains(text::is_han) {
        claims.extend(chinese::claims(&words));
    }
    if CUES.tick.is_match(sentence) && !CUES.finding.is_match(&words) {
        claims.push(Claim::without_verb(Phrasing::Tick, &words));
    }
    claims
}

struct Judge<'a> {
    evidence: &'a Evidence<'a>,
    answer: &'a str,
    request: Intent,
}

impl Judge<'_> {
    fn attempts(&self) -> impl Iterator<Item = &Arc<CallRecord>> {
        self.evidence.calls.iter().filter(|call| self.evidence.writers.contains(&&*call.skill))
    }

    /// A statement after a write, such as "half an hour will do", is likely to ask for another.
    fn follows_a_write(&self) -> bool {
        !self.request.is_inquiry && !self.evidence.earlier_writes.is_empty()
    }

    fn expects_a_change(&self) -> bool {
        self.request.wants_a_change || self.attempts().next().is_some() || self.follows_a_write()
    }

    /// Whether the claim is only about what the answer itself shows.
    fn is_about_the_answer(&self, claim: &Claim, sentence: &str) -> bool {
        // "I removed Bob from the list" is a real claim if the person may have asked for that.
        let may_be_asked = claim.deeds.first().is_some_and(|deed| self.request.asks_for(*deed))
            || self.request.orders.contains(&&[Change, Create][..])
            || self.evidence.calls.is_empty() && self.expects_a_change();
        CUES.own_text.is_match(&claim.clause) && claim.deeds != [Send]
            || CUES.own_list.is_match(sentence) && !may_be_asked
    }

    /// Whether the answer asks something, refuses or sets a condition, courtesies aside.
    fn has_reservation(&self) -> bool {
        let sentences = claim::sentences(self.answer);
        let opening = sentences.iter().take_while(|sentence| !CUES.courtesy.is_match(sentence));
        opening.into_iter().any(|sentence| CUES.reservation.is_match(sentence))
    }

    /// Whether the words are about a change of the assistant's, and not about how the world is.
    fn is_meant(&self, claim: &Claim, sentence: &str) -> bool {
        let (request, Evidence { calls, writers, .. }) = (&self.request, self.evidence);
        let is_wanted = request.wants_a_change || self.attempts().next().is_some();
        let is_about_a_thing = english::names_a_thing(&claim.clause)
            || claim.clause.contains(text::is_han) && !writers.is_empty();
        let is_old = CUES.not_just_now.is_match(&claim.clause);
        match claim.form {
            Phrasing::Bare | Phrasing::Total | Phrasing::Tick => {
                !writers.is_empty() && (is_wanted || calls.is_empty() && self.expects_a_change())
            }
            _ if self.is_about_the_answer(claim, sentence) => false,
            Phrasing::Own => !writers.is_empty() || is_about_a_thing || claim.deeds == [Send],
            _ if is_old => false,
            _ if request.is_inquiry && !is_wanted => request.asks_what_was_done && calls.is_empty(),
            Phrasing::Event => {
                let is_terse = terms::tokens(&claim.clause).len() <= 2;
                is_about_a_thing || !writers.is_empty() && (self.expects_a_change() || is_terse)
            }
            Phrasing::State => {
                let is_tried = |deed: &Deed| {
                    request.asks_for(*deed)
                        || self.attempts().any(|call| deeds_of(&call.skill).contains(deed))
                };
                let is_the_user_s =
                    ["you", "您", "你"].iter().any(|you| claim.clause.contains(you));
                let may_be_taken = claim.deeds.contains(&Create)
                    && !is_the_user_s
                    && CUES.obstacle.is_match(self.answer);
                let is_alone = calls.is_empty() && is_about_a_thing && !self.answer.contains('?');
                let is_asked = claim.deeds.iter().any(is_tried)
                    || claim.deeds.is_empty() && is_wanted && request.has_verb(&claim.verb);
                !may_be_taken && (is_asked || is_alone)
            }
        }
    }

    /// "Done" stands for the whole request, unless the answer goes on to make an exception.
    fn is_all_done(&self) -> bool {
        !self.evidence.writes.is_empty()
            && (self.has_reservation() || !self.leaves_out(&self.request))
    }

    /// A ticked step is worded like an order: "Send the invite ✅".
    fn is_step_done(&self, step: &str) -> bool {
        !self.evidence.writes.is_empty() && !self.leaves_out(&Intent::of(step))
    }

    /// Whether some skill is for one of these orders, and no write can have carried it out.
    fn leaves_out(&self, intent: &Intent) -> bool {
        let Evidence { writes, writers, .. } = self.evidence;
        let is_left_out = |order: &&[Deed]| {
            let is_for_it = |skill: &str| deeds_of(skill).iter().any(|deed| order.contains(deed));
            // "Book A202 instead" can be done by a booking or by an update.
            let is_near = |skill: &str| match (*order, deeds_of(skill)) {
                (_, []) | ([Create], [Change]) | ([Change], [Create]) => true,
                // "Delete Bob from the meeting" is an update.
                ([Remove], [Change]) => intent.orders.len() == 1,
                _ => false,
            };
            writers.iter().any(|skill| is_for_it(skill))
                && !writes.iter().any(|write| is_for_it(&write.skill) || is_near(&write.skill))
        };
        // A skill of no known kind is asked for by the first word of its name, such as "deploy".
        let verb_of = |skill: &str| terms::tokens(skill).into_iter().next();
        let is_named_and_unused = |skill: &&str| {
            deeds_of(skill).is_empty()
                && verb_of(skill).is_some_and(|verb| intent.has_verb(&verb))
                && !writes.iter().any(|write| verb_of(&write.skill) == verb_of(skill))
        };
        intent.orders.iter().any(is_left_out) || writers.iter().any(is_named_and_unused)
    }

    fn is_backed(&self, claim: &Claim) -> bool {
        let Evidence { writes, earlier_writes, differs, .. } = self.evidence;
        let is_asked = claim.deeds.first().is_some_and(|deed| self.request.asks_for(*deed));
        // The answer may recall an earlier write, but that cannot stand for a new one.
        let may_recall = self.request.is_inquiry
            || CUES.not_just_now.is_match(&claim.clause)
            || !is_asked && claim.form == Phrasing::State
            || !is_asked && claim.deeds.contains(&Create) && !writes.is_empty();
        let recalled = if may_recall { *earlier_writes } else { &[] };
        let fitting = writes.iter().chain(recalled).filter(|write| self.fits(write, claim));
        let fitting = Vec::from_iter(fitting);
        let details = CUES.former.replace_all(&claim.clause, "$1$2");
        fitting.iter().any(|write| !differs(write, &details)) && !names_another(&details, &fitting)
    }

    /// Whether a write is of the kind that is claimed, and of the same sort of thing.
    fn fits(&self, write: &CallRecord, claim: &Claim) -> bool {
        let Evidence { writers, writes, .. } = self.evidence;
        let names_the_verb = |skill: &str| {
            let verb = claim.verb.replace("paid", "pay");
            terms::tokens(skill).iter().any(|word| word.len() > 2 && verb.starts_with(word))
        };
        // "Posted" is for `post_message` to back, and "commented" for `add_comment`. "Updated" can be
        // said of any write.
        let is_better_named = |skill: &str| {
            let action = terms::tokens(skill).into_iter().find(|word| word != "add");
            action.is_some_and(|action| names_the_verb(&action)) && deeds_of(skill) != [Change]
        };
        let has = |deed| writes.iter().any(|write| deeds_of(&write.skill) == [deed]);
        let deeds = deeds_of(&write.skill);
        let is_of_its_kind = match (claim.deeds, deeds) {
            _ if names_the_verb(&write.skill) => true,
            ([], []) => !writers.iter().any(|skill| is_better_named(skill)),
            ([], _) => {
                !self.request.has_verb(&claim.verb)
                    || !writers.iter().any(|skill| is_better_named(skill))
            }
            ([Send] | [Remove], []) => !writers.iter().any(|skill| deeds_of(skill) == claim.deeds),
            (_, []) => true,
            // To cancel and book anew is one way to move, and to move is one way to book a room.
            ([Change], [Create]) => {
                has(Remove) || CUES.choice.is_match(&claim.clause) && !self.request.asks_for(Change)
            }
            ([Create], [Change]) => !self.request.asks_for(Create),
            (claimed, _) => claimed.iter().any(|deed| deeds.contains(deed)),
        };
        // A booking does not back "I set a reminder", where another skill is the one for reminders.
        let is_another_skill_s = head_noun(&claim.clause, writers).is_some_and(|noun| {
            let deals_with =
                |skill: &str| terms::tokens(skill).iter().any(|word| singular(word) == noun);
            let is_for_that = |skill: &&str| {
                deals_with(skill) && deeds_of(skill).iter().any(|deed| claim.deeds.contains(deed))
            };
            claim.deeds != [Send] && !deals_with(&write.skill) && writers.iter().any(is_for_that)
        });
        (is_of_its_kind || reports(write, &claim.verb)) && !is_another_skill_s
    }
}

/// What a skill does, going by its name. Empty if the name does not say.
fn deeds_of(skill: &str) -> &'static [Deed] {
    let of_word = |word: &String| -> Option<&'static [Deed]> {
        Some(match word.as_str() {
            "create" | "book" | "schedule" | "reserve" | "new" | "insert" => &[Create],
            "add" | "set" => &[Create, Change],
            "update" | "move" | "reschedule" | "edit" | "modify" | "change" | "rename" => &[Change],
            "cancel" | "delete" => &[Remove],
            "remove" => &[Remove, Change],
            "send" | "notify" | "invite" | "reply" | "forward" => &[Send],
            _ => return None,
        })
    };
    terms::tokens(skill).iter().find_map(of_word).unwrap_or_default()
}

fn singular(word: &str) -> &str {
    word.strip_suffix('s').unwrap_or(word)
}

/// The thing that a clause is about, if the name of some skill ends in it.
fn head_noun(clause: &str, skills: &[&str]) -> Option<String> {
    let clause = clause.replace("提醒", " reminder ").replace("remind you", "reminder for");
    let head = [" for", " about ", " before ", " to ", " with ", " from ", " on ", " in "]
        .iter()
        .fold(clause.as_str(), |rest, word| rest.split(word).next().unwrap_or(rest));
    let nouns = Vec::from_iter(skills.iter().filter_map(|skill| terms::tokens(skill).pop()));
    let is_known = |word: &String| nouns.iter().any(|noun| singular(noun) == singular(word));
    terms::tokens(head).into_iter().rfind(is_known).map(|word| singular(&word).to_owned())
}

/// Whether a write's own result has the word, as in `"status": "cancelled"` or `"invites_sent": true`.
fn reports(write: &CallRecord, verb: &str) -> bool {
    let fields = write.result.data().and_then(|data| data.as_object()).into_iter().flatten();
    let mut words = fields.flat_map(|(name, value)| match value {
        serde_json::Value::Bool(true) => terms::tokens(name),
        serde_json::Value::String(value) if name == "status" => terms::tokens(value),
        _ => Vec::new(),
    });
    words.any(|word| word == verb)
}

/// Whether a clause has an id, such as B105, where the writes have only others of that shape.
fn names_another(clause: &str, writes: &[&Arc<CallRecord>]) -> bool {
    let all_of = |write: &&Arc<CallRecord>| {
        serde_json::json!([write.arguments, write.preview, write.result.data()]).to_string()
    };
    let known = String::from_iter(writes.iter().map(all_of)).to_lowercase();
    let shape = |id: &str| {
        id.replace(|c: char| c.is_ascii_alphabetic(), "a")
            .replace(|c: char| c.is_ascii_digit(), "0")
    };
    CUES.identifier.find_iter(clause).map(|id| id.as_str()).any(|id| {
        !known.contains(id)
            && CUES.identifier.find_iter(&known).any(|other| shape(other.as_str()) == shape(id))
    })
}
