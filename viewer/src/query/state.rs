//! The program's state as a call returns.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use cltap_api::Kind;
use cltap_api::names::describe_status;
use cltap_model::{Command, Model, Object, Pairing};
use cltap_trace::Call;
use serde::Serialize;

use super::objects::Entry;
use crate::index::Index;
use crate::name::Name;
use crate::walk::{Walker, kernel_name};

/// Of each list.
const MAX_ITEMS: usize = 100;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct State {
    /// How many live objects each kind has, and the newest of all.
    counts: Vec<(&'static str, usize)>,
    objects: Vec<Entry>,
    /// With the calls that made them so.
    mapped: Vec<(Name, u64)>,
    acquired: Vec<(Name, u64)>,
    pending_count: usize,
    /// The oldest.
    pending: Vec<Pending>,
    kernel: Option<Kernel>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Pending {
    seq: u64,
    function: &'static str,
    kernel: Option<Arc<str>>,
    queue: Option<Name>,
    status: Option<String>,
    after: Vec<u64>,
}

/// The call's kernel, or else the one launched last.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Kernel {
    id: Name,
    name: Option<Arc<str>>,
    arguments: Vec<Option<Argument>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Argument {
    set_by: u64,
    value: String,
    dead: bool,
}

/// The first `MAX_ITEMS` by `key`, in order.
fn first_by<T, K: Ord>(mut items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    if items.len() > MAX_ITEMS {
        items.select_nth_unstable_by_key(MAX_ITEMS, &key);
        items.truncate(MAX_ITEMS);
    }
    items.sort_by_key(key);
    items
}

fn pending(model: &Model, command: &Command) -> Pending {
    Pending {
        seq: command.id.seq,
        function: &command.call.function.name,
        kernel: kernel_name(model, command.kernel).cloned(),
        queue: command.queue.map(Name::from),
        status: command.status.map(|seen| describe_status(seen.0)),
        after: model.predecessors(command).take(8).map(|before| before.id.seq).collect(),
    }
}

fn kernel(walker: &Walker, call: &Call) -> Option<Kernel> {
    let objects = &walker.world.model.objects;
    let id = walker.frame(call).first(Kind::Kernel).or(walker.world.usage.last_launched)?;
    let kernel = objects.get(id).filter(|object| !object.is_dead())?.kernel()?;
    let argument = |argument: &Option<cltap_model::KernelArg>| {
        argument.map(|argument| Argument {
            set_by: argument.set_by.seq,
            value: String::new(),
            dead: argument.object.is_some_and(|id| objects.get(id).is_none_or(Object::is_dead)),
        })
    };
    let arguments = kernel.args.iter().take(MAX_ITEMS).map(argument).collect();
    Some(Kernel { id: id.into(), name: kernel.shown_name().cloned(), arguments })
}

fn state(walker: &Walker, call: &Call) -> State {
    let model = &walker.world.model;
    let live: Vec<_> = model.objects.iter().filter(|object| !object.is_dead()).collect();
    let mut counts = Kind::ALL.map(|kind| (kind.1, 0));
    for object in live.iter() {
        counts[object.id.kind as usize].1 += 1;
    }
    let newest = first_by(live, |o| Reverse((o.created.map(|call| call.seq), Name::from(o.id))));
    let oldest = first_by(model.commands.pending().collect(), |command| command.id);
    let maps = model.maps.all(Pairing::Newest);
    let mapped = maps.filter_map(|map| Some((Name::from(map.access.object?), map.call.seq)));
    let acquired = model.sharing.all().filter(|shared| shared.is_acquired());
    let acquired = acquired.map(|shared| (Name::from(shared.id), shared.changed_by.seq));
    State {
        counts: counts.into_iter().filter(|count| count.1 > 0).collect(),
        objects: newest.into_iter().map(|object| Entry::of(model, object)).collect(),
        mapped: first_by(mapped.collect(), |&entry| entry),
        acquired: first_by(acquired.collect(), |&entry| entry),
        pending_count: model.commands.count(),
        pending: oldest.into_iter().map(|command| pending(model, command)).collect(),
        kernel: kernel(walker, call),
    }
}

impl Index {
    pub fn state(&self, seq: u64) -> Result<State> {
        let mut state = self.at_call(seq, state)?;
        let arguments = state.kernel.iter_mut().flat_map(|kernel| &mut kernel.arguments);
        let arguments: Vec<_> = arguments.flatten().collect();
        // The model keeps no values; the calls that set them do.
        let rows = self.rows(arguments.iter().map(|argument| argument.set_by))?;
        for argument in arguments {
            let row = rows.iter().find(|row| row.seq == argument.set_by);
            argument.value = row.and_then(|row| row.value.clone()).unwrap_or_default();
        }
        Ok(state)
    }
}
