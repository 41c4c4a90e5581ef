//! Plans on a thread of its own, so that the driver does not wait for it.

use std::sync::mpsc::sync_channel;

use crate::Result;
use crate::plan::{Step, Steps};

const BATCH: usize = 256;
const BATCHES_AHEAD: usize = 8;

pub type Ahead = Box<dyn Iterator<Item = Result<Step>> + Send>;

pub fn ahead(mut steps: Steps) -> Result<Ahead> {
    let (sender, batches) = sync_channel(BATCHES_AHEAD);
    std::thread::Builder::new().name("cltap-plan".into()).spawn(move || {
        let next = || Some(steps.by_ref().take(BATCH).collect::<Vec<_>>());
        let mut batches = std::iter::from_fn(next).take_while(|batch| !batch.is_empty());
        // Were the steps to end early, the replay would pass for complete.
        let planning = std::panic::AssertUnwindSafe(|| batches.try_for_each(|b| sender.send(b)));
        if std::panic::catch_unwind(planning).is_err() {
            _ = sender.send(vec![crate::error::cannot("a fault in cltap stopped the planning")]);
        }
    })?;
    Ok(Box::new(batches.into_iter().flatten()))
}
