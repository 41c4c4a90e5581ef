//! The figures as tables.

use bytesize::ByteSize;
use cltap_hazards::{count, plural};
use cltap_model::show::duration;
use cltap_stats::{Device, Function, Kernel, Process, Stats, Transfer};

use super::table::{fit, table};

macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn or_dash(text: Option<String>) -> String {
    text.unwrap_or("-".into())
}

pub fn of(stats: &Stats, full: bool) -> String {
    let who = match &stats.processes[..] {
        [one] => format!("{} (pid {})", fit(&one.program, 40), one.pid),
        many => format!("{} processes", count(many.len() as u64)),
    };
    let calls = plural(stats.calls, "call");
    let time = duration(stats.duration_ns);
    let mut out = format!("{who} made {calls} in {time}\n");
    if stats.processes.len() > 1 {
        out += &format!("times are sums over them, and shares of {}\n", duration(stats.process_ns));
        let titles = ["process", "pid", "start", "time", "calls", "blocked", "device", "memory"];
        table(&mut out, &titles, stats.processes.iter().map(process).collect(), full);
    }
    table(&mut out, &["host", "time", "share"], host(stats), true);
    table(&mut out, &["start-up", "time", "share"], startup(stats), true);

    let titles = ["host time by function", "calls", "failed", "total", "share", "mean", "max"];
    let functions = stats.functions.iter().map(|sums| function(sums, stats.process_ns));
    table(&mut out, &titles, functions.collect(), full);

    let titles: &[_] = if stats.profiled {
        &["kernel", "count", "total", "mean", "median", "p99", "global / local size"]
    } else {
        &["kernel", "count", "global / local size"]
    };
    let kernels = stats.kernels.iter().map(|sums| kernel(sums, stats.profiled));
    table(&mut out, titles, kernels.collect(), full);

    let titles = ["transfer", "count", "bytes", "timed", "time", "bandwidth"];
    table(&mut out, &titles, stats.transfers.iter().map(transfer).collect(), true);
    let titles = ["device", "commands", "busy", "idle", "idle share"];
    table(&mut out, &titles, stats.devices.iter().map(device).collect(), full);

    let of_one = if stats.processes.len() > 1 { " in one process" } else { "" };
    out += &format!("\npeak device memory: {}{of_one}\n", ByteSize(stats.peak_device_bytes));
    if let Some((ns, share)) = stats.interop.device_ns.zip(stats.interop.device_share)
        && stats.interop.calls > 0
    {
        let time = duration(ns);
        let share = 100.0 * share;
        out += &format!("interop on the device: {time}, {share:.1}% of its time\n");
    }
    if !stats.profiled {
        out += "no device times; `cltap run --profile` records them where the driver has a timer\n";
    }
    out
}

fn process(process: &Process) -> Vec<String> {
    row![
        process.trace,
        process.pid,
        duration(process.start_ns),
        duration(process.duration_ns),
        count(process.calls),
        duration(process.blocked_ns),
        or_dash(process.device_busy_ns.map(duration)),
        ByteSize(process.peak_device_bytes),
    ]
}

fn shares(parts: &[(&str, u64, bool)], whole: u64) -> Vec<Vec<String>> {
    let shown = parts.iter().filter(|&&(_, ns, always)| always || ns > 0);
    shown.map(|&(name, ns, _)| row![name, duration(ns), percent(ns, whole)]).collect()
}

fn host(stats: &Stats) -> Vec<Vec<String>> {
    let parts = [
        ("in OpenCL calls", stats.in_calls_ns, true),
        ("  blocked on the device", stats.blocked_ns, true),
        ("  interop", stats.interop.host_ns, false),
        ("polling for a status", stats.polling_ns, false),
    ];
    shares(&parts, stats.process_ns)
}

fn startup(stats: &Stats) -> Vec<Vec<String>> {
    let startup = &stats.startup;
    let total = if stats.kernels.is_empty() { "with no launch" } else { "until the first launch" };
    let parts = [
        (total, startup.total_ns, true),
        ("  discovery", startup.discovery_ns, true),
        ("  context creation", startup.context_ns, true),
        ("  builds", startup.build_ns, true),
        ("  other", startup.other_ns, true),
    ];
    let mut rows = shares(if startup.total_ns > 0 { &parts } else { &[] }, startup.total_ns);
    let later = startup.later_build_ns;
    if later > 0 {
        rows.push(row!["later builds", duration(later), ""]);
    }
    rows
}

fn function(sums: &Function, whole: u64) -> Vec<String> {
    let time = |ns| or_dash((sums.calls > sums.folded).then(|| duration(ns)));
    let failed = if sums.failed > 0 { count(sums.failed) } else { String::new() };
    let [total, mean, max] = [sums.total_ns, sums.mean_ns, sums.max_ns].map(time);
    row![sums.name, count(sums.calls), failed, total, percent(sums.total_ns, whole), mean, max]
}

fn kernel(sums: &Kernel, profiled: bool) -> Vec<String> {
    let mut row = row![sums.name, count(sums.launches)];
    if profiled {
        let times = sums.device.map(|t| [t.total_ns, t.mean_ns, t.median_ns, t.p99_ns]);
        row.extend([0, 1, 2, 3].map(|column| or_dash(times.map(|times| duration(times[column])))));
    }
    let others = match (sums.work_sizes.len(), sums.launches_of_other_sizes) {
        (..2, _) => String::new(),
        (sizes, 0) => format!(" +{}", sizes - 1),
        _ => " +many".into(),
    };
    row.push(or_dash(sums.work_sizes.first().map(|size| fit(&size.text, 24) + &others)));
    row
}

fn transfer(sums: &Transfer) -> Vec<String> {
    let rate = sums.bytes_per_second.map(|rate| format!("{}/s", ByteSize(rate as u64)));
    row![
        sums.direction.name(),
        count(sums.count),
        ByteSize(sums.bytes),
        count(sums.timed_count),
        or_dash((sums.timed_count > 0).then(|| duration(sums.timed_ns))),
        or_dash(rate),
    ]
}

fn device(sums: &Device) -> Vec<String> {
    let idle = percent(sums.idle_ns, sums.idle_ns.saturating_add(sums.busy_ns));
    row![sums.name, count(sums.commands), duration(sums.busy_ns), duration(sums.idle_ns), idle]
}
