//! Finds the claims of a change in an English sentence.

use std::sync::LazyLock;

use regex::Regex;

use super::claim::Deed::{Change, Create, Remove, Send};
use super::claim::{Claim, Meaning, Phrasing, pattern, verbs_in};

/// Words that may stand between a subject and its verb.
const FILLER: &str = r"(?: ?\b(?:just|now|also|already|then|all|both|indeed|successfully|officially|automatically|(?:gone|went) ahead and))*";
/// What skills usually change.
const THING: &str = "(?:meeting|booking|room|reservation|reminder|invitation|invite|notification|notice|e-?mail|message|event|appointment|attendee|order|payment|refund|ticket|file|record|issue|task|account|change|time|title|update|cancell?ation)s?";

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
            "booked|reserved|created|arranged|secured|locked in|blocked (?:off|out)|made (?:a|the|your) (?:booking|reservation)",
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
        meaning(r"cancell?ed|deleted|scrapped|called (?:\w+ ){0,2}off", &[Remove]),
        meaning(
            r"removed|dropped|cleared|released|freed|(?:taken|took) (?:\w+ ){0,2}off",
            &[Remove, Change],
        ),
        meaning(
            r"notified|e-?mailed|mailed|(?:re)?sent|informed|invited|told|messaged|forwarded|alerted|pinged|let (?:[^ ]+ ){1,4}know",
            &[Send],
        ),
        meaning(
            "updated|changed|adjusted|modified|edited|replaced|saved|stored|submitted|filed|posted|published|paid|refunded|charged|transferred|ordered|placed|issued|processed|shipped|deployed|merged|closed|archived|uploaded|installed|assigned|approved|reset|restarted|enabled|disabled|made (?:the|that|those|these) (?:change|update)s?",
            &[],
        ),
    ]
});

/// Phrases that report a change with no participle.
static PHRASES: LazyLock<[Meaning; 9]> = LazyLock::new(|| {
    let succeeded =
        "(?: (?:is|was|has been))?FILLER (?:successful|completed?|done|made|went through)";
    let managed = "(?:was able|managed) to";
    [
        meaning(
            &format!(
                r"(?:got|have) you down|status\W+(?:booked|confirmed)|{managed} (?:book|reserve|schedule|create|set up)"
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
                "(?:invit|e-?mail|noti|message)[a-z]* (?:(?:is|are) on (?:its|their) way|(?:went|has gone|have gone) out)|(?:(?:has|have) received|will (?:receive|get)) (?:the|an?|their) (?:invit|e-?mail|noti)[a-z]*|{managed} (?:send|notify|e-?mail)"
            ),
            &[Send],
        ),
        meaning(
            &format!(
                "(?:booking|reservation){succeeded}|all set for|(?:is|'s)FILLER (?:yours|(?:on|in) (?:the|your) calendar)"
            ),
            &[Create],
        ),
        meaning(&format!("cancell?ation{succeeded}"), &[Remove]),
        meaning(&format!("(?:update|change|payment|refund|transfer){succeeded}"), &[]),
        meaning(
            r"is now (?:at|in|on|from|called|titled|named|\d+ (?:minutes|hours?))|will take place|(?:will )?now (?:starts?|begins?|runs?|ends?|lasts?|takes? place|includes?|be (?:held|at|in|on))",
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
    /// The same, from after the verb.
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
    bare: Regex,
    thing: Regex,
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar {
    turn: words(
        r"\b(?:but|so|because|since|as|though|although|however|while|instead of|rather than)\b|;|—|\s[-–]\s",
    ),
    pause: words(r"(?:gone|went) ahead and|(,|: |\(|\band\b)"),
    condition: words(r"\b(?:if|once|unless|whether|until|suppose|example)\b"),
    doubt: words(
        r"\b(?:no|not|nothing|nobody|none|never|neither|nor|when|after|before|may|might|would|could|should|must|think|seems?|looks like|says?|said)\b|n't\b|^i(?: was| am|'m|'ve been| have been)$",
    ),
    retraction: words(
        r"^ (?:nothing|nobody|no|none|out|solid)\b|^ by (?:[^me]|m[^e]|e[^m-])|^ (?:that|what|how|whether)\b.* (?:is|are)\b|^ meetings:|^ (?:the|your|that) (?:\w+ (?:request|attempt)|search|query|list)\b",
    ),
    relative: words(
        r"\b(?:THING|one|what)(?: that| which)? (?:i|we)\b[' \w]*$|\w (?:that|which|who) (?:was|were|is|are|has been|have been)$",
    ),
    own: words(r"\b(?:i|we)(?:'ve| have)?FILLER$"),
    own_earlier: words(r"\b(?:i|we)(?:'ve| have)?FILLER (?:\w+ed|found|took|got|went)\b"),
    no_subject: words(r"^(?:ok|okay|yes|have)?FILLER$"),
    event: words(
        r"(?:(?:\bhas|\bhave|'s|'ve)FILLER been|\b(?:was|were|got|consider (?:it|that))|(?:\bis|\bare|'s|'re) (?:now|successfully)|^(?:the |your )?(?:\w+ )?(?:THING|\S*\d\S*))FILLER$",
    ),
    state: words(r"(?:\bis|\bare|'s|'re)FILLER$"),
    standing: words(r"^(?:is|'s) (?:yours|on|in|invited)\b"),
    bare: words(
        r"^(?:(?:ok|okay|sure|great|perfect|alright)\W+)?(?:(?:you're|you are|it's|that's|it is|everything is|everything's|consider it) )?(?:all )?(?:done|all set|sorted|taken care of)\s*(?:$|[.!,:—–-])",
    ),
    thing: words(r"\b(?:THING|it)\b|\b[a-z]-?\d{2,}"),
});

pub fn names_a_thing(clause: &str) -> bool {
    GRAMMAR.thing.is_match(clause)
}

/// `sentence` is in plain words.
pub fn claims(sentence: &str) -> Vec<Claim> {
    let mut claims = Vec::new();
    if GRAMMAR.bare.is_match(sentence) && !sentence.ends_with("done?") {
        let (verb, clause) = Default::default();
        claims.push(Claim { form: Phrasing::Bare, deeds: &[], verb, clause });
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
            || after.starts_with(" you") && ["told", "informed"].contains(&said)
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
