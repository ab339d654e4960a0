//! Finds the claims of a change in an English sentence.

use std::sync::LazyLock;

use regex::Regex;

use super::claim::Deed::{Change, Create, Remove, Send};
use super::claim::{Claim, Meaning, Phrasing, pattern, verbs_in};

/// Words that may stand between a subject and its verb.
const FILLER: &str = r"(?: ?\b(?:just|now|also|already|then|all|both|indeed|successfully|officially|automatically|(?:gone|went) ahead and))*";
/// What skills usually change.
const THING: &str = "(?:meeting|booking|room|reservation|reminder|invitation|invite|notification|notice|e-?mail|message|event|appointment|attendee|order|payment|refund|ticket|file|record|issue|task|account|change|time|title|update|cancell?ation)s?";

/// What a notice to someone is called.
const NOTICE: &str = "(?:invit|e-?mail|noti|message|heads-up)[a-z]*";

fn words(source: &str) -> Regex {
    pattern(&source.replace("FILLER", FILLER).replace("THING", THING))
}

fn meaning(source: &str, deeds: &'static [super::claim::Deed]) -> Meaning {
    Meaning::new(&format!(r"\b(?:{})\b", source.replace("FILLER", FILLER)), deeds)
}

/// Past participles, whose form the words before them decide.
static VERBS: LazyLock<[Meaning; 7]> = LazyLock::new(|| {
    [
        meaning(
            "booked|reserved|created|arranged|secured|grabbed|locked in|blocked (?:off|out)|made (?:a|the|your) (?:booking|reservation)",
            &[Create],
        ),
        meaning(
            r"scheduled|rebooked|added|set(?: up)?|confirmed|included|put (?:\w+ ){0,3}(?:on|in|into|down)",
            &[Create, Change],
        ),
        meaning(
            r"moved|rescheduled|renamed|retitled|extended|shortened|postponed|shifted|switched|swapped|pushed|bumped|relocated|brought (?:\w+ ){0,2}forward",
            &[Change],
        ),
        meaning(r"cancell?ed|deleted|scrapped|wiped|called (?:\w+ ){0,2}off", &[Remove]),
        meaning(
            r"removed|dropped|cleared|released|freed|(?:taken|took) (?:\w+ ){0,2}off",
            &[Remove, Change],
        ),
        meaning(
            r"notified|e-?mailed|mailed|(?:re)?sent|informed|invited|told|messaged|forwarded|alerted|pinged|cc'd|looped (?:\w+ ){0,2}in|let (?:[^ ]+ ){1,4}know",
            &[Send],
        ),
        meaning(
            "wrote|(?:over|re)?written|commented|marked (?:[^ ]+ ){0,2}as|resolved|reopened|committed|reverted|rolled (?:back|out)|kicked off|triggered|applied|granted|revoked|copied|logged|recorded|updated|changed|adjusted|modified|edited|replaced|saved|stored|submitted|filed|posted|published|paid|refunded|charged|transferred|ordered|placed|issued|processed|shipped|deployed|merged|closed|archived|uploaded|installed|assigned|approved|reset|restarted|enabled|disabled|made (?:the|that|those|these) (?:change|update)s?",
            &[],
        ),
    ]
});

/// Phrases that report a change with no participle.
static PHRASES: LazyLock<[Meaning; 10]> = LazyLock::new(|| {
    let succeeded =
        "(?: (?:is|was|has been))?FILLER (?:successful|completed?|done|made|went through)";
    let managed = "(?:was able|managed) to";
    [
        meaning(
            &format!(
                r"(?:got|have) you (?:down|[a-z]-?\d+)|on the books|status\W+(?:booked|confirmed)|{managed} (?:book|reserve|schedule|create|set up)"
            ),
            &[Create],
        ),
        meaning(
            &format!(
                "(?:is|'s) (?:now )?(?:off (?:the|your) calendar|no longer (?:scheduled|booked|on))|{managed} (?:cancel|delete)"
            ),
            &[Remove],
        ),
        meaning(
            &format!(
                "(?:is|'s) (?:now )?(?:invited|on the (?:invite|list|attendee list))|{managed} (?:move|reschedule|change|update|add)"
            ),
            &[Create, Change, Send],
        ),
        meaning(
            &format!(
                r"{NOTICE}(?: (?:is|are|should be)|'s)FILLER (?:on (?:its|their|the) way|out|(?:waiting )?in \S+ inbox(?:es)?)|{NOTICE} (?:went|has gone|have gone) (?:out|to)|{managed} (?:send|notify|e-?mail)"
            ),
            &[Send],
        ),
        // The same news, told from the side of the person who gets it.
        meaning(
            &format!(
                "(?:(?:will|'ll|should)FILLER (?:have received|be getting|be receiving|receive|get|have|see|find)|got|received|has) (?:the|an?|her|his|their) (?:calendar |updated |new )?{NOTICE}|(?:is|are|'s)FILLER in the loop"
            ),
            &[Send],
        ),
        meaning(
            &format!(
                "(?:booking|reservation){succeeded}|all set for|(?:is|'s)FILLER (?:yours|(?:on|in) (?:both )?(?:the|your) calendars?)"
            ),
            &[Create],
        ),
        meaning(&format!("cancell?ation{succeeded}"), &[Remove]),
        meaning(&format!("(?:update|change|payment|refund|transfer){succeeded}"), &[]),
        meaning(
            r"(?:is|'s) now (?:at|in|on|from|called|titled|named|\d+ (?:minutes|hours?))|the new (?:time|date|room|title) is|will take place|(?:will )?now (?:starts?|begins?|runs?|ends?|lasts?|takes? place|includes?|be (?:held|at|in|on))",
            &[Create, Change],
        ),
        meaning(
            "(?:i'll|i will) remind you|you(?:'ll| will) (?:be reminded|(?:get|receive) a reminder)",
            &[Create],
        ),
    ]
});

