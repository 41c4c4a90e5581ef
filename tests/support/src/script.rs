//! Writes a trace call by call, with no driver: for programs too large, or too odd, to run.

use std::path::PathBuf;

use cltap_api::{Returns, builtin};
use cltap_trace::{Memory, Note, Outcome, Sink, Stream, Trace};

/// The program's memory, from `BASE` on.
struct Arena(Vec<u8>);
const BASE: u64 = 0x10000;

impl Memory for Arena {
    fn read(&self, address: u64, length: usize) -> Option<&[u8]> {
        self.0.get(address.checked_sub(BASE)? as usize..)?.get(..length)
    }
}

/// Arguments by the specification's names; the others are 0.
pub type Named<'a> = &'a [(&'a str, u64)];

pub struct Script {
    folder: tempfile::TempDir,
    stream: Stream,
    arena: Arena,
    /// The calls so far, and so the number of the latest.
    pub calls: u64,
    pub context: u64,
    /// An old handle for the next call that returns one, as when a driver reuses an address.
    pub reused: Option<u64>,
}

impl Default for Script {
    /// Begins with a context.
    fn default() -> Script {
        let folder = tempfile::tempdir().unwrap();
        let sink = Sink::create(&folder.path().join("live"), u64::MAX, Box::new(|_, _| {}));
        let stream = Stream::new(Box::leak(Box::new(sink.unwrap())), 1);
        let mut script =
            Script { folder, stream, arena: Arena(Vec::new()), calls: 0, context: 0, reused: None };
        script.context = script.call("clCreateContextFromType", &[]);
        script
    }
}

impl Script {
    /// The address of these words, until the next call has been made.
    pub fn array(&mut self, words: &[u64]) -> u64 {
        let address = BASE + self.arena.0.len() as u64;
        self.arena.0.extend(words.iter().flat_map(|word| word.to_ne_bytes()));
        if words.is_empty() { 0 } else { address }
    }

    fn new_handle(&self) -> u64 {
        (self.calls + 1) << 32
    }

    /// Records a call that gives this status, and gives the handle that it makes.
    pub fn call_giving(&mut self, status: i32, name: &str, named: Named<'_>) -> u64 {
        let function = builtin().function(name).expect(name);
        let mut args = vec![0; function.params.len()];
        function.param("context").into_iter().for_each(|param| args[param] = self.context);
        named.iter().for_each(|&(name, value)| args[function.param(name).expect(name)] = value);
        let makes = status == 0 && matches!(function.returns, Returns::Value(_));
        let returned = if makes { self.reused.take().unwrap_or(self.new_handle()) } else { 0 };
        self.stream.enter(function.id, 0x1000 + function.id as u64, &args, &self.arena);
        let outcome = Outcome { status, returned, actual_count: None };
        self.stream.exit(function.id, &args, outcome, &self.arena);
        self.arena.0.clear();
        self.calls += 1;
        returned
    }

    pub fn call(&mut self, name: &str, named: Named<'_>) -> u64 {
        self.call_giving(0, name, named)
    }

    /// Records a link whose callback runs inside it and makes the calls of `in_callback`, which is
    /// given the program.
    pub fn link(&mut self, in_callback: impl FnOnce(&mut Script, u64)) -> u64 {
        let program = self.reused.take().unwrap_or(self.new_handle());
        let [link, callback] =
            ["clLinkProgram", "program_built"].map(|name| builtin().function(name).expect(name));
        let mut args = vec![0; link.params.len()];
        args[0] = self.context;
        self.stream.enter(link.id, 0x1000 + link.id as u64, &args, &self.arena);
        self.stream.enter(callback.id, 0, &[program, 0], &self.arena);
        self.calls += 2;
        in_callback(self, program);
        self.stream.exit(callback.id, &[program, 0], Outcome::default(), &self.arena);
        let outcome = Outcome { returned: program, ..Outcome::default() };
        self.stream.exit(link.id, &args, outcome, &self.arena);
        program
    }

    /// Records an enqueue that gives this status, and gives its event.
    pub fn enqueue_giving(
        &mut self,
        status: i32,
        name: &str,
        queue: u64,
        waits: &[u64],
        rest: Named<'_>,
    ) -> u64 {
        let event = self.new_handle();
        let common = [
            ("command_queue", queue),
            ("num_events_in_wait_list", waits.len() as u64),
            ("event_wait_list", self.array(waits)),
            ("event", self.array(&[event])),
        ];
        self.call_giving(status, name, &[&common, rest].concat());
        event
    }

    pub fn enqueue(&mut self, name: &str, queue: u64, waits: &[u64], rest: Named<'_>) -> u64 {
        self.enqueue_giving(0, name, queue, waits, rest)
    }

    pub fn queue(&mut self, out_of_order: bool) -> u64 {
        self.call("clCreateCommandQueue", &[("properties", out_of_order.into())])
    }

    pub fn wait(&mut self, events: &[u64]) {
        let list = self.array(events);
        self.call("clWaitForEvents", &[("num_events", events.len() as u64), ("event_list", list)]);
    }

    /// The program asks for an event's status, and gets this one.
    pub fn poll(&mut self, event: u64, status: i32) {
        let name = cltap_api::cl::CL_EVENT_COMMAND_EXECUTION_STATUS.into();
        let value = self.array(&[status.cast_unsigned().into()]);
        let args = [
            ("event", event),
            ("param_name", name),
            ("param_value_size", 4),
            ("param_value", value),
        ];
        self.call("clGetEventInfo", &args);
    }

    pub fn note(&mut self, note: &Note) {
        self.stream.note(note);
    }

    /// The trace as it stands, as if the process had vanished.
    pub fn trace(&self) -> Trace {
        Trace::open(&self.copy()).unwrap()
    }

    /// The file of [`Script::trace`].
    pub fn copy(&self) -> PathBuf {
        let copy = self.folder.path().join("copy");
        std::fs::copy(self.folder.path().join("live"), &copy).unwrap();
        copy
    }
}
