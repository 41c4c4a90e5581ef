//! Functions that always fail, for calls that have nowhere to go.

use cltap_api::cl::{CL_INVALID_OPERATION, CL_PLATFORM_NOT_FOUND_KHR};
use cltap_api::{Returns, Word, builtin, id};

/// Gives what a function that fails returns.
///
/// # Safety
/// `args` must be valid for the function `id`.
#[inline(never)]
pub unsafe fn refuse(id: usize, args: &[u64]) -> u64 {
    let function = &builtin().functions[id];
    let error =
        if id == id::clGetPlatformIDs { CL_PLATFORM_NOT_FOUND_KHR } else { CL_INVALID_OPERATION };
    if let Some(errcode) = function.errcode.filter(|&param| args[param] != 0) {
        // SAFETY: `errcode_ret` is not null, and so is valid.
        unsafe { (args[errcode] as *mut i32).write_unaligned(error) };
    }
    if function.returns == Returns::Status { error.into_word() } else { 0 }
}

/// A function `id` that always fails. It is the target where a workaround answers a function that
/// the driver or the loader lacks.
pub fn absent(id: usize) -> usize {
    macro_rules! by_id {
        ($([$id:literal $name:ident $hot:literal ($($index:tt $param:ident: $ty:ty,)*) -> $returns:ty $(, $version:literal)?])*) => {
            match id {
                $($id => {
                    #[allow(non_snake_case, reason = "OpenCL's names")]
                    unsafe extern "system-unwind" fn $name($($param: $ty),*) -> $returns {
                        // SAFETY: the arguments are the caller's own.
                        Word::from_word(unsafe { refuse($id, &[$(Word::into_word($param)),*]) })
                    }
                    $name as *const () as usize
                })*
                _ => 0,
            }
        };
    }
    cltap_api::with_signatures!(by_id)
}
