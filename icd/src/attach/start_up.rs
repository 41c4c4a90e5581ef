//! Notes that the loader is starting a driver. That is inside the program's first call, which
//! reaches the library only afterwards, and so would not be in the trace if a driver hung.

use std::sync::atomic::{AtomicBool, Ordering};

use cltap_core::call::{Thread, dispatch, log};
use cltap_core::sys::{self, Module};
use cltap_trace::Note;
use cltap_trace::note::DriverStart;

use super::{hooks, icd};

/// The loader is past its start-up, or has none that the library sees.
static IS_OVER: AtomicBool = AtomicBool::new(false);

/// The loader that is calling the library.
pub struct CallingLoader {
    pub module: Module,
    /// Its functions on the stack, innermost first.
    pub functions: Vec<usize>,
    /// Where the outermost returns to, or 0.
    caller: usize,
}

impl CallingLoader {
    /// `None` if something else has called the function that we are in.
    pub fn find() -> Option<CallingLoader> {
        const MAX_FRAMES: usize = 64;
        let own = sys::own_range();
        let mut frames = Vec::new();
        sys::walk_stack(|frame| {
            frames.push((frame.address, frame.function));
            frames.len() < MAX_FRAMES
        });
        let is_own = |frame: &(usize, usize)| own.contains(&frame.0);
        let above: Vec<_> =
            frames.into_iter().skip_while(|frame| !is_own(frame)).skip_while(is_own).collect();
        let module = Module::at(above.first()?.0).filter(Module::is_named_like_a_loader)?;
        let is_loaders = |frame: &(usize, usize)| module.range.contains(&frame.0);
        let functions = above.iter().copied().take_while(is_loaders).map(|frame| frame.1).collect();
        // The C library's `pthread_once` may stand between the loader's frames.
        let outermost = above.iter().rposition(is_loaders)?;
        let caller = above.get(outermost + 1).map_or(0, |frame| frame.0);
        Some(CallingLoader { module, functions, caller })
    }
}

/// While it lasts, a driver is starting.
pub struct Starting {
    thread: &'static Thread,
    pub has_platform: bool,
}

impl Starting {
    /// `None` where nothing is recorded, or the program's call is in the trace already.
    pub fn driver(driver: &str, loader: Option<&CallingLoader>) -> Option<Starting> {
        let thread = hooks::current_thread().filter(|thread| !thread.is_in_call())?;
        let caller = loader.map_or(0, |loader| loader.caller);
        if let Some(module) = Module::at(caller) {
            thread.note_module(&module);
        }
        let start = DriverStart { driver: driver.into(), caller: caller as u64 };
        thread.note(&Note::DriverStarts(Box::new(start)));
        Some(Starting { thread, has_platform: false })
    }

    /// ocl-icd sorts platforms by their devices, and drivers set those up when they are first asked.
    pub fn devices_of(platform: u64) -> Option<Starting> {
        if IS_OVER.load(Ordering::Relaxed) {
            return None;
        }
        let begin = || {
            let is_start_up = |function| dispatch::START_UP_FUNCTIONS.contains(function);
            let loader = CallingLoader::find();
            let Some(loader) = loader.as_ref().filter(|it| it.functions.iter().any(is_start_up))
            else {
                IS_OVER.store(true, Ordering::Relaxed);
                return None;
            };
            let mut vendors = icd::vendors().iter();
            let vendor = vendors
                .find(|vendor| vendor.platforms.iter().any(|it| it.handle() as u64 == platform))?;
            Starting::driver(&vendor.name, Some(loader))
        };
        log::guard_rare(begin).flatten()
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        self.thread.note(&Note::DriverStarted { has_platform: self.has_platform });
    }
}
