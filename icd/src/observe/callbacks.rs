//! Puts the program's callbacks through the library, so that they are recorded like calls.

use std::mem::transmute;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use cltap_api::{Function, Word, builtin, id};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::fixes::support::lock;
use crate::hook::{Call, Hook};
use crate::thread;

/// The program's function and its `user_data`.
type Closure = (usize, usize);

/// The driver gets a ticket as `user_data`, so one that calls back twice reads no freed memory.
/// These outlive a fork, as the driver's copies of the tickets do.
static CLOSURES: Mutex<FxHashMap<usize, Closure>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
/// A closure that may be called any number of times keeps one ticket for good.
static LASTING: Mutex<FxHashMap<Closure, usize>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

fn lasts(callback: usize) -> bool {
    matches!(callback, id::context_notify | id::program_built)
}

fn issue(closure: Closure) -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    let ticket = NEXT.fetch_add(1, Ordering::Relaxed);
    lock(&CLOSURES).insert(ticket, closure);
    ticket
}

pub struct Callbacks;

impl Hook for Callbacks {
    fn wants(&self, function: &Function) -> bool {
        function.callback().is_some()
    }

    fn around(&self, call: &mut Call<'_>) {
        let Some((param, callback)) = call.function.callback() else { return call.forward() };
        let closure = (call.args[param] as usize, call.args[param + 1] as usize);
        // A driver's messages are worth keeping even where the program does not listen.
        if closure.0 == 0 && (callback != id::context_notify || closure.1 != 0) {
            return call.forward();
        }
        let ticket = if lasts(callback) {
            *lock(&LASTING).entry(closure).or_insert_with(|| issue(closure))
        } else {
            issue(closure)
        };
        (call.args[param], call.args[param + 1]) = (trampoline(callback) as u64, ticket as u64);
        call.forward();
        if !call.succeeded() && !lasts(callback) {
            lock(&CLOSURES).remove(&ticket);
        }
    }
}

fn trampoline(callback: usize) -> *const () {
    macro_rules! trampolines {
        ($($name:ident($($param:ident: $ty:ty),*))*) => {
            match callback {
                $(id::$name => {
                    unsafe extern "system-unwind" fn $name($($param: $ty,)* ticket: usize) {
                        deliver(id::$name, &mut [$(Word::into_word($param),)* ticket as u64]);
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
fn deliver(callback: usize, args: &mut [u64]) {
    let Some(user_data) = args.last_mut() else { return };
    let ticket = *user_data as usize;
    let closure = if lasts(callback) {
        lock(&CLOSURES).get(&ticket).copied()
    } else {
        lock(&CLOSURES).remove(&ticket)
    };
    let Some((function, data)) = closure else { return };
    *user_data = data as u64;
    debug_assert_eq!(args.len(), builtin().functions[callback].params.len());
    // SAFETY: the program gave this function for these arguments.
    unsafe {
        match thread::current() {
            Some(thread) => {
                let transfers = &thread.process.observers.transfers;
                crate::log::guard(|| transfers.before_callback(thread, callback, args));
                thread.run(callback, function, args, 0, &thread.process.hooks[callback])
            }
            None => run_program_callback(function, args),
        };
    }
}

/// # Safety
/// `function` must be null, or a callback that takes `args`.
pub unsafe fn run_program_callback(function: usize, args: &[u64]) -> u64 {
    // SAFETY: passed on.
    cltap_api::outside_invoke(|| unsafe { jump_to_callback(function, args) })
}

/// Every callback returns here, which tells a call that one makes last of all from a call of ours.
///
/// # Safety
/// As for [`run_program_callback`].
#[inline(never)]
pub unsafe fn jump_to_callback(function: usize, args: &[u64]) -> u64 {
    type Two = unsafe extern "system-unwind" fn(usize, usize);
    type Three = unsafe extern "system-unwind" fn(usize, usize, usize);
    type Four = unsafe extern "system-unwind" fn(usize, usize, usize, usize);
    // SAFETY: passed on. No parameter is wider than a pointer, and each takes a whole slot.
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
