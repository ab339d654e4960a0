//! The help page: the commands by group, and the keys.

use super::pager::Pager;
use super::pages::section;
use crate::tui::keys::{self, Binding, CommandGroup, Scope};
use crate::tui::widgets::text::{self, Row, plain, span};
use crate::tui::widgets::theme::Theme;

const COMMAND_WIDTH: usize = 20;
const KEY_WIDTH: usize = 8;
const NARROWEST_FOR_TWO_COLUMNS: usize = 150;

/// The keys of the view that is open, `in_view`, come first. No other view's keys are listed.
pub fn help(in_view: &'static [Scope], theme: Theme) -> Pager {
    Pager::laid_out("Help", move |width| {
        let columns = if width >= NARROWEST_FOR_TWO_COLUMNS { 2 } else { 1 };
        let width = (width + 3) / columns - 3;
        let entry = |binding: &Binding| {
            let (name, indent) = match binding.group {
                Some(_) => (
                    format!("{:COMMAND_WIDTH$}{:KEY_WIDTH$}", binding.command, binding.key_names()),
                    COMMAND_WIDTH + KEY_WIDTH,
                ),
                None => (format!("{:COMMAND_WIDTH$}", binding.key_names()), COMMAND_WIDTH),
            };
            text::wrap(vec![span(name, theme.accent), plain(binding.help)], width, indent)
        };
        let list_keys = |rows: &mut Vec<Row>, scopes: &[Scope]| {
            for scope in scopes {
                let keys = scope.bindings().filter(|binding| binding.group.is_none());
                section(rows, scope.title(), keys.flat_map(entry), &theme);
            }
        };
        let mut rows = Vec::new();
        list_keys(&mut rows, in_view);
        for group in Vec::from_iter(keys::commands()).chunk_by(|a, b| a.group == b.group) {
            let title = group[0].group.map_or("", CommandGroup::title);
            section(&mut rows, title, group.iter().copied().flat_map(entry), &theme);
        }
        list_keys(&mut rows, &[Scope::Global, Scope::Input, Scope::Pane]);
        let gaps = (0..rows.len()).filter(|at| columns == 2 && rows[*at].width() == 0);
        match gaps.min_by_key(|at| at.abs_diff(rows.len() / 2)) {
            Some(gap) => text::beside(&rows[..gap], &rows[gap + 1..], width, &theme),
            None => rows,
        }
    })
}
