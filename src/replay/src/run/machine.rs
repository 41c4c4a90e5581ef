//! Takes steps, and compares what they give with the recording.

use std::cell::Cell;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;

use cltap_api::cl::{CL_INVALID_VALUE, CL_PROFILING_INFO_NOT_AVAILABLE, CL_PROGRAM_BUILD_LOG};
use cltap_api::names::{describe_error, describe_status};
use cltap_api::{Extent, Role, id};
use cltap_model::show::printable;
use rustc_hash::{FxHashMap, FxHashSet};

use super::addresses::StoredAddresses;
use super::ahead::Ahead;
use super::driver::Driver;
use super::host::{Host, Space};
use super::layout::Laid;
use super::objects::Objects;
use super::outputs::Outputs;
use super::prepared::Prepared;
use super::{Job, Progress, Stopped, Verdict};
use crate::compare::Comparison;
use crate::plan::{
    Action, Call, Expect, Expected, Returned, Step, Unset, Value, is_query, works_on_data,
};
use crate::replayer::{DifferenceCounts, MAX_DIFFERENCES, Refusal};
use crate::{Difference, Options, Plan, sys};

const POINTER: usize = size_of::<usize>();
const MAX_HEADER_BYTES: u64 = 16 << 20;

pub struct Machine {
    pub(super) folder: PathBuf,
    pub(super) plan: Arc<Plan>,
    pub(super) options: Options,
    pub(super) mark: Option<u8>,
    pub(super) steps: Ahead,
    pub(super) next: Option<Step<Laid>>,
    is_done: bool,
    pub(super) awaits_destructors: bool,
    pub(super) workers: FxHashMap<usize, Sender<Box<Machine>>>,
    pub(super) driver: Driver,
    pub(super) host: Host,
    pub(super) addresses: StoredAddresses,
    pub(super) objects: Objects,
    pub(super) outputs: Outputs,
    /// By call: our own events, and the flags that callbacks set.
    pub(super) events: FxHashMap<u64, u64>,
    pub(super) signals: FxHashMap<u64, &'static AtomicBool>,
    /// Calls that were left out or failed, and so bring no data.
    pub(super) undone: FxHashSet<u64>,
    pub(super) progress: &'static Progress,
    pub(super) verdict: Verdict,
    differences: DifferenceCounts,
}

impl Machine {
    pub fn new(
        folder: &Path,
        plan: Arc<Plan>,
        Job { options, mark, .. }: Job,
        driver: Driver,
        steps: Ahead,
        progress: &'static Progress,
    ) -> crate::Result<Machine> {
        let verdict = Verdict { device: Some(driver.description.clone()), ..Verdict::default() };
        _ = verdict.publish(folder);
        sys::keep_lasting_handlers();
        Ok(Machine {
            folder: folder.into(),
            steps,
            next: None,
            is_done: false,
            awaits_destructors: true,
            workers: FxHashMap::default(),
            host: Host::new(plan.clone())?,
            addresses: StoredAddresses::new(&plan.path),
            objects: Objects::default(),
            outputs: Outputs::default(),
            events: FxHashMap::default(),
            signals: FxHashMap::default(),
            undone: FxHashSet::default(),
            differences: DifferenceCounts::default(),
            progress,
            plan,
            options,
            mark,
            driver,
            verdict,
        })
    }

    /// Puts the next step in `next`, if there is one.
    #[inline(always)]
    pub(super) fn next_worker(&mut self) -> Stopped<Option<usize>> {
        while self.next.is_none() && !self.is_done {
            let Some(mut step) =
                self.steps.try_next(self.progress).map_err(|error| error.to_string())?
            else {
                self.is_done = true;
                self.verdict.ran_to_the_end = true;
                break;
            };
            let starts =
                matches!(step.action, Action::Call(_) | Action::ReadOutput(_) | Action::Gap(_));
            self.is_done = starts && self.options.until.is_some_and(|last| step.seq > last);
            if !self.is_done {
                step.worker = if self.options.one_thread { 0 } else { step.worker };
                self.next = Some(step);
            }
        }
        // The thread that is next may be held up in a call that it made apart.
        if let Some(Step { seq, action: Action::Return, .. }) = self.next {
            self.progress.enter(seq, self.objects.apart.remove(&seq).unwrap_or(usize::MAX));
        }
        Ok(self.next.as_ref().map(|step| step.worker))
    }

    pub(super) fn conclude(&mut self, outcome: Stopped<()>) -> ! {
        self.progress.enter(0, 0);
        let outcome = outcome.and_then(|()| self.save());
        self.verdict.conclude(&self.folder, outcome)
    }

