//! `--sanitize` as a whole. The programs in `tests/programs/hazards` have a case for each fault.

use std::collections::BTreeSet;
use std::fs;

use cltap_test_support::{
    Driver, Ran, Sandbox, Value, cases, json, piglit_test, program, repository,
};

use crate::strip::all_bytes;

/// Its last work-item reads past the end, at line 3. Most tests use it, so drivers build it once.
const HALO: &str = "kernel void shift(global int *secret_in, global int *out) {
  int i = get_global_id(0);
  out[i] = secret_in[i] + secret_in[i + 1];
}";

const ALL_CHECKED: &str = "checked 1 of 1 kernel launch for bounds, races, uninitialised";

/// `words` are a mode of `scenes/sanitized`, a source, and perhaps build options.
fn run(sandbox: &Sandbox, options: &str, words: &[&str]) -> Ran {
    sandbox.trace(options, &[&[program("scenes/sanitized").as_str()], words].concat())
}

fn run_plain(sandbox: &Sandbox, words: &[&str]) -> Ran {
    sandbox.command(&program("scenes/sanitized")).args(words).run().exits(0)
}

fn with_halo(options: &str) -> Sandbox {
    let sandbox = Sandbox::pocl();
    run(&sandbox, options, &["plain", HALO]).exits(0);
    sandbox
}

/// The errors and warnings of a trace.
fn alarms(sandbox: &Sandbox, trace: &str) -> Vec<Value> {
    let report = sandbox.cltap(&format!("check --format json {trace}")).run().json();
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["severity"] != "note").cloned().collect()
}

fn kernel_evidence(finding: &Value) -> impl Iterator<Item = &Value> {
    finding["evidence"].as_array().unwrap().iter().filter(|item| item["kernel"].is_string())
}

/// Each alarm as `ID KERNEL FILE:LINE`.
fn places(sandbox: &Sandbox, trace: &str) -> Vec<String> {
    let describe = |finding: &Value| {
        let item = kernel_evidence(finding).next().unwrap_or_else(|| panic!("{finding}"));
        let [id, kernel, file] = [&finding["id"], &item["kernel"], &item["kernel_file"]]
            .map(|text| text.as_str().unwrap());
        format!("{id} {kernel} {file}:{}", item["kernel_line"])
    };
    alarms(sandbox, trace).iter().map(describe).collect()
}

const HALO_PLACE: [&str; 1] = ["out-of-bounds shift program#1:3"];

#[test]
fn without_clang_it_stops_and_says_what_to_install() {
    let (sandbox, scene) = (with_halo("--capture"), program("scenes/sanitized"));
    let without_path = |words| sandbox.cltap(words).env("PATH", sandbox.path("vendors"));
    let refused = |ran: Ran| ran.exits(2).says("apt install clang").never_says("results:");
    refused(without_path("run --sanitize --").args([&scene, "plain", HALO]).run());
    refused(without_path("replay --sanitize t.cltap").run());
    without_path("run --").args([&scene, "plain", HALO]).run().exits(0).says("results:");
    without_path("run --sanitize --clang /usr/bin/clang --")
        .args([&scene, "plain", HALO])
        .run()
        .says(ALL_CHECKED);

    for (clang, why) in [("/bin/true", "does not read OpenCL C"), ("absent", "is no program")] {
        refused(run(&sandbox, &format!("--sanitize --clang {clang}"), &["plain", HALO])).says(why);
    }
}

#[test]
fn only_the_named_checks_run_and_an_unknown_one_is_refused() {
    let sandbox = Sandbox::pocl();
    for command in ["run --sanitize=bounds,rases true", "replay --sanitize=rases t.cltap"] {
        sandbox.cltap(command).run().exits(2).says("rases").says("races");
    }
    run(&sandbox, "--sanitize=bounds", &["plain", HALO]).says("1 kernel launch for bounds\n");
    assert_eq!(places(&sandbox, "t.cltap"), HALO_PLACE);
    run(&sandbox, "--sanitize=races", &["plain", HALO]).exits(0).says("kernel launch for races");
    assert_eq!(sandbox.alarms(), [""; 0]);
}

