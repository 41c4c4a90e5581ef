//! What the page polls: how far the passes have come, and what the trace has.

use cltap_api::Kind;
use serde_json::{Value, json};

use crate::{Viewer, lock};

impl Viewer {
    pub(crate) fn status(&self) -> Value {
        let (index, checked) = (self.index(), lock(&self.analysis.checked));
        let highest = index.segments.last().map(|last| last.features.after).unwrap_or_default();
        let kinds: Vec<_> =
            Kind::ALL.iter().map(|kind| kind.1).zip(highest).filter(|k| k.1 > 0).collect();
        let mut unfinished = index.straddlers.values().filter(|call| call.ends_in.is_none());
        json!({
            "file": self.file_name(),
            "program": index.catalog.program,
            "range": index.range,
            "duration": index.duration,
            "progress": (!index.at_end).then_some(index.progress.min(1.0)),
            "live": index.live,
            "checking": checked.report.is_none() && checked.error.is_none(),
            "error": index.error.as_ref().or(checked.error.as_ref()),
            "revision": index.revision,
            "findings_revision": checked.revision,
            "unfinished": unfinished.next_back().filter(|_| index.at_end).map(|call| call.row.seq),
            "ended_badly": index.ended_badly,
            "report": checked.report,
            "capture": index.catalog.capture,
            "overflowed": index.catalog.overflowed,
            "threads": index.catalog.threads.iter().collect::<Vec<_>>(),
            "kernels": index.catalog.kernels,
            "kinds": kinds,
        })
    }
}
