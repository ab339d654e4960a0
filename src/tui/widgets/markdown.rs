//! Markdown as styled rows. It copes with text that is still arriving.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::text::{self, Row, plain, span};
use super::theme::Theme;

#[derive(Default)]
struct Writer {
    rows: Vec<Row>,
    pending: Vec<Span<'static>>,
    styles: Vec<Style>,
    /// For each open list, its next number if it is numbered.
    lists: Vec<Option<u64>>,
    bullet: Option<String>,
    quotes: usize,
    links: Vec<String>,
    table: Option<Vec<Vec<String>>>,
}

pub fn render(source: &str, width: usize, theme: &Theme) -> Vec<Row> {
    let mut writer = Writer::default();
    for event in Parser::new_ext(
        source,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS,
    ) {
        match event {
            Event::Start(tag) => writer.open(tag, width, theme),
            Event::End(tag) => writer.close(tag, width, theme),
            Event::Code(code) => writer.write(&code, theme.code),
            Event::Text(content) | Event::Html(content) | Event::InlineHtml(content) => {
                writer.write(&content, Style::new())
            }
            Event::SoftBreak | Event::HardBreak => writer.write("\n", Style::new()),
            Event::TaskListMarker(done) => {
                writer.write(if done { "[x] " } else { "[ ] " }, theme.dim)
            }
            Event::Rule => writer.rows.push(text::row("─".repeat(width), theme.border)),
            _ => {}
        }
    }
    writer.flush(width, theme);
    writer.rows
}

impl Writer {
    fn write(&mut self, content: &str, style: Style) {
        match self.table.as_mut().and_then(|rows| rows.last_mut()?.last_mut()) {
            Some(cell) => cell.push_str(content),
            None => self.pending.push(span(
                content,
                self.styles.iter().fold(Style::new(), |all, one| all.patch(*one)).patch(style),
            )),
        }
    }

    fn flush(&mut self, width: usize, theme: &Theme) {
        let Some(last) = self.pending.last_mut() else { return };
        last.content = last.content.trim_end_matches('\n').to_owned().into();
        let (bullet, depth) = (self.bullet.take(), self.lists.len().min(8));
        let margin =
            format!("{}{}", "│ ".repeat(self.quotes.min(4)), "  ".repeat(depth.saturating_sub(1)));
        let gap = bullet.as_ref().map_or(depth.min(1) * 2, |bullet| bullet.chars().count());
        let rows = text::wrap(
            std::mem::take(&mut self.pending),
            width.saturating_sub(margin.chars().count() + gap),
            0,
        );
        for (index, row) in rows.into_iter().enumerate() {
            let lead = bullet.clone().filter(|_| index == 0).unwrap_or(" ".repeat(gap));
            self.rows.push(
                [span(format!("{margin}{lead}"), theme.dim)].into_iter().chain(row.spans).collect(),
            );
        }
    }

    fn open(&mut self, tag: Tag, width: usize, theme: &Theme) {
        if matches!(
            tag,
            Tag::Paragraph
                | Tag::Heading { .. }
                | Tag::CodeBlock(_)
                | Tag::HtmlBlock
                | Tag::List(_)
                | Tag::Table(_)
                | Tag::Item
        ) {
            self.flush(width, theme);
            if self.lists.is_empty() && !self.rows.is_empty() {
                self.rows.push(Row::default());
            }
        }
        self.styles.push(match &tag {
            Tag::Heading { .. } => theme.focus,
            Tag::Strong => Style::new().bold(),
            Tag::Emphasis => Style::new().italic(),
            Tag::Strikethrough => Style::new().crossed_out(),
            Tag::CodeBlock(_) => theme.code,
            _ => Style::new(),
        });
        match tag {
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self
                    .lists
                    .last_mut()
                    .and_then(Option::as_mut)
                    .map(|next| std::mem::replace(next, *next + 1));
                self.bullet = Some(number.map_or("• ".to_owned(), |number| format!("{number}. ")));
            }
            Tag::BlockQuote(_) => self.quotes += 1,
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string())
            }
            Tag::Table(_) => self.table = Some(Vec::new()),
            Tag::TableHead | Tag::TableRow => {
                self.table.iter_mut().for_each(|rows| rows.push(Vec::new()))
            }
            Tag::TableCell => self
                .table
                .iter_mut()
                .filter_map(|rows| rows.last_mut())
                .for_each(|cells| cells.push(String::new())),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd, width: usize, theme: &Theme) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph
            | TagEnd::Heading(_)
            | TagEnd::CodeBlock
            | TagEnd::HtmlBlock
            | TagEnd::Item => self.flush(width, theme),
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            TagEnd::Link | TagEnd::Image => {
                let target = self.links.pop().filter(|target| {
                    self.pending.last().is_none_or(|label| !target.ends_with(&*label.content))
                });
                target
                    .into_iter()
                    .for_each(|target| self.write(&format!(" ({target})"), theme.dim));
            }
            TagEnd::Table => match self.table.take().as_deref() {
                Some([header, body @ ..]) => {
                    self.rows.extend(text::table(header, body, width, theme))
                }
                _ => self.pending.push(plain("")),
            },
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn renders_the_usual_blocks() {
        let source = "# Rooms\nSee **this** [page](http://x.test).\n\n1. one long item that wraps\n   - inner\n\n| a | 房间 |\n|---|---|\n| 1 | A201 |\n\n> quoted\n\n```\nlet x;\n";
        let rows = super::render(source, 22, &Default::default());
        insta::assert_snapshot!(
            rows.iter()
                .map(|row| row.to_string().trim_end().to_owned())
                .collect::<Vec<_>>()
                .join("\n")
        );
    }
}