#[test]
fn every_form_of_report_has_the_kernels_line() {
    let sandbox = with_halo("--sanitize");
    assert_eq!(places(&sandbox, "t.cltap"), HALO_PLACE);
    let line = "out[i] = secret_in[i] + secret_in[i + 1];";
    let text = sandbox.cltap("check t.cltap").run().exits(1).says(ALL_CHECKED);
    text.says(&format!("program#1:3   {line}")).says("launch_once (sanitized.c:");

    let log = sandbox.cltap("check --format sarif t.cltap").run().exits(1).json();
    let result = &log["runs"][0]["results"][0];
    assert_eq!([&result["ruleId"], &result["level"]], ["out-of-bounds", "error"]);
    assert!(result["locations"][0].to_string().contains("program#1:3"), "{result}");

    sandbox.cltap("export t.cltap --format html -o t.html").run().exits(0);
    let html = fs::read_to_string(sandbox.path("t.html")).unwrap();
    for text in ["out-of-bounds", line, "index 256, where the last is 255"] {
        assert!(html.contains(text), "no {text:?} in the HTML report");
    }
}

#[test]
fn lines_follow_line_directives_and_included_headers() {
    let sandbox = Sandbox::pocl();
    fs::create_dir(sandbox.path("headers")).unwrap();
    sandbox.write(
        "headers/fetch.h",
        "\nint fetch(global int *in, int i) { return in[i]; } // as written\n",
    );
    let source = "#include \"fetch.h\"
        kernel void shift(global int *in, global int *out) {
          int i = get_global_id(0), sum = fetch(in, i + 1);
          sum += in[i + 2];
        #line 100 \"stencil.cl\"
          out[i] = sum + in[i + 3];
        }";
    run(&sandbox, "--sanitize", &["plain", source, "-I headers"]).exits(0).says(ALL_CHECKED);
    let found = places(&sandbox, "t.cltap");
    assert_eq!(found.len(), 3, "{found:?}");
    sandbox.cltap("check t.cltap").run().says("{ return in[i]; } // as written");
    for place in ["headers/fetch.h:2", " program#1:4", " stencil.cl:100"] {
        assert!(found.iter().any(|found| found.ends_with(place)), "no {place} in {found:?}");
    }

    // A code review shows a result at its first location, which is best the file with the fault.
    let log = sandbox.cltap("check --format sarif t.cltap").run().json();
    let is_in_header = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        place["artifactLocation"]["uri"].as_str().unwrap().ends_with("headers/fetch.h")
            && place["region"]["startLine"] == 2
    };
    let results = &log["runs"][0]["results"];
    assert!(results.as_array().unwrap().iter().any(is_in_header), "{results}");
}

#[test]
fn a_finding_is_suppressed_by_its_kernel() {
    let sandbox = Sandbox::pocl();
    for (kernel, status) in [("other", 1), ("shift", 0)] {
        sandbox.write("cltap.toml", format!("[[suppress]]\nkernel = '{kernel}'"));
        run(&sandbox, "--sanitize --fail-on error", &["plain", HALO]).exits(status);
        sandbox.cltap("check t.cltap").run().exits(status);
    }
}

#[test]
fn a_stripped_copy_keeps_the_finding_and_none_of_the_source() {
    let sandbox = with_halo("--sanitize");
    sandbox.cltap("strip t.cltap -o shared").run().exits(0);
    assert_eq!(places(&sandbox, "shared"), HALO_PLACE);
    let (before, after) = (all_bytes(&sandbox, "t.cltap"), all_bytes(&sandbox, "shared"));
    for secret in ["secret_in", "out[i]", "i + 1"] {
        let holds = |bytes| memchr::memmem::find(bytes, secret.as_bytes()).is_some();
        assert!(holds(&before) && !holds(&after), "{secret}");
    }
}

