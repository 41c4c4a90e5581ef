//! Records the traces that `viewer/page/tests` open in Chromium, and runs those tests.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use cltap_test_support::{Sandbox, program, real_program, repository};

/// Each trace's name, the quirk driver's bugs, `cltap run`'s options, and its program with arguments.
const TRACES: [[&str; 4]; 10] = [
    ["1a", "cross-thread-crash", "", "field/1a_release_on_another_thread other-thread"],
    ["1b", "stale-address", "", "field/1b_surface_address_reused"],
    [
        "2a",
        "acquire-hangs",
        "--stall 0.5 --on-stall kill",
        "field/2a_gl_acquire_never_completes block",
    ],
    ["5a", "pitch-create", "--capture", "field/5a_image_rows_shifted read"],
    ["picture", "pitch-create", "--capture", "scenes/viewer picture"],
    ["volume", "pitch-slices", "--capture", "scenes/viewer volume"],
    ["markup", "", "--capture", "scenes/viewer markup"],
    ["long", "zombie-memory", "--stall 1000", "scenes/long_run ends"],
    ["ffmpeg", "", "--capture --profile", "ffmpeg"],
    ["cut", "", "", "scenes/viewer picture"],
];

#[test]
fn the_page_works_in_chromium() {
    let sandbox = Sandbox::quirk("");
    for [name, bugs, options, words] in TRACES {
        let mut command: Vec<_> = words.split(' ').map(String::from).collect();
        match words {
            "ffmpeg" => command = real_program(words),
            _ => command[0] = program(&command[0]),
        }
        let run = sandbox.cltap(&format!("run -o {name}.cltap {options} --"));
        run.args(command).env("QUIRK", bugs).run().says(&format!("{name}.cltap"));
    }
    sandbox.shell("truncate -s -40 cut.cltap").run().exits(0);
    sandbox.cltap("export picture.cltap markup.cltap --format html -o report.html").run().exits(0);
    assert_eq!(sandbox.path("report.html").metadata().unwrap().permissions().mode() & 0o077, 0);

    let tests = repository().join("viewer/page/tests/all.js");
    let node = sandbox.command("node").args([tests]).env("SCENE", program("scenes/viewer"));
    node.start().finish_within(Duration::from_secs(600)).exits(0);
}
