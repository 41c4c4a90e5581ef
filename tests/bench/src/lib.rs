//! What `workload` tells `cltap-bench`.

use serde::{Deserialize, Serialize};

/// A workload's measurement of itself, printed as one line of JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// Wall time of one step of the mode's loop: a call, a launch or a transfer.
    pub step_ns: f64,
    /// Calls made while the clock ran, on all threads. Set-up and warm-up make more.
    pub calls: u64,
    pub peak_resident_bytes: u64,
    pub device: String,
    /// The file that the process knows as `libOpenCL`.
    pub loader: Option<String>,
}

/// Each workload calls this once, last, so a trace that holds it was not cut short.
pub const LAST_CALL: &str = "clReleaseContext";
