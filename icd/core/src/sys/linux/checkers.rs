//! Hides the library's own work from sanitizers and valgrind.
//!
//! They see its calls of the C library, but not its locks, and would take its careful looks at the
//! program's memory for the program's mistakes.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

static ANY: AtomicBool = AtomicBool::new(false);
static VALGRIND: AtomicBool = AtomicBool::new(false);
/// The functions that end and begin hiding, or 0.
static THREAD_SANITIZER: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
static LEAK_SANITIZER: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

thread_local!(static IS_HIDDEN: Cell<bool> = const { Cell::new(false) });

const RUNNING_ON_VALGRIND: usize = 0x1001;
const CHANGE_ERROR_DISABLEMENT: usize = 0x1801;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = look_for_checkers;

extern "C" fn look_for_checkers() {
    let find = |names: [&CStr; 2], places: &[AtomicUsize; 2]| {
        for (name, place) in names.into_iter().zip(places) {
            // SAFETY: the name is a C string.
            let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
            place.store(address as usize, Relaxed);
        }
        places[0].load(Relaxed) != 0
    };
    let threads =
        find([c"AnnotateIgnoreWritesEnd", c"AnnotateIgnoreWritesBegin"], &THREAD_SANITIZER);
    let leaks = find([c"__lsan_enable", c"__lsan_disable"], &LEAK_SANITIZER);
    // SAFETY: no preconditions. A failed lookup must not leave its message for the program.
    unsafe { libc::dlerror() };
    VALGRIND.store(ask_valgrind(RUNNING_ON_VALGRIND, 0) != 0, Relaxed);
    ANY.store(threads || leaks || is_under_valgrind(), Relaxed);
}

#[inline(always)]
pub fn has_checker() -> bool {
    ANY.load(Relaxed)
}

pub fn is_under_valgrind() -> bool {
    VALGRIND.load(Relaxed)
}

#[cfg(not(target_arch = "x86_64"))]
fn ask_valgrind(_: usize, _: isize) -> usize {
    0
}

/// Gives 0 without valgrind.
#[cfg(target_arch = "x86_64")]
fn ask_valgrind(request: usize, argument: isize) -> usize {
    let words = [request, argument as usize, 0, 0, 0, 0];
    let mut answer = 0;
    // SAFETY: the rotations add up to two whole turns, so on a processor nothing changes.
    unsafe {
        std::arch::asm!("rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words.as_ptr(), inout("rdx") answer, options(nostack));
    }
    answer
}

/// Holds whether the thread was hidden before, where there is a checker.
pub struct Visibility(Option<bool>);

impl Visibility {
    /// For the library's own code.
    #[inline(always)]
    pub fn hidden() -> Visibility {
        Visibility(has_checker().then(|| set_hidden(true)))
    }

    /// For a call into the driver or the program.
    #[inline(always)]
    pub fn shown() -> Visibility {
        Visibility(has_checker().then(|| set_hidden(false)))
    }
}

impl Drop for Visibility {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(before) = self.0 {
            set_hidden(before);
        }
    }
}

#[cold]
fn set_hidden(hidden: bool) -> bool {
    let before = IS_HIDDEN.replace(hidden);
    if before != hidden {
        for checker in [&THREAD_SANITIZER, &LEAK_SANITIZER] {
            type Switch = Option<extern "C" fn(*const c_char, c_int)>;
            let address = checker[usize::from(hidden)].load(Relaxed);
            // SAFETY: each takes a file's name and a line, or nothing.
            if let Some(switch) = unsafe { std::mem::transmute::<usize, Switch>(address) } {
                switch(c"".as_ptr(), 0);
            }
        }
        ask_valgrind(CHANGE_ERROR_DISABLEMENT, if hidden { 1 } else { -1 });
    }
    before
}
