//! Writes a finding as Markdown, for a pull request. Users' text stays text, and no absolute path gets in.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use super::{files, secrets, text};

#[derive(Default)]
pub struct Markdown(String);

impl Markdown {
    pub fn heading(&mut self, heading: &str) {
        let level = if self.0.is_empty() { "##" } else { "###" };
        self.0 += &format!("{level} {}\n\n", escaped(heading));
    }

    pub fn paragraph(&mut self, paragraph: &str) {
        self.0 += &format!("{}\n\n", escaped(paragraph));
    }

    pub fn quote(&mut self, quoted: &str) {
        self.0 += &format!("> {}\n\n", escaped(quoted));
    }

    pub fn list(&mut self, items: impl IntoIterator<Item = String>) {
        self.block(items.into_iter().map(|item| format!("- {}", escaped(&item))));
    }

    /// The first row has the columns' titles.
    pub fn table(&mut self, rows: impl IntoIterator<Item = Vec<String>>) {
        let mut lines = Vec::new();
        for row in rows {
            let cells: Vec<_> = row.iter().map(|cell| escaped(cell)).collect();
            lines.push(format!("| {} |", cells.join(" | ")));
            if lines.len() == 1 {
                lines.push(format!("|{}", " --- |".repeat(cells.len())));
            }
        }
        self.block(lines);
    }

    pub fn code(&mut self, language: &str, code: &str) {
        let code = publishable(code.trim_end());
        let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or_default();
        let fence = "`".repeat(3.max(longest + 1));
        self.0 += &format!("{fence}{language}\n{code}\n{fence}\n\n");
    }

    fn block(&mut self, lines: impl IntoIterator<Item = String>) {
        let block: String = lines.into_iter().map(|line| line + "\n").collect();
        if !block.is_empty() {
            self.0 += &(block + "\n");
        }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_input = ["jsonl", "json", "yaml", "yml", "csv", "tsv", "toml"]
            .contains(&extension.as_str())
            || path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
        ensure!(
            !(is_input && path.exists()),
            "--markdown would overwrite {}: name a file such as report.md",
            path.display()
        );
        files::replace(path, format!("{}\n", self.0.trim_end()))
    }
}

/// An absolute path names a person's account and projects, so only its last part stays. It is told
/// from a route such as `/api/refunds` by its first folder, or by a file's name at its end.
fn publishable(said: &str) -> String {
    static FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
        let (before, part) = (r"(^|[^A-Za-z0-9_./\\:-]|file://|: ?)", r#"[^\s/\\"'`]+"#);
        let roots = "home|Users|root|tmp|var|private|mnt|media|Volumes|opt|srv|etc|usr|data|app|work|workspaces?|builds?|github";
        text::pattern(&format!(
            r"{before}(?:(?:[A-Za-z]:|/(?:{roots}))(?:[/\\]{part})*[/\\]|(?:/{part}){{2,}}/(?<file>{part}\.[A-Za-z]))"
        ))
    });
    let said = secrets::redact(said);
    text::visible(&FOLDERS.replace_all(&said, "$1…/$file")).into_owned()
}

/// On one line, with nothing that Markdown or a forge would act on.
fn escaped(said: &str) -> String {
    let line: Vec<_> = text::squeeze(&publishable(said)).chars().collect();
    let mut written = String::new();
    for (at, c) in line.iter().enumerate() {
        let is_letter = |at: usize| line.get(at).is_some_and(|c| c.is_alphanumeric());
        match c {
            '_' if at > 0 && is_letter(at - 1) && is_letter(at + 1) => written.push('_'),
            '<' => written += "&lt;",
            '&' => written += "&amp;",
            // A mention would notify someone.
            '@' if at == 0 || !is_letter(at - 1) => written += "@&#8203;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => {
                written.extend(['\\', *c])
            }
            '>' | '-' | '+' | '=' if at == 0 => written.extend(['\\', *c]),
            _ => written.push(*c),
        }
    }
    written
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text_and_loses_its_folders() {
        for (said, written) in [
            ("get_order | <b>*now*</b>\n# x", r"get_order \| &lt;b>\*now\*&lt;/b> \# x"),
            (r"Read /home/mia/shop/a.md and C:\Users\mia\b.md", "Read …/a.md and …/b.md"),
            (
                "Calls /api/v1/refunds for 退款/退货/换货",
                "Calls /api/v1/refunds for 退款/退货/换货",
            ),
            ("See /scratch/mia/notes.md", "See …/notes.md"),
            (
                "/brew-tea at https://example.com/a/b, src/a/b.rs",
                "/brew-tea at https://example.com/a/b, src/a/b.rs",
            ),
        ] {
            assert_eq!(super::escaped(said), written);
        }
    }
}