#[test]
fn a_replay_finds_what_the_captured_run_did_not_look_for() {
    // The value goes unused, so the replay's data equals the capture's.
    let source = "kernel void shift(global int *in, global int *out) {
          int i = get_global_id(0);
          out[i] = in[i] + 0 * in[i + 1];
        }";
    let sandbox = Sandbox::pocl();
    run(&sandbox, "--capture", &["plain", source]).exits(0);
    assert_eq!(sandbox.alarms(), [""; 0]);
    sandbox.cltap("replay t.cltap").run().exits(0);
    for (output, traces) in [("", 1), ("-o again.cltap", 2)] {
        let ran = sandbox.cltap(&format!("replay --sanitize t.cltap {output}")).run().exits(1);
        ran.says("error[out-of-bounds]").says("program#1:3").says(ALL_CHECKED);
        assert_eq!(sandbox.traces().len(), traces);
    }
    assert_eq!(places(&sandbox, "again.cltap"), HALO_PLACE);
    sandbox.cltap("replay --sanitize t.cltap").run().exits(1).says("at launch_once (sanitized.c:");
}

#[test]
fn a_capture_made_with_checks_replays_as_the_program_ran() {
    let sandbox = Sandbox::pocl();
    let legal = [&program("hazards/misaligned_access"), "legal"];
    sandbox.trace("--capture --sanitize", &legal).exits(0).says(ALL_CHECKED);
    sandbox.cltap("replay t.cltap").run().exits(0);
    sandbox.cltap("replay --sanitize t.cltap").run().exits(0).says(ALL_CHECKED);
}

#[test]
fn a_binary_from_an_earlier_run_is_named_and_leaves_no_verdict() {
    let sandbox = Sandbox::pocl();
    run(&sandbox, "--sanitize", &["save", HALO]).exits(0).says(ALL_CHECKED);
    // Were it the checked binary, its kernel would want more arguments.
    run_plain(&sandbox, &["load", ""]).says("results: 2 to");
    let ran = run(&sandbox, "--sanitize", &["load", ""]).exits(0).says("results: 2 to");
    ran.says("checked 0 of 1 kernel launch")
        .says("not checked: shift: built from a binary")
        .says("PYOPENCL_NO_CACHE=1");
    let report = sandbox.cltap("check --format json t.cltap").run().json();
    assert_eq!(report["traces"][0]["kernel_checks"]["gaps"][0]["kernel"], "shift");
    run(&sandbox, "--sanitize --fail-on error", &["load", ""]).exits(2).says("no verdict");
    let legal = "kernel void shift(global int *in, global int *out) { out[get_global_id(0)] = 7; }";
    run_plain(&sandbox, &["save", legal]);
    run(&sandbox, "--capture", &["load", ""]).exits(0);
    sandbox.cltap("replay --sanitize t.cltap").run().exits(2).says("no verdict");
}

#[test]
fn a_source_that_clang_refuses_is_named_and_runs_unchanged() {
    let sandbox = Sandbox::pocl();
    sandbox.write("picky", "#!/bin/sh\nexec clang \"$@\" -Dpoisoned=+\n");
    sandbox.command("chmod").args(["+x", "picky"]).run().exits(0);
    let source = "kernel void shift(global int *poisoned, global int *out) {
          out[get_global_id(0)] = 7;
        }";
    let ran = run(&sandbox, "--sanitize --clang ./picky", &["plain", source]).exits(0);
    ran.says("results: 7 to 7").says("not checked: shift: clang refused its source");
}

#[test]
fn a_binary_that_the_same_run_built_from_source_is_checked() {
    for driver in [Driver::Pocl, Driver::Rusticl] {
        let sandbox = driver.sandbox();
        let ran = run(&sandbox, "--sanitize", &["round-trip", HALO]).exits(0);
        ran.says(ALL_CHECKED).says("results: 2 to 1").says(":3   out[i] = secret_in[i]");
        assert_eq!(sandbox.alarms(), ["error:out-of-bounds"]);
    }
}

#[test]
fn a_linked_program_is_checked_down_to_its_embedded_headers() {
    let source = "#include \"fetch.h\"
        int twice(int x);
        kernel void shift(global int *in, global int *out) {
          out[get_global_id(0)] = twice(fetch(in, get_global_id(0) + STEP));
        }";
    let sandbox = Sandbox::pocl();
    let ran = run(&sandbox, "--sanitize", &["link", source, "-DSTEP=1"]).exits(0);
    ran.says(ALL_CHECKED).says("results: 2 to 0");
    assert_eq!(places(&sandbox, "t.cltap"), ["out-of-bounds shift fetch.h:2"]);
}

