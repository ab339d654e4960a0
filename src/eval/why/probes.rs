//! The experiments, and the order in which they are likeliest to tell.

use std::collections::HashSet;

use unicode_segmentation::UnicodeSegmentation;

use super::findings::{Culprit, Table};
use crate::eval::Subject;
use crate::recording::{Offered, Recorded};
use crate::skill::Field;
use crate::support::{terms, text};
use crate::wire::entries;

/// The most sentences or parameters that are tried for one skill, so that a long description cannot
/// run up a bill.
const MOST_PARTS: usize = 8;
pub const NEUTRAL_NAME: &str = "option_b";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Probe {
    Uncut,
    Parameters,
    Instructions,
    Places,
    RivalSilent,
    RivalRenamed,
    NewWording,
    ExpectedRenamed,
    Swapped,
    RivalGone,
    Orders,
    Sentences,
}

const USUAL_ORDER: [Probe; 10] = [
    Probe::Parameters,
    Probe::Instructions,
    Probe::Places,
    Probe::NewWording,
    Probe::RivalRenamed,
    Probe::ExpectedRenamed,
    Probe::Swapped,
    Probe::Sentences,
    Probe::Orders,
    Probe::RivalGone,
];

pub struct Experiment {
    pub change: String,
    /// The skill whose description is shortened.
    pub skill: Option<String>,
    pub request: Recorded,
    pub table: Table,
    /// The entry that has [`NEUTRAL_NAME`] in this request.
    pub renamed: Option<String>,
    /// The one sentence or parameter that it takes out.
    pub culprit: Option<Culprit>,
}

impl Experiment {
    pub fn of(change: String, request: Recorded) -> Self {
        Self { change, skill: None, request, table: Table::Probes, renamed: None, culprit: None }
    }
}

/// A request, and what came of it unchanged.
pub struct Scene<'a> {
    pub subject: &'a Subject,
    pub request: &'a Recorded,
    pub expected: Option<&'a Offered>,
    /// The usual wrong pick or, where none is wrong, the usual pick.
    pub rival: Option<&'a Offered>,
    /// The text of the model's reply.
    pub said: &'a str,
    /// The expected skill's description, where the request has only the start of it.
    pub uncut: Option<&'a str>,
}

fn about(item: &Offered) -> &str {
    item.description.as_deref().unwrap_or_default()
}

fn sentences(item: &Offered) -> Vec<String> {
    text::squeeze(about(item)).split_sentence_bounds().map(str::to_owned).collect()
}

fn required(item: &Offered) -> Vec<String> {
    item.parameters()
        .iter()
        .flat_map(|schema| entries(&schema["required"]))
        .map(text::plain)
        .collect()
}

impl<'a> Scene<'a> {
    pub fn name(&self, item: &Offered) -> String {
        self.subject.name_of(&item.name).to_owned()
    }

    /// The words of the request that a text has.
    fn echoes(&self, text: &str) -> Vec<String> {
        terms::shared(&self.request.query, text)
    }

    /// Orders the probes, with those first that the texts give reason to suspect. If several
    /// changes would each flip the pick, this order decides which is blamed.
    pub fn probes(&self) -> Vec<Probe> {
        let overlap = |item: Option<&Offered>| {
            item.map_or(0, |item| self.echoes(&format!("{} {}", item.name, about(item))).len())
        };
        let in_name = |item: Option<&Offered>| item.map_or(0, |item| self.echoes(&item.name).len());
        let instructions: String =
            self.request.instructions().into_iter().map(|(_, text)| text).collect();
        let is_asked_for = |name: &String| !terms::shared(name, self.said).is_empty();
        let (own, rivals) = (overlap(self.expected), overlap(self.rival));
        let mut probes = [
            (Probe::Uncut, true),
            (
                Probe::Parameters,
                self.rival.is_none()
                    && self.expected.is_some_and(|own| required(own).iter().any(is_asked_for)),
            ),
            (
                Probe::Instructions,
                self.expected
                    .iter()
                    .chain(&self.rival)
                    .any(|item| instructions.contains(&item.name)),
            ),
            (Probe::Places, own > 0 && own == rivals),
            (Probe::RivalSilent, true),
            (Probe::RivalRenamed, in_name(self.rival) > in_name(self.expected) && own > 0),
            (Probe::Parameters, self.rival.is_none()),
            (Probe::Instructions, self.rival.is_none()),
            (Probe::NewWording, own == 0),
        ]
        .into_iter()
        .filter_map(|(probe, is_suspected)| is_suspected.then_some(probe))
        .collect::<Vec<_>>();
        probes.extend(USUAL_ORDER);
        let mut seen = HashSet::new();
        probes.retain(|probe| seen.insert(*probe));
        probes
    }

    pub fn experiments(&self, probe: Probe) -> Vec<Experiment> {
        match probe {
            Probe::Orders => self.orders(),
            Probe::Sentences => {
                let rival = self
                    .rival
                    .filter(|rival| self.expected.is_none_or(|own| own.name != rival.name));
                rival
                    .into_iter()
                    .chain(self.expected)
                    .flat_map(|item| self.removals(item))
                    .collect()
            }
            _ => Vec::from_iter(self.single(probe)),
        }
    }

    /// What narrows a cause down, once a probe has shown it.
    pub fn follow_up(&self, probe: Probe) -> Vec<Experiment> {
        match (probe, self.expected, self.rival) {
            (Probe::RivalSilent | Probe::Swapped, _, Some(rival)) => self.removals(rival),
            (Probe::Places, ..) => self.orders(),
            (Probe::Parameters, Some(own), _) if required(own).len() > 1 => required(own)
                .chunks(1)
                .take(MOST_PARTS)
                .map(|name| self.without_parameters(own, name))
                .collect(),
            _ => Vec::new(),
        }
    }

