//! Overrides the work-group sizes of kernels.
//!
//! For a size that a device refuses or gets wrong. The first entry whose `kernel` matches applies;
//! `*` and `?` are wildcards, and `"auto"` leaves the choice to the driver.
//!
//! ```toml
//! [[local-size]]
//! kernel = "blur*"
//! size = [8, 8]
//! ```
//!
//! Where the driver refuses the new size, as when it does not divide the global one, the program's
//! own is used. A kernel that relies on its size, say for `local` memory, gives wrong results.

use cltap_api::cl::CL_KERNEL_FUNCTION_NAME;
use cltap_api::{Function, id};
use cltap_config::sections;
use wildmatch::WildMatch;

use super::support::{cannot_apply, note_match};
use crate::driver::Alive;
use crate::hook::{Call, Hook};

pub struct LocalSize(Vec<(WildMatch, sections::LocalSize)>);

impl LocalSize {
    pub fn new(entries: &[sections::LocalSize]) -> LocalSize {
        LocalSize(entries.iter().map(|e| (WildMatch::new(&e.kernel), e.clone())).collect())
    }
}

impl Hook for LocalSize {
    fn wants(&self, function: &Function) -> bool {
        function.param("local_work_size").is_some()
    }

    fn around(&self, call: &mut Call<'_>) {
        // SAFETY: the program vouches for its kernel.
        let kernel = Some(call.get("kernel")).filter(|&k| k != 0).map(|k| unsafe { Alive::new(k) });
        let name = kernel.and_then(|k| k.ask(id::clGetKernelInfo, CL_KERNEL_FUNCTION_NAME).text());
        let name = name.unwrap_or_default();
        let applies = |(pattern, entry): &&(WildMatch, sections::LocalSize)| {
            note_match("local-size", &entry.kernel, pattern.matches(&name))
        };
        let Some((_, sections::LocalSize { size, .. })) = self.0.iter().find(applies) else {
            return call.forward();
        };
        let (asked, dimensions) = (call.args, call.get("work_dim") as usize);
        let axes: [usize; 3] = std::array::from_fn(|axis| size.get(axis).copied().unwrap_or(1));
        if axes.get(dimensions..).is_some_and(|unused| unused.iter().all(|&axis| axis == 1)) {
            call.set("local_work_size", if size.is_empty() { 0 } else { axes.as_ptr() as u64 });
            call.forward_shown();
            if call.succeeded() {
                return;
            }
        }
        call.args = asked;
        call.forward();
        if call.succeeded() {
            cannot_apply(call, "local-size", &format!("the size does not suit a launch of {name}"));
        }
    }
}
