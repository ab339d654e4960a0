//! The sessions, added up.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use serde::Serialize;

use super::finding::{Finding, FindingKind, MissReason};
use super::scope::UnreadableFile;
use super::session::{PastSession, SkillUse, ToolUse};
use crate::eval::cases::Case;

/// With fewer sessions, a skill may just not have been needed.
const LEAST_SESSIONS: usize = 5;

#[derive(Default, Serialize)]
pub struct AuditReport {
    pub sessions: usize,
    /// Files of sessions that worked in other folders.
    pub elsewhere: usize,
    pub skipped: Vec<UnreadableFile>,
    pub skills: Vec<SkillFigures>,
    pub tools: Vec<ToolFigures>,
    /// What matters most comes first.
    pub findings: Vec<Finding>,
    /// The user's skills that could not be loaded.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// Each figure counts sessions.
#[derive(Default, Serialize)]
pub struct SkillFigures {
    pub name: String,
    pub listed: usize,
    /// Those of `listed` that left its description out.
    pub name_only: usize,
    pub picked: usize,
    pub by_hand: usize,
    /// What its entry last cost in each request.
    pub tokens: u64,
    pub built_in: bool,
    #[serde(skip)]
    if_unused: Vec<Finding>,
}

#[derive(Serialize)]
pub struct ToolFigures {
    pub name: String,
    #[serde(flatten)]
    pub used: ToolUse,
}

impl SkillFigures {
    fn count(&mut self, used: SkillUse) {
        self.listed += usize::from(used.is_listed);
        self.name_only += usize::from(used.is_name_only);
        self.picked += usize::from(!used.picks.is_empty());
        self.by_hand += usize::from(used.is_typed);
        self.built_in = used.is_built_in;
        if used.is_listed {
            self.tokens = used.tokens;
        }
        self.if_unused.extend(used.if_unused);
    }

    /// It points at the latest session with the commonest cause.
    fn finding(&mut self) -> Option<Finding> {
        let mut all = std::mem::take(&mut self.if_unused);
        let kind =
            if self.listed > 0 { FindingKind::NeverPicked } else { FindingKind::NeverListed };
        all.retain(|finding| finding.kind == kind);
        let count = if self.listed > 0 { self.listed } else { all.len() };
        let is_mostly_bare = 2 * self.name_only > self.listed;
        let typical = all
            .into_iter()
            .max_by_key(|it| (it.cause == Some(MissReason::NameOnly)) == is_mostly_bare)?;
        (self.picked == 0 && count >= LEAST_SESSIONS).then_some(Finding { count, ..typical })
    }
}

/// Gives each sub-agent's session to its parent. One whose parent was not read stands for it.
fn with_sub_agents(mut all: Vec<PastSession>) -> Vec<PastSession> {
    all.sort_by_key(|session| session.is_delegated);
    let (mut sessions, mut by_path, mut by_id) =
        (Vec::<PastSession>::new(), HashMap::new(), HashMap::new());
    for session in all {
        // Claude Code keeps them in SESSION/subagents/.
        let folder =
            session.path.ancestors().find(|up| up.ends_with("subagents")).and_then(Path::parent);
        let id = session.id.clone().map(|id| (session.writer, id));
        let parent = folder
            .and_then(|folder| by_path.get(folder))
            .or(id.as_ref().and_then(|id| by_id.get(id)));
        match parent
            .copied()
            .filter(|_| session.is_delegated)
            .and_then(|at: usize| sessions.get_mut(at))
        {
            Some(parent) => parent.absorb(session),
            None => {
                by_path.insert(
                    folder.map_or_else(|| session.path.with_extension(""), Path::to_owned),
                    sessions.len(),
                );
                by_id.extend(id.map(|id| (id, sessions.len())));
                sessions.push(session);
            }
        }
    }
    sessions
}

impl AuditReport {
    pub(super) fn of(sessions: Vec<PastSession>) -> Self {
        const UUID: usize = 36;
        let mut sessions = with_sub_agents(sessions);
        sessions.sort_by_key(|session| session.ended);
        let (mut skills, mut tools) =
            (BTreeMap::<_, SkillFigures>::new(), BTreeMap::<_, ToolUse>::new());
        let mut report = Self { sessions: sessions.len(), ..Self::default() };
        // A session that was forked repeats its parent's turns.
        let mut known = HashSet::new();
        for session in sessions {
            for (name, used) in session.skills {
                skills.entry(name).or_default().count(used);
            }
            for (name, used) in session.tools {
                tools.entry(name).or_default().add(&used);
            }
            report.findings.extend(session.findings.into_iter().filter(|it| {
                let id = it.turn_id.clone().filter(|id| id.len() >= UUID);
                id.is_none()
                    || known.insert((
                        id,
                        it.time,
                        it.kind,
                        it.name.clone(),
                        it.query.clone(),
                        it.evidence.clone(),
                    ))
            }));
        }
        for (name, mut figures) in skills {
            report.findings.extend(figures.finding());
            report.skills.push(SkillFigures { name, ..figures });
        }
        report
            .skills
            .sort_by_key(|skill| (skill.built_in, Reverse(skill.by_hand), Reverse(skill.picked)));
        report.tools = tools.into_iter().map(|(name, used)| ToolFigures { name, used }).collect();
        report.tools.sort_by_key(|tool| Reverse((tool.used.errors, tool.used.calls)));
        report.rank();
        report
    }

    /// Sure misses come first, and among them those of the skill that was missed most.
    fn rank(&mut self) {
        let mut weights = HashMap::<_, (usize, usize)>::new();
        for finding in &self.findings {
            let (sure, all) = weights.entry((finding.is_miss(), finding.name.clone())).or_default();
            (*sure, *all) = (*sure + usize::from(!finding.is_guess), *all + 1);
        }
        self.findings.sort_by_cached_key(|it| {
            let (sure, all) = weights[&(it.is_miss(), it.name.clone())];
            let group = if it.is_miss() {
                (sure == 0).then_some(FindingKind::RetryLoop)
            } else {
                Some(it.kind)
            };
            let cause = it.cause.filter(|_| !it.is_miss());
            (
                group,
                it.is_miss(),
                cause,
                Reverse((sure, all)),
                it.name.clone(),
                it.is_guess,
                it.cause,
                Reverse(it.time),
            )
        });
    }

    /// Each missed request, with the skill that the person wanted for it.
    pub fn cases(&self) -> Vec<Case> {
        self.findings.iter().filter_map(Finding::case).collect()
    }
}

impl Finding {
    pub fn case(&self) -> Option<Case> {
        let query = self.query.as_ref().filter(|_| self.is_miss())?;
        Some(Case::new(query, vec![self.name.clone()]))
    }
}
