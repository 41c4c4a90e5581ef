//! Checks the oldest calls of a trace that is nearly full, so that it can drop them.

use cltap_hazards::Checker;
use cltap_trace::{Sink, Trace};

use crate::sys;

pub fn start(sink: &'static Sink) -> bool {
    sys::spawn("cltap-condense", || {
        // Whoever reads the findings applies their own suppressions.
        let mut checker = Trace::open(sink.path()).and_then(|trace| Checker::new(trace, &[])).ok();
        sink.prepare_checkpoints(|need| checker.as_mut()?.checkpoint(need));
    })
}
