//! The arguments that several of the meeting skills read.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::calendar::{Meeting, MeetingStatus};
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

#[derive(Deserialize)]
pub struct MeetingUpdate {
    pub meeting_id: String,
    start_time: Option<Timestamp>,
    duration_minutes: Option<u16>,
    room_id: Option<String>,
    title: Option<String>,
    #[serde(default)]
    add_attendees: Vec<String>,
    #[serde(default)]
    pub remove_attendees: Vec<String>,
}

pub fn default_minutes() -> u16 {
    60
}

impl Booking {
    pub fn meeting(&self, id: String, status: MeetingStatus) -> Meeting {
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
            revision: 0,
            removed: Default::default(),
        }
    }
}

impl MeetingUpdate {
    /// A change that changes nothing makes no new revision.
    pub fn applied_to(&self, before: &Meeting) -> Meeting {
        let mut after = before.clone();
        let length = self.duration_minutes.map(|minutes| SignedDuration::from_mins(minutes.into()));
        let length = length.unwrap_or(before.end.duration_since(before.start));
        after.start = self.start_time.unwrap_or(before.start);
        after.end = after.start.checked_add(length).unwrap_or(Timestamp::MAX);
        after.room = self.room_id.clone().unwrap_or(after.room);
        after.title = self.title.clone().unwrap_or(after.title);
        for joining in self.add_attendees.iter().filter(|who| !before.involves(who)) {
            after.attendees.push(joining.clone());
            after.removed.remove(joining);
        }
        for leaving in &self.remove_attendees {
            after.attendees.retain(|who| who != leaving);
            after.removed.insert(leaving.clone(), before.revision + 1);
        }
        after.revision += u32::from(after != *before);
        after
    }
}
