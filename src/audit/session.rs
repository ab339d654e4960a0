//! What one transcript adds to an audit.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::finding::{Finding, FindingKind, MissReason, RequestRef};
use super::mentions::{self, SearchText};
use super::scope;
use super::shelf::{ListedSkills, Shelf};
use crate::recording::sight::Seen;
use crate::recording::transcript::{
    AgentTranscript, CallStatus, Outline, OutlineCall, OutlineTurn, SourceAgent,
};
use crate::recording::{OfferedAs, RULES};
use crate::skill::Skill;
use crate::support::clock::Clock;
use crate::support::{foreign, secrets};
use crate::wire::{Reply, ToolCall};

/// After this long, the person's next message is no answer to the last.
const LONGEST_PAUSE_MINUTES: i64 = 120;
const LEAST_RETRIES: usize = 3;
const EDITING_TOOLS: [&str; 5] = ["Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch"];
const DROPPED: &str =
    "A compaction dropped it from the list. /reload-skills or a new session brings it back.";

pub struct PastSession {
    pub path: PathBuf,
    pub writer: SourceAgent,
    /// The host's id. A sub-agent's file has its parent's.
    pub id: Option<String>,
    pub is_delegated: bool,
    pub ended: Option<Timestamp>,
    pub skills: BTreeMap<String, SkillUse>,
    pub tools: BTreeMap<String, ToolUse>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Default)]
pub struct SkillUse {
    pub is_listed: bool,
    pub is_name_only: bool,
    /// When the model picked it.
    pub picks: Vec<Option<Timestamp>>,
    pub is_typed: bool,
    /// What its entry in the list costs.
    pub tokens: u64,
    /// It is in one of the user's folders.
    pub is_own: bool,
    pub is_built_in: bool,
    /// What to report if it is unused in other sessions too.
    pub if_unused: Option<Finding>,
}

#[derive(Clone, Default, Serialize)]
pub struct ToolUse {
    pub calls: usize,
    /// The invalid and the rejected calls are among them.
    pub errors: usize,
    pub invalid: usize,
    pub rejected: usize,
}

/// What the model did in one turn.
#[derive(Default)]
struct TurnWork {
    requests: Vec<usize>,
    picked: Vec<String>,
}

struct SessionReader<'a> {
    path: &'a Path,
    outline: &'a Outline,
    shelf: &'a Shelf,
    listings: HashMap<Option<usize>, Arc<ListedSkills>>,
    /// One for each turn.
    work: Vec<TurnWork>,
    skills: BTreeMap<String, SkillUse>,
}

impl PastSession {
    pub fn of(path: &Path, transcript: &AgentTranscript, shelf: &Shelf, clock: &Clock) -> Self {
        let outline = &transcript.outline;
        let mut listings = HashMap::new();
        for list in outline.requests.iter().map(|request| request.context.list).chain([None]) {
            listings.entry(list).or_insert_with(|| shelf.listing(outline, list));
        }
        let work = outline.turns.iter().map(|_| TurnWork::default()).collect();
        let mut reading =
            SessionReader { path, outline, shelf, listings, work, skills: BTreeMap::new() };
        reading.count_lists();
        reading.count_picks(clock);
        let mut findings = reading.misses();
        findings.extend((0..outline.turns.len()).flat_map(|turn| reading.retry_loops(turn)));
        let mut tools = BTreeMap::<_, ToolUse>::new();
        for call in &outline.calls {
            tools.entry(call.name.clone()).or_default().count(call.outcome);
        }
        Self {
            path: path.to_owned(),
            writer: transcript.writer,
            id: outline.session.clone(),
            is_delegated: outline.conversations.iter().all(|it| it.is_delegated),
            ended: outline.requests.iter().filter_map(|request| request.time).max(),
            skills: reading.skills,
            tools,
            findings,
        }
    }

    /// Takes in a sub-agent's session. What that picked was not missed.
    pub fn absorb(&mut self, other: Self) {
        self.findings.retain(|finding| {
            let is_in_turn = |time: &Option<Timestamp>| {
                time.is_none()
                    || finding.time <= *time
                        && finding.until.is_none_or(|until| *time <= Some(until))
            };
            let used = other.skills.get(&finding.name);
            !finding.is_miss() || !used.is_some_and(|used| used.picks.iter().any(is_in_turn))
        });
        for (name, used) in other.skills {
            let own = self
                .skills
                .entry(name)
                .or_insert_with(|| SkillUse { picks: Vec::new(), ..used.clone() });
            own.picks.extend(used.picks);
        }
        for (name, used) in other.tools {
            self.tools.entry(name).or_default().add(&used);
        }
    }
}