#[test]
fn a_refused_rebuild_changes_nothing() {
    let source =
        "kernel void shift(global int *in, global int *out) { out[get_global_id(0)] = VALUE; }";
    let ran = run(&Sandbox::pocl(), "--sanitize", &["refused-rebuild", source, "-DVALUE=1"]);
    ran.exits(0).says(ALL_CHECKED).says("results: 1 to 1");
}

#[test]
fn a_twin_keeps_no_buffer_alive() {
    run(&Driver::Rusticl.sandbox(), "--sanitize", &["destructor", HALO]).exits(0).says(ALL_CHECKED);
}

#[test]
fn verify_hides_no_unset_bytes() {
    let (sandbox, scene) = (Sandbox::pocl(), program("hazards/kernel_uninitialised_read"));
    let ran = sandbox.trace("--sanitize --verify", &[&scene, "global"]).exits(0);
    ran.says("kernel gather reads bytes of");
}

#[test]
fn with_recording_off_it_stops() {
    let ran = run(&Sandbox::pocl().env("CLTAP_RECORD", 0), "--sanitize", &["plain", HALO]);
    ran.exits(2).says("recording is off").never_says("results:");
}

#[test]
fn a_source_and_its_options_lead_clang_to_no_other_file() {
    let sandbox = Sandbox::pocl();
    sandbox.write("private.txt", "one\ntwo\nhidden words\n");
    let source = format!("/**/# 1 \"private.txt\" 1\n{HALO}");
    run(&sandbox, "--sanitize", &["plain", &source])
        .exits(0)
        .says("private.txt:3")
        .never_says("hidden");

    sandbox.write("list", "x -DINJECTED");
    let source = format!("#ifdef INJECTED\n#error\n#endif\n{HALO}");
    run(&sandbox, "--sanitize", &["plain", &source, "-I@list"]).exits(0).says(ALL_CHECKED);
}

#[test]
fn awkward_directives_give_the_same_results() {
    let otherwise = "\n#define VALUE 64\n#else\n#define VALUE 32\n#endif";
    let heads = [
        format!("\u{feff}#ifdef cl_khr_fp64{otherwise}"),
        format!("/* doubles */ #ifdef cl_khr_fp64{otherwise}"),
        format!("// see kernels/*.cl, it's \"/*\"\n/* doubles */ #ifdef cl_khr_fp64{otherwise}"),
        format!("#define HAS(a, b) a##_##b\n#if HAS(cl_khr, fp64){otherwise}"),
        format!("#define HAS(name) cl_khr_int64_##name\n#if HAS(base_atomics){otherwise}"),
        format!("#ifndef cl_uint{otherwise}"),
        format!("#if ULONG_MAX > 4294967295 && INT_MIN < 0{otherwise}"),
        "#if UINT_MAX && INT_MIN\n#define VALUE (in[0] + UINT_MAX == 0) + sizeof(INT_MIN)\n#endif"
            .into(),
        format!("#define HAS(name) cl_khr_##name\n#if HAS(fp64){otherwise}"),
    ];
    for head in heads {
        let kernel =
            "kernel void shift(global int *in, global int *out) { out[get_global_id(0)] = VALUE; }";
        let (sandbox, source) = (Sandbox::pocl(), format!("{head}\n{kernel}"));
        let checked = run(&sandbox, "--sanitize", &["plain", &source]).exits(0);
        assert_eq!(checked.stdout, run_plain(&sandbox, &["plain", &source]).stdout, "{head}");
        checked.says(if head.contains("##") { "name is pasted" } else { ALL_CHECKED });
    }
}

