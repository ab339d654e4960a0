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
use crate::meeting::agenda::Agenda;
use crate::meeting::{Meeting, Status};
use crate::support::clock;
use crate::tui::bench::Bench;
use crate::tui::keys::{Action, Scope};
use crate::tui::text::{self, Row, plain, row, span};
use crate::tui::theme::Theme;

#[derive(Default)]
pub struct Calendar {
    /// With none, it follows the day that the agent is working on.
    day: Option<Date>,
    /// The page, and the day, revision and width that it was made for.
    page: Option<((Date, u64, u16), Pager)>,
}

impl Calendar {
    fn day(&self, bench: &Bench) -> Date {
        let clock = &bench.app.setup.clock;
        let of_call = |arguments: &serde_json::Value| {
            arguments["date"]
                .as_str()
                .and_then(clock::read_date)
                .or_else(|| Some(clock.read(arguments["start_time"].as_str()?).ok()?.date()))
        };
        self.day
            .or_else(|| {
                bench
                    .live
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

    fn act(&mut self, action: Action, bench: &mut Bench) -> Result<Reaction> {
        match (action, &mut self.page) {
            (Action::Left, _) => self.day = Some(self.day(bench).yesterday()?),
            (Action::Right, _) => self.day = Some(self.day(bench).tomorrow()?),
            (other, Some((_, page))) => return page.act(other, bench),
            (_, None) => return Ok(Reaction::Close),
        }
        Ok(Reaction::Stay)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, bench: &Bench) {
        let key @ (day, ..) = (self.day(bench), bench.revision, area.width);
        if self.page.as_ref().is_none_or(|(made_for, _)| *made_for != key) {
            let width = usize::from(super::inside(area).width);
            let rows = bench
                .app
                .meetings
                .read(&bench.live.draft.pending(None), |agenda| {
                    day_rows(agenda, day, width, &bench.theme)
                })
                .and_then(|rows| rows);
            let rows = rows.unwrap_or_else(|error| {
                text::wrap(span(format!("{error:#}"), bench.theme.error), width, 0)
            });
            self.page = Some((
                key,
                Pager::laid_out(
                    format!("Calendar · {}", day.strftime("%A %-d %B %Y")),
                    move |_| rows.clone(),
                ),
            ));
        }
        self.page.iter_mut().for_each(|(_, page)| page.draw(frame, area, bench));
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

fn day_rows(agenda: &Agenda, day: Date, width: usize, theme: &Theme) -> Result<Vec<Row>> {
    let side_by_side = width >= 120;
    let (main_width, outbox_width) =
        if side_by_side { (width * 2 / 3, width - width * 2 / 3 - 3) } else { (width, width) };
    let meetings = agenda.on(day)?;
    let mut rows = time_line(agenda, day, &meetings, main_width, theme)?;
    let entry = |meeting: &Meeting| {
        let (sign, style) = look(Some(meeting), theme);
        let left = vec![
            span(format!("{sign} "), style),
            plain(format!("{} {}  {}", meeting.hours(agenda.clock), meeting.room, meeting.title)),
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
        agenda.outbox()?.iter().rev().take(100).flat_map(notice).collect(),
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
    Ok(if side_by_side { text::beside(&rows, &outbox, main_width, theme) } else { rows })
}

fn time_line(
    agenda: &Agenda,
    day: Date,
    meetings: &[Meeting],
    width: usize,
    theme: &Theme,
) -> Result<Vec<Row>> {
    let hours = &agenda.office.hours;
    let earliest = meetings
        .iter()
        .map(|meeting| meeting.start)
        .fold(agenda.at(day, hours.open)?, Timestamp::min);
    let closes = meetings
        .iter()
        .map(|meeting| meeting.end)
        .fold(agenda.at(day, hours.close)?, Timestamp::max);
    let opens = earliest - SignedDuration::from_mins(agenda.clock.local(earliest).minute().into());
    let span_hours = (closes.duration_since(opens).as_mins() as usize).div_ceil(60).max(1);
    let label_width = agenda
        .office
        .rooms
        .iter()
        .map(|room| unicode_width::UnicodeWidthStr::width(room.id.as_str()) + 2)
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
                agenda
                    .clock
                    .local(at(hour * per_hour))
                    .strftime(if per_hour >= 6 { "%H:%M" } else { "%H" })
                    .to_string()
            )
        })
        .collect();
    let mut rows = vec![text::fit(span(format!("{:label_width$}{ticks}", ""), theme.dim), width)];
    for room in &agenda.office.rooms {
        let cell = |cell: usize| {
            let (sign, style) = look(
                meetings
                    .iter()
                    .filter(|meeting| {
                        meeting.room == room.id && meeting.overlaps(at(cell), at(cell + 1))
                    })
                    .min_by_key(|meeting| meeting.is_standing()),
                theme,
            );
            span(sign, style)
        };
        rows.push(text::fit(
            text::pad(plain(&room.id), label_width)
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
    Ok(rows)
}
