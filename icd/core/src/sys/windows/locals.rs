//! Other modules' thread-local data. Only Python's lines need it, and those are not read here.

use std::sync::atomic::AtomicUsize;

use super::Module;

pub enum Locals {}

impl Locals {
    pub fn words(&self) -> usize {
        match *self {}
    }

    pub fn of_this_thread(&self) -> &'static [AtomicUsize] {
        match *self {}
    }
}

impl Module {
    pub fn locals(&self) -> Option<Locals> {
        None
    }

    /// CPython's layouts are known only for Linux.
    pub fn may_have_python(&self) -> bool {
        false
    }
}

pub fn value_of_key(_: u32) -> usize {
    0
}

pub fn this_thread() -> usize {
    // SAFETY: no preconditions.
    unsafe { windows_sys::Win32::System::Threading::GetCurrentThreadId() as usize }
}