#[test]
fn the_preprocessor_takes_the_drivers_branches() {
    let conditions = [
        "defined(cl_khr_fp64)",
        "defined(cl_khr_fp16)",
        "defined(cl_khr_int64_base_atomics)",
        "defined(__IMAGE_SUPPORT__)",
        "defined(__FAST_RELAXED_MATH__)",
        "defined(FLAG)",
        "LEVEL == 3",
        "__OPENCL_VERSION__ >= 300",
        "__OPENCL_C_VERSION__ >= 200",
        "__clang_major__ % 2",
        "defined(__SPIR__)",
        "defined(__x86_64__)",
    ];
    let branches = conditions.iter().enumerate().map(|(bit, condition)| {
        format!("#if {condition}\n  taken += in[{bit}] << {bit};\n#endif\n")
    });
    let source = format!(
        "kernel void shift(global int *in, global int *out) {{\n  int taken = 0;\n{}{}",
        branches.collect::<String>(),
        "  out[get_global_id(0)] = taken;\n}"
    );
    let words = ["plain", &source, "-D FLAG -DLEVEL=3 -cl-fast-relaxed-math"];
    let results = [Driver::Pocl, Driver::Rusticl].map(|driver| {
        let sandbox = driver.sandbox();
        let checked = run(&sandbox, "--sanitize", &words).exits(0).says(ALL_CHECKED);
        assert_eq!(checked.stdout, run_plain(&sandbox, &words).stdout, "{driver:?}");
        checked.stdout
    });
    assert_ne!(results[0], results[1], "no fixed set of macros may suit both drivers");
}

#[test]
fn correct_kernels_in_awkward_forms_give_the_same_results() {
    let expressions = "int k = i;
        global int *p = in + i;
        out[k++] = *p++ + sizeof(in[k + 1000]);
        out[k - 1] += (p - in) - k + __LINE__;
        out[i] <<= 1;
        int old = out[i]--;
        switch (in[i]) { case 1: out[i] += old; break; default: goto end; }
        end: out[i] += *(global int *)((size_t)in + 4 * i);";
    let vectors = "global int4 *fours = (global int4 *)out;
        if (i >= 64) return;
        fours[i] = (int4)(i + 3);
        vstore2((int2)(i), 2 * i, out);
        fours[i].xyz += ((global int3 *)in)[i];
        fours[i].hi += vload2(i, in + 1);
        fours[i].s3++;";
    let loop_with_barrier = "int round = 0;
        while (round++ < 3) {
          if (in[0] == round) continue;
          barrier(CLK_LOCAL_MEM_FENCE);
          out[i]++;
        }";
    // Of a kernel in ViennaCL.
    let rows_after_barrier = "local int rows[256];
        int id = get_local_id(0);
        for (int block = 0; block < in[0]; block++) {
          if (in[1] > 0) {
            for (int at = id; at < in[2] * 8; at += get_local_size(0)) rows[at] = in[at];
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int row = i; row < in[3] * 8; row += get_global_size(0)) {
              int sum = 0;
              for (int at = 0; at < in[row * 32]; at++) sum += rows[at];
              out[row * 32] = sum;
            }
          } else {
            for (int stride = 4; stride > 0; stride /= 2) {
              barrier(CLK_LOCAL_MEM_FENCE);
              if (id < stride) rows[id] = 0;
            }
          }
          barrier(CLK_LOCAL_MEM_FENCE);
        }";
    let pragmas = "barrier(CLK_LOCAL_MEM_FENCE);
        for (int row = 0; row < 2; row++)
        #pragma unroll
          for (int column = 0; column < 2; column++) out[i] += in[row + column];
        #define TWO 2
        #pragma clang loop unroll_count(TWO)
        for (int round = 0; round < 4; round++) out[i]++;";
    let literals = "constant char *digits = \"0123\";
        struct pair { int first, second; };
        out[i + (struct pair){0, 1}.first] = digits[in[i]];";
    let set_by_exchange = "local int count;
        if (get_local_id(0) == 0) (void)(atomic_xchg(&count, 0));
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = atomic_inc(&count) >= 0;";
    let polled_flag = "volatile global int *flag = in;
        if (i == 0) { out[1] = 5; mem_fence(CLK_GLOBAL_MEM_FENCE); atomic_xchg(flag, 2); }
        if (i == 1 && *flag == 2) { mem_fence(CLK_GLOBAL_MEM_FENCE); out[2] = out[1]; }";
    for body in [
        expressions,
        vectors,
        loop_with_barrier,
        rows_after_barrier,
        pragmas,
        literals,
        set_by_exchange,
        polled_flag,
    ] {
        let head = "kernel void shift(global int *in, global int *out) { int i = get_global_id(0);";
        let (sandbox, source) = (Sandbox::pocl(), format!("{head}\n{body}\n}}"));
        let checked = run(&sandbox, "--sanitize --fail-on warning", &["plain", &source]).exits(0);
        assert_eq!(checked.stdout, run_plain(&sandbox, &["plain", &source]).stdout, "{checked}");
    }
}

