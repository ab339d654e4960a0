//! What a request asks for. A rule must fit every word of it, or it is not understood.

use jiff::civil::{Date, DateTime};
use serde::{Deserialize, Serialize};

use super::details::{self, Details, THE_USER};
use super::lexicon::Word;
use super::sentence::Sentence;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    #[default]
    Nothing,
    /// A greeting, thanks, or a question about what the rules can do.
    Help,
    Undo,
    Leave,
    /// Details with no verb, which complete the open request.
    Answer,
    Slots,
    Schedule,
    /// One person's open slots, which either look-up answers.
    SlotsOrSchedule,
    Describe,
    Book,
    Change,
    Cancel,
    Notify,
}

/// The first that fits counts. The group `which` says which meeting is meant, and `new` what is wanted.
const RULES: &[(Goal, &str)] = &[
    (Goal::Leave, "^(No Break?)+$"),
    (Goal::Help, "^(Help (Me|With|For)*|Query|Break)*$"),
    (
        Goal::Undo,
        "^(Ask Me|It)? Cancel? Undo (It|Own|Done|Query|(Article|My) Other? (Move|Meeting))*$",
    ),
    (Goal::Answer, "^(?<new>(DETAIL|PEOPLE|With|It|Id|Alone|About|Query)*)$"),
    // Someone who stands before the verb is its subject, as in "Mia books A201".
    (
        Goal::Book,
        "^(?<new>(BOOKING|Me (LINK PEOPLE)?)* (Book|Meet|Want) (BOOKING|PEOPLE)*)$ & Book|^(DETAIL|PEOPLE|With|It|Meet|Want|About|Add|Invite|Alone|Him|Them)*$",
    ),
    (Goal::Cancel, "^(?<which>WHICH* (Cancel|Remove) WHICH*)$"),
    (Goal::Change, "^(?<which>Move It Meeting?) For (?<new>DETAIL+)$"),
    (
        Goal::Change,
        "^(?<which>WHICH* Move (WHICH|Later|Earlier)*?) To (?<new>(DETAIL|About|Instead)+)$",
    ),
    (
        Goal::Change,
        "^(?<which>WHICH* Move (WHICH|Later|Earlier)*?) (By|To)? (?<shift>Minutes) (Later|Earlier)?$ & Later|Earlier",
    ),
    (Goal::Change, "^(?<which>WHICH* Move (WHICH|Later|Earlier)*)$"),
    (Goal::Change, "^Me? (?<new>(DETAIL|Want)+) Instead$"),
    (Goal::Change, "^(Add|Invite) (?<joining>PEOPLE) (To (?<which>WHICH*))?$"),
    (Goal::Change, "^(?<which>WHICH*?) (Add|Invite) (?<joining>PEOPLE)$"),
    (Goal::Change, "^(?<which>WHICH*?) (?<joining>PEOPLE) Add$"),
    (Goal::Change, "^(?<joining>PEOPLE) Add To? (?<which>WHICH*)$"),
    (Goal::Change, "^Remove (?<leaving>PEOPLE) (From (?<which>WHICH*))?$"),
    (Goal::Change, "^(?<leaving>PEOPLE) From (?<which>WHICH*) Remove$"),
    (Goal::Notify, "^(?<notice>NOTICE) (?<which>WHICH*)$"),
    (Goal::Notify, "^(?<which>WHICH*?) (?<notice>NOTICE)$"),
    (Goal::Describe, "^(?<which>(WHICH|Ask|Who|Query|Look|Have|Meet)*)$ & Who"),
    (
        Goal::Describe,
        "^(?<which>(Ask|Look Me?)+ Rooms? Ask? WHICH+ Query?|Look? Me? WHICH+ Ask (Meet|At|Rooms)* Query?)$ & It|Id|NOUN|My (VALUE|Meeting)|Own Meeting",
    ),
    (Goal::Slots, "^(?<new>LOOKING*)$ & ASKING & Room & Free|Busy|Have|Look|Slot|Calendar"),
    // The free slots do not say which rooms are busy, or which room someone is in.
    (Goal::Nothing, "Busy & Rooms"),
    (
        Goal::Slots,
        "^(?<new>LOOKING*)$ & ASKING & Rooms & Free|Slot|Want|Seats|Rooms For|Look (Me|Article)* Rooms",
    ),
    (Goal::Nothing, "Rooms & Person|My|(Own|Have) Meeting|Me VALUE* (In|At|Have Article)"),
    (Goal::Slots, "^(?<new>LOOKING*)$ & ASKING & Rooms|Seats|(Ask|Look) .* Meet"),
    (Goal::SlotsOrSchedule, "^(?<new>LOOKING*)$ & ASKING & Slot & Person DAY? (Have|Free|Own)"),
    (Goal::Schedule, "^(?<new>LOOKING*)$ & Free & HOUR & PEOPLE"),
    (
        Goal::Slots,
        "^(?<new>LOOKING*)$ & ASKING & Slot|All Free|Free All|^All|Person All|Free DETAIL* For PEOPLE",
    ),
    (Goal::Slots, "^(?<new>(DETAIL|Ask|Query|Look|Free|Have|It)*)$ & Free"),
    (Goal::Schedule, "^(?<new>LOOKING*)$ & ASKING & Free|Busy|Calendar|Have|Look Person|Ask At"),
    (Goal::Answer, "^(?<new>WHICH*)$"),
];

