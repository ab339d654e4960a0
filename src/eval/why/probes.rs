//! The experiments, and the order in which they are likeliest to tell.

use std::collections::{HashMap, HashSet};

use unicode_segmentation::UnicodeSegmentation;

use crate::recording::{Offered, Recorded};
use crate::support::{terms, text};
use crate::wire::entries;

/// Of each description, or each list of parameters, so that a long one cannot run up a bill.
const MOST_PARTS: usize = 8;
const NEUTRAL_NAME: &str = "option_b";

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

/// Where a result is listed.
pub enum Table {
    Probes,
    Orders,
    Sentences,
}

pub struct Experiment {
    pub change: String,
    /// The skill whose description is shortened.
    pub skill: Option<String>,
    pub request: Recorded,
    pub table: Table,
    /// A name that the request has, and the one that it stands for.
    pub stand_in: Option<[String; 2]>,
}

/// A request, and what came of it unchanged.
pub struct Scene<'a> {
    pub request: &'a Recorded,
    pub expected: Option<&'a Offered>,
    pub winner: Option<&'a Offered>,
    /// The text of the model's reply.
    pub said: &'a str,
    pub uncut: Option<&'a str>,
    /// Our own skills' names, by those that they have on the wire.
    pub names: &'a HashMap<String, String>,
}

fn about(item: &Offered) -> &str {
    item.description.as_deref().unwrap_or_default()
}

fn sentences(item: &Offered) -> Vec<String> {
    text::squeeze(about(item)).split_sentence_bounds().map(str::to_owned).collect()
}

pub fn required(item: &Offered) -> Vec<String> {
    item.parameters()
        .iter()
        .flat_map(|schema| entries(&schema["required"]))
        .map(text::plain)
        .collect()
}

pub fn most_experiments(request: &Recorded, expected: Option<&str>) -> usize {
    const ORDERS: usize = 3;
    const SINGLE_PROBES: usize = 10;
    let count = |item: &Offered| sentences(item).len().min(MOST_PARTS);
    let others = request.offer.iter().filter(|item| Some(item.name.as_str()) != expected);
    let own = expected.and_then(|name| request.find(name));
    let probes =
        own.map_or(0, |own| count(own) + required(own).len().min(MOST_PARTS) + SINGLE_PROBES);
    ORDERS + others.map(count).max().unwrap_or_default() + probes
}

