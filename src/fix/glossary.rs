//! What people want of skills whose authors wrote only a few words.
//!
//! Given so little, a small writer echoes it, and such requests rarely fail. Asked about one name,
//! it takes `report_card_lost` for a school's. So it first explains the neighbours side by side.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;
use tokio::sync::OnceCell;

use super::lessons;
use super::writer::{Writer, purpose};
use crate::skill::Skill;
use crate::support::text;

/// As many lines as fit a short reply.
pub const SKILLS_AT_ONCE: usize = 8;

pub struct Glossary {
    task: String,
    answer: OnceCell<String>,
}

pub fn spoken(name: &str) -> String {
    name.replace(['_', '-', '.'], " ")
}

impl Glossary {
    pub fn of(skills: &[Arc<Skill>]) -> Self {
        let entry = |skill: &Arc<Skill>| {
            format!("- {}: {}\n", spoken(&skill.name), text::clip(&purpose(skill), 200))
        };
        let entries: String = skills.iter().map(entry).collect();
        Self { task: lessons::glossary_task(&entries), answer: OnceCell::new() }
    }

    /// The library's field and language, and the skill's own line. The writer is asked only once.
    pub async fn explain(&self, skill: &Skill, writer: &Writer) -> Result<Option<String>> {
        let ask = async || {
            anyhow::Ok(writer.ask(&[lessons::of_a_glossary()], self.task.clone()).await?.text)
        };
        Ok(entry_in(self.answer.get_or_try_init(ask).await?, &skill.name))
    }
}

fn entry_in(answer: &str, name: &str) -> Option<String> {
    static TOPIC: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\s*\[[^\]]*\]"));
    let bare = |name: &str| {
        let name = name.trim_start_matches(|c: char| !c.is_alphabetic());
        name.to_lowercase().matches(char::is_alphanumeric).collect::<String>()
    };
    let mut lines = answer.lines().filter_map(|line| line.split_once([':', '：']));
    let (_, wish) = lines.find(|(heading, _)| bare(heading) == bare(name))?;
    let wish = TOPIC.replace(wish, "");
    let wish = Some(wish.trim_matches(['*', ' '])).filter(|wish| !wish.is_empty())?;
    let wish = without_shared_clauses(wish, answer);
    let field = answer.lines().find(|line| line.contains("Business")).unwrap_or_default();
    Some(text::clip(format!("{field}\n{wish}").trim(), 400))
}

/// Drafts from a clause that two skills share would contradict each other. The first is the sentence.
fn without_shared_clauses(wish: &str, glossary: &str) -> String {
    let is_own = |clause: &&str| {
        let words = clause.trim_start_matches("and ").trim_start_matches("or ");
        glossary.matches(words).count() < 2
    };
    let mut clauses = wish.trim_end_matches('.').split(", ");
    let kept = Vec::from_iter(clauses.next().into_iter().chain(clauses.filter(is_own)));
    format!("{}.", kept.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clause_that_two_skills_share_is_left_to_neither() {
        let answer = "- order: Its goods, its price, and its date.\n- parcel: Its place, its date.";
        assert_eq!(entry_in(answer, "order").unwrap(), "Its goods, its price.");
        assert_eq!(entry_in(answer, "parcel").unwrap(), "Its place.");
    }

    #[test]
    fn the_topic_is_left_out_wherever_it_stands() {
        for line in ["[goods] A late parcel.", "A late [goods] parcel.", "A late parcel. [goods]"] {
            assert_eq!(entry_in(&format!("- order: {line}"), "order").unwrap(), "A late parcel.");
        }
    }

    #[test]
    fn a_skills_line_is_found_however_it_is_marked() {
        for heading in
            ["- get order: [goods]", "2. **Get order**:", "* `get_order`：", "**get order:**"]
        {
            let answer =
                format!("Business: shops.\n- get order id: A number.\n{heading} A parcel.");
            assert_eq!(entry_in(&answer, "get_order").unwrap(), "Business: shops.\nA parcel.");
            assert_eq!(entry_in(&answer, "order"), None);
        }
    }
}
