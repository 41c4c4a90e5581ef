//! Runs every case of every program under `tests/programs`, without cltap and with it.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use cltap_hazards::{Checker, Severity};
use cltap_test_support::{
    Case, Plain, Ran, WINE_CRASH, cases, program, windows_path, windows_program,
};
use cltap_trace::{Reader, Trace};
use libtest_mimic::{Arguments, Trial};

/// A program that should hang has shown enough of it after this long.
const HANG: Duration = Duration::from_millis(700);

fn assert_outcome(case: &Case, ran: &Ran, expected: Plain) {
    let as_expected = match expected {
        Plain::Exits(status) => ran.status == Some(status),
        Plain::Crashes if case.is_for_windows() => ran.status == Some(WINE_CRASH),
        Plain::Crashes => ran.status > Some(128),
        // `--on-stall kill` gives 124.
        Plain::Hangs => matches!(ran.status, None | Some(124)),
        Plain::Undefined => true,
    };
    assert!(as_expected, "expected {expected:?}: {ran}");
}

fn executable(case: &Case) -> String {
    if case.is_for_windows() {
        windows_path(windows_program(&case.program))
    } else {
        program(&case.program)
    }
}

/// `checked` is a report without `--notes`.
fn assert_notes_printed(case: &Case, found: &[String], checked: &Ran) {
    let is_printed = |id: &str| checked.has(&format!("note[{id}]"));
    for id in case.list("shows") {
        assert!(is_printed(id), "{id} does not come forward: {checked}");
    }
    for id in case.list("hides") {
        assert!(found.contains(&format!("note:{id}")), "no note {id} in {found:?}");
        assert!(!is_printed(id), "{id} comes forward: {checked}");
    }
    let is_idle_note = |one: &String| one.starts_with("note:") && one != "note:stalled-command";
    if found.iter().all(is_idle_note) {
        assert!(!checked.has("note["), "a note with nothing to bear on: {checked}");
    }
}

fn run(case: &Case) {
    let (sandbox, executable) = (case.sandbox(), executable(case));
    let plain = case.outcome("plain").unwrap_or(Plain::Exits(0));
    let untraced = || sandbox.program(&executable).args(case.words("args")).start();
    match plain {
        Plain::Undefined => {}
        Plain::Hangs => assert_outcome(case, &untraced().finish_within(HANG), plain),
        _ => assert_outcome(case, &untraced().finish(), plain),
    }

    let traced = sandbox.trace(
        &format!("--notes {}", case.words("options").join(" ")),
        &[vec![executable.as_str()], case.words("args")].concat(),
    );
    assert_outcome(case, &traced, case.outcome("traced").unwrap_or(plain));
    if case.is_for_windows() {
        // Wine takes its own `opencl.dll` at the least excuse, and says nothing.
        let recorded = sandbox.traces().iter().any(|trace| !sandbox.calls(trace).is_empty());
        assert!(recorded, "the library was not loaded: {traced}");
    }
    let (found, expected) = (sandbox.findings(), case.list("finds"));
    for finding in &expected {
        let (severity, id) = finding.split_once(':').unwrap();
        assert!(found.iter().any(|found| found == finding), "no {finding} in {found:?}: {traced}");
        assert!(
            traced.has(&format!("{severity}[{id}]")),
            "`run` does not report {finding}: {traced}"
        );
    }
    for finding in &found {
        let (severity, id) = finding.split_once(':').unwrap();
        let tolerated = (severity == "note" && !case.list("absent").contains(&id))
            || expected.contains(&finding.as_str());
        assert!(tolerated, "unexpected {finding}: {traced}");
    }
    let check = |options| sandbox.cltap(options).args(sandbox.traces()).run();
    for text in case.all("says").filter(|text| !traced.has(text)) {
        // A headline that was printed while the program ran may lack the final count.
        assert!(
            traced.has("\nupdate: ") && check("check --notes").has(text),
            "no {text:?}: {traced}"
        );
    }
    assert_notes_printed(case, &found, &check("check"));
    case.all("dumps").for_each(|text| _ = sandbox.cltap("dump t.cltap").run().says(text));
    assert!(!traced.has("fault in cltap"), "{traced}");
    sandbox.traces().iter().for_each(|trace| any_tail_checks_alike(&sandbox.path(trace)));
}

/// At the size limit, a trace may come to begin anywhere. That must raise no new alarm.
fn any_tail_checks_alike(path: &Path) {
    let open = || Trace::open(path).unwrap();
    let alarms = |mut checker: Checker| -> BTreeSet<_> {
        let report = checker.finish(|_| {});
        assert!(report.error.is_none(), "{:?}", report.error);
        report
            .findings
            .iter()
            .filter(|finding| finding.severity > Severity::Note)
            .map(|finding| finding.id)
            .collect()
    };
    let (whole, mut head) =
        (alarms(Checker::new(open(), &[]).unwrap()), Checker::new(open(), &[]).unwrap());
    for step in 0.. {
        // Every one of the first steps, and then ever fewer.
        let more = head.take_steps(1 << usize::saturating_sub(step, 64));
        let bookmark = head.condense(if step % 5 == 4 { 4 } else { 1000 }).unwrap();
        let seq = bookmark.seq();
        let mut tail = alarms(Checker::reading(Reader::resume(open(), bookmark).unwrap(), &[]));
        // A failure that ends the run is a warning of its own where the alarm that explains it is lost.
        if !whole.is_subset(&tail) {
            tail.remove("call-failed");
        }
        assert!(tail.is_subset(&whole), "from call {seq} on: {tail:?}, and in all: {whole:?}");
        if !more {
            break;
        }
    }
}

fn main() {
    let trial = |case: Case| {
        Trial::test(format!("{}::{}", case.program, case.name), move || {
            run(&case);
            Ok(())
        })
    };
    libtest_mimic::run(&Arguments::from_args(), cases().into_iter().map(trial).collect()).exit();
}
