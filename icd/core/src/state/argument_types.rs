//! Which arguments of a kernel are passed by value. `clSetKernelArg` has no types, so without this a
//! number that equals a handle would be taken for its object.

use std::sync::Arc;

use cltap_api::cl::*;
use cltap_trace::note::ValueArgument;

use super::declared::Declarations;
use super::objects::Tag;
use crate::call::Object;

// Both are kept for each program, as some make a kernel for each launch.
static DECLARATIONS: Tag<Arc<Declarations>> = Tag::new();
/// `clGetKernelArgInfo` came with OpenCL 1.2.
static HAS_ARGUMENT_INFO: Tag<bool> = Tag::new();

/// Those that may be as large as a handle. Empty where neither the driver nor the source tells.
pub fn value_arguments(kernel: Object<'_>) -> Vec<ValueArgument> {
    let Some(program) = kernel.program() else { return Vec::new() };
    let count = kernel.info(CL_KERNEL_NUM_ARGS).value::<u32>().unwrap_or(0);
    let told = from_driver(kernel, program, count);
    told.or_else(|| from_source(kernel, program, count)).unwrap_or_default()
}

fn from_source(kernel: Object<'_>, program: Object<'_>, count: u32) -> Option<Vec<ValueArgument>> {
    let declarations = DECLARATIONS.get(program.handle()).unwrap_or_else(|| {
        let source = program.info(CL_PROGRAM_SOURCE).text().unwrap_or_default();
        DECLARATIONS.get_or_put(program, &Arc::new(Declarations::in_source(&source)))
    });
    declarations.numbers(&kernel.info(CL_KERNEL_FUNCTION_NAME).text()?, count)
}

/// Many drivers tell only of a program that was built with `-cl-kernel-arg-info`.
fn from_driver(kernel: Object<'_>, program: Object<'_>, count: u32) -> Option<Vec<ValueArgument>> {
    let has_info = HAS_ARGUMENT_INFO.get(program.handle());
    let ask_version = || HAS_ARGUMENT_INFO.get_or_put(program, &(kernel.version() >= Some((1, 2))));
    if !has_info.unwrap_or_else(ask_version) {
        return None;
    }
    let mut arguments = Vec::new();
    for index in 0..count {
        // SAFETY: the platform's version has just been checked.
        let ask = |name| unsafe { kernel.argument_info(index, name) };
        if ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER).value::<u32>()? == CL_KERNEL_ARG_ADDRESS_PRIVATE {
            arguments.extend(of_type(index, &ask(CL_KERNEL_ARG_TYPE_NAME).text()?));
        }
    }
    Some(arguments)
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
pub(super) fn number_size(name: &str) -> Option<usize> {
    let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let items = match &name[scalar.len()..] {
        "" => 1,
        "3" => 4,
        items @ ("2" | "4" | "8" | "16") => items.parse().ok()?,
        _ => return None,
    };
    match scalar {
        "char" | "uchar" => Some(items),
        "short" | "ushort" | "half" => Some(2 * items),
        "int" | "uint" | "float" => Some(4 * items),
        "long" | "ulong" | "double" => Some(8 * items),
        _ => None,
    }
}
