//! What is known of a process that writes nothing, because it is stuck in a call. Whoever follows
//! its trace puts that in the header.

use std::time::Duration;

use crate::layout::{Field, Header};

/// Times are nanoseconds since the trace began, and 0 where there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sighting {
    /// The process was last seen alive, and inside a call.
    pub seen_ns: u64,
    /// Since this moment it has run for the stall time at least.
    pub overdue_ns: u64,
    pub activity: Activity,
}

/// What the whole process was doing when it was last seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    Unknown,
    Busy,
    Idle,
}

impl Sighting {
    /// The first of its words in the header; the others follow.
    pub(crate) const FIRST: Field = Field::SeenNs;

    pub(crate) fn of(header: &Header) -> Sighting {
        let activity = match header[Field::Activity] {
            1 => Activity::Busy,
            2 => Activity::Idle,
            _ => Activity::Unknown,
        };
        Sighting { seen_ns: header[Field::SeenNs], overdue_ns: header[Field::OverdueNs], activity }
    }

    pub(crate) fn words(self) -> [(Field, u64); 3] {
        [
            (Field::SeenNs, self.seen_ns),
            (Field::OverdueNs, self.overdue_ns),
            (Field::Activity, self.activity as u64),
        ]
    }
}

/// What all of a process's threads have used so far.
pub fn processor_time(pid: u32) -> Option<Duration> {
    crate::sys::processor_time(pid)
}