    /// Gives false for a call that needs what an earlier one did not make.
    #[inline(always)]
    pub(super) fn prepare(&mut self, seq: u64, laid: Laid, call: &mut Prepared) -> Stopped<bool> {
        let function = laid.function;
        let target = self.driver.target(laid.function);
        if !self.is_possible(&laid) || (target.is_err() && is_query(function)) {
            self.undone.insert(seq);
            return self.leave_out(seq, &laid).map(|()| false);
        }
        self.progress.enter(seq, function.id);
        if function.role == Role::Launch {
            self.progress.has_launched.store(true, Ordering::Relaxed);
        } else if function.role == Role::Build {
            sys::keep_lasting_handlers();
        }
        self.verdict.works_on_data |= works_on_data(function);
        let number = self.plan.number(seq);
        let stop = |why| format!("cannot replay #{number} {}: {why}", function.name);
        call.seq = seq;
        call.function = function;
        call.result = laid.result;
        call.target = target.map_err(stop)?;
        call.signal = None;
        call.is_apart = false;
        call.wants_event = false;
        call.arena.clear();
        call.made.clear();
        if let Some(whole) = &laid.whole {
            self.lead_up_to(whole, call).map_err(stop)?;
        }
        self.fill_in(&laid, call).map_err(stop)?;
        if let Some(points) = laid.whole.as_ref().and_then(|whole| whole.sync_points.as_ref()) {
            self.translate_sync_points(points, call);
        }
        call.whole = laid.whole;
        let outputs = [function.errcode, function.event.filter(|_| call.wants_event)];
        for index in outputs.into_iter().flatten() {
            if call.args[index] == 0 {
                call.args[index] = call.arena.room(POINTER);
            }
        }
        Ok(true)
    }

    /// A call that matters may be left out only for a reason that the outcome shows.
    #[cold]
    fn leave_out(&self, seq: u64, laid: &Laid) -> Stopped<()> {
        let matters = laid.result == Expected::Status(0)
            && !matches!(laid.function.role, Role::Retain | Role::Release);
        if matters && self.options.subset.is_none() && self.verdict.differences.is_empty() {
            let name = &laid.function.name;
            let number = self.plan.number(seq);
            return Err(format!(
                "cannot replay #{number} {name}: no earlier call has made all that it uses"
            ));
        }
        Ok(())
    }