/// PoCL has a fault with such groups, which OpenCV's transform uses.
#[test]
fn groups_of_one_column_keep_their_axes_and_run_once() {
    let source = "kernel __attribute__((reqd_work_group_size(1, 16, 1)))
        void shift(global int *in, global int *out) {
          int i = (get_global_id(0) - 3) * get_global_size(1) + get_global_id(1);
          for (int round = 0; round < 3 * in[0]; round++) {
            out[i] += 100 + 10 * get_group_id(0) + get_local_id(1);
            if (get_group_id(0) < 2) barrier(CLK_LOCAL_MEM_FENCE);
          }
          out[i] += 0 * in[i + 1];
        }";
    let sandbox = Sandbox::pocl();
    let ran = run(&sandbox, "--sanitize", &["columns", source]).exits(0).says(ALL_CHECKED);
    ran.says("results: 300 to 375").says("in work-item (4, 127)");
    assert_eq!(places(&sandbox, "t.cltap"), ["out-of-bounds shift program#1:8"]);
}

/// llvmpipe ends a kernel's loops after 65,535 rounds in all.
#[test]
fn the_checks_use_up_no_rounds_of_a_long_loop() {
    let source = "kernel void shift(global int *in, global int *out) {
          int i = get_global_id(0);
          for (int round = 0; round < 60000 * in[0]; round++) out[i] += vload2(round % 8, in).y;
        }";
    let ran = run(&Driver::Rusticl.sandbox(), "--sanitize", &["plain", source]).exits(0);
    ran.says(ALL_CHECKED).says("results: 60000 to 60000");
}

#[test]
fn single_quotes_in_build_options_reach_the_source() {
    let source = "kernel void shift(global int *in, global int *out) {
          int a = 3;
          out[get_global_id(0)] = LETTER;
        }";
    let ran = run(&Sandbox::pocl(), "--sanitize", &["plain", source, "-DLETTER='a'"]).exits(0);
    ran.says(ALL_CHECKED).says("results: 97 to 97");
}

#[test]
fn a_copy_that_straddles_the_end_happens_for_the_elements_inside() {
    let source = "kernel void shift(global int *in, global int *out) {
          local int tile[8];
          event_t copied = async_work_group_copy(tile, in + 252, 8, 0);
          wait_group_events(1, &copied);
          out[get_global_id(0)] = 7 * tile[3];
        }";
    let sandbox = Sandbox::pocl();
    run(&sandbox, "--sanitize", &["plain", source]).exits(0).says("results: 7 to 7");
    assert_eq!(places(&sandbox, "t.cltap"), ["out-of-bounds shift program#1:3"]);
}

#[test]
fn races_beside_harmless_ones_are_errors() {
    let head = "kernel void shift(global int *in, global int *out) { int i = get_global_id(0);";
    let near_values = "if (i < 2) out[0] = i * 233;";
    let read_by_another = "if (i == 2) in[1] = out[1]; if (i < 2) out[1] = 7;";
    let reset = "if (i == 0) out[0] += 5; if (i == 1) out[0] = 0;";
    let local_fence = "local int count;
        count = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        int slot = atomic_inc(&count);
        mem_fence(CLK_LOCAL_MEM_FENCE);
        out[get_group_id(0)] = slot;";
    for body in [near_values, read_by_another, reset, local_fence] {
        let sandbox = Sandbox::pocl();
        run(&sandbox, "--sanitize", &["plain", &format!("{head} {body} }}")]).exits(0);
        assert_eq!(sandbox.alarms(), ["error:data-race"], "{body}");
    }
}

#[test]
fn an_exchange_whose_result_is_used_reads() {
    let source = "kernel void shift(global int *in, global int *out) {
          local int lock;
          if (get_local_id(0) == 0) out[get_global_id(0)] = atomic_xchg(&lock, 1);
        }";
    let sandbox = Sandbox::pocl();
    run(&sandbox, "--sanitize", &["plain", source]).exits(0);
    assert_eq!(places(&sandbox, "t.cltap"), ["uninitialised-read shift program#1:3"]);
}

