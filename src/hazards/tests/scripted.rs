//! Rules on traces that no installed driver can give: other graphics APIs, and very large programs.

use cltap_hazards::{Checker, Severity};
use cltap_test_support::Script;
use cltap_trace::{Note, note};

/// Each finding of one hazard, as its headline.
fn found(script: &Script, id: &str) -> Vec<String> {
    let report = Checker::new(script.trace(), &[]).unwrap().finish(|_| {});
    assert!(report.error.is_none());
    report.findings.iter().filter(|finding| finding.id == id).map(|f| f.headline()).collect()
}

#[test]
fn wrapping_twice_follows_each_api() {
    let wrap_twice = |name, resource, released_between| {
        let mut script = Script::default();
        let first = script.call(name, &[(resource, 7)]);
        if released_between {
            script.call("clReleaseMemObject", &[("memobj", first)]);
        }
        script.call(name, &[(resource, 8)]);
        script.call(name, &[(resource, 7)]);
        found(&script, "interop-state")
    };
    assert_eq!(
        wrap_twice("clCreateFromD3D11Texture2DKHR", "resource", false),
        ["error[interop-state]: mem#1, a shared D3D11 surface, is wrapped a second time"]
    );
    assert_eq!(wrap_twice("clCreateFromD3D11Texture2DKHR", "resource", true), [""; 0]);
    assert_eq!(wrap_twice("clCreateFromGLBuffer", "bufobj", false), [""; 0]);
}

#[test]
fn interop_copy_provides_the_sharing_extensions() {
    let findings = |fixes: &[&str]| {
        let mut script = Script::default();
        let fixes = fixes.iter().map(|&fix| fix.into()).collect();
        script.note(&Note::Process(Box::new(note::Process { fixes, ..Default::default() })));
        script.note(&Note::Platform(Box::new(note::Platform { handle: 1, ..Default::default() })));
        script.note(&Note::Device(Box::new(note::Device { platform: 1, ..Default::default() })));
        script.call("clCreateFromGLBuffer", &[]);
        script.call("clCreateFromEGLImageKHR", &[]);
        found(&script, "extension-not-advertised").join("\n")
    };
    assert!(findings(&[]).contains("cl_khr_gl_sharing"));
    let copied = findings(&["interop-copy"]);
    assert!(
        copied.contains("cl_khr_egl_image") && !copied.contains("cl_khr_gl_sharing"),
        "{copied}"
    );
}

#[test]
fn the_first_failure_is_named_whichever_is_seen_first() {
    let mut script = Script::default();
    let queue = script.queue(false);
    let gate = script.call("clCreateUserEvent", &[]);
    let cancelled = script.enqueue("clEnqueueBarrierWithWaitList", queue, &[gate], &[]);
    script.call("clSetUserEventStatus", &[("event", gate), ("execution_status", u32::MAX.into())]);
    script.poll(cancelled, -14);
    let recovered = script.enqueue("clEnqueueBarrierWithWaitList", queue, &[], &[]);
    script.poll(recovered, 0);
    assert_eq!(found(&script, "command-failed"), [""; 0]);

    let first = script.enqueue("clEnqueueMarkerWithWaitList", queue, &[], &[]);
    let second = script.enqueue("clEnqueueBarrierWithWaitList", queue, &[], &[]);
    script.poll(second, -14);
    script.poll(first, -5);
    assert_eq!(
        found(&script, "command-failed"),
        [
            "error[command-failed]: clEnqueueMarkerWithWaitList on queue#1 ended with -5 CL_OUT_OF_RESOURCES"
        ]
    );
}

#[test]
fn a_pool_that_is_filled_once_is_no_leak() {
    let mut script = Script::default();
    let queue = script.queue(false);
    (0..1500).for_each(|_| _ = script.call("clCreateBuffer", &[("size", 8)]));
    assert_eq!(found(&script, "leak").len(), 1);
    (0..2000).for_each(|_| _ = script.call("clFinish", &[("command_queue", queue)]));
    assert_eq!(found(&script, "leak"), [""; 0]);
}

/// Anything quadratic would take hours here.
#[test]
fn one_race_is_found_among_very_many_pending_commands() {
    const COMMANDS: u64 = 150_000;
    for (queues, out_of_order, chained) in [(1, false, false), (1, true, false), (64, false, true)]
    {
        let mut script = Script::default();
        let queues: Vec<_> = (0..queues).map(|_| script.queue(out_of_order)).collect();
        let buffer = script.call("clCreateBuffer", &[("size", COMMANDS)]);
        let fill = |script: &mut Script, queue, waits: &[u64], offset| {
            let range = [("buffer", buffer), ("offset", offset), ("size", 1)];
            script.enqueue("clEnqueueFillBuffer", queue, waits, &range)
        };
        let mut latest = vec![script.call("clCreateUserEvent", &[])];
        let gate = latest[0];
        for (offset, &queue) in (0..COMMANDS).zip(queues.iter().cycle()) {
            let event = fill(&mut script, queue, &latest, offset);
            latest = if chained { vec![event] } else { latest };
        }
        let other = script.queue(false);
        fill(&mut script, other, &[], COMMANDS - 1);
        script.call("clSetUserEventStatus", &[("event", gate)]);
        let report = Checker::new(script.trace(), &[]).unwrap().finish(|_| {});
        let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
        assert!(errors.map(|error| (error.id, error.count)).eq([("unordered-access", 1)]));
    }
}
