//! What the page polls: how far the passes have come, and what the trace has.

use std::collections::BTreeSet;

use cltap_api::Kind;
use cltap_hazards::Report;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Viewer, lock};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Status<'a> {
    file: String,
    program: &'a str,
    /// The first call and the last.
    range: Option<[u64; 2]>,
    /// Calls are named by position; this gives their numbers. See `Numbering::table`.
    numbering: (u64, Vec<[u64; 3]>),
    duration: u64,
    /// From 0 to 1 while the trace is being read.
    progress: Option<f64>,
    live: bool,
    checking: bool,
    error: Option<&'a str>,
    revision: u64,
    findings_revision: u64,
    /// The last call that never returned.
    unfinished: Option<u64>,
    ended_badly: bool,
    report: Option<&'a Report>,
    capture: bool,
    overflowed: bool,
    threads: Vec<(u32, &'a str)>,
    kernels: &'a BTreeSet<String>,
    /// The highest number that each kind of object has.
    kinds: Vec<(&'static str, u64)>,
}

impl Viewer {
    pub(crate) fn status(&self) -> Value {
        let index = self.index();
        let checked = lock(&self.analysis.checked);
        let highest = index.segments.last().map(|last| last.features.after).unwrap_or_default();
        let kinds: Vec<_> =
            Kind::ALL.iter().map(|kind| kind.1).zip(highest).filter(|k| k.1 > 0).collect();
        let mut unfinished = index.straddlers.values().filter(|call| call.ends_in.is_none());
        let threads = index.catalog.threads.iter();
        json!(Status {
            file: self.file_name(),
            program: &index.catalog.program,
            range: index.range,
            numbering: index.numbering.table(),
            duration: index.duration,
            progress: (!index.at_end).then_some(index.progress.min(1.0)),
            live: index.live,
            checking: checked.report.is_none() && checked.error.is_none(),
            error: index.error.as_deref().or(checked.error.as_deref()),
            revision: index.revision,
            findings_revision: checked.revision,
            unfinished: unfinished.next_back().filter(|_| index.at_end).map(|call| call.row.seq),
            ended_badly: index.ended_badly,
            report: checked.report.as_ref(),
            capture: index.catalog.capture,
            overflowed: index.catalog.overflowed,
            threads: threads.map(|(&number, name)| (number, name.as_str())).collect(),
            kernels: &index.catalog.kernels,
            kinds,
        })
    }
}
