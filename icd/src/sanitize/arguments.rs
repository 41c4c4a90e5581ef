//! What the program has set on each kernel, to set the same on its twin.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use cltap_api::{Function, Kind, Role, arg, calls, id};
use cltap_core::call::{Call, Hook, Object, Route, address_of, lock};
use cltap_core::state::objects::{self, Known, Tag};
use cltap_sanitize::Parameter;

#[derive(Clone, Default)]
pub struct Arguments {
    pub by_index: BTreeMap<u32, Argument>,
    /// By name: the function that has set it, and its value.
    exec_infos: BTreeMap<u32, (usize, Arc<[u8]>)>,
}

#[derive(Clone)]
pub enum Argument {
    /// With the memory object or the sampler that had these bytes as its handle when they were set.
    Bytes(Arc<[u8]>, Option<Named>),
    /// Local memory of this size, or a null buffer.
    NoValue(u64),
    /// Into SVM or USM, with the function that has set it.
    Pointer {
        address: u64,
        setter: usize,
    },
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Named {
    pub handle: u64,
    serial: u64,
}

impl Named {
    fn of(handle: u64) -> Option<Named> {
        let known = objects::get(handle).filter(|known| !known.is_dead())?;
        matches!(known.kind, Kind::Mem | Kind::Sampler)
            .then_some(Named { handle, serial: known.serial })
    }

    /// `None` once it has died: a kernel does not keep its arguments alive.
    pub fn known(self) -> Option<Known> {
        objects::get(self.handle).filter(|known| known.serial == self.serial && !known.is_dead())
    }
}

static ARGUMENTS: Tag<Arc<Mutex<Arguments>>> = Tag::new();

impl Arguments {
    pub fn of(kernel: u64) -> Arguments {
        ARGUMENTS.get(kernel).map(|arguments| lock(&arguments).clone()).unwrap_or_default()
    }

    pub fn named(&self) -> impl Iterator<Item = Named> {
        self.by_index.values().filter_map(|argument| match argument {
            Argument::Bytes(_, named) => *named,
            _ => None,
        })
    }

    /// Gives whether the twin may be kept for another launch. On rusticl a kernel puts off the end of
    /// its arguments, and neither an image nor an execution info can be taken back.
    pub fn take_back(&self, twin: Object<'_>, parameters: &[Parameter]) -> bool {
        let take_back = |(index, parameter): (u32, &Parameter)| match parameter {
            Parameter::Value | Parameter::Local => true,
            Parameter::Image => false,
            // SAFETY: the handle is null.
            Parameter::Buffer { .. } => unsafe { set_value(twin, index, &0usize) }.is_ok(),
        };
        self.exec_infos.is_empty() && (0..).zip(parameters).all(take_back)
    }

    /// # Safety
    /// Each handle among them must be alive.
    pub unsafe fn set_on(&self, twin: Object<'_>) -> Result<(), i32> {
        let kernel = twin.handle();
        for (&arg_index, argument) in &self.by_index {
            match *argument {
                // SAFETY: the caller vouches for a handle.
                Argument::Bytes(ref bytes, _) => unsafe { set_value(twin, arg_index, &bytes[..]) }?,
                Argument::NoValue(size) => set_size(twin, arg_index, size)?,
                Argument::Pointer { address: arg_value, setter } => {
                    let set = calls::clSetKernelArgSVMPointer { kernel, arg_index, arg_value };
                    // SAFETY: the driver has taken the same call for a kernel with these parameters.
                    unsafe { Route::DIRECT.call_at(setter, set) }?;
                }
                Argument::Unknown => {}
            }
        }
        for (&param_name, (setter, value)) in &self.exec_infos {
            let (param_value_size, param_value) = (value.len() as u64, address_of(&value[..]));
            let set =
                calls::clSetKernelExecInfo { kernel, param_name, param_value_size, param_value };
            // SAFETY: as above.
            unsafe { Route::DIRECT.call_at(*setter, set) }?;
        }
        Ok(())
    }
}

/// # Safety
/// Where the parameter is an object, the value must be null or a live handle.
pub unsafe fn set_value<T: ?Sized>(
    kernel: Object<'_>,
    arg_index: u32,
    value: &T,
) -> Result<(), i32> {
    let (kernel, arg_size, arg_value) =
        (kernel.handle(), size_of_val(value) as u64, address_of(value));
    // SAFETY: the kernel is alive, and the caller vouches for the value.
    unsafe { Route::DIRECT.call(calls::clSetKernelArg { kernel, arg_index, arg_size, arg_value }) }
        .map(drop)
}

pub fn set_size(kernel: Object<'_>, arg_index: u32, arg_size: u64) -> Result<(), i32> {
    let set = calls::clSetKernelArg { kernel: kernel.handle(), arg_index, arg_size, arg_value: 0 };
    // SAFETY: the kernel is alive.
    unsafe { Route::DIRECT.call(set) }.map(drop)
}

pub struct Recorder;

impl Hook for Recorder {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        function.role == Role::SetArg
            || [id::clCloneKernel, id::clSetKernelExecInfo, id::clSetKernelExecInfoARM]
                .contains(&function.id)
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        let Some(kernel) = call.subject().filter(|_| call.succeeded()) else { return };
        let arguments = ARGUMENTS.get(kernel.handle());
        let arguments = arguments.unwrap_or_else(|| ARGUMENTS.get_or_put(kernel, &Arc::default()));
        if let Some(clone) = call.made() {
            let copy = lock(&arguments).clone();
            ARGUMENTS.put(clone, Arc::new(Mutex::new(copy)));
        } else if call.role() == Role::SetArg {
            let argument = argument_of(call).unwrap_or(Argument::Unknown);
            lock(&arguments).by_index.insert(call.get(arg::arg_index), argument);
        } else if let Some(value) =
            call.host_bytes(call.get(arg::param_value), call.get(arg::param_value_size))
        {
            lock(&arguments)
                .exec_infos
                .insert(call.get(arg::param_name), (call.target(), value.into()));
        }
    }
}

fn argument_of(call: &Call<'_>) -> Option<Argument> {
    let (value, size) = (call.get(arg::arg_value), call.get(arg::arg_size));
    Some(match call.id() {
        id::clSetKernelArg if value == 0 => Argument::NoValue(size),
        id::clSetKernelArg => Argument::Bytes(
            call.host_bytes(value, size)?.into(),
            call.argument_word().and_then(Named::of),
        ),
        // Nothing tells where the memory behind such a pointer ends.
        id::clSetKernelArgDevicePointerEXT => return None,
        _ => Argument::Pointer { address: value, setter: call.target() },
    })
}
