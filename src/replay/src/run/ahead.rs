//! Plans and lays calls out on a thread of its own, so that the driver does not wait for it.

use std::sync::mpsc::{Receiver, sync_channel};

use super::layout::{Laid, Layouts};
use crate::Result;
use crate::plan::{Action, Step, Steps};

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
    pub fn start(steps: Steps) -> Result<Ahead> {
        let (sender, batches) = sync_channel(BATCHES_AHEAD);
        std::thread::Builder::new().name("cltap-plan".into()).spawn(move || {
            let planning = || plan(steps, |batch| sender.send(Ok(batch)).is_ok());
            // Were the steps to end early, the replay would pass for complete.
            let planned = std::panic::catch_unwind(std::panic::AssertUnwindSafe(planning))
                .unwrap_or_else(|_| crate::error::cannot("a fault in cltap stopped the planning"));
            planned.unwrap_or_else(|error| _ = sender.send(Err(error)));
        })?;
        Ok(Ahead { batches, steps: Default::default(), layouts: Layouts::default() })
    }

    #[inline(always)]
    pub fn try_next(&mut self) -> Result<Option<Step<Laid>>> {
        while self.steps.len() == 0
            && let Ok(batch) = self.batches.recv()
        {
            let (steps, layouts) = batch?;
            (self.steps, self.layouts) = (steps.into_iter(), layouts);
        }
        Ok(self.steps.next())
    }
}

/// Goes on while `send` gives true. The steps before an error are sent too.
fn plan(mut steps: Steps, send: impl Fn(Batch) -> bool) -> Result<()> {
    let mut layouts = Layouts::default();
    loop {
        let mut batch = Vec::with_capacity(BATCH);
        let has_more = fill(&mut steps, &mut batch, &mut layouts);
        let next = Layouts::like(&layouts);
        if !send((batch, std::mem::replace(&mut layouts, next))) || !has_more? {
            return Ok(());
        }
    }
}

/// Gives whether there are more steps.
fn fill(steps: &mut Steps, batch: &mut Vec<Step<Laid>>, layouts: &mut Layouts) -> Result<bool> {
    while batch.len() < BATCH && layouts.bytes.len() < BATCH_BYTES {
        let Some(Step { seq, lane, action }) = steps.try_next()? else { return Ok(false) };
        let action = match action {
            Action::Call(call) => {
                let (laid, spent) = layouts.add(call);
                steps.take_back(spent);
                Action::Call(laid)
            }
            Action::Return => Action::Return,
            Action::Settle => Action::Settle,
            Action::Expect(expect) => Action::Expect(expect),
            Action::Await(queue) => Action::Await(queue),
            Action::Gap(why) => Action::Gap(why),
        };
        batch.push(Step { seq, lane, action });
    }
    Ok(true)
}
