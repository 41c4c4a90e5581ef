//! `run --profile`, `stats` and the Perfetto export, on one process.

use std::os::unix::fs::PermissionsExt;

use cltap_test_support::{POCL, Sandbox, Value, json, program, repository};

const MIB: u64 = 1 << 20;

#[track_caller]
pub fn stats(sandbox: &Sandbox) -> Value {
    sandbox.cltap("stats --format json").args(sandbox.traces()).run().exits(0).json()
}

/// The export of every trace in the sandbox, as Perfetto's own classes decode it.
#[track_caller]
pub fn perfetto(sandbox: &Sandbox) -> Value {
    sandbox.cltap("export --format perfetto -o t.pftrace").args(sandbox.traces()).run().exits(0);
    let script = repository().join("tests/e2e/decode_perfetto.py");
    let python = sandbox.command("/usr/bin/python3").args([script, "t.pftrace".into()]);
    // `scripts/test` installs them there.
    python.env("PYTHONPATH", repository().join("target/python")).run().exits(0).json()
}

pub fn all<'a>(list: &'a Value, key: &str, value: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().filter(|item| item[key] == value).collect()
}

#[track_caller]
pub fn one<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = all(list, key, value);
    assert_eq!(found.len(), 1, "{key} {value} in {list:#}");
    found[0]
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// Gives the device time that the program itself measured.
fn known_work(options: &str) -> (Sandbox, u64) {
    let sandbox = Sandbox::pocl();
    let ran = sandbox.trace(options, &[&program("timing/known_work")]).exits(0);
    let measured = ran.stdout.trim().parse().unwrap();
    (sandbox, measured)
}

#[test]
fn a_program_gets_the_same_answers_when_profiled() {
    for driver in [POCL, "libRusticlOpenCL.so.1"] {
        let sandbox = Sandbox::with_drivers(&[driver]).env("RUSTICL_ENABLE", "llvmpipe");
        let command = [&program("timing/unseen"), "answers"];
        let plain = sandbox.command(command[0]).args(&command[1..]).run().exits(0);
        for via in ["auto", "preload"] {
            let profiled = sandbox.trace(&format!("--profile --via {via}"), &command).exits(0);
            assert_eq!(profiled.stdout, plain.stdout, "on {driver}");
        }
    }
}

#[test]
fn every_launch_is_timed_once_from_threads_and_callbacks() {
    for (mode, launches) in [("threads", 600), ("callbacks", 300)] {
        let sandbox = Sandbox::pocl();
        sandbox.trace("--profile", &[&program("timing/unseen"), mode]).exits(0);
        let kernel = &stats(&sandbox)["kernels"][0];
        assert_eq!([&kernel["launches"], &kernel["device"]["count"]], [launches; 2], "{mode}");
    }
}

#[test]
fn a_stuck_command_does_not_make_events_pile_up() {
    let sandbox = Sandbox::pocl();
    sandbox.trace("--profile", &[&program("timing/unseen"), "overtaken"]).exits(0);
    let dump = sandbox.cltap("dump t.cltap").run().stdout;
    let (before, after) = dump.split_once("clSetUserEventStatus").unwrap();
    let [before, after] = [before, after].map(|part| part.matches(", started ").count());
    assert!(before > 3000 && before + after == 9001, "{before} and {after}");
}

#[test]
fn a_progress_bar_shows_on_a_terminal_and_is_cleared() {
    // The export stands still until its pipe is read, and that waits for the bar.
    const ON_A_TERMINAL: &str = r#"
import os, pty, subprocess
terminal, far_end = pty.openpty()
words = "export --format perfetto -o /dev/stdout" + 20 * " t.cltap"
export = subprocess.Popen([os.environ["CLTAP"], *words.split()], stdout=-1, stderr=far_end)
seen = b""
while b"%" not in seen:
    seen += os.read(terminal, 4096)
export.communicate()
os.write(far_end, b"$")
while b"$" not in seen:
    seen += os.read(terminal, 4096)
os.write(1, seen)
"#;
    let sandbox = known_work("").0;
    let ran =
        sandbox.command("/usr/bin/python3").args(["-c", ON_A_TERMINAL]).env("TERM", "xterm").run();
    ran.exits(0).says("cltap: exporting [").says("\x1b[2K$");
}

#[test]
fn commands_that_fail_do_no_harm_and_get_no_times() {
    let sandbox = Sandbox::pocl();
    sandbox.trace("--profile", &[&program("legal/cancelled_work")]).exits(0);
    assert_eq!(sandbox.alarms(), [""; 0]);
    let transfers = &stats(&sandbox)["transfers"];
    let writes = one(transfers, "direction", "host-to-device");
    assert!(number(&writes["timed_count"]) < number(&writes["count"]), "{writes}");
}

