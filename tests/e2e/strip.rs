//! A stripped copy has the same calls and findings, and nothing private.

use std::fs;

use cltap_test_support::{Sandbox, Value, program};

/// Every Zstandard frame in the file, decompressed, after the file itself.
pub fn all_bytes(sandbox: &Sandbox, trace: &str) -> Vec<u8> {
    let file = fs::read(sandbox.path(trace)).unwrap();
    let mut all = file.clone();
    for start in memchr::memmem::find_iter(&file, &0xFD2F_B528_u32.to_le_bytes()) {
        let mut frame = zstd::Decoder::new(&file[start..]).unwrap().single_frame();
        std::io::copy(&mut frame, &mut all).unwrap();
    }
    all
}

fn strip_and_compare(sandbox: &Sandbox) {
    sandbox.cltap("strip t.cltap -o shared").run().exits(0);
    let outline = |trace| -> Vec<[Value; 6]> {
        let fields = ["seq", "thread", "function", "result", "finished", "repeat"];
        sandbox.calls(trace).iter().map(|call| fields.map(|field| call[field].clone())).collect()
    };
    assert_eq!(outline("shared"), outline("t.cltap"));
    let findings = |trace| -> Vec<[Value; 3]> {
        let report = sandbox.cltap(&format!("check --format json {trace}")).run().json();
        let brief =
            |finding: &Value| ["id", "severity", "calls"].map(|field| finding[field].clone());
        report["findings"].as_array().unwrap().iter().map(brief).collect()
    };
    assert_eq!(findings("shared"), findings("t.cltap"));
}

#[test]
fn nothing_private_is_left() {
    let (sandbox, pipeline) = (Sandbox::quirk("pitch-create"), program("replay/pipeline"));
    sandbox
        .trace("--capture --stacks --profile", &[&pipeline, "3", "a-secret-argument"])
        .says("pitch-mismatch");
    strip_and_compare(&sandbox);
    let (before, after) = (all_bytes(&sandbox, "t.cltap"), all_bytes(&sandbox, "shared"));
    let pixels = [0x45, 0xa0, 0xda, 0xa8, 0x83, 0x0b, 0xa4, 0x0b];
    for secret in [&b"a-secret-argument"[..], b"get_global_id", b"test-programs", &pixels] {
        let holds = |bytes| memchr::memmem::find(bytes, secret).is_some();
        assert!(holds(&before) && !holds(&after), "{}", secret.escape_ascii());
    }
    let dump = sandbox.cltap("dump shared").run().exits(0).stdout;
    assert!(dump.starts_with("-- pipeline (pid ") && dump.lines().next().unwrap().ends_with(')'));
    sandbox.cltap("replay shared").run().exits(2).says("--capture");
}

#[test]
fn threads_polls_and_crashes_are_kept() {
    let sandbox = Sandbox::pocl();
    sandbox.trace("", &[&program("replay/routes"), "threads"]).exits(0);
    strip_and_compare(&sandbox);
    sandbox
        .trace("--stall 0.3 --on-stall kill", &[&program("hazards/stalled_command"), "poll"])
        .exits(124);
    strip_and_compare(&sandbox);
    let sandbox = Sandbox::quirk("cross-thread-crash");
    sandbox.trace("", &[&program("field/1a_release_on_another_thread"), "other-thread"]).exits(139);
    strip_and_compare(&sandbox);
}

#[test]
fn a_trace_that_has_dropped_calls_keeps_its_numbers() {
    let sandbox = Sandbox::pocl();
    sandbox.trace("--max-size 400K", &[&program("replay/pipeline"), "5000"]).exits(0);
    assert!(sandbox.calls("t.cltap")[0]["seq"].as_u64() > Some(1));
    strip_and_compare(&sandbox);
}
