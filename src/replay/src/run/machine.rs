//! Takes steps, and compares what they give with the recording.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;

use cltap_api::cl::{CL_INVALID_VALUE, CL_PROFILING_INFO_NOT_AVAILABLE, CL_PROGRAM_BUILD_LOG};
use cltap_api::names::{describe_error, describe_status};
use cltap_api::{Extent, Role, id};
use cltap_model::ObjectId;
use cltap_model::show::printable;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ahead::Ahead;
use super::driver::Driver;
use super::host::{Host, Space};
use super::marshal::Arena;
use super::objects::Objects;
use super::prepared::{PAUSE, Prepared};
use super::{PROGRESS, Progress, Stopped, Verdict};
use crate::compare::Comparison;
use crate::plan::{Action, Call, Expect, Expected, Returned, Step, Unset, Value};
use crate::replayer::MAX_DIFFERENCES;
use crate::{Difference, Options, Plan};

const POINTER: usize = size_of::<usize>();
const MAX_HEADER_BYTES: u64 = 16 << 20;

pub struct Machine {
    pub(super) folder: PathBuf,
    plan: Arc<Plan>,
    pub(super) options: Options,
    pub(super) mark: Option<u8>,
    subset: Option<FxHashSet<u64>>,
    steps: Ahead,
    pub(super) next: Option<Step>,
    is_done: bool,
    pub(super) lanes: FxHashMap<usize, Sender<Box<Machine>>>,
    pub(super) driver: Driver,
    pub(super) host: Host,
    pub(super) objects: Objects,
    /// By call: our own events, and the flags that callbacks set.
    events: FxHashMap<u64, u64>,
    signals: FxHashMap<u64, &'static AtomicBool>,
    /// Calls that were left out or failed, and so bring no data.
    undone: FxHashSet<u64>,
    progress: Progress,
    pub(super) verdict: Verdict,
}

impl Machine {
    pub fn new(
        folder: &Path,
        plan: Arc<Plan>,
        options: Options,
        mark: Option<u8>,
        driver: Driver,
        steps: Ahead,
    ) -> crate::Result<Machine> {
        let verdict = Verdict { device: Some(driver.description.clone()), ..Verdict::default() };
        verdict.publish(folder);
        Ok(Machine {
            folder: folder.into(),
            subset: options.subset.as_ref().map(|calls| calls.iter().copied().collect()),
            steps,
            next: None,
            is_done: false,
            lanes: FxHashMap::default(),
            host: Host::new(plan.clone())?,
            objects: Objects::default(),
            events: FxHashMap::default(),
            signals: FxHashMap::default(),
            undone: FxHashSet::default(),
            progress: Progress::open(&folder.join(PROGRESS))?,
            plan,
            options,
            mark,
            driver,
            verdict,
        })
    }

    /// Puts the next step in `next`, if there is one.
    pub(super) fn next_lane(&mut self) -> Stopped<Option<usize>> {
        while self.next.is_none() && !self.is_done {
            let Some(mut step) =
                self.steps.next().transpose().map_err(|error| error.to_string())?
            else {
                (self.is_done, self.verdict.ran_to_the_end) = (true, true);
                break;
            };
            let starts = matches!(step.action, Action::Call(_) | Action::Gap(_));
            self.is_done = starts && self.options.until.is_some_and(|last| step.seq > last);
            if !self.is_done && self.subset.as_ref().is_none_or(|kept| kept.contains(&step.seq)) {
                step.lane = if self.options.one_thread { 0 } else { step.lane };
                self.next = Some(step);
            }
        }
        // The thread that is next may be held up in a call that it made apart.
        if let Some(Step { seq, action: Action::Return, .. }) = self.next {
            self.progress.enter(seq, self.objects.apart.remove(&seq).unwrap_or(usize::MAX));
        }
        Ok(self.next.as_ref().map(|step| step.lane))
    }

    pub(super) fn conclude(&mut self, outcome: Stopped<()>) -> ! {
        self.progress.enter(0, 0);
        let outcome = outcome.and_then(|()| self.save());
        self.verdict.conclude(&self.folder, outcome)
    }

    /// `None` for a call that needs what an earlier one did not make.
    pub(super) fn prepare(&mut self, seq: u64, call: Box<Call>) -> Stopped<Option<Prepared>> {
        let mut is_possible = call.stores.iter().all(|store| self.host.has(store.0.base));
        call.each_value(&mut |value| match value {
            Value::Object(id) => is_possible &= self.objects.get(*id).is_some(),
            Value::Place(place) => is_possible &= self.host.has(place.base),
            _ => {}
        });
        let target = self.driver.target(call.function);
        if !is_possible || (target.is_err() && call.is_query()) {
            self.undone.insert(seq);
            return Ok(None);
        }
        self.progress.enter(seq, call.function.id);
        let (name, is_apart) = (&call.function.name, call.apart && !self.options.one_thread);
        if is_apart {
            self.objects.apart.insert(seq, call.function.id);
        }
        // A subset may lack the wait that covers the command.
        let wants_event = call.settles && (self.subset.is_some() || self.plan.needs_event(seq));
        let prepared = target.and_then(|target| {
            let (args, arena) = self.arguments(&call, wants_event)?;
            Ok(Prepared { seq, call, target, args, arena, returned: 0, wants_event, is_apart })
        });
        prepared.map(Some).map_err(|why| format!("cannot replay #{seq} {name}: {why}"))
    }