impl ToolUse {
    fn count(&mut self, outcome: CallStatus) {
        self.calls += 1;
        self.errors += usize::from(outcome.is_error());
        self.invalid += usize::from(outcome == CallStatus::Invalid);
        self.rejected += usize::from(outcome == CallStatus::Rejected);
    }

    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.errors += other.errors;
        self.invalid += other.invalid;
        self.rejected += other.rejected;
    }
}

fn is_edit(call: &OutlineCall) -> bool {
    EDITING_TOOLS.contains(&call.name.as_str()) || call.arguments.contains("*** Begin Patch")
}

/// A call's arguments, apart from their order and the note that the model writes for the person.
fn essence(call: &OutlineCall) -> String {
    let Ok(mut fields) = foreign::json::<BTreeMap<String, serde_json::Value>>(&call.arguments)
    else {
        return call.arguments.clone();
    };
    if fields.contains_key("command") {
        fields.remove("description");
    }
    serde_json::json!(fields).to_string()
}

impl SessionReader<'_> {
    fn listing(&self, request: usize) -> &Arc<ListedSkills> {
        &self.listings[&self.outline.requests[request].context.list]
    }

    fn place(&self, request: usize) -> RequestRef {
        RequestRef { path: self.path.to_owned(), number: request + 1 }
    }

    fn used(&mut self, name: &str, listing: &ListedSkills) -> &mut SkillUse {
        let new = || {
            let is_own = self.shelf.find(name, listing).is_some();
            SkillUse {
                is_own,
                is_built_in: !is_own && Shelf::is_built_in(name),
                ..SkillUse::default()
            }
        };
        self.skills.entry(name.to_owned()).or_insert_with(new)
    }

    /// A finding about a skill, with what the model saw of it in that request.
    fn about_skill(&self, kind: FindingKind, name: &str, request: usize) -> Finding {
        let (listing, time) = (self.listing(request), self.outline.requests[request].time);
        let own = self.shelf.find(name, listing);
        let was_listed =
            || (0..request).rev().any(|earlier| self.listing(earlier).entry(name).is_some());
        let (cause, advice) = match listing.entry(name) {
            Some(entry) if entry.is_bare() => (MissReason::NameOnly, entry.advice()),
            Some(_) => {
                let cut = own.filter(|(_, sighting)| sighting.seen == Seen::Cut);
                let note = |advice| format!("The description was cut. {advice}");
                (
                    MissReason::PassedOver,
                    cut.and_then(|(_, sighting)| sighting.advice.as_ref()).map(note),
                )
            }
            None if was_listed() => (MissReason::NotListed, Some(DROPPED.to_owned())),
            None if listing.request.offer.is_empty() => (MissReason::Unknown, None),
            None => (MissReason::NotListed, own.and_then(|(_, sighting)| sighting.advice.clone())),
        };
        let roots = own.map(|(skill, _)| self.shelf.roots_of(skill)).unwrap_or_default();
        Finding {
            cause: Some(cause),
            advice,
            roots,
            time,
            ..Finding::new(kind, name, self.place(request))
        }
    }

    fn count_lists(&mut self) {
        let firsts: BTreeMap<_, _> = (self.outline.requests.iter().enumerate().rev())
            .filter_map(|(at, request)| Some((request.context.list?, at)))
            .collect();
        for request in firsts.into_values() {
            let listing = self.listing(request).clone();
            for entry in listing.request.offer.iter().filter(|item| item.kind == OfferedAs::Skill) {
                let is_known = self.skills.get(&entry.name).is_some_and(|used| used.is_listed);
                let finding = (!is_known)
                    .then(|| self.about_skill(FindingKind::NeverPicked, &entry.name, request));
                let may_be_own = self.shelf.is_unknown();
                let used = self.used(&entry.name, &listing);
                (used.is_listed, used.tokens) = (true, entry.tokens);
                used.is_name_only |= entry.is_bare();
                if finding.is_some() {
                    used.if_unused =
                        finding.filter(|_| used.is_own || may_be_own && !used.is_built_in);
                }
            }
        }
        self.count_unlisted();
    }

    /// The user's skills that no list of this session had.
    fn count_unlisted(&mut self) {
        let requests = &self.outline.requests;
        let Some(request) = requests.iter().position(|request| request.context.list.is_some())
        else {
            return;
        };
        let listing = self.listing(request).clone();
        for (at, skill) in self.shelf.library.skills.iter().enumerate() {
            if self.listings.values().all(|listing| listing.sightings[at].entry.is_none()) {
                let is_lost = listing.sightings[at].seen == Seen::NotAtAll
                    && skill.withheld.is_none()
                    && existed(skill, requests[request].time, self.outline.folder.as_deref());
                let finding = is_lost
                    .then(|| self.about_skill(FindingKind::NeverListed, &skill.name, request));
                if !self.skills.contains_key(&skill.name) {
                    self.used(&skill.name, &listing).if_unused = finding;
                }
            }
        }
    }

    fn count_picks(&mut self, clock: &Clock) {
        let outline = self.outline;
        for (at, request) in outline.requests.iter().enumerate() {
            let (listing, turn) = (self.listing(at).clone(), request.context.turn);
            turn.inspect(|turn| self.work[*turn].requests.push(at));
            let may_pick = |call: &&OutlineCall| {
                RULES.skill_tools.contains_key(&call.name)
                    || call.arguments.contains("SKILL.md") && !is_edit(call)
            };
            let calls = request.calls.iter().map(|call| &outline.calls[*call]).filter(may_pick);
            let calls = calls.map(|call| ToolCall {
                name: call.name.clone(),
                arguments: call.arguments.clone(),
                ..ToolCall::default()
            });
            let reply = Reply { calls: calls.collect(), ..Reply::default() };
            for pick in listing.request.picks(&reply, clock) {
                let is_typed = |turn: usize| {
                    outline.turns[turn]
                        .by_hand
                        .iter()
                        .any(|typed| listing.full_name(typed) == pick.name)
                };
                if pick.kind == OfferedAs::Skill
                    && pick.problems.is_empty()
                    && !turn.is_some_and(is_typed)
                {
                    self.used(&pick.name, &listing).picks.push(request.time);
                    let work = self.persons_turn(at).map(|turn| &mut self.work[turn]);
                    work.into_iter().for_each(|work| work.picked.push(pick.name.clone()));
                }
            }
        }
        for (at, turn) in
            outline.turns.iter().enumerate().filter(|(_, turn)| !outline.is_delegated(&turn.before))
        {
            let listing = self.listing_of_turn(at);
            for typed in &turn.by_hand {
                self.used(&listing.full_name(typed), &listing).is_typed = true;
            }
        }
    }

    /// The person's turn that a request was made in, also by a sub-agent in the same file.
    fn persons_turn(&self, request: usize) -> Option<usize> {
        let mut contexts =
            self.outline.requests[..=request].iter().rev().map(|request| &request.context);
        match self.outline.conversations.len() {
            1 => contexts.next()?.turn,
            _ => contexts.find(|context| !self.outline.is_delegated(context))?.turn,
        }
    }

    fn listing_of_turn(&self, turn: usize) -> Arc<ListedSkills> {
        let request =
            self.work[turn].requests.first().copied().or(self.outline.turns[turn].before.request);
        request.map_or(&self.listings[&None], |request| self.listing(request)).clone()
    }

    /// Requests that did not get a skill, where the person's next message shows that they wanted it.
    fn misses(&self) -> Vec<Finding> {
        let (mut findings, turns) = (Vec::new(), &self.outline.turns);
        // A correction is no request of its own, and a skill that was loaded need not be picked again.
        let mut corrections = HashMap::new();
        let mut loaded = HashMap::new();
        for (at, next) in turns.iter().enumerate() {
            let Some(asked) = next.before.turn.filter(|_| !self.outline.is_delegated(&next.before))
            else {
                continue;
            };
            // A command of the host's own, such as `/model`, may come between.
            let is_command = |at: &usize| {
                turns[*at].text.starts_with('/')
                    && turns[*at].by_hand.is_empty()
                    && self.work[*at].requests.is_empty()
            };
            let mut earlier = std::iter::successors(Some(asked), |at| {
                turns[*at].before.turn.filter(|before| before < at)
            });
            let asked = earlier.find(|at| !is_command(at)).unwrap_or(asked);
            let (turn, work) = (&turns[asked], &self.work[asked]);
            let listing = self.listing_of_turn(asked);
            let typed = turn.by_hand.iter().map(|typed| listing.full_name(typed));
            for name in work.picked.iter().cloned().chain(typed) {
                loaded.insert(name, asked);
            }
            let Some(&request) =
                work.requests.first().filter(|_| is_request(turn, next, self.outline))
            else {
                continue;
            };
            for (kind, name) in self.wanted(turn, next, &listing) {
                if kind == FindingKind::Corrected {
                    corrections.insert(at, name.clone());
                }
                if loaded.get(&name) == Some(&asked) || corrections.get(&asked) == Some(&name) {
                    continue;
                }
                let found = self.about_skill(kind, &name, request);
                let own = self.shelf.find(&name, &listing).map(|(skill, _)| skill);
                // A skill that the model may not pick is always started by hand.
                let is_for_model = match own {
                    Some(skill) => skill.withheld.is_none() || listing.entry(&name).is_some(),
                    None => {
                        self.shelf.may_be_own(&name, self.outline.folder.as_deref())
                            && (found.cause != Some(MissReason::NotListed)
                                || found.advice.is_some())
                    }
                };
                if !is_for_model {
                    continue;
                }
                let is_guess = kind == FindingKind::CalledByHand
                    && (loaded.contains_key(&name)
                        || found.cause == Some(MissReason::Unknown)
                        || !is_related(turn, next, &name, own, &listing));
                let evidence = Some(secrets::redact(next.text.trim()).into_owned());
                findings.push(Finding {
                    evidence,
                    is_guess,
                    picked: work.picked.clone(),
                    until: next.time,
                    ..in_turn(found, turn)
                });
            }
        }
        findings
    }

    fn wanted(
        &self,
        turn: &OutlineTurn,
        next: &OutlineTurn,
        listing: &ListedSkills,
    ) -> Vec<(FindingKind, String)> {
        if !next.by_hand.is_empty() {
            return next
                .by_hand
                .iter()
                .map(|typed| (FindingKind::CalledByHand, listing.full_name(typed)))
                .collect();
        }
        let message = SearchText::of(&next.text);
        let known = self
            .skills
            .iter()
            .filter(|(_, used)| used.is_listed || used.is_own || !used.picks.is_empty());
        let named = known.filter(|(name, _)| message.corrects(&turn.text, name));
        named.map(|(name, _)| (FindingKind::Corrected, name.clone())).collect()
    }

    /// Calls that failed again and again, with no edit between them that could have helped.
    fn retry_loops(&self, turn: usize) -> Vec<Finding> {
        struct Streak<'a> {
            request: usize,
            call: &'a OutlineCall,
            count: usize,
        }
        let outline = self.outline;
        if outline.is_delegated(&outline.turns[turn].before) {
            return Vec::new();
        }
        let (mut open, mut ended) = (BTreeMap::new(), Vec::new());
        for &request in &self.work[turn].requests {
            for call in outline.requests[request].calls.iter().map(|call| &outline.calls[*call]) {
                match call.outcome {
                    CallStatus::Failed | CallStatus::Invalid => {
                        open.entry((&call.name, essence(call)))
                            .or_insert(Streak { request, call, count: 0 })
                            .count += 1;
                    }
                    CallStatus::Succeeded if is_edit(call) => {
                        ended.extend(std::mem::take(&mut open).into_values())
                    }
                    CallStatus::Succeeded if !open.is_empty() => {
                        ended.extend(open.remove(&(&call.name, essence(call))))
                    }
                    _ => {}
                }
            }
        }
        let loops = ended
            .into_iter()
            .chain(open.into_values())
            .filter(|streak| streak.count >= LEAST_RETRIES);
        let finding = |Streak { request, call, count }| {
            let evidence = Some(secrets::redact(&call.complaint).into_owned());
            let found = Finding::new(FindingKind::RetryLoop, &call.name, self.place(request));
            Finding { evidence, count, ..in_turn(found, &outline.turns[turn]) }
        };
        loops.map(finding).collect()
    }
}

