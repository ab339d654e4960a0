//! The skill library: search it, read a contract, and act on a skill.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::pages::{self, section};
use super::{Overlay, Reaction, Typed, open};
use crate::eval::report::percent;
use crate::runtime::stats::SkillStats;
use crate::session::{Command, Lookup};
use crate::skill::lint::{self, Severity};
use crate::skill::validate::expectation;
use crate::skill::{Library, Skill};
use crate::support::text::Language;
use crate::support::text::{count, duration, squeeze};
use crate::tui::keys::{Action, Scope};
use crate::tui::state::{Handover, ViewState};
use crate::tui::widgets::field::TextField;
use crate::tui::widgets::frame::{paint, window};
use crate::tui::widgets::scroll::{Window, moved};
use crate::tui::widgets::text::{self, Row, plain, row, span};

pub struct LibraryView {
    search: TextField,
    searching: bool,
    label: Option<String>,
    cursor: usize,
    list: Window,
    detail: Window,
    stats: Lookup<BTreeMap<String, SkillStats>>,
}

impl LibraryView {
    pub fn new(search: &str, view: &ViewState) -> Self {
        Self {
            search: TextField::new(search),
            searching: false,
            label: None,
            cursor: 0,
            list: Window::default(),
            detail: Window::default(),
            stats: view.session.statistics(),
        }
    }

    fn matching(&self, library: &Library) -> Vec<Arc<Skill>> {
        let wanted = self.search.text().to_lowercase();
        let has_words = |skill: &Skill| {
            wanted.split_whitespace().all(|word| {
                skill.has_label(word)
                    || skill.name.to_lowercase().contains(word)
                    || skill.description.to_lowercase().contains(word)
            })
        };
        let mut matching: Vec<_> = library
            .skills
            .iter()
            .filter(|skill| {
                self.label.as_ref().is_none_or(|label| skill.has_label(label)) && has_words(skill)
            })
            .cloned()
            .collect();
        matching.sort_by_key(|skill| !skill.name.to_lowercase().contains(wanted.trim()));
        matching
    }

    fn contract(
        &self,
        skill: &Skill,
        library: &Library,
        width: usize,
        view: &ViewState,
    ) -> Vec<Row> {
        let theme = &view.theme;
        let labelled = |(label, value): (&str, String)| {
            text::wrap(vec![span(format!("{label:9}"), theme.dim), plain(value)], width, 9)
        };
        let mut rows = vec![text::fit(span(&skill.name, theme.focus), width)];
        rows.extend(text::wrap(plain(squeeze(&skill.description)), width, 0));
        let parameter = |(name, schema): (&String, &serde_json::Value)| {
            let name = format!("{name}{} ", if skill.is_required(name) { "" } else { "?" });
            text::wrap(
                vec![
                    span(name, theme.code),
                    plain(expectation(schema)),
                    span(
                        schema["description"]
                            .as_str()
                            .map(|about| format!("\n{about}"))
                            .unwrap_or_default(),
                        theme.dim,
                    ),
                ],
                width,
                2,
            )
        };
        section(&mut rows, "Parameters", skill.properties().flat_map(parameter), theme);
        section(&mut rows, "Contract", skill.facts(library).into_iter().flat_map(labelled), theme);
        let stats = self.stats.get().and_then(|stats| stats.get(&skill.name));
        let use_of = |stats: &SkillStats| {
            let times = stats.median_ms.zip(stats.p95_ms).map(|(median, p95)| {
                (
                    "time",
                    format!(
                        "median {}, 95th percentile {}",
                        duration(median.into()),
                        duration(p95.into())
                    ),
                )
            });
            let next = (!stats.next.is_empty()).then(|| ("next", stats.describe_next()));
            [("calls", format!("{}, {} succeeded", stats.calls, percent(stats.success_rate)))]
                .into_iter()
                .chain(times)
                .chain(next)
                .collect::<Vec<_>>()
        };
        section(
            &mut rows,
            "Use",
            stats.map(use_of).into_iter().flatten().flat_map(labelled),
            theme,
        );
        let off = &view.session.setup().settings.lint.off;
        let findings = lint::lint_one(skill, library, Language::English, |rule| {
            rule != lint::PORTABILITY && !off.iter().any(|off| off == rule)
        });
        let finding = |finding: &lint::LintFinding| {
            let (sign, style) = if finding.severity == Severity::Error {
                ("✗ ", theme.error)
            } else {
                ("! ", theme.warning)
            };
            text::wrap(
                vec![
                    span(sign, style),
                    plain(&finding.message),
                    span(format!(". {}", finding.fix), theme.dim),
                ],
                width,
                2,
            )
        };
        section(&mut rows, "Lint", findings.iter().flat_map(finding), theme);
        rows
    }
}

