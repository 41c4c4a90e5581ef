//! What each kernel has as its arguments.

use cltap_api::cl::{CL_KERNEL_EXEC_INFO_SVM_PTRS, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL};
use cltap_api::{Function, Kind, Role, arg, id};
use smallvec::SmallVec;

use super::{Details, change_or_add, get, now, read, remembers_dead_events};
use crate::call::{Call, Hook, Object};

const POINTER: usize = size_of::<usize>();
/// Above any device's limits on a kernel's arguments.
const MAX_ARGUMENTS: usize = 4096;
const MAX_ARGUMENT_BYTES: u64 = 64 << 10;
const POINTER_LISTS: [u32; 2] = [CL_KERNEL_EXEC_INFO_SVM_PTRS, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL];

#[derive(Clone, Default)]
pub struct Kernel {
    pub arguments: Vec<Argument>,
    /// The pointers that `clSetKernelExecInfo` has listed, for each of [`POINTER_LISTS`].
    pub listed: [Vec<u64>; 2],
    /// It may reach any allocation.
    pub is_indirect: bool,
}

#[derive(Clone, Default)]
pub struct Argument {
    /// Its words, any of which may be a handle or a pointer.
    pub words: SmallVec<[u64; 1]>,
    /// Its value, if `clSetKernelArg` gave it just a handle's size.
    pub handle: Option<u64>,
    /// The kind of the counted object that had that handle then. Only while dead objects are known.
    pub kind: Option<Kind>,
    /// Objects with this serial or a later one were made after it was set.
    pub set_before: u64,
}

impl Kernel {
    /// The arguments that may be handles, each with its index.
    pub fn handles(&self) -> impl Iterator<Item = (u32, u64)> {
        (0..).zip(&self.arguments).filter_map(|(index, argument)| Some((index, argument.handle?)))
    }
}

/// `look` runs under a lock, so it must neither call the driver nor use the table.
pub fn kernel<R>(handle: u64, look: impl FnOnce(&Kernel) -> R) -> Option<R> {
    read(handle, |entry| match &entry.details {
        Details::Kernel(kernel) => Some(look(kernel)),
        _ => None,
    })?
}

fn change_kernel(kernel: Object<'_>, change: impl FnOnce(&mut Kernel)) {
    change_or_add(kernel, |entry| match &mut entry.details {
        Details::Kernel(kernel) => change(kernel),
        none => {
            let mut kernel = Box::default();
            change(&mut kernel);
            *none = Details::Kernel(kernel);
        }
    });
}

pub struct Arguments;

impl Hook for Arguments {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        function.role == Role::SetArg
            || [id::clCloneKernel, id::clSetKernelExecInfo].contains(&function.id)
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        let Some(subject) = call.subject().filter(|_| call.succeeded()) else { return };
        let index = call.get(arg::arg_index) as usize;
        if let Some(clone) = call.made() {
            let source = kernel(subject.handle(), Kernel::clone).unwrap_or_default();
            change_kernel(clone, |kernel| *kernel = source);
        } else if call.id() == id::clSetKernelExecInfo {
            take_in_exec_info(call, subject);
        } else if index < MAX_ARGUMENTS {
            let argument = argument_of(call);
            change_kernel(subject, |kernel| {
                if kernel.arguments.len() <= index {
                    kernel.arguments.resize_with(index + 1, Argument::default);
                }
                kernel.arguments[index] = argument;
            });
        }
    }
}

fn take_in_exec_info(call: &Call<'_>, subject: Object<'_>) {
    let Some(list) = POINTER_LISTS.iter().position(|&name| call.asks_for(name)) else {
        return change_kernel(subject, |kernel| kernel.is_indirect = true);
    };
    let count = call.get(arg::param_value_size) as usize / POINTER;
    let pointers = (0..count).map_while(|index| call.field(arg::param_value, index, POINTER));
    let pointers = pointers.collect();
    change_kernel(subject, |kernel| kernel.listed[list] = pointers);
}

fn argument_of(call: &Call<'_>) -> Argument {
    let handle = call.argument_word();
    let size = call.get(arg::arg_size);
    let mut words = SmallVec::new();
    if let Some(handle) = handle {
        words.push(handle);
    } else if call.id() != id::clSetKernelArg {
        words.push(call.get(arg::arg_value));
    } else if size <= MAX_ARGUMENT_BYTES {
        let word = |index| call.field(arg::arg_value, index, POINTER);
        words.extend((0..size as usize / POINTER).map_while(word));
    }
    let named = handle.filter(|_| remembers_dead_events()).and_then(get);
    let kind = named.filter(|known| known.references.is_some()).map(|known| known.kind);
    Argument { words, handle, kind, set_before: now() }
}
