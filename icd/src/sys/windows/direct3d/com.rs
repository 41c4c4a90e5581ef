//! References to COM objects.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::transmute_copy;
use std::ptr::NonNull;

use windows_sys::Win32::System::Memory::*;
use windows_sys::core::GUID;

use crate::sys::gather;
use crate::sys::system::pages::committed;

/// Declares interfaces, each method after its slot in the table.
macro_rules! interfaces {
    ($($name:ident { $($slot:literal $method:ident($($arg:ident: $type:ty),*) $(-> $returns:ty)?;)* })*) => {$(
        #[repr(transparent)]
        pub struct $name(Unknown);

        impl std::ops::Deref for $name {
            type Target = Unknown;
            fn deref(&self) -> &Unknown {
                &self.0
            }
        }

        impl $name {$(
            pub fn $method(&self, $($arg: $type),*) $(-> $returns)? {
                type Method = unsafe extern "system" fn(Lent<'_>, $($type),*) $(-> $returns)?;
                // SAFETY: the object has this interface, whose slot has this signature.
                unsafe { self.0.slot::<Method>($slot)(self.0.lend(), $($arg),*) }
            }
        )*}
    )*};
}

/// One reference to an object.
#[repr(transparent)]
pub struct Unknown(NonNull<c_void>);

// SAFETY: Direct3D ties no object to a thread. Keeping calls apart is the program's task, and ours
// are made inside its own.
unsafe impl Send for Unknown {}
// SAFETY: as above.
unsafe impl Sync for Unknown {}

/// An object as an argument.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Lent<'a>(NonNull<c_void>, PhantomData<&'a Unknown>);

/// The id of an interface whose table begins as `T` declares it.
pub struct Iid<T>(u128, PhantomData<T>);

impl<T> Iid<T> {
    pub const fn new(id: u128) -> Iid<T> {
        Iid(id, PhantomData)
    }
}

/// An `HRESULT`.
#[must_use]
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Status(i32);

impl Status {
    pub fn ok(self) -> Option<()> {
        (self.0 >= 0).then_some(())
    }
}

/// The value that a method gives through its last argument.
pub fn output<T: Default>(method: impl FnOnce(&mut T) -> Status) -> Option<T> {
    let mut value = T::default();
    method(&mut value).ok().map(|()| value)
}

/// The same for a method that cannot fail.
pub fn filled<T: Default>(method: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    method(&mut value);
    value
}

const UNKNOWN: Iid<Unknown> = Iid::new(0x00000000_0000_0000_c000_000000000046);

/// Whether it points to a table that begins with three functions.
fn looks_like_an_object(address: usize) -> bool {
    const WORD: usize = size_of::<usize>();
    const RUNS: u32 =
        PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
    let word = |at: usize| {
        let mut bytes = [0; WORD];
        let is_read = at.is_multiple_of(WORD) && gather([(at as u64, WORD)], &mut bytes);
        is_read.then(|| usize::from_ne_bytes(bytes))
    };
    let is_code = |at| committed(at).is_some_and(|(_, protection)| protection & RUNS != 0);
    let has = |table: usize, slot| word(table.wrapping_add(slot * WORD)).is_some_and(is_code);
    word(address).is_some_and(|table| (0..3).all(|slot| has(table, slot)))
}

impl Unknown {
    /// A new reference to the object of a pointer that may be null or wild.
    ///
    /// # Safety
    /// If it looks like a COM object, it must be one. A freed one may still look so.
    pub unsafe fn at(address: usize) -> Option<Unknown> {
        let object = NonNull::new(address as *mut c_void).filter(|_| looks_like_an_object(address));
        std::mem::ManuallyDrop::new(Unknown(object?)).query(UNKNOWN)
    }

    pub(super) fn query<T>(&self, iid: Iid<T>) -> Option<T> {
        type Method<T> = unsafe extern "system" fn(Lent<'_>, &GUID, &mut Option<T>) -> Status;
        // SAFETY: it is `QueryInterface`, and each `Iid` is of a transparent `Unknown`.
        let method = |out: &mut _| unsafe {
            self.slot::<Method<T>>(0)(self.lend(), &GUID::from_u128(iid.0), out)
        };
        output(method)?
    }

    pub(super) fn lend(&self) -> Lent<'_> {
        Lent(self.0, PhantomData)
    }

    /// The same for every interface of one object, while it lives.
    pub fn identity(&self) -> usize {
        self.query(UNKNOWN).map_or(self.0, |unknown| unknown.0).addr().get()
    }

    /// # Safety
    /// The table must have this slot, and `F` be its function's type.
    pub(super) unsafe fn slot<F>(&self, slot: usize) -> F {
        // SAFETY: passed on; an object begins with the address of its table.
        unsafe { transmute_copy(&*self.0.cast::<*const usize>().read().add(slot)) }
    }
}

impl Drop for Unknown {
    fn drop(&mut self) {
        // SAFETY: it is `Release`, and the reference is ours.
        unsafe { self.slot::<unsafe extern "system" fn(Lent<'_>) -> u32>(2)(self.lend()) };
    }
}
