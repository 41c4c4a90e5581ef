//! Compares two captures' data, and follows a wrong read back to a kernel.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use cltap_api::{Kind, Role};
use cltap_model::ObjectId;
use cltap_trace::Content;
use rangemap::RangeSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::NAMES;
use super::capture::{Capture, Moved, Transfer};
use super::unset::{Kernels, Unset};
use crate::addresses::{Addresses, is_same_pointer};
use crate::compare::Comparison;
use crate::plan::{MAX_TRANSFER, Origin};
use crate::{Result, Tolerance};

/// A call in each capture, and how their bytes differ.
pub type Found = ([u64; 2], String);

pub struct Pair<'a> {
    captures: &'a [Capture; 2],
    addresses: [&'a Addresses; 2],
    /// By the first capture's calls: the call of the second that stands for each.
    partners: FxHashMap<u64, (u64, &'a Moved)>,
    tolerance: Tolerance,
}

/// The first difference of each sort.
#[derive(Default)]
pub struct Differences {
    pub sent: Option<Found>,
    /// Data sent that differs, where all that came back of it is equal.
    pub sent_without_effect: Option<Found>,
    pub output: Option<Found>,
    pub received: Option<Found>,
    /// Launches behind that read, whose outputs the captures do not both hold.
    pub unknown_launches: Vec<u64>,
    /// That read has bytes which only a kernel can have set, and the captures do not tell if one did.
    pub may_be_unset: bool,
    /// Launches that were given a read-only object which nothing had set, with that object.
    pub unset_inputs: BTreeMap<u64, ObjectId>,
    /// Calls whose data the captures hold in different pieces.
    pub not_compared: Vec<u64>,
    /// The last call that gave something back, if all that came back is equal.
    pub equal_through: Option<u64>,
}

/// Whose bytes are compared, in each capture.
struct Subject<'a> {
    seqs: [u64; 2],
    origins: [&'a Origin; 2],
    is_sent: bool,
}

impl Subject<'_> {
    fn sent(seqs: [u64; 2], origins: [&Origin; 2]) -> Subject<'_> {
        Subject { seqs, origins, is_sent: true }
    }

    fn received(seqs: [u64; 2], origins: [&Origin; 2]) -> Subject<'_> {
        Subject { seqs, origins, is_sent: false }
    }
}

/// A byte that differs.
struct Byte {
    position: u64,
    values: [u8; 2],
    /// On both sides, it is what it was before.
    is_unchanged: bool,
}

impl<'a> Pair<'a> {
    /// `aligned` has the calls that stand for each other.
    pub fn new(
        captures: &'a [Capture; 2],
        addresses: [&'a Addresses; 2],
        aligned: &[[u64; 2]],
        tolerance: Tolerance,
    ) -> Pair<'a> {
        let theirs: FxHashMap<_, _> = captures[1].calls.iter().collect();
        let partner = |&[ours, seq]: &[u64; 2]| Some((ours, (seq, *theirs.get(&seq)?)));
        Pair {
            captures,
            addresses,
            partners: aligned.iter().filter_map(partner).collect(),
            tolerance,
        }
    }

    pub fn differences(&self) -> Result<Differences> {
        let mut found = Differences::default();
        let mut unset = Unset::default();
        let mut sent = Vec::new();
        let mut ends = FxHashSet::default();
        for (&seq, ours) in &self.captures[0].calls {
            let partner = self.partner(seq);
            if let Some((object, true)) = ours.made {
                unset.make(object);
            }
            let mut inputs = ours.touches.iter().filter(|touch| ours.computes && !touch.1);
            if let Some(&(input, _)) = inputs.find(|input| unset.is_untouched(input.0)) {
                found.unset_inputs.insert(seq, input);
            }
            follow_command(&mut unset, ours, partner.map(|partner| partner.1));
            let Some((seqs, theirs)) = partner else { continue };
            // Which bytes a capture holds of overlapping transfers depends on timing.
            if !are_same_pieces(&ours.sent, &theirs.sent)
                || !are_same_pieces(&ours.received, &theirs.received)
            {
                found.not_compared.push(seq);
                for part in ours.sent.iter().filter_map(|sent| sent.part) {
                    unset.write(part);
                }
                continue;
            }
            for both in ours.sent.iter().zip(&theirs.sent) {
                sent.extend(self.compare_sent(seqs, both.into(), &mut unset)?.map(|t| (seqs, t)));
            }
            for both in ours.received.iter().zip(&theirs.received) {
                ends.insert(seq);
                if found.received.is_none() {
                    self.compare_received(seqs, both.into(), &mut unset, &mut found)?;
                }
            }
        }

        match &found.received {
            Some(([read, _], _)) => {
                let behind = self.captures[0].calls_behind(|seq| seq == *read);
                found.unset_inputs.retain(|launch, _| behind.binary_search(launch).is_ok());
                self.compare_outputs(&behind, &mut found)?;
            }
            None => ends.extend(self.compare_unread_outputs(&ends, &mut found)?),
        }
        if found.received.is_some() || found.output.is_some() {
            ends.clear();
        }
        found.equal_through = ends.iter().max().copied();
        let confirmed = self.captures[0].calls_behind(|seq| ends.contains(&seq));
        for (seqs, text) in sent {
            match confirmed.binary_search(&seqs[0]) {
                Ok(_) => found.sent_without_effect.get_or_insert((seqs, text)),
                Err(_) => found.sent.get_or_insert((seqs, text)),
            };
        }
        Ok(found)
    }

