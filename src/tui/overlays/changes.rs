//! How one model request differs from the one before.

use std::time::Duration;

use serde_json::Value;

use crate::recording::{Offered, Recorded};
use crate::support::text::clip;
use crate::trace::ModelRequest;

/// The screen waits for the diff, so after this long it settles for a coarser one.
const PATIENCE: Duration = Duration::from_millis(100);

/// Returns a line about the skills that were added or removed, and a diff of the two requests.
pub fn between(before: &ModelRequest, after: &ModelRequest) -> (String, String) {
    let [(old_text, old), (new_text, new)] = [before, after].map(|request| {
        let body = request.body.to_value();
        (outline(&body), Recorded::new(request.protocol, body, ""))
    });
    let diff = similar::TextDiff::configure().timeout(PATIENCE).diff_lines(&old_text, &new_text);
    (offer_change(&old, &new), diff.unified_diff().context_radius(2).to_string())
}

/// Indented JSON with its texts broken into their lines, so that one changed line of a prompt shows alone.
fn outline(body: &Value) -> String {
    let pretty = format!("{body:#}\n").replace(",\n", "\n");
    let parts: Vec<_> = pretty.split("\\\\").map(|part| part.replace("\\n", "\n")).collect();
    parts.join("\\\\")
}

fn offer_change(old: &Recorded, new: &Recorded) -> String {
    let names = |verb: &str, of: &Recorded, test: &dyn Fn(&Offered) -> bool| {
        let found: Vec<_> =
            of.offer.iter().filter(|item| test(item)).map(|item| item.name.as_str()).collect();
        (!found.is_empty()).then(|| format!("{verb} {}.", clip(&found.join(", "), 300)))
    };
    let is_reworded = |item: &Offered| {
        old.find(&item.name).is_some_and(|was| was.description != item.description)
    };
    let changes = [
        names("Now offered:", new, &|item| old.find(&item.name).is_none()),
        names("No longer offered:", old, &|item| new.find(&item.name).is_none()),
        names("Reworded:", new, &is_reworded),
    ];
    changes
        .into_iter()
        .flatten()
        .reduce(|a, b| format!("{a} {b}"))
        .unwrap_or("The same tools and skills are offered.".into())
}