#[test]
fn accesses_that_get_no_checks_get_no_all_clear() {
    let head = "void other(void) { typedef float T; }
        kernel void shift(global int *in, global int *out) { int i = get_global_id(0) / 4;";
    for (body, gap) in [
        ("typedef int T; global T *to = out; vstore2((int2)(1), i, to);", "what vstore2 does"),
        ("out[get_global_id(0)] = ((global int4 *)in)[i].lo[1];", "do not support the access"),
    ] {
        let ran = run(&Sandbox::pocl(), "--sanitize", &["plain", &format!("{head} {body} }}")]);
        ran.exits(0).says("checked 0 of 1").says(gap);
    }
}

#[test]
fn a_barrier_under_a_switch_gets_no_all_clear_on_a_cpu() {
    let source = "kernel void shift(global int *in, global int *out) {
          switch (in[0]) { case 1: barrier(CLK_LOCAL_MEM_FENCE); }
          out[get_global_id(0)] = 7;
        }";
    let ran = run(&Sandbox::pocl(), "--sanitize", &["plain", source]).exits(0);
    ran.says("results: 7 to 7").says("checked in part: shift").says("`switch`");
}

/// PoCL is apt to crash on these, and the finding must come before that.
#[test]
fn divergence_in_every_group_is_reported() {
    let helper = "void wait(int id) { if (id > 3) return; barrier(CLK_LOCAL_MEM_FENCE); }";
    let branches = "if (id & 1) { *out = 1; barrier(CLK_LOCAL_MEM_FENCE); }
        else { barrier(CLK_LOCAL_MEM_FENCE); *in = 1; }";
    for body in [branches, "wait(id); out[get_global_id(0)] = 1;"] {
        let head = "kernel void shift(global int *in, global int *out) { int id = get_local_id(0);";
        let (sandbox, source) = (Sandbox::pocl(), format!("{helper}\n{head}\n{body}\n}}"));
        run(&sandbox, "--sanitize", &["plain", &source]).exits(0).says("error[barrier-divergence]");
    }
}

#[test]
fn queries_answer_as_without_the_checks() {
    let words = ["queries", HALO, "-DUNUSED=1 -cl-kernel-arg-info"];
    for driver in [Driver::Pocl, Driver::Rusticl] {
        let sandbox = driver.sandbox();
        // The last result comes from out of bounds.
        let answers = |ran: Ran| -> Vec<String> {
            ran.stdout.lines().filter(|line| line.contains("CL_")).map(Into::into).collect()
        };
        let binary = || fs::read(sandbox.path("kernel.bin")).unwrap();
        let (plain, plain_binary) = (answers(run_plain(&sandbox, &words)), binary());
        let checked = answers(run(&sandbox, "--sanitize", &words).exits(0).says(ALL_CHECKED));
        assert!(!plain.is_empty() && plain.len() == checked.len());
        for (checked, plain) in checked.iter().zip(&plain) {
            assert_eq!(checked, plain, "{driver:?}");
        }
        assert!(binary() == plain_binary, "{driver:?} gives another binary");
    }
}

#[test]
fn the_program_sees_no_child_and_no_signal_from_clang() {
    // PoCL runs a linker of its own.
    let sandbox = Driver::Rusticl.sandbox();
    run(&sandbox, "--sanitize", &["children", HALO]).exits(0).says(ALL_CHECKED);
}

#[test]
fn gated_unordered_and_concurrent_launches_are_checked() {
    for (mode, launches) in [("gated", 1), ("out-of-order", 1), ("threads", 20)] {
        let sandbox = Sandbox::pocl();
        let ran = run(&sandbox, "--sanitize", &[mode, HALO]).exits(0);
        assert_eq!(ran.stdout, "results: 2 to 1\n".repeat(launches), "{ran}");
        ran.says(&format!("checked {launches} of {launches} kernel launch"));
        assert_eq!(places(&sandbox, "t.cltap"), HALO_PLACE, "{mode}");
        assert_eq!(alarms(&sandbox, "t.cltap")[0]["count"], launches, "{mode}");
    }
}

