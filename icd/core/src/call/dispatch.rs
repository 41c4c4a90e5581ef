//! Where the real functions are. The ways of attaching say so as they learn it.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use cltap_api::{FUNCTIONS, Kind, builtin, calls};
use dashmap::DashSet;

use super::{Object, Route, output_to};

/// Functions that dispatch to any driver, by id.
pub struct Functions([AtomicUsize; FUNCTIONS]);

/// What a loader has given to the library as a layer.
pub static NEXT_LAYER: Functions = Functions([const { AtomicUsize::new(0) }; FUNCTIONS]);
/// The real loader's exports, behind those of the library.
pub static LOADER: Functions = Functions([const { AtomicUsize::new(0) }; FUNCTIONS]);

impl Functions {
    pub fn get(&self, id: usize) -> Option<usize> {
        Some(self.0[id].load(Ordering::Acquire)).filter(|&function| function != 0)
    }

    /// The first one that is offered stays.
    ///
    /// # Safety
    /// `function` must be null, or the function `id` for good.
    pub unsafe fn offer(&self, id: usize, function: usize) {
        _ = self.0[id].compare_exchange(0, function, Ordering::Release, Ordering::Relaxed);
    }
}

/// A platform whose driver the library has opened as an ICD.
pub struct Platform {
    pub object: Object<'static>,
    /// Where its driver is loaded.
    pub driver: Range<usize>,
    /// By id, for a driver of `cl_khr_icd` 2.0, whose objects need have no table.
    pub functions: Option<&'static [usize]>,
}

static OPENED: OnceLock<Vec<Platform>> = OnceLock::new();

/// The functions in which a loader starts up, and asks drivers questions of its own.
pub static START_UP_FUNCTIONS: LazyLock<DashSet<usize>> = LazyLock::new(DashSet::new);

/// # Safety
/// Each platform's `functions` must be its own.
pub unsafe fn set_opened(platforms: Vec<Platform>) {
    _ = OPENED.set(platforms);
}

pub(super) fn opened() -> &'static [Platform] {
    OPENED.get().map_or(&[], Vec::as_slice)
}

/// A function that dispatches to any driver, if a loader's are within reach.
pub fn loader_function(id: usize) -> Option<usize> {
    NEXT_LAYER.get(id).or_else(|| LOADER.get(id))
}

/// The real function `id` for calls about this object.
///
/// # Safety
/// The function must be no newer than the object's platform.
pub unsafe fn target(id: usize, object: Option<Object<'_>>) -> Option<usize> {
    if let Some(function) = loader_function(id) {
        return Some(function);
    }
    let handle = object?.handle();
    // SAFETY: every object of an ICD begins with the address of its dispatch table, and has a
    // second word if that table is one of `cl_khr_icd` 2.0.
    let word = |object: u64, index| unsafe { *(object as *const usize).add(index) };
    let has_object = |platform: &&Platform| {
        let is_alike = |index| word(platform.object.handle(), index) == word(handle, index);
        platform.functions.is_some() && is_alike(0) && is_alike(1)
    };
    let function = match opened().iter().find(has_object).and_then(|platform| platform.functions) {
        Some(functions) => functions[id],
        // SAFETY: the table reaches to every function of its platform's version.
        None => unsafe { *(word(handle, 0) as *const usize).add(builtin().functions[id].slot?) },
    };
    (function != 0).then_some(function)
}

/// Every platform: the loader's list if that is within reach, or else the opened drivers'.
pub fn platforms() -> Vec<Object<'static>> {
    if loader_function(cltap_api::id::clGetPlatformIDs).is_none() {
        return opened().iter().map(|platform| platform.object).collect();
    }
    let mut handles = vec![0_usize; 64];
    let num_entries = handles.len() as u32;
    let platforms = output_to(&mut handles[..]);
    // SAFETY: the output is ours, and platforms live for good.
    unsafe {
        _ = Route::DIRECT.call(calls::clGetPlatformIDs {
            num_entries,
            platforms,
            num_platforms: 0,
        });
        handles.iter().filter_map(|&handle| Object::new(Kind::Platform, handle as u64)).collect()
    }
}
