//! Scrolling that lays out only what is on screen, so a long conversation costs no more than a short one.

use super::search;
use super::text::Row;
use crate::tui::keys::Action;

/// A position in a list of items of any height. By default it follows the end.
#[derive(Default)]
pub struct Feed {
    /// The item at the bottom edge, and how many of its rows are hidden below it.
    anchor: Option<(usize, isize)>,
    /// The item on each row of the last frame.
    pub shown: Vec<usize>,
    search: Search,
}

/// Rows exist only while a frame is drawn, so a search is requested first and carried out then.
#[derive(Default)]
enum Search {
    #[default]
    None,
    /// Holds the text to find, and the item and row above which to start.
    Asked(String, Option<(usize, usize)>),
    Found((usize, usize)),
    Missed,
}

impl Feed {
    pub fn is_following(&self) -> bool {
        self.anchor.is_none()
    }

    pub fn follow(&mut self) {
        (self.anchor, self.search) = (None, Search::None);
    }

    /// Goes to the newest match or, from one, to the match before.
    pub fn seek(&mut self, sought: &str) {
        let last = if let Search::Found(place) = self.search { Some(place) } else { None };
        self.search = Search::Asked(sought.to_owned(), last);
    }

    pub fn has_missed(&self) -> bool {
        matches!(self.search, Search::Missed)
    }

    fn find(&mut self, count: usize, height: usize, render: &mut impl FnMut(usize) -> Vec<Row>) {
        let Search::Asked(sought, above) = &self.search else { return };
        let mut last_above = |limit: (usize, usize)| {
            (0..count.min(limit.0 + 1)).rev().find_map(|item| {
                let rows = render(item);
                let is_match =
                    |row: &usize| (item, *row) < limit && search::starts_on(&rows, *row, sought);
                (0..rows.len()).rfind(is_match).map(|row| (item, row, rows.len()))
            })
        };
        let found = above.and_then(&mut last_above).or_else(|| last_above((count, 0)));
        self.search = found.map_or(Search::Missed, |(item, row, _)| Search::Found((item, row)));
        if let Some((item, row, rows)) = found {
            self.anchor = Some((item, rows as isize - 1 - (row + height / 2) as isize));
        }
    }

    /// A positive number scrolls down.
    pub fn scroll(&mut self, rows: isize) {
        let (item, hidden) =
            self.anchor.unwrap_or((self.shown.last().copied().unwrap_or_default(), 0));
        self.anchor = Some((item, hidden.saturating_sub(rows)));
    }

    pub fn reveal(&mut self, item: usize) {
        if !self.shown.contains(&item)
            || self.shown.first() == Some(&item)
            || self.shown.last() == Some(&item)
        {
            self.anchor = Some((item, 0));
        }
    }

    pub fn rows(
        &mut self,
        count: usize,
        height: usize,
        mut render: impl FnMut(usize) -> Vec<Row>,
    ) -> Vec<Row> {
        let Some(last) = count.checked_sub(1) else {
            *self = Self::default();
            return Vec::new();
        };
        self.find(count, height, &mut render);
        let (mut bottom, mut hidden) =
            self.anchor.filter(|(item, _)| *item <= last).unwrap_or((last, 0));
        while hidden < 0 && bottom < last {
            bottom += 1;
            hidden += render(bottom).len() as isize;
        }
        let mut rows = std::collections::VecDeque::new();
        let mut skip = hidden.max(0) as usize;
        let mut edge = None;
        for item in (0..=bottom).rev() {
            let own = render(item);
            let skipped = skip.min(own.len());
            skip -= skipped;
            if skipped < own.len() {
                edge.get_or_insert((item, skipped));
            }
            own.into_iter()
                .rev()
                .skip(skipped)
                .take(height - rows.len())
                .for_each(|row| rows.push_front((item, row)));
            if rows.len() == height {
                break;
            }
        }
        if rows.len() < height {
            // The top is in view, so fill from there.
            rows.clear();
            for item in 0..=last {
                let own = render(item);
                let room = height - rows.len();
                edge = Some((item, own.len().saturating_sub(room)));
                rows.extend(own.into_iter().take(room).map(|row| (item, row)));
                if rows.len() == height {
                    break;
                }
            }
        }
        let mut is_at_end = |(item, hidden): (usize, usize)| {
            hidden == 0 && (item + 1..=last).all(|later| render(later).is_empty())
        };
        self.anchor = edge
            .filter(|edge| self.anchor.is_some() && !is_at_end(*edge))
            .map(|(item, hidden)| (item, hidden as isize));
        let (shown, rows) = rows.into_iter().unzip();
        self.shown = shown;
        rows
    }
}

/// A window over rows that are already laid out, or a cursor in a list.
#[derive(Default)]
pub struct Window {
    pub offset: usize,
    height: usize,
}

impl Window {
    pub fn act(&mut self, action: Action) {
        self.offset = moved(self.offset, action, self.height);
    }

    pub fn rows(&mut self, rows: &[Row], height: usize) -> Vec<Row> {
        rows[self.range(rows.len(), height, None)].to_vec()
    }

    /// The entries to show, with `cursor` among them.
    pub fn range(
        &mut self,
        count: usize,
        height: usize,
        cursor: Option<usize>,
    ) -> std::ops::Range<usize> {
        self.height = height;
        if let Some(cursor) = cursor {
            self.offset = self.offset.min(cursor).max((cursor + 1).saturating_sub(height));
        }
        self.offset = self.offset.min(count.saturating_sub(height));
        self.offset..count.min(self.offset + height)
    }

    /// "12–40 of 90", or nothing where all of it shows.
    pub fn position(&self, count: usize) -> String {
        if count <= self.height {
            String::new()
        } else {
            format!("{}–{} of {count} ↕", self.offset + 1, self.offset + self.height)
        }
    }
}

/// Where a motion takes a position. The caller keeps it within its list.
pub fn moved(position: usize, action: Action, page: usize) -> usize {
    match action {
        Action::Up => position.saturating_sub(1),
        Action::Down => position.saturating_add(1),
        Action::PageUp => position.saturating_sub(page.max(2) - 1),
        Action::PageDown => position.saturating_add(page.max(2) - 1),
        Action::Home => 0,
        Action::End => usize::MAX / 2,
        _ => position,
    }
}