/// "The review and the sync" are two meetings, and "cancel it tomorrow" may say when to do it.
const NEVER_ONE_MEETING: [&str; 2] = [
    "And (Article|My|It|Meeting|VALUE|Id|NOUN)",
    "(Cancel|Remove|Move) It (At|In|For)? (DAY|HOUR|PART|Minutes)|Seats",
];

/// Only in these sentences can a word of unknown meaning be part of a meeting's title.
const ACTS_ON_A_MEETING: &str = "Cancel|Id|Move .* VALUE|(Add|Invite|Remove) Person|Person .* (Add|Remove)|\
    (Notify|Know) .* About|Event Ask? (Article|My|Person)|(NOUN|Who) (Ask|Move)* Event";

/// A booking is refused if a guest has no name, is only the topic, or belongs to a second meeting.
const NEVER_ONE_BOOKING: [&str; 3] = [
    "Him|With Them|Them And & Person",
    "About Person",
    "Person .* ((Article|Meet) .* With|Book .*) Person",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ParsedRequest {
    pub goal: Goal,
    /// What it says of an existing meeting, with the other words that its title must have.
    pub which: Details,
    pub title_words: Vec<String>,
    /// That meeting is in someone else's calendar, as "Bob's stand-up" is.
    pub is_theirs: bool,
    /// It says "my meeting", and so not the one last spoken of.
    pub is_mine: bool,
    /// What to look for or book, or what a meeting is to become.
    pub wanted: Details,
    pub joining: Vec<String>,
    pub leaving: Vec<String>,
    pub shift_minutes: Option<i64>,
    /// Who is to be told, by name. An empty list is everyone.
    pub told: Option<Vec<String>>,
    /// It says to tell "him" or "her".
    pub tells_one: bool,
}

/// What the conversation has settled so far.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialogue {
    pub chinese: bool,
    /// What "it" and "that day" mean.
    pub meeting_id: Option<String>,
    pub date: Option<Date>,
    /// The request that the next message may complete or vary.
    pub open: Option<ParsedRequest>,
    pub asked_which: bool,
    /// What was last listed, for "the second one".
    pub choices: Vec<Details>,
}

/// Drops the courtesies and joins the words of a title. `is_booking` says that a booking is open.
fn essential_words(whole: &Sentence, is_booking: bool) -> Sentence {
    let mut words = whole.clone();
    // "Cancel it?" asks nothing of us, while "Could you cancel it?" does.
    if words.has("Polite & Book|Cancel|Remove|Move|Add|Invite|Notify|Let|Want|Meet") {
        words.take_all("Query");
    }
    words.entitle("About (Article|My|Filler|Break|Minutes)* (?<it>NOUN (Dash? (NOUN|Meeting))*)");
    // "把会取消了" is an order, where "会取消了" is news.
    words.take("^Polite* Object .* (Cancel|Remove) Filler* (?<it>Done) Filler* Break?$");
    words.take_all("Polite|Filler|Object|Event");
    // "撤销" cancels a meeting that is named, and otherwise asks to undo.
    words.take("Cancel (?<it>Undo) & Meeting|Kind|Id");
    words.take_all("^(Break|And|Yes Break)|(Break|And)$");
    words.take("^(?<it>No Break|Now) (Book|Cancel|Move|Notify|Add|Want|DAY|HOUR|Room|Person)");
    if words.has("Book|Meet|Want") || is_booking {
        words.entitle("(Article|Break|Meet|For|Minutes) (?<it>(Unknown|Topic)+ (Kind|Meeting)+)");
        words.entitle("(For|Book) Article (?<it>Unknown* Topic+)");
        words.entitle("(?<it>Topic* Kind+ Meeting?)");
    }
    words
}

