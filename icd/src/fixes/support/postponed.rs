//! A release or a free of the program's, which a workaround answers now and makes later.

use crate::below::Below;
use crate::hook::Call;

#[derive(Clone, Copy)]
pub struct Postponed {
    below: Below,
    id: usize,
    target: usize,
    args: [u64; 4],
}

impl Call<'_> {
    pub fn postpone(&self) -> Postponed {
        let mut postponed = Postponed {
            below: self.below(),
            id: self.function.id,
            target: self.target,
            args: [0; 4],
        };
        // A list of properties would be gone by then.
        for (param, described) in self.function.params.iter().enumerate().take(4) {
            postponed.args[param] =
                if described.name == "properties" { 0 } else { self.args[param] };
        }
        postponed
    }
}

impl Postponed {
    /// # Safety
    /// The call must be made only once, and its objects still be alive.
    pub unsafe fn make(self) {
        // SAFETY: passed on.
        _ = unsafe { self.below.call_at(self.target, self.id, &self.args) };
    }
}
