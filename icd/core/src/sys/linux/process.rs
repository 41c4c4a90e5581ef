//! Threads and exits.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;

/// Declares a thread's own word, which starts as `$zero` and outlives every exit handler.
macro_rules! lasting_local {
    ($(#[$about:meta])* $name:ident: $type:ty = $zero:expr) => {
        thread_local!($(#[$about])* static $name: std::cell::Cell<$type> = const { std::cell::Cell::new($zero) });
    };
}
pub(crate) use lasting_local;

/// A set-user-id program must not take paths from its caller's environment.
pub fn is_privileged() -> bool {
    // SAFETY: no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// The layer rules forbid this because a layer may be unloaded first. This library never is.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler stays mapped.
    unsafe { libc::atexit(handler) };
}

/// Has `handler` run among the exit handlers, with the process's exit code.
pub fn learn_exit_code(handler: fn(i32)) {
    unsafe extern "C" {
        fn on_exit(run: unsafe extern "C" fn(i32, *mut c_void), data: *mut c_void) -> i32;
    }
    unsafe extern "C" fn run(code: i32, handler: *mut c_void) {
        // SAFETY: it was registered with this function.
        unsafe { std::mem::transmute::<*mut c_void, fn(i32)>(handler)(code) };
    }
    // SAFETY: both functions stay mapped.
    unsafe { on_exit(run, handler as *mut c_void) };
}

/// Has `handler`, which must be the same every time, run after the program's exit handlers.
pub fn at_the_very_end(handler: extern "C" fn()) {
    static HANDLER: OnceLock<extern "C" fn()> = OnceLock::new();
    extern "C" fn run() {
        if let Some(handler) = HANDLER.get() {
            handler();
        }
    }
    #[used]
    #[unsafe(link_section = ".fini_array")]
    static FINALISER: extern "C" fn() = run;
    _ = HANDLER.set(handler);
}

/// Runs rare work that needs much stack. Unless the thread has plenty, it gets a stack of its own.
pub fn on_spare_stack<T>(work: impl FnOnce() -> T) -> T {
    const PLENTY: usize = 2 << 20;
    // A driver may start up in `work`, so this is more than any stack that it replaces.
    const SPARE: usize = 2 * PLENTY;
    // Valgrind would lose track of the thread's frames.
    if super::has_checker() { work() } else { stacker::maybe_grow(PLENTY, SPARE, work) }
}

/// Has `handler`, which must be the same every time, run when this thread ends. Unlike a
/// `thread_local!` destructor it runs after those of the program, and again if asked again.
pub fn at_thread_exit(handler: unsafe extern "C" fn(*mut c_void)) {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let create = || {
        let mut key = 0;
        // SAFETY: the pointer is to a local, and the handler stays mapped.
        (unsafe { libc::pthread_key_create(&mut key, Some(handler)) } == 0).then_some(key)
    };
    if let Some(key) = *KEY.get_or_init(create) {
        // SAFETY: the key exists; any value but null arms its handler.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

/// Whether this thread's `thread_local!` destructors run only at exit, and ahead of its handlers:
/// the main thread's do.
pub fn destroys_locals_first_at_exit() -> bool {
    // SAFETY: no preconditions.
    unsafe { libc::gettid() == libc::getpid() }
}

/// The calling thread's stack, or an empty range.
pub fn stack_range() -> Range<usize> {
    let mut attributes = MaybeUninit::uninit();
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only if they were filled.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start as usize..start as usize + size
}

/// The system's id and name for this thread.
pub fn thread_identity() -> (u64, String) {
    let mut name = [0_u8; 17];
    // SAFETY: the kernel writes at most 16 bytes.
    let id = unsafe {
        libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
        libc::syscall(libc::SYS_gettid)
    };
    (id as u64, CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
}

/// Starts a thread of our own, which takes none of the program's signals.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> bool {
    with_signals_blocked(|| std::thread::Builder::new().name(name.into()).spawn(work).is_ok())
}

pub(super) fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let outcome = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        outcome
    }
}

/// Makes this thread yield to the program's.
pub fn lower_priority() {
    // SAFETY: no preconditions; on Linux the priority is the calling thread's.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, 19) };
}

/// Exit handlers would only hang in a stalled driver too.
pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: no preconditions.
    unsafe { libc::_exit(status.into()) }
}

/// Stops this thread in the debugger. Without one the signal would be fatal, so it gives false.
pub fn break_into_debugger() -> bool {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
    let tracer = status.lines().find_map(|line| line.strip_prefix("TracerPid:"));
    if tracer.is_none_or(|tracer| tracer.trim() == "0") {
        return false;
    }
    let (mut trap, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigemptyset(trap.as_mut_ptr());
        libc::sigaddset(trap.as_mut_ptr(), libc::SIGTRAP);
        // Drivers' threads block every signal.
        libc::pthread_sigmask(libc::SIG_UNBLOCK, trap.as_ptr(), before.as_mut_ptr());
        libc::raise(libc::SIGTRAP);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
    }
    true
}
