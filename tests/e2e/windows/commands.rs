//! Every other command, and traces that cross between the systems.

use std::io::{Read, Write};
use std::net::TcpStream;

use cltap_test_support::{Job, Sandbox, Value, program, windows_loader, windows_program};

const EQUAL: &str = "all equal to the recording";

#[test]
fn a_capture_from_either_system_reads_and_replays_on_the_other() {
    let sandbox = Sandbox::wine("");
    sandbox
        .trace("--capture --profile --stacks", &[&windows_program("replay/pipeline"), "3", "image"])
        .exits(0);
    let from_linux =
        format!("run --capture -o linux.cltap -- {} 3 image", program("replay/pipeline"));
    sandbox.cltap(&from_linux).run().exits(0);
    for trace in ["t.cltap", "linux.cltap"] {
        // Only the system that has the program can name its source lines.
        let calls = |cltap: fn(&Sandbox, &str) -> Job| {
            let dump =
                cltap(&sandbox, &format!("dump --format jsonl {trace}")).run().exits(0).stdout;
            let parts =
                |call: Value| ["function", "args", "result", "end_ns"].map(|key| call[key].clone());
            dump.lines().map(|line| parts(serde_json::from_str(line).unwrap())).collect::<Vec<_>>()
        };
        assert!(
            calls(Sandbox::cltap).len() > 30 && calls(Sandbox::cltap) == calls(Sandbox::cltap_exe)
        );
        let stats = format!("stats --format json {trace}");
        assert_eq!(sandbox.cltap_exe(&stats).run().json(), sandbox.cltap(&stats).run().json());
        for cltap in [Sandbox::cltap, Sandbox::cltap_exe] {
            cltap(&sandbox, &format!("replay {trace}"))
                .run()
                .exits(0)
                .says(EQUAL)
                .says(", and compared ");
        }
    }
}

#[test]
fn a_garbled_image_goes_to_a_c_file_and_a_workaround() {
    let sandbox = Sandbox::wine("pitch-create");
    let pipeline = windows_program("replay/pipeline");
    sandbox.trace("--capture", &[&pipeline, "3", "image"]).says("error[pitch-mismatch]");
    let exe = |words: &str| sandbox.cltap_exe(words).run();
    exe("check t.cltap").exits(1).says("pitch-safe-copy");
    exe("reduce t.cltap --hazard pitch-mismatch -o small.cltap").exits(0);
    exe("replay t.cltap --fix pitch-safe-copy -o fixed.cltap").exits(1);
    exe("diff t.cltap fixed.cltap").exits(1).says("clEnqueueReadImage");
    exe("export small.cltap --format c -o case").exits(0);
    let build = format!(
        "cd case && x86_64-w64-mingw32-gcc -Wall -Werror -static -idirafter /usr/include *.c {} -lpthread",
        windows_loader()
    );
    sandbox.shell(&build).run().exits(0);
    sandbox.shell("cd case && wine a.exe").run().exits(1).says("FAIL");
    sandbox.shell("cd case && QUIRK= wine a.exe").run().exits(0).says("PASS");
    let search = sandbox.cltap_exe("try-fixes --check").args(["exit %CLTAP_STATUS%", "--"]);
    let field_report = windows_program("field/5a_image_rows_shifted");
    search
        .args([&field_report, "read", "100", "50", "rgba8"])
        .run()
        .exits(0)
        .says("--fix pitch-safe-copy");
}

#[test]
fn the_other_commands_work() {
    let sandbox = Sandbox::wine("");
    let hand =
        sandbox.cltap_exe("env -o it's.cltap").run().exits(0).says("$env:OPENCL_LAYERS = 'C:");
    hand.says("it''s.cltap'").never_says("PRELOAD");
    sandbox.trace("--capture --verify", &[&windows_program("replay/pipeline"), "1"]).exits(0);
    for (words, output) in [
        ("export t.cltap --format perfetto -o t.pftrace", "t.pftrace"),
        ("export t.cltap --format html -o t.html", "t.html"),
        ("strip t.cltap -o stripped.cltap", "stripped.cltap"),
        ("replay t.cltap --until 40 --save mem#1=mem.npy", "mem.npy"),
    ] {
        // The second run replaces the first one's file.
        (0..2).for_each(|_| _ = sandbox.cltap_exe(words).run().exits(0));
        assert!(sandbox.path(output).metadata().unwrap().len() > 100, "{words}");
    }
    sandbox.cltap_exe("extract t.cltap -o parts").run().exits(0);
    assert_ne!(sandbox.path("parts").read_dir().unwrap().count(), 0);
    sandbox.cltap_exe("pack stripped.cltap").run().exits(0);
    sandbox.cltap_exe("explain leak").run().exits(0).says("call site");
    sandbox.cltap_exe("check .").run().exits(2).says("it is a folder");

    let mut view = sandbox.cltap_exe("view t.cltap --no-open").start();
    let address = view.await_text("serving").stdout;
    let (host, path) = address.trim().strip_prefix("http://").unwrap().split_once('/').unwrap();
    let (mut server, mut answer) = (TcpStream::connect(host).unwrap(), String::new());
    write!(server, "GET /{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
    server.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200") && answer.contains("<title>"), "{answer}");
}

#[test]
fn a_driver_that_only_a_display_device_names_is_found() {
    let sandbox = Sandbox::wine_alone("");
    let reg = |args: &[&str]| sandbox.windows("reg").args(args).args(["/f"]).run().exits(0);
    let device =
        r"HKLM\SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}\0000";
    reg(&["delete", r"HKLM\SOFTWARE\Khronos"]);
    reg(&["add", device, "/v", "OpenCLDriverName", "/t", "REG_MULTI_SZ", "/d", r"C:\absent.dll"]);
    let doctor = sandbox.cltap_exe("doctor").run();
    reg(&["delete", device, "/v", "OpenCLDriverName"]);
    doctor.exits(0).says(r"C:\absent.dll").says("cannot be loaded");
}

#[test]
fn doctor_finds_the_registered_driver_and_its_bug() {
    let report =
        Sandbox::wine("pitch-create").cltap_exe("doctor --format json").run().exits(0).json();
    assert_eq!(report["drivers"][0]["library"], r"C:\quirk.dll");
    let probes = report["drivers"][0]["platforms"][0]["devices"][0]["probes"].as_array().unwrap();
    let bugs: Vec<_> = probes.iter().filter(|probe| probe["result"] == "bug").collect();
    assert!(bugs.len() == 1 && bugs[0]["hazard"] == "pitch-mismatch", "{report}");
    assert!(
        report["attach"][0]["mode"] == "auto" && report["attach"][0]["works"] == true,
        "{report}"
    );
}
