//! Legal programs that no installed driver runs the same way each time, and their faulty twins.

use cltap_api::cl::*;
use cltap_hazards::{Checker, Severity};
use cltap_test_support::Script;

const SIZE: u64 = 64;

fn finds(script: &Script, id: &str) -> bool {
    let report = Checker::new(script.trace(), &[]).unwrap().finish(|_| {});
    assert!(report.error.is_none());
    report.findings.iter().any(|finding| finding.id == id)
}

fn buffer(script: &mut Script, flags: u64) -> u64 {
    script.call("clCreateBuffer", &[("flags", flags), ("size", SIZE)])
}

fn read(script: &mut Script, queue: u64, buffer: u64) {
    let args = [("buffer", buffer), ("size", SIZE), ("ptr", 0x7000_0000)];
    script.enqueue("clEnqueueReadBuffer", queue, &[], &args);
}

/// A command buffer for these queues that fills `buffer`.
fn filler(script: &mut Script, queues: &[u64], buffer: u64) -> u64 {
    let list = [("num_queues", queues.len() as u64), ("queues", script.array(queues))];
    let commands = script.call("clCreateCommandBufferKHR", &list);
    let fill = [("command_buffer", commands), ("buffer", buffer), ("size", SIZE)];
    script.call("clCommandFillBufferKHR", &fill);
    commands
}

#[test]
fn a_remapped_command_buffer_writes_what_its_source_does() {
    for is_enqueued in [true, false] {
        let mut script = Script::default();
        let (first, second, data) =
            (script.queue(false), script.queue(false), buffer(&mut script, 0));
        let source = filler(&mut script, &[first], data);
        let remap =
            [("command_buffer", source), ("num_queues", 1), ("queues", script.array(&[second]))];
        let remapped = script.call("clRemapCommandBufferKHR", &remap);
        if is_enqueued {
            script.call("clEnqueueCommandBufferKHR", &[("command_buffer", remapped)]);
        }
        read(&mut script, second, data);
        assert_eq!(finds(&script, "uninitialised-read"), !is_enqueued);
        assert!(!finds(&script, "unordered-access"));
    }
}

#[test]
fn a_command_buffer_is_ordered_on_each_of_its_queues() {
    for count in [1, 2] {
        let mut script = Script::default();
        let (queues, data) = ([script.queue(false), script.queue(false)], buffer(&mut script, 0));
        let commands = filler(&mut script, &queues[..count], data);
        script.call("clEnqueueCommandBufferKHR", &[("command_buffer", commands)]);
        read(&mut script, queues[1], data);
        assert_eq!(finds(&script, "unordered-access"), count == 1);
    }
}

#[test]
fn a_blocking_free_waits_for_the_commands_that_use_the_memory() {
    for frees_source in [true, false] {
        let mut script = Script::default();
        let queue = script.queue(false);
        let [source, target, unused] =
            [(); 3].map(|()| script.call("clHostMemAllocINTEL", &[("size", SIZE)]));
        let copy = [("dst_ptr", target), ("src_ptr", source), ("size", SIZE)];
        script.enqueue("clEnqueueMemcpyINTEL", queue, &[], &copy);
        script
            .call("clMemBlockingFreeINTEL", &[("ptr", if frees_source { source } else { unused })]);
        script.call("clMemFreeINTEL", &[("ptr", target)]);
        assert_eq!(finds(&script, "freed-in-flight"), !frees_source);
    }
}

#[test]
fn a_sub_buffer_with_flags_for_the_host_is_as_read_only_as_its_parent() {
    for access in [CL_MEM_READ_ONLY, CL_MEM_READ_WRITE] {
        let mut script = Script::default();
        let parent = buffer(&mut script, access);
        let region = script.array(&[0, SIZE]);
        let args =
            [("buffer", parent), ("flags", CL_MEM_HOST_NO_ACCESS), ("buffer_create_info", region)];
        let part = script.call("clCreateSubBuffer", &args);
        let kernel = script.call("clCreateKernel", &[]);
        let args = [("kernel", kernel), ("arg_size", 8), ("arg_value", script.array(&[part]))];
        script.call("clSetKernelArg", &args);
        for _ in 0..2 {
            let queue = script.queue(false);
            script.enqueue("clEnqueueTask", queue, &[], &[("kernel", kernel)]);
        }
        assert_eq!(finds(&script, "unordered-access"), access == CL_MEM_READ_WRITE);
    }
}

#[test]
fn a_view_of_an_image_over_a_buffer_has_that_image_s_rows() {
    const PITCH: u64 = 16;
    for (written_from, overlaps) in [(PITCH, true), (4 * PITCH, false)] {
        let mut script = Script::default();
        let storage = script.call("clCreateBuffer", &[("size", 8 * PITCH)]);
        let mut view = storage;
        for _ in 0..2 {
            let format = script.array(&[u64::from(CL_UNORM_INT8) << 32 | u64::from(CL_R)]);
            let description =
                script.array(&[CL_MEM_OBJECT_IMAGE2D.into(), 4, 2, 0, 0, PITCH, 0, 0, view]);
            view = script
                .call("clCreateImage", &[("image_format", format), ("image_desc", description)]);
        }
        let [first, second] = [script.queue(false), script.queue(false)];
        let second_row = [
            ("image", view),
            ("origin", script.array(&[0, 1, 0])),
            ("region", script.array(&[4, 1, 1])),
        ];
        script.enqueue("clEnqueueFillImage", first, &[], &second_row);
        let bytes = [("buffer", storage), ("offset", written_from), ("size", 4)];
        script.enqueue("clEnqueueFillBuffer", second, &[], &bytes);
        assert_eq!(finds(&script, "unordered-access"), overlaps);
    }
}

