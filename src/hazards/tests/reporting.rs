//! What a report prints: which notes come forward, and that nothing is printed twice or lost.

use cltap_api::cl::{CL_INVALID_MEM_OBJECT, CL_INVALID_VALUE};
use cltap_hazards::{Checker, Report, Suppression};
use cltap_test_support::Script;
use cltap_trace::Reader;

fn check(script: &Script, suppressions: &[Suppression]) -> Report {
    Checker::new(script.trace(), suppressions).unwrap().finish(|_| {})
}

fn headlines(report: &Report, all_notes: bool) -> Vec<String> {
    let text = report.findings_text_and_tally(all_notes).0;
    text.lines().filter(|line| line.starts_with(char::is_alphabetic)).map(Into::into).collect()
}

/// Makes and releases `count` objects at one address, and gives that.
fn churn(script: &mut Script, count: usize) -> u64 {
    let mut address = None;
    for _ in 0..count {
        script.reused = address;
        let buffer = script.call("clCreateBuffer", &[("size", 64)]);
        script.call("clReleaseMemObject", &[("memobj", buffer)]);
        address = Some(buffer);
    }
    address.unwrap()
}

const STALE: [&str; 2] = [
    "error[use-after-release]: mem#100 is used after its last release",
    "note[address-reuse]: mem#100 has the address of mem#99, which was released",
];

fn stale_handle() -> Script {
    let mut script = Script::default();
    let buffer = churn(&mut script, 100);
    script.call_giving(CL_INVALID_MEM_OBJECT, "clGetMemObjectInfo", &[("memobj", buffer)]);
    churn(&mut script, 10);
    script
}

#[test]
fn of_many_reused_addresses_only_the_stale_handles_comes_forward() {
    let report = check(&stale_handle(), &[]);
    assert_eq!(headlines(&report, false), STALE);
    let reuses = report.findings.iter().filter(|finding| finding.id == "address-reuse");
    assert_eq!(reuses.map(|finding| finding.count).collect::<Vec<_>>(), [1, 98 + 9]);
    assert_eq!(report.findings_text_and_tally(false).1, "1 error, 1 note (--notes adds 2 notes)");
    assert_eq!(headlines(&report, true).len(), 4);
}

#[test]
fn a_suppressed_finding_neither_comes_forward_nor_brings_a_note() {
    let without = |id: &str| {
        let suppression = Suppression { id: Some(id.into()), ..Suppression::default() };
        headlines(&check(&stale_handle(), &[suppression]), false)
    };
    assert_eq!(without("address-reuse"), STALE[..1]);
    assert_eq!(without("use-after-release"), [""; 0]);
}

#[test]
fn a_note_that_came_forward_stays_so_behind_a_checkpoint() {
    let script = stale_handle();
    let mut head = Checker::new(script.trace(), &[]).unwrap();
    while head.work() {}
    let reader = Reader::resume(script.trace(), head.condense(1000).unwrap()).unwrap();
    assert_eq!(headlines(&Checker::reading(reader, &[]).finish(|_| {}), false), STALE);
}

#[test]
fn a_reused_surface_comes_forward_for_any_alarm_about_it() {
    let wrap = |script: &mut Script| script.call("clCreateFromD3D11BufferKHR", &[("resource", 7)]);
    let mut script = Script::default();
    let queue = script.queue(false);
    for _ in 0..5 {
        let surface = wrap(&mut script);
        script.call("clReleaseMemObject", &[("memobj", surface)]);
    }
    let surface = wrap(&mut script);
    assert_eq!(headlines(&check(&script, &[]), false), [""; 0]);

    // It has not been acquired.
    let read = [("buffer", surface), ("blocking_read", 1), ("size", 4)];
    script.enqueue("clEnqueueReadBuffer", queue, &[], &read);
    let text = check(&script, &[]).findings_text_and_tally(false).0;
    assert!(text.starts_with("error[interop-state]"), "{text}");
    assert!(text.contains("was wrapped as mem#5\n"), "{text}");
    assert_eq!(text.matches("note[").count(), 1, "{text}");
}

/// Whenever findings are announced on the way, each is printed once and the end has its count.
#[test]
fn announcing_at_any_moments_repeats_nothing_and_loses_nothing() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut script = Script::default();
        let mut buffer = churn(&mut script, 1);
        for _ in 0..30 {
            match random.u8(..4) {
                0 => buffer = churn(&mut script, random.usize(1..4)),
                1 => _ = script.call("clGetMemObjectInfo", &[("memobj", buffer)]),
                2 => _ = script.call("clGetImageInfo", &[("image", buffer)]),
                _ => _ = script.call_giving(CL_INVALID_VALUE, "clGetContextInfo", &[]),
            }
        }
        churn(&mut script, 10);
        let mut checker = Checker::new(script.trace(), &[]).unwrap();
        let mut live = String::new();
        while random.u8(..12) > 0 && checker.take_steps(random.usize(1..30)) {
            live += &checker.announce();
        }
        let report = checker.finish(|_| {});
        let whole = check(&script, &[]);
        let (end, tally) = report.findings_text_and_tally(false);
        let text = live + &end;
        assert_eq!(tally, whole.findings_text_and_tally(false).1, "{seed}");

        let urgent: Vec<_> = whole.findings.iter().filter(|finding| finding.is_urgent()).collect();
        assert_eq!(text.matches("]: ").count(), urgent.len(), "{seed}: {text}");
        for finding in urgent {
            let (id, call, count) = (finding.id, finding.evidence[0].call, finding.count);
            let update = format!("update: {id} at #{call}: {count} time");
            let has_count = text.contains(&(finding.headline() + "\n")) || end.contains(&update);
            assert!(has_count, "{seed}: no {}: {text}", finding.headline());
        }
    }
}