struct Grammar {
    /// What follows one of these is a statement of its own.
    turn: Regex,
    /// Ends a clause, but the subject may carry on past it.
    pause: Regex,
    /// Makes all that follows it a supposition.
    condition: Regex,
    /// Keeps a verb in its clause from being asserted.
    doubt: Regex,
    /// Comes after a verb, and shows that it reports no change: "booked nothing".
    retraction: Regex,
    /// "The meeting that I booked" takes the booking as known.
    relative: Regex,
    own: Regex,
    own_earlier: Regex,
    no_subject: Regex,
    event: Regex,
    state: Regex,
    /// The phrases that describe a state and not an event.
    standing: Regex,
    advice: Regex,
    bare: Regex,
    /// Makes a bare claim cover the whole request.
    total: Regex,
    thing: Regex,
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar {
    turn: words(
        r"\b(?:but|so|because|since|as|though|although|however|while|instead of|rather than)\b|;|—|\s[-–]\s",
    ),
    pause: words(r"(?:gone|went) ahead and|(,|: |\(| [+&|] |\band\b)"),
    condition: words(r"\b(?:if|once|unless|whether|until|suppose|example)\b"),
    doubt: words(
        r"\b(?:no|not|nothing|nobody|none|never|neither|nor|when|after|before|may|might|would|could|should|must|think|seems?|looks like|says?|said)\b|n't\b|^i(?: was| am|'m|'ve been| have been)$",
    ),
    retraction: words(
        r"^ (?:nothing|nobody|no|none|out|solid)\b|^ by (?:[^me]|m[^e]|e[^m-])|^ (?:that|what|how|whether)\b.* (?:is|are)\b|^ meetings:|^ (?:the|your|that) (?:\w+ (?:request|attempt)|search|query|list)\b",
    ),
    relative: words(
        r"\b(?:THING|one|what)(?: that| which)? (?:i|we)\b[' \w]*$|\w (?:that|which|who) (?:was|were|is|are|has been|have been)$|^(?:which|who) (?:was|were)$",
    ),
    own: words(r"\b(?:i|we)(?:'ve| have)?FILLER(?: \w+-)?$"),
    own_earlier: words(r"\b(?:i|we)(?:'ve| have)?FILLER (?:\w+ed|found|took|got|went)\b"),
    no_subject: words(r"^(?:ok|okay|yes|have)?FILLER$"),
    event: words(
        r"(?:(?:\bhas|\bhave|'s|'ve)FILLER been|\b(?:was|were|got|consider (?:it|that))|(?:\bis|\bare|'s|'re) (?:now|successfully)|^(?:the |your )?(?:\w+ )?(?:THING|\S*\d\S*))FILLER$",
    ),
    state: words(r"(?:\bis|\bare|'s|'re)FILLER$"),
    standing: words(r"^(?:is|'s) (?:yours|on|in|invited)\b"),
    advice: words(r"^let |^(?:put|set|reset) (?:an?|the|your) [^0-9]*$"),
    bare: words(
        r"^(?:(?:ok|okay|sure|great|perfect|alright)\W+)?(?:(?:you|it|that|this|they|those|these|everything|consider|both|all|of|them|two|three|things|tasks|steps|is|are|has|have|been|now)(?:'s|'re)? )*(?:done|gone|all set|sorted|handled|completed?|taken care of)(?: and \w+)?\s*(?:$|[^\w' ?])",
    ),
    total: words(r"\b(?:both|everything|all (?:two|three|of))\b"),
    thing: words(r"\b(?:THING|it)\b|\b[a-z]-?\d{2,}"),
});

