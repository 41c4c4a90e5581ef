use cltap_model::{Object, Surface};

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "address-reuse",
    summary: "A new object or surface sits where a released one was",
    explanation: "\
Drivers and graphics APIs reuse addresses at once, so this is a note: a table keyed by handle must
drop its entry at the release, and a stale handle now names the new object. cltap tells the two
lives apart by number, as in `mem#3` and `mem#4`. The note is printed when that object takes part in a
failure, a crash or a use after release, or when an error or a warning is about that surface.

It is an error when wrapping a surface fails or crashes and the same surface address and plane were
wrapped and fully released before. Some drivers keep the old address on a list and refuse it the
second time. A program can avoid that by keeping its surfaces, and their memory objects, in a pool.
A Direct3D resource whose pool, usage or format the extension forbids is refused at any address, so
that refusal is not reported.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<AddressReuse>::default(),
};

/// Released surfaces that are remembered; all are forgotten when there are more.
const MAX_SURFACES: usize = 100_000;

fn new_surface() -> String {
    format!("a new {SURFACE} sits where a released one was")
}

#[derive(Default)]
struct AddressReuse {
    released: FxHashMap<Surface, Life>,
}

/// A released surface.
#[derive(Clone, Copy)]
pub struct Life {
    surface: Surface,
    /// Of its memory object.
    number: u64,
    wrapped: CallRef,
    released: CallRef,
    was_held: bool,
}

impl Life {
    /// Adds this earlier life to a finding about the next one.
    fn cite(self, finding: &mut Finding) {
        let Life { surface: Surface { api, resource, .. }, number, wrapped, released, was_held } =
            self;
        let object = format!("mem#{number}");
        let rest = if was_held {
            "though commands or objects still held it"
        } else {
            "with no command pending"
        };
        finding
            .call(
                wrapped,
                format!("the same {api} surface, {resource:#x}, was wrapped as {object}"),
            )
            .call(
                released,
                format!("{object} was fully released, {rest}; the program's releases balanced"),
            )
            .cause(if was_held {
                Fault::Unknown.in_words(
                    "the trace cannot tell; the driver may not have been done with the old surface",
                )
            } else {
                Fault::Driver
                    .in_words("likely the driver; the program's calls follow the specification")
            })
            .fixes(&["interop-copy"]);
    }

    /// The note for `new`, once the arguments of the call that made it are gone.
    pub fn describe_later(self, finding: &mut Finding, new: &Object, call: CallRef) {
        finding.says(new_surface()).call(call, format!("{} made {}", call.function.name, new.id));
        self.cite(finding);
    }
}

/// The released object whose address a new one has.
#[derive(Clone, Copy)]
pub struct OldHandle {
    pub id: ObjectId,
    released: CallRef,
}

impl OldHandle {
    pub fn describe(self, finding: &mut Finding, view: View<'_>, new: &Object, call: CallRef) {
        let old = self.id;
        let function = &call.function.name;
        finding
            .says(format!("{} has the address of {old}, which was released", new.id))
            .call(call, format!("{function} made {} at {:#x}", view.name(new.id), new.address))
            .call(self.released, format!("{old} was released"))
            .remark(format!("from #{} on, a handle kept from {old} names {}", call.seq, new.id))
            .cause(Fault::Unknown.in_words("nobody; drivers may reuse addresses"));
    }
}

impl Rule for AddressReuse {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Created(_) | Topic::Released(Kind::Mem))
            || matches!(topic, Topic::Enter(f) if f.role == Role::Wrap)
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Enter(call) => cx.await_outcome(call),
            Change::Created { call, object, replaces: Some(old) } => {
                let Some(released) = old.released else { return };
                let old = OldHandle { id: old.id, released };
                let note = cx.report(Note, call, |finding, view| {
                    old.describe(finding, view, object, call.into());
                });
                cx.findings.histories.entry(object.id).reused_handle = Some((note, old));
            }
            Change::Released { call, object } => {
                let (Some(surface), Some(wrapped)) =
                    (object.mem().and_then(|mem| mem.surface.as_deref()), object.created)
                else {
                    return;
                };
                if self.released.len() == MAX_SURFACES {
                    self.released.clear();
                }
                // The release itself is one holder.
                let life = Life {
                    surface: *surface,
                    number: object.id.number(),
                    wrapped,
                    released: call.into(),
                    was_held: object.holders > 1,
                };
                self.released.insert(*surface, life);
            }
            _ => {}
        }
    }

    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {
        let Some((surface, &life)) =
            Surface::wrapped_by(call).and_then(|s| Some((s, self.released.get(&s)?)))
        else {
            return;
        };
        if cx.is_rightly_refused(call) {
            return;
        }
        let (severity, message) = if call.failed() {
            (
                Error,
                format!("the driver refused a new {SURFACE} that sits where a released one was"),
            )
        } else if cx.crashed_in(call) {
            (
                Error,
                format!("the driver crashed on a new {SURFACE} that sits where a released one was"),
            )
        } else {
            (Note, new_surface())
        };
        if call.succeeded() {
            self.released.remove(&surface);
        }
        // The same call may have reused a handle too.
        let site = Site::from(call).with_detail((severity == Note).into());
        let occurrence = cx.report(severity, site, |finding, view| {
            view.wrapping(finding.says(message), call);
            life.cite(finding);
        });
        let new = call.succeeded().then(|| cx.model.objects.find(Kind::Mem, call.returned));
        if let Some(new) = new.flatten() {
            cx.findings.histories.entry(new).reused_surface = Some(Box::new((occurrence, life)));
        }
    }

    fn keep(&self, _: View<'_>, keeping: &mut Keeping) {
        keeping.facts.extend(self.released.iter().map(|(surface, life)| Fact::ReleasedSurface {
            surface: (surface.resource, surface.part),
            name: (Kind::Mem, life.number),
            wrapped: life.wrapped.into(),
            released: life.released.into(),
            was_held: life.was_held,
        }));
    }

    fn recall(&mut self, view: View<'_>, fact: &Fact) -> Option<()> {
        let &Fact::ReleasedSurface { surface, name, wrapped, released, was_held } = fact else {
            return None;
        };
        let wrapped = view.earlier_call(wrapped)?;
        let released = view.earlier_call(released)?;
        let (resource, part) = surface;
        let surface = Surface { resource, part, ..Surface::blank(wrapped.function)? };
        self.released
            .insert(surface, Life { surface, number: name.1, wrapped, released, was_held });
        Some(())
    }
}
