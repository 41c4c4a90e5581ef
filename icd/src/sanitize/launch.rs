//! One launch of a twin: its arguments, and what it has found.

use std::sync::Arc;

use cltap_api::cl::CL_KERNEL_FUNCTION_NAME;
use cltap_core::call::{Call, Object, lock};
use cltap_core::state::{Reference, new_ticket};
use cltap_sanitize::{Added, Cells, NO_CELL, Parameter};
use cltap_trace::sanitized::{Fault, Gap, Problem, Sanitized};

use super::arguments::{Arguments, set_size, set_value};
use super::cells::{self, Numbered};
use super::contexts::{self, Context};
use super::layout::{Layout, Shape};
use super::reports::Report;
use super::twins::{Target, Twins};
use super::variants::{self, Choice, Request};
use super::{Sanitizer, allocations, note, programs, unset};

pub struct Launch {
    context: Arc<Context>,
    choice: Choice,
    twin: Reference,
    arguments: Arguments,
    shape: Shape,
    name: String,
    report: Report,
    cells: Option<Numbered>,
    /// By parameter.
    sets: Vec<Option<unset::Ready>>,
    /// Of shadows.
    pub fills: Vec<Reference>,
    gaps: Vec<Gap>,
}

fn no_answer() -> Gap {
    Gap::Trouble("the driver did not answer a query about the kernel".into())
}

fn twins_of(
    sanitizer: &'static Sanitizer,
    context: &Context,
    kernel: Object<'_>,
    device: Object<'_>,
) -> Result<Arc<Twins>, Gap> {
    let key = (kernel.program().ok_or_else(no_answer)?.handle(), device.handle());
    if let Some(twins) = lock(&context.twins).get(&key) {
        return Ok(twins.clone());
    }
    let twins = Arc::new(Twins::new(sanitizer, programs::recipe(key.0, key.1)?, device));
    Ok(lock(&context.twins).entry(key).or_insert(twins).clone())
}

impl Launch {
    pub fn prepare(
        sanitizer: &'static Sanitizer,
        call: &Call<'_>,
        kernel: Object<'_>,
        queue: Object<'_>,
    ) -> Result<Launch, Gap> {
        let (owner, device) = kernel.context().zip(queue.devices().pop()).ok_or_else(no_answer)?;
        let (target, context) =
            (Target { context: owner, device }, contexts::get_or_add(owner.handle()));
        let twins = twins_of(sanitizer, &context, kernel, device)?;
        let name = kernel.info(CL_KERNEL_FUNCTION_NAME).text().ok_or_else(no_answer)?;
        let (shape, arguments) = (Shape::of(call), Arguments::of(kernel.handle()));
        let choice = variants::choose(
            &twins,
            Request { target, kernel, name: &name, shape: &shape, arguments: &arguments },
        )?;
        let allocations =
            if choice.written.twin.needs_allocations { allocations::all() } else { Vec::new() };
        let mut launch = Launch {
            twin: twins
                .built(&choice.written, target, &name)?
                .take_kernel()
                .map_err(Gap::LaunchRefused)?,
            report: Report::take(&context, target, &allocations).map_err(Gap::LaunchRefused)?,
            gaps: choice
                .memories
                .iter()
                .any(|memory| memory.is_unknown)
                .then_some(Gap::OtherMemory)
                .into_iter()
                .collect(),
            context,
            choice,
            arguments,
            shape,
            name,
            cells: None,
            sets: Vec::new(),
            fills: Vec::new(),
        };
        launch.find_sets(target, queue);
        let (layout, numbers) = launch.find_cells(target, queue, sanitizer.checks.races);
        launch
            .set_arguments(&layout, numbers, allocations.len() as u32)
            .map_err(Gap::LaunchRefused)?;
        Ok(launch)
    }

    pub fn twin_handle(&self) -> u64 {
        self.twin.handle()
    }

    /// See [`Shape::swapped`], for a twin that needs that.
    pub fn swapped_shape(&self) -> [Option<Vec<usize>>; 3] {
        self.choice.swapped_axis.map(|axis| self.shape.swapped(axis)).unwrap_or_default()
    }

    fn find_sets(&mut self, target: Target<'_>, queue: Object<'_>) {
        let all = || self.choice.written.twin.parameters.iter().zip(&self.choice.memories);
        let follows = |parameter: &Parameter| {
            matches!(parameter, Parameter::Buffer { follows_writes: true, .. })
        };
        for (_, memory) in
            all().filter(|(parameter, memory)| memory.is_buffer && !follows(parameter))
        {
            unset::set_all(memory.storage, queue.handle());
        }
        for (_, memory) in all() {
            let ready = memory
                .is_buffer
                .then(|| unset::prepare(&self.context, target, queue, memory.storage));
            let ready = ready
                .and_then(|ready| ready.inspect_err(|gap| self.gaps.push(gap.clone())).ok()?);
            self.fills.extend(ready.as_ref().and_then(|ready| ready.filled.clone()));
            self.sets.push(ready);
        }
    }

