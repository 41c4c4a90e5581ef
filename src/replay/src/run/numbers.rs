//! Has a recording of the replay keep the capture's numbers.

use std::sync::Arc;

use cltap_config::launcher;
use libloading::Library;

use super::Stopped;
use crate::{Plan, sys};

type NumberNextCall = unsafe extern "C" fn(u64, u64);

/// Does nothing in a replay that is not recorded.
#[derive(Clone, Default)]
pub struct Numbers(Option<(NumberNextCall, Arc<Plan>)>);

impl Numbers {
    /// Must come before the process's first call.
    pub fn for_recording(plan: &Arc<Plan>) -> Stopped<Numbers> {
        // A runtime that has taken the loader's place passes the library by.
        let path =
            std::env::var_os(launcher::LIBRARY).filter(|_| sys::preloaded_runtime().is_none());
        let Some(path) = path else { return Ok(Numbers::default()) };
        let cannot = |error| format!("cannot load cltap's library: {error}");
        // SAFETY: the loader is about to load the same file, and it is never unloaded. It is of this
        // build, so the function has that signature.
        let function = unsafe {
            let library = Box::leak(Box::new(Library::new(path).map_err(cannot)?));
            *library.get::<NumberNextCall>("cltap_number_next_call").map_err(cannot)?
        };
        Ok(Numbers(Some((function, plan.clone()))))
    }

    /// This thread's next call stands for the capture's at this position, or for none if that is 0.
    #[inline]
    pub fn announce(&self, seq: u64) {
        if let Some((function, plan)) = &self.0 {
            // SAFETY: it takes any numbers.
            unsafe { function(plan.number(seq), plan.last_number) }
        }
    }
}
