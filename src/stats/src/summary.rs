//! The figures of one process or several. All text in them is safe to print.

use serde::Serialize;

use crate::Direction;

/// Times and counts are sums over the processes. Lists have the most costly item first.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Stats {
    /// Whether any command has device times.
    pub profiled: bool,
    pub calls: u64,
    /// Earlier calls, dropped at the size limit. No other figure has them, nor their start-up.
    pub dropped_calls: u64,
    /// From the first call of any process to the last.
    pub duration_ns: u64,
    /// The processes' own durations together, which shares of time refer to.
    pub process_ns: u64,
    /// While some thread was in a call.
    pub in_calls_ns: u64,
    /// While some thread was in a call that waits for the device.
    pub blocked_ns: u64,
    /// While some thread asked for an event's status over and over.
    pub polling_ns: u64,
    /// The highest of any one process.
    pub peak_device_bytes: u64,
    pub startup: Startup,
    pub interop: Interop,
    pub functions: Vec<Function>,
    pub kernels: Vec<Kernel>,
    pub transfers: Vec<Transfer>,
    pub devices: Vec<Device>,
    pub processes: Vec<Process>,
}

/// From the first call to the first launch, or to the end where there is none.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Startup {
    pub total_ns: u64,
    /// Finding platforms, devices and extension functions.
    pub discovery_ns: u64,
    /// Making contexts and queues.
    pub context_ns: u64,
    /// Making and building programs, and making kernels.
    pub build_ns: u64,
    /// Other calls, and the program's own work.
    pub other_ns: u64,
    /// Builds after the first launch, which are not in the total.
    pub later_build_ns: u64,
}

/// Wrapping, acquiring and handing back surfaces of other APIs.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Interop {
    pub calls: u64,
    pub host_ns: u64,
    /// Of `process_ns`, from 0 to 1.
    pub host_share: f64,
    pub device_ns: Option<u64>,
    /// Of all commands' device time.
    pub device_share: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "FunctionStats"))]
pub struct Function {
    pub name: String,
    pub calls: u64,
    pub failed: u64,
    /// Calls that the trace keeps as a count. The times leave them out.
    pub folded: u64,
    pub total_ns: u64,
    pub mean_ns: u64,
    pub max_ns: u64,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "KernelStats"))]
pub struct Kernel {
    pub name: String,
    pub launches: u64,
    pub device: Option<KernelTime>,
    /// The first few that differ, most used first.
    pub work_sizes: Vec<Size>,
    pub launches_of_other_sizes: u64,
}

/// The median and the 99th percentile are within 1%.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct KernelTime {
    /// The launches that have device times.
    pub count: u64,
    pub total_ns: u64,
    pub mean_ns: u64,
    pub median_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "WorkSize"))]
pub struct Size {
    pub global: Vec<u64>,
    /// Empty where the driver chooses.
    pub local: Vec<u64>,
    pub launches: u64,
    /// Such as `1920x1080 / 16x8`.
    pub text: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "TransferStats"))]
pub struct Transfer {
    pub direction: Direction,
    pub count: u64,
    pub bytes: u64,
    /// Those that have device times; without `--profile`, blocking calls with nothing to wait for.
    pub timed_count: u64,
    pub timed_bytes: u64,
    pub timed_ns: u64,
    pub bytes_per_second: Option<f64>,
}

/// A device as each process used it, from its first command's start to its last one's end.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "DeviceStats"))]
pub struct Device {
    pub name: String,
    pub commands: u64,
    pub busy_ns: u64,
    pub idle_ns: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "ProcessStats"))]
pub struct Process {
    pub trace: String,
    pub program: String,
    pub host: String,
    pub pid: u32,
    /// After the earliest process's first call.
    pub start_ns: u64,
    pub duration_ns: u64,
    pub calls: u64,
    pub threads: u32,
    pub blocked_ns: u64,
    pub device_busy_ns: Option<u64>,
    pub peak_device_bytes: u64,
}