    fn arguments(&mut self, call: &Call, wants_event: bool) -> Stopped<([u64; 16], Arena)> {
        for (area, content) in &call.stores {
            self.host.store(area, content)?;
        }
        for (path, content) in &call.headers {
            let bytes =
                self.host.data.bytes(content, MAX_HEADER_BYTES).map_err(|e| e.to_string())?;
            (std::env::set_current_dir(&self.folder))
                .and_then(|()| cltap_trace::private::file(path.as_ref())?.write_all(&bytes))
                .map_err(|error| format!("cannot write a header: {error}"))?;
        }
        let (mut args, mut arena) = ([0; 16], Arena::default());
        for (index, (param, value)) in call.function.params.iter().zip(&call.args).enumerate() {
            if let Value::Place(place) = value
                && call.function.role != Role::Unmap
            {
                self.host.check_pitches(place.base)?;
            }
            args[index] = self.word(param.shape.ty, value, &mut arena)?;
        }
        let outputs = [call.function.errcode, call.function.event.filter(|_| wants_event)];
        for index in outputs.into_iter().flatten() {
            args[index] = if args[index] == 0 { arena.room(POINTER) } else { args[index] };
        }
        Ok((args, arena))
    }

    pub(super) fn complete(&mut self, made: Prepared) {
        self.verdict.calls += 1;
        if let Some(text) = self.compare_result(&made) {
            let text = text + &self.build_log(&made);
            self.differ(made.seq, &made.call.function.name, text, None);
            let had_succeeded = made.call.result == Expected::Status(0);
            if had_succeeded && !self.options.keep_going {
                (self.is_done, self.next) = (true, None);
            }
        }
        if made.succeeded() {
            self.take_outputs(&made);
        } else {
            self.undone.insert(made.seq);
        }
    }

    fn compare_result(&mut self, made: &Prepared) -> Option<String> {
        let status = made.status();
        let gave = || match status {
            0 if !made.succeeded() => "NULL".into(),
            _ => describe_error(status),
        };
        // How long an answer is, and when it is ready, vary from run to run.
        let varies = |status| [CL_INVALID_VALUE, CL_PROFILING_INFO_NOT_AVAILABLE].contains(&status);
        let recorded = match made.call.result {
            Expected::Status(0) if !made.succeeded() => describe_error(0),
            Expected::Status(recorded) if recorded != status => describe_error(recorded),
            Expected::Null if made.succeeded() => "NULL".into(),
            Expected::Answer(recorded)
                if recorded != status && !varies(recorded) && !varies(status) =>
            {
                self.driver.description.is_recorded_one.then(|| describe_error(recorded))?
            }
            Expected::Ended(_) if status != 0 => describe_error(0),
            Expected::Ended(recorded) => {
                let ended = made.output("param_value", 4) as i32;
                let [then, now] = [recorded, ended].map(describe_status);
                return (ended != recorded)
                    .then(|| format!("the command ended with {now}; recorded: {then}"));
            }
            Expected::Unfinished => {
                let (seq, name) = (made.seq, &made.call.function.name);
                let remark =
                    format!("the recording ends inside #{seq} {name}; here it gave {}", gave());
                self.verdict.remarks.push(remark);
                return None;
            }
            _ => return None,
        };
        let hint = match made.call.function.id {
            id::clCreateProgramWithBinary => {
                "\na binary suits one driver; capture with the program's kernel cache off"
            }
            _ => "",
        };
        Some(format!("it gave {}; recorded: {recorded}{hint}", gave()))
    }

    fn build_log(&self, made: &Prepared) -> String {
        let builds = [id::clBuildProgram, id::clCompileProgram].contains(&made.call.function.id);
        let args = [made.args[0], self.driver.device, CL_PROGRAM_BUILD_LOG.into()];
        // SAFETY: the driver has just been given the same program.
        let log =
            builds.then(|| unsafe { self.driver.loader.text(id::clGetProgramBuildInfo, &args) });
        log.unwrap_or_default()
            .lines()
            .take(20)
            .map(|line| format!("\n{}", printable(line)))
            .collect()
    }