    fn partner(&self, seq: u64) -> Option<([u64; 2], &Moved)> {
        let &(their_seq, theirs) = self.partners.get(&seq)?;
        Some(([seq, their_seq], theirs))
    }

    /// A program may send back what it has mapped or read, with the unset bytes that it left alone.
    fn compare_sent(
        &self,
        seqs: [u64; 2],
        [a, b]: [&Transfer; 2],
        unset: &mut Unset,
    ) -> Result<Option<String>> {
        let fresh = a.part.and_then(|part| unset.get(part.object)).map(|fresh| &*fresh);
        let received = fresh.and_then(|fresh| fresh.last_received.as_ref());
        let mapped = received.filter(|received| Some(received.0) == a.part);
        let left_alone = RefCell::new(RangeSet::new());
        let is_unset = |byte: Byte| {
            let Some((fresh, (part, _))) = fresh.zip(mapped) else { return false };
            let offset = part.extent.nth_byte(byte.position);
            let is_unset = byte.is_unchanged && fresh.unwritten.contains(&offset);
            if is_unset {
                left_alone.borrow_mut().insert(offset..offset + 1);
            }
            is_unset
        };
        let before = mapped.map(|mapped| mapped.1.each_ref());
        let text = self.compare(
            Subject::sent(seqs, [&a.origin, &b.origin]),
            [&a.content, &b.content],
            before,
            is_unset,
        )?;
        if let Some(part) = a.part {
            unset.write(part);
            if let Some(fresh) = unset.get(part.object) {
                fresh.unwritten.extend(left_alone.into_inner());
            }
        }
        Ok(text)
    }

    fn compare_received(
        &self,
        seqs: [u64; 2],
        [a, b]: [&Transfer; 2],
        unset: &mut Unset,
        found: &mut Differences,
    ) -> Result<()> {
        let mut fresh = a.part.and_then(|part| Some((part, unset.get(part.object)?)));
        if let Some((part, fresh)) = &mut fresh {
            fresh.last_received = Some((*part, [a.content.clone(), b.content.clone()]));
        }
        let mut at_first = [Vec::new(), Vec::new()];
        if let Some(Kernels::Since(snapshots)) = fresh.as_ref().map(|fresh| &fresh.1.kernels)
            && a.content.digest != b.content.digest
        {
            for side in [0, 1] {
                let data = &self.captures[side].data;
                data.take_out(&snapshots[side])?;
                at_first[side] = data.bytes(&snapshots[side], MAX_TRANSFER)?;
            }
        }
        let may_be_unset = Cell::new(false);
        let is_unset = |byte: Byte| {
            let Some((part, fresh)) = &fresh else { return false };
            let offset = part.extent.nth_byte(byte.position);
            let is_as_at_first =
                |side: usize| at_first[side].get(offset as usize) == Some(&byte.values[side]);
            match fresh.kernels {
                _ if !fresh.unwritten.contains(&offset) => false,
                Kernels::NoneYet => true,
                Kernels::Since(_) => is_as_at_first(0) && is_as_at_first(1),
                Kernels::Unknown => {
                    may_be_unset.set(true);
                    false
                }
            }
        };
        if let Some(text) = self.compare(
            Subject::received(seqs, [&a.origin, &b.origin]),
            [&a.content, &b.content],
            None,
            is_unset,
        )? {
            found.received = Some((seqs, text));
            found.may_be_unset = may_be_unset.get();
        }
        Ok(())
    }

    /// Finds the first launch among these calls whose output differs.
    fn compare_outputs(&self, calls: &[u64], found: &mut Differences) -> Result<()> {
        for &seq in calls {
            let ours = &self.captures[0].calls[&seq];
            let Some((seqs, theirs)) = self.partner(seq).filter(|_| ours.role == Role::Launch)
            else {
                continue;
            };
            let both = ours.outputs.iter().zip(&theirs.outputs);
            let reliable: Vec<_> = both.filter(|(a, b)| a.is_reliable && b.is_reliable).collect();
            for (a, b) in &reliable {
                let before = a.before.as_ref().zip(b.before.as_ref()).map(<[_; 2]>::from);
                let now = [&a.content, &b.content];
                if let Some(text) = self.compare(
                    Subject::received(seqs, [&a.origin, &b.origin]),
                    now,
                    before,
                    |b| b.is_unchanged,
                )? {
                    found.output = Some((seqs, text));
                    return Ok(());
                }
            }
            let written: FxHashSet<_> = ours.written().collect();
            if reliable.len() < written.len() {
                found.unknown_launches.push(seq);
            }
        }
        Ok(())
    }