    /// Does what comes before a call besides its arguments.
    fn lead_up_to(&mut self, whole: &Call, call: &mut Prepared) -> Stopped<()> {
        call.is_apart = whole.apart && !self.options.one_thread;
        if call.is_apart {
            self.objects.apart.insert(call.seq, call.function.id);
        }
        // A subset may lack the wait that covers the command.
        call.wants_event =
            whole.settles && (self.options.subset.is_some() || self.plan.needs_event(call.seq));
        for (area, content) in &whole.stores {
            self.progress.own_work(|| self.host.store(area, content))?;
        }
        for (path, content) in &whole.headers {
            let bytes =
                self.host.data.bytes(content, MAX_HEADER_BYTES).map_err(|e| e.to_string())?;
            (std::env::set_current_dir(&self.folder))
                .and_then(|()| cltap_trace::private::file(path.as_ref())?.write_all(&bytes))
                .map_err(|error| format!("cannot write a header: {error}"))?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn complete(&mut self, made: &Prepared) {
        self.verdict.calls += 1;
        if made.function.role == Role::Build {
            sys::keep_lasting_handlers();
        }
        let had_succeeded = made.result == Expected::Status(0);
        if !(had_succeeded && made.succeeded())
            && let Some(text) = self.compare_result(made)
        {
            let difference = Difference::new(made.seq, &made.function.name, text);
            let refusal = had_succeeded.then(|| self.refusal(made));
            self.differ(Difference { refusal, ..difference });
            if had_succeeded && !self.options.keep_going {
                self.is_done = true;
                self.next = None;
            }
        }
        if !made.succeeded() {
            self.undone.insert(made.seq);
            return;
        }
        for &(id, output, index) in &made.made {
            self.objects.add(made, id, made.arena.item(output, index, POINTER));
        }
        if let Some(flag) = made.signal {
            self.signals.insert(made.seq, flag);
        }
        if let Some(whole) = &made.whole {
            self.take_effects(made, whole);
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
        let recorded = match made.result {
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
                let number = self.plan.number(made.seq);
                let name = &made.function.name;
                let remark =
                    format!("the recording ends inside #{number} {name}; here it gave {}", gave());
                self.verdict.remarks.push(remark);
                return None;
            }
            _ => return None,
        };
        let hint = match made.function.id {
            id::clCreateProgramWithBinary => {
                "\na binary suits one driver; capture with the program's kernel cache off"
            }
            _ => "",
        };
        Some(format!("it gave {}; recorded: {recorded}{hint}", gave()))
    }

    fn refusal(&self, made: &Prepared) -> Refusal {
        let status = if made.status() == 0 { "null".into() } else { describe_error(made.status()) };
        Refusal { status, reasons: String::new(), build_log: self.build_log(made) }
    }

    fn build_log(&self, made: &Prepared) -> String {
        let builds = [id::clBuildProgram, id::clCompileProgram].contains(&made.function.id);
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

    fn take_effects(&mut self, made: &Prepared, call: &Call) {
        let Prepared { seq, returned: address, .. } = *made;
        match call.returns {
            Returned::Nothing => {}
            Returned::Object(id, memory) => self.created(made, id, memory),
            Returned::Allocation { id, memory, address: was_at } => {
                let recorded = Extent::linear(0, memory.size);
                let was_at = Some(was_at);
                self.host.open(seq, Space { address, recorded, actual: recorded, was_at });
                self.addresses.add_allocation(address, memory.size);
                self.objects.allocations.insert(seq, id);
                self.created(made, id, Some(memory));
            }
            Returned::Mapping { extent: recorded, image } => {
                let [row, slice] =
                    ["image_row_pitch", "image_slice_pitch"].map(|at| made.output(at, POINTER));
                let actual = image.and_then(|(image, region)| image.in_host(region, row, slice));
                let actual = actual.unwrap_or(recorded);
                self.host.open(seq, Space { address, recorded, actual, was_at: None });
            }
        }
        if let Some(points) = &call.sync_points
            && let Some(recorded) = points.made
        {
            let given = made.output("sync_point", 4) as u32;
            self.objects.sync_points.insert((points.command_buffer, recorded), given);
        }
        for &space in &call.closes {
            self.host.close(space);
            self.objects.free(space);
        }
        self.objects.follow_user_events(call);
        self.progress
            .unset_user_events
            .store(self.objects.unset_user_events.len(), Ordering::Relaxed);
        if made.wants_event {
            let event = made.output("event", POINTER);
            if *call.arg("event") != Value::Null {
                // SAFETY: the driver has just made it.
                _ = unsafe { self.driver.loader.call(id::clRetainEvent, &[event]) };
            }
            self.events.insert(seq, event);
        }
    }

    pub(super) fn expect(&mut self, seq: u64, expect: &Expect) -> Stopped<()> {
        let Expect { area, content, origin } = expect;
        if self.undone.contains(&seq) || !self.host.has(area.base) {
            return Ok(());
        }
        let may_be_all_unset = matches!(origin.unset, Unset::Any | Unset::AnyOnRecordedDevice);
        self.verdict.reads += u64::from(!may_be_all_unset);
        let mut is_equal = true;
        self.host.zip(area, content, |expected, actual| is_equal &= expected == actual)?;
        let known = if is_equal { None } else { self.plan.type_of(seq, origin) };
        let mut comparison = Comparison::new(origin, known, self.options.tolerance);
        // The replay's first byte that differs as part of an address.
        let in_address = Cell::new(None);
        if !is_equal {
            let is_marked = comparison.mark_test(self.excuse(expect)?);
            self.host.zip(area, content, |expected, actual| {
                comparison.feed(expected, actual, |at| {
                    if is_marked(expected, actual, at) {
                        return true;
                    }
                    let is_address = self.addresses.explain(expected, actual, at);
                    in_address.set(in_address.get().or(is_address.then_some(actual[at])));
                    is_address
                })
            })?;
        }
        let is_upload = match expect.upload_if_other(&self.host.data).map_err(|e| e.to_string())? {
            Some(upload) => Some(upload == self.host.load(area)?),
            None => None,
        };
        match (comparison.describe(["recorded", "replayed"]), &comparison.first) {
            (Some(mut text), Some((_, [_, actual]))) => {
                if comparison.begins_with_mark(self.mark) {
                    text += "\nthe replay left these bytes as cltap had filled the new memory; the recording may hold unset bytes there too";
                } else if is_upload == Some(true) {
                    text += "\nthe replay gives back what was uploaded; the recording did not";
                }
                let byte = Some(actual[0]);
                self.differ(Difference { byte, ..Difference::new(seq, origin.function, text) });
            }
            _ if in_address.get().is_some() => {
                let byte = in_address.get();
                self.differ(Difference { byte, ..Difference::in_addresses(seq, origin.function) });
            }
            _ if is_upload == Some(false) && self.verdict.remarks.len() < 8 => {
                let name = origin.function;
                let number = self.plan.number(seq);
                let remark = format!(
                    "as in the recording, #{number} {name} does not give back what was uploaded"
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
            Unset::AnyOnRecordedDevice => self.driver.description.is_recorded_one,
            Unset::NotAllOnRecordedDevice if !self.driver.description.is_recorded_one => false,
            _ => self.host.load(&expect.area)?.iter().any(|&byte| byte != mark),
        };
        Ok(is_excused.then_some(mark))
    }

    fn differ(&mut self, difference: Difference) {
        let number = self.differences.add(&difference);
        if number <= MAX_DIFFERENCES {
            self.verdict.differences.push(difference);
            // A crash may follow.
            if number.is_power_of_two() {
                _ = self.verdict.publish(&self.folder);
            }
        }
    }
}
