//! A program's callbacks. A replay passes its own, and waits for one where the program's told it of
//! a command's end.

use cltap_api::cl::CL_COMPLETE;
use cltap_api::{Function, Kind, id};
use cltap_model::{Model, ObjectId};

use super::planner::Planner;
use super::{Action, Call, Value};

type Recorded = cltap_trace::Call;

/// A callback that has yet to come.
pub(super) struct Registered {
    seq: u64,
    queue: Option<ObjectId>,
}

/// The callback's id, its event, memory object or first allocation, and its `user_data`.
pub(super) type Key = (usize, u64, u64);

/// Serves for the call that asks for a callback, and for the callback itself.
fn key(callback: usize, call: &Recorded) -> Key {
    let subject = match callback {
        id::svm_free => call.arg("svm_pointers").item(0),
        id::mem_destructor => call.arg("memobj"),
        _ => call.arg("event"),
    };
    (callback, subject.number().unwrap_or(0), call.arg("user_data").number().unwrap_or(0))
}

impl Planner {
    pub(super) fn register(&mut self, model: &Model, call: &Recorded, draft: &mut Call) {
        let given = draft.function.callback().filter(|&(at, _)| draft.args[at] == Value::Callback);
        let Some((param, callback)) = given else { return };
        // The replay's callback needs its flag there, even where the program's needed nothing.
        draft.args[param + 1] = Value::UserData;
        // Only a command's end tells the program anything, and drivers may skip the other states.
        let status = call.arg("command_exec_callback_type").number().unwrap_or(0) as i32;
        let tells_of_end = matches!(callback, id::event_notify | id::svm_free | id::mem_destructor);
        if !tells_of_end || status != CL_COMPLETE {
            return;
        }
        let event = model.frame().first(Kind::Event).and_then(|id| model.objects.get(id));
        let queue = model.frame().first(Kind::Queue).or(event.and_then(|event| event.parent));
        let registered = Registered { seq: call.seq, queue };
        self.registered.entry(key(callback, call)).or_default().push(registered);
    }

    /// No callback comes of a call that has failed.
    #[cold]
    pub(super) fn unregister(&mut self, call: &Recorded) {
        let ours = self.functions[call.function.id];
        let Some((_, callback)) = ours.and_then(Function::callback) else { return };
        self.take_registered(key(callback, call), |one| one.seq == call.seq);
    }

    pub(super) fn called_back(&mut self, model: &Model, call: &Recorded) {
        let Some(callback) = self.functions[call.function.id] else { return };
        let status = call.arg("event_command_status").number().unwrap_or(0) as i32;
        let is_it = |_: &Registered| status <= CL_COMPLETE;
        let Some(registered) = self.take_registered(key(callback.id, call), is_it) else { return };
        if callback.id == id::mem_destructor {
            return self.push(registered.seq, Action::AwaitDestructor);
        }
        let is_held = |id: &_| model.objects.get(*id).is_some_and(|queue| queue.references > 0);
        self.push(registered.seq, Action::Await(registered.queue.filter(is_held)));
    }

    fn take_registered(
        &mut self,
        key: Key,
        is_it: impl Fn(&Registered) -> bool,
    ) -> Option<Registered> {
        let waiting = self.registered.get_mut(&key)?;
        let found = waiting.remove(waiting.iter().position(is_it)?);
        if waiting.is_empty() {
            self.registered.remove(&key);
        }
        Some(found)
    }
}
