//! At the size limit, a trace keeps its newest calls and what matters of the rest.

use std::collections::BTreeMap;

use cltap_hazards::{Checker, Severity};
use cltap_test_support::{Sandbox, cases, program};
use cltap_trace::{Reader, Trace};

const LIMIT: u64 = 1 << 20;

fn sandbox() -> Sandbox {
    Sandbox::quirk("zombie-memory")
        .env("PROGRAM", program("scenes/long_run"))
        .env("CLTAP_MAX_SIZE", LIMIT)
}

/// Each thread that is in the tail counts up to its end without a gap, under unbroken numbers.
#[track_caller]
fn assert_whole_tail(sandbox: &Sandbox) {
    assert!(sandbox.path("t.cltap").metadata().unwrap().len() <= LIMIT);
    let dump = sandbox
        .cltap("dump t.cltap")
        .run()
        .exits(0)
        .says("were dropped at the size limit")
        .says("<add>");
    let (mut values, mut numbers) = (BTreeMap::<&str, Vec<u64>>::new(), Vec::<u64>::new());
    for line in dump.stdout.lines().filter(|line| line.starts_with('#')) {
        let mut words = line[1..].split_whitespace();
        numbers.push(words.next().unwrap().parse().unwrap());
        let value = line
            .split_once("arg_size=4, arg_value=")
            .and_then(|rest| rest.1.split_once(')')?.0.parse::<u64>().ok());
        values.entry(words.next().unwrap()).or_default().extend(value);
    }
    assert!(
        values.values().all(|values| values
            .iter()
            .rev()
            .zip((0..200_000).rev())
            .all(|(a, b)| *a == b))
    );
    numbers.sort_unstable();
    let unbroken = numbers
        .iter()
        .rev()
        .zip(numbers.iter().rev().skip(1))
        .take_while(|(a, b)| **a == *b + 1)
        .count();
    assert!(
        unbroken > 20_000 && unbroken + 5 > numbers.len() && numbers[unbroken] > 400_000 - 100,
        "{unbroken}"
    );
}

#[test]
fn the_crash_at_the_end_and_the_mistake_at_the_start_are_both_reported() {
    let sandbox = sandbox().env("CLTAP_STALL", 1000);
    let by_hand = r#"eval "$("$CLTAP" env -o t.cltap)"; "$PROGRAM" crashes"#;
    for script in [by_hand, r#""$CLTAP" run -o t.cltap "$PROGRAM" crashes"#] {
        let ran = sandbox.shell(script).run().exits(139);
        assert_eq!(ran.stderr.matches("has reached its size limit").count(), 1, "{ran}");
        assert_whole_tail(&sandbox);
        (sandbox.cltap("check t.cltap").run().exits(1).says("were dropped at the size limit"))
            .says("mem#1 is released once more")
            .says("at main (long_run.c:33)")
            .says("mem#2 is used after its last release");
        assert_eq!(
            sandbox.alarms(),
            ["error:use-after-release", "error:use-after-release", "error:crash-in-call"]
        );
    }
}

#[test]
fn a_wait_that_began_in_the_dropped_part_is_still_followed() {
    let sandbox = sandbox();
    let run = |options, mode| sandbox.trace(options, &[&program("scenes/long_run"), mode]);
    run("--stall 1000", "ends").exits(0).never_says("uncompressed");
    assert_whole_tail(&sandbox);
    assert_eq!(sandbox.alarms(), ["error:use-after-release"]);
    assert_eq!(sandbox.calls("t.cltap --range ..200000 --function clWaitForEvents").len(), 1);
    run("--stall 2 --on-stall kill", "hangs").exits(124).says("behind user event#1");
    sandbox.cltap("check t.cltap").run().says("behind user event#1");
}