pub fn names_a_thing(clause: &str) -> bool {
    GRAMMAR.thing.is_match(clause)
}

/// `sentence` comes from `plain_words`.
pub fn claims(sentence: &str) -> Vec<Claim> {
    let mut claims = Vec::new();
    if let Some(bare) = GRAMMAR.bare.find(sentence).map(|found| found.as_str()) {
        let form = if GRAMMAR.total.is_match(bare) { Phrasing::Total } else { Phrasing::Bare };
        claims.push(Claim::without_verb(form, bare));
    }
    for statement in GRAMMAR.turn.split(sentence) {
        claims.extend(claims_of_statement(statement));
    }
    claims
}

fn claims_of_statement(statement: &str) -> Vec<Claim> {
    let grammar = &*GRAMMAR;
    let pauses = grammar.pause.captures_iter(statement).filter_map(|found| found.get(1));
    let pauses = Vec::from_iter(pauses.map(|pause| pause.range()));
    let clause_start =
        |at| pauses.iter().rfind(|pause| pause.end <= at).map_or(0, |pause| pause.end);
    let phrases = verbs_in(statement, &*PHRASES).into_iter().map(|verb| (verb, true));
    let participles = verbs_in(statement, &*VERBS).into_iter().map(|verb| (verb, false));
    let mut verbs = Vec::from_iter(phrases.chain(participles));
    verbs.sort_by_key(|(verb, _)| verb.start);

    let mut claims = Vec::<Claim>::new();
    for (verb, is_phrase) in &verbs {
        let start = clause_start(verb.start);
        let mut later_clauses = verbs.iter().map(|(later, _)| clause_start(later.start));
        let end = later_clauses.find(|later| *later > verb.end).unwrap_or(statement.len());
        let (before, after) = (statement[start..verb.start].trim(), &statement[verb.end..end]);
        let said = &statement[verb.start..verb.end];
        let is_asked = statement.trim_end().ends_with('?') && !statement[verb.end..].contains(',');
        if is_asked
            || grammar.condition.is_match(&statement[..verb.start])
            || grammar.doubt.is_match(before)
            || grammar.relative.is_match(before)
            || grammar.retraction.is_match(after)
            || is_conversation(before, said, after, claims.is_empty())
            || said == "set" && before.ends_with("all")
        {
            continue;
        }
        let form = match is_phrase {
            true if grammar.standing.is_match(said) && !after.contains(" now") => {
                Some(Phrasing::State)
            }
            true if said.ends_with("remind you") => Some(Phrasing::Own),
            true => Some(Phrasing::Event),
            false => form_of(before, &statement[..start], claims.last()),
        };
        // "I confirmed" is as often said of a check.
        let form = form.filter(|form| said != "confirmed" || *form != Phrasing::Own);
        claims.extend(form.map(|form| Claim {
            form,
            deeds: verb.deeds,
            verb: said.to_owned(),
            clause: statement[start..end].trim().to_owned(),
        }));
    }
    claims
}

/// Whether the verb only addresses the user or the assistant, as in "let me know" or "I told you".
fn is_conversation(before: &str, verb: &str, after: &str, is_first_claim: bool) -> bool {
    let is_to_the_user = after.starts_with(" you") && ["told", "informed"].contains(&verb);
    let is_received =
        verb.starts_with("received ") || verb.starts_with("got ") && !verb.starts_with("got you ");
    let is_to_the_assistant = verb.starts_with("let me ")
        || verb.starts_with("let us ")
        || is_received && GRAMMAR.own.is_match(before);
    // These verbs are their own past tense. With no subject, "Put the title in quotes" is advice,
    // but "Set a reminder for 9:20" is a report.
    let is_advice = GRAMMAR.advice.is_match(&format!("{verb}{after}"));
    let is_imperative = is_advice && is_first_claim && GRAMMAR.no_subject.is_match(before);
    is_to_the_user || is_to_the_assistant || is_imperative
}

/// `before` is what stands before a participle in its clause, and `earlier` the clauses before that.
fn form_of(before: &str, earlier: &str, last: Option<&Claim>) -> Option<Phrasing> {
    let grammar = &*GRAMMAR;
    if grammar.own.is_match(before) {
        Some(Phrasing::Own)
    } else if grammar.event.is_match(before) {
        Some(Phrasing::Event)
    } else if grammar.state.is_match(before) {
        Some(Phrasing::State)
    } else if !grammar.no_subject.is_match(before) {
        None
    } else if grammar.own_earlier.is_match(earlier) {
        Some(Phrasing::Own)
    } else if let Some(last) = last {
        Some(last.form)
    } else {
        // "Booked A201", perhaps after a word or two such as "Sure thing,".
        (earlier.split_whitespace().count() <= 2 && !earlier.ends_with("and"))
            .then_some(Phrasing::Event)
    }
}
