//! Signals, their dispositions and job control reach the program as they would without cltap.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use cltap_test_support::{Job, Running, Sandbox, program};
use libc::{SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1};

use super::on_inline_driver;
use crate::stress::await_that;

fn send(pid: i32, signal: i32) {
    // SAFETY: no preconditions.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

fn start_listener(sandbox: &Sandbox, arguments: &[&str]) -> Running {
    let job = sandbox.cltap("run --").args([program("harm/signals")]);
    let mut running = job.args(arguments).start();
    running.await_text("ready");
    running
}

/// Ends `harm/signals`, and gives what it got before. Signals are passed on in their order, so any
/// second copy comes ahead of this last one.
fn received(running: Running) -> Vec<i32> {
    send(running.pid(), libc::SIGRTMAX());
    let ran = running.finish().exits(0);
    let number = |line: &str| line.strip_prefix("got ")?.strip_suffix('.')?.parse().ok();
    ran.stdout.lines().filter_map(number).filter(|&signal| signal != libc::SIGRTMAX()).collect()
}

fn catchable() -> Vec<i32> {
    let standard =
        (1..=libc::SIGSYS).filter(|one| ![SIGKILL, SIGSTOP, libc::SIGALRM].contains(one));
    standard.chain([libc::SIGRTMIN()]).collect()
}

#[test]
fn a_signal_to_the_job_arrives_once() {
    let sandbox = Sandbox::pocl();
    for arguments in [&[][..], &["leader"]] {
        let mut running = start_listener(&sandbox, arguments);
        for signal in catchable() {
            running.signal_group(signal);
            running.await_text(&format!("got {signal}."));
        }
        assert_eq!(received(running), catchable(), "{arguments:?}");
    }
}

#[test]
fn a_signal_to_cltap_alone_arrives_once() {
    let sandbox = Sandbox::pocl();
    let mut running = start_listener(&sandbox, &[]);
    // SIGCONT and the signals that stop a job discard each other while they are pending.
    let (resumes, others): (Vec<_>, Vec<_>) = catchable().iter().partition(|&&one| one == SIGCONT);
    for signals in [resumes, others] {
        signals.iter().for_each(|&signal| send(running.pid(), signal));
        signals.iter().for_each(|signal| _ = running.await_text(&format!("got {signal}.")));
    }
    let mut received = received(running);
    received.sort_unstable();
    assert_eq!(received, catchable());
}

fn about(pid: i32, what: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{what}")).unwrap()
}

/// Oldest first.
fn children(pid: i32) -> Vec<i32> {
    let list = about(pid, &format!("task/{pid}/children"));
    list.split_whitespace().map(|child| child.parse().unwrap()).collect()
}

/// `pkill`, among the job's own processes.
fn signal_by_name(sandbox: &Sandbox, running: &Running, pattern: &[&str]) {
    let group = running.pid().to_string();
    sandbox.command("pkill").args(["-USR1", "-g", &group]).args(pattern).run().exits(0);
}

#[test]
fn a_signal_by_name_arrives_once() {
    let sandbox = Sandbox::pocl();
    for pattern in [&["cltap"][..], &["-f", "cltap run"], &["-f", "harm.signals"]] {
        let mut running = start_listener(&sandbox, &[]);
        signal_by_name(&sandbox, &running, pattern);
        running.await_text(&format!("got {SIGUSR1}."));
        assert_eq!(received(running), [SIGUSR1], "{pattern:?}");
    }
}

#[test]
fn a_signal_to_cltaps_children_does_not_swallow_a_later_one() {
    let sandbox = Sandbox::pocl();
    let mut running = start_listener(&sandbox, &[]);
    let [witness, program] = children(running.pid())[..] else { panic!("not two children") };
    send(witness, SIGUSR1);
    send(program, SIGUSR1);
    running.await_text(&format!("got {SIGUSR1}."));
    await_that(|| about(witness, "status").contains("ShdPnd:\t0000000000000000"));
    send(running.pid(), SIGUSR1);
    assert_eq!(received(running), [SIGUSR1, SIGUSR1]);
}

#[test]
fn a_program_that_has_left_the_job_gets_the_signal_of_timeout_once() {
    let sandbox = Sandbox::pocl();
    let job = sandbox.shell(r#"exec timeout 1000 "$CLTAP" run -- "$0" leader"#);
    let mut running = job.args([program("harm/signals")]).start();
    running.await_text("ready");
    let cltap = children(running.pid())[0];
    // `timeout` knows its child only once it is back from the fork, and then it sleeps.
    await_that(|| about(running.pid(), "stat").contains(") S "));
    // Its time is up. It signals cltap and then the job, with SIGTERM and then with SIGCONT.
    send(running.pid(), libc::SIGALRM);
    running.await_text(&format!("got {SIGTERM}."));
    send(cltap, libc::SIGRTMAX());
    let ran = running.finish().exits(124);
    assert_eq!(ran.stdout.matches(&format!("got {SIGTERM}.")).count(), 1, "{ran}");
}

#[test]
fn a_signal_to_the_programs_parent_reaches_cltaps() {
    let sandbox = Sandbox::pocl();
    // The traps run once cltap has ended. The job is apart, so the shell is no member of it.
    let traps = "trap 'echo parent has USR1' USR1; trap 'echo parent has USR2' USR2";
    let script = format!(r#"{traps}; setsid "$CLTAP" run -- "$@""#);
    let start = |command: &[&str]| sandbox.shell(&script).args(["sh"]).args(command).start();

    let mut running = start(&[&program("harm/signals"), "parent"]);
    running.await_text(&format!("got {}.", libc::SIGUSR2));
    send(children(running.pid())[0], libc::SIGRTMAX());
    let ran = running.finish().exits(0).says("parent has USR1").never_says("parent has USR2");
    ran.never_says(&format!("got {SIGUSR1}."));

    start(&["sh", "-c", "kill -USR1 $PPID"]).finish().exits(0).says("parent has USR1");
}

#[test]
fn ignored_and_blocked_signals_are_handed_down() {
    let sandbox = on_inline_driver().env("PROGRAM", program("harm/clean"));
    let show = ["grep", "^Sig[BI]", "/proc/self/status"];
    // `try-fixes` starts the program again and again, and gives its output to the check.
    let report = r#"exec env --list-signal-handling "$PROGRAM" 2>>handling"#;
    for state in ["--default-signal", "--ignore-signal=PIPE,HUP,XFSZ --block-signal=USR1,TERM"] {
        let start = |command: &str| sandbox.shell(&format!(r#"exec env {state} {command} "$@""#));
        let state_under = |command| start(command).args(["sh"]).args(show).run().exits(0).stdout;
        assert_eq!(state_under(r#""$CLTAP" run --"#), state_under(""), "{state}");

        let handling_under = |command| {
            sandbox.write("handling", "");
            start(command).args(["sh", "bash", "-c", report]).run().exits(0);
            fs::read_to_string(sandbox.path("handling")).unwrap()
        };
        let twice = handling_under("").repeat(2);
        assert_eq!(handling_under(r#""$CLTAP" try-fixes --repeat 2 --"#), twice, "{state}");
    }
    let ignoring_children = |command: &str| {
        let script = format!(r#"exec env --ignore-signal=CHLD {command} "$@""#);
        sandbox.shell(&script).args(["sh"]).args(show).run().exits(0).stdout
    };
    assert_eq!(ignoring_children(r#""$CLTAP" run --"#), ignoring_children(""));
}

#[test]
fn ctrl_c_ends_a_shell_loop() {
    let sandbox = Sandbox::pocl();
    for command in ["run", "try-fixes"] {
        _ = fs::remove_file(sandbox.path("started"));
        let turn = format!(r#""$CLTAP" {command} -- sh -c '>started; exec sleep 1000'"#);
        let script = format!("for turn in 1; do {turn}; done; echo went on");
        let running = sandbox.command("bash").args(["-c", &script]).start();
        await_that(|| sandbox.path("started").exists());
        running.signal_group(SIGINT);
        assert_eq!(running.finish().exits(130).stdout, "");
    }
}

#[test]
fn try_fixes_runs_on_after_a_signal_that_it_was_started_to_ignore() {
    let sandbox = on_inline_driver().env("PROGRAM", program("harm/clean"));
    let waits = r#">started; until test -e go; do sleep 0.01; done; "$PROGRAM""#;
    let script = format!(r#"exec nohup "$CLTAP" try-fixes --repeat 1 -- sh -c '{waits}'"#);
    let running = sandbox.shell(&script).start();
    await_that(|| sandbox.path("started").exists());
    running.signal_group(libc::SIGHUP);
    sandbox.write("go", "");
    running.finish().exits(0).says("It succeeds with no workaround");
}

fn is_stopped(pid: i32) -> bool {
    about(pid, "stat").contains(") T ")
}

/// Starts a program that sleeps under this command, and gives the program's id too.
fn start_sleeper(sandbox: &Sandbox, command: &str) -> (Running, i32) {
    sandbox.write("pid", "");
    let job = sandbox.cltap(command).args(["--", "sh", "-c", "echo $$ >pid; exec sleep 1000"]);
    let (running, text) = (job.start(), || fs::read_to_string(sandbox.path("pid")).unwrap());
    await_that(|| text().ends_with('\n'));
    (running, text().trim().parse().unwrap())
}

#[test]
fn the_job_stops_and_goes_on_with_its_program() {
    enum To {
        Job,
        Cltap,
        Program,
    }
    let sandbox = Sandbox::pocl();
    for (stopped, signal, continued) in [
        (To::Job, SIGTSTP, To::Job),
        (To::Cltap, SIGTSTP, To::Cltap),
        (To::Job, SIGSTOP, To::Cltap),
        (To::Program, SIGSTOP, To::Job),
        (To::Program, SIGSTOP, To::Program),
    ] {
        let (running, program) = start_sleeper(&sandbox, "run");
        let cltap = running.pid();
        let id = |to| match to {
            To::Job => -cltap,
            To::Cltap => cltap,
            To::Program => program,
        };
        send(id(stopped), signal);
        await_that(|| is_stopped(cltap) && is_stopped(program));
        send(id(continued), SIGCONT);
        await_that(|| !is_stopped(cltap) && !is_stopped(program));
        send(cltap, SIGTERM);
        running.finish().exits(143);
    }
}

#[test]
fn a_job_that_is_continued_at_once_does_not_stay_stopped() {
    let sandbox = Sandbox::pocl();
    let (running, program) = start_sleeper(&sandbox, "run");
    // One of these gaps has SIGCONT come while cltap is asking about SIGTSTP.
    for gap in (0..200).map(Duration::from_micros) {
        running.signal_group(SIGTSTP);
        let began = Instant::now();
        while began.elapsed() < gap {}
        running.signal_group(SIGCONT);
        std::thread::sleep(Duration::from_millis(2));
        await_that(|| !is_stopped(running.pid()) && !is_stopped(program));
    }
    send(running.pid(), SIGTERM);
    running.finish().exits(143);
}

#[test]
fn cltap_dies_by_the_request_that_ended_its_program() {
    let sandbox = Sandbox::pocl();
    for signal in [SIGINT, libc::SIGQUIT, SIGTERM, libc::SIGHUP] {
        let script = r#"ulimit -c 0; exec env --default-signal "$CLTAP" run -- sh -c "$0""#;
        let Job(mut command) = sandbox.shell(script).args([format!("kill -{signal} $$")]);
        let status = command.output().unwrap().status;
        assert_eq!((status.signal(), status.core_dumped()), (Some(signal), false));
    }
}

#[test]
fn ctrl_z_stops_the_program_of_try_fixes() {
    let sandbox = Sandbox::pocl();
    let (running, program) = start_sleeper(&sandbox, "try-fixes");
    running.signal_group(SIGTSTP);
    await_that(|| is_stopped(running.pid()) && is_stopped(program));
    running.signal_group(SIGCONT);
    await_that(|| !is_stopped(running.pid()) && !is_stopped(program));
    running.signal_group(SIGINT);
    running.finish().exits(130);
}