/// Runs a mode without a limit and with a small one, and requires the same findings and counts,
/// among them `expected`. Gives the sandbox with the limited trace.
#[track_caller]
fn assert_limit_changes_no_finding(mode: &str, expected: &[&str]) -> Sandbox {
    let sandbox = Sandbox::pocl();
    let findings = |options: &str| {
        sandbox.trace(options, &[&program("scenes/crowded_run"), mode]).exits(0);
        let report = sandbox.cltap("check --notes t.cltap").run();
        assert_eq!(report.has("were dropped at the size limit"), !options.is_empty(), "{report}");
        let is_headline =
            |line: &&str| ["error[", "warning[", "note["].iter().any(|word| line.starts_with(word));
        // Addresses differ from run to run, and so does which of them are reused.
        let stable = |line: &str| line.split(" at 0x").next().unwrap().to_owned();
        let lines = report.stdout.lines().filter(is_headline);
        lines.filter(|line| !line.contains("[address-reuse]")).map(stable).collect::<Vec<_>>()
    };
    let whole = findings("");
    for text in expected {
        assert!(whole.iter().any(|line| line.contains(text)), "no {text} in {whole:#?}");
    }
    assert_eq!(findings("--max-size 256K"), whole);
    sandbox
}

#[test]
fn hazards_remember_what_dropped_calls_set_up() {
    let expected = [
        "error[use-while-mapped]",
        "error[transfer-overrun]",
        "warning[host-pointer-overlap]",
        "warning[uninitialised-read]",
        "note[call-failed]",
    ];
    let sandbox = assert_limit_changes_no_finding("remembered", &expected);
    sandbox.cltap("check t.cltap").run().never_says("had no room");
}

#[test]
fn events_that_a_checkpoint_has_no_room_for_are_counted() {
    let sandbox =
        assert_limit_changes_no_finding("leaked-events", &["warning[leak]: 3,000 events"]);
    sandbox.cltap("check t.cltap --fail-on error").run().exits(0);
}

#[test]
fn growth_that_was_dropped_is_still_a_leak() {
    assert_limit_changes_no_finding("leaked-queues", &["warning[leak]: 169 queues"]);
}

#[test]
fn buffers_that_a_checkpoint_has_no_room_for_are_counted_and_cost_no_finding() {
    let changed = "error[host-memory-changed]: the source of a non-blocking write changed while \
                   the write was pending (2 times)";
    assert_limit_changes_no_finding("released-buffers", &[changed, "releasing 10 objects"]);
    let sandbox = assert_limit_changes_no_finding("leaked-buffers", &[changed, "3,000 objects"]);
    sandbox.cltap("check t.cltap").run().says("had no room for some live objects");
}

#[test]
fn surfaces_are_remembered_wherever_the_checkpoint_falls() {
    for (name, id) in [
        ("field/1b_surface_address_reused", "address-reuse"),
        ("hazards/interop_state", "interop-state"),
    ] {
        let error = format!("error:{id}");
        let mut cases = cases().into_iter().filter(|case| case.program == name);
        let case = cases.find(|case| case.list("finds").contains(&error.as_str())).unwrap();
        let (sandbox, executable) = (case.sandbox(), program(name));
        sandbox.trace("", &[vec![executable.as_str()], case.words("args")].concat());

        let open = || Trace::open(&sandbox.path("t.cltap")).unwrap();
        let (mut head, mut checkpoints) = (Checker::new(open(), &[]).unwrap(), 0);
        while head.take_steps(1) {
            if head.reader().open_calls().next().is_some() {
                continue;
            }
            let bookmark = head.condense(1000).unwrap();
            let seq = bookmark.seq();
            let mut tail = Checker::reading(Reader::resume(open(), bookmark).unwrap(), &[]);
            let findings = tail.finish(|_| {}).findings;
            let is_found = findings.iter().any(|it| it.id == id && it.severity == Severity::Error);
            assert!(is_found, "no {id} from call {seq} on");
            checkpoints += 1;
        }
        assert!(checkpoints > 5, "{checkpoints}");
    }
}
