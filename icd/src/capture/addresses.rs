//! Which SVM and USM a command may use. This must be narrow: while a command counts as a user of an
//! allocation, what the host writes there is taken for the device's work.

use std::sync::{Arc, Mutex};

use cltap_api::{Function, Kind, Role, arg, id};
use cltap_core::call::{Call, Hook, lock};
use cltap_core::state::objects::{self, Tag};

#[derive(Clone, Default)]
pub struct Addresses {
    /// Words that may point into allocations.
    pub words: Vec<u64>,
    /// It may use any other allocation too.
    pub are_all: bool,
}

/// Those of a command buffer's commands.
static RECORDED: Tag<Arc<Mutex<Addresses>>> = Tag::new();

impl Addresses {
    pub fn used_by(call: &Call<'_>) -> Addresses {
        if call.id() == id::clEnqueueCommandBufferKHR {
            let recorded = RECORDED.get(call.get(arg::command_buffer));
            return recorded.map(|recorded| lock(&recorded).clone()).unwrap_or_default();
        }
        let words = call.function().regions.iter().map(|region| call.at(region.base)).collect();
        let mut used = Addresses { words, are_all: false };
        objects::kernel(call.get(arg::kernel), |kernel| {
            used.words.extend(kernel.arguments.iter().flat_map(|argument| &argument.words));
            used.words.extend(kernel.listed.iter().flatten());
            used.are_all = kernel.is_indirect;
        });
        used
    }
}

pub struct CommandBuffers;

fn changes_commands(function: &Function) -> bool {
    ["clUpdateMutableCommandsKHR", "clRemapCommandBufferKHR"].contains(&&*function.name)
}

impl Hook for CommandBuffers {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        let may_record_address = function.role == Role::Launch || function.takes(Kind::Svm);
        function.takes(Kind::CommandBuffer) && (may_record_address || changes_commands(function))
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        let Some(buffer) = call.made().or(call.subject()).filter(|_| call.succeeded()) else {
            return;
        };
        let used = Addresses::used_by(call);
        let recorded = RECORDED.get_or_put(buffer, &Arc::default());
        let mut recorded = lock(&recorded);
        recorded.words.extend(used.words);
        recorded.are_all |= used.are_all || changes_commands(call.function());
    }
}