    fn single(&self, probe: Probe) -> Option<Experiment> {
        let (request, own, rival) = (self.request, self.expected, self.rival);
        let renamed = |item: &Offered| {
            let change = format!("{} renamed to {NEUTRAL_NAME}", self.name(item));
            let varied = Experiment::of(change, request.with_name(item, NEUTRAL_NAME));
            Some(Experiment { renamed: Some(item.name.clone()), ..varied })
        };
        // A skill that is listed by name only has no place for a description.
        let described = |item: Option<&'a Offered>| item.filter(|item| !item.is_bare());
        let (change, varied) = match probe {
            Probe::Uncut => (
                format!("{} with all of its description", self.name(own?)),
                request.with_uncut_description(own?, self.uncut?),
            ),
            Probe::Parameters if !required(own?).is_empty() => {
                return Some(self.without_parameters(own?, &required(own?)));
            }
            Probe::Instructions if !request.instructions().is_empty() => {
                ("a plain system prompt".into(), request.with_plain_instructions())
            }
            Probe::Places if rival?.list() == own?.list() => {
                let mut order = self.list_of(own?);
                let place = |item| order.iter().position(|other| std::ptr::eq(*other, item));
                let (ours, theirs) = (place(own?)?, place(rival?)?);
                order.swap(ours, theirs);
                let change =
                    format!("{} and {} in each other's places", self.name(own?), self.name(rival?));
                let varied = Experiment::of(change, request.with_order(&order));
                return Some(Experiment { table: Table::Orders, ..varied });
            }
            Probe::RivalSilent if !about(rival?).is_empty() => (
                format!("with the description of {} removed", self.name(rival?)),
                request.with_uncut_description(rival?, ""),
            ),
            Probe::RivalRenamed => return renamed(rival?),
            Probe::ExpectedRenamed => return renamed(own?),
            Probe::NewWording => {
                let query = text::clip(&text::squeeze(&request.query), 300);
                let wording = format!("{} Use it for requests like this: {query}", about(own?));
                (
                    format!("with this request added to the description of {}", self.name(own?)),
                    request.with_uncut_description(described(own)?, &wording),
                )
            }
            Probe::Swapped => {
                let (own, rival) = (described(own)?, described(rival)?);
                let other = |item: &Offered| match item {
                    item if std::ptr::eq(item, own) => Some(about(rival)),
                    item if std::ptr::eq(item, rival) => Some(about(own)),
                    _ => None,
                };
                (
                    format!(
                        "{} and {} with each other's descriptions",
                        self.name(own),
                        self.name(rival)
                    ),
                    request.with_descriptions(other),
                )
            }
            Probe::RivalGone if own.is_some() => {
                (format!("{} not offered", self.name(rival?)), request.without(rival?))
            }
            _ => return None,
        };
        Some(Experiment::of(change, varied))
    }

    fn without_parameters(&self, item: &Offered, names: &[String]) -> Experiment {
        let change = format!("{} does not need `{}`", self.name(item), names.join("` or `"));
        let culprit = match names {
            [only] => Some(Culprit {
                skill: self.name(item),
                field: Field::Parameter(only.clone()),
                sentence: None,
            }),
            _ => None,
        };
        Experiment {
            culprit,
            ..Experiment::of(change, self.request.without_parameters(item, names))
        }
    }

    fn list_of(&self, member: &Offered) -> Vec<&Offered> {
        self.request.offer.iter().filter(|item| item.list() == member.list()).collect()
    }

    fn orders(&self) -> Vec<Experiment> {
        let moved = |item: &Offered, to_end: bool| {
            let mut order = self.list_of(item);
            order.sort_by_key(|other| std::ptr::eq(*other, item) == to_end);
            (format!("{} {}", self.name(item), if to_end { "last" } else { "first" }), order)
        };
        let member = self.expected.or(self.rival).or(self.request.offer.first());
        let reversed = member.map(|member| {
            ("reversed".to_owned(), self.list_of(member).into_iter().rev().collect())
        });
        let orders = [
            reversed,
            self.expected.map(|item| moved(item, false)),
            self.rival.map(|item| moved(item, true)),
        ];
        let differs = |(_, order): &(String, Vec<&Offered>)| {
            order.iter().zip(self.list_of(order[0])).any(|(new, old)| !std::ptr::eq(*new, old))
        };
        let experiment = |(change, order): (String, Vec<_>)| Experiment {
            table: Table::Orders,
            ..Experiment::of(change, self.request.with_order(&order))
        };
        orders.into_iter().flatten().filter(differs).map(experiment).collect()
    }

    fn removals(&self, item: &Offered) -> Vec<Experiment> {
        let all = sentences(item);
        let without = |index: usize| {
            let rest = [&all[..index], &all[index + 1..]].concat().concat();
            let request = self
                .request
                .with_descriptions(|other| std::ptr::eq(other, item).then(|| rest.trim()));
            let sentence = Some(all[index].trim().to_owned());
            Experiment {
                culprit: Some(Culprit {
                    skill: self.name(item),
                    field: Field::Description,
                    sentence,
                }),
                skill: Some(self.name(item)),
                table: Table::Sentences,
                ..Experiment::of(all[index].trim().to_owned(), request)
            }
        };
        (0..all.len().min(MOST_PARTS)).map(without).collect()
    }
}
