//! At the size limit, a trace keeps its newest calls and what matters of the rest.

use std::collections::BTreeMap;

use cltap_test_support::{Sandbox, program};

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
