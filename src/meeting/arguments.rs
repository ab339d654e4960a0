//! The arguments that several of the meeting skills read.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::calendar::{Meeting, Status};
use super::office::Office;
use crate::support::random_id;

#[derive(Deserialize)]
pub struct Booking {
    pub title: String,
    pub start_time: Timestamp,
    pub room_id: String,
    pub attendees: Vec<String>,
    #[serde(default = "default_minutes")]
    pub duration_minutes: u16,
}

#[derive(Deserialize)]
pub struct MeetingRef {
    pub meeting_id: String,
}

pub fn default_minutes() -> u16 {
    60
}

impl Booking {
    pub fn meeting(&self, id: String, status: Status) -> Meeting {
        Meeting {
            id,
            uid: format!("{}@skilldeck", random_id(24)),
            title: self.title.clone(),
            room: self.room_id.clone(),
            start: self.start_time,
            end: self
                .start_time
                .checked_add(SignedDuration::from_mins(self.duration_minutes.into()))
                .unwrap_or(Timestamp::MAX),
            attendees: self.attendees.clone(),
            status,
        }
    }

    pub fn status(&self, office: &Office) -> Status {
        if office.room(&self.room_id).is_some_and(|room| room.needs_approval) {
            Status::Pending
        } else {
            Status::Confirmed
        }
    }
}