    fn take_outputs(&mut self, made: &Prepared) {
        let Prepared { seq, ref call, returned: address, .. } = *made;
        for (value, &array) in call.args.iter().zip(&made.args) {
            let Value::Made { objects, .. } = value else { continue };
            for (index, &id) in objects.iter().enumerate() {
                self.objects.set(id, made.arena.item(array, index, POINTER));
            }
        }
        match call.returns {
            Returned::Nothing => {}
            Returned::Object(id, memory) => self.created(id, address, memory, made.args[0]),
            Returned::Allocation { id, memory, address: was_at } => {
                let (recorded, was_at) = (Extent::linear(0, memory.size), Some(was_at));
                self.host.open(seq, Space { address, recorded, actual: recorded, was_at });
                self.objects.allocations.insert(seq, id);
                self.created(id, address, Some(memory), made.args[0]);
            }
            Returned::Mapping { extent: recorded, image } => {
                let [row, slice] =
                    ["image_row_pitch", "image_slice_pitch"].map(|at| made.output(at, POINTER));
                let actual = image.and_then(|(image, region)| image.in_host(region, row, slice));
                let actual = actual.unwrap_or(recorded);
                self.host.open(seq, Space { address, recorded, actual, was_at: None });
            }
        }
        for &space in &call.closes {
            self.host.close(space);
            self.objects.free(space);
        }
        self.objects.follow_user_events(call);
        self.signals.extend(made.arena.signal.map(|flag| (seq, flag)));
        if made.wants_event {
            let event = made.output("event", POINTER);
            if *call.arg("event") != Value::Null {
                // SAFETY: the driver has just made it.
                _ = unsafe { self.driver.loader.call(id::clRetainEvent, &[event]) };
            }
            self.events.insert(seq, event);
        }
    }

    pub(super) fn settle(&mut self, seq: u64) {
        let Some(event) = self.events.remove(&seq) else { return };
        self.progress.enter(seq, id::clWaitForEvents);
        let list = [event as usize];
        // SAFETY: the reference is ours. How the command ended shows in its data.
        unsafe {
            _ = self.driver.loader.call(id::clWaitForEvents, &[1, list.as_ptr() as u64]);
            _ = self.driver.loader.call(id::clReleaseEvent, &[event]);
        }
    }

    pub(super) fn await_callback(&mut self, seq: u64, queue: Option<ObjectId>) {
        /// After this many pauses the queue is flushed, for a driver that starts nothing before.
        const PATIENT: u32 = 200;
        let Some(flag) = self.signals.remove(&seq) else { return };
        self.progress.enter(seq, id::event_notify);
        for pauses in (0_u32..).take_while(|_| !flag.load(Ordering::Acquire)) {
            if let Some(queue) =
                queue.filter(|_| pauses == PATIENT).and_then(|id| self.objects.get(id))
            {
                // SAFETY: the plan names it only while the program holds it.
                _ = unsafe { self.driver.loader.call(id::clFlush, &[queue]) };
            }
            std::thread::sleep(if pauses > PATIENT { PAUSE * 20 } else { PAUSE });
        }
    }

    pub(super) fn expect(&mut self, seq: u64, expect: &Expect) -> Stopped<()> {
        let Expect { area, content, origin } = expect;
        if self.undone.contains(&seq) || !self.host.has(area.base) {
            return Ok(());
        }
        self.verdict.reads += 1;
        let (mut comparison, mark) =
            (Comparison::new(origin, self.options.tolerance), self.excuse(expect)?);
        self.host.zip(area, content, |expected, actual| {
            comparison.feed(expected, actual, |at| Some(actual[at]) == mark)
        })?;
        let is_upload = match expect.upload_if_other(&self.host.data).map_err(|e| e.to_string())? {
            Some(upload) => Some(upload == self.host.load(area)?),
            None => None,
        };
        match (comparison.describe(["recorded", "replayed"]), comparison.first) {
            (Some(mut text), Some((_, [_, actual]))) => {
                if Some(actual[0]) == self.mark {
                    text += "\nthe replay left these bytes as cltap had filled the new memory; the recording may hold unset bytes there too";
                } else if is_upload == Some(true) {
                    text += "\nthe replay gives back what was uploaded; the recording did not";
                }
                self.differ(seq, origin.function, text, Some(actual[0]));
            }
            _ if is_upload == Some(false) && self.verdict.remarks.len() < 8 => {
                let name = origin.function;
                let remark = format!(
                    "as in the recording, #{seq} {name} does not give back what was uploaded"
                );
                self.verdict.remarks.push(remark);
            }
            _ => {}
        }
        Ok(())
    }

    /// The mark, if bytes that still hold it are not to be compared.
    fn excuse(&mut self, expect: &Expect) -> Stopped<Option<u8>> {
        let Some(mark) = self.mark else { return Ok(None) };
        let is_excused = match expect.origin.unset {
            Unset::None => false,
            Unset::Any => true,
            Unset::NotAllOnRecordedDevice if !self.driver.description.is_recorded_one => false,
            _ => self.host.load(&expect.area)?.iter().any(|&byte| byte != mark),
        };
        Ok(is_excused.then_some(mark))
    }

    fn differ(&mut self, seq: u64, function: &str, text: String, byte: Option<u8>) {
        let differences = &mut self.verdict.differences;
        if differences.len() < MAX_DIFFERENCES {
            differences.push(Difference { seq, function: function.into(), text, byte });
            // A crash may follow.
            if differences.len().is_power_of_two() {
                self.verdict.publish(&self.folder);
            }
        }
    }
}