    /// Gives [`Added::Numbers`] too.
    fn find_cells(
        &mut self,
        target: Target<'_>,
        queue: Object<'_>,
        has_races: bool,
    ) -> (Layout, [u64; 4]) {
        let Choice { written, memories, local_cells, .. } = &self.choice;
        let (twin, items) = (&written.twin, self.shape.items());
        let layout = Layout::of(twin, memories);
        // Groups for whose local shadow there is no room say so themselves.
        let mut groups = 0;
        if twin.local_cells.is_some() && !twin.added.contains(&Added::LocalCells) {
            let room = cells::room(&self.context, target.device).saturating_sub(layout.cells);
            groups = self.shape.groups().min(room / local_cells);
        }
        let wanted = layout.cells.saturating_add(groups * local_cells);
        let mut numbers = [1, *local_cells, layout.cells, groups];
        if wanted == 0 && (twin.local_cells.is_none() || items < cltap_sanitize::MAX_ITEMS) {
            return (layout, numbers);
        }
        self.cells = cells::take(&self.context, target, queue, wanted, items);
        let Some(cells) = &mut self.cells else {
            self.gaps.push(if has_races { Gap::NoRoomForRaces } else { Gap::NoRoomForUnset });
            let local_cells = if items < cltap_sanitize::MAX_ITEMS { *local_cells } else { 0 };
            return (Layout::without_cells(memories.len()), [1, local_cells, 0, 0]);
        };
        self.fills.extend(cells.shadow.pending_fill());
        numbers[0] = cells.next_item;
        (layout, numbers)
    }

    fn set_arguments(
        &self,
        layout: &Layout,
        numbers: [u64; 4],
        allocations: u32,
    ) -> Result<(), i32> {
        let (twin, kernel) = (&self.choice.written.twin, self.twin.object());
        // SAFETY: `memories::of` has found each handle alive.
        unsafe { self.arguments.set_on(kernel) }?;
        for (index, &added) in (twin.parameters.len() as u32..).zip(&twin.added) {
            // SAFETY: the buffer is held.
            let set_buffer = |buffer: Option<&Reference>| unsafe {
                set_value(kernel, index, &(buffer.map_or(0, Reference::handle) as usize))
            };
            // SAFETY: these parameters are numbers.
            unsafe {
                match added {
                    Added::Report => set_buffer(Some(&self.report.buffer)),
                    Added::AllocationCount => set_value(kernel, index, &allocations),
                    Added::Numbers => {
                        set_value(kernel, index, &numbers.map(|number| number.min(NO_CELL) as u32))
                    }
                    Added::Cells => {
                        set_buffer(self.cells.as_ref().map(|cells| &cells.shadow.buffer))
                    }
                    Added::LocalCells => {
                        set_size(kernel, index, self.choice.local_cells * Cells::BYTES)
                    }
                    Added::Extent(parameter) => {
                        let memory = &self.choice.memories[parameter];
                        set_value(
                            kernel,
                            index,
                            &[
                                memory.offset,
                                memory.size(),
                                layout.first_cells[parameter],
                                memory.range.start,
                            ],
                        )
                    }
                    Added::Set(parameter) => {
                        set_buffer(self.sets[parameter].as_ref().map(|ready| &ready.shadow))
                    }
                }?
            };
        }
        Ok(())
    }

    /// Once the driver has taken it.
    pub fn follow(self, event: Reference, queue: Object<'_>) {
        let Launch {
            context,
            choice,
            twin,
            arguments,
            shape,
            name,
            report,
            cells,
            sets,
            mut gaps,
            ..
        } = self;
        let Choice { written, memories, .. } = choice;
        if arguments.take_back(twin.object(), &written.twin.parameters) {
            written.give_back(twin);
        }
        let user = cells.as_ref().map(|cells| cells.users.clone());
        if let Some(cells) = cells {
            context.cells.give_back(cells, shape.items());
        }
        let launch = cltap_sanitize::Launch {
            ticket: new_ticket(),
            kernel: name,
            global_offset: shape.offset,
            global_size: shape.global,
            storages: memories.iter().map(|memory| memory.storage).collect(),
        };
        note(Sanitized::Launched { ticket: launch.ticket });
        // Not the built twin, which would keep its context alive.
        let twin = written.twin.clone();
        let watched: Vec<_> = sets.into_iter().map(|ready| Some(ready?.watched)).collect();
        report.read_after(event, queue, &context, move |report| {
            drop(user);
            let lost = || (Vec::new(), vec![Gap::NoReport]);
            let (faults, more_gaps) =
                report.map_or_else(lost, |report| twin.read_report(report, &launch));
            for fault in faults.into_iter().filter(|fault| !may_have_been_set(fault, &watched)) {
                note(Sanitized::Fault(fault.into()));
            }
            gaps.extend(more_gaps);
            note(Sanitized::Ended { ticket: launch.ticket, kernel: launch.kernel, gaps });
        });
    }
}

fn may_have_been_set(fault: &Fault, watched: &[Option<unset::Watched>]) -> bool {
    let buffer = || watched.get(fault.memory.as_ref()?.argument? as usize)?.as_ref();
    matches!(fault.problem, Problem::Unset { .. })
        && buffer().is_some_and(unset::Watched::may_be_overtaken)
}
