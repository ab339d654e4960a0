//! One day's rooms and people, with its bookings and the outbox.

use anyhow::Result;
use jiff::civil::Date;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::day_chart::{Chart, look};
use super::pages::section;
use super::{Overlay, Reaction};
use crate::meeting::{Day, Meeting, Notice};
use crate::session::Lookup;
use crate::support::clock;
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::frame::{inside, paint, window};
use crate::tui::widgets::scroll::{Window, moved};
use crate::tui::widgets::text::{self, Row, plain, row, span};

#[derive(Default)]
pub struct Calendar {
    /// Until the user chooses a day, the view follows the one that the assistant is working on.
    day: Option<Date>,
    /// The day and the revision that were last asked for.
    asked: Option<(Date, u64)>,
    awaited: Option<Lookup<Result<Day>>>,
    /// The old day stays on screen while the next one is read.
    found: Option<Lookup<Result<Day>>>,
    /// One of the day's meetings, in order of time.
    cursor: Option<usize>,
    window: Window,
}

impl Calendar {
    fn day(&self, view: &ViewState) -> Date {
        let clock = view.session.clock();
        let of_call = |arguments: &serde_json::Value| {
            arguments["date"]
                .as_str()
                .and_then(clock::read_date)
                .or_else(|| Some(clock.read(arguments["start_time"].as_str()?).ok()?.date()))
        };
        self.day
            .or_else(|| {
                view.live
                    .calls
                    .iter()
                    .rev()
                    .take(50)
                    .find_map(|call| of_call(call.arguments.as_ref()?))
            })
            .unwrap_or(clock.now().date())
    }
}

impl Overlay for Calendar {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Calendar, Scope::Motion]
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        match action {
            Action::Left => (self.day, self.cursor) = (Some(self.day(view).yesterday()?), None),
            Action::Right => (self.day, self.cursor) = (Some(self.day(view).tomorrow()?), None),
            Action::Up | Action::Down => {
                self.cursor = Some(self.cursor.map_or(0, |cursor| moved(cursor, action, 1)));
                self.window.offset = 0;
            }
            Action::Toggle => {
                view.shows_calendar_beside ^= true;
                return Ok(Reaction::Close);
            }
            Action::Back => return Ok(Reaction::Close),
            motion => self.window.act(motion),
        }
        Ok(Reaction::Stay)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let wanted @ (date, _) = (self.day(view), view.revision);
        if self.asked.replace(wanted) != Some(wanted) {
            self.awaited = Some(view.session.calendar(date));
        }
        self.found = self.awaited.take_if(|awaited| awaited.get().is_some()).or(self.found.take());
        let (size, theme) = (inside(area), &view.theme);
        let rows = match self.found.as_ref().and_then(Lookup::get) {
            None => vec![row("reading…", theme.dim)],
            Some(Err(error)) => {
                text::wrap(span(format!("{error:#}"), theme.error), size.width.into(), 0)
            }
            Some(Ok(day)) => {
                self.cursor = self.cursor.min(day.meetings.len().checked_sub(1));
                day_rows(day, self.cursor.map(|at| &day.meetings[at]), size.width.into(), view)
            }
        };
        let shown = self.window.rows(&rows, size.height.into());
        let title =
            format!("Calendar · {}", clock::name_day(date, view.session.clock().now().date()));
        let inner = window(frame, area, &title, &self.window.position(rows.len()), theme);
        paint(frame, inner, shown);
    }
}

fn day_rows(day: &Day, cursor: Option<&Meeting>, width: usize, view: &ViewState) -> Vec<Row> {
    let (clock, theme) = (view.session.clock(), &view.theme);
    let entry = |meeting: &Meeting| {
        let (sign, style) = look(meeting, theme);
        let place = plain(format!("{} {}  {}", meeting.hours(clock), meeting.room, meeting.title));
        let state = span(format!("{} {}", meeting.id, meeting.status), theme.dim);
        text::spread(vec![span(format!("{sign} "), style), place], state, width)
    };
    let notice = |notice: &Notice| {
        let status = span(format!("{:7} ", notice.status.to_string()), theme.accent);
        text::wrap(vec![status, plain(format!("{}  {}", notice.to, notice.subject))], width, 8)
    };
    let chart = Chart::new(day, cursor, clock, width, theme);
    let mut rows = [vec![chart.scale(clock)], chart.rooms()].concat();
    for (_, why) in &day.unreadable {
        rows.extend(text::wrap(span(format!("? {why}"), theme.warning), width, 2));
    }
    if let Some(meeting) = cursor {
        let name = |address: &String| {
            day.people
                .iter()
                .find(|(_, own)| own == address)
                .map_or(address, |(name, _)| name)
                .clone()
        };
        let people = Vec::from_iter(meeting.attendees.iter().map(name)).join(", ");
        rows.extend([Row::default(), text::highlight(entry(meeting), width, theme)]);
        rows.extend(text::wrap(span(format!("  {people}"), theme.dim), width, 2));
    }
    let booked =
        day.meetings.iter().filter(|meeting| !meeting.is_standing() || meeting.revision > 0);
    section(&mut rows, "Booked and planned", booked.map(entry), theme);
    section(&mut rows, "People", [chart.scale(clock)].into_iter().chain(chart.people()), theme);
    section(&mut rows, "Outbox", day.outbox.iter().rev().take(100).flat_map(notice), theme);
    rows.into_iter().map(|row| text::fit(row, width)).collect()
}
