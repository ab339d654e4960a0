//! Whether a message says that a skill should have been used. A name alone says nothing: it may
//! be in a path, in pasted output, in a question about the skill, or in the next task.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::{terms, text};

/// A correction comes at once. What follows this many characters is mostly pasted.
const OPENING: usize = 600;

struct Patterns {
    /// These two match what stands just before the name.
    use_it: Regex,
    avoid_it: Regex,
    why_not: Regex,
    /// This matches what follows the name.
    was_meant: Regex,
    /// The name ends the request, so it is about the task before.
    nothing_new: Regex,
    complaint: Regex,
    next_task: Regex,
    /// It is about later work, or is glad that the skill was left alone.
    no_regret: Regex,
    regret: Regex,
    acknowledgement: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let article = r#"(?: (?:the|my|our|your|a|an|that))?(?: skill)? ?[`'"“*]*[/$]?$"#;
    let verb = "use[ds]?|using|run|ran|invoked?|load(?:ed)?|try|tried|call(?:ed)?|pick(?:ed)?|trigger(?:ed)?|appl(?:y|ied)|follow(?:ed)?";
    let has = "there(?: is|'s)|(?:we|you|i) have|that(?: is|'s) what|job for|meant|wanted|forgot(?: about)?|ignored|missed|skipped|with";
    Patterns {
        use_it: text::pattern(&format!(r"(?:\b(?:{verb}|{has})|用){article}")),
        avoid_it: text::pattern(&format!(
            r"(?:\b(?:don't|dont|do not|never|shouldn't|should not|needn't|not need to|n't need to|no need to|not to|stop|without|instead of|rather than|why did you|how (?:do|can|would) (?:i|you|we)|when (?:do|should) (?:i|you|we))(?: have| ever)?(?: (?:{verb}))?|\b(?:problem|issue|bug|wrong|fault|error)\b[^.]{{0,20}}\bwith|(?:不要|别|不该|不应该|无需|不需要|怎么|为什么)[使调]?用){article}"
        )),
        why_not: text::pattern(r"\bwhy (?:don't|dont) you\b"),
        was_meant: text::pattern(
            r"^(?:skill )?(?:(?:is|was|exists) (?:there |made |meant )?for (?:exactly )?(?:this|that)|should(?:'ve| have)|(?:didn't|did not) (?:trigger|fire|load|run)|(?:was not|wasn't) used)",
        ),
        nothing_new: text::pattern(
            r"^(?:skill|技能)?(?:[ ,]*(?:please|instead|here|first|again|(?:for|on|to do|and redo) (?:this|that|it)(?: one)?))*[\s.!?。！？]*$",
        ),
        complaint: text::pattern(
            r"^(?:no|nope|wait|stop|wrong|hold on)\b|\b(?:should(?:'ve| have)|(?:why )?(?:didn't|did not|aren't|haven't) you|why not|you (?:didn't|did not|forgot|ignored|missed|skipped)|supposed to|instead|next time|i (?:said|meant|asked|told you|wanted)|not what i|(?:that's|that is) wrong|by hand|manually)\b|不对|应该|为什么[不没]|怎么[不没]",
        ),
        next_task: text::pattern(
            r"^(?:thanks|thank you|great|good|perfect|nice|looks good)\b|\b(?:now|next,|then|also|afterwards|later|tomorrow)(?:\W|$)|现在|接下来|然后|谢谢",
        ),
        no_regret: text::pattern(
            r"^next[,:]|\b(?:tomorrow|later|afterwards|good thing|glad|thanks for not)\b|接下来|明天|幸好|还好",
        ),
        regret: text::pattern(
            r"\b(?:should(?:'ve| have)|why (?:didn't|did not)|you (?:forgot|ignored|missed|skipped)|supposed to)\b|本来?应该|为什么[不没]|怎么[不没]",
        ),
        acknowledgement: text::pattern(
            r"^(?:\W|\b(?:hi|hello|hey|yes|yep|y|no|ok|okay|sure|thanks|thank you|great|good|perfect|nice|looks good|lgtm|done|continue|go on|go ahead|proceed|please)\b|好的?|谢谢|继续)*$",
        ),
    }
});

