//! An ordinary OpenCL program that times itself, for `cltap-bench` to run under each recorder.

mod cl;
mod large;
mod loops;
mod timing;

use anyhow::{Context, Result};
use clap::Parser;
use cltap_bench::Outcome;
use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

/// Runs one loop on the first OpenCL device and prints its timing as JSON
#[derive(Parser)]
enum Mode {
    /// clSetKernelArg with varying values; a step is one call on one thread
    SetArg {
        /// Calls on each thread
        #[arg(long, default_value = "400000")]
        calls: NonZeroU64,
        #[arg(long, default_value = "1")]
        threads: NonZeroUsize,
    },
    /// A step is one clGetMemObjectInfo
    Query {
        #[arg(long, default_value = "400000")]
        calls: NonZeroU64,
    },
    /// A step is three clSetKernelArg and a tiny launch
    Launch {
        #[arg(long, default_value = "20000")]
        launches: NonZeroU64,
        #[arg(long, default_value = "256")]
        finish_every: NonZeroU64,
        /// Ask for an event from each launch, and release it
        #[arg(long)]
        events: bool,
        /// Get each launch's device times, as a profiler would
        #[arg(long)]
        timed: bool,
    },
    /// A step is one blocking transfer
    Transfer {
        direction: loops::Direction,
        #[arg(long, default_value = "300")]
        transfers: NonZeroU64,
        #[arg(long, default_value = "4194304")]
        bytes: NonZeroUsize,
    },
    /// A step is four non-blocking writes from different sources, and a clFinish
    Stream {
        #[arg(long, default_value = "300")]
        transfers: NonZeroU64,
        #[arg(long, default_value = "4194304")]
        bytes: NonZeroUsize,
    },
    /// A step is one blocking write, whose every page differs from all before
    Upload {
        #[arg(long, default_value = "300")]
        transfers: NonZeroU64,
        #[arg(long, default_value = "4194304")]
        bytes: NonZeroUsize,
        /// Write the same data each time instead
        #[arg(long)]
        repeat: bool,
    },
    /// A step is one blocking transfer of a 1080p RGBA8 image
    Image {
        direction: loops::Direction,
        #[arg(long, default_value = "300")]
        transfers: NonZeroU64,
        /// Bytes between the rows in host memory
        #[arg(long, default_value_t = 0)]
        padding: usize,
    },
    /// Busy polling of an unset user event; a step is one poll
    Poll {
        #[arg(long, default_value_t = 5)]
        seconds: u64,
    },
    /// Arguments, launches, events, transfers, creations and releases; a step is one call
    Mix {
        #[arg(long, default_value = "1000000")]
        calls: NonZeroU64,
        /// End with a call that fails, for `cltap reduce` to keep
        #[arg(long)]
        then_fail: bool,
    },
    /// Many buffers alive at once; a step is one call
    Objects {
        #[arg(long, default_value = "1000000")]
        objects: NonZeroUsize,
    },
    /// Many launches behind one user event; a step is one call
    Pending {
        #[arg(long, default_value = "200000")]
        commands: NonZeroU64,
    },
    /// Many queues that wait on each other; a step is one call
    Queues {
        #[arg(long, default_value = "1000000")]
        calls: NonZeroU64,
        #[arg(long, default_value = "64")]
        queues: NonZeroUsize,
    },
}

fn main() -> Result<()> {
    let mode = Mode::parse();
    let device = cl::Device::first()?;
    let timing = match mode {
        Mode::SetArg { calls, threads } => loops::set_arg(&device, calls.get(), threads.get()),
        Mode::Query { calls } => loops::query(&device, calls.get()),
        Mode::Launch { launches, finish_every, timed: true, .. } => {
            loops::timed_launch(&device, launches.get(), finish_every.get())
        }
        Mode::Launch { launches, finish_every, events, .. } => {
            loops::launch(&device, launches.get(), finish_every.get(), events)
        }
        Mode::Transfer { direction, transfers, bytes } => {
            loops::transfer(&device, direction, transfers.get(), bytes.get())
        }
        Mode::Stream { transfers, bytes } => loops::stream(&device, transfers.get(), bytes.get()),
        Mode::Upload { transfers, bytes, repeat } => {
            loops::upload(&device, transfers.get(), bytes.get(), repeat)
        }
        Mode::Image { direction, transfers, padding } => {
            loops::image(&device, direction, transfers.get(), padding)
        }
        Mode::Poll { seconds } => loops::poll(&device, Duration::from_secs(seconds)),
        Mode::Mix { calls, then_fail } => large::mix(&device, calls.get(), then_fail),
        Mode::Objects { objects } => large::objects(&device, objects.get()),
        Mode::Pending { commands } => large::pending(&device, commands.get()),
        Mode::Queues { calls, queues } => large::queues(&device, calls.get(), queues.get()),
    }?;
    let outcome = Outcome {
        step_ns: timing.elapsed.as_nanos() as f64 / timing.steps as f64,
        calls: timing.calls,
        peak_resident_bytes: peak_resident_bytes()?,
        device: device.name()?,
        loader: loader()?,
    };
    println!("{}", serde_json::to_string(&outcome)?);
    Ok(())
}

/// `getrusage` would also count the process that this one replaced at `exec`.
fn peak_resident_bytes() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))
        .context("/proc/self/status has no VmHWM")?;
    Ok(kib.trim().parse::<u64>()? * 1024)
}

fn loader() -> Result<Option<String>> {
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let line = maps.lines().find(|line| line.contains("/libOpenCL.so"));
    Ok(line.and_then(|line| Some(line[line.find('/')?..].to_owned())))
}
