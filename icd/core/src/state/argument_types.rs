//! Which arguments of a kernel are passed by value. `clSetKernelArg` has no types, so without this a
//! number that equals a handle would be taken for its object.

use std::sync::Arc;

use cltap_api::cl::*;
use cltap_api::size_of_type;
use cltap_trace::note::ValueArgument;

use super::declared::{self, Declarations};
use super::objects::Tag;
use crate::call::{Object, Query};

// Both are kept for each program, as some make a kernel for each launch.
static DECLARATIONS: Tag<Arc<Declarations>> = Tag::new();
static HAS_ARGUMENT_INFO: Tag<bool> = Tag::new();

/// An argument that its driver can be asked about. Only [`askable_arguments`] makes one.
struct Argument<'a> {
    kernel: Object<'a>,
    index: u32,
}

impl<'a> Argument<'a> {
    fn ask(&self, name: u32) -> Query<'a> {
        // SAFETY: `askable_arguments` has checked the platform's version.
        unsafe { self.kernel.argument_info(self.index, name) }
    }

    fn type_name(&self) -> Option<String> {
        self.ask(CL_KERNEL_ARG_TYPE_NAME).text()
    }

    fn address_space(&self) -> Option<u32> {
        self.ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER).value()
    }

    fn has_qualifier(&self, qualifier: u32) -> Option<bool> {
        Some(self.ask(CL_KERNEL_ARG_TYPE_QUALIFIER).value::<u64>()? & u64::from(qualifier) != 0)
    }
}

/// `None` before OpenCL 1.2, which brought `clGetKernelArgInfo`. Many drivers answer that only for a
/// program that was built with `-cl-kernel-arg-info`.
fn askable_arguments<'a>(
    kernel: Object<'a>,
    program: Object<'_>,
    count: u32,
) -> Option<impl Iterator<Item = Argument<'a>> + use<'a>> {
    let ask_version = || HAS_ARGUMENT_INFO.get_or_put(program, &(kernel.version() >= Some((1, 2))));
    let has_info = HAS_ARGUMENT_INFO.get(program.handle()).unwrap_or_else(ask_version);
    has_info.then(|| (0..count).map(move |index| Argument { kernel, index }))
}

fn argument_count(kernel: Object<'_>) -> u32 {
    kernel.info(CL_KERNEL_NUM_ARGS).value().unwrap_or(0)
}

/// Those that may be as large as a handle. Empty where neither the driver nor the source tells.
pub fn value_arguments(kernel: Object<'_>) -> Vec<ValueArgument> {
    let Some(program) = kernel.program() else { return Vec::new() };
    let count = argument_count(kernel);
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

fn from_driver(kernel: Object<'_>, program: Object<'_>, count: u32) -> Option<Vec<ValueArgument>> {
    let mut arguments = Vec::new();
    for argument in askable_arguments(kernel, program, count)? {
        if argument.address_space()? == CL_KERNEL_ARG_ADDRESS_PRIVATE {
            arguments.extend(of_type(argument.index, &argument.type_name()?));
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
    let count = argument_count(kernel);
    let from_driver = || -> Option<Vec<String>> {
        askable_arguments(kernel, kernel.program()?, count)?.map(declaration).collect()
    };
    let from_source = || {
        let source = kernel.program()?.info(CL_PROGRAM_SOURCE).text()?;
        declared::parameters_of(&source, &kernel.info(CL_KERNEL_FUNCTION_NAME).text()?, count)
    };
    from_driver().or_else(from_source).unwrap_or_default()
}

fn declaration(argument: Argument<'_>) -> Option<String> {
    let ty = argument.type_name().filter(|name| !name.is_empty())?;
    let space = argument.address_space()?;
    let is_pipe = argument.has_qualifier(CL_KERNEL_ARG_TYPE_PIPE)?;
    let qualifier = match (argument.ask(CL_KERNEL_ARG_ACCESS_QUALIFIER).value::<u32>()?, space) {
        _ if is_pipe => "pipe ",
        (CL_KERNEL_ARG_ACCESS_READ_ONLY, _) if ty.contains("image") => "read_only ",
        (CL_KERNEL_ARG_ACCESS_WRITE_ONLY, _) if ty.contains("image") => "write_only ",
        (CL_KERNEL_ARG_ACCESS_READ_WRITE, _) if ty.contains("image") => "read_write ",
        (_, CL_KERNEL_ARG_ADDRESS_GLOBAL) => "global ",
        (_, CL_KERNEL_ARG_ADDRESS_LOCAL) => "local ",
        (_, CL_KERNEL_ARG_ADDRESS_CONSTANT) => "constant ",
        _ => "",
    };
    Some(format!("{qualifier}{ty} {}", argument.ask(CL_KERNEL_ARG_NAME).text()?))
}

/// Each argument's type as the driver names it, such as `const float*`. Empty where it does not tell.
pub fn type_names(kernel: Object<'_>, program: Object<'_>) -> Vec<String> {
    let name_of = |argument: Argument<'_>| {
        let name = argument.type_name()?;
        let is_const = argument.has_qualifier(CL_KERNEL_ARG_TYPE_CONST) == Some(true);
        Some(if is_const { format!("const {name}") } else { name })
    };
    let arguments = askable_arguments(kernel, program, argument_count(kernel));
    arguments.and_then(|all| all.map(name_of).collect()).unwrap_or_default()
}
