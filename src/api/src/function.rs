//! What is known of a function: its signature and what it does.

use crate::types::{Element, Flow, Form, Kind, Param, Scalar, Type};

/// The start of the name of a section of the description, and another extension that has its
/// functions too.
const ALSO_DEFINED_BY: [(&str, &str); 7] = [
    ("cl_khr_subgroups", "cl_intel_subgroups"),
    ("cl_khr_gl_sharing", "cl_APPLE_gl_sharing"),
    ("cl_intel_sharing_format_query_", "cl_intel_sharing_format_query"),
    ("cl_arm_import_memory", "cl_arm_import_memory_host"),
    ("cl_arm_import_memory", "cl_arm_import_memory_dma_buf"),
    ("cl_arm_import_memory", "cl_arm_import_memory_protected"),
    ("cl_arm_import_memory", "cl_arm_import_memory_android_hardware_buffer"),
];

/// A parsed description.
#[derive(Debug, Default)]
pub struct Api {
    pub functions: Vec<Function>,
    pub structs: Vec<Struct>,
}

impl Api {
    /// The current signature of the function with this name.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }
}

#[derive(Debug)]
pub struct Struct {
    pub name: String,
    pub fields: Vec<Param>,
}

/// Where a C compiler puts a struct's fields in this process. None is wider than a pointer.
pub struct Layout {
    pub offsets: [usize; 16],
    pub size: usize,
}

