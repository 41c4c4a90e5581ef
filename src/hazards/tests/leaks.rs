//! Growth that is a leak, and growth that is none, in traces that are written call by call.

use cltap_hazards::{Checker, Severity};
use cltap_test_support::Script;
use cltap_trace::{Note, Reader};

const MEBIBYTE: u64 = 1 << 20;

/// A program that makes queues, or else buffers, at one call site.
struct Program {
    script: Script,
    makes_queues: bool,
    queue: u64,
    buffer: u64,
}

impl Program {
    fn new(makes_queues: bool) -> Program {
        let mut script = Script::default();
        let queue = script.queue(false);
        let buffer = script.call("clCreateBuffer", &[("size", 8)]);
        Program { script, makes_queues, queue, buffer }
    }

    fn make(&mut self) -> u64 {
        if self.makes_queues {
            return self.script.queue(false);
        }
        self.script.call("clCreateBuffer", &[("size", MEBIBYTE)])
    }

    fn transfer(&mut self, function: &str, blocking: &str, object: u64) {
        let (queue, buffer) =
            if self.makes_queues { (object, self.buffer) } else { (self.queue, object) };
        let ids = [("command_queue", queue), ("buffer", buffer)];
        self.script.call(function, &[&ids[..], &[(blocking, 1), ("size", 8), ("ptr", 8)]].concat());
    }

    fn upload(&mut self, object: u64) {
        self.transfer("clEnqueueWriteBuffer", "blocking_write", object);
    }

    fn work(&mut self, object: u64) {
        self.upload(object);
        self.transfer("clEnqueueReadBuffer", "blocking_read", object);
    }

    /// Makes and uses one after another.
    fn fill(&mut self, count: usize) -> Vec<u64> {
        let objects = (0..count).map(|_| {
            let object = self.make();
            self.work(object);
            object
        });
        objects.collect()
    }

    fn release(&mut self, object: u64) {
        match self.makes_queues {
            true => self.script.call("clReleaseCommandQueue", &[("command_queue", object)]),
            false => self.script.call("clReleaseMemObject", &[("memobj", object)]),
        };
    }

    fn leaks(&self) -> bool {
        warns(Checker::new(self.script.trace(), &[]).unwrap())
    }

    /// The same, had the first steps been dropped for a checkpoint with room for so many objects.
    fn leaks_after_checkpoint(&self, steps: usize, room: usize) -> bool {
        let trace = self.script.trace();
        let mut head = Checker::new(trace.clone(), &[]).unwrap();
        head.take_steps(steps);
        warns(Checker::reading(Reader::resume(trace, head.condense(room).unwrap()).unwrap(), &[]))
    }
}

fn warns(mut checker: Checker) -> bool {
    let findings = checker.finish(|_| {}).findings;
    findings.iter().any(|finding| finding.id == "leak" && finding.severity == Severity::Warning)
}

/// Runs `check` on new programs of both sorts, each with a count of objects.
fn for_many_programs(mut check: impl FnMut(&mut Program, usize, &mut fastrand::Rng)) {
    let mut random = fastrand::Rng::with_seed(16);
    for round in 0..10 {
        check(&mut Program::new(round % 2 == 0), random.usize(50..300), &mut random);
    }
}

#[test]
fn steady_growth_is_a_leak_wherever_a_checkpoint_falls() {
    for_many_programs(|program, count, random| {
        for _ in 0..count {
            program.fill(1);
            if random.bool() {
                let temporary = program.fill(1)[0];
                program.release(temporary);
            }
        }
        assert!(program.leaks(), "{count}");
        for room in [16, 1000] {
            let steps = random.usize(..2 * program.script.calls as usize);
            assert!(program.leaks_after_checkpoint(steps, room), "{count}, {steps}, {room}");
        }
    });
}

#[test]
fn a_pool_that_is_released_later_is_none_wherever_a_checkpoint_falls() {
    for_many_programs(|program, count, random| {
        let mut pool = program.fill(count);
        random.shuffle(&mut pool);
        pool.into_iter().for_each(|object| program.release(object));
        for room in [16, 1000] {
            let steps = random.usize(..2 * program.script.calls as usize);
            assert!(!program.leaks_after_checkpoint(steps, room), "{count}, {steps}, {room}");
        }
    });
}

#[test]
fn a_pool_that_is_used_again_is_none_wherever_a_checkpoint_falls() {
    for_many_programs(|program, count, random| {
        let pool = program.fill(count);
        pool[..count / 2].iter().for_each(|&object| program.work(object));
        assert!(!program.leaks(), "{count}");
        for room in [16, 1000] {
            let steps = random.usize(..2 * program.script.calls as usize);
            assert!(!program.leaks_after_checkpoint(steps, room), "{count}, {steps}, {room}");
        }
    });
}

#[test]
fn a_cache_that_has_hits_is_none() {
    for_many_programs(|program, count, random| {
        let mut cache = Vec::new();
        while cache.len() < count {
            cache.extend(program.fill(1));
            program.work(cache[random.usize(..cache.len())]);
        }
        assert!(!program.leaks(), "{count}");
    });
}

#[test]
fn growth_that_levels_off_is_none() {
    for_many_programs(|program, count, _| {
        let last = program.fill(count)[count - 1];
        (0..=count).for_each(|_| program.work(last));
        assert!(!program.leaks(), "{count}");
    });
}

#[test]
fn garbage_that_has_been_collected_before_is_none() {
    for_many_programs(|program, count, _| {
        program.fill(count).into_iter().for_each(|object| program.release(object));
        program.fill(count + count / 2);
        assert!(!program.leaks(), "{count}");
    });
}

#[test]
fn pythons_first_garbage_is_none() {
    let mut program = Program::new(true);
    let executable = "/usr/bin/python3.11".into();
    let process = cltap_trace::note::Process { executable, ..Default::default() };
    program.script.note(&Note::Process(process.into()));
    program.fill(700);
    assert!(!program.leaks());
}

#[test]
fn python_is_known_by_its_lines_too() {
    let mut program = Program::new(true);
    let (file, function) = ("train.py".into(), String::new());
    let line = cltap_trace::python::Python { number: 1, file, line: 3, function };
    program.script.note(&Note::Python(line.into()));
    program.fill(700);
    assert!(!program.leaks());
}

#[test]
fn uploads_ahead_of_the_work_are_none() {
    let mut program = Program::new(false);
    for _ in 0..500 {
        let weights = program.make();
        program.upload(weights);
    }
    assert!(!program.leaks());
}