#[test]
fn a_lookup_that_no_note_follows_up_counts_as_a_call() {
    for is_looked_up in [true, false] {
        let mut script = Script::default();
        if is_looked_up {
            let name = script.array(&[u64::from_ne_bytes(*b"clNewXY\0"); 512]);
            script.call("clGetExtensionFunctionAddress", &[("func_name", name)]);
        }
        let (queue, data) = (script.queue(false), buffer(&mut script, 0));
        read(&mut script, queue, data);
        let report = Checker::new(script.trace(), &[]).unwrap().finish(|_| {});
        let finding = report.findings.iter().find(|finding| finding.id == "uninitialised-read");
        assert_eq!(finding.unwrap().severity == Severity::Note, is_looked_up);
    }
}

#[test]
fn a_running_command_shows_that_those_before_it_are_over() {
    for status in [CL_RUNNING, CL_SUBMITTED] {
        let mut script = Script::default();
        let (queues, data) = ([script.queue(false), script.queue(false)], buffer(&mut script, 0));
        script.enqueue("clEnqueueFillBuffer", queues[0], &[], &[("buffer", data), ("size", SIZE)]);
        let later = script.enqueue("clEnqueueNativeKernel", queues[0], &[], &[]);
        script.poll(later, status);
        read(&mut script, queues[1], data);
        assert_eq!(finds(&script, "unordered-access"), status == CL_SUBMITTED);
    }
}

#[test]
fn a_program_that_its_links_callback_shows_lives_as_any_other() {
    // What the callback does, and how many references that leaves.
    for (in_callback, references) in
        [("clUnloadCompiler", 1), ("clRetainProgram", 2), ("clReleaseProgram", 0)]
    {
        let mut script = Script::default();
        let mut program = None;
        // The second link gets the address of the first.
        for _ in 0..2 {
            script.reused = program;
            let linked = script.link(|script, program| {
                let args = [("program", program)];
                script.call(in_callback, if references == 1 { &[] } else { &args });
            });
            for _ in 0..references {
                script.call("clReleaseProgram", &[("program", linked)]);
            }
            program = Some(linked);
        }
        assert!(!finds(&script, "use-after-release"), "{in_callback}");

        script.call("clCreateKernel", &[("program", program.unwrap())]);
        let report = Checker::new(script.trace(), &[]).unwrap().finish(|_| {});
        let found = report.findings.iter().find(|finding| finding.id == "use-after-release");
        let found = found.expect(in_callback);
        assert!(found.message.contains("program#2"), "{}", found.message);
        assert!(found.evidence.iter().any(|evidence| evidence.function == "clLinkProgram"));
    }
}

#[test]
fn a_sampler_at_a_released_buffers_address_is_the_sampler() {
    for makes_sampler in [true, false] {
        let mut script = Script::default();
        let (queue, data) = (script.queue(false), buffer(&mut script, 0));
        let program = script.call("clCreateProgramWithSource", &[]);
        let kernel = script.call("clCreateKernel", &[("program", program)]);
        read(&mut script, queue, data);
        script.call("clReleaseMemObject", &[("memobj", data)]);
        if makes_sampler {
            script.reused = Some(data);
            script.call("clCreateSampler", &[]);
        }
        let argument = [("kernel", kernel), ("arg_size", 8), ("arg_value", script.array(&[data]))];
        script.call("clSetKernelArg", &argument);
        script.call("clFinish", &[("command_queue", queue)]);
        script.enqueue("clEnqueueTask", queue, &[], &[("kernel", kernel)]);
        assert_eq!(finds(&script, "use-after-release"), !makes_sampler);
    }
}

#[test]
#[cfg(unix)]
fn a_process_is_seen_to_end_after_its_trace_has_become_unreadable() {
    let mut script = Script::default();
    for _ in 0..50_000 {
        script.call("clFlush", &[]);
    }
    let path = script.copy();
    let writer = std::fs::File::options().write(true).open(&path).unwrap();
    writer.lock().unwrap();
    let mut checker = Checker::new(cltap_trace::Trace::open(&path).unwrap(), &[]).unwrap();
    checker.catch_up(false);
    writer.set_len(writer.metadata().unwrap().len() / 2).unwrap();
    while checker.work() {}
    writer.unlock().unwrap();

    let report = checker.finish(|_| {});
    assert!(report.error.is_some() && !report.is_running, "{report:?}");
    assert!(report.incomplete.unwrap().contains("cut off"));
}