fn in_turn(finding: Finding, turn: &OutlineTurn) -> Finding {
    let query = Some(secrets::redact(turn.text.trim()).into_owned());
    Finding { query, time: turn.time, turn_id: turn.id.clone(), ..finding }
}

/// Whether a turn asked the model for something, and `next` may be about its answer.
fn is_request(turn: &OutlineTurn, next: &OutlineTurn, outline: &Outline) -> bool {
    let pause = next.time.zip(next.before.request.and_then(|last| outline.requests[last].time));
    turn.by_hand.is_empty()
        && !turn.text.starts_with('!')
        && pause.is_none_or(|(now, before)| {
            now.duration_since(before).as_mins() <= LONGEST_PAUSE_MINUTES
        })
        && !SearchText::of(&turn.text).is_acknowledgement()
}

/// Whether a request shares a word with a skill, or with what was typed after its name. The body
/// counts too, since the description is the suspect.
fn is_related(
    turn: &OutlineTurn,
    next: &OutlineTurn,
    name: &str,
    own: Option<&Skill>,
    listing: &ListedSkills,
) -> bool {
    let shown = listing.entry(name).and_then(|entry| entry.description.as_deref());
    let texts = [Some(next.text.as_str()), shown, own.map(|skill| skill.body.as_str())];
    texts.into_iter().flatten().any(|text| mentions::overlap(&turn.text, text, "") > 0)
}

/// Whether a session could have listed a skill: it was as it is now, and in reach of that folder.
fn existed(skill: &Skill, time: Option<Timestamp>, folder: Option<&Path>) -> bool {
    let saved = skill.path.metadata().and_then(|file| file.modified()).ok();
    let was_saved = saved
        .and_then(|saved| Timestamp::try_from(saved).ok())
        .zip(time)
        .is_some_and(|(saved, time)| saved < time);
    was_saved && folder.is_some_and(scope::is_here)
}