fn rule_for(words: &Sentence) -> Option<(Goal, &'static str)> {
    let rule = RULES.iter().find(|(_, pattern)| words.has(pattern));
    rule.copied().filter(|(goal, _)| *goal != Goal::Nothing)
}

/// The words that no rule accepts or, if there are none, a second request after the first.
fn words_at_fault(words: &Sentence) -> Option<Sentence> {
    let mut rest = words.clone();
    // In "move the design review", "design" only says which meeting is meant.
    rest.take_all("(^|Article|My|Own|It) (?<it>NOUN+) (Kind|Meeting) & Move|Cancel|Remove|Add|Who");
    rest.take_all("(?<it>Topic+) (Kind|Meeting)");
    let strange = rest.take_all("STRANGE");
    if !strange.tokens.is_empty() {
        return Some(strange);
    }
    let second = rest.take("(And|Break) (?<it>PEOPLE? (Book|Move|Cancel|Remove|Add|Invite).*)");
    second.filter(|_| rule_for(&rest).is_some())
}

/// The unknown words that stand where a person or a room would.
pub fn unknown_names(whole: &Sentence) -> Vec<String> {
    let mut rest = whole.clone();
    rest.take_all("Polite|Filler|Event");
    let mut names = [
        "(With|Invite) (?<it>Unknown+) & Book|Meet|Invite|Cancel|Move|Room",
        "Rooms (?<it>Number)",
        "(^|Ask|At|Look) (?<it>Unknown+) (Own Calendar|VALUE* (Free|Busy))",
    ]
    .map(|place| rest.take_all(place).phrases())
    .concat();
    // Many other words stand in these places, so a word counts only if it is written like a name.
    let others = rest.take_all(
        "(Book|Rooms|In|To|For|Add|Remove|Notify|Let|LINK) (?<it>Unknown+) & Book|Meet|Move|Add|Remove|Notify|Let|Slot|Free|Rooms",
    );
    let is_name = |word: &String| word.contains(|c: char| c.is_uppercase() || c.is_ascii_digit());
    names.extend(others.phrases().into_iter().filter(is_name));
    names
}

