//! The types of kernels' arguments, where no source in the trace tells them.

use cltap_api::cl::*;
use cltap_api::{Function, Kind};
use cltap_core::call::{Call, Hook, Object};
use cltap_trace::Captured;

use super::{code, note};

pub struct ArgumentTypes;

impl Hook for ArgumentTypes {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        function.makes(Kind::Kernel)
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        for kernel in call.made_objects() {
            if kernel.program().is_some_and(|program| !code::has_source(program.handle())) {
                let types = types_of(kernel).unwrap_or_default();
                note(Captured::ArgumentTypes { kernel: kernel.handle(), types });
            }
        }
    }
}

fn types_of(kernel: Object<'_>) -> Option<Vec<String>> {
    if kernel.version()? < (1, 2) {
        return None;
    }
    let type_of = |index| {
        // SAFETY: the platform's version has just been checked.
        let ask = |name| unsafe { kernel.argument_info(index, name) };
        let name = ask(CL_KERNEL_ARG_TYPE_NAME).text()?;
        let qualifiers = ask(CL_KERNEL_ARG_TYPE_QUALIFIER).value::<u64>().unwrap_or(0);
        Some(if qualifiers & u64::from(CL_KERNEL_ARG_TYPE_CONST) == 0 {
            name
        } else {
            format!("const {name}")
        })
    };
    (0..kernel.info(CL_KERNEL_NUM_ARGS).value::<u32>()?).map(type_of).collect()
}
