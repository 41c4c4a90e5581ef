//! Compares two captures' data, and follows a wrong read back to a kernel.

use std::collections::BTreeMap;
use std::path::Path;

use cltap_api::Role;
use cltap_model::ObjectId;
use cltap_trace::{Content, Data, Moment};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::compare::Comparison;
use crate::plan::{Action, MAX_TRANSFER, Origin};
use crate::{Plan, Result, Tolerance};

#[derive(Default)]
pub struct Moved {
    pub sent: Vec<(Origin, Content)>,
    pub received: Vec<(Origin, Content)>,
    /// A launch's outputs, each with the object's last snapshot before.
    outputs: Vec<(Origin, Content, Option<Content>)>,
    touches: Vec<(ObjectId, bool)>,
    is_launch: bool,
}

pub struct Capture {
    data: Data,
    /// By call.
    pub calls: BTreeMap<u64, Moved>,
}

impl Capture {
    pub fn read(path: &Path) -> Result<Capture> {
        let (plan, mut calls) = (Plan::open(path)?, BTreeMap::<_, Moved>::new());
        let mut latest = FxHashMap::default();
        for step in plan.steps()? {
            let step = step?;
            match step.action {
                Action::Expect(expect) => calls
                    .entry(step.seq)
                    .or_default()
                    .received
                    .push((expect.origin, expect.content)),
                Action::Call(call) if !call.stores.is_empty() || !call.touches.is_empty() => {
                    let (moved, destination) =
                        (calls.entry(step.seq).or_default(), call.destination.unwrap_or_default());
                    moved.sent.extend(
                        call.stores.into_iter().map(|store| ((*destination).clone(), store.1)),
                    );
                    moved.touches.extend(call.touches);
                    moved.is_launch = call.function.role == Role::Launch;
                    for (moment, origin, content) in call.snapshots {
                        let before = latest.insert(origin.object, content.clone());
                        moved
                            .outputs
                            .extend((moment == Moment::After).then_some((origin, content, before)));
                    }
                }
                _ => {}
            }
        }
        Ok(Capture { data: plan.data()?, calls })
    }

    /// The launches that what call `seq` reads may come from, oldest first.
    fn launches_behind(&self, seq: u64) -> Vec<u64> {
        let (mut needed, mut launches) = (FxHashSet::default(), Vec::new());
        for (&earlier, moved) in self.calls.range(..=seq).rev() {
            if earlier == seq
                || moved.touches.iter().any(|(id, writes)| *writes && needed.contains(id))
            {
                needed.extend(moved.touches.iter().map(|touch| touch.0));
                launches.extend(moved.is_launch.then_some(earlier));
            }
        }
        launches.reverse();
        launches
    }
}

pub struct Pair<'a> {
    pub captures: [Capture; 2],
    pub names: [&'a str; 2],
    pub tolerance: Tolerance,
}

/// What is known of the kernels behind a read that differs.
#[derive(Default)]
pub struct Narrowed {
    pub first: Option<([u64; 2], String)>,
    /// Earlier launches whose outputs the captures do not both hold.
    pub unknown: Vec<u64>,
}

impl Pair<'_> {
    /// Bytes that are as in `before` on both sides are not compared.
    fn compare(
        &self,
        origin: &Origin,
        now: [&Content; 2],
        before: Option<[&Content; 2]>,
    ) -> Result<Option<String>> {
        let size = now[0].size();
        if size != now[1].size() || size > MAX_TRANSFER {
            return Ok(
                (size != now[1].size()).then(|| format!("{size} bytes against {}", now[1].size()))
            );
        } else if now[0].digest == now[1].digest {
            return Ok(None);
        }
        let before = before.filter(|before| before.iter().all(|content| content.size() == size));
        let (mut comparison, mut pieces) =
            (Comparison::new(origin, self.tolerance), [const { Vec::new() }; 4]);
        for position in (0..size).step_by(Content::PIECE) {
            let contents = now.iter().chain(before.iter().flatten());
            for ((content, piece), capture) in
                contents.zip(&mut pieces).zip(self.captures.iter().cycle())
            {
                piece.resize((size - position).min(Content::PIECE as u64) as usize, 0);
                capture.data.read(content, position, piece)?;
            }
            let [a, b, old_a, old_b] = &pieces;
            comparison.feed(a, b, |at| (old_a.get(at), old_b.get(at)) == (a.get(at), b.get(at)));
        }
        Ok(comparison.describe(self.names))
    }

    /// How what these two calls moved differs, on the side that `pick` gives.
    pub fn difference(
        &self,
        seqs: [u64; 2],
        pick: fn(&Moved) -> &Vec<(Origin, Content)>,
    ) -> Result<Option<String>> {
        let [a, b] = [0, 1].map(|side| self.captures[side].calls.get(&seqs[side]).map(pick));
        // Which bytes a capture holds of overlapping transfers depends on timing.
        let Some((a, b)) = a.zip(b).filter(|(a, b)| a.len() == b.len()) else { return Ok(None) };
        let mut found = a.iter().zip(b).map(|(a, b)| self.compare(&a.0, [&a.1, &b.1], None));
        found.find_map(Result::transpose).transpose()
    }

    /// `partner` gives the second capture's call for each of the first's.
    pub fn narrow(&self, read: u64, partner: impl Fn(u64) -> Option<u64>) -> Result<Narrowed> {
        let mut narrowed = Narrowed::default();
        for launch in self.captures[0].launches_behind(read) {
            let Some(partner) = partner(launch) else { continue };
            let ours = &self.captures[0].calls[&launch];
            let theirs =
                self.captures[1].calls.get(&partner).map_or(&[][..], |moved| &moved.outputs);
            for (a, b) in ours.outputs.iter().zip(theirs) {
                let before = a.2.as_ref().zip(b.2.as_ref()).map(<[_; 2]>::from);
                if let Some(text) = self.compare(&a.0, [&a.1, &b.1], before)? {
                    return Ok(Narrowed { first: Some(([launch, partner], text)), ..narrowed });
                }
            }
            let written: FxHashSet<_> = ours.touches.iter().filter(|touch| touch.1).collect();
            if ours.outputs.len().min(theirs.len()) < written.len() {
                narrowed.unknown.push(launch);
            }
        }
        Ok(narrowed)
    }
}
