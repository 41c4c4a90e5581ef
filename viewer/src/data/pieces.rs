//! Finds which object, and which call, each piece of captured data belongs to.

use std::collections::BTreeMap;

use cltap_api::{Extent, Kind};
use cltap_model::{Model, ObjectId};
use cltap_trace::{Call, Captured, Content, Moment, Note};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Layout, Pitches};
use crate::name::Name;
use crate::walk::Walker;

const MAX_PIECES: usize = 250_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Role {
    Before,
    Uploaded,
    After,
    ReadBack,
}

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Piece {
    /// Counts the trace's pieces.
    pub number: usize,
    pub seq: u64,
    pub role: Role,
    #[serde(flatten)]
    pub layout: Layout,
    /// What undoes the shift that the library found in it.
    pub fitted: Option<Pitches>,
    #[serde(skip)]
    pub content: Content,
}

/// What a call is about, for data that comes after it.
#[derive(Clone, Copy)]
struct Subject {
    seq: u64,
    role: Role,
    object: Name,
    image: Option<cltap_api::Image>,
}

#[derive(Default)]
pub struct PieceFinder {
    tickets: FxHashMap<u64, Subject>,
    /// Uploads of open calls whose objects do not exist yet.
    initial: Vec<(u64, Extent, Content)>,
    /// The calls of watched transfers, and the shifts found in calls' downloads.
    watched: BTreeMap<u64, u64>,
    shifts: Vec<(u64, Pitches)>,
    found: Vec<(Name, Piece)>,
    count: usize,
}

fn subject(model: &Model, seq: u64, role: Role, id: ObjectId) -> Option<Subject> {
    let image = model.objects.get(id)?.mem()?.image.as_deref().copied();
    Some(Subject { seq, role, object: id.into(), image })
}

/// The memory object that the call moves data to or from.
fn transferred(walker: &Walker, call: &Call, role: Role) -> Option<Subject> {
    let frame = walker.frame(call);
    let allocation = || frame.all.iter().find_map(|h| h.object.filter(|id| id.kind == Kind::Svm));
    subject(&walker.world.model, call.seq, role, frame.first(Kind::Mem).or_else(allocation)?)
}

impl PieceFinder {
    #[inline]
    pub fn call(&mut self, walker: &Walker, call: &Call) {
        while let Some(position) = self.initial.iter().position(|upload| upload.0 == call.seq) {
            let (seq, extent, content) = self.initial.swap_remove(position);
            let made = walker.frame(call).returned();
            let made = made.and_then(|id| subject(&walker.world.model, seq, Role::Uploaded, id));
            self.add(made, Some(&extent), &content);
        }
    }

    pub fn note(&mut self, walker: &Walker, note: &Note) {
        let call = walker.reader.enclosing_call();
        match note {
            Note::Captured(captured) => self.captured(walker, call, captured),
            Note::Watched { ticket } if walker.world.model.program.process.capture => {
                self.watched.extend(call.map(|call| (*ticket, call.seq)));
                if self.watched.len() > MAX_PIECES {
                    self.watched.pop_first();
                }
            }
            Note::Shifted { download, shift, .. } if self.shifts.len() < 100 => {
                let seq = download.map_or(call.map(|c| c.seq), |t| self.watched.get(&t).copied());
                self.shifts.extend(seq.map(|seq| (seq, Pitches::undoing(shift))));
            }
            _ => {}
        }
    }

    fn captured(&mut self, walker: &Walker, call: Option<&Call>, captured: &Captured) {
        let model = &walker.world.model;
        // Shared virtual memory is captured by address, during any call that may use it.
        let owner = |extent: &Extent, role, otherwise: Option<Subject>| {
            let allocation = model.objects.find(Kind::Svm, extent.offset);
            let seq = otherwise.map(|subject| subject.seq).or(call.map(|call| call.seq))?;
            allocation.and_then(|id| subject(model, seq, role, id)).or(otherwise)
        };
        match (captured, call) {
            (Captured::Stored { extent, content }, Some(call)) if call.function.enqueues => {
                let named = transferred(walker, call, Role::Uploaded);
                self.add(owner(extent, Role::Uploaded, named), Some(extent), content);
            }
            (Captured::Stored { extent, content }, Some(call)) => {
                self.initial.push((call.seq, *extent, content.clone()));
            }
            (Captured::Loaded { ticket, extent, content }, _) => {
                let named = match ticket {
                    Some(ticket) => self.tickets.get(ticket).copied(),
                    None => call.and_then(|call| transferred(walker, call, Role::ReadBack)),
                };
                self.add(owner(extent, Role::ReadBack, named), Some(extent), content);
            }
            (&Captured::Awaited { ticket }, Some(call)) => {
                self.expect(ticket, transferred(walker, call, Role::ReadBack));
            }
            (&Captured::Reading { ticket, mem, moment }, Some(call)) => {
                let role = if moment == Moment::Before { Role::Before } else { Role::After };
                let id = model.objects.find(Kind::Mem, mem);
                self.expect(ticket, id.and_then(|id| subject(model, call.seq, role, id)));
            }
            (Captured::Snapshot { ticket, content }, _) => {
                let subject = self.tickets.remove(ticket);
                self.add(subject, None, content);
            }
            (Captured::Over { ticket }, _) => _ = self.tickets.remove(ticket),
            _ => {}
        }
    }

    fn expect(&mut self, ticket: u64, subject: Option<Subject>) {
        let subject = subject.filter(|_| self.tickets.len() < MAX_PIECES);
        self.tickets.extend(subject.map(|subject| (ticket, subject)));
    }

    fn add(&mut self, subject: Option<Subject>, extent: Option<&Extent>, content: &Content) {
        let Some(Subject { seq, role, object, image }) = subject else { return };
        self.count += 1;
        if self.count <= MAX_PIECES {
            let number = self.count;
            let layout = Layout::new(content.size(), image, extent);
            let piece = Piece { number, seq, role, layout, fitted: None, content: content.clone() };
            self.found.push((object, piece));
        }
    }

    /// Hands over what has been found. Gives whether some pieces were left out.
    pub fn publish(&mut self, pieces: &mut BTreeMap<Name, Vec<Piece>>) -> bool {
        for (object, piece) in self.found.drain(..) {
            let list = pieces.entry(object).or_default();
            let place = list.partition_point(|p| (p.seq, p.role) <= (piece.seq, piece.role));
            list.insert(place, piece);
        }
        for &(seq, pitches) in &self.shifts {
            for list in pieces.values_mut() {
                let first = list.partition_point(|piece| piece.seq < seq);
                let of_call = list[first..].iter_mut().take_while(|piece| piece.seq == seq);
                for p in of_call.filter(|p| p.role != Role::Uploaded) {
                    p.fitted = Some(pitches);
                }
            }
        }
        self.count > MAX_PIECES
    }
}
