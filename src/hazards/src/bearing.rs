//! Which notes bear on an error or a warning, and so are printed with it.
//!
//! A note bears on an alarm if it is about one of its calls. It bears on a mishap, which is a
//! failure, a crash or a stale handle, also if it is about one of its objects. A note about a shared
//! surface bears on any alarm about that surface. `history` adds the last calls before a crash.
//!
//! Objects are read from the findings' words, since a checkpoint keeps nothing else.

use cltap_api::Kind;
use cltap_model::ObjectId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::blame::{CRASHES, OMISSIONS};
use crate::findings::is_query;
use crate::{Fault, Finding};

/// The word by which a note's headline says that it is about a shared surface.
pub const SURFACE: &str = "surface";

const FAILURES: [&str; 2] = ["call-failed", "command-failed"];
const STALE_HANDLES: [&str; 2] = ["use-after-release", "wrong-context"];

/// What happens to most objects of a busy program. These notes name the object in their headline.
const ROUTINE: [&str; 2] = ["address-reuse", "cross-thread-release"];

/// Nearly every call has one of these, so that two findings share one means nothing.
const EVERYWHERE: [Kind; 4] = [Kind::Platform, Kind::Device, Kind::Context, Kind::Queue];

/// Compare them by [`ObjectId::is_named`], or with each other.
fn objects_in(text: &str) -> impl Iterator<Item = ObjectId> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '#');
    words.filter(|word| word.contains('#')).filter_map(|word| word.parse().ok())
}

/// A kernel's name may have the word too.
fn names_surface(text: &str) -> bool {
    text.split(' ').any(|word| word.trim_end_matches([',', 's']) == SURFACE)
}

impl Finding {
    pub(crate) fn is_mishap(&self) -> bool {
        [FAILURES, CRASHES, STALE_HANDLES].as_flattened().contains(&self.id)
    }

    pub(crate) fn is_routine(&self) -> bool {
        ROUTINE.contains(&self.id)
    }

    /// The trace points to the program, so objects that merely took part are no lead.
    pub(crate) fn is_explained(&self) -> bool {
        !matches!(self.cause.fault, Fault::Driver | Fault::Unknown)
    }

    /// The objects that an alarm is about.
    pub(crate) fn subjects(&self) -> Vec<ObjectId> {
        let mut texts = vec![&self.message];
        texts.extend(&self.remarks);
        if !self.is_explained() {
            texts.extend(self.evidence.iter().map(|evidence| &evidence.text));
        }
        texts.into_iter().flat_map(|text| objects_in(text)).collect()
    }
}

/// The first alarm, by its position, for each call and object.
#[derive(Default)]
struct Index {
    by_call: FxHashMap<u64, usize>,
    by_object: FxHashMap<ObjectId, usize>,
}

impl Index {
    fn add(&mut self, position: usize, alarm: &Finding) {
        for &call in &alarm.calls {
            self.by_call.entry(call).or_insert(position);
        }
        for object in alarm.subjects() {
            self.by_object.entry(object).or_insert(position);
        }
    }
}

/// A hazard, with the function and the caller at which it showed.
type Place = (&'static str, &'static str, u64);

fn place(finding: &Finding) -> Option<Place> {
    finding.evidence.first().map(|first| (finding.id, first.function, first.caller))
}

#[derive(Default)]
pub struct Alarms {
    all: Index,
    mishaps: Index,
    /// The call in which each showed.
    shown_in: FxHashMap<usize, u64>,
    places: FxHashSet<Place>,
    /// Each one's position, with each call that it shows.
    calls: FxHashSet<(usize, u64)>,
}

impl Alarms {
    pub fn add(&mut self, position: usize, alarm: &Finding) {
        if OMISSIONS.contains(&alarm.id) {
            return;
        }
        self.all.add(position, alarm);
        if alarm.is_mishap() {
            self.mishaps.add(position, alarm);
        }
        self.shown_in.extend(alarm.shown_in().map(|call| (position, call)));
        self.places.extend(place(alarm));
        self.calls.extend(alarm.calls.iter().map(|&call| (position, call)));
    }

    /// Whether `note` only says that a call has failed, and that alarm shows the call.
    pub fn tells_all_of(&self, alarm: usize, note: &Finding) -> bool {
        let lacks_reason = note.id == "call-failed" && !note.message.contains(": ");
        lacks_reason && note.shown_in().is_some_and(|call| self.calls.contains(&(alarm, call)))
    }

    /// Whether an alarm tells of the same trouble, as the last of many equal failures does.
    pub fn repeat(&self, note: &Finding) -> bool {
        !note.is_routine() && place(note).is_some_and(|place| self.places.contains(&place))
    }

    /// The position of an alarm that `note` bears on.
    pub fn borne_on_by(&self, note: &Finding) -> Option<usize> {
        let first = note.evidence.first().filter(|_| !OMISSIONS.contains(&note.id))?;
        let is_of_surface = names_surface(&note.message);
        let same_call = if note.is_routine() && !is_of_surface { &self.mishaps } else { &self.all };
        if let Some(&alarm) = same_call.by_call.get(&first.call) {
            // That alarm shows the error code already, and says why.
            let is_its_symptom =
                note.id == "call-failed" && self.shown_in.get(&alarm) == Some(&first.call);
            return (!is_its_symptom).then_some(alarm);
        }
        if is_query(first.function) {
            return None;
        }
        let same_object = if is_of_surface { &self.all } else { &self.mishaps };
        let mut objects: Vec<_> = objects_in(&note.message).collect();
        if !note.is_routine() || is_of_surface {
            objects.extend(objects_in(&first.text));
            objects.retain(|object| !EVERYWHERE.contains(&object.kind));
        }
        let mut alarms = objects.iter().filter_map(|object| same_object.by_object.get(object));
        // What came afterwards has not led to it. A routine note may show what a stale handle names.
        let is_in_time = |alarm: &&usize| {
            note.is_routine() || self.shown_in.get(alarm).is_none_or(|&call| first.call < call)
        };
        alarms.find(is_in_time).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_name_hazards_that_exist() {
        for id in [FAILURES, STALE_HANDLES, ROUTINE].concat() {
            assert!(crate::HAZARDS.iter().any(|hazard| hazard.id == id), "{id}");
        }
    }

    #[test]
    fn a_kernels_name_makes_no_surface() {
        assert!(names_surface("mem#1, a shared DX9 surface, was released"));
        assert!(!names_surface("kernel#1<surface> and kernel#2<blur_surface> were released"));
    }

    #[test]
    fn objects_are_read_from_words() {
        let text = "f(queue#1, kernel#12<blur>, list={event#3}) = mem#4; see #7, item#2, mem#0";
        let names: Vec<_> = objects_in(text).map(|object| object.to_string()).collect();
        assert_eq!(names, ["queue#1", "kernel#12", "event#3", "mem#4"]);
    }
}
