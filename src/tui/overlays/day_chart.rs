//! One day as bars on a time line: a row for each room, and for each person.

use jiff::{SignedDuration, Timestamp};
use ratatui::style::Style;
use unicode_width::UnicodeWidthStr;

use crate::meeting::{Day, Meeting, MeetingStatus};
use crate::support::clock::Clock;
use crate::tui::widgets::text::{self, Row, plain, span};
use crate::tui::widgets::theme::Theme;

const WIDEST_LABEL: usize = 14;

pub fn look(meeting: &Meeting, theme: &Theme) -> (&'static str, Style) {
    match meeting.status {
        MeetingStatus::Planned => ("◇", theme.warning),
        _ if !meeting.is_booked() => ("░", theme.dim),
        _ => ("█", theme.success),
    }
}

pub struct Chart<'a> {
    day: &'a Day,
    cursor: Option<&'a Meeting>,
    theme: &'a Theme,
    opens: Timestamp,
    hours: usize,
    label_width: usize,
    cells_per_hour: usize,
}

impl<'a> Chart<'a> {
    pub fn new(
        day: &'a Day,
        cursor: Option<&'a Meeting>,
        clock: &Clock,
        width: usize,
        theme: &'a Theme,
    ) -> Self {
        let earliest =
            day.meetings.iter().map(|meeting| meeting.start).fold(day.opens, Timestamp::min);
        let closes =
            day.meetings.iter().map(|meeting| meeting.end).fold(day.closes, Timestamp::max);
        let opens = earliest - SignedDuration::from_mins(clock.local(earliest).minute().into());
        let hours = (closes.duration_since(opens).as_mins() as usize).div_ceil(60).max(1);
        let labels = day.rooms.iter().chain(day.people.iter().map(|(name, _)| name));
        let label_width =
            labels.map(|label| label.width() + 1).max().unwrap_or_default().min(WIDEST_LABEL);
        // Each half hour gets a whole number of cells, so that the bars line up with the times.
        let cells_per_hour = (width.saturating_sub(label_width) / hours / 2 * 2).max(2);
        Self { day, cursor, theme, opens, hours, label_width, cells_per_hour }
    }

    fn time_at(&self, cell: usize) -> Timestamp {
        self.opens + SignedDuration::from_secs((cell * 3600 / self.cells_per_hour) as i64)
    }

    pub fn scale(&self, clock: &Clock) -> Row {
        let (margin, step) = (self.label_width, self.cells_per_hour);
        let form = if step >= 6 { "%H:%M" } else { "%H" };
        let tick = |hour| {
            format!("{:step$}", clock.local(self.time_at(hour * step)).strftime(form).to_string())
        };
        text::row(
            format!("{:margin$}{}", "", (0..self.hours).map(tick).collect::<String>()),
            self.theme.dim,
        )
    }

    pub fn rooms(&self) -> Vec<Row> {
        self.day
            .rooms
            .iter()
            .map(|room| self.lane(room, room, |meeting| meeting.room == *room))
            .collect()
    }

    /// The user comes first, and then those in the meeting under the cursor, since a small screen shows few.
    pub fn people(&self) -> Vec<Row> {
        let mut people: Vec<_> = self.day.people.iter().enumerate().collect();
        people.sort_by_key(|(place, (_, address))| {
            *place > 0 && self.cursor.is_none_or(|meeting| !meeting.involves(address))
        });
        let lane = |(place, (name, address)): (usize, &(String, String))| {
            self.lane(name, address, |meeting| {
                meeting.involves(address) || place == 0 && meeting.is_booked()
            })
        };
        people.into_iter().map(lane).collect()
    }

    fn lane(&self, label: &str, owner: &str, belongs: impl Fn(&Meeting) -> bool) -> Row {
        let is_unknown = self.day.unreadable.iter().any(|(whose, _)| whose == owner);
        let (gap, gap_style) =
            if is_unknown { ("?", self.theme.warning) } else { ("·", self.theme.border) };
        let occupant = |cell: usize| {
            let (start, end) = (self.time_at(cell), self.time_at(cell + 1));
            let there = self
                .day
                .meetings
                .iter()
                .chain(&self.day.events)
                .filter(|meeting| belongs(meeting) && meeting.overlaps(start, end));
            there.min_by_key(|meeting| (Some(*meeting) != self.cursor, !meeting.is_booked()))
        };
        let cells: Vec<_> = (0..self.hours * self.cells_per_hour).map(occupant).collect();
        let mut row = text::pad(
            text::fit(plain(label), self.label_width.saturating_sub(1)),
            self.label_width,
        );
        for run in cells.chunk_by(|a, b| a == b) {
            let Some(meeting) = run[0] else {
                row.spans.push(span(gap.repeat(run.len()), gap_style));
                continue;
            };
            let style = match look(meeting, self.theme) {
                _ if Some(meeting) == self.cursor => self.theme.focus,
                (_, style) => style,
            };
            // The edge keeps neighbours apart, and is all that shows without colour.
            let edge = if meeting.status == MeetingStatus::Planned { "◇" } else { "▏" };
            let block = text::pad(plain(format!("{edge}{}", meeting.title)), run.len());
            row.spans.extend(block.spans.into_iter().map(|part| part.style(style.reversed())));
        }
        row
    }
}
