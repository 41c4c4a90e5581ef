//! One description of every OpenCL function (`opencl.api`) and the names of OpenCL's constants
//! (`names.txt`). Everything that cltap does for all functions alike is driven from here.

include!(concat!(env!("OUT_DIR"), "/generated.rs"));

mod extent;
mod function;
mod image;
mod image_description;
mod invoke;
mod kernel_types;
pub mod names;
mod parse;
mod pixel;
pub mod properties;
mod typed;
mod types;

use std::sync::LazyLock;

pub use extent::{Arguments, Extent};
pub use function::{Api, Blocks, Function, Operands, Region, Returns, Role, Struct, Use};
pub use image::Image;
pub use image_description::ImageDescription;
pub use invoke::{MARKS_CALLS, Word, invoke, is_inside_invoke, outside_invoke};
pub use kernel_types::{number_of_type, size_of_type, type_name};
pub use opencl_sys as cl;
pub use pixel::{ChannelType, Number, NumberKind};
pub use typed::{Arg, Signature, nulls};
pub use types::{Content, Count, Element, Flow, Form, Group, Kind, Param, Scalar, Shape, Type};

/// The text of this build's description.
pub const DESCRIPTION: &str = include_str!("../opencl.api");

/// This build's description. A trace is read with the one that it carries instead, so the
/// constants in [`id`] do not apply to a trace's functions.
pub fn builtin() -> &'static Api {
    static API: LazyLock<Api> =
        LazyLock::new(|| Api::parse(DESCRIPTION).expect("the build script parsed the same text"));
    &API
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covers_the_dispatch_table_and_the_loaders_exports() {
        let functions = &builtin().functions;
        let mut slots: Vec<_> = functions.iter().filter_map(|f| f.slot).collect();
        slots.sort_unstable();
        assert_eq!(slots, (0..SLOTS).collect::<Vec<_>>());
        assert_eq!(functions.iter().filter(|f| f.version().is_some()).count(), 115);
        assert_eq!(functions.iter().filter(|f| f.export.is_some()).count(), 134);
    }

    #[test]
    fn slots_agree_with_the_dispatch_struct() {
        use opencl_sys::cl_icd::cl_icd_dispatch;
        macro_rules! check {
            ($($name:ident)*) => {$(
                let slot = std::mem::offset_of!(cl_icd_dispatch, $name) / size_of::<usize>();
                assert_eq!(builtin().functions[id::$name].slot, Some(slot));
            )*};
        }
        check!(clGetPlatformInfo clSetKernelArg clCreateSubBuffer clCreateFromGLTexture clSVMAlloc);
        check!(clCloneKernel clSetContextDestructorCallback);
    }

    #[test]
    fn a_damaged_description_is_an_error_and_never_a_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut refused = 0;
        for _ in 0..200 {
            let mut text = DESCRIPTION.as_bytes().to_vec();
            let at = random.usize(..text.len());
            text[at] = *random.choice(b"()[]<>,:|=/* \nx9").unwrap();
            refused += usize::from(Api::parse(str::from_utf8(&text).unwrap()).is_err());
        }
        assert!(refused > 100);
    }
}