#[test]
fn stats_agree_with_what_the_program_did_and_measured() {
    let (sandbox, measured) = known_work("--profile");
    let stats = stats(&sandbox);
    let timed = one(&stats["kernels"], "name", "timed");
    assert_eq!(timed["device"]["total_ns"], measured);
    let first = json!({"global": [8, 4], "local": [4, 2], "launches": 3, "text": "8x4 / 4x2"});
    assert_eq!((&timed["work_sizes"][0], number(&timed["work_sizes"][1]["launches"])), (&first, 2));
    let time = &one(&stats["kernels"], "name", "increment")["device"];
    assert_eq!(time["count"], 200);
    assert!(["median_ns", "p99_ns", "max_ns"].map(|key| number(&time[key])).is_sorted());

    for (direction, bytes) in
        [("host-to-device", 3 * MIB), ("device-to-device", MIB), ("device-to-host", MIB / 2)]
    {
        let transfer = one(&stats["transfers"], "direction", direction);
        assert_eq!([&transfer["bytes"], &transfer["timed_bytes"]], [bytes; 2]);
        assert!(transfer["bytes_per_second"].as_f64() > Some(0.0));
    }
    assert_eq!(stats["peak_device_bytes"], 3 * MIB);
    assert_eq!(stats["devices"][0]["commands"], 210);
    assert!(number(&stats["devices"][0]["idle_ns"]) > 45_000_000, "the program pauses for 50 ms");
    let set_arg = one(&stats["functions"], "name", "clSetKernelArg");
    assert_eq!([&set_arg["calls"], &set_arg["failed"]], [3, 1]);
    let total = |name| number(&one(&stats["functions"], "name", name)["total_ns"]);
    let waits = ["clFinish", "clWaitForEvents", "clEnqueueWriteBuffer", "clEnqueueReadBuffer"];
    assert_eq!(stats["blocked_ns"], waits.map(total).iter().sum::<u64>());

    let text = sandbox.cltap("stats t.cltap").run().exits(0).says("8x4 / 4x2 +1").says("3.0 MiB");
    assert!(text.stdout.lines().all(|line| line.chars().count() <= 100), "{text}");
    assert_eq!(sandbox.cltap("dump t.cltap").run().stdout.matches(", started ").count(), 210);
}

#[test]
fn stats_without_profile_have_counts_sizes_and_undisturbed_transfers() {
    let sandbox = known_work("").0;
    let stats = stats(&sandbox);
    let kernel = one(&stats["kernels"], "name", "increment");
    assert_eq!((number(&kernel["launches"]), &kernel["device"]), (200, &Value::Null));
    // The read waits for the copy, so its call's time says nothing of its speed.
    let timed = |direction| &one(&stats["transfers"], "direction", direction)["timed_count"];
    assert_eq!(["host-to-device", "device-to-host"].map(timed), [3, 0]);
    sandbox.cltap("stats t.cltap").run().exits(0).says("`cltap run --profile`");
    assert_eq!(all(&perfetto(&sandbox)["instants"], "name", "increment").len(), 200);
}

#[test]
fn slow_shared_surfaces_show_their_start_up_and_their_interop() {
    let sandbox = Sandbox::quirk("slow-interop");
    sandbox.trace("", &[&program("field/1c_slow_shared_surfaces")]);
    let (stats, calls) = (stats(&sandbox), sandbox.calls("t.cltap"));
    let launch =
        calls.iter().position(|call| call["function"] == "clEnqueueNDRangeKernel").unwrap();
    let spent = |starts: &[&str]| -> u64 {
        let named = |call: &&Value| {
            starts.iter().any(|start| call["function"].as_str().unwrap().starts_with(start))
                && call["repeat"] == 1
        };
        let time = |call: &Value| number(&call["end_ns"]) - number(&call["start_ns"]);
        calls[..launch].iter().filter(named).map(time).sum()
    };
    let parts = [
        spent(&["clGetPlatform", "clGetDevice", "clGetExtension"]),
        spent(&["clCreateContext", "clCreateCommandQueue"]),
        spent(&["clCreateProgram", "clBuildProgram", "clCreateKernel"]),
    ];
    let startup = |key: &str| number(&stats["startup"][key]);
    assert_eq!(["discovery_ns", "context_ns", "build_ns"].map(startup), parts);
    assert!(!parts.contains(&0));
    assert_eq!(startup("total_ns"), parts.iter().sum::<u64>() + startup("other_ns"));
    assert_eq!(
        startup("total_ns"),
        number(&calls[launch]["start_ns"]) - number(&calls[0]["start_ns"])
    );
    // One wrapping, and 40 frames whose two calls take 10 ms each.
    assert_eq!(stats["interop"]["calls"], 81);
    assert!(number(&stats["interop"]["host_ns"]) > 790_000_000);
    sandbox.cltap("stats t.cltap").run().says("discovery").says("builds").says("interop");
}

