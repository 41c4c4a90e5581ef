//! Plans the comparison of kernels' outputs. A replay reads them where the capture did.

use cltap_api::Kind;
use cltap_model::{Model, ObjectId, Pairing};
use cltap_trace::Moment;
use rustc_hash::FxHashMap;

use super::calls::whole_of;
use super::planner::{Actions, Open, Planner};
use super::{Action, Call, MAX_TRANSFER, Output, OutputRead, Value};

/// A read that has not ended yet.
struct Pending {
    seq: u64,
    queue: ObjectId,
    output: Output,
}

#[derive(Default)]
pub struct Outputs {
    /// By ticket.
    pending: FxHashMap<u64, Pending>,
    /// The tickets among those that are still to be compared, by storage and queue.
    comparable: FxHashMap<ObjectId, FxHashMap<ObjectId, Vec<u64>>>,
}

impl Outputs {
    /// Takes in a command on `queue` that may write `storage`. No event orders a write on another
    /// queue with our reads, so what those give is then a matter of chance.
    #[inline]
    pub fn written(&mut self, queue: Option<ObjectId>, storage: ObjectId) {
        let Some(queues) = self.comparable.get_mut(&storage) else { return };
        for (_, tickets) in queues.extract_if(|other, _| Some(*other) != queue) {
            for ticket in tickets {
                self.pending.entry(ticket).and_modify(|read| read.output.is_compared = false);
            }
        }
    }

    /// Gives the launch and its output, if the read with this ticket is of one.
    pub fn end(&mut self, ticket: u64, known_at: u64) -> Option<(u64, Output)> {
        let Pending { seq, queue, output } = self.pending.remove(&ticket)?;
        let storage = output.storage;
        // A queue's reads end in order, so its last one is the last to go.
        if let Some(queues) = self.comparable.get_mut(&storage)
            && queues.get(&queue).and_then(|tickets| tickets.last()) == Some(&ticket)
        {
            queues.remove(&queue);
            if queues.is_empty() {
                self.comparable.remove(&storage);
            }
        }
        Some((seq, Output { known_at, ..output }))
    }
}

impl Planner {
    /// The launch, between the reads of its outputs.
    #[inline(never)]
    pub(super) fn with_outputs(
        &mut self,
        model: &Model,
        open: &Open,
        launch: Box<Call>,
    ) -> Actions {
        let mut reads = |moment| -> Vec<_> {
            let readings = open.readings.iter().filter(|reading| reading.2 == moment);
            let read = |&reading| self.read_output(model, open, &launch, reading);
            readings.filter_map(read).map(|read| Action::ReadOutput(Box::new(read))).collect()
        };
        let before = reads(Moment::Before);
        let after = reads(Moment::After);
        before.into_iter().chain([Action::Call(launch)]).chain(after).collect()
    }

    fn read_output(
        &mut self,
        model: &Model,
        open: &Open,
        launch: &Call,
        (ticket, handle, moment): (u64, u64, Moment),
    ) -> Option<OutputRead> {
        let content = self.snapshot(ticket)?;
        let queue = launch.args[0].object()?;
        let mem = model.objects.find(Kind::Mem, handle)?;
        let storage = model.objects.storage_of(mem)?;
        let origin = whole_of(model, launch.function, mem);
        let size = content.size();
        let whole_size = origin.extent.map(|extent| extent.bytes());
        if whole_size.or(self.surface_sizes.get(&mem).copied()) != Some(size) || size > MAX_TRANSFER
        {
            return None;
        }
        if let Some(command) = open.command.filter(|_| mem == storage) {
            self.uploads.saw(command, storage, moment, &content);
        }
        let waits = match (moment, launch.arg("event_wait_list")) {
            (Moment::Before, Value::List(events)) => {
                events.iter().filter_map(Value::object).collect()
            }
            _ => Vec::new(),
        };
        let is_compared = moment == Moment::After
            && !self.uploads.is_unordered(storage)
            && model.maps.of_storage(storage, Pairing::Newest).next().is_none();
        if is_compared {
            self.outputs
                .comparable
                .entry(storage)
                .or_default()
                .entry(queue)
                .or_default()
                .push(ticket);
        }
        let is_unset = self.uploads.is_unchanged(storage)
            && model.objects.get(storage)?.mem().is_some_and(|mem| mem.host_ptr == 0);
        let region = origin.image.map(|image| image.size);
        let output =
            Output { ticket, mem, storage, content, origin, is_compared, is_unset, known_at: 0 };
        self.outputs.pending.insert(ticket, Pending { seq: open.seq, queue, output });
        Some(OutputRead { ticket, queue, mem, size, region, waits })
    }
}
