//! Replays a capture up to a call, in a child process, and keeps the latest results.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, ensure};
use cltap_replay::Options;
use serde::{Deserialize, Serialize};

use super::Layout;
use super::blobs::{Blob, MAX_BLOB_BYTES, Shelf};
use crate::name::Name;
use crate::{Viewer, lock};

const MAX_DIFFERENCES: usize = 20;

#[derive(Deserialize)]
pub struct ReplayRequest {
    until: u64,
    /// An index into the list of devices.
    device: usize,
    object: Option<Name>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ReplayOutcome {
    /// Counts the replays.
    number: usize,
    calls: u64,
    reads: u64,
    /// Why it did not get to its last call.
    stopped: Option<String>,
    remarks: Vec<String>,
    difference_count: usize,
    /// The first few, with their calls.
    differences: Vec<(u64, String)>,
    /// Of the object that was asked for.
    layout: Option<Layout>,
}

#[derive(Default)]
pub struct Replays {
    /// How many there have been. Held throughout a replay, so that one runs at a time.
    count: Mutex<usize>,
    results: Mutex<Shelf<usize>>,
}

impl Replays {
    pub(super) fn blob(&self, number: usize) -> Result<Arc<Blob>> {
        lock(&self.results).get(number).context("later replays have taken this one's place")
    }
}

impl Viewer {
    pub(crate) fn devices(&self) -> Result<Vec<String>> {
        let devices = self.host.replayer.devices()?;
        Ok(devices.iter().map(|device| format!("{} ({})", device.name, device.platform)).collect())
    }

    pub(crate) fn replay(
        &self,
        ReplayRequest { until, device, object }: ReplayRequest,
    ) -> Result<ReplayOutcome> {
        let mut number =
            self.replays.count.try_lock().map_err(|_| anyhow!("a replay is running"))?;
        *number += 1;
        let device = Some(device.to_string());
        let save = object.into_iter().map(Into::into).collect();
        let options = Options { device, until: Some(until), save, ..Options::default() };
        let (_, mut outcome) = self.host.replayer.replay(&self.path, &options)?;
        let mut layout = None;
        if let Some(contents) = outcome.contents.pop() {
            let size = contents.bytes.len() as u64;
            ensure!(size <= MAX_BLOB_BYTES, "the viewer shows replayed objects of up to 128 MiB");
            let image = contents.memory.and_then(|memory| memory.image);
            let blob = Blob { layout: Layout::new(size, image, None), bytes: contents.bytes };
            layout = Some(lock(&self.replays.results).put(*number, blob).layout.clone());
        }
        let differences = outcome.differences.iter().take(MAX_DIFFERENCES);
        Ok(ReplayOutcome {
            number: *number,
            calls: outcome.calls,
            reads: outcome.reads,
            stopped: outcome.end.describe(),
            difference_count: outcome.differences.len(),
            differences: differences.map(|d| (d.seq, d.text())).collect(),
            remarks: outcome.remarks,
            layout,
        })
    }
}