#[test]
fn perfetto_gets_threads_queues_flows_and_memory() {
    let (sandbox, measured) = known_work("--profile");
    let (trace, calls) = (perfetto(&sandbox), sandbox.calls("t.cltap"));
    assert_eq!(sandbox.path("t.pftrace").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let slices = &trace["slices"];
    let on_host = all(slices, "track", "thread 1 known_work");
    assert_eq!(on_host.len(), calls.len());
    for (slice, call) in on_host.iter().zip(&calls) {
        let expected = [&call["function"], &call["start_ns"], &call["end_ns"]];
        assert_eq!([&slice["name"], &slice["time"], &slice["end"]], expected);
    }
    one(slices, "result", "-49 CL_INVALID_ARG_INDEX");

    let ran: Vec<_> = slices.as_array().unwrap().iter().filter(|s| s["from"].is_object()).collect();
    assert_eq!(ran.len(), 210);
    for command in ran {
        assert!(command["track"].as_str().unwrap().starts_with("queue#"));
        assert_eq!(command["from"]["call"], command["call"]);
        let times = ["queued_ns", "submitted_ns", "time", "end"].map(|key| number(&command[key]));
        assert!(number(&command["from"]["time"]) <= times[0] && times.is_sorted(), "{command}");
    }
    let timed = all(slices, "name", "timed");
    assert_eq!(timed.iter().map(|s| number(&s["end"]) - number(&s["time"])).sum::<u64>(), measured);
    for command in timed {
        let wait = &calls[number(&command["call"]) as usize];
        assert_eq!(wait["function"], "clWaitForEvents");
        assert!(number(&command["end"]) < number(&wait["end_ns"]) + 1_000_000, "{command} {wait}");
    }
    let levels = all(&trace["counters"], "track", "device memory");
    let levels: Vec<_> = levels.iter().map(|counter| number(&counter["value"])).collect();
    assert_eq!(levels, [2 * MIB, 3 * MIB, MIB, 0, 1024, 0]);
}

#[test]
fn perfetto_gets_findings_and_the_call_that_crashed() {
    let sandbox = Sandbox::quirk("cross-thread-crash");
    sandbox.trace("--profile", &[&program("field/1a_release_on_another_thread"), "other-thread"]);
    let trace = perfetto(&sandbox);
    let call = one(&trace["slices"], "result", "never returned");
    let finding = one(&trace["instants"], "name", "error[crash-in-call]");
    assert_eq!((&finding["time"], &finding["track"]), (&call["time"], &json!("findings")));
    assert!(finding["finding"].as_str().unwrap().contains("clReleaseMemObject"));
}

#[test]
fn a_trace_that_dropped_its_start_gives_the_figures_of_the_rest() {
    let sandbox = Sandbox::pocl();
    sandbox.trace("--profile --max-size 1M", &[&program("timing/unseen"), "long"]).exits(0);
    let stats = stats(&sandbox);
    let (kept, dropped) = (number(&stats["calls"]), number(&stats["dropped_calls"]));
    assert!(dropped > 0 && kept + dropped > 60_000, "{kept} and {dropped}");
    assert_eq!([&stats["peak_device_bytes"], &stats["startup"]["total_ns"]], [1024, 0]);
    let kernel = one(&stats["kernels"], "name", "increment");
    let slices = all(&perfetto(&sandbox)["slices"], "name", "increment").len();
    assert_eq!(kernel["device"]["count"], slices);
    assert_eq!(kernel["launches"], slices);
    sandbox.cltap("stats t.cltap").run().exits(0).says("dropped at the size limit");
}

#[test]
fn bad_files_are_named_and_nothing_is_lost_over_them() {
    let sandbox = known_work("--profile").0;
    sandbox.write("notes.txt", "no trace");
    sandbox.cltap("stats notes.txt t.cltap").run().exits(2).says("notes.txt: ").says("increment");
    let export = |words| sandbox.cltap(&format!("export --format perfetto {words}")).run().exits(2);
    export("notes.txt -o out").says("notes.txt: ");
    assert!(!sandbox.path("out").exists());
    export("t.cltap -o t.cltap").says("not overwriting");
    export("t.cltap -o missing/out").says("cannot write missing/out");
    export("t.cltap -o /dev/full").says("No space left");
}

#[test]
fn damaged_records_never_cause_a_panic() {
    let sandbox = Sandbox::pocl();
    let record = r#"eval "$($CLTAP env --profile -o raw.cltap)" && exec "#.to_owned();
    sandbox.shell(&(record + &program("timing/known_work"))).run().exits(0);
    let sound = std::fs::read(sandbox.path("raw.cltap")).unwrap();
    let records = sound.windows(4).position(|mark| mark == b"CHNK").unwrap();
    let used: Vec<_> = (records..sound.len()).filter(|&at| sound[at] != 0).collect();
    let (mut random, mut names) = (fastrand::Rng::with_seed(6), Vec::new());
    for index in 0..200 {
        let (mut bytes, at) = (sound.clone(), *random.choice(&used).unwrap());
        let run = bytes[at..].iter_mut().take(random.usize(1..10));
        run.for_each(|byte| *byte = if index % 2 == 0 { 0xff } else { random.u8(..) });
        names.push(format!("{index}.damaged"));
        sandbox.write(&names[index], bytes);
    }
    for command in ["stats", "export --format perfetto -o out"] {
        sandbox.cltap(command).args(&names).run().exits(2).never_says("panicked");
    }
}
