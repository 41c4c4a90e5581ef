//! Counts the program's references. This is the outermost hook, which sees what the program gets,
//! whatever workarounds do below.

use cltap_api::cl::CL_MEM_USE_HOST_PTR;
use cltap_api::{Function, Kind, Role, arg};

use super::births::parent_of;
use super::{Known, TABLE, change, change_or_add, doubt, remembers_dead_events};
use crate::call::{Call, Hook, Object, Release};
use crate::state::events;

pub struct Counts {
    pub kinds: Vec<Kind>,
    pub follows_events: bool,
}

impl Hook for Counts {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        let acts_on_subject = matches!(function.role, Role::Retain | Role::Release)
            || (function.has(arg::pfn_notify) && remembers_dead_events());
        let involves =
            |&kind: &Kind| function.makes(kind) || (acts_on_subject && function.takes(kind));
        self.kinds.iter().any(involves)
    }

    /// Before the driver has it, since another thread may get the address at once.
    fn before(&self, call: &mut Call<'_>) {
        if call.function().enqueues {
            return;
        }
        let Some(subject) = call.subject() else { return };
        if call.role() == Role::Release {
            call.release = release(subject);
        } else if call.get(arg::pfn_notify) != 0 {
            show_end(subject);
        }
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        if let Some(output) = call.function().event {
            // A command makes nothing but its event.
            match call.event() {
                Some(event) if self.kinds.contains(&Kind::Event) => self.give(call, event),
                Some(_) => {}
                // Only the driver knows whether it wrote this output.
                None if call.at(output) != 0 => call.items_at(output).for_each(doubt),
                None => {}
            }
        } else if call.role() == Role::Retain && call.succeeded() {
            retain(call.at(0));
        } else if call.role() != Role::Release {
            for object in call.made_objects().filter(|object| self.kinds.contains(&object.kind())) {
                self.give(call, object);
            }
        }
    }
}

impl Counts {
    /// The program gets a new reference.
    fn give(&self, call: &Call<'_>, object: Object<'_>) {
        let is_event = object.kind() == Kind::Event;
        let is_followed = self.follows_events && call.function().enqueues && !call.blocks();
        let parent = call.function().queue.map_or_else(|| parent_of(call), |queue| call.at(queue));
        let end_shows = !is_event && end_will_show(call, object.kind());
        let known = count_new_reference(object, parent, end_shows, is_followed);
        if is_event && is_followed {
            events::list(parent, object.handle(), known.serial);
        }
    }
}

fn count_new_reference(
    object: Object<'_>,
    parent: u64,
    end_shows: bool,
    is_followed: bool,
) -> Known {
    let (known, is_new) = change_or_add(object, |entry| {
        let is_new = object.kind() == Kind::Event || !entry.known.is_programs();
        if is_new {
            // Its tags and the library's references are from this very call.
            entry.known = Known { end_shows, ..Known::new(object.kind(), parent) };
            entry.event = events::Followed { is_followed, ..Default::default() };
        }
        entry.known.references = Some(entry.known.references.unwrap_or(0) + 1);
        (entry.known, is_new)
    });
    if is_new {
        count_in_parent(known, 1);
    }
    known
}

/// Whether the end of an object that this call has made shows without a callback.
fn end_will_show(call: &Call<'_>, kind: Kind) -> bool {
    let uses_programs_memory = call.get(arg::flags) & CL_MEM_USE_HOST_PTR != 0
        || call.get(arg::properties) != 0
        || call.get(arg::memory) != 0;
    kind == Kind::Context
        || call.role() == Role::Wrap
        || call.get(arg::pfn_notify) != 0
        || (kind == Kind::Mem && uses_programs_memory)
}

/// For an object that gets a callback. An event's callback can ask for its queue too.
fn show_end(object: Object<'_>) {
    let parent = change(object.handle(), |entry| {
        entry.known.end_shows = true;
        entry.known.parent
    });
    if let Some(queue) = parent.filter(|_| object.kind() == Kind::Event) {
        change(queue, |entry| entry.known.end_shows = true);
    }
}

