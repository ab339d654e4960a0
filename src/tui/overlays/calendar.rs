//! One day's rooms on a time line, with the outbox.

use anyhow::Result;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::pager::Pager;
use super::pages::section;
use super::{Overlay, Reaction};
use crate::meeting::{Day, Meeting, Status};
use crate::session::Lookup;
use crate::support::clock::{self, Clock};
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::frame::window;
use crate::tui::widgets::text::{self, Row, plain, row, span};
use crate::tui::widgets::theme::Theme;

#[derive(Default)]
pub struct Calendar {
    /// With none, it follows the day that the agent is working on.
    day: Option<Date>,
    /// The day and the revision that were last asked for.
    asked: Option<(Date, u64)>,
    awaited: Option<Lookup<Result<Day>>>,
    /// It stays until the next has come.
    page: Option<Pager>,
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
        match (action, &mut self.page) {
            (Action::Left, _) => self.day = Some(self.day(view).yesterday()?),
            (Action::Right, _) => self.day = Some(self.day(view).tomorrow()?),
            (other, Some(page)) => return page.act(other, view),
            (Action::Back, None) => return Ok(Reaction::Close),
            (_, None) => {}
        }
        Ok(Reaction::Stay)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let wanted @ (date, _) = (self.day(view), view.revision);
        if self.asked.replace(wanted) != Some(wanted) {
            self.awaited = Some(view.session.calendar(date));
        }
        let title = format!("Calendar · {}", date.strftime("%A %-d %B %Y"));
        if let Some(found) = self.awaited.take_if(|awaited| awaited.get().is_some()) {
            let (clock, theme) = (view.session.clock().clone(), view.theme);
            self.page = Some(Pager::laid_out(&title, move |width| match found.get() {
                Some(Ok(day)) => day_rows(day, &clock, width, &theme),
                Some(Err(error)) => text::wrap(span(format!("{error:#}"), theme.error), width, 0),
                None => Vec::new(),
            }));
        }
        match &mut self.page {
            Some(page) => page.draw(frame, area, view),
            None => drop(window(frame, area, "Calendar", "reading…", &view.theme)),
        }
    }
}

fn look(meeting: Option<&Meeting>, theme: &Theme) -> (&'static str, Style) {
    match meeting {
        None => ("·", theme.border),
        Some(meeting) if meeting.status == Status::Planned => ("◇", theme.warning),
        Some(meeting) if meeting.is_standing() => ("░", theme.dim),
        Some(_) => ("█", theme.success),
    }
}

fn day_rows(day: &Day, clock: &Clock, width: usize, theme: &Theme) -> Vec<Row> {
    let side_by_side = width >= 120;
    let (main_width, outbox_width) =
        if side_by_side { (width * 2 / 3, width - width * 2 / 3 - 3) } else { (width, width) };
    let meetings = &day.meetings;
    let mut rows = time_line(day, clock, main_width, theme);
    let entry = |meeting: &Meeting| {
        let (sign, style) = look(Some(meeting), theme);
        let left = vec![
            span(format!("{sign} "), style),
            plain(format!("{} {}  {}", meeting.hours(clock), meeting.room, meeting.title)),
        ];
        text::spread(
            left,
            span(
                if meeting.is_standing() {
                    meeting.id.clone()
                } else {
                    format!("{} {}", meeting.id, meeting.status)
                },
                theme.dim,
            ),
            main_width,
        )
    };
    let or_else = |rows: Vec<Row>, promise: &str| {
        if rows.is_empty() { vec![row(promise, theme.dim)] } else { rows }
    };
    section(
        &mut rows,
        "Booked and planned",
        or_else(
            meetings.iter().filter(|meeting| !meeting.is_standing()).map(entry).collect(),
            "Nothing yet on this day.",
        ),
        theme,
    );
    let notice = |notice: &crate::meeting::Notice| {
        text::wrap(
            vec![
                span(format!("{:7} ", notice.status.to_string()), theme.accent),
                plain(format!("{}  {}", notice.to, notice.subject)),
            ],
            outbox_width,
            8,
        )
    };
    let notices = or_else(
        day.outbox.iter().rev().take(100).flat_map(notice).collect(),
        "Notices to attendees show here.",
    );
    let mut outbox = Vec::new();
    section(if side_by_side { &mut outbox } else { &mut rows }, "Outbox", notices, theme);
    section(
        &mut rows,
        "Standing",
        meetings.iter().filter(|meeting| meeting.is_standing()).map(entry),
        theme,
    );
    if side_by_side { text::beside(&rows, &outbox, main_width, theme) } else { rows }
}

fn time_line(day: &Day, clock: &Clock, width: usize, theme: &Theme) -> Vec<Row> {
    let meetings = &day.meetings;
    let earliest = meetings.iter().map(|meeting| meeting.start).fold(day.opens, Timestamp::min);
    let closes = meetings.iter().map(|meeting| meeting.end).fold(day.closes, Timestamp::max);
    let opens = earliest - SignedDuration::from_mins(clock.local(earliest).minute().into());
    let span_hours = (closes.duration_since(opens).as_mins() as usize).div_ceil(60).max(1);
    let label_width = day
        .rooms
        .iter()
        .map(|room| unicode_width::UnicodeWidthStr::width(room.as_str()) + 2)
        .max()
        .unwrap_or_default()
        .min(16);
    // Whole cells to the half hour keep the bars true.
    let per_hour = (width.saturating_sub(label_width) / span_hours / 2 * 2).max(2);
    let at = |cell: usize| opens + SignedDuration::from_secs((cell * 3600 / per_hour) as i64);
    let ticks: String = (0..span_hours)
        .map(|hour| {
            format!(
                "{:per_hour$}",
                clock
                    .local(at(hour * per_hour))
                    .strftime(if per_hour >= 6 { "%H:%M" } else { "%H" })
                    .to_string()
            )
        })
        .collect();
    let mut rows = vec![text::fit(span(format!("{:label_width$}{ticks}", ""), theme.dim), width)];
    for room in &day.rooms {
        let cell = |cell: usize| {
            let (sign, style) = look(
                meetings
                    .iter()
                    .filter(|meeting| {
                        meeting.room == *room && meeting.overlaps(at(cell), at(cell + 1))
                    })
                    .min_by_key(|meeting| meeting.is_standing()),
                theme,
            );
            span(sign, style)
        };
        rows.push(text::fit(
            text::pad(plain(room), label_width)
                .spans
                .into_iter()
                .chain((0..span_hours * per_hour).map(cell))
                .collect::<Row>(),
            width,
        ));
    }
    let legend = [
        ("· free  ", theme.dim),
        ("░ standing  ", theme.dim),
        ("█ booked  ", theme.success),
        ("◇ planned", theme.warning),
    ];
    rows.push(text::fit(
        [plain(" ".repeat(label_width))]
            .into_iter()
            .chain(legend.map(|(label, style)| span(label, style)))
            .collect::<Row>(),
        width,
    ));
    rows
}
