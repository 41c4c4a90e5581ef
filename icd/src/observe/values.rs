//! Notes which arguments of a new kernel are passed by value. `clSetKernelArg` has no types, so
//! without this a number that equals a handle would be taken for its object.

use cltap_api::cl::*;
use cltap_api::{Function, Kind, id};
use cltap_trace::Note;
use cltap_trace::note::ValueArgument;
use dashmap::DashSet;
use rustc_hash::FxBuildHasher;

use crate::driver::Alive;
use crate::fixes::support::handles;
use crate::hook::{Call, Watch};

#[derive(Default)]
pub struct Values {
    /// The addresses whose latest note lists any argument.
    noted: DashSet<u64, FxBuildHasher>,
}

impl Watch for Values {
    fn wants(&self, function: &Function) -> bool {
        handles::makes(function, Kind::Kernel)
    }

    fn after(&self, call: &mut Call<'_>) {
        if !call.succeeded() {
            return;
        }
        for (_, kernel) in handles::made(call) {
            // SAFETY: the driver has just made it.
            let arguments = value_arguments(unsafe { Alive::new(kernel) });
            let replaces = self.noted.remove(&kernel).is_some();
            if !arguments.is_empty() {
                self.noted.insert(kernel);
            } else if !replaces {
                continue;
            }
            call.note(&Note::ValueArguments { kernel, arguments });
        }
    }
}

/// Those that may be as large as a handle. Empty where the driver does not tell.
pub fn value_arguments(kernel: Alive) -> Vec<ValueArgument> {
    let mut arguments = Vec::new();
    let count = kernel.ask(id::clGetKernelInfo, CL_KERNEL_NUM_ARGS).value::<u32>().unwrap_or(0);
    if count == 0 || !has_argument_info(kernel) {
        return arguments;
    }
    for index in 0..count {
        let ask = |name| kernel.ask_argument(index, name);
        match ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER).value() {
            Some(CL_KERNEL_ARG_ADDRESS_PRIVATE) => {
                arguments.extend(
                    ask(CL_KERNEL_ARG_TYPE_NAME).text().and_then(|name| of_type(index, &name)),
                );
            }
            Some(_) => {}
            None => break,
        }
    }
    arguments
}

/// `clGetKernelArgInfo` came with OpenCL 1.2.
fn has_argument_info(kernel: Alive) -> bool {
    let context = kernel.ask(id::clGetKernelInfo, CL_KERNEL_CONTEXT).object();
    let device = context.and_then(|context| context.devices_of_context().first().copied());
    device.and_then(|device| device.platform_of_device()?.platform_version()) >= Some((1, 2))
}

/// For an argument that the driver calls private. `None` if its size or its type says enough.
fn of_type(index: u32, name: &str) -> Option<ValueArgument> {
    // Drivers that know too little of a kernel call any argument private.
    let is_object = name.is_empty()
        || name.contains('*')
        || name.contains("image")
        || ["sampler_t", "queue_t"].contains(&name);
    match number_size(name) {
        Some(size) => {
            (size == size_of::<usize>()).then_some(ValueArgument { index, is_number: true })
        }
        None => (!is_object).then_some(ValueArgument { index, is_number: false }),
    }
}

/// The bytes of a built-in scalar or vector type, such as `uint2`.
fn number_size(name: &str) -> Option<usize> {
    let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let lanes = match &name[scalar.len()..] {
        "" => 1,
        "3" => 4,
        lanes @ ("2" | "4" | "8" | "16") => lanes.parse().ok()?,
        _ => return None,
    };
    match scalar {
        "char" | "uchar" => Some(lanes),
        "short" | "ushort" | "half" => Some(2 * lanes),
        "int" | "uint" | "float" => Some(4 * lanes),
        "long" | "ulong" | "double" => Some(8 * lanes),
        _ => None,
    }
}