impl Overlay for LibraryView {
    fn scopes(&self) -> &'static [Scope] {
        if self.searching { &[Scope::Picker] } else { &[Scope::Library, Scope::Motion] }
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        let library = view.session.library();
        match (action, self.matching(&library).get(self.cursor)) {
            (Action::Back | Action::Open, _) if self.searching => self.searching = false,
            (Action::Back, _) => return Ok(Reaction::Close),
            (Action::Search, _) => self.searching = true,
            (Action::Filter, _) => {
                let labels: BTreeSet<_> = library
                    .skills
                    .iter()
                    .flat_map(|skill| skill.tags.iter().chain([&skill.domain]))
                    .collect();
                (self.label, self.cursor) = (
                    labels.into_iter().find(|label| Some(*label) > self.label.as_ref()).cloned(),
                    0,
                );
            }
            (Action::Call | Action::Describe | Action::Rollback | Action::Break, Some(skill)) => {
                return Ok(Reaction::Ask(action, skill.name.clone()));
            }
            (Action::History, Some(skill)) => return open(pages::history(view, skill)?),
            (Action::Toggle, Some(skill)) => {
                view.apply(Command::SwitchSkill(skill.name.clone()))?
            }
            (Action::Edit, Some(skill)) => {
                view.apply(Command::BeginEdit(skill.name.clone()))?;
                view.handover = Some(Handover::Editor(skill.path.clone()));
            }
            (Action::PageUp | Action::PageDown, _) => self.detail.act(action),
            (motion, _) => (self.cursor, self.detail.offset) = (moved(self.cursor, motion, 1), 0),
        }
        Ok(Reaction::Stay)
    }

    fn typed(&mut self, typed: Typed, _view: &ViewState) {
        if self.searching {
            typed.into_field(&mut self.search);
            self.cursor = 0;
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let (library, theme) = (view.session.library(), &view.theme);
        let skills = self.matching(&library);
        self.cursor = self.cursor.min(skills.len().saturating_sub(1));
        let tokens: u64 = skills
            .iter()
            .filter(|skill| library.withheld(skill).is_none())
            .map(|skill| skill.token_cost())
            .sum();
        let label = self.label.as_ref().map(|label| format!("tag {label} · ")).unwrap_or_default();
        let inner = window(
            frame,
            area,
            "Library",
            &format!("{label}{} · about {tokens} tokens", count(skills.len(), "skill")),
            theme,
        );
        let [left, right] = Layout::horizontal([
            Constraint::Length((inner.width * 2 / 5).min(44)),
            Constraint::Fill(1),
        ])
        .spacing(3)
        .areas(inner);
        let skipped: Vec<_> = library
            .skipped
            .iter()
            .take(3)
            .flat_map(|skipped| {
                text::wrap_at_most(
                    span(format!("✗ {}: {}", skipped.path.display(), skipped.reason), theme.error),
                    left.width.into(),
                    2,
                    4,
                )
            })
            .collect();
        let [search, list, faults] = Layout::vertical([
            Constraint::Length(2),
            Constraint::Fill(1),
            Constraint::Length(skipped.len() as u16),
        ])
        .areas(left);
        self.search.draw(
            frame,
            Rect { height: search.height.min(1), ..search },
            "/ to search",
            self.searching,
            theme,
        );
        paint(frame, faults, skipped);

        let breakpoints = view.session.controls().breakpoints;
        let entry = |index: usize| {
            let (skill, width) = (&skills[index], usize::from(list.width));
            let (sign, style) = if library.withheld(skill).is_some() {
                ("· ", theme.dim)
            } else {
                ("● ", Default::default())
            };
            let mark = [
                (library.withheld(skill).is_some(), "off"),
                (breakpoints.contains(&skill.name), "break"),
                (skill.is_write(), "write"),
            ]
            .into_iter()
            .find(|(applies, _)| *applies);
            let row = text::spread(
                span(format!("{sign}{}", skill.name), style),
                span(mark.map_or("", |(_, mark)| mark), theme.dim),
                width,
            );
            if index == self.cursor { text::highlight(row, width, theme) } else { row }
        };
        paint(
            frame,
            list,
            self.list
                .range(skills.len(), list.height.into(), Some(self.cursor))
                .map(entry)
                .collect(),
        );
        let detail = skills.get(self.cursor).map_or_else(
            || vec![row("No skill matches.", theme.dim)],
            |skill| self.contract(skill, &library, right.width.into(), view),
        );
        let mut rows = self.detail.rows(&detail, right.height.into());
        if let Some(last) = rows
            .last_mut()
            .filter(|_| self.detail.offset + usize::from(right.height) < detail.len())
        {
            *last = row("… PgDn for more", theme.dim);
        }
        paint(frame, right, rows);
    }
}
