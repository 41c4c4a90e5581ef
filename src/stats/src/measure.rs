//! Adds up one process's timeline.

use std::time::UNIX_EPOCH;

use cltap_api::Role;
use cltap_model::show::printable;
use cltap_trace::{Call, Error, Reader};
use rustc_hash::FxHashMap;

use crate::cover::{Ordered, Unordered};
use crate::summary::{Device, Function, Process, Startup, Transfer};
use crate::tally::{KernelTally, Tally, add};
use crate::{Event, Listener, Scene, TimedCommand, Work, read_timeline};

/// Commands on further devices count as on an unknown one.
const MAX_DEVICES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Discovery,
    Context,
    Build,
    Interop,
    Other,
}

fn phase(function: &cltap_api::Function) -> Phase {
    const DISCOVERY: [&str; 6] = [
        "clGetPlatform",
        "clGetDeviceIDs",
        "clGetDeviceInfo",
        "clGetGLContextInfo",
        "clCreateSubDevices",
        "clIcdGetPlatformIDs",
    ];
    let named = |starts: &[&str]| starts.iter().any(|start| function.name.starts_with(start));
    match function.role {
        Role::Wrap | Role::Acquire | Role::Unacquire => Phase::Interop,
        Role::Build => Phase::Build,
        Role::Lookup => Phase::Discovery,
        _ if named(&DISCOVERY) => Phase::Discovery,
        _ if named(&["clCreateContext", "clCreateCommandQueue"]) => Phase::Context,
        _ if named(&["clCreateProgram", "clCreateKernel"]) => Phase::Build,
        _ => Phase::Other,
    }
}

struct Measure<'a, P> {
    tally: Tally,
    name: &'a str,
    progress: P,
    /// By function id.
    functions: Vec<(Phase, Function)>,
    /// By position in the scene's `kernels`.
    kernels: Vec<KernelTally>,
    phases: [Ordered; Phase::Other as usize],
    in_calls: Ordered,
    blocked: Ordered,
    polling: Ordered,
    first_call: Option<u64>,
    startup: Option<Startup>,
    devices: FxHashMap<u64, (u64, Unordered)>,
    /// The end of the latest call, which for a run of polls is after the trace's last record.
    latest: u64,
}

impl Tally {
    /// Reads the trace called `name`, telling `progress` of the bytes read so far. With an error,
    /// the tally has what came before it.
    pub fn of(reader: Reader, name: &str, progress: impl FnMut(u64)) -> (Tally, Option<Error>) {
        let functions = reader.trace().api().functions.iter();
        let mut measure = Measure {
            tally: Tally::default(),
            name,
            progress,
            functions: functions.map(|function| (phase(function), Function::default())).collect(),
            kernels: Vec::new(),
            phases: Default::default(),
            in_calls: Ordered::default(),
            blocked: Ordered::default(),
            polling: Ordered::default(),
            first_call: None,
            // Where the first calls were dropped, it is unknown.
            startup: (reader.resumed_after() != 0).then(Startup::default),
            devices: FxHashMap::default(),
            latest: 0,
        };
        let error = read_timeline(reader, &mut measure).err();
        (measure.tally, error)
    }
}

impl<P: FnMut(u64)> Listener for Measure<'_, P> {
    #[inline(always)]
    fn event(&mut self, scene: Scene<'_>, event: Event<'_>) {
        match event {
            Event::Enter(call) if !call.is_callback() => self.enter(call),
            Event::Exit(call, end) if !call.is_callback() => self.exit(scene, call, end),
            Event::Enqueued { call, work, alone, .. } => self.enqueued(scene, call, work, alone),
            Event::Ran(command) => self.ran(command),
            Event::Memory(bytes) => {
                self.tally.totals.peak_device_bytes = self.tally.totals.peak_device_bytes.max(bytes)
            }
            _ => {}
        }
    }

    fn carry_on(&mut self, scene: Scene<'_>) -> bool {
        (self.progress)(scene.reader.progress());
        true
    }

    fn end(&mut self, scene: Scene<'_>) {
        let program = &scene.model.program;
        let trace = scene.reader.trace();
        let first = self.first_call.unwrap_or(0);
        let end = self.latest.max(scene.reader.end_time());
        let mut startup = self.startup.unwrap_or_else(|| self.startup_until(end));
        // A driver that never finished starting has held up the first call, which is not recorded.
        let stuck = scene.model.start_up.current.as_ref().filter(|_| program.calls == 0);
        let stuck_ns = stuck.map_or(0, |start| end.saturating_sub(start.since));
        add(&mut startup.discovery_ns, stuck_ns);
        startup.other_ns = startup.other_ns.saturating_sub(stuck_ns);
        let in_phase = |phase: Phase| self.phases[phase as usize].until(end);
        startup.later_build_ns = in_phase(Phase::Build).saturating_sub(startup.build_ns);

        let tally = &mut self.tally;
        let mut device_busy_ns = None;
        for (handle, (commands, cover)) in self.devices.drain() {
            let (busy_ns, idle_ns) = cover.covered_and_gaps();
            let name = program.devices.get(&handle).map_or("(unknown)", |device| &device.name);
            tally.add_device(name.into(), &Device { commands, busy_ns, idle_ns, name: "".into() });
            add(device_busy_ns.get_or_insert(0), busy_ns);
        }
        tally.kernels.extend(scene.kernels.iter().cloned().zip(self.kernels.drain(..)));
        for (function, (phase, sums)) in trace.api().functions.iter().zip(self.functions.drain(..))
        {
            tally.totals.interop.calls += if phase == Phase::Interop { sums.calls } else { 0 };
            if sums.calls > 0 {
                tally.functions.insert(&function.name, sums);
            }
        }
        let totals = &mut tally.totals;
        totals.calls = tally.functions.values().map(|function| function.calls).sum();
        totals.dropped_calls = program.calls.saturating_sub(totals.calls);
        totals.startup = startup;
        totals.process_ns = end.saturating_sub(first);
        totals.profiled = device_busy_ns.is_some();
        [totals.in_calls_ns, totals.blocked_ns, totals.polling_ns] =
            [self.in_calls, self.blocked, self.polling].map(|cover| cover.until(end));
        add(&mut totals.in_calls_ns, stuck_ns);
        totals.interop.host_ns = in_phase(Phase::Interop);
        let began = trace.started().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        totals.processes.push(Process {
            trace: printable(self.name),
            program: program.name(),
            host: program.process.host.clone(),
            pid: trace.pid(),
            start_ns: first.saturating_add(began as u64),
            duration_ns: totals.process_ns,
            calls: totals.calls,
            threads: program.threads,
            blocked_ns: totals.blocked_ns,
            device_busy_ns,
            peak_device_bytes: totals.peak_device_bytes,
        });
    }
}

