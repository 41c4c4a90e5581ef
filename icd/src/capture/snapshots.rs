//! Reads of whole memory objects: shared surfaces as they come and go, and kernels' outputs, by
//! which `cltap diff` finds the first kernel that differs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cltap_api::{Kind, Role, id};
use cltap_trace::{Captured, Moment};

use super::pending::{Probe, Work};
use super::transfers::in_order;
use super::{Capture, note};
use crate::driver;
use crate::fixes::support::{Held, queue_of};
use crate::hook::Call;

/// Without `--verify`, kernels' outputs are read up to this total, which bounds their cost. Two
/// runs of a program so read the same ones.
const BUDGET: u64 = 16 << 20;
/// What a read counts as at least, and the largest output that is read.
const SMALLEST: u64 = 64 << 10;
const LARGEST: u64 = 2 << 20;

/// What is left; `None` for no limit.
pub struct Budget(Option<AtomicU64>);

impl Budget {
    pub fn new(unlimited: bool) -> Budget {
        Budget((!unlimited).then_some(AtomicU64::new(BUDGET)))
    }

    fn is_spent(&self) -> bool {
        self.0.as_ref().is_some_and(|left| left.load(Ordering::Relaxed) < SMALLEST)
    }

    fn spend(&self, size: u64) -> bool {
        let less = |left: u64| left.checked_sub(size.max(SMALLEST)).filter(|_| size <= LARGEST);
        let order = Ordering::Relaxed;
        self.0.as_ref().is_none_or(|left| left.fetch_update(order, order, less).is_ok())
    }
}

impl Capture {
    /// Reads what must be read ahead of the call's command; gives what to read after it.
    pub(super) fn snapshots_before(&self, call: &Call<'_>) -> Vec<u64> {
        let surfaces =
            || call.function.param("mem_objects").into_iter().flat_map(|p| call.items(p));
        match call.function.role {
            Role::Acquire => surfaces().collect(),
            Role::Unacquire => {
                surfaces().for_each(|mem| self.snapshot(call, mem, None));
                Vec::new()
            }
            Role::Launch if !self.budget.is_spent() => self.outputs(call),
            _ => Vec::new(),
        }
    }

    fn outputs(&self, call: &Call<'_>) -> Vec<u64> {
        let kernel = self.objects.kernels.get(&call.get("kernel"));
        let arguments = kernel.iter().flat_map(|kernel| &kernel.arguments);
        let mut outputs: Vec<_> =
            arguments.filter(|words| words.len() == 1).map(|w| w[0]).collect();
        drop(kernel);
        let mut seen = rustc_hash::FxHashSet::default();
        outputs.retain(|&handle| {
            // Its state before tells what the kernel wrote from what was never set.
            let reads_before = self.objects.mems.change(handle, |mem| {
                (mem.is_output && seen.insert(handle) && self.budget.spend(mem.size)).then(|| {
                    !std::mem::replace(&mut mem.has_snapshot, true) && self.budget.spend(mem.size)
                })
            });
            let Some(reads_before) = reads_before.flatten() else { return false };
            if reads_before {
                self.snapshot(call, handle, None);
            }
            true
        });
        outputs
    }

    pub(super) fn snapshots_after(&self, call: &Call<'_>, mems: &[u64], command: &Arc<Held>) {
        mems.iter().for_each(|&mem| self.snapshot(call, mem, Some(command)));
    }

    /// Enqueues a read right after `command`, or else right before the call's own.
    fn snapshot(&self, call: &Call<'_>, mem: u64, command: Option<&Arc<Held>>) {
        let (queue, mut bytes) = (queue_of(call), Vec::<u8>::new());
        let Some(size) = self.objects.size(mem).filter(|_| self.objects.has_queue(queue)) else {
            return;
        };
        // A barrier would change how an out-of-order queue runs kernels. Surfaces need one.
        let in_order = in_order(queue);
        if (!in_order && call.function.role == Role::Launch)
            || bytes.try_reserve_exact(size as usize).is_err()
        {
            return;
        }
        bytes.resize(size as usize, 0);
        let (awaited, mut event) = ([command.map_or(0, |held| held.handle() as usize)], 0_usize);
        let [count, list] = match (command, call.function.wait_list) {
            (Some(_), _) => [1, awaited.as_ptr() as u64],
            (None, Some(list)) => [call.args[list - 1], call.args[list]],
            (None, None) => [0, 0],
        };
        let (into, output) = (bytes.as_mut_ptr() as u64, (&raw mut event) as u64);
        let first_ticket = self.pending.next_ticket();
        // SAFETY: the objects are alive or the program's own to pass, and `bytes` has room for all
        // of `mem` and is kept until the read ends.
        let event = unsafe {
            let status = match call.thread.process.images.get(mem) {
                Some(image) => {
                    let (origin, region) = ([0_usize; 4], image.size.map(|size| size as usize));
                    let (origin, region) = (origin.as_ptr() as u64, region.as_ptr() as u64);
                    let args = [queue, mem, 0, origin, region, 0, 0, into, count, list, output];
                    driver::call(id::clEnqueueReadImage, &args)
                }
                None => {
                    let args = [queue, mem, 0, 0, size, into, count, list, output];
                    driver::call(id::clEnqueueReadBuffer, &args)
                }
            };
            if status != 0 || event == 0 {
                return;
            } else if !in_order {
                driver::call(id::clEnqueueBarrierWithWaitList, &[queue, 1, output, 0]);
            }
            Arc::new(Held::adopt(Kind::Event, event as u64))
        };
        let moment = if command.is_some() { Moment::After } else { Moment::Before };
        let announce = |ticket| note(call, Captured::Reading { ticket, mem, moment });
        let probe = Probe { event, follows: command.cloned(), in_order };
        self.pending.add(queue, first_ticket, probe, Work::Snapshot(bytes), announce);
    }
}
