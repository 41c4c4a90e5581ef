//! What a trace holds, as `dump` shows it.

use cltap_test_support::{MODES, Sandbox, Value, json, program};

fn nth<'a>(calls: &'a [Value], function: &str, position: usize) -> &'a Value {
    calls
        .iter()
        .filter(|call| call["function"] == function)
        .nth(position)
        .unwrap_or_else(|| panic!("no {function}"))
}

#[test]
fn every_sort_of_argument_is_decoded_in_every_mode() {
    for mode in MODES {
        let sandbox = Sandbox::pocl();
        let ran = sandbox.trace(&format!("--via {mode}"), &[&program("scenes/arguments")]).exits(0);
        let (calls, mapped_pitch) =
            (sandbox.calls("t.cltap"), ran.stdout.trim().parse::<u64>().unwrap());
        for (function, position, pointer, expected) in [
            (
                "clCreateContext",
                0,
                "/args/properties",
                json!({"CL_CONTEXT_PLATFORM": "platform#1"}),
            ),
            ("clCreateImage", 0, "/args/flags", json!("CL_MEM_READ_WRITE|CL_MEM_COPY_HOST_PTR")),
            ("clCreateImage", 0, "/args/image_format/image_channel_order", json!("CL_RGBA")),
            ("clCreateImage", 0, "/args/image_desc/image_row_pitch", json!(160)),
            ("clCreateImage", 0, "/returned", json!("mem#1")),
            ("clEnqueueWriteImage", 0, "/args/input_row_pitch", json!(128)),
            ("clEnqueueReadImage", 0, "/args/row_pitch", json!(144)),
            ("clEnqueueMapImage", 0, "/args/image_row_pitch", json!(mapped_pitch)),
            ("clGetImageInfo", 0, "/args/param_value", json!(30)),
            ("clBuildProgram", 0, "/args/options", json!("-DTWO=2")),
            ("clSetKernelArg", 0, "/args/arg_value", json!("mem#2")),
            ("clSetKernelArg", 3, "/args/arg_value", json!("0x5000 (not read)")),
            ("clSetKernelArg", 3, "/result", json!("CL_INVALID_ARG_INDEX")),
            ("clSetKernelArgSVMPointer", 0, "/args/arg_value", json!("svm#1+0x100")),
            ("clEnqueueNDRangeKernel", 0, "/kernel_name", json!("scale")),
            ("clEnqueueNDRangeKernel", 0, "/args/global_work_size", json!([16, 2])),
            ("clEnqueueNDRangeKernel", 0, "/args/event_wait_list", json!(["event#1"])),
            ("clEnqueueNDRangeKernel", 0, "/args/event", json!("event#2")),
            ("clGetEventInfo", 0, "/args/param_value", json!("CL_QUEUED")),
            ("clWaitForEvents", 0, "/observed", json!(["event#2 is CL_COMPLETE"])),
            ("event_notify", 0, "/args/event_command_status", json!("CL_COMPLETE")),
            ("clCommandCopyBufferKHR", 0, "/args/dst_offset", json!(8)),
            ("clFinalizeCommandBufferKHR", 0, "/args/command_buffer", json!("command_buffer#1")),
        ] {
            let call = nth(&calls, function, position);
            assert_eq!(call.pointer(pointer), Some(&expected), "{mode}: {call}");
        }
        assert!(calls.iter().zip(1..).all(|(call, seq)| call["seq"] == seq && call["repeat"] == 1));
    }
}

#[test]
fn text_names_things_filters_and_stays_text() {
    let sandbox = Sandbox::pocl().env("POCL_KERNEL_CACHE", 0);
    sandbox.trace("", &[&program("scenes/arguments")]).exits(0);
    let dump = |options: &str| sandbox.cltap(&format!("dump t.cltap {options}")).run().exits(0);
    (dump("")
        .never_says("\x1b")
        .says("/scenes/arguments (pid ")
        .says("device#1 is ")
        .says(", driver "))
    .says("build log of program#1 for device#1:")
    .says("clSetKernelArg(kernel#1<scale>, arg_index=1, arg_size=4, arg_value=-7) = CL_SUCCESS <")
    .says("arg_value=0x3fc00000 (1.5f)")
    .says(" at kernels (arguments.c:");
    let names = |options: &str| -> Vec<Value> {
        sandbox
            .calls(&format!("t.cltap {options}"))
            .iter()
            .map(|call| call["function"].clone())
            .collect()
    };
    assert_eq!(
        names("--object mem#2"),
        ["clCreateBuffer", "clSetKernelArg", "clEnqueueNDRangeKernel"]
    );
    assert_eq!(names("--function clEnq*Image --thread 1").len(), 3);
    assert_eq!(names("--range 2..3"), ["clGetDeviceIDs", "clCreateContext"]);
    assert_eq!(names("--failed"), ["clSetKernelArg"]);
    assert!(names("--thread 9").is_empty());
    sandbox
        .cltap("dump t.cltap --function clFinnish")
        .run()
        .exits(2)
        .says(r#"did you mean "clFinish""#);
}

#[test]
fn dump_is_quiet_on_a_closed_pipe() {
    let sandbox = Sandbox::pocl();
    sandbox.trace("", &[&program("scenes/survive"), "many"]).exits(0);
    let ran =
        sandbox.shell(r#"{ "$CLTAP" dump t.cltap; echo "status $?" >&2; } | head -n 1"#).run();
    assert_eq!((ran.stdout.lines().count(), ran.stderr.as_str()), (1, "status 0\n"));
}

#[test]
fn surfaces_and_driver_messages_are_kept() {
    let sandbox = Sandbox::quirk("stale-address,notify-message");
    sandbox.trace("", &[&program("field/1b_surface_address_reused")]).exits(1);
    let calls = sandbox.calls("t.cltap");
    let [first, second] =
        [0, 1].map(|position| nth(&calls, "clCreateFromDX9MediaSurfaceKHR", position));
    assert_eq!(
        (&first["args"]["adapter_type"], &first["args"]["plane"]),
        (&json!("CL_ADAPTER_D3D9EX_KHR"), &json!(0))
    );
    assert!(first["args"]["surface_info"]["shared_handle"].as_str().unwrap().starts_with("0x"));
    assert_eq!(
        first["args"]["surface_info"]["resource"],
        second["args"]["surface_info"]["resource"]
    );
    assert_eq!(second["result"], "CL_INVALID_D3D9_RESOURCE_AMD");

    sandbox.trace("", &[&program("legal/context_notify_callback")]).exits(0);
    assert!(nth(&sandbox.calls("t.cltap"), "context_notify", 0)["args"]["errinfo"].is_string());
}

#[test]
fn an_unknown_extension_function_passes_through_and_its_lookup_is_noted() {
    let sandbox = Sandbox::quirk("");
    sandbox.trace("", &[&program("scenes/unknown_function")]).exits(0).says("42");
    sandbox.cltap("dump t.cltap").run().says("clAddQUIRK").says("unknown to cltap");
}
