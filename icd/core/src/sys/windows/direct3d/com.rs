//! References to the program's COM objects.

use std::ffi::c_void;

use windows::core::{IUnknown, Interface, Result};
use windows_sys::Win32::System::Memory::*;

use crate::sys::gather;
use crate::sys::system::pages::committed;

const WORD: usize = size_of::<usize>();

/// One reference to an object, which is given back when this is dropped.
pub struct Unknown(IUnknown);

// SAFETY: Direct3D ties no object to a thread.
unsafe impl Send for Unknown {}
// SAFETY: keeping calls to Direct3D apart is the program's task, and ours are made inside its own.
unsafe impl Sync for Unknown {}

impl Unknown {
    /// A new reference to the object of a pointer that may be null or wild.
    ///
    /// # Safety
    /// If it looks like a COM object, it must be one. A freed one may still look so.
    pub unsafe fn at(address: usize) -> Option<Unknown> {
        if !looks_like_an_object(address) {
            return None;
        }
        let pointer = address as *mut c_void;
        // SAFETY: it looks like an object, and so is one.
        let object = unsafe { IUnknown::from_raw_borrowed(&pointer) }?;
        object.cast().ok().map(Unknown)
    }

    /// `None` if the object does not have this interface.
    pub(super) fn cast<T: Interface>(&self) -> Option<T> {
        self.0.cast().ok()
    }

    /// The same for every interface of one object, while it lives.
    pub fn identity(&self) -> usize {
        identity_of(&self.0)
    }
}

pub fn identity_of(object: &impl Interface) -> usize {
    match object.cast::<IUnknown>() {
        Ok(canonical) => canonical.as_raw().addr(),
        Err(_) => object.as_raw().addr(),
    }
}

/// Whether it points to a table that begins with three functions, as `IUnknown`'s does.
fn looks_like_an_object(address: usize) -> bool {
    let Some(table) = word_at(address) else { return false };
    (0..3).all(|slot| word_at(table.wrapping_add(slot * WORD)).is_some_and(is_code))
}

/// `None` if the address is not aligned, or cannot be read.
fn word_at(address: usize) -> Option<usize> {
    let mut bytes = [0; WORD];
    let is_read = address.is_multiple_of(WORD) && gather([(address as u64, WORD)], &mut bytes);
    is_read.then(|| usize::from_ne_bytes(bytes))
}

fn is_code(address: usize) -> bool {
    const EXECUTABLE: u32 =
        PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
    committed(address).is_some_and(|(_, protection)| protection & EXECUTABLE != 0)
}

/// The value that a method gives through a pointer. `None` if it fails.
pub fn output<T: Default>(method: impl FnOnce(*mut T) -> Result<()>) -> Option<T> {
    let mut value = T::default();
    method(&mut value).ok()?;
    Some(value)
}

/// The same for a method that cannot fail.
pub fn filled<T: Default>(method: impl FnOnce(*mut T)) -> T {
    let mut value = T::default();
    method(&mut value);
    value
}