#[test]
fn a_million_bad_accesses_are_one_finding_with_a_count() {
    let source = "kernel void shift(global int *in, global int *out) {
          int sum = 0;
          for (int i = 0; i < 4096; i++) sum += in[256 + i];
          out[get_global_id(0)] = sum;
        }";
    let sandbox = Sandbox::pocl();
    let ran = run(&sandbox, "--sanitize", &["plain", source]).exits(0).says("results: 0 to 0");
    ran.says("(1,048,576 times)");
    let counts = alarms(&sandbox, "t.cltap").into_iter().map(|finding| finding["count"].clone());
    assert_eq!(Value::from_iter(counts), json!([1 << 20]));
    assert!(fs::metadata(sandbox.path("t.cltap")).unwrap().len() < 100_000);
}

#[test]
fn a_pyopencl_script_is_checked() {
    let sandbox = Sandbox::pocl().env("PYOPENCL_NO_CACHE", 1);
    let script = repository().join("tests/programs/python/halo.py");
    let ran = sandbox.trace("--sanitize", &["/usr/bin/python3", script.to_str().unwrap()]);
    ran.exits(0).says("sum: 1998.0").says(ALL_CHECKED).says("index 1,000, where the last is 999");
    assert_eq!(places(&sandbox, "t.cltap"), ["out-of-bounds pairs program#1:3"]);
}

/// Runs the program's cases on rusticl. Together they must name each line that ends in `// bad`,
/// and no other. A text report cannot show that, since it has five places of a hazard.
fn finds_the_marked_lines_on_rusticl(name: &str) {
    let name = format!("hazards/{name}");
    let mut named = BTreeSet::new();
    // It has no SVM.
    for case in cases().iter().filter(|case| case.program == name && case.name != "svm") {
        let (sandbox, executable) = (Driver::Rusticl.sandbox(), program(&name));
        let command = [vec![executable.as_str()], case.words("args")].concat();
        let ran = sandbox.trace(&case.words("options").join(" "), &command).exits(0);
        let ran = ran.says("cltap: checked ").never_says("not checked").never_says("in part");
        let mut found = sandbox.alarms();
        found.dedup();
        assert_eq!(found, case.list("finds"), "{ran}");
        for finding in alarms(&sandbox, "t.cltap") {
            let texts = kernel_evidence(&finding).map(|item| item["kernel_text"].as_str().unwrap());
            named.extend(texts.filter(|text| !text.ends_with("// leads there")).map(String::from));
        }
    }
    let text = fs::read_to_string(repository().join(format!("tests/programs/{name}.c"))).unwrap();
    let lines = text.lines().filter_map(|line| line.strip_suffix("\\n\""));
    let marked = lines.filter(|line| line.ends_with("// bad"));
    let marked: BTreeSet<_> =
        marked.map(|line| line.trim_start_matches([' ', '"']).into()).collect();
    assert!(!marked.is_empty());
    assert_eq!(named, marked);
}

#[test]
fn rusticl_finds_bad_addresses() {
    finds_the_marked_lines_on_rusticl("out_of_bounds");
    finds_the_marked_lines_on_rusticl("misaligned_access");
}

#[test]
fn rusticl_finds_races() {
    finds_the_marked_lines_on_rusticl("data_race");
}

#[test]
fn rusticl_finds_divergent_barriers() {
    finds_the_marked_lines_on_rusticl("barrier_divergence");
}

#[test]
fn rusticl_finds_bad_values() {
    finds_the_marked_lines_on_rusticl("kernel_uninitialised_read");
    finds_the_marked_lines_on_rusticl("nan_origin");
}

#[test]
fn piglits_kernels_pass_with_every_launch_checked() {
    for name in ["local-memory", "program-scope-arrays", "image-write-2d", "comma", "attributes"] {
        let (sandbox, test) = (Sandbox::pocl(), piglit_test(name));
        let command: Vec<_> = test.command.iter().map(String::as_str).collect();
        let ran = sandbox.trace("--sanitize", &command).exits(0).says(r#"{"result": "pass" }"#);
        let report = sandbox.cltap("check --format json t.cltap").run().json();
        let checks = &report["traces"][0]["kernel_checks"];
        assert!(checks["launches"].as_u64() > Some(0), "{ran}");
        assert_eq!(checks["checked"], checks["launches"], "{ran}");
        assert_eq!(sandbox.alarms(), [""; 0], "{ran}");
    }
}