fn retain(handle: u64) {
    let before = change(handle, |entry| {
        let before = entry.known;
        entry.known.references = before.references.map(|references| references + 1);
        before
    });
    if let Some(revived) = before.filter(Known::is_dead) {
        count_in_parent(revived, 1);
    }
}

fn release(object: Object<'_>) -> Release {
    let mut tags = Vec::new();
    let mut is_asked_about = false;
    let outcome = change(object.handle(), |entry| {
        let release = match entry.known.references {
            None => return (Release::Unknown, entry.known),
            Some(_) if entry.known.kind != object.kind() => return (Release::Surplus, entry.known),
            Some(0) => return (Release::Surplus, entry.known),
            Some(1) => Release::Last,
            Some(_) => Release::NotLast,
        };
        entry.known.references = entry.known.references.map(|references| references - 1);
        if release == Release::Last && object.kind() == Kind::Event {
            // No hook clears them when the next event gets this address.
            tags = std::mem::take(&mut entry.tags);
            is_asked_about = entry.event.askers > 0;
        }
        (release, entry.known)
    });
    drop(tags);
    let Some((release, known)) = outcome else { return Release::Unknown };
    if is_asked_about {
        events::keep_for_askers(object);
    }
    if release == Release::Last && known.is_dead() {
        count_in_parent(known, -1);
    }
    release
}

/// Tells an object's parent that it has come to life, or has died. That may do the same to the parent.
fn count_in_parent(child: Known, difference: i32) {
    // An event's entry may go while the event lives.
    if child.parent == 0 || (child.kind == Kind::Event && !remembers_dead_events()) {
        return;
    }
    let Some(mut parent) = TABLE.entries.get_mut(&child.parent) else { return };
    if parent.known.serial > child.serial {
        return;
    }
    let was_dead = parent.known.is_dead();
    parent.known.children = parent.known.children.saturating_add_signed(difference);
    let known = parent.known;
    drop(parent);
    if known.is_dead() != was_dead {
        count_in_parent(known, difference);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Made {
        handle: u64,
        parent: Option<usize>,
        references: u32,
    }

    fn is_alive(all: &[Made], index: usize) -> bool {
        let is_live_child = |child: usize| all[child].parent == Some(index) && is_alive(all, child);
        all[index].references > 0 || (index + 1..all.len()).any(is_live_child)
    }

    fn object(handle: u64) -> Object<'static> {
        // SAFETY: counting asks the driver nothing.
        unsafe { Object::new(Kind::Mem, handle) }.unwrap()
    }

    #[test]
    fn an_object_lives_while_the_program_or_a_live_child_holds_it() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut all: Vec<Made> = Vec::new();
            for _ in 0..100 {
                // A few addresses, so that dead objects' are used again.
                let handle = (seed << 16) + random.u64(1..12);
                let owner = all.iter().rposition(|made| made.handle == handle);
                match owner.filter(|&owner| is_alive(&all, owner)) {
                    Some(owner) if random.u8(..3) == 0 => {
                        retain(handle);
                        all[owner].references += 1;
                    }
                    Some(owner) => {
                        let expected = match all[owner].references {
                            0 => Release::Surplus,
                            1 => Release::Last,
                            _ => Release::NotLast,
                        };
                        assert_eq!(release(object(handle)), expected, "seed {seed}");
                        all[owner].references = all[owner].references.saturating_sub(1);
                    }
                    None => {
                        let parent = random.choice(0..all.len()).filter(|&one| is_alive(&all, one));
                        let parents_handle = parent.map_or(0, |parent| all[parent].handle);
                        count_new_reference(object(handle), parents_handle, false, false);
                        all.push(Made { handle, parent, references: 1 });
                    }
                }
                for (index, made) in all.iter().enumerate() {
                    if all[index + 1..].iter().all(|later| later.handle != made.handle) {
                        let known = crate::state::objects::get(made.handle).unwrap();
                        assert_eq!(known.references, Some(made.references), "seed {seed}");
                        assert_eq!(known.is_dead(), !is_alive(&all, index), "seed {seed}");
                    }
                }
            }
        }
    }
}
