//! Many processes: Open MPI, a Python pool, and reports that stay short.

use cltap_test_support::{Sandbox, program, repository};

use crate::timing::{all, number, one, perfetto, stats};

#[test]
fn ranks_of_open_mpi_get_a_trace_each_and_share_a_time_axis() {
    let sandbox = Sandbox::pocl();
    let script = format!(
        "mpirun --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader -n 4 \
         $CLTAP run --profile -o 'trace.%q{{OMPI_COMM_WORLD_RANK}}.cltap' -- {}",
        program("timing/mpi_rank")
    );
    sandbox.shell(&script).run().exits(0);
    assert_eq!(sandbox.traces(), [0, 1, 2, 3].map(|rank| format!("trace.{rank}.cltap")));
    assert_eq!(sandbox.alarms(), [""; 0]);

    let stats = stats(&sandbox);
    assert_eq!(stats["kernels"][0]["device"]["count"], 1 + 2 + 3 + 4);
    let pid = |rank| &one(&stats["processes"], "trace", &format!("trace.{rank}.cltap"))["pid"];
    let trace = perfetto(&sandbox);
    let ran: Vec<_> =
        all(&trace["slices"], "name", "increment").iter().map(|s| &s["pid"]).collect();
    assert_eq!(ran, [0, 1, 1, 2, 2, 2, 3, 3, 3, 3].map(pid));
    assert!(number(&stats["duration_ns"]) < number(&stats["process_ns"]));
}

#[test]
fn workers_of_a_python_pool_get_a_trace_each() {
    for method in ["fork", "spawn"] {
        let (sandbox, script) =
            (Sandbox::pocl(), repository().join("tests/programs/python/pool.py"));
        let command = ["/usr/bin/python3", script.to_str().unwrap(), method];
        let ran = sandbox.trace("--profile", &command).exits(0).says("5 processes of python3");
        assert_eq!((ran.stdout.as_str(), sandbox.traces().len()), ("5000\n", 5));
        assert_eq!(sandbox.alarms(), [""; 0]);
        // A forked worker leaves by `_exit`, so its times must have been noted before.
        let stats = stats(&sandbox);
        assert_eq!(one(&stats["transfers"], "direction", "device-to-host")["timed_bytes"], 5000);
    }
}

#[test]
fn equal_findings_of_many_processes_are_told_once() {
    let sandbox = Sandbox::quirk("stale-address");
    let script = "for i in $(seq 20); do $0 2>/dev/null; done";
    let command = ["sh", "-c", script, &program("field/1b_surface_address_reused")];
    let ran = sandbox.trace("", &command).says("in 20 of 20 processes").says("and 17 more");
    assert_eq!(ran.stderr.matches("was wrapped as").count(), 1, "{ran}");
    assert!(ran.stderr.lines().count() < 30, "{ran}");

    let check =
        |format| sandbox.cltap("check --format").args([format]).args(sandbox.traces()).run();
    let text = check("text").exits(1).says("in 20 of 20 processes");
    assert!(text.stdout.lines().count() < 30, "{text}");
    let report = check("json").exits(1).json();
    let finding = one(&report["findings"], "id", "address-reuse");
    assert_eq!((number(&finding["count"]), &finding["traces"]), (20, &sandbox.traces().into()));
    one(&check("sarif").json()["runs"][0]["results"], "ruleId", "address-reuse");
}

#[test]
fn traces_with_one_process_id_stay_apart_in_perfetto() {
    let sandbox = Sandbox::pocl();
    sandbox.trace("--profile", &[&program("timing/known_work")]).exits(0);
    std::fs::copy(sandbox.path("t.cltap"), sandbox.path("twin.cltap")).unwrap();
    let trace = perfetto(&sandbox);
    let contexts = all(&trace["slices"], "name", "clCreateContext");
    assert!(contexts.len() == 2 && contexts[0]["pid"] != contexts[1]["pid"]);
}

#[test]
fn a_process_that_is_left_in_the_middle_of_an_exec_is_named() {
    let sandbox = Sandbox::pocl();
    // About one run in ten looks at such a moment.
    for _ in 0..40 {
        let ran = sandbox.trace("", &["sh", "-c", "env env env sleep 1000 &"]);
        ran.exits(0).says("the program has left ");
    }
}
