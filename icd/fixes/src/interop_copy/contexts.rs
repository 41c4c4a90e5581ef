//! Contexts that the program makes for sharing. The driver gets them as plain ones.

use std::sync::Arc;

use cltap_api::arg;
use cltap_api::cl::{CL_CONTEXT_INTEROP_USER_SYNC, CL_CONTEXT_PROPERTIES};
use cltap_core::call::{Call, address_of};
use cltap_core::state::objects::Tag;

use super::backend::{Hold, Properties, Refusal};
use super::{BACKENDS, NAME, SHARING_CONTEXT, answer_with_words};
use crate::support;

pub struct Context {
    pub properties: Properties,
    /// The extensions whose properties the driver did not get.
    pub taken: Vec<&'static str>,
    /// Those that were left to it.
    pub declined: Vec<&'static str>,
}

pub static CONTEXT: Tag<Arc<Context>> = Tag::new();
static HOLDS: Tag<Arc<Vec<Hold>>> = Tag::new();

pub fn create(call: &mut Call<'_>) {
    let properties = Properties::of(call);
    let mut context = Context { properties, taken: Vec::new(), declined: Vec::new() };
    let mut holds = Vec::new();
    let mut hidden = vec![CL_CONTEXT_INTEROP_USER_SYNC];
    for backend in BACKENDS {
        if backend.names().properties.iter().all(|&key| context.properties.get(key) == 0) {
            continue;
        }
        match backend.accept(&context.properties) {
            Ok(hold) => {
                holds.push(hold);
                context.taken.push(backend.names().extension);
                hidden.extend(backend.names().properties);
            }
            Err(Refusal { reason: Some(reason), .. }) => {
                support::cannot_apply(call, NAME, reason);
                context.declined.push(backend.names().extension);
            }
            Err(Refusal { error, .. }) => return call.answer(Err(error)),
        }
    }
    if context.taken.is_empty() {
        call.forward();
    } else {
        let rest = context.properties.without(&hidden);
        let list = if rest == [0] { 0 } else { address_of(&rest[..]) };
        // SAFETY: the list is the program's but for some pairs, and outlives the change.
        unsafe { call.set(arg::properties, list) };
        call.forward_shown();
        call.undo_changes();
    }
    let is_for_sharing = !context.taken.is_empty() || !context.declined.is_empty();
    if is_for_sharing && let Some(made) = call.made() {
        CONTEXT.put(made, Arc::new(context));
        HOLDS.put(made, Arc::new(holds));
        SHARING_CONTEXT.set(true);
    }
}

/// For the program's last release. The context's queues may go on sharing.
pub fn release(call: &mut Call<'_>) {
    let holds = HOLDS.take(call.get(arg::context));
    call.forward();
    drop(holds);
}

pub fn describe(call: &mut Call<'_>) {
    let handle = call.get(arg::context);
    let name = call.get(arg::param_name);
    if handle != 0
        && let Some(answer) = BACKENDS.iter().find_map(|backend| backend.context_answer(name))
    {
        call.answer_query(&answer.to_ne_bytes());
    } else if name == CL_CONTEXT_PROPERTIES
        && let Some(context) = CONTEXT.get(handle)
    {
        answer_with_words(call, &context.properties.without(&[]));
    } else {
        call.forward();
    }
}
