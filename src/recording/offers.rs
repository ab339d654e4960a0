//! What each request of a conversation offered, without reading its whole history again each time.

use std::sync::Arc;

use serde_json::Value;

use super::hosts::RULES;
use super::offer::{self, Offered};
use super::request::Recorded;
use super::steps::{BodyChange, RecordedStep, Recording};
use super::typed;
use crate::wire::{HistoryEntry, Protocol, entries};

/// Follows a conversation's requests, in order.
#[derive(Default)]
pub(super) struct Offers {
    /// The last request, less the later messages that do not bear on its offer.
    abridged: Option<Arc<Recorded>>,
    /// What bore on it in the last message that did. A host may say the same in every turn.
    last_news: Vec<String>,
}

/// The parts of a message that can change what is on offer.
fn news_in(protocol: Protocol, message: &Value) -> Vec<String> {
    let mut decoded =
        protocol.decode(&Value::from_iter([(protocol.history_field(), [message.clone()])]));
    let mut news: Vec<_> = offer::offer_in(&decoded)
        .iter()
        .map(|item| format!("{} {:?}", item.name, item.description))
        .collect();
    let rules = &RULES.deferral;
    for entry in decoded.entries.drain(..) {
        let text = match entry {
            HistoryEntry::System(passage) => passage.text,
            HistoryEntry::User(passage) if typed::is_injected(&passage.text) => passage.text,
            _ => continue,
        };
        if [&rules.tools, &rules.withdrawn, &rules.namespaces]
            .iter()
            .any(|rule| rule.is_match(&text))
        {
            news.push(text);
        }
    }
    references_in(&message["content"], &mut news);
    news.extend(entries(&message["tools"]).iter().map(Value::to_string));
    news
}

/// The deferred tools that a search has found.
fn references_in(value: &Value, names: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| references_in(item, names)),
        Value::Object(_) if value["type"] == "tool_reference" => names.push(value.to_string()),
        Value::Object(fields) => fields.values().for_each(|field| references_in(field, names)),
        _ => {}
    }
}

impl Offers {
    pub fn take(&mut self, step: &RecordedStep, change: &BodyChange) -> Arc<Recorded> {
        let protocol = step.request.protocol;
        let body = match (change, &self.abridged) {
            (BodyChange::Added(added), Some(earlier)) => {
                let mut kept = Vec::new();
                for message in added {
                    let news = news_in(protocol, message);
                    if !news.is_empty() && news != self.last_news {
                        kept.push(message.clone());
                        self.last_news = news;
                    }
                }
                if kept.is_empty() {
                    return earlier.clone();
                }
                let mut body = earlier.body.clone();
                if let Some(Value::Array(history)) = body.get_mut(protocol.history_field()) {
                    history.extend(kept);
                }
                body
            }
            (BodyChange::Added(_), None) => step.body(),
            (BodyChange::Whole(body), _) => {
                self.last_news.clear();
                body.clone()
            }
        };
        let mut request = step.recorded_as(body);
        if let Some(earlier) = &self.abridged {
            let can_be_lost = |item: &Offered| item.host().is_some_and(|host| host.lost.is_some());
            let known = earlier.offer.iter().chain(&earlier.lost);
            let lost = known.filter(|item| can_be_lost(item) && request.find(&item.name).is_none());
            request.lost = lost.cloned().collect();
        }
        self.abridged.insert(Arc::new(request)).clone()
    }
}

impl Recording {
    /// A step's whole request, which also knows what a compaction before it dropped.
    pub fn request_of(&self, step: &RecordedStep) -> Recorded {
        let offer = self.offers().find(|(other, _)| other.number == step.number);
        Recorded {
            lost: offer.map(|(_, offer)| offer.lost.clone()).unwrap_or_default(),
            ..step.recorded()
        }
    }

    /// Each step, with a request that offers what it did. That request may lack most of the
    /// history, so it is not for sending. It stays the same one while the offer does not change.
    pub fn offers(&self) -> impl Iterator<Item = (&RecordedStep, Arc<Recorded>)> {
        let (mut offers, mut earlier) = (Offers::default(), None);
        self.steps.iter().map(move |step| {
            let change = step.change_since(earlier.replace(step));
            (step, offers.take(step, &change))
        })
    }
}
