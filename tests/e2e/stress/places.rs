//! Odd names, no home, runs side by side, and a program that takes over every descriptor.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use cltap_test_support::{MODES, program};
use cltap_trace::Trace;

use super::{assert_whole, await_that, counted, sandbox};

const ODD: &[u8] = b"a b\xff'\"%p$x\x1b";

#[test]
fn every_name_may_have_blanks_and_bytes_that_are_not_text() {
    let (sandbox, odd) = (sandbox(), OsStr::from_bytes(ODD));
    let script = r#"set -e; mkdir "$ODD"; cd "$ODD"; cp "$PROGRAM" "$ODD"; mkdir tmp
        export POCL_CACHE_DIR=$XDG_CACHE_HOME/pocl XDG_CACHE_HOME=$PWD/cache TMPDIR=$PWD/tmp HOME=$PWD
        "$CLTAP" run --capture "./$ODD" brief 8 10 2>&1
        trace=$(ls *.cltap); mv "$trace" "$ODD.t"; t=$PWD/$ODD.t
        for command in dump check 'check --format json' 'check --format sarif' stats pack; do
            "$CLTAP" $command "$t" >/dev/null
        done
        "$CLTAP" dump "$t" | grep -q 'at count (stress.c:'
        "$CLTAP" replay "$t" -o "$ODD.again"; "$CLTAP" diff "$t" "$ODD.again"
        for format in c perfetto html; do "$CLTAP" export "$t" --format $format -o "$ODD.$format"; done
        "$CLTAP" strip "$t" -o "$ODD.stripped"; "$CLTAP" extract "$t" -o "$ODD.sources"
        eval "$("$CLTAP" env -o "$(printf 'by hand\377')")"; "./$ODD" brief 8 10"#;
    sandbox.shell(script).env("ODD", odd).run().exits(0).says("all equal to the recording");
    for trace in [[ODD, b".t"].concat(), b"by hand\xff".into()] {
        assert_whole(&sandbox.path("").join(odd).join(OsStr::from_bytes(&trace)), 8, 10);
    }
}

#[test]
fn every_way_in_works_from_an_odd_cache_and_with_no_home() {
    let sandbox = sandbox();
    let script = r#"export POCL_CACHE_DIR=$XDG_CACHE_HOME/pocl TMPDIR=$PWD; unset HOME XDG_RUNTIME_DIR XDG_CACHE_HOME
        [ -z "$CACHE" ] || export XDG_CACHE_HOME=$PWD/$CACHE
        "$CLTAP" run -o t.cltap --via $VIA "$PROGRAM" brief 8 10"#;
    for (via, cache) in
        MODES.map(|via| (via, &b"\xff$LIB"[..])).into_iter().chain([("auto", &b""[..])])
    {
        sandbox.shell(script).env("VIA", via).env("CACHE", OsStr::from_bytes(cache)).run().exits(0);
        assert_whole(&sandbox.path("t.cltap"), 8, 10);
    }
}

#[test]
fn runs_side_by_side_each_keep_their_trace() {
    let sandbox = sandbox();
    // They also race to unpack the library.
    let script = r#"export POCL_CACHE_DIR=$XDG_CACHE_HOME/pocl XDG_CACHE_HOME=$PWD/cache
        for n in 1 2 3 4; do "$CLTAP" run "$PROGRAM" brief 8 100 & done; wait; ls -A cache/cltap | wc -l"#;
    let ran = sandbox.shell(script).run().exits(0);
    assert_eq!((ran.stdout.lines().last(), sandbox.traces().len()), (Some("1"), 4), "{ran}");
    sandbox.traces().iter().for_each(|trace| assert_whole(&sandbox.path(trace), 8, 100));

    let (sandbox, stress) = (super::sandbox(), program("scenes/stress"));
    sandbox.write("progress", [0; 4096]);
    let first = sandbox.cltap("run -o t.cltap --").args([&stress, "endless", "1", "50"]).start();
    await_that(|| fs::read(sandbox.path("progress")).unwrap()[8] == 50);
    sandbox
        .trace("", &[&stress, "brief", "8", "10"])
        .exits(0)
        .says("t.cltap is still being written");
    first.signal_group(libc::SIGTERM);
    first.finish().says("the trace is t.cltap");
    assert_whole(&sandbox.path("t.cltap"), 1, 50);
    assert_whole(&sandbox.path(&sandbox.traces()[0]), 8, 10);
}

#[test]
fn a_program_may_close_and_reuse_every_descriptor_and_change_directory() {
    for attach in [r#""$CLTAP" run $OPTIONS"#, r#"eval "$("$CLTAP" env $OPTIONS)";"#] {
        let sandbox = sandbox().env("OPTIONS", "-o t.cltap --max-size 1M");
        let ran = sandbox.shell(&format!(r#"{attach} "$PROGRAM" untidy 4 60000"#)).run().exits(0);
        ran.never_says("recording stopped").never_says("error[").says("240,0").says("no findings");
        assert_eq!(Trace::open(&sandbox.path("t.cltap")).unwrap().stop(), None);
        assert_eq!(counted(&sandbox.path("t.cltap"))[&3].end, 60_000);
    }
}
