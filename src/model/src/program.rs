//! What the trace says of the process, its modules and its drivers. All text here is safe to print.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use cltap_trace::note::{Device, Direct3dSurface, Module, Platform, Process, ValueArgument};
use cltap_trace::python::{self, Python};
use cltap_trace::{MAX_FRAMES, MAX_STACKS, Note};
use rustc_hash::FxHashMap;

use crate::CallRef;
use crate::show::{MAX_NAME_BYTES, printable, short_name};

/// Of each sort; real programs have a few dozen.
const MAX_ENTRIES: usize = 4096;
const MAX_KERNELS: usize = 1 << 16;
/// Above any device's limit on a kernel's arguments.
pub(crate) const MAX_ARGUMENTS: usize = 4096;
/// Of all kernels together.
const MAX_VALUE_ARGUMENTS: usize = 1 << 20;
/// Enough for the calls that threads are in at one time.
const MAX_WRAPPINGS: usize = 64;

#[derive(Clone, Default)]
pub struct Program {
    pub process: Process,
    /// By handle.
    pub platforms: BTreeMap<u64, Platform>,
    pub devices: BTreeMap<u64, Device>,
    /// By start address. Paths are as recorded, to open files with.
    modules: BTreeMap<u64, Module>,
    /// Return addresses, by their stack's number.
    pub(crate) stacks: BTreeMap<u32, Vec<u64>>,
    /// By their number. The text is as recorded, but cut.
    python_lines: BTreeMap<u16, Arc<Python>>,
    /// The program's calls, folded ones included, and the highest thread number among them.
    pub calls: u64,
    pub threads: u32,
    /// Once the process has begun to exit: on which thread, and after which call.
    pub exiting: Option<(u32, u64)>,
    pub first_call: Option<CallRef>,
    /// The first call after it began to exit, and how many there have been.
    pub late_calls: Option<(CallRef, u64)>,
    /// By kernel handle, and sorted by index. Most kernels have none.
    pub(crate) value_arguments: FxHashMap<u64, Vec<ValueArgument>>,
    /// Of all kernels together.
    value_argument_count: usize,
    /// It has called a function that cltap does not know, whose effects the trace lacks. Where the
    /// library could not watch for that call, to have the function's address is enough.
    pub has_unknown_function: bool,
    /// The calls up to this one were dropped at the size limit; 0 in a whole trace.
    pub dropped_through: u64,
    /// There was no room to keep all that was alive then, so commands may touch unknown memory.
    pub kept_partly: bool,
    /// The workarounds that have left a call alone.
    declined: Vec<String>,
    /// Newest first.
    wrappings: VecDeque<Wrapping>,
}

/// What was noted in a call that wraps a surface.
#[derive(Clone, Default)]
struct Wrapping {
    seq: u64,
    surface: Option<Direct3dSurface>,
    is_copied: bool,
}

impl Program {
    /// The module that a caller returns to.
    pub fn module_at(&self, caller: u64) -> Option<&Module> {
        let address = python::address_of(caller);
        self.modules
            .range(..=address)
            .next_back()
            .map(|entry| entry.1)
            .filter(|module| address < module.end)
    }

    /// The file name of the module that holds this address.
    pub fn module_name(&self, address: u64) -> Option<String> {
        self.module_at(address).map(|module| file_name(&module.path))
    }

    pub(crate) fn python_line(&self, caller: u64) -> Option<&Python> {
        self.python_lines.get(&python::line_of(caller)?).map(Arc::as_ref)
    }

    /// Whether some call was made from Python, whatever the executable's name.
    pub fn has_python_lines(&self) -> bool {
        !self.python_lines.is_empty()
    }

    /// The executable's file name.
    pub fn name(&self) -> String {
        file_name(&self.process.executable)
    }

    /// Whether this workaround is on, and has applied to every call so far.
    pub fn is_mended_by(&self, name: &str) -> bool {
        self.has_fix(name) && !self.declined.iter().any(|fix| fix == name)
    }

    /// Whether this workaround is on.
    pub fn has_fix(&self, name: &str) -> bool {
        self.process.fixes.iter().any(|fix| fix == name)
    }

    pub(crate) fn value_argument(&self, kernel: u64, index: u64) -> Option<ValueArgument> {
        let arguments = self.value_arguments.get(&kernel)?;
        let found = arguments.binary_search_by_key(&index, |argument| argument.index.into());
        found.ok().map(|position| arguments[position])
    }

    fn wrapping(&self, seq: u64) -> Option<&Wrapping> {
        self.wrappings.iter().find(|wrapping| wrapping.seq == seq)
    }

    /// What Direct3D says of the surface that the call `seq`, which is recent, wraps.
    pub fn surface_in(&self, seq: u64) -> Option<&Direct3dSurface> {
        self.wrapping(seq)?.surface.as_ref()
    }

    /// Whether `interop-copy` has answered that call in the driver's place.
    pub fn is_copied(&self, seq: u64) -> bool {
        self.wrapping(seq).is_some_and(|wrapping| wrapping.is_copied)
    }

    /// A note in the call `seq`, which wraps a surface.
    pub(crate) fn take_in_wrapping(&mut self, seq: u64, note: &Note) {
        let known = self.wrappings.iter().position(|wrapping| wrapping.seq == seq);
        let mut wrapping = known.and_then(|at| self.wrappings.remove(at)).unwrap_or_default();
        match note {
            Note::Direct3dSurface(surface) => {
                let [format, pool] = [&surface.format, &surface.pool].map(|text| printable(text));
                wrapping.surface = Some(Direct3dSurface { format, pool, ..**surface });
            }
            Note::Workaround { fix, applied: true, .. } if fix == "interop-copy" => {
                wrapping.is_copied = true;
            }
            _ => {}
        }
        self.wrappings.truncate(MAX_WRAPPINGS - 1);
        self.wrappings.push_front(Wrapping { seq, ..wrapping });
    }