impl<P> Measure<'_, P> {
    /// The covers that a call counts in.
    #[inline(always)]
    fn each_cover(&mut self, call: &Call, act: impl Fn(&mut Ordered)) {
        act(&mut self.in_calls);
        if call.blocks() {
            act(&mut self.blocked);
        }
        if let Some(phase) = self.phases.get_mut(self.functions[call.function.id].0 as usize) {
            act(phase);
        }
    }

    #[inline(always)]
    fn enter(&mut self, call: &Call) {
        if self.startup.is_none() {
            self.first_call.get_or_insert(call.start);
            let launches = call.function.role == Role::Launch
                || call.function.name == "clEnqueueCommandBufferKHR";
            self.startup = launches.then(|| self.startup_until(call.start));
        }
        self.each_cover(call, |cover| cover.begin(call.start));
    }

    #[inline(always)]
    fn exit(&mut self, scene: Scene<'_>, call: &Call, end: u64) {
        // A folded run's span includes whatever the program did between its calls.
        let inside = if call.repeat > 1 { 0 } else { end.saturating_sub(call.start) };
        self.each_cover(call, |cover| cover.end(call.start + inside));
        self.latest = self.latest.max(end);
        let sums = &mut self.functions[call.function.id].1;
        let calls = u64::from(call.repeat);
        sums.calls += calls;
        sums.failed += if call.failed() { calls } else { 0 };
        sums.max_ns = sums.max_ns.max(inside);
        add(&mut sums.total_ns, inside);
        if calls > 1 {
            sums.folded += calls;
            if scene.model.polled_status(call).is_some() {
                self.polling.begin(call.start);
                self.polling.end(end);
            }
        }
    }

    fn startup_until(&self, time: u64) -> Startup {
        let [discovery_ns, context_ns, build_ns, _] = self.phases.map(|phase| phase.until(time));
        let total_ns = time.saturating_sub(self.first_call.unwrap_or(0));
        let other_ns =
            [discovery_ns, context_ns, build_ns].into_iter().fold(total_ns, u64::saturating_sub);
        Startup { total_ns, discovery_ns, context_ns, build_ns, other_ns, later_build_ns: 0 }
    }

    #[inline]
    fn kernel(&mut self, name: usize) -> &mut KernelTally {
        if name >= self.kernels.len() {
            self.kernels.resize_with(name + 1, KernelTally::default);
        }
        &mut self.kernels[name]
    }

    #[inline]
    fn enqueued(&mut self, scene: Scene<'_>, call: &Call, work: Work, alone: bool) {
        match work {
            Work::Kernel { name, size } => {
                let kernel = self.kernel(name);
                kernel.launches += 1;
                kernel.count_size(size, 1);
            }
            Work::Transfer { direction, bytes } => {
                let sums = &mut self.tally.transfers[direction as usize];
                sums.count += 1;
                add(&mut sums.bytes, bytes);
                if alone && !scene.model.program.process.profile {
                    time_transfer(sums, bytes, call.end.map_or(0, |end| end - call.start));
                }
            }
            Work::Interop | Work::Other => {}
        }
    }

    fn ran(&mut self, command: &TimedCommand) {
        let start = command.times.start;
        let end = command.times.end;
        match command.work {
            Work::Kernel { name, .. } => self.kernel(name).count_time(end - start),
            Work::Transfer { direction, bytes } => {
                time_transfer(&mut self.tally.transfers[direction as usize], bytes, end - start)
            }
            Work::Interop => add(&mut self.tally.interop_device_ns, end - start),
            // Some drivers time a marker from when it begins to wait.
            Work::Other if matches!(command.call.function.role, Role::Marker | Role::Barrier) => {
                return;
            }
            Work::Other => {}
        }
        add(&mut self.tally.device_ns, end - start);
        let known = self.devices.len() < MAX_DEVICES || self.devices.contains_key(&command.device);
        let device = self.devices.entry(if known { command.device } else { 0 }).or_default();
        device.0 += 1;
        device.1.add(start, end);
    }
}

fn time_transfer(sums: &mut Transfer, bytes: u64, ns: u64) {
    sums.timed_count += 1;
    add(&mut sums.timed_bytes, bytes);
    add(&mut sums.timed_ns, ns);
}
