//! Looks back from a new alarm, at its objects' lives and at the last calls before a crash.
//!
//! A note stands for all occurrences at its place, with the first one's details. Here the occurrence
//! that matters, perhaps the ten-thousandth, becomes a note of its own.

use std::cmp::Reverse;

use cltap_model::{CallRef, Object, ObjectId};

use crate::Finding;
use crate::blame::CRASHES;
use crate::context::View;
use crate::findings::{Findings, Occurrence};
use crate::rules::{address_reuse, cross_thread_release};

/// So many calls count as just before a crash.
const LAST_CALLS: u64 = 4;
/// An alarm brings up the latest of its objects' incidents, up to this many.
const MAX_INCIDENTS: usize = 3;
/// Each look visits every object, so only crashes get one after this many.
const MAX_LOOKS: usize = 64;

/// The notes that were counted for one object, with what it takes to describe them later.
#[derive(Clone, Default)]
pub struct History {
    pub reused_handle: Option<(Occurrence, address_reuse::OldHandle)>,
    pub reused_surface: Option<Box<(Occurrence, address_reuse::Life)>>,
    pub released_elsewhere: Option<Occurrence>,
}

enum Incident {
    ReusedHandle(address_reuse::OldHandle),
    ReusedSurface(address_reuse::Life),
    ReleasedElsewhere,
}

impl History {
    fn incidents(&self, object: &Object) -> impl Iterator<Item = (CallRef, Occurrence, Incident)> {
        let handle = self.reused_handle.map(|(note, old)| (note, Incident::ReusedHandle(old)));
        let surface = self.reused_surface.as_deref();
        let surface = surface.map(|&(note, life)| (note, Incident::ReusedSurface(life)));
        let release = self.released_elsewhere.map(|note| (note, Incident::ReleasedElsewhere));
        let all =
            [object.created.zip(handle), object.created.zip(surface), object.released.zip(release)];
        all.into_iter().flatten().map(|(call, (note, incident))| (call, note, incident))
    }
}

impl Incident {
    fn describe(self, finding: &mut Finding, view: View<'_>, object: &Object, call: CallRef) {
        match self {
            Incident::ReusedHandle(old) => old.describe(finding, view, object, call),
            Incident::ReusedSurface(life) => life.describe_later(finding, object, call),
            Incident::ReleasedElsewhere => cross_thread_release::describe_later(finding, object),
        }
    }
}

/// An unexplained failure of a kernel is also about its arguments.
fn subjects(view: View<'_>, alarm: &Finding) -> Vec<ObjectId> {
    let mut subjects = alarm.subjects();
    if alarm.is_mishap() && !alarm.is_explained() {
        let objects = &view.model.objects;
        let kernels = objects.iter().filter(|object| object.kernel().is_some());
        let named = kernels.filter(|kernel| subjects.iter().any(|name| name.is_named(kernel.id)));
        let arguments: Vec<_> =
            named.flat_map(|kernel| objects.bound_to(Some(kernel.id))).collect();
        subjects.extend(arguments);
    }
    subjects
}

/// Call it for each occurrence of an error or a warning.
pub fn look_back(view: View<'_>, findings: &mut Findings, alarm: Occurrence) {
    let Some((finding, earlier_looks)) = findings.first_look_at(alarm) else { return };
    let is_crash = CRASHES.contains(&finding.id);
    if earlier_looks >= MAX_LOOKS && !is_crash {
        return;
    }
    let is_mishap = finding.is_mishap();
    let subjects = subjects(view, finding);
    let subjects: rustc_hash::FxHashSet<_> =
        subjects.iter().map(|id| (id.kind, id.number())).collect();
    let is_subject = |id: ObjectId| subjects.contains(&(id.kind, id.number()));
    let recent_after =
        if is_crash { view.model.latest_call().saturating_sub(LAST_CALLS) } else { u64::MAX };

    let mut found = Vec::new();
    for (id, history) in findings.histories.iter() {
        let Some(object) = view.model.objects.get(id) else { continue };
        for (call, note, incident) in history.incidents(object) {
            let bears = match &incident {
                Incident::ReusedHandle(old) => is_mishap && (is_subject(id) || is_subject(old.id)),
                Incident::ReusedSurface(_) => is_subject(id),
                Incident::ReleasedElsewhere => is_mishap && is_subject(id),
            };
            if bears || call.seq > recent_after {
                found.push((call, note, incident, object));
            }
        }
    }
    found.sort_by_key(|(call, ..)| Reverse(call.seq));
    found.truncate(MAX_INCIDENTS);
    for (call, note, incident, object) in found {
        findings.single_out(note, call.seq, alarm, |finding| {
            incident.describe(finding, view, object, call);
        });
    }
    if is_crash {
        findings.link_notes_after(recent_after, alarm);
    }
}
