//! Notes which arguments of a new kernel are passed by value. `clSetKernelArg` has no types, so
//! without this a number that equals a handle would be taken for its object.

mod declared;

use std::sync::Arc;

use cltap_api::cl::*;
use cltap_api::{Function, Kind, id};
use cltap_trace::Note;
use cltap_trace::note::ValueArgument;
use dashmap::{DashMap, DashSet};
use rustc_hash::FxBuildHasher;

use self::declared::Declarations;
use crate::driver::Alive;
use crate::fixes::support::handles;
use crate::hook::{Call, Watch};

#[derive(Default)]
pub struct Values {
    /// The addresses whose latest note lists any argument.
    noted: DashSet<u64, FxBuildHasher>,
    /// By program, as some make a kernel for each launch. An entry stays until its address is reused.
    declarations: DashMap<Alive, Arc<Declarations>, FxBuildHasher>,
}

impl Watch for Values {
    fn wants(&self, function: &Function) -> bool {
        handles::makes(function, Kind::Kernel) || handles::makes(function, Kind::Program)
    }

    fn after(&self, call: &mut Call<'_>) {
        if !call.succeeded() {
            return;
        }
        for (kind, handle) in handles::made(call) {
            // SAFETY: the driver has just made it.
            let made = unsafe { Alive::new(handle) };
            match kind {
                Kind::Kernel => self.describe(call, made),
                _ => _ = self.declarations.remove(&made),
            }
        }
    }
}

impl Values {
    fn describe(&self, call: &Call<'_>, kernel: Alive) {
        let arguments = find(kernel, |program| self.declarations_of(program));
        let kernel = kernel.handle();
        let replaces = self.noted.remove(&kernel).is_some();
        if !arguments.is_empty() {
            self.noted.insert(kernel);
        } else if !replaces {
            return;
        }
        call.note(&Note::ValueArguments { kernel, arguments });
    }

    fn declarations_of(&self, program: Alive) -> Arc<Declarations> {
        if let Some(known) = self.declarations.get(&program) {
            return known.clone();
        }
        let declarations = read_declarations(program);
        self.declarations.insert(program, declarations.clone());
        declarations
    }
}

fn read_declarations(program: Alive) -> Arc<Declarations> {
    let source = program.ask(id::clGetProgramInfo, CL_PROGRAM_SOURCE).text();
    Arc::new(Declarations::in_source(&source.unwrap_or_default()))
}

/// Those that may be as large as a handle. Empty where neither the driver nor the source tells.
pub fn value_arguments(kernel: Alive) -> Vec<ValueArgument> {
    find(kernel, read_declarations)
}

fn find(
    kernel: Alive,
    declarations_of: impl FnOnce(Alive) -> Arc<Declarations>,
) -> Vec<ValueArgument> {
    let ask = |name| kernel.ask(id::clGetKernelInfo, name);
    let count = ask(CL_KERNEL_NUM_ARGS).value::<u32>().unwrap_or(0);
    let from_source = || {
        let declarations = declarations_of(ask(CL_KERNEL_PROGRAM).object()?);
        declarations.numbers(&ask(CL_KERNEL_FUNCTION_NAME).text()?, count)
    };
    from_driver(kernel, count).or_else(from_source).unwrap_or_default()
}

/// Many drivers tell only of a program that was built with `-cl-kernel-arg-info`.
fn from_driver(kernel: Alive, count: u32) -> Option<Vec<ValueArgument>> {
    if !has_argument_info(kernel) {
        return None;
    }
    let mut arguments = Vec::new();
    for index in 0..count {
        let ask = |name| kernel.ask_argument(index, name);
        if ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER).value::<u32>()? == CL_KERNEL_ARG_ADDRESS_PRIVATE {
            arguments.extend(of_type(index, &ask(CL_KERNEL_ARG_TYPE_NAME).text()?));
        }
    }
    Some(arguments)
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