/// A message as it is searched for names.
pub struct SearchText(String);

impl SearchText {
    pub fn of(typed: &str) -> Self {
        let opening = text::clip(typed, OPENING).to_lowercase().replace('’', "'");
        let outside_code = opening.split("```").step_by(2).flat_map(str::lines);
        let own = outside_code.filter(|line| !line.trim_start().starts_with('>'));
        Self(own.map(text::squeeze).collect::<Vec<_>>().join("\n").trim().to_owned())
    }

    /// Whether it asks for nothing that a skill could do.
    pub fn is_acknowledgement(&self) -> bool {
        PATTERNS.acknowledgement.is_match(&self.0)
    }

    /// Whether it says that `skill` should have answered the request before it.
    pub fn corrects(&self, request: &str, skill: &str) -> bool {
        let full = skill.to_lowercase();
        let bare = full.rsplit(':').next().unwrap_or_default();
        let spaced = bare.replace(['-', '_'], " ");
        [&full, bare, &spaced].into_iter().filter(|name| !name.is_empty()).any(|name| {
            let mut places = self.0.match_indices(name);
            places.any(|(at, _)| self.corrects_at(at, name, request))
        })
    }

    fn corrects_at(&self, at: usize, name: &str, request: &str) -> bool {
        let (before, after) = (&self.0[..at], &self.0[at + name.len()..]);
        if is_inside_a_word_or_path(before, after) {
            return false;
        }
        let after = after.trim_start_matches(['`', '\'', '"', '”', '*', ' ']);
        // A plain word, such as `deploy`, must be marked as a skill's name.
        let is_marked = name.contains(['-', '_', ':'])
            || before.ends_with(['/', '$'])
            || before.trim_end_matches(['`', ' ']).ends_with("skill")
            || after.starts_with("skill")
            || after.starts_with("技能");
        let patterns = &*PATTERNS;
        if !is_marked || patterns.avoid_it.is_match(before) && !patterns.why_not.is_match(before) {
            return false;
        }
        if patterns.was_meant.is_match(after) {
            return true;
        }
        let has_no_regret =
            patterns.no_regret.is_match(&self.0) && !patterns.regret.is_match(&self.0);
        if has_no_regret || !patterns.use_it.is_match(before) {
            return false;
        }
        let is_about_the_same =
            || patterns.nothing_new.is_match(after) || overlap(request, after, name) > 1;
        patterns.complaint.is_match(&self.0)
            || !patterns.next_task.is_match(&self.0) && is_about_the_same()
    }
}

fn is_inside_a_word_or_path(before: &str, after: &str) -> bool {
    let continues = |c: char| c.is_ascii_alphanumeric() || "-_\\/".contains(c);
    let before = before.strip_suffix('/').unwrap_or(before);
    let has_extension = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(continues));
    before.ends_with(|c| continues(c) || c == '.' || c == ':')
        || after.starts_with(continues)
        || has_extension
}

/// How many words two texts share, apart from those of `common`.
pub fn overlap(one: &str, other: &str, common: &str) -> usize {
    let words = |text: &str| {
        let mut words = HashSet::new();
        for token in terms::tokens(&text::clip(text, 4 * OPENING)) {
            terms::each_word(&token, |term, _| {
                words.insert(term);
            });
        }
        words
    };
    let common = words(&format!("{common} use skill"));
    words(one).intersection(&words(other)).filter(|word| !common.contains(word)).count()
}

#[cfg(test)]
mod tests {
    #[test]
    fn praise_later_work_and_a_fault_of_the_skill_are_no_corrections() {
        let corrects = |said| super::SearchText::of(said).corrects("Fix the nav", "deploy");
        for said in [
            "Next, ship it. Use the deploy skill instead of raw commands.",
            "接下来发布，应该用 deploy 技能",
            "No need for that. Tomorrow we will use the deploy skill",
            "Good thing you didn't use the deploy skill",
            "No, the problem is with the deploy skill itself",
            "你怎么用 deploy 技能了？不对",
        ] {
            assert!(!corrects(said), "{said}");
        }
        assert!(corrects("You should have used the deploy skill. I will check later."));
    }
}
