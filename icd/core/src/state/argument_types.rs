//! Which arguments of a kernel are passed by value. `clSetKernelArg` has no types, so without this a
//! number that equals a handle would be taken for its object.

use std::sync::Arc;

use cltap_api::cl::*;
use cltap_api::size_of_type;
use cltap_trace::note::ValueArgument;

use super::declared::{self, Declarations};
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
    match size_of_type(name) {
        Some(size) => {
            (size == size_of::<usize>()).then_some(ValueArgument { index, is_number: true })
        }
        None => (!is_object).then_some(ValueArgument { index, is_number: false }),
    }
}

/// Each argument as the kernel declares it, such as `global float* pixels`. Empty where neither the
/// driver nor the source tells.
pub fn declarations(kernel: Object<'_>) -> Vec<String> {
    let count = kernel.info(CL_KERNEL_NUM_ARGS).value::<u32>().unwrap_or(0);
    let from_driver = || -> Option<Vec<String>> {
        let has_info = kernel.version() >= Some((1, 2));
        // SAFETY: the platform's version has just been checked.
        has_info.then(|| (0..count).map(|index| unsafe { declaration(kernel, index) }).collect())?
    };
    let from_source = || {
        let source = kernel.program()?.info(CL_PROGRAM_SOURCE).text()?;
        declared::parameters_of(&source, &kernel.info(CL_KERNEL_FUNCTION_NAME).text()?, count)
    };
    from_driver().or_else(from_source).unwrap_or_default()
}

/// # Safety
/// The kernel's platform must be of OpenCL 1.2 or later.
unsafe fn declaration(kernel: Object<'_>, index: u32) -> Option<String> {
    // SAFETY: the caller vouches for the version.
    let ask = |name| unsafe { kernel.argument_info(index, name) };
    let ty = ask(CL_KERNEL_ARG_TYPE_NAME).text().filter(|name| !name.is_empty())?;
    let space = ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER).value::<u32>()?;
    let is_pipe =
        ask(CL_KERNEL_ARG_TYPE_QUALIFIER).value::<u64>()? & u64::from(CL_KERNEL_ARG_TYPE_PIPE) != 0;
    let qualifier = match (ask(CL_KERNEL_ARG_ACCESS_QUALIFIER).value::<u32>()?, space) {
        _ if is_pipe => "pipe ",
        (CL_KERNEL_ARG_ACCESS_READ_ONLY, _) if ty.contains("image") => "read_only ",
        (CL_KERNEL_ARG_ACCESS_WRITE_ONLY, _) if ty.contains("image") => "write_only ",
        (CL_KERNEL_ARG_ACCESS_READ_WRITE, _) if ty.contains("image") => "read_write ",
        (_, CL_KERNEL_ARG_ADDRESS_GLOBAL) => "global ",
        (_, CL_KERNEL_ARG_ADDRESS_LOCAL) => "local ",
        (_, CL_KERNEL_ARG_ADDRESS_CONSTANT) => "constant ",
        _ => "",
    };
    Some(format!("{qualifier}{ty} {}", ask(CL_KERNEL_ARG_NAME).text()?))
}
