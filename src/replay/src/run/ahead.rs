//! Plans and lays calls out on a thread of its own, so that the driver does not wait for it.

use std::sync::mpsc::{Receiver, sync_channel};

use cltap_api::id;
use rustc_hash::FxHashSet;

use super::Job;
use super::layout::{Laid, Layouts};
use super::progress::{Progress, claim_thread};
use crate::plan::{Action, Call, Older, Returned, Step, Steps, Value};
use crate::{Device, Result};

/// Each batch may cost a wake-up, which takes as long as a few hundred steps.
const BATCH: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;
/// Enough to keep planning while the driver builds a program.
const BATCHES_AHEAD: usize = 16;

type Batch = (Vec<Step<Laid>>, Layouts);

pub struct Ahead {
    batches: Receiver<Result<Batch>>,
    steps: std::vec::IntoIter<Step<Laid>>,
    /// Has the arguments of the latest step.
    pub layouts: Layouts,
}

impl Ahead {
    pub fn start(steps: Steps, job: &Job, device: &Device) -> Result<Ahead> {
        let subset = job.options.subset.as_ref();
        let source = Source {
            steps,
            left: subset.map_or(usize::MAX, |subset| subset.steps),
            kept: subset.map(|subset| subset.calls.iter().copied().collect()),
            device: device.clone(),
            reads_outputs: !(job.is_recorded || job.options.skips_outputs),
            listens: !job.is_recorded,
            skips_failed: job.options.explains_refusals,
        };
        let (sender, batches) = sync_channel(BATCHES_AHEAD);
        std::thread::Builder::new().name("cltap-plan".into()).spawn(move || {
            claim_thread();
            let planned = source.plan(|batch| sender.send(Ok(batch)).is_ok());
            planned.unwrap_or_else(|error| _ = sender.send(Err(error)));
        })?;
        Ok(Ahead { batches, steps: Default::default(), layouts: Layouts::default() })
    }

    #[inline(always)]
    pub fn try_next(&mut self, progress: &Progress) -> Result<Option<Step<Laid>>> {
        while self.steps.len() == 0
            && let Ok(batch) = progress.own_work(|| self.batches.recv())
        {
            let (steps, layouts) = batch?;
            self.steps = steps.into_iter();
            self.layouts = layouts;
        }
        Ok(self.steps.next())
    }
}

/// The planning thread's side.
struct Source {
    steps: Steps,
    left: usize,
    /// The calls to make, if not all.
    kept: Option<FxHashSet<u64>>,
    device: Device,
    reads_outputs: bool,
    /// Contexts get a callback for the driver's messages, even where the program had none.
    listens: bool,
    skips_failed: bool,
}

impl Source {
    /// Goes on while `send` gives true. The steps before an error are sent too.
    fn plan(mut self, send: impl Fn(Batch) -> bool) -> Result<()> {
        let mut layouts = Layouts::default();
        loop {
            let mut batch = Vec::with_capacity(BATCH);
            let has_more = self.fill(&mut batch, &mut layouts);
            let next = Layouts::like(&layouts);
            let is_received = send((batch, layouts));
            if !is_received || !has_more? {
                return Ok(());
            }
            layouts = next;
        }
    }

    /// The call as this device is to get it, if at all.
    #[inline(always)]
    fn adapt(&self, mut call: Box<Call>) -> Option<Box<Call>> {
        if self.skips_failed && call.result.is_failure() {
            return None;
        }
        if call.function.id == id::clCreateContext
            && self.listens
            && matches!(call.returns, Returned::Object(..))
        {
            call.set("pfn_notify", Value::Callback);
        }
        let is_older = self.device.version < (3, 0);
        match is_older.then(|| call.in_opencl_1_2()).flatten() {
            Some(_) if self.device.has_version_of(call.function) => Some(call),
            Some(Older::Instead(older)) => Some(older),
            Some(Older::LeaveOut) => None,
            None => Some(call),
        }
    }

    /// Gives whether there are more steps.
    fn fill(&mut self, batch: &mut Vec<Step<Laid>>, layouts: &mut Layouts) -> Result<bool> {
        while batch.len() < BATCH && layouts.bytes.len() < BATCH_BYTES {
            let next = if self.left == 0 { None } else { self.steps.try_next()? };
            let Some(Step { seq, worker, action }) = next else { return Ok(false) };
            self.left -= 1;
            let action = match action {
                _ if self.kept.as_ref().is_some_and(|kept| !kept.contains(&seq)) => continue,
                Action::Call(call) => {
                    let Some(call) = self.adapt(call) else { continue };
                    let (laid, spent) = layouts.add(call);
                    self.steps.take_back(spent);
                    Action::Call(laid)
                }
                Action::ReadOutput(_) | Action::Output(_) if !self.reads_outputs => continue,
                Action::ReadOutput(read) => Action::ReadOutput(read),
                Action::Output(output) => Action::Output(output),
                Action::Return => Action::Return,
                Action::Publish => Action::Publish,
                Action::Settle => Action::Settle,
                Action::Expect(expect) => Action::Expect(expect),
                Action::Await(queue) => Action::Await(queue),
                // A subset may lack the release.
                Action::AwaitDestructor if self.kept.is_some() => continue,
                Action::AwaitDestructor => Action::AwaitDestructor,
                Action::Gap(why) => Action::Gap(why),
            };
            batch.push(Step { seq, worker, action });
        }
        Ok(true)
    }
}