/// `Err` holds the words that were not understood.
pub fn parse(
    whole: &Sentence,
    now: DateTime,
    context: &Dialogue,
) -> Result<ParsedRequest, Sentence> {
    let open = context.open.clone().unwrap_or_default();
    let mut words = essential_words(whole, open.goal == Goal::Book);
    let closing = words.take("(Break|And)+ NOTICE (About? It Meeting?)?$");
    let not_understood = || words_at_fault(&words).unwrap_or_else(|| whole.clone());
    let (mut goal, pattern) = rule_for(&words).ok_or_else(not_understood)?;
    let group = |name| words.part(words.find(pattern, name).unwrap_or_default());
    let (mut which, mut new) = (group("which"), group("new"));
    if NEVER_ONE_MEETING.iter().any(|pattern| which.has(pattern))
        || goal == Goal::Notify
            && which.has("DAY|HOUR|PART|Minutes")
            && !which.has("Meeting|Kind|Title")
    {
        return Err(whole.clone());
    }
    if let Some(unknown_target) = which.take("To (?<it>NOUN+)") {
        return Err(unknown_target);
    }
    let is_answer = goal == Goal::Answer;
    let mut loose = which.clone();
    loose.take_all("NOUN* Own? (Kind|Meeting) (About Article? NOUN+)?");
    if loose.has("NOUN") && !whole.has(ACTS_ON_A_MEETING) || words.has("Notify Unknown+ About") {
        return Err(loose.take_all("NOUN"));
    }
    let is_waiting = [Goal::Book, Goal::Change, Goal::Cancel, Goal::Notify].contains(&open.goal);
    let agrees = words.has("^Yes+$");
    let ordinal = which.take("Ordinal").or_else(|| new.take("Ordinal"));
    let choice = match ordinal.as_ref().and_then(|ordinal| ordinal.words().next()) {
        Some(Word::Ordinal(place)) => {
            Some(context.choices.get(place.wrapping_sub(1)).ok_or_else(not_understood)?)
        }
        _ => context.choices.first().filter(|_| agrees && context.choices.len() == 1),
    };
    if is_answer {
        goal = match open.goal {
            _ if agrees && !is_waiting && open.goal != Goal::Slots => Goal::Help,
            _ if !is_waiting && words.has("Room & HOUR & With Person & ^(BOOKING|Me)*$") => {
                Goal::Book
            }
            Goal::Nothing => return Err(not_understood()),
            Goal::Slots if agrees || choice.is_some() => Goal::Book,
            Goal::Schedule if choice.is_some() => Goal::Describe,
            goal => goal,
        };
        if context.asked_which {
            std::mem::swap(&mut which, &mut new);
        }
    }
    which.take_all("(?<it>From) Room");
    let notice = closing.or(Some(group("notice")).filter(|notice| !notice.tokens.is_empty()));
    let mut request = ParsedRequest {
        goal,
        title_words: which.take_all("NOUN").phrases(),
        is_theirs: which.has("Person Own") && !which.has("With|Me|My"),
        is_mine: which.has("My"),
        which: Details::take(&mut which, now, context.date),
        wanted: Details::take(&mut new, now, context.date),
        joining: details::people(&group("joining")),
        leaving: details::people(&group("leaving")),
        shift_minutes: details::minutes(&group("shift"))
            .map(|by| if words.has("Earlier") { -by } else { by }),
        told: notice.as_ref().map(details::people).or(words.has("Invite").then(Vec::new)),
        tells_one: notice.is_some_and(|notice| notice.has("Him")),
    };
    which.tokens.append(&mut new.tokens);
    let left = which.take_all("VALUE|SPAN|Id|Unknown|Topic");
    if !left.tokens.is_empty() {
        return Err(left);
    }
    request.which.people.retain(|name| name != THE_USER);
    let Details { people, id, .. } = &mut request.wanted;
    let is_misplaced = match goal {
        Goal::Book => NEVER_ONE_BOOKING.iter().any(|pattern| words.has(pattern)) || id.is_some(),
        Goal::Change => !people.is_empty() || id.is_some(),
        Goal::Cancel | Goal::Notify => words.has("Query"),
        _ => request.told.is_some() || id.is_some(),
    };
    if is_misplaced || choice.is_some_and(|choice| choice.id.is_some() && goal == Goal::Book) {
        return Err(whole.clone());
    }
    if goal == Goal::Book {
        people.retain(|name| name != THE_USER);
        people.extend((words.has("Alone") || words.has("^Me$")).then(|| "myself".to_owned()));
    } else if goal == Goal::Schedule
        && (words.has("My") || people.is_empty() && !is_answer && !words.has("Him|Them"))
    {
        people.insert(0, THE_USER.into());
    }
    match choice.cloned() {
        Some(choice) if choice.id.is_some() => request.which.id = choice.id,
        Some(choice) if is_answer || goal == Goal::Book => {
            request.wanted = request.wanted.over(choice)
        }
        Some(_) => return Err(whole.clone()),
        None => {}
    }
    let looks = [Goal::Slots, Goal::Schedule].contains(&open.goal);
    let points_back = words.has("It|Him|Them|Ordinal");
    let is_unbooked = (looks || open.goal == Goal::Book) && context.meeting_id.is_none();
    let means_request =
        is_unbooked && request.which == Details::default() && request.title_words.is_empty();
    let goes_on = match goal {
        // With nothing booked yet, "make it 60 minutes" and "cancel that" speak of the request.
        Goal::Change if means_request && request.wanted != Details::default() => {
            request.goal = open.goal;
            true
        }
        Goal::Cancel if means_request && !looks => {
            return Ok(ParsedRequest { goal: Goal::Leave, ..request });
        }
        Goal::Book if !is_answer && request.wanted.day.is_none() && !looks => {
            open.goal == Goal::Book
        }
        Goal::Book if open.goal == Goal::Slots => request.wanted.day.is_none() || points_back,
        Goal::Book | Goal::Slots | Goal::Schedule if !is_answer => looks && points_back,
        _ => is_answer && goal == open.goal,
    };
    Ok(if goes_on { request.over(open) } else { request })
}

impl ParsedRequest {
    /// This request, with the `open` one filling the gaps.
    fn over(self, open: Self) -> Self {
        Self {
            goal: self.goal,
            which: self.which.over(open.which),
            title_words: [self.title_words, open.title_words].concat(),
            shift_minutes: open.shift_minutes.filter(|_| self.wanted.hour.is_none()),
            wanted: self.wanted.over(open.wanted),
            tells_one: self.tells_one || open.tells_one,
            told: self.told.or(open.told),
            ..open
        }
    }
}
