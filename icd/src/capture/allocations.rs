//! SVM and USM. The host reaches host and shared USM without a call, so such an allocation is
//! compared with its last known state whenever it passes between the host and the device.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use cltap_api::cl::CL_MEM_SVM_FINE_GRAIN_BUFFER;
use cltap_api::{Extent, Function, Role, arg, id};
use cltap_core::call::{Call, Hook, Object, in_callback, lock};
use cltap_core::sys;
use cltap_trace::{Captured, Content};

use super::addresses::Addresses;
use super::host::digest;
use super::{Capture, missing, note};

/// Who may touch an allocation that is not mapped.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Device,
    /// Device USM of a CPU. Libraries such as oneMKL write it from the host all the same.
    DeviceOnCpu,
    Both,
    /// Both, and at the same time.
    FineGrained,
}

struct Allocation {
    end: u64,
    owner: Owner,
    /// Pending commands that may use it.
    users: usize,
    /// Of each piece, when it was last seen.
    digests: Vec<u64>,
}

impl Allocation {
    /// Gives whether the piece has changed.
    fn update(&mut self, index: usize, digest: u64) -> bool {
        self.digests.resize(self.digests.len().max(index + 1), 0);
        std::mem::replace(&mut self.digests[index], digest) != digest
    }

    /// Since the last look. Nothing goes into the trace.
    fn changed_pieces(&mut self, start: u64) -> Vec<Extent> {
        let mut changed = Vec::new();
        for (index, piece) in pieces(start, self.end).enumerate() {
            if self.update(index, digest(piece).unwrap_or(0)) {
                changed.push(piece);
            }
        }
        changed
    }
}

fn pieces(start: u64, end: u64) -> impl Iterator<Item = Extent> {
    let piece =
        move |offset: u64| Extent::linear(offset, (end - offset).min(Content::PIECE as u64));
    (start..end).step_by(Content::PIECE).map(piece)
}

#[derive(Default)]
pub struct Allocations {
    /// By start address.
    live: Mutex<BTreeMap<u64, Allocation>>,
    /// Most programs have none, and take no lock.
    any: AtomicBool,
}

impl Allocations {
    fn find(&self, address: u64) -> Option<(u64, Owner)> {
        let live = self.any.load(Ordering::Acquire).then(|| lock(&self.live))?;
        let (&start, allocation) = live.range(..=address).next_back()?;
        (address < allocation.end).then_some((start, allocation.owner))
    }

    /// As the specification has it.
    pub fn owner(&self, address: u64) -> Option<Owner> {
        let owner = self.find(address)?.1;
        Some(if owner == Owner::DeviceOnCpu { Owner::Device } else { owner })
    }
}

impl Capture {
    /// Notes what the host has changed in the allocations that the call's command shares with it,
    /// and gives those.
    pub(super) fn before_use(&self, call: &Call<'_>) -> Vec<u64> {
        if !self.allocations.any.load(Ordering::Acquire) || call.role() == Role::Free {
            return Vec::new();
        }
        let mut used = Addresses::used_by(call);
        if used.are_all {
            used.words.extend(lock(&self.allocations.live).keys());
        }
        let found = used.words.into_iter().filter_map(|address| self.allocations.find(address));
        let found: BTreeMap<_, _> = found.filter(|found| found.1 != Owner::Device).collect();
        if found.values().any(|&owner| owner == Owner::FineGrained) {
            missing("fine-grained SVM, which host and device may change at the same time");
            return Vec::new();
        }
        let mut live = lock(&self.allocations.live);
        for start in found.keys() {
            let Some(allocation) = live.get_mut(start) else { continue };
            allocation.users += 1;
            if allocation.users == 1 && allocation.owner == Owner::DeviceOnCpu {
                for extent in allocation.changed_pieces(*start) {
                    match self.take(extent) {
                        Some(content) => note(Captured::Stored { extent, content }),
                        None => missing("device USM that could not be read"),
                    }
                }
            } else if allocation.users == 1 {
                self.each_change(*start, allocation, |extent, content| {
                    note(Captured::Stored { extent, content })
                });
            }
        }
        found.into_keys().collect()
    }

    /// Notes what commands have changed in those of these allocations that no other uses.
    pub(super) fn after_use(&self, starts: &[u64], ticket: Option<u64>) {
        for start in starts {
            let mut live = lock(&self.allocations.live);
            let Some(allocation) = live.get_mut(start).filter(|a| a.users > 0) else { continue };
            allocation.users -= 1;
            if allocation.users == 0 && allocation.owner == Owner::DeviceOnCpu {
                allocation.changed_pieces(*start);
            } else if allocation.users == 0 {
                self.each_change(*start, allocation, |extent, content| {
                    note(Captured::Loaded { ticket, extent, content })
                });
            }
        }
    }

    fn each_change(&self, start: u64, allocation: &mut Allocation, tell: impl Fn(Extent, Content)) {
        for (index, extent) in pieces(start, allocation.end).enumerate() {
            // A driver for a discrete card keeps shared USM unreadable until the host touches it.
            // In a callback, it may hold the locks that it needs for that.
            let migrated = || {
                // SAFETY: the allocation is live, and has no pending user.
                let is_touched = !in_callback() && unsafe { sys::touch(extent.span()) };
                is_touched.then(|| self.take(extent)).flatten()
            };
            let Some(content) = self.take(extent).or_else(migrated) else {
                return missing("host or shared USM that could not be read");
            };
            if allocation.update(index, content.digest) {
                tell(extent, content);
            }
        }
    }
}

pub struct Allocator(pub &'static Capture);

impl Hook for Allocator {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        matches!(function.role, Role::Allocate | Role::Free)
    }

    fn before(&self, call: &mut Call<'_>) {
        if call.role() == Role::Free {
            for start in call.freed() {
                let allocation = lock(&self.0.allocations.live).remove(&start);
                if let Some(Allocation { end, .. }) = allocation {
                    self.0.pending.overwrite(&Extent::linear(start, end - start));
                }
            }
        }
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        if call.role() != Role::Allocate || !call.succeeded() {
            return;
        }
        let owner = match call.id() {
            id::clHostMemAllocINTEL | id::clSharedMemAllocINTEL => Owner::Both,
            id::clDeviceMemAllocINTEL if call.object(arg::device).is_some_and(Object::is_cpu) => {
                Owner::DeviceOnCpu
            }
            id::clSVMAllocWithPropertiesKHR => {
                return missing("unified SVM, whose types differ between platforms");
            }
            _ if call.get(arg::flags) & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0 => Owner::FineGrained,
            _ => Owner::Device,
        };
        let end = call.returned().saturating_add(call.get(arg::size));
        let mut allocation = Allocation { end, owner, users: 0, digests: Vec::new() };
        if owner == Owner::DeviceOnCpu {
            allocation.changed_pieces(call.returned());
        }
        lock(&self.0.allocations.live).insert(call.returned(), allocation);
        self.0.allocations.any.store(true, Ordering::Release);
    }
}
