//! The types of kernels' arguments, where no source in the trace tells them.

use cltap_api::{Function, Kind};
use cltap_core::call::{Call, Hook};
use cltap_core::state::type_names;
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
            if let Some(program) = kernel.program().filter(|it| !code::has_source(it.handle())) {
                let types = type_names(kernel, program);
                note(Captured::ArgumentTypes { kernel: kernel.handle(), types });
            }
        }
    }
}
