//! The functions that stand in for the driver's, generated from the description.
//!
//! Each function has several copies, one for each *lane*, and each lane forwards to one real
//! function: a loader's, a layer's or a driver's. So a stand-in needs no lookup to know where to go.

use std::sync::atomic::{AtomicUsize, Ordering};

use cltap_api::cl::{CL_INVALID_OPERATION, CL_PLATFORM_NOT_FOUND_KHR};
use cltap_api::{FUNCTIONS, Returns, Word, builtin, id};

use crate::bypass::Bypass;
use crate::caller::FirstFrame;
use crate::intercept;

/// The exported symbols have lane 0; [`wrap`] hands out the others.
const LANES: usize = 9;

pub struct Lane {
    pub target: AtomicUsize,
    pub first_frame: FirstFrame,
    pub bypass: Bypass,
}

pub static ALL: [[Lane; LANES]; FUNCTIONS] = [const {
    [const {
        Lane { target: AtomicUsize::new(0), first_frame: FirstFrame::new(), bypass: Bypass::new() }
    }; LANES]
}; FUNCTIONS];

macro_rules! body {
    ($id:literal $hot:literal $lane:tt $($param:ident)*) => {{
        // One more, so that the array is on the stack even with no arguments.
        let args = &mut [$(Word::into_word($param),)* 0];
        // SAFETY: the arguments are the program's own, for the function that this stands in for.
        Word::from_word(unsafe { <Choose<$hot>>::intercept::<$id>(&ALL[$id][$lane], args) })
    }};
}

struct Choose<const HOT: bool>;

impl Choose<true> {
    #[inline(always)]
    unsafe fn intercept<const ID: usize>(lane: &Lane, args: &mut [u64]) -> u64 {
        // SAFETY: passed on.
        unsafe { intercept::hot::<ID>(lane, args) }
    }
}

impl Choose<false> {
    #[inline(always)]
    unsafe fn intercept<const ID: usize>(lane: &Lane, args: &mut [u64]) -> u64 {
        // SAFETY: passed on.
        unsafe { intercept::any(ID, lane, args) }
    }
}

macro_rules! export {
    ($id:literal $name:ident $hot:literal ($($param:ident: $ty:ty,)*) $returns:ty) => {};
    ($id:literal $name:ident $hot:literal ($($param:ident: $ty:ty,)*) $returns:ty, $version:literal) => {
        #[unsafe(no_mangle)]
        unsafe extern "system-unwind" fn $name($($param: $ty),*) -> $returns {
            if ALL[$id][0].target.load(Ordering::Acquire) == 0 || $id == cltap_api::id::clGetExtensionFunctionAddress {
                let args = &[$(Word::into_word($param)),*];
                // SAFETY: the arguments are the caller's own.
                if let Some(answer) = unsafe { crate::attach::prepare_export($id, &ALL[$id][0], args) } {
                    return Word::from_word(answer);
                }
            }
            body!($id $hot 0 $($param)*)
        }
        #[cfg(all(symbol_versions, not(test)))]
        std::arch::global_asm!(concat!(".symver ", stringify!($name), ", ", stringify!($name), "@@@", $version));
    };
}

struct Address(*const ());
// SAFETY: it points to code.
unsafe impl Sync for Address {}

macro_rules! stand_ins {
    ($([$id:literal $name:ident $hot:literal ($($index:tt $param:ident: $ty:ty,)*) -> $returns:ty $(, $version:literal)?])*) => {
        $(export!($id $name $hot ($($param: $ty,)*) $returns $(, $version)?);)*

        /// Each function's stand-ins for the lanes from 1 on.
        static STAND_INS: [[Address; LANES - 1]; FUNCTIONS] = [$({
            unsafe extern "system-unwind" fn $name<const LANE: usize>($($param: $ty),*) -> $returns {
                body!($id $hot LANE $($param)*)
            }
            addresses!($name 1 2 3 4 5 6 7 8)
        }),*];

        static ABSENT: [Address; FUNCTIONS] = [$({
            unsafe extern "system-unwind" fn $name($($param: $ty),*) -> $returns {
                // SAFETY: the arguments are the caller's own.
                Word::from_word(unsafe { refuse($id, &[$(Word::into_word($param)),*]) })
            }
            Address($name as *const ())
        }),*];
    };
}

macro_rules! addresses {
    ($name:ident $($lane:literal)*) => { [$(Address($name::<$lane> as *const ())),*] };
}

cltap_api::with_signatures!(stand_ins);

/// Fails a call that has nowhere to go.
///
/// # Safety
/// `args` must be valid for the function `id`.
#[inline(never)]
pub unsafe fn refuse(id: usize, args: &[u64]) -> u64 {
    let function = &builtin().functions[id];
    let error =
        if id == id::clGetPlatformIDs { CL_PLATFORM_NOT_FOUND_KHR } else { CL_INVALID_OPERATION };
    // SAFETY: `errcode_ret` is null or valid.
    let errcode = function.errcode.and_then(|param| unsafe { (args[param] as *mut i32).as_mut() });
    errcode.into_iter().for_each(|code| *code = error);
    if function.returns == Returns::Status { error as u32 as u64 } else { 0 }
}

/// A function `id` that always fails. It is the target where a workaround answers a function that
/// the driver or the loader lacks.
pub fn absent(id: usize) -> usize {
    ABSENT[id].0 as usize
}

/// [`absent`], if a workaround that is switched on answers the function.
pub fn absent_if_provided(id: usize) -> Option<usize> {
    crate::fixes::provides(&builtin().functions[id]).then(|| absent(id))
}

/// A stand-in that forwards to `target`, which must be the function `id`.
pub fn wrap(id: usize, target: usize) -> usize {
    if target == 0 || STAND_INS[id].iter().any(|stand_in| stand_in.0 as usize == target) {
        return target;
    }
    for (lane, stand_in) in ALL[id][1..].iter().zip(&STAND_INS[id]) {
        let taken = lane.target.compare_exchange(0, target, Ordering::AcqRel, Ordering::Acquire);
        if taken.is_ok() || taken == Err(target) {
            return stand_in.0 as usize;
        }
    }
    static SAID: std::sync::Once = std::sync::Once::new();
    let name = &builtin().functions[id].name;
    SAID.call_once(|| {
        tracing::warn!("cltap: more than {} drivers have {name}; the rest go unrecorded", LANES - 1)
    });
    target
}