    /// Where no read shows what a kernel did, its outputs are all that there is to compare. Gives
    /// those launches.
    fn compare_unread_outputs(
        &self,
        reads: &FxHashSet<u64>,
        found: &mut Differences,
    ) -> Result<Vec<u64>> {
        let read = self.captures[0].calls_behind(|seq| reads.contains(&seq));
        let launches = self.captures[0].calls.iter().filter(|call| call.1.role == Role::Launch);
        let mut unread: Vec<u64> = launches.map(|call| *call.0).collect();
        unread.retain(|seq| read.binary_search(seq).is_err() && self.partner(*seq).is_some());
        found.unset_inputs.retain(|launch, _| unread.binary_search(launch).is_ok());
        unread.retain(|seq| !found.unset_inputs.contains_key(seq));
        self.compare_outputs(&unread, found)?;
        unread.retain(|seq| found.unknown_launches.binary_search(seq).is_err());
        Ok(unread)
    }

    /// How the bytes differ, apart from pointers and what `is_excused`.
    fn compare(
        &self,
        Subject { seqs, origins, is_sent }: Subject<'_>,
        now: [&Content; 2],
        before: Option<[&Content; 2]>,
        is_excused: impl Fn(Byte) -> bool,
    ) -> Result<Option<String>> {
        let size = now[0].size();
        if size != now[1].size() {
            return Ok(Some(format!("{size} bytes against {}", now[1].size())));
        } else if now[0].digest == now[1].digest {
            return Ok(None);
        } else if size > MAX_TRANSFER {
            return Ok(Some(format!("the {size} bytes differ, and are too many to search")));
        }
        let before = before.filter(|before| before.iter().all(|content| content.size() == size));
        let contents = now.iter().chain(before.iter().flatten()).zip(self.captures.iter().cycle());
        for (content, capture) in contents.clone() {
            capture.data.take_out(content)?;
        }
        let [ours, theirs] =
            [0, 1].map(|side| self.captures[side].type_of(seqs[side], origins[side], is_sent));
        let known = ours.filter(|ours| theirs.is_none_or(|theirs| theirs.number == ours.number));
        let mut comparison = Comparison::new(origins[0], known, self.tolerance);
        let mut pieces = [const { Vec::new() }; 4];
        for position in (0..size).step_by(Content::PIECE) {
            for ((content, capture), piece) in contents.clone().zip(&mut pieces) {
                piece.resize((size - position).min(Content::PIECE as u64) as usize, 0);
                capture.data.read(content, position, piece)?;
            }
            let [a, b, old_a, old_b] = &pieces;
            comparison.feed(a, b, |at| {
                let is_unchanged = (old_a.get(at), old_b.get(at)) == (a.get(at), b.get(at));
                let position = position + at as u64;
                is_excused(Byte { position, values: [a[at], b[at]], is_unchanged })
                    || is_same_pointer(self.addresses, seqs, [a, b], at)
            });
        }
        Ok(comparison.describe(NAMES))
    }
}

fn are_same_pieces(ours: &[Transfer], theirs: &[Transfer]) -> bool {
    let place_in_allocation = |transfer: &Transfer| {
        transfer.part.filter(|part| part.object.kind == Kind::Svm).map(|part| part.extent.offset)
    };
    ours.iter().map(place_in_allocation).eq(theirs.iter().map(place_in_allocation))
}

/// Takes in what the call's command writes, apart from the data that the host sends with it.
fn follow_command(unset: &mut Unset, ours: &Moved, theirs: Option<&Moved>) {
    if ours.computes {
        unset.write_allocations();
    }
    let sends = ours.role == Role::Unmap || (!ours.sent.is_empty() && !ours.computes);
    let is_upload = sends && theirs.is_some();
    for storage in ours.written() {
        let is_sent_to = |sent: &Transfer| sent.part.is_some_and(|part| part.object == storage);
        match ours.role {
            Role::Launch => {
                let index = ours.outputs.iter().position(|o| o.origin.object == Some(storage));
                let before = |moved: &Moved| moved.outputs.get(index?)?.before.clone();
                unset.launch(storage, before(ours).zip(theirs.and_then(before)).map(Into::into));
            }
            Role::Map => {}
            _ if is_upload && ours.sent.iter().all(is_sent_to) => {}
            _ => match ours.destination.filter(|part| part.object == storage) {
                Some(part) => unset.write(part),
                None => unset.write_all(storage),
            },
        }
    }
}
