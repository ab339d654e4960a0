//! A skill's contract in words, for `skills show` and the library view.

use super::{Library, Run, Skill, Source, invocation};
use crate::support::text;

impl Skill {
    pub fn facts(&self, library: &Library) -> Vec<(&'static str, String)> {
        let effect = match (self.is_write(), self.sensitive) {
            (true, true) => "write, confirmed first",
            (true, false) => "write, not confirmed",
            (false, true) => "read, confirmed first",
            (false, false) => "read",
        };
        let rate = self
            .rate_limit
            .map(|limit| format!(", {} calls in {} s", limit.calls, limit.period.as_secs()))
            .unwrap_or_default();
        let copies = self.mirrors.iter().filter(|mirror| mirror.path != self.path);
        let copies: Vec<_> = copies.map(|mirror| mirror.path.display().to_string()).collect();
        let is_command = matches!(self.run, Run::Command { .. });
        let mut unread = invocation::UNREAD.to_vec();
        unread.extend((!is_command).then_some("sandbox"));
        unread.retain(|key| matches!(&self.source, Source::Manifest { keys, .. } if keys.iter().any(|own| own == key)));
        let facts = [
            ("state", library.withheld(self).map(ToString::to_string).unwrap_or_default()),
            (
                "sent as",
                if self.wire_name == self.name { String::new() } else { self.wire_name.clone() },
            ),
            ("effect", effect.to_owned()),
            (
                "runs",
                format!(
                    "{}, time-out {}, {} retries{rate}",
                    self.run.kind(),
                    text::duration(self.timeout.as_millis() as u64),
                    self.retries
                ),
            ),
            (
                "may touch",
                if self.confinement.starts_a_program {
                    self.confinement.stated().describe()
                } else {
                    String::new()
                },
            ),
            ("cost", format!("about {} tokens in every request that offers it", self.token_cost())),
            ("requires", self.requires.join(", ")),
            ("version", self.version.clone().unwrap_or_default()),
            ("owner", self.owner.clone().unwrap_or_default()),
            ("domain", self.domain.clone()),
            ("tags", self.tags.join(", ")),
            (
                "file",
                format!(
                    "{}{}",
                    self.path.display(),
                    if self.path.exists() { "" } else { " (unpacks when it is edited)" }
                ),
            ),
            ("copies", copies.join(", ")),
            ("not honoured", unread.join(", ")),
            ("server says", text::squeeze(self.server_instructions.as_deref().unwrap_or_default())),
        ];
        facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }
}
