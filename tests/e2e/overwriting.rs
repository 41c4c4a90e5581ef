//! No command loses a trace before its replacement exists, and none writes over its input.

use std::fs;

use cltap_test_support::{Sandbox, program};
use cltap_trace::Trace;

fn sandbox() -> Sandbox {
    Sandbox::pocl().env("PROGRAM", program("scenes/linked_platforms"))
}

fn content(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    fs::read(sandbox.path(name)).unwrap()
}

#[test]
fn the_old_trace_stays_until_a_new_one_has_begun() {
    let sandbox = sandbox();
    let run = |command: &str| sandbox.shell(&format!(r#""$CLTAP" run -o t.cltap {command}"#)).run();
    run("$PROGRAM").exits(0);
    let old = content(&sandbox, "t.cltap");
    for (command, status, message) in [
        ("./typo", 127, "cannot run"),
        ("true", 0, "t.cltap is still an earlier run's trace"),
        ("--no-record $PROGRAM", 0, "Portable"),
        ("sh -c 'ulimit -f 8; $PROGRAM'", 0, "cannot create the trace"),
        ("$PROGRAM ./t.cltap", 2, "it is an input of this command"),
    ] {
        run(command).exits(status).says(message);
        assert!(content(&sandbox, "t.cltap") == old, "{command}");
        assert_eq!(sandbox.traces(), ["t.cltap"], "{command}");
    }
    sandbox.shell(r#"eval "$("$CLTAP" env -o t.cltap)"; $PROGRAM"#).run().exits(0);
    assert!(content(&sandbox, "t.cltap") == old && sandbox.traces().len() == 2);

    run("sh -c 'cp t.cltap before; $PROGRAM'").exits(0).says("the trace is t.cltap");
    assert!(content(&sandbox, "before") == old && content(&sandbox, "t.cltap") != old);
    assert_eq!(sandbox.traces().len(), 2, "the trace that was made by hand stays");

    // A process with an output of its own leaves the replacing to the next one.
    let old = content(&sandbox, "t.cltap");
    run("sh -c 'CLTAP_OUTPUT=before $PROGRAM; $PROGRAM'").exits(0);
    assert!(content(&sandbox, "t.cltap") != old);

    run("sh -c 'echo notes >t.cltap; $PROGRAM'").exits(0);
    assert_eq!(content(&sandbox, "t.cltap"), b"notes\n");
}

#[test]
fn a_process_that_gets_no_further_than_its_drivers_costs_no_trace() {
    // With no bug, it is a driver like any other.
    let sandbox = Sandbox::quirk("").env("PROGRAM", program("scenes/linked_platforms"));
    let run = |before: &str, script: &str| {
        sandbox.shell(&format!(r#"{before} "$CLTAP" run -o t.cltap sh -c '{script}'"#)).run()
    };
    let contents =
        || -> Vec<_> { sandbox.traces().iter().map(|name| content(&sandbox, name)).collect() };
    run("", "$PROGRAM; $PROGRAM").exits(0);
    let old = contents();
    let many = "for i in 1 2 3 4 5 6 7 8 9 10 11 12; do $PROGRAM; done";
    run("OCL_ICD_VENDORS=libnope.so", many).says("t.cltap is still an earlier run's trace");
    assert!(contents() == old && old.len() == 2, "{:?}", sandbox.traces());
    let by_hand =
        r#"export OCL_ICD_VENDORS=libnope.so; eval "$("$CLTAP" env -o t.cltap)"; $PROGRAM"#;
    sandbox.shell(by_hand).run().says("no call was recorded");
    assert!(contents() == old, "{:?}", sandbox.traces());

    run("QUIRK=constructor-exits", "exec $PROGRAM").exits(3).says("is still an earlier run's");
    assert!(old.iter().all(|trace| contents().contains(trace)));

    run("", "CLTAP_VENDORS=libnope.so $PROGRAM; $PROGRAM").exits(0).says("the trace is t.cltap");
    assert_eq!(sandbox.traces(), ["t.cltap"]);

    run("QUIRK=constructor-crashes", "exec $PROGRAM").says("the trace is t.cltap");
    assert_eq!(sandbox.alarms(), ["error:crash-in-call"]);
}

#[test]
fn a_second_run_leaves_only_its_own_traces_under_its_name() {
    let sandbox = sandbox();
    let run = |options: &str, script: &str| {
        sandbox.cltap(&format!("run {options} -- sh -c")).args([script]).run().exits(0)
    };
    let pids = || -> Vec<_> {
        let traces = sandbox.traces().into_iter();
        traces.map(|name| Trace::open(&sandbox.path(&name)).unwrap().pid()).collect()
    };
    run("-o job.%p.cltap", "$PROGRAM");
    let named_by_the_user = pids();
    run("-o job.cltap", "$PROGRAM; $PROGRAM; $PROGRAM");
    let first = pids();
    run("-o job.cltap", "true");
    assert_eq!((first.len(), &pids()), (4, &first));

    run("-o job.cltap", "$PROGRAM & $PROGRAM; wait").says("removed 2 traces");
    let (kept, new): (Vec<_>, Vec<_>) = pids().into_iter().partition(|pid| first.contains(pid));
    assert_eq!((kept, new.len()), (named_by_the_user, 2));

    // With no `-o` nothing is removed, so the name must be one that has nothing beside it.
    run("", "$PROGRAM; $PROGRAM").says("sh.cltap");
    fs::remove_file(sandbox.path("sh.cltap")).unwrap();
    run("", "$PROGRAM").says("the trace is sh-2.cltap");
}

#[test]
fn no_output_replaces_an_input_or_puts_something_else_in_place_of_a_trace() {
    let sandbox = Sandbox::pocl();
    sandbox
        .trace("--capture", &[&program("hazards/use_while_mapped"), "read-while-writable"])
        .exits(0);
    let spellings = "ln -s t.cltap soft; ln t.cltap hard; ln -s . here; cp t.cltap other";
    sandbox.shell(spellings).run().exits(0);
    let whole = content(&sandbox, "t.cltap");
    let refuses = |command: &str, output: &str| {
        sandbox.cltap(&command.replace("OUT", output)).run().exits(2).says("not overwriting");
        assert!(content(&sandbox, output) == whole, "{command}: {output}");
    };
    for (command, writes_a_trace) in [
        ("replay t.cltap -o OUT", true),
        ("reduce t.cltap --hazard use-while-mapped -o OUT", true),
        ("strip soft -o OUT", true),
        ("replay t.cltap --save mem#1=OUT", false),
        ("export --format html t.cltap -o OUT", false),
        ("export --format perfetto t.cltap -o OUT", false),
    ] {
        for output in ["t.cltap", "soft", "hard", "here/vendors/../t.cltap"] {
            refuses(command, output);
        }
        if !writes_a_trace {
            refuses(command, "other");
        }
    }
    refuses("replay t.cltap --save mem#1=OUT", "new/../t.cltap");
    sandbox.shell("mkfifo pipe").run().exits(0);
    sandbox.cltap("strip t.cltap -o pipe").run().exits(2).says("not a regular file");

    // A trace may have the name of a file in an output folder.
    let create = sandbox.calls("t.cltap --function clCreateBuffer")[0]["seq"].to_string();
    for (index, command) in
        ["export --format c", &format!("extract --call {create}")].iter().enumerate()
    {
        let command = format!("{command} t.cltap -o {index}");
        sandbox.cltap(&command).run().exits(0);
        let file = cltap_test_support::files_under(&sandbox.path(&index.to_string())).remove(0);
        fs::write(&file, &whole).unwrap();
        refuses(&command, file.to_str().unwrap());
    }
}
