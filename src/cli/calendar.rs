//! `calendar …`

use std::path::PathBuf;

use anyhow::Result;
use jiff::civil::{Date, Time};
use serde_json::json;

use super::Exit;
use super::output::{self, say, say_json, table, titles};
use crate::app::{Flags, Setup};
use crate::meeting::agenda::Agenda;
use crate::meeting::{Meeting, Meetings, invitation, office};
use crate::support::{clock, files};

#[derive(clap::Subcommand)]
pub enum CalendarCommand {
    /// List the meetings and the notices that were sent
    List(Period),
    /// Export the meetings as iCalendar (.ics)
    Export {
        #[command(flatten)]
        period: Period,
        /// The file to write [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print the path of the file of rooms and people, and create it if it is missing
    Office,
}

#[derive(clap::Args)]
pub struct Period {
    /// The first day [default: today]
    #[arg(long, value_name = "DATE", value_parser = |text: &str| clock::read_date(text).ok_or("expected a date such as 2030-06-04"))]
    from: Option<Date>,
    /// How many days to include
    #[arg(long, value_name = "N", default_value_t = 14, value_parser = clap::value_parser!(u16).range(1..=3660))]
    days: u16,
    /// Leave out the office's standing meetings
    #[arg(long)]
    booked: bool,
}

impl Period {
    fn meetings(&self, agenda: &Agenda) -> Result<Vec<Meeting>> {
        let first = self.from.unwrap_or(agenda.clock.now().date());
        let mut meetings = agenda.between(
            agenda.at(first, Time::MIN)?,
            agenda.at(first.checked_add(jiff::Span::new().days(self.days))?, Time::MIN)?,
        )?;
        meetings.retain(|meeting| !self.booked || !meeting.is_standing());
        Ok(meetings)
    }
}

impl CalendarCommand {
    pub fn execute(&self, setup: &Setup, flags: &Flags) -> Result<Exit> {
        let calendar =
            Meetings::new(&setup.data_dir, setup.office_file(), None, setup.clock.clone());
        match self {
            Self::List(period) => calendar.read(&[], |agenda| list(agenda, period, flags))??,
            Self::Export { period, output } => {
                let ics = calendar.read(&[], |agenda| {
                    period
                        .meetings(agenda)
                        .map(|meetings| invitation::export(&meetings, &agenda.office.organizer))
                })??;
                match output {
                    Some(path) => {
                        files::replace(path, ics)?;
                        output::written(flags, std::slice::from_ref(path), "");
                    }
                    None if flags.json => say_json(&json!({"ics": ics})),
                    None => output::write_out(&ics),
                }
            }
            Self::Office => {
                if !setup.office_file().exists() {
                    files::replace(&setup.office_file(), office::DEFAULT)?;
                }
                let path = setup.office_file().display().to_string();
                output::done(flags, json!({"path": path}), path);
            }
        }
        Ok(Exit::Success)
    }
}

fn list(agenda: &Agenda, period: &Period, flags: &Flags) -> Result<()> {
    let (meetings, outbox) = (period.meetings(agenda)?, agenda.outbox()?);
    if flags.json {
        say_json(
            &json!({"meetings": meetings.iter().map(|meeting| meeting.to_json(agenda.clock)).collect::<Vec<_>>(), "outbox": outbox}),
        );
        return Ok(());
    }
    let row = |meeting: &Meeting| {
        vec![
            meeting.id.clone(),
            meeting.place_and_time(agenda.clock),
            meeting.status.to_string(),
            meeting.title.clone(),
        ]
    };
    table(
        [titles(&["id", "where and when", "status", "title"])]
            .into_iter()
            .chain(meetings.iter().map(row)),
    );
    if !outbox.is_empty() {
        say("");
        let rows = outbox.into_iter().map(|notice| {
            vec![
                notice.meeting_id,
                notice.to,
                notice.channel,
                notice.status.to_string(),
                notice.subject,
            ]
        });
        table([titles(&["outbox", "to", "channel", "status", "subject"])].into_iter().chain(rows));
    }
    Ok(())
}
