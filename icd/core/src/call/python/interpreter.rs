//! Finds CPython in the process, and a thread's state in it. Only its variables are read: none of
//! its functions is called.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use once_cell::race::OnceBox;

use super::layout::{Layout, TYPE_BASIC_SIZE};
use crate::sys::{self, Library, Module};

/// CPython has half a dozen thread-local words. Many more are those of a program that it is linked into.
const MAX_LOCALS: usize = 64;

// A forked child inherits these. It must not ask the dynamic linker, which another thread may have
// been in the middle of.
static FOUND: OnceBox<Interpreter> = OnceBox::new();
/// The sum of the addresses of the modules that were looked at last.
static TRIED: AtomicUsize = AtomicUsize::new(0);

pub struct Interpreter {
    pub layout: &'static Layout,
    /// Of its executable or library.
    pub range: Range<usize>,
    pub code_type: usize,
    runtime: usize,
    locals: Option<sys::Locals>,
}

/// What a thread has learned of its state.
#[derive(Default)]
pub struct Known {
    /// This was found to be the thread's.
    state: usize,
    /// These were found not to be.
    others: Vec<usize>,
    locals: Option<&'static [AtomicUsize]>,
}

pub struct ThreadState {
    pub address: usize,
    /// No other thread can end the interpreter during this call.
    pub is_lasting: bool,
}

impl Interpreter {
    #[inline(always)]
    pub fn found() -> Option<&'static Interpreter> {
        FOUND.get()
    }

    /// Looks again if there are new modules, since a program may load Python late.
    pub fn among(modules: &[Module]) -> Option<&'static Interpreter> {
        let candidates = modules.iter().filter(|module| module.may_have_python());
        let sum = candidates.clone().map(|module| module.range.start).fold(0, usize::wrapping_add);
        if FOUND.get().is_none() && TRIED.load(Ordering::Acquire) != sum {
            // Opening keeps each loaded. The executable comes first, as its symbols do.
            let open = |module: &Module| sys::open_library(module.path.as_os_str(), false);
            let libraries: Vec<_> = candidates.filter_map(open).collect();
            if let Some(found) = libraries.into_iter().find_map(Interpreter::in_library) {
                _ = FOUND.set(Box::new(found));
            }
            // Only now, so that a thread that comes meanwhile does not go on without it.
            TRIED.store(sum, Ordering::Release);
        }
        FOUND.get()
    }

    /// The one that `library` has or has loaded, if its layout is known.
    fn in_library(library: &Library) -> Option<Interpreter> {
        let symbol = |name| sys::symbol(library, name);
        let runtime = symbol("_PyRuntime")?;
        let version = match symbol("Py_Version") {
            // SAFETY: it is a constant number.
            Some(version) => unsafe { *(version as *const u32) },
            // That came with 3.11, and this with 3.10.
            None => symbol("Py_NewRef").map_or(0, |_| 0x030a_00f0),
        };
        let code_type = symbol("PyCode_Type")?;
        let is_debug_build = symbol("_Py_NegativeRefcount").is_some();
        // A free-threaded build has larger objects.
        // SAFETY: the field lies within a type of any version.
        let code_size = unsafe { *((code_type + TYPE_BASIC_SIZE) as *const usize) };
        let fits = |layout: &&Layout| layout.code.size == code_size && !is_debug_build;
        let Some(layout) = Layout::of(version).filter(fits) else {
            tracing::debug!("cltap: this build of Python is unknown, so calls have native places");
            return None;
        };
        let module = Module::at(symbol("PyEval_EvalCode")?)?;
        let locals = module.locals().filter(|locals| locals.words() <= MAX_LOCALS);
        Some(Interpreter { layout, range: module.range, code_type, runtime, locals })
    }

    #[inline(always)]
    fn runtime_word(&self, offset: usize) -> usize {
        // SAFETY: the layout has this field, and the library stays loaded.
        unsafe { AtomicUsize::from_ptr((self.runtime + offset) as *mut _) }.load(Ordering::SeqCst)
    }

    /// It has begun to free threads' states, or is gone.
    #[inline(always)]
    pub fn is_ending(&self) -> bool {
        self.runtime_word(self.layout.runtime.finalizing) != 0
    }

    /// The calling thread's. `known` must be that thread's own.
    #[inline(always)]
    pub fn state(&self, known: &mut Known) -> Option<ThreadState> {
        if self.is_ending() {
            return None;
        }
        let runtime = &self.layout.runtime;
        let locals = *known
            .locals
            .get_or_insert_with(|| self.locals.as_ref().map_or(&[], sys::Locals::of_this_thread));
        let locals = locals.iter().map(|word| word.load(Ordering::Relaxed));
        let address = match runtime.state_key {
            Some(key) => self.own_among(std::iter::once(self.under_key(key)?), known),
            None => self.own_among(locals.clone(), known),
        }?;
        let has_lock = || match runtime.running_state {
            Some(running) => self.runtime_word(running) == address,
            // One variable has the state only while it runs. Another may stand in for the key.
            None => {
                locals.filter(|&word| word == address).count()
                    > usize::from(runtime.state_key.is_none())
            }
        };
        let is_main = self.runtime_word(runtime.main_thread) == sys::this_thread();
        let is_lasting = is_main || has_lock();
        let thread_id = (address + self.layout.state.thread_id) as *const usize;
        // SAFETY: a state was there, and the interpreter has what is there now in use.
        if is_lasting && unsafe { thread_id.read() } != sys::this_thread() {
            known.state = 0;
            return None;
        }
        Some(ThreadState { address, is_lasting })
    }

    #[inline(always)]
    fn under_key(&self, offset: usize) -> Option<usize> {
        // SAFETY: the layout has a `Py_tss_t` there, which is these two numbers.
        let [is_made, key] = unsafe { &*((self.runtime + offset) as *const [AtomicU32; 2]) };
        let is_made = is_made.load(Ordering::Acquire) == 1;
        is_made.then(|| sys::value_of_key(key.load(Ordering::Relaxed)))
    }

    #[inline(always)]
    fn own_among(
        &self,
        words: impl Iterator<Item = usize> + Clone,
        known: &mut Known,
    ) -> Option<usize> {
        let mut words = words.filter(|&word| word != 0);
        if words.clone().any(|word| word == known.state) {
            return Some(known.state);
        }
        words.find(|&word| self.learn(word, known))
    }

    /// Whether the word is the address of this thread's state.
    #[cold]
    fn learn(&self, word: usize, known: &mut Known) -> bool {
        if known.others.contains(&word) {
            return false;
        }
        let mut id = [0; size_of::<usize>()];
        let field = word.wrapping_add(self.layout.state.thread_id) as u64;
        if sys::gather([(field, id.len())], &mut id) && id == sys::this_thread().to_ne_bytes() {
            known.state = word;
            return true;
        }
        known.others.truncate(MAX_LOCALS);
        known.others.push(word);
        false
    }
}