    /// The first call, or one that comes after the exit has begun.
    #[cold]
    pub(crate) fn take_edge_call(&mut self, call: CallRef) {
        self.first_call.get_or_insert(call);
        if self.exiting.is_some() {
            self.late_calls.get_or_insert((call, 0)).1 += 1;
        }
    }

    /// The notes that would rebuild it, with at most `most` stacks and kernels. `earlier` comes after the
    /// modules, which its findings need, and before the devices, which it names.
    pub(crate) fn notes(&self, most: usize, earlier: Note) -> impl Iterator<Item = Note> {
        let stack =
            |(&number, frames): (_, &Vec<_>)| Note::Stack { number, frames: frames.clone() };
        let values = |(&kernel, arguments): (_, &Vec<_>)| Note::ValueArguments {
            kernel,
            arguments: arguments.clone(),
        };
        // A line takes a fraction of an object's room.
        let lines = self.python_lines.values().take(most.saturating_mul(4));
        std::iter::once(Note::Process(self.process.clone().into()))
            .chain(self.modules.values().map(|module| Note::Module(module.clone().into())))
            .chain(lines.map(|line| Note::Python(Python::clone(line).into())))
            .chain([earlier])
            .chain(self.platforms.values().map(|platform| Note::Platform(platform.clone().into())))
            .chain(self.devices.values().map(|device| Note::Device(device.clone().into())))
            .chain(self.stacks.iter().take(most).map(stack))
            .chain(self.value_arguments.iter().take(most).map(values))
    }

    /// Drivers' lists of extensions take a few kilobytes each.
    pub(crate) fn footprint(&self) -> usize {
        let drivers = self.platforms.len() + self.devices.len();
        drivers * 4096
            + (self.modules.len() + self.stacks.len()) * 256
            + (self.value_arguments.len() + self.python_lines.len()) * 128
            + self.value_argument_count * size_of::<ValueArgument>()
    }

    pub(crate) fn take_in(&mut self, note: &Note) {
        fn clean<'a>(texts: impl IntoIterator<Item = &'a mut String>) {
            for text in texts {
                *text = printable(text);
            }
        }
        match note {
            Note::Process(process) => {
                self.process = (**process).clone();
                let Process { executable, command, host, cltap_version, fixes, .. } =
                    &mut self.process;
                clean([executable, host, cltap_version].into_iter().chain(command).chain(fixes));
            }
            Note::Workaround { fix, applied: false, .. }
                if self.declined.len() < 64 && self.is_mended_by(fix) =>
            {
                self.declined.push(fix.clone());
            }
            Note::Platform(platform) if self.platforms.len() < MAX_ENTRIES => {
                let mut platform = (**platform).clone();
                clean([
                    &mut platform.name,
                    &mut platform.vendor,
                    &mut platform.version,
                    &mut platform.extensions,
                ]);
                self.platforms.insert(platform.handle, platform);
            }
            Note::Device(device) if self.devices.len() < MAX_ENTRIES => {
                let mut device = (**device).clone();
                let Device { name, vendor, version, driver_version, extensions, .. } = &mut device;
                clean([name, vendor, version, driver_version, extensions]);
                self.devices.insert(device.handle, device);
            }
            Note::Module(module) if self.modules.len() < MAX_ENTRIES => {
                self.modules.insert(module.start, (**module).clone());
            }
            Note::ValueArguments { kernel, arguments } => {
                let old = self.value_arguments.remove(kernel);
                self.value_argument_count -= old.map_or(0, |old| old.len());
                if (1..=MAX_ARGUMENTS).contains(&arguments.len())
                    && self.value_arguments.len() < MAX_KERNELS
                    && self.value_argument_count + arguments.len() <= MAX_VALUE_ARGUMENTS
                {
                    self.value_argument_count += arguments.len();
                    self.value_arguments.insert(*kernel, arguments.clone());
                }
            }
            Note::Python(line) if line.number <= python::MAX_LINES => {
                let (file, function) =
                    (last_bytes(&line.file).into(), last_bytes(&line.function).into());
                self.python_lines.insert(line.number, Python { file, function, ..**line }.into());
            }
            Note::UnknownFunctionCalled { .. } => self.has_unknown_function = true,
            Note::Stack { number, frames } if *number <= MAX_STACKS => {
                self.stacks.insert(*number, frames.iter().copied().take(MAX_FRAMES).collect());
            }
            _ => {}
        }
    }
}

/// A path's end says most.
fn last_bytes(text: &str) -> &str {
    let starts = text.len().saturating_sub(MAX_NAME_BYTES)..=text.len();
    starts.into_iter().find_map(|start| text.get(start..)).unwrap_or_default()
}

pub(crate) fn file_name(path: &str) -> String {
    let separators = if path.starts_with('/') { ['/'; 2] } else { ['/', '\\'] };
    short_name(path.rsplit(separators).next().unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn value_arguments_are_counted_and_limited() {
        let mut program = Program::default();
        let arguments = vec![ValueArgument { index: 0, is_number: true }; MAX_ARGUMENTS];
        for kernel in (0..1000).chain(0..1000) {
            program.take_in(&Note::ValueArguments { kernel, arguments: arguments.clone() });
        }
        let held: usize = program.value_arguments.values().map(|all| size_of_val(&all[..])).sum();
        assert_eq!(held, MAX_VALUE_ARGUMENTS * size_of::<ValueArgument>());
        assert!((held..2 * held).contains(&program.footprint()));
    }
}
