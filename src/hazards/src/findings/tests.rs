use cltap_model::CallRef;

use super::*;
use crate::Fault;

/// An error at the one place that all of these tests' calls come from.
fn report(findings: &mut Findings, id: &str, seq: u64, fault: Fault) -> Occurrence {
    // The words play no part.
    let cause = Cause { fault, text: "somebody".into() };
    let hazard = HAZARDS.iter().position(|hazard| hazard.id == id).unwrap();
    let key = Key { hazard, severity: Severity::Error, caller: 1, kernel: None, sort: None };
    let function = &cltap_api::builtin().functions[0];
    let call = CallRef { seq, thread: 1, function, caller: 1, stack: 0 };
    findings.add(key, seq, 1, || None, |finding| _ = finding.call(call, "").cause(cause))
}

#[test]
fn a_cause_that_was_rewritten_is_no_breach() {
    let mut findings = Findings::default();
    let breach = report(&mut findings, "use-while-mapped", 5, Fault::Program);
    report(&mut findings, "pitch-mismatch", 5, Fault::Driver);
    report(&mut findings, "pitch-mismatch", 9, Fault::Driver);
    let faults = |all: Vec<Finding>| all.iter().map(|one| one.cause.fault).collect::<Vec<_>>();
    assert_eq!(faults(findings.announce()), [Fault::Program, Fault::LikelyProgram]);

    report(&mut findings, "wait-returned-early", 9, Fault::Driver);
    assert_eq!(faults(findings.announce()), [Fault::Driver]);

    findings.withdraw(breach);
    assert_eq!(faults(findings.into_sorted().0), [Fault::Driver; 2]);
}

fn call(seq: u64) -> CallRef {
    let function = cltap_api::builtin().function("clFinish").unwrap();
    CallRef { seq, thread: 1, function, caller: 1, stack: 0 }
}

/// About `mem#1`, and shown in the first of `calls`.
fn add(findings: &mut Findings, id: &str, severity: Severity, calls: &[u64]) -> Occurrence {
    let hazard = HAZARDS.iter().position(|hazard| hazard.id == id).unwrap();
    let sort = Some(Sort { function: 0, detail: 0 });
    let key = Key { hazard, severity, caller: 1, kernel: None, sort };
    let describe = |finding: &mut Finding| {
        finding.says("mem#1");
        for &seq in calls {
            finding.call(call(seq), "");
        }
    };
    findings.add(key, calls[0], 1, || None, describe)
}

fn text(findings: Vec<Finding>) -> String {
    findings.iter().map(|finding| finding.text("")).collect()
}

#[test]
fn a_failure_comes_first_but_for_its_cause() {
    let mut findings = Findings::default();
    add(&mut findings, "leak", Severity::Note, &[1]);
    add(&mut findings, "crash-outside-call", Severity::Error, &[2]);
    add(&mut findings, "pitch-mismatch", Severity::Error, &[3]);
    add(&mut findings, "call-failed", Severity::Warning, &[9]);
    add(&mut findings, "missing-flush", Severity::Warning, &[12, 9]);
    let ids: Vec<_> = findings.into_sorted().0.iter().map(|finding| finding.id).collect();
    assert_eq!(
        ids,
        ["missing-flush", "call-failed", "pitch-mismatch", "crash-outside-call", "leak"]
    );
}

#[test]
fn earlier_failures_at_its_place_do_not_follow_the_last() {
    let mut findings = Findings::default();
    add(&mut findings, "call-failed", Severity::Note, &[3]);
    add(&mut findings, "call-failed", Severity::Warning, &[9]);
    let urgent: Vec<_> = findings.into_sorted().0.iter().map(Finding::is_urgent).collect();
    assert_eq!(urgent, [true, false]);
}

#[test]
fn a_stall_that_ends_gets_one_more_line_and_no_place_in_a_later_check() {
    let end = |findings: &mut Findings, stall| {
        findings.regrade(stall, Severity::Note, |_| None, |finding| finding.message += "; over");
    };
    let mut findings = Findings::default();
    let stall = add(&mut findings, "stalled-command", Severity::Note, &[3]);
    assert!(text(findings.announce()).starts_with("note[stalled-command]: mem#1\n  #3"));
    end(&mut findings, stall);
    assert_eq!(text(findings.announce()), "update: note[stalled-command]: mem#1; over\n");
    add(&mut findings, "stalled-command", Severity::Note, &[7]);
    assert_eq!(
        text(findings.announce()),
        "update: note[stalled-command]: mem#1; now at #7\n  #7  thread 1  \n"
    );
    assert_eq!(text(findings.into_sorted().0), "");

    let mut later = Findings::default();
    let stall = add(&mut later, "stalled-command", Severity::Note, &[3]);
    end(&mut later, stall);
    assert!(!later.into_sorted().0[0].is_urgent());
}

#[test]
fn a_cause_that_changes_is_told_without_the_rest() {
    let mut findings = Findings::default();
    report(&mut findings, "pitch-mismatch", 5, Fault::Driver);
    findings.announce();
    report(&mut findings, "use-while-mapped", 5, Fault::Program);
    let update = "update: pitch-mismatch at #5: the cause is now: likely the program; \
                      see use-while-mapped at #5\n";
    let live = text(findings.announce());
    assert!(live.contains(update) && !live.contains("[pitch-mismatch]"), "{live}");
    assert_eq!(text(findings.into_sorted().0), "");
}

#[test]
fn an_update_has_the_evidence_and_advice_that_are_new() {
    let mut findings = Findings::default();
    let stall = add(&mut findings, "stalled-command", Severity::Note, &[3]);
    findings.announce();
    let add_to = |finding: &mut Finding| {
        finding.call(call(4), "another").remark("busy").advise("wait");
        finding.fixes.push("serialize-calls");
    };
    findings.regrade(stall, Severity::Warning, |_| None, add_to);
    let update = "update: warning[stalled-command]: mem#1; now at #3, #4\n  #4  thread 1  another\n  \
                  busy\n  try:   wait\n  or:    cltap run --fix serialize-calls -- \n";
    assert_eq!(text(findings.announce()), update);
    assert_eq!(text(findings.into_sorted().0), "");
}

#[test]
fn a_failure_that_an_error_shows_comes_forward_only_with_a_reason() {
    for (message, error_calls, comes_forward) in [
        ("clFinish returned -5", &[9, 3][..], false),
        ("clFinish returned -5: the reason", &[9, 3], true),
        ("clFinish returned -5", &[9], true),
    ] {
        let mut findings = Findings::default();
        let note = add(&mut findings, "call-failed", Severity::Note, &[3]);
        findings.entries[note.0].finding.says(message);
        let error = add(&mut findings, "crash-outside-call", Severity::Error, error_calls);
        findings.link_notes_after(0, error);
        let urgent = findings.into_sorted().0.iter().filter(|one| one.is_urgent()).count();
        assert_eq!(urgent == 2, comes_forward, "{message} {error_calls:?}");
    }
}
