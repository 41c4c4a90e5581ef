//! Every call once, no false finding, and memory that does not follow the length of the run.

use cltap_test_support::program;

use super::{assert_whole, await_that, sandbox, size};

/// KiB: the program's resident memory at its end, and the most that `cltap run` has allocated.
struct Memory {
    program: u64,
    command: u64,
}

fn kibibytes(status: &str, field: &str) -> Option<u64> {
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    line.split_whitespace().nth(1)?.parse().ok()
}

fn run(mode: &str, threads: u64, calls: u64, most_bytes: u64) -> Memory {
    let (sandbox, numbers) = (sandbox(), [threads, calls].map(|number| number.to_string()));
    let job = sandbox.cltap("run -o t.cltap --").args([&program("scenes/stress"), mode]);
    let (running, mut command) = (job.args(numbers).start(), 0);
    await_that(|| {
        std::thread::sleep(std::time::Duration::from_millis(2));
        let status = std::fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap();
        kibibytes(&status, "RssAnon").map(|now| command = command.max(now)).is_none()
    });
    let ran = running.finish().exits(0).never_says("error[").never_says("warning[");
    assert_whole(&sandbox.path("t.cltap"), threads, calls);
    let fields = ["RssAnon", "RssFile", "RssShmem"];
    let program = fields.iter().map(|field| kibibytes(&ran.stdout, field).unwrap()).sum();
    let bytes = sandbox.path("t.cltap").metadata().unwrap().len();
    println!(
        "{mode} {threads} x {calls}: program {program} KiB, cltap {command} KiB, trace {bytes} B"
    );
    assert!(bytes < 20_000 + most_bytes);
    Memory { program, command }
}

fn assert_flat(short: Memory, long: Memory, command_slack: u64) {
    assert!(long.program < short.program + 4096 && long.command < short.command + command_slack);
}

#[test]
fn sixty_four_busy_threads() {
    let run = |calls| run("busy", 64, calls, 64 * (calls * 10 + 1000));
    // The first run fills the driver's cache. The reader holds a chunk of each thread's.
    run(1);
    assert_flat(run(size(2000, 50_000)), run(size(10_000, 500_000)), 16 << 10);
}

#[test]
fn thousands_of_brief_threads() {
    let run = |threads| run("brief", threads, 10, threads * 300);
    run(8);
    assert_flat(run(size(400, 10_000)), run(size(4000, 100_000)), 4 << 10);
}
