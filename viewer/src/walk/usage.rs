//! What the viewer remembers of earlier calls, beyond the model.

use cltap_api::{Kind, Role};
use cltap_model::{Model, ObjectId, Surface};
use cltap_trace::Call;
use rustc_hash::FxHashMap;

use crate::name::Name;

/// A program that wraps ever new surfaces must not fill every checkpoint.
const MAX_SURFACES: usize = 4096;

#[derive(Clone, Default)]
pub struct Usage {
    pub last_launched: Option<ObjectId>,
    pub latest_return: u64,
    /// The latest object to wrap each, released or not.
    wrapped: FxHashMap<Surface, Name>,
}

impl Usage {
    pub fn footprint(&self) -> usize {
        self.wrapped.len() * 128
    }

    /// Takes in the call that has just ended. Gives the object that had the surface it wraps.
    #[inline]
    pub fn take_in(&mut self, model: &Model, call: &Call) -> Option<Name> {
        self.latest_return = self.latest_return.max(call.end.unwrap_or(0));
        let frame = model.frame();
        match call.function.role {
            _ if call.by_cltap() => {}
            Role::Wrap => {
                let earlier = self.earlier_wrapper(call);
                if let (Some(surface), Some(new)) = (Surface::wrapped_by(call), frame.returned()) {
                    if self.wrapped.len() == MAX_SURFACES {
                        self.wrapped.clear();
                    }
                    self.wrapped.insert(surface, new.into());
                }
                return earlier;
            }
            Role::Launch if call.succeeded() => self.last_launched = frame.first(Kind::Kernel),
            _ => {}
        }
        None
    }

    pub fn earlier_wrapper(&self, call: &Call) -> Option<Name> {
        self.wrapped.get(&Surface::wrapped_by(call)?).copied()
    }
}