impl Scene<'_> {
    pub fn name(&self, item: &Offered) -> String {
        self.names.get(&item.name).unwrap_or(&item.name).clone()
    }

    /// The words of the request that a text has.
    pub fn echoes(&self, text: &str) -> Vec<String> {
        terms::shared(&self.request.query, text)
    }

    /// Those that the texts alone give reason to suspect come first. Where several changes would
    /// each flip the pick, that also decides which is blamed.
    pub fn probes(&self) -> Vec<Probe> {
        let overlap = |item: Option<&Offered>| {
            item.map_or(0, |item| self.echoes(&format!("{} {}", item.name, about(item))).len())
        };
        let in_name = |item: Option<&Offered>| item.map_or(0, |item| self.echoes(&item.name).len());
        let instructions: String =
            self.request.instructions().into_iter().map(|(_, text)| text).collect();
        let is_asked_for = |name: &String| !terms::shared(name, self.said).is_empty();
        let (own, rivals) = (overlap(self.expected), overlap(self.winner));
        let mut probes = [
            (Probe::Uncut, true),
            (
                Probe::Parameters,
                self.winner.is_none()
                    && self.expected.is_some_and(|own| required(own).iter().any(is_asked_for)),
            ),
            (
                Probe::Instructions,
                self.expected
                    .iter()
                    .chain(&self.winner)
                    .any(|item| instructions.contains(&item.name)),
            ),
            (Probe::Places, own > 0 && own == rivals),
            (Probe::RivalSilent, true),
            (Probe::RivalRenamed, in_name(self.winner) > in_name(self.expected) && own > 0),
            (Probe::Parameters, self.winner.is_none()),
            (Probe::Instructions, self.winner.is_none()),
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
                    .winner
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
        match (probe, self.expected, self.winner) {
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
        let (request, own) = (self.request, self.expected?);
        let (name, rival) = (self.name(own), self.winner);
        let renamed = |item: &Offered| {
            let change = format!("{} renamed to {NEUTRAL_NAME}", self.name(item));
            let stand_in = Some([NEUTRAL_NAME.to_owned(), item.name.clone()]);
            Some(Experiment { stand_in, ..probing(change, request.with_name(item, NEUTRAL_NAME)) })
        };
        let (change, varied) = match probe {
            Probe::Uncut => (
                format!("{name} with all of its description"),
                request.with_uncut_description(own, self.uncut?),
            ),
            Probe::Parameters => {
                return Some(required(own))
                    .filter(|names| !names.is_empty())
                    .map(|names| self.without_parameters(own, &names));
            }
            Probe::Instructions if !request.instructions().is_empty() => {
                ("a plain system prompt".into(), request.with_plain_instructions())
            }
            Probe::Places => {
                let rival = rival.filter(|rival| rival.list() == own.list())?;
                let mut order = self.list_of(own);
                let place = |item| order.iter().position(|other| std::ptr::eq(*other, item));
                let (ours, theirs) = (place(own)?, place(rival)?);
                order.swap(ours, theirs);
                let change = format!("{name} and {} in each other's places", self.name(rival));
                return Some(Experiment {
                    table: Table::Orders,
                    ..probing(change, request.with_order(&order))
                });
            }
            Probe::RivalSilent => {
                let rival = rival.filter(|rival| !about(rival).is_empty())?;
                (
                    format!("{} with no description", self.name(rival)),
                    request.with_uncut_description(rival, ""),
                )
            }
            Probe::RivalRenamed => return renamed(rival?),
            Probe::ExpectedRenamed => return renamed(own),
            Probe::NewWording => {
                let wording = format!(
                    "{} Use it for requests like this: {}",
                    about(own),
                    text::clip(&text::squeeze(&request.query), 300)
                );
                (
                    format!("{name} says that it is for this request"),
                    request.with_uncut_description(own, &wording),
                )
            }
            Probe::Swapped => {
                let rival = rival?;
                let other = |item: &Offered| {
                    [(own, rival), (rival, own)]
                        .into_iter()
                        .find(|(one, _)| std::ptr::eq(*one, item))
                        .map(|(_, other)| about(other))
                };
                (
                    format!("{name} and {} with each other's descriptions", self.name(rival)),
                    request.with_descriptions(other),
                )
            }
            Probe::RivalGone => {
                (format!("{} not offered", self.name(rival?)), request.without(rival?))
            }
            Probe::Instructions | Probe::Orders | Probe::Sentences => return None,
        };
        Some(probing(change, varied))
    }

    fn without_parameters(&self, item: &Offered, names: &[String]) -> Experiment {
        let change = format!("{} does not need `{}`", self.name(item), names.join("` or `"));
        probing(change, self.request.without_parameters(item, names))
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
        let member = self.expected.or(self.winner).or(self.request.offer.first());
        let reversed = member.map(|member| {
            ("reversed".to_owned(), self.list_of(member).into_iter().rev().collect())
        });
        let orders = [
            reversed,
            self.expected.map(|item| moved(item, false)),
            self.winner.map(|item| moved(item, true)),
        ];
        let differs = |(_, order): &(String, Vec<&Offered>)| {
            order.iter().zip(self.list_of(order[0])).any(|(new, old)| !std::ptr::eq(*new, old))
        };
        let experiment = |(change, order): (String, Vec<_>)| Experiment {
            table: Table::Orders,
            ..probing(change, self.request.with_order(&order))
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
            Experiment {
                skill: Some(self.name(item)),
                table: Table::Sentences,
                ..probing(all[index].trim().to_owned(), request)
            }
        };
        (0..all.len().min(MOST_PARTS)).map(without).collect()
    }
}

fn probing(change: String, request: Recorded) -> Experiment {
    Experiment { change, skill: None, request, table: Table::Probes, stand_in: None }
}
