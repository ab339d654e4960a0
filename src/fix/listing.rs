//! Reads what a writer gave, without the wrapping that models add whatever they are told.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::text;
use crate::wire::{Reply, Stop};

/// The entries of a list, which may be numbered, quoted, introduced, or JSON.
pub fn entries(reply: &Reply) -> Vec<String> {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"^(?:[-*•]\s+|\d+[.)]\s+|\d+[、．]\s*)?(?:(?i:user|message|用户) ?\d*[:：]\s*)?",
        )
    });
    let lines = reply.text.lines().map(str::trim);
    let mut lines: Vec<_> =
        lines.filter(|line| !line.is_empty() && !line.starts_with("```")).collect();
    if let Ok(listed) = serde_json::from_str::<Vec<String>>(&lines.concat()) {
        return listed
            .iter()
            .map(|query| text::squeeze(query))
            .filter(|query| !query.is_empty())
            .collect();
    }
    lines.truncate(lines.len().saturating_sub(usize::from(reply.stop() == Stop::Length)));
    let marked = |line: &str| MARKER.find(line).map_or(0, |marker| marker.end());
    let is_list = lines.iter().any(|line| marked(line) > 0);
    let entries = lines.into_iter().filter(|line| !is_list || marked(line) > 0);
    entries
        .map(|line| unquoted(&line[marked(line)..]))
        .filter(|query| query.contains(char::is_alphanumeric) && !query.ends_with([':', '：']))
        .map(str::to_owned)
        .collect()
}

/// One text, on one line, which may be quoted or come under a heading such as `get_order:`.
pub fn description(reply: &Reply, name: &str) -> String {
    let name = regex::escape(name);
    let heading =
        format!(r"(?i)^[`*]*(?:{name}(\([^)]*\))?|(?:new )?description)[`*]*\s*[:：][`*]*");
    text::squeeze(unquoted(
        text::pattern(&heading).replace(unquoted(without_chatter(&reply.text)), "").trim(),
    ))
}

/// Returns the content of a code fence, or the paragraph after an introduction that ends in a
/// colon.
fn without_chatter(text: &str) -> &str {
    let fenced = text.split("```").nth(1).filter(|_| text.matches("```").count() == 2);
    if let Some((_language, inside)) = fenced.and_then(|block| block.split_once('\n')) {
        return inside.trim();
    }
    match text.split_once('\n') {
        Some((first, rest))
            if first.trim_end().ends_with([':', '：']) && !rest.trim_start().starts_with('-') =>
        {
            rest.trim().split("\n\n").next().unwrap_or_default()
        }
        _ => text,
    }
}

fn unquoted(text: &str) -> &str {
    let pairs = [("```", "```"), ("\"", "\""), ("“", "”"), ("「", "」"), ("**", "**")];
    let inside = |(open, close): (&str, &str)| {
        text.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(close))
    };
    pairs.into_iter().find_map(inside).unwrap_or(text).trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chatter_is_no_part_of_a_description() {
        for text in
            ["Sure! Here it is:\n\n\"Finds it.\"\n\nAnything else?", "```text\nFinds it.\n```"]
        {
            assert_eq!(
                description(&Reply { text: text.into(), ..Reply::default() }, "a"),
                "Finds it."
            );
        }
    }

    #[test]
    fn a_heading_is_no_part_of_a_description() {
        for heading in
            ["", "Get_order: ", "get_order(order): ", "**get_order(a, b)**：", "New description:\n"]
        {
            let reply = Reply { text: format!("{heading}Finds it: fast."), ..Reply::default() };
            assert_eq!(description(&reply, "get_order"), "Finds it: fast.");
        }
    }
}
