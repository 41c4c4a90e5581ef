//! State that the model leaves to those who want it: what is mapped, acquired and wrapped.

use std::collections::BTreeMap;

use cltap_api::{Kind, Role};
use cltap_model::{Model, ObjectId, Surface};
use cltap_trace::Call;
use rustc_hash::FxHashMap;

use crate::name::Name;

/// Of each table. A program that never unmaps must not fill every checkpoint.
const MAX_ENTRIES: usize = 4096;

#[derive(Clone, Default)]
pub struct Usage {
    /// By object and pointer: the calls that mapped it there.
    pub mapped: BTreeMap<(Name, u64), Vec<u64>>,
    /// The call that acquired each.
    pub acquired: BTreeMap<Name, u64>,
    pub last_launched: Option<ObjectId>,
    pub latest_return: u64,
    wrapped: FxHashMap<Surface, Name>,
}

impl Usage {
    pub fn footprint(&self) -> usize {
        (self.mapped.len() + self.acquired.len() + self.wrapped.len()) * 128
    }

    /// Takes in the call that has just ended. Gives the object that had the surface it wraps.
    #[inline]
    pub fn take_in(&mut self, model: &Model, call: &Call) -> Option<Name> {
        self.latest_return = self.latest_return.max(call.end.unwrap_or(0));
        let frame = model.frame();
        let memory = frame.all.iter().filter(|handle| matches!(handle.kind, Kind::Mem | Kind::Svm));
        let mut memory = memory.filter_map(|handle| Some((Name::from(handle.object?), handle)));
        match call.function.role {
            _ if call.by_cltap() => {}
            Role::Wrap => {
                let earlier = self.earlier_wrapper(call);
                if let (Some(surface), Some(new)) = (Surface::wrapped_by(call), frame.returned()) {
                    if self.wrapped.len() == MAX_ENTRIES {
                        self.wrapped.clear();
                    }
                    self.wrapped.insert(surface, new.into());
                }
                return earlier;
            }
            _ if !call.succeeded() => {}
            Role::Launch => self.last_launched = frame.first(Kind::Kernel),
            Role::Map if self.mapped.len() < MAX_ENTRIES => {
                let (name, handle) = memory.next()?;
                let pointer = if name.kind == Kind::Svm { handle.address } else { call.returned };
                let calls = self.mapped.entry((name, pointer)).or_default();
                calls.extend((calls.len() < 16).then_some(call.seq));
            }
            Role::Unmap => {
                let (name, handle) = memory.next()?;
                let key = (name, call.arg("mapped_ptr").number().unwrap_or(handle.address));
                let calls = self.mapped.get_mut(&key)?;
                calls.pop();
                if calls.is_empty() {
                    self.mapped.remove(&key);
                }
            }
            Role::Acquire => {
                let room = MAX_ENTRIES - self.acquired.len();
                self.acquired.extend(memory.take(room).map(|(name, _)| (name, call.seq)));
            }
            Role::Unacquire => memory.for_each(|(name, _)| _ = self.acquired.remove(&name)),
            _ => {}
        }
        None
    }

    pub fn earlier_wrapper(&self, call: &Call) -> Option<Name> {
        self.wrapped.get(&Surface::wrapped_by(call)?).copied()
    }
}