impl Struct {
    pub fn layout(&self) -> Layout {
        let (mut offsets, mut end, mut alignment) = ([0; 16], 0_usize, 1);
        for (offset, field) in offsets.iter_mut().zip(&self.fields) {
            let width = field.shape.width(size_of::<usize>());
            *offset = end.next_multiple_of(width);
            (end, alignment) = (*offset + width, alignment.max(width));
        }
        Layout { offsets, size: end.next_multiple_of(alignment) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Returns {
    #[default]
    Status,
    Void,
    /// A returned handle is a new reference.
    Value(Scalar),
}

/// What a function does to objects and commands, beyond what its signature shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Other,
    Retain,
    Release,
    Build,
    SetArg,
    Launch,
    Marker,
    Barrier,
    Map,
    Unmap,
    Allocate,
    Free,
    Flush,
    Finish,
    Wait,
    SetStatus,
    WaitSemaphores,
    SignalSemaphores,
    /// Makes a memory object of another API's surface.
    Wrap,
    Acquire,
    /// Hands acquired surfaces back to their API.
    Unacquire,
    Lookup,
    /// Not an API function: the driver calls the program.
    Callback,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Blocks {
    #[default]
    Never,
    Always,
    /// When this parameter is true.
    If(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Reads,
    Writes,
    Maps,
}

/// Memory that a command touches, as positions of parameters. [`Region::extent`] works it out.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub usage: Use,
    /// A memory object or an address. With nothing else given, the region is all of it.
    pub base: usize,
    pub at: Option<usize>,
    pub size: Option<usize>,
    pub origin: Option<usize>,
    pub region: Option<usize>,
    pub row: Option<usize>,
    pub slice: Option<usize>,
    /// The image whose pixels the region counts, where that is not `base`.
    pub pixels: Option<usize>,
}

/// A function's inputs, or its outputs: each one's position and form.
#[derive(Debug, Default)]
pub struct Operands {
    pub all: Vec<(usize, Form)>,
    /// Those that may have handles in them.
    pub with_handles: Vec<(usize, Form)>,
    /// They are a kernel, two numbers and an argument, and the function has no other parameter.
    /// Most calls are `clSetKernelArg`, so readers have a short path for this.
    pub are_kernel_argument: bool,
}

impl Operands {
    /// `errcode_ret` is neither: its value is the call's status.
    pub(crate) fn among(params: &[Param], inputs: bool) -> Operands {
        let shapes = params.iter().map(|param| param.shape).enumerate();
        let all: Vec<_> = shapes
            .filter(|(_, shape)| shape.is_input() == inputs && shape.ty != Type::Errcode)
            .map(|(position, shape)| (position, shape.ty.into()))
            .collect();
        let mut with_handles = all.clone();
        with_handles.retain(|(_, form)| match form {
            Form::List(element) => {
                matches!(element, Element::Struct(_) | Element::StructPointer(_))
            }
            _ => matches!(form, Form::Handle(_) | Form::Handles(_) | Form::Argument),
        });
        let kernel_argument =
            [Form::Handle(Kind::Kernel), Form::Number, Form::Number, Form::Argument];
        let are_kernel_argument =
            all.len() == params.len() && all.iter().map(|operand| operand.1).eq(kernel_argument);
        Operands { all, with_handles, are_kernel_argument }
    }
}

#[derive(Debug, Default)]
pub struct Function {
    /// Position in [`Api::functions`].
    pub id: usize,
    pub name: String,
    pub params: Vec<Param>,
    pub returns: Returns,
    /// An OpenCL version such as `1.2`, an extension's name, or a vendor's.
    pub origin: String,
    /// The API whose surfaces this function's extension shares, such as `GL`.
    pub sharing: Option<String>,
    pub role: Role,
    pub blocks: Blocks,
    pub enqueues: bool,
    /// Programs call it in busy loops, and identical calls fold into one record.
    pub poll: bool,
    /// So cheap in drivers that it gets recording code of its own.
    pub hot: bool,
    pub regions: Vec<Region>,
    /// The parameters that identify the surface that it wraps.
    pub surface: Vec<usize>,
    /// This signature holds for revisions of the extension below this `cl_version`.
    pub before: Option<u32>,
    /// Position in the ICD dispatch table.
    pub slot: Option<usize>,
    /// The symbol version under which loaders export it.
    pub export: Option<String>,

    // Positions of the parameters that generic code needs on every call.
    pub inputs: Operands,
    pub outputs: Operands,
    pub queue: Option<usize>,
    /// The events that the command, or the call, waits for.
    pub wait_list: Option<usize>,
    pub event: Option<usize>,
    pub global_size: Option<usize>,
    pub errcode: Option<usize>,
    /// The output whose number of items the driver gives, and the parameter that receives it.
    pub counted_output: Option<(usize, usize)>,
}

impl Function {
    /// Position of the parameter with this name.
    pub fn param(&self, name: &str) -> Option<usize> {
        self.params.iter().position(|param| param.name == name)
    }

    /// Whether it gives a new reference to an object of this kind.
    pub fn makes(&self, kind: Kind) -> bool {
        let gives = |param: &Param| {
            matches!(param.shape.flow, Flow::New(_)) && param.shape.kind() == Some(kind)
        };
        self.returns == Returns::Value(Scalar::Handle(kind)) || self.params.iter().any(gives)
    }

    /// Whether an input names an object of this kind.
    pub fn takes(&self, kind: Kind) -> bool {
        self.params.iter().any(|param| param.shape.is_input() && param.shape.kind() == Some(kind))
    }

    /// Its regions that lie in a memory object.
    pub fn mem_regions(&self) -> impl Iterator<Item = &Region> {
        let is_in_mem = |region: &&Region| self.params[region.base].shape.kind() == Some(Kind::Mem);
        self.regions.iter().filter(is_in_mem)
    }

    /// Its region of this use that is given by an address, not by a memory object.
    pub fn host_region(&self, usage: Use) -> Option<&Region> {
        self.regions.iter().find(|region| {
            let base = self.params[region.base].shape.ty;
            region.usage == usage
                && matches!(base, Type::Scalar(Scalar::Pointer | Scalar::Handle(Kind::Svm)))
        })
    }

    /// The position of its callback parameter, and the callback's id.
    pub fn callback(&self) -> Option<(usize, usize)> {
        self.params.iter().enumerate().find_map(|(index, param)| match param.shape.ty {
            Type::Callback(callback) => Some((index, callback.into())),
            _ => None,
        })
    }

    /// Whether a platform may hand out this function, given its own and its devices' extensions.
    pub fn is_offered_by<'a>(&self, mut extensions: impl Iterator<Item = &'a str>) -> bool {
        let origin = self.origin.as_str();
        let is_defined_by = |extension: &str| {
            extension == origin
                || ALSO_DEFINED_BY
                    .iter()
                    .any(|&(own, other)| origin.starts_with(own) && extension == other)
        };
        !self.needs_extension()
            || extensions.any(|name| is_defined_by(name.trim_end_matches("_preview")))
    }

    /// Whether a program has to find an extension listed before it calls the function.
    pub fn needs_extension(&self) -> bool {
        // These come from the loader, or from any platform.
        const UNLISTED: [&str; 2] = ["cl_loader_info", "cl_APPLE_ContextLoggingFunctions"];
        self.origin.starts_with("cl_") && !UNLISTED.contains(&self.origin.as_str())
    }

    /// The OpenCL version that brought a core function, as (major, minor).
    pub fn version(&self) -> Option<(u32, u32)> {
        let (major, minor) = self.origin.split_once('.')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    }
}
