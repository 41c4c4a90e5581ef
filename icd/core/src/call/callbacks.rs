//! Puts the program's callbacks through the library, so that they are recorded and hooked like calls.

use std::cell::Cell;
use std::mem::transmute;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use cltap_api::{Function, Word, id};
use rustc_hash::FxHashMap;

use super::{Call, Hook, PerProcess, lock, log, thread};
use crate::sys;

/// The program's function and its `user_data`.
type Closure = (usize, usize);

/// The driver gets a key as `user_data`, so one that calls back twice reads no freed memory.
static CLOSURES: PerProcess<Mutex<FxHashMap<usize, Closure>>> = PerProcess::new();
/// A closure that may be called any number of times keeps one key for good.
static LASTING: PerProcess<Mutex<FxHashMap<Closure, usize>>> = PerProcess::new();

thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });

/// Whether this thread is in a callback. The driver may hold its locks there, so nothing may wait
/// for it. The program's callbacks are seen only while [`Callbacks`] is among the hooks.
pub fn in_callback() -> bool {
    DEPTH.get() != 0
}

/// After a `longjmp`, which runs no destructor.
pub(super) fn forget_depth() {
    DEPTH.set(0);
}

/// Counts as a callback until it is dropped.
struct Inside {
    outer_depth: u32,
}

impl Inside {
    fn enter() -> Inside {
        Inside { outer_depth: DEPTH.replace(DEPTH.get() + 1) }
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        DEPTH.set(self.outer_depth);
    }
}

/// Runs the work of a callback that the library has set for itself.
pub fn inside_own_callback(work: impl FnOnce()) {
    let _hidden = sys::Visibility::hidden();
    let _uncancelled = cltap_trace::NoCancellation::begin();
    let _inside = Inside::enter();
    log::guard(work);
}

fn lasts(callback: usize) -> bool {
    matches!(callback, id::context_notify | id::program_built)
}

fn register(closure: Closure) -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    let key = NEXT.fetch_add(1, Ordering::Relaxed);
    lock(&CLOSURES).insert(key, closure);
    key
}

/// Gives the driver the library's function in place of each callback.
pub struct Callbacks;

impl Hook for Callbacks {
    /// The key to drop if the driver refuses the callback.
    type Kept = Option<usize>;

    fn wants(&self, function: &Function) -> bool {
        function.callback().is_some()
    }

    fn before(&self, call: &mut Call<'_>) -> Option<usize> {
        let (param, callback) = call.function().callback()?;
        let closure = (call.at(param) as usize, call.at(param + 1) as usize);
        // A driver's messages are worth keeping even where the program does not listen.
        if closure.0 == 0 && (callback != id::context_notify || closure.1 != 0) {
            return None;
        }
        let key = if lasts(callback) {
            *lock(&LASTING).entry(closure).or_insert_with(|| register(closure))
        } else {
            register(closure)
        };
        // SAFETY: the trampoline has the callback's signature, and takes a key as `user_data`.
        unsafe {
            call.set_at(param, trampoline(callback) as u64);
            call.set_at(param + 1, key as u64);
        }
        (!lasts(callback)).then_some(key)
    }

    fn after(&self, call: &mut Call<'_>, key: Option<usize>) {
        if let Some(key) = key.filter(|_| !call.succeeded()) {
            lock(&CLOSURES).remove(&key);
        }
    }
}

fn trampoline(callback: usize) -> *const () {
    macro_rules! trampolines {
        ($($name:ident($($param:ident: $ty:ty),*))*) => {
            match callback {
                $(id::$name => {
                    unsafe extern "system-unwind" fn $name($($param: $ty,)* key: usize) {
                        // SAFETY: these are the driver's arguments for this callback.
                        unsafe { deliver(id::$name, &mut [$(Word::into_word($param),)* key as u64]) };
                    }
                    $name as *const ()
                })*
                _ => unreachable!("the description has no other callback"),
            }
        };
    }
    trampolines! {
        context_notify(message: usize, details: usize, size: usize)
        context_destructor(context: usize)
        mem_destructor(mem: usize)
        program_built(program: usize)
        program_destructor(program: usize)
        event_notify(event: usize, status: u32)
        svm_free(queue: usize, count: u32, pointers: usize)
    }
}

#[inline(never)]
fn closure_for(callback: usize, key: usize) -> Option<Closure> {
    let own = if lasts(callback) {
        lock(&CLOSURES).get(&key).copied()
    } else {
        lock(&CLOSURES).remove(&key)
    };
    // The driver's copies of the keys outlive a fork.
    own.or_else(|| CLOSURES.inherited().find_map(|older| older.try_lock().ok()?.get(&key).copied()))
}

/// # Safety
/// `args` must be valid for the callback, with a key in place of `user_data`.
#[inline(never)]
unsafe fn deliver(callback: usize, args: &mut [u64]) {
    let _hidden = sys::Visibility::hidden();
    // Oclgrind passes a context's `user_data` as `private_info`, and null in its place.
    let is_misplaced = callback == id::context_notify && args.last() == Some(&0);
    let Some(user_data) = (if is_misplaced { args.get_mut(1) } else { args.last_mut() }) else {
        return;
    };
    let Some((function, data)) = closure_for(callback, *user_data as usize) else { return };
    *user_data = data as u64;
    let _inside = Inside::enter();
    // SAFETY: the program gave this function for these arguments.
    unsafe {
        match thread::current_for_call() {
            Some(thread) => thread.intercept(callback, function, args, 0),
            None => run_programs(function, args),
        };
    }
}

/// # Safety
/// `function` must be null, or a callback that takes `args`.
pub(super) unsafe fn run_programs(function: usize, args: &[u64]) -> u64 {
    let _shown = sys::Visibility::shown();
    // SAFETY: the caller vouches for the function.
    cltap_api::outside_invoke(|| unsafe { jump_to_callback(function, args) })
}

/// Every callback returns here, which tells a call that one makes last of all from a call of ours.
///
/// # Safety
/// As for [`run_programs`].
#[inline(never)]
pub(super) unsafe fn jump_to_callback(function: usize, args: &[u64]) -> u64 {
    type Two = unsafe extern "system-unwind" fn(usize, usize);
    type Three = unsafe extern "system-unwind" fn(usize, usize, usize);
    type Four = unsafe extern "system-unwind" fn(usize, usize, usize, usize);
    // SAFETY: no parameter of a callback is wider than a pointer, and each takes a whole slot.
    unsafe {
        match *args {
            _ if function == 0 => {}
            [a, b] => transmute::<usize, Two>(function)(a as _, b as _),
            [a, b, c] => transmute::<usize, Three>(function)(a as _, b as _, c as _),
            [a, b, c, d] => transmute::<usize, Four>(function)(a as _, b as _, c as _, d as _),
            _ => {}
        }
    }
    // Keeps the calls above from being tail calls.
    std::hint::black_box(0)
}
