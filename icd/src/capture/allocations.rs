//! SVM and USM. The host reaches host and shared USM without a call, so such an allocation is
//! compared with its last known state whenever it passes between the host and the device.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use cltap_api::cl::CL_MEM_SVM_FINE_GRAIN_BUFFER;
use cltap_api::{Extent, Function, Role, id};
use cltap_trace::{Captured, Content};

use super::{Capture, missing, note};
use crate::fixes::support::{freed, in_callback, lock};
use crate::hook::{Call, Watch};
use crate::sys;

/// Who may touch an allocation that is not mapped.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Device,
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

    pub fn owner(&self, address: u64) -> Option<Owner> {
        self.find(address).map(|found| found.1)
    }
}

impl Capture {
    /// Notes what the host has changed in the allocations that the call's command shares with it,
    /// and gives those.
    pub(super) fn before_use(&self, call: &Call<'_>) -> Vec<u64> {
        if !self.allocations.any.load(Ordering::Acquire) || call.function.role == Role::Free {
            return Vec::new();
        }
        let mut addresses: Vec<_> =
            call.function.regions.iter().map(|region| call.args[region.base]).collect();
        let mut reaches_all = call.function.id == id::clEnqueueCommandBufferKHR;
        if let Some(kernel) = self.objects.kernels.get(&call.get("kernel")) {
            addresses.extend(kernel.arguments.iter().flatten());
            reaches_all |= kernel.is_indirect;
        }
        if reaches_all {
            addresses.extend(lock(&self.allocations.live).keys());
        }
        let found = addresses.into_iter().filter_map(|address| self.allocations.find(address));
        let found: BTreeMap<_, _> = found.filter(|found| found.1 != Owner::Device).collect();
        if found.values().any(|&owner| owner == Owner::FineGrained) {
            missing(call, "fine-grained SVM, which host and device may change at the same time");
            return Vec::new();
        }
        let mut live = lock(&self.allocations.live);
        for start in found.keys() {
            let Some(allocation) = live.get_mut(start) else { continue };
            allocation.users += 1;
            if allocation.users == 1 {
                self.each_change(call, *start, allocation, |extent, content| {
                    note(call, Captured::Stored { extent, content })
                });
            }
        }
        found.into_keys().collect()
    }

    /// Notes what commands have changed in those of these allocations that no other uses.
    pub(super) fn after_use(&self, call: &Call<'_>, starts: &[u64], ticket: Option<u64>) {
        for start in starts {
            let mut live = lock(&self.allocations.live);
            let Some(allocation) = live.get_mut(start).filter(|a| a.users > 0) else { continue };
            allocation.users -= 1;
            if allocation.users == 0 {
                self.each_change(call, *start, allocation, |extent, content| {
                    note(call, Captured::Loaded { ticket, extent, content })
                });
            }
        }
    }

    fn each_change(
        &self,
        call: &Call<'_>,
        start: u64,
        allocation: &mut Allocation,
        tell: impl Fn(Extent, Content),
    ) {
        for (index, offset) in (start..allocation.end).step_by(Content::PIECE).enumerate() {
            let extent =
                Extent::linear(offset, (allocation.end - offset).min(Content::PIECE as u64));
            // A driver for a discrete card keeps shared USM unreadable until the host touches it.
            // In a callback, it may hold the locks that it needs for that.
            let migrated = || {
                let may_touch = !in_callback() && call.function.role != Role::Callback;
                // SAFETY: the allocation is live, and has no pending user.
                let is_touched = may_touch && unsafe { sys::touch(extent.span()) };
                is_touched.then(|| self.take(extent)).flatten()
            };
            let Some(content) = self.take(extent).or_else(migrated) else {
                return missing(call, "host or shared USM that could not be read");
            };
            if allocation.digests.get(index) != Some(&content.digest) {
                allocation.digests.resize(allocation.digests.len().max(index + 1), 0);
                allocation.digests[index] = content.digest;
                tell(extent, content);
            }
        }
    }
}

pub struct Tracker(pub &'static Capture);

impl Watch for Tracker {
    fn wants(&self, function: &Function) -> bool {
        matches!(function.role, Role::Allocate | Role::Free)
    }

    fn before(&self, call: &mut Call<'_>) {
        // With a callback, it is up to that to free them.
        if call.function.role == Role::Free && call.get("pfn_free_func") == 0 {
            for start in freed(call) {
                let allocation = lock(&self.0.allocations.live).remove(&start);
                if let Some(Allocation { end, .. }) = allocation {
                    self.0.pending.overwrite(&Extent::linear(start, end - start));
                }
            }
        }
    }

    fn after(&self, call: &mut Call<'_>) {
        if call.function.role != Role::Allocate || !call.succeeded() {
            return;
        }
        let owner = match call.function.id {
            id::clHostMemAllocINTEL | id::clSharedMemAllocINTEL => Owner::Both,
            id::clSVMAllocWithPropertiesKHR => {
                return missing(call, "unified SVM, whose types differ between platforms");
            }
            _ if call.get("flags") & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0 => Owner::FineGrained,
            _ => Owner::Device,
        };
        let end = call.returned.saturating_add(call.get("size"));
        let allocation = Allocation { end, owner, users: 0, digests: Vec::new() };
        lock(&self.0.allocations.live).insert(call.returned, allocation);
        self.0.allocations.any.store(true, Ordering::Release);
    }
}
