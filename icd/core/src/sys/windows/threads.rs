//! Threads.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::System::Diagnostics::Debug::{DebugBreak, IsDebuggerPresent};
use windows_sys::Win32::System::Threading::*;

/// Declares a thread's own word, which starts as `$zero` and outlives every exit handler. Those of
/// `thread_local!` are reset when the library is unloaded, and other DLLs call in after that.
macro_rules! lasting_local {
    ($(#[$about:meta])* $name:ident: $type:ty = $zero:expr) => {
        $(#[$about])*
        // SAFETY: the users' types are integers, booleans and optional references.
        static $name: $crate::sys::Slot<$type> = unsafe { $crate::sys::Slot::new() };
    };
}
pub(crate) use lasting_local;

pub struct Slot<T>(OnceLock<u32>, PhantomData<fn() -> T>);

impl<T: Copy> Slot<T> {
    /// # Safety
    /// Zeros must be a valid `T`.
    pub const unsafe fn new() -> Slot<T> {
        assert!(size_of::<T>() <= size_of::<usize>());
        Slot(OnceLock::new(), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> T {
        // SAFETY: the word is zero, or begins with the bytes of a `T`.
        unsafe {
            let word = self.0.get().map_or(std::ptr::null_mut(), |&index| TlsGetValue(index));
            std::mem::transmute_copy(&word)
        }
    }

    pub fn set(&self, value: T) {
        let mut word = std::ptr::null::<c_void>();
        // SAFETY: a `T` fits in the word.
        unsafe {
            (&raw mut word).cast::<T>().write(value);
            TlsSetValue(*self.0.get_or_init(|| TlsAlloc()), word);
        }
    }

    pub fn replace(&self, value: T) -> T {
        let old = self.get();
        self.set(value);
        old
    }
}

/// Has `handler`, which must be the same every time, run when this thread ends. A fiber-local
/// value's callback does that outside the loader lock.
pub fn at_thread_exit(handler: unsafe extern "C" fn(*mut c_void)) {
    static KEY: OnceLock<u32> = OnceLock::new();
    unsafe extern "system" fn ended(handler: *const c_void) {
        // SAFETY: the value is the handler. It also comes here when a fiber is deleted and at exit,
        // and then the thread goes on.
        unsafe {
            if !handler.is_null()
                && IsThreadAFiber() == 0
                && !cltap_trace::other_threads_were_killed()
            {
                let handler: unsafe extern "C" fn(*mut c_void) = std::mem::transmute(handler);
                handler(std::ptr::null_mut());
            }
        }
    }
    // SAFETY: the callback stays mapped.
    unsafe {
        if IsThreadAFiber() == 0 {
            FlsSetValue(*KEY.get_or_init(|| FlsAlloc(Some(ended))), handler as *const c_void);
        }
    }
}

/// The calling thread's stack.
pub fn stack_range() -> std::ops::Range<usize> {
    let (mut start, mut end) = (0, 0);
    // SAFETY: the pointers are to locals.
    unsafe { GetCurrentThreadStackLimits(&mut start, &mut end) };
    start..end
}

/// The system's id and name for this thread.
pub fn thread_identity() -> (u64, String) {
    let (mut text, mut name) = (std::ptr::null_mut(), String::new());
    // SAFETY: on success the text is terminated, and ours to free.
    unsafe {
        if GetThreadDescription(GetCurrentThread(), &mut text) >= 0 {
            let length = (0..).take_while(|&at| *text.add(at) != 0).count();
            name = String::from_utf16_lossy(std::slice::from_raw_parts(text, length));
            LocalFree(text.cast());
        }
        (GetCurrentThreadId().into(), name)
    }
}

/// Threads of ours that have yet to begin their work.
static STARTING: AtomicUsize = AtomicUsize::new(0);

/// Starts a thread of our own. Under the loader lock, it runs only once that is released.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> bool {
    if cltap_trace::other_threads_were_killed() {
        return false;
    }
    STARTING.fetch_add(1, Ordering::Relaxed);
    let spawned = std::thread::Builder::new().name(name.into()).spawn(|| {
        STARTING.fetch_sub(1, Ordering::Relaxed);
        work();
    });
    if spawned.is_err() {
        STARTING.fetch_sub(1, Ordering::Relaxed);
    }
    spawned.is_ok()
}

/// If an exit kills a thread that is starting, Wine may end the process before the C runtime has flushed
/// the program's files. The same goes for a thread in `Sleep`, but not in the standard library's sleep,
/// which waits for a timer.
pub(super) fn await_starting_threads() {
    // Not for ever, since this thread may hold the loader lock.
    for _ in 0..500 {
        if STARTING.load(Ordering::Relaxed) == 0 || cltap_trace::other_threads_were_killed() {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Makes this thread yield to the program's.
pub fn lower_priority() {
    // SAFETY: no preconditions.
    unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_LOWEST) };
}

/// Stops this thread in the debugger. Without one the exception would be fatal, so it gives false.
pub fn break_into_debugger() -> bool {
    // SAFETY: no preconditions.
    unsafe { (IsDebuggerPresent() != 0).then(|| DebugBreak()).is_some() }
}
