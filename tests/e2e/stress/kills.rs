//! SIGKILL at any moment loses no call that had returned, and leaves nothing behind.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cltap_test_support::{Running, Sandbox, program};
use cltap_trace::Trace;
use fastrand::Rng;

use super::{assert_whole, await_that, counted, names_in, sandbox, size};

const THREADS: usize = 4;
const CALLS: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Program,
    Both,
    /// The program runs on for a while, and is then killed too.
    Command,
}

fn kill(pid: i32) {
    // SAFETY: no preconditions.
    unsafe { libc::kill(pid, libc::SIGKILL) };
}

/// The program's id, and the calls that have returned on each thread.
fn progress(sandbox: &Sandbox) -> (i32, Vec<u64>) {
    let bytes = fs::read(sandbox.path("progress")).unwrap();
    let mut words = bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word));
    (words.next().unwrap() as i32, words.take(THREADS).collect())
}

/// The folder in which the processes of a run announce themselves.
fn scratch_of(pid: i32) -> PathBuf {
    let variables = fs::read(format!("/proc/{pid}/environ")).unwrap();
    let variables = String::from_utf8_lossy(&variables);
    variables.split('\0').find_map(|pair| pair.strip_prefix("CLTAP_LAUNCHER=")).unwrap().into()
}

fn has_died(pid: i32) -> bool {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let mut states = tasks.flat_map(|task| fs::read_to_string(task.path().join("stat")));
    states.all(|stat| stat.contains(") Z "))
}

fn kill_once(victim: Victim, options: &str, random: &mut Rng) -> PathBuf {
    let (sandbox, numbers) = (sandbox(), [THREADS as u64, CALLS].map(|n| n.to_string()));
    sandbox.write("progress", [0; 4096]);
    let job = sandbox.cltap(&format!("run -o t.cltap {options} --"));
    let running = job.args([&program("scenes/stress"), "endless"]).args(numbers).start();
    await_that(|| progress(&sandbox).0 != 0);
    let (pid, trace) = (progress(&sandbox).0, sandbox.path("t.cltap"));
    let scratch = scratch_of(pid);
    let await_calls = |calls| await_that(|| progress(&sandbox).1.iter().sum::<u64>() >= calls);
    let moment = random.u64(1..THREADS as u64 * CALLS * 3 / 4);
    if random.u8(..5) == 0 {
        // While the drivers load, the trace is created, or the kernel is built.
        std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
    } else {
        await_calls(moment);
    }
    if victim == Victim::Command {
        kill(running.pid());
        await_calls(moment + random.u64(..CALLS));
    }
    kill(if victim == Victim::Both { -running.pid() } else { pid });
    await_that(|| has_died(pid));
    let ran = running.finish().exits(137).never_says("error[");

    let returned = progress(&sandbox).1;
    if !trace.exists() {
        assert_eq!(returned, [0; THREADS], "{ran}");
        return scratch;
    }
    let (ranges, opened) = (counted(&trace), Trace::open(&trace).unwrap());
    assert_eq!(opened.is_packed(), victim == Victim::Program, "{ran}");
    for (index, &returned) in returned.iter().enumerate() {
        // A call's exit is recorded a moment before the program counts it.
        let is_kept = match ranges.get(&(index as u64)) {
            Some(kept) if kept.start == 0 || opened.has_dropped() => {
                kept.end.wrapping_sub(returned) <= 1
            }
            Some(_) => false,
            None => returned == 0 || opened.has_dropped(),
        };
        assert!(is_kept, "{victim:?} {options}: {ranges:?} for {returned} on {index}: {ran}");
    }
    assert!(!opened.has_dropped() || ranges.values().any(|kept| kept.end - kept.start > 1000));
    assert_eq!(names_in(&sandbox.path("")), ["progress", "t.cltap", "vendors"]);
    scratch
}

#[test]
fn a_kill_at_a_random_moment_loses_no_returned_call() {
    let (mut random, mut folders) = (Rng::with_seed(9), Vec::new());
    for victim in [Victim::Both, Victim::Command, Victim::Program] {
        let options = ["", "--max-size 1M", "--capture", ""].into_iter().cycle();
        folders
            .extend(options.take(size(3, 200)).map(|flags| kill_once(victim, flags, &mut random)));
    }
    // Later runs clear away what a killed one has left. One in another test may be at it.
    await_that(|| !folders.iter().any(|folder| folder.exists()));
}

/// Whether the process has a file open in `folder` besides the trace.
fn is_compressing(running: &Running, folder: &Path) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", running.pid())).into_iter().flatten();
    let mut files = descriptors.flatten().flat_map(|entry| entry.path().read_link());
    files.any(|file| file.parent() == Some(folder) && !file.to_string_lossy().contains("t.cltap"))
}

#[test]
fn a_kill_while_compressing_leaves_the_trace_whole_and_alone() {
    let (mut random, mut midway) = (Rng::with_seed(10), 0);
    // A loaded machine may miss the moment; such a turn is checked, but does not count.
    for _ in 0..size(50, 1000) {
        let sandbox = sandbox();
        let (folder, trace) = (sandbox.path("").canonicalize().unwrap(), sandbox.path("t.cltap"));
        let job = sandbox.cltap("run -o t.cltap --").args([&program("scenes/stress")]);
        let running = job.args(["brief", "8", "50000"]).start();
        // Before the program starts, `run` reads the folder of vendors there.
        await_that(|| trace.exists());
        await_that(|| is_compressing(&running, &folder) || has_died(running.pid()));
        std::thread::sleep(Duration::from_micros(random.u64(..10_000)));
        kill(running.pid());
        running.finish();
        assert_whole(&trace, 8, 50_000);
        assert_eq!(names_in(&folder), ["t.cltap", "vendors"]);
        midway += usize::from(!Trace::open(&trace).unwrap().is_packed());
        if midway == size(2, 200) {
            return;
        }
    }
    panic!("only {midway} kills came while it compressed");
}
