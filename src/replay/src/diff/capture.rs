//! The data that each of a capture's calls moved, and which calls it flowed through.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cltap_api::{Kind, Role, id};
use cltap_model::ObjectId;
use cltap_trace::{Content, Data, Moment};
use rustc_hash::{FxHashMap, FxHashSet};

use super::unset::Part;
use crate::plan::{Action, Area, Base, Call, Origin, Returned};
use crate::types::Type;
use crate::{Plan, Result};

pub struct Transfer {
    pub origin: Origin,
    /// Where the bytes are on the device, if the capture tells.
    pub part: Option<Part>,
    pub content: Content,
}

pub struct Output {
    pub origin: Origin,
    pub content: Content,
    /// The object's last snapshot before.
    pub before: Option<Content>,
    /// No other queue and no mapping can have changed the object while it was read.
    pub is_reliable: bool,
}

#[derive(Default)]
pub struct Moved {
    pub role: Role,
    /// It runs kernels: a launch, or a command buffer.
    pub computes: bool,
    /// The memory that it makes, and whether nothing has set that.
    pub made: Option<(ObjectId, bool)>,
    pub sent: Vec<Transfer>,
    pub received: Vec<Transfer>,
    pub outputs: Vec<Output>,
    /// The storage that its command uses, and whether it may change it.
    pub touches: Vec<(ObjectId, bool)>,
    /// What a transfer writes.
    pub destination: Option<Part>,
}

impl Moved {
    pub fn written(&self) -> impl Iterator<Item = ObjectId> {
        self.touches.iter().filter(|touch| touch.1).map(|touch| touch.0)
    }
}

pub struct Capture {
    pub plan: Arc<Plan>,
    pub data: Data,
    /// By call.
    pub calls: BTreeMap<u64, Moved>,
    /// The first call whose data it lacks, and why.
    pub gap: Option<(u64, String)>,
    /// See [`Plan::describe_reads_in_doubt`].
    pub reads_in_doubt: Option<String>,
    /// SVM and USM, by the call that made them.
    allocations: FxHashMap<u64, ObjectId>,
    /// For each of those, the last call whose command writes to it.
    latest_writers: FxHashMap<ObjectId, u64>,
    latest_snapshots: FxHashMap<Option<ObjectId>, Content>,
}

fn part_of_object(origin: &Origin) -> Option<Part> {
    let object = origin.object.filter(|object| object.kind == Kind::Mem)?;
    Some(Part { object, extent: origin.extent? })
}

impl Capture {
    pub fn read(path: &Path) -> Result<Capture> {
        let plan = Plan::open(path)?;
        let mut capture = Capture {
            plan: plan.clone(),
            data: plan.data()?,
            calls: BTreeMap::new(),
            gap: None,
            reads_in_doubt: plan.describe_reads_in_doubt(),
            allocations: FxHashMap::default(),
            latest_writers: FxHashMap::default(),
            latest_snapshots: FxHashMap::default(),
        };
        for step in plan.steps()? {
            let step = step?;
            match step.action {
                Action::Expect(expect) => {
                    let transfer = capture.transfer(expect.origin, expect.area, expect.content);
                    // Whichever command's end came last, an allocation holds the work of them all.
                    let is_map =
                        capture.calls.get(&step.seq).is_some_and(|one| one.role == Role::Map);
                    let object = transfer.part.filter(|_| !is_map).map(|part| part.object);
                    let writer = object.and_then(|object| capture.latest_writers.get(&object));
                    let seq = writer.map_or(step.seq, |&writer| writer.max(step.seq));
                    capture.calls.entry(seq).or_default().received.push(transfer);
                }
                Action::Call(call) => capture.add_call(step.seq, *call),
                Action::Output(read) if read.is_compared => {
                    let outputs = &mut capture.calls.entry(step.seq).or_default().outputs;
                    for output in outputs.iter_mut() {
                        output.is_reliable |= output.origin.object == Some(read.mem);
                    }
                }
                Action::Gap(why) => _ = capture.gap.get_or_insert((step.seq, why)),
                _ => {}
            }
        }
        Ok(capture)
    }

    fn transfer(&self, origin: Origin, area: Area, content: Content) -> Transfer {
        let allocation = match area.base {
            Base::Space(seq) => self.allocations.get(&seq),
            Base::Block(_) => None,
        };
        let in_allocation = allocation.map(|&object| Part { object, extent: area.extent });
        let origin = match in_allocation.filter(|_| origin.object.is_none()) {
            Some(part) => Origin { object: Some(part.object), extent: Some(part.extent), ..origin },
            None => origin,
        };
        Transfer { part: part_of_object(&origin).or(in_allocation), origin, content }
    }

    /// Of the bytes that a call moves, or that its kernel leaves.
    pub fn type_of(&self, seq: u64, origin: &Origin, is_sent: bool) -> Option<Type> {
        let as_used = || self.plan.types().as_used(seq, origin.object?, origin.extent?);
        self.plan.type_of(seq, origin).or_else(|| as_used().filter(|_| is_sent))
    }

    fn add_call(&mut self, seq: u64, call: Call) {
        let made = match call.returns {
            Returned::Object(id, Some(memory)) => Some((id, memory.is_fresh)),
            Returned::Allocation { id, memory, .. } => {
                self.allocations.insert(seq, id);
                Some((id, memory.is_fresh))
            }
            _ => None,
        };
        let role = call.function.role;
        let computes = role == Role::Launch || call.function.id == id::clEnqueueCommandBufferKHR;
        if !computes && made.is_none() && call.stores.is_empty() && call.touches.is_empty() {
            return;
        }
        let destination = *call.destination.unwrap_or_default();
        let stores = call.stores.into_iter();
        let mut sent: Vec<_> = stores
            .map(|(area, content)| self.transfer(destination.clone(), area, content))
            .collect();
        for &(object, writes) in &call.touches {
            if object.kind != Kind::Svm || !writes {
                continue;
            }
            let is_first = self.latest_writers.insert(object, seq).is_none();
            // What a new allocation held before its first fill or copy is no data of the program's.
            if is_first && !computes && !matches!(role, Role::Map | Role::Unmap) {
                sent.retain(|sent| sent.part.is_none_or(|part| part.object != object));
            }
        }

        let moved = self.calls.entry(seq).or_default();
        moved.role = role;
        moved.computes = computes;
        moved.made = made.or(moved.made);
        moved.sent.extend(sent);
        moved.touches.extend(call.touches);
        moved.destination = part_of_object(&destination);
        for (moment, origin, content) in call.snapshots {
            let before = self.latest_snapshots.insert(origin.object, content.clone());
            if moment == Moment::After {
                moved.outputs.push(Output { origin, content, before, is_reliable: false });
            }
        }
    }

    /// The calls that `is_end` picks, and those whose data may reach one of them; oldest first.
    pub fn calls_behind(&self, is_end: impl Fn(u64) -> bool) -> Vec<u64> {
        let mut needed = FxHashSet::default();
        let mut calls = Vec::new();
        for (&seq, moved) in self.calls.iter().rev() {
            let sent_to = moved.sent.iter().filter_map(|sent| Some(sent.part?.object));
            if is_end(seq) || moved.written().chain(sent_to).any(|id| needed.contains(&id)) {
                needed.extend(moved.touches.iter().map(|touch| touch.0));
                calls.push(seq);
            }
        }
        calls.reverse();
        calls
    }
}
