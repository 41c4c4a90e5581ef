//! A real disk that is full: a small tmpfs, mounted in a namespace of the test's own.

use cltap_test_support::{Ran, Sandbox, program};

use super::{assert_whole, counted, sandbox, size};

/// Runs `script` with `room` KiB free in `disk/`. Afterwards it lists what is there, under "left:",
/// and copies it to `kept/`.
fn with_room(sandbox: &Sandbox, room: u64, script: &str) -> Ran {
    let all = format!(
        r#"rm -rf kept; mkdir -p disk && mount -t tmpfs -o size={}k none disk && echo >disk/filler || exit 99
        {script}
        status=$?; rm disk/filler; echo left: $(ls -A disk).; cp -a disk kept; exit $status"#,
        room + 4
    );
    let ran = sandbox.command("unshare").args(["-Urm", "sh", "-c", &all]).run();
    assert!(ran.has("left:"), "these tests need user and mount namespaces: {ran}");
    ran.never_says("panicked")
}

const FULL: &str = "No space left on device";
const RUN: &str = r#""$CLTAP" run -o disk/t.cltap"#;

#[test]
fn the_library_is_unpacked_elsewhere() {
    let sandbox = sandbox();
    let run = r#"unset XDG_RUNTIME_DIR; mkdir -p tmp
        HOME=$PWD/disk XDG_CACHE_HOME= POCL_KERNEL_CACHE=0 POCL_CACHE_DIR=$PWD/tmp TMPDIR=$PWD/tmp \
        "$CLTAP" run -o t.cltap "$PROGRAM" brief 8 10 && ! find disk/.cache -type f | grep ."#;
    with_room(&sandbox, 100, run).exits(0);
    assert_whole(&sandbox.path("t.cltap"), 8, 10);

    let nowhere = r#"unset XDG_RUNTIME_DIR HOME XDG_CACHE_HOME
        mount --bind disk /var/tmp; mount --bind disk /dev/shm
        TMPDIR=$PWD/disk "$CLTAP" run "$PROGRAM" brief 8 10"#;
    with_room(&sandbox, 100, nowhere).exits(2).says("found no place for the library").says(FULL);
}

#[test]
fn the_program_runs_on_and_the_trace_keeps_what_had_room() {
    let sandbox = sandbox();
    let no_trace = with_room(&sandbox, 0, &format!(r#"{RUN} "$PROGRAM" brief 8 10"#));
    no_trace.exits(0).says("done").says("cannot create the trace").says(FULL).says("left: .");

    // The least has room for the header and the description, in whole pages, and no more.
    let least = (192 + cltap_api::DESCRIPTION.len() as u64).next_multiple_of(4096) / 1024;
    for room in (least..400).step_by(size(170, 4)) {
        for options in ["", "--capture"] {
            let ran =
                with_room(&sandbox, room, &format!(r#"{RUN} {options} "$PROGRAM" busy 2 20000"#));
            let ran =
                ran.exits(0).says("done").says(FULL).never_says("error[").says("left: t.cltap.");
            assert_eq!(ran.stderr.matches("recording stopped").count(), 1, "{ran}");
            let ranges = counted(&sandbox.path("kept/t.cltap"));
            assert!(ranges.values().all(|range| range.start == 0));
            assert!(room < 200 || ranges.values().map(|range| range.end).sum::<u64>() > 1000);
            sandbox.cltap("check kept/t.cltap").run().exits(2).says("later calls are missing");
        }
    }
}

#[test]
fn a_trace_that_cannot_be_compressed_stays_as_it_is() {
    let sandbox = sandbox();
    let script =
        format!(r#"{RUN} sh -c '"$PROGRAM" brief 8 1000; cat /dev/zero >>disk/filler; true'"#);
    let ran = with_room(&sandbox, 2000, &script).exits(0);
    ran.says(&format!("left uncompressed: {FULL}")).says("left: t.cltap.");
    assert_whole(&sandbox.path("kept/t.cltap"), 8, 1000);
}

#[test]
fn a_command_that_cannot_write_says_so_and_leaves_no_half() {
    let sandbox = sandbox();
    sandbox.trace("--capture --profile", &[&program("replay/pipeline"), "40"]).exits(0);
    let commands = [
        "export t.cltap --format c -o disk/out",
        "export t.cltap --format perfetto -o disk/out",
        "export t.cltap --format html -o disk/out",
        "extract t.cltap -o disk/out",
        "strip t.cltap -o disk/out",
        "replay t.cltap -o disk/out",
        "replay t.cltap --save mem#1=disk/out",
    ];
    for command in commands {
        // At every size, it either does the whole job or none of it.
        for room in size(vec![0, 48], (0..400).step_by(8).collect()) {
            let ran = with_room(&sandbox, room, &format!(r#""$CLTAP" {command}"#));
            if room == 0 || ran.status != Some(0) {
                ran.exits(2).says(FULL).says("left: .");
            } else if command.contains("replay t.cltap -o") {
                sandbox.cltap("diff t.cltap kept/out").run().exits(0);
            }
        }
    }
    for command in ["dump", "check --format json", "stats"] {
        let script = format!(r#""$CLTAP" {command} t.cltap >>disk/filler 4>&1"#);
        with_room(&sandbox, 0, &format!("truncate -s 4096 disk/filler; {script}"))
            .exits(2)
            .says(FULL);
    }
    let temporary = r#"TMPDIR=$PWD/disk "$CLTAP" replay t.cltap"#;
    let ran = with_room(&sandbox, 0, temporary).says("left: .").never_says("driver crashed");
    assert!(ran.status == Some(0) || ran.has(FULL), "{ran}");
}

#[test]
fn a_cache_that_is_read_only_or_noexec_is_passed_over() {
    for options in ["ro", "noexec"] {
        let sandbox = sandbox();
        let script = format!(
            r#"unset HOME XDG_RUNTIME_DIR; mkdir tmp; mount -o remount,bind,{options} disk
            XDG_CACHE_HOME=$PWD/disk POCL_CACHE_DIR=$PWD/tmp TMPDIR=$PWD/tmp \
            "$CLTAP" run -o t.cltap "$PROGRAM" brief 8 10 && ls tmp/cltap-*/*/libcltap.so"#
        );
        with_room(&sandbox, 1 << 20, &script).exits(0);
        assert_whole(&sandbox.path("t.cltap"), 8, 10);
    }
}
