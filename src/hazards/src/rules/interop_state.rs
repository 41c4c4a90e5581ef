use cltap_api::{Function, names, properties};
use cltap_model::{Model, Object, Surface};

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "interop-state",
    summary: "A shared object's acquires and releases do not bracket its use",
    explanation: "\
A memory object that wraps a graphics surface belongs to the graphics API until it is acquired, and
again once it is released. Acquisition belongs to the context, not the queue, and does not nest.

| What the program does | D3D10, D3D11, VA-API | DX9 | EGL | GL, external memory |
|---|---|---|---|---|
| uses it without an acquire | error | error | error | error |
| releases it without an acquire | error | error | error | note |
| acquires it twice | error | error | note | note |
| destroys it while it is acquired | error | error | note | note |
| wraps a surface that is wrapped | error | note | legal | legal |

A note stands where that API's extension has no rule against it. External memory is an object made
with a `CL_EXTERNAL_MEMORY_HANDLE_*` property. Its use without an acquire is a note in a program that
has semaphores, because the extension's own example does that.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<InteropState>::default(),
};

/// The `api` of memory that `cl_khr_external_memory` imports.
const EXTERNAL: &str = "external";

#[derive(Default)]
struct InteropState {
    shared: FxHashMap<ObjectId, Shared>,
    /// By context.
    wrappers: FxHashMap<(Option<ObjectId>, Surface), ObjectId>,
}

#[derive(Clone, Copy)]
struct Shared {
    api: &'static str,
    /// Its wrapping, or its latest acquire or release.
    changed_by: CallRef,
}

#[derive(Clone, Copy, PartialEq)]
enum Breach {
    Use,
    Release,
    Acquire,
    Destroy,
    Wrap,
}

impl Shared {
    fn is_acquired(self) -> bool {
        self.changed_by.function.role == Role::Acquire
    }

    fn report(self, cx: &mut Context<'_>, call: &Call, object: ObjectId, breach: Breach) {
        let severity = match (self.api, breach) {
            ("GL" | "EGL", Breach::Wrap) => return,
            (EXTERNAL, Breach::Use) if cx.model.objects.has_had(Kind::Semaphore) => Note,
            (_, Breach::Use) | ("EGL", Breach::Release) => Error,
            ("GL" | "EGL" | EXTERNAL, _) | ("DX9", Breach::Wrap) => Note,
            _ => Error,
        };
        let site = Site::from(call).with_kernel(cx.model.frame().first(Kind::Kernel));
        cx.report(severity, site, |finding, view| {
            let (what, advice) = match breach {
                Breach::Use => (
                    "is used without being acquired",
                    "acquire it before this command, and release it after the last",
                ),
                Breach::Release => {
                    ("is released without being acquired", "release it once for each acquire")
                }
                Breach::Acquire => (
                    "is acquired while it is acquired",
                    "release it before the next acquire, on any queue",
                ),
                Breach::Destroy => (
                    "is destroyed while it is acquired",
                    "enqueue its release before the last clReleaseMemObject",
                ),
                Breach::Wrap => {
                    ("is wrapped a second time", "keep one memory object for each surface")
                }
            };
            let before = match self.changed_by.function.role {
                Role::Acquire => "acquired",
                Role::Unacquire => "handed back",
                _ => "made",
            };
            let sort = match self.api {
                EXTERNAL => "which is external memory".into(),
                api => format!("a shared {api} surface"),
            };
            finding
                .says(format!("{object}, {sort}, {what}"))
                .call(call, view.show_entry(call))
                .call(
                    self.changed_by,
                    format!("{} {before} {object}", self.changed_by.function.name),
                )
                .cause(match severity {
                    Error => "the program; only one API may own a shared surface at a time",
                    _ => "the program, if it breaks; the extension does not say what happens",
                })
                .advise(advice);
        });
    }
}

fn surface(object: &Object) -> Option<Surface> {
    object.mem()?.surface.as_deref().copied()
}

fn may_import(function: &Function) -> bool {
    matches!(function.name.as_str(), "clCreateBufferWithProperties" | "clCreateImageWithProperties")
}

fn imports(call: &Call) -> bool {
    let list = call.arg("properties");
    let mut keys = properties::walk(|index| list.item(index).number()).map(|property| property.key);
    keys.any(|key| {
        names::token(key).is_some_and(|token| token.name.starts_with("CL_EXTERNAL_MEMORY_HANDLE_"))
    })
}

impl InteropState {
    /// The shared object that `id` is, or is a part of.
    fn owner(&self, model: &Model, id: ObjectId) -> Option<(ObjectId, Shared)> {
        let parent = || model.objects.get(id)?.parent;
        let found =
            self.shared.get_key_value(&id).or_else(|| self.shared.get_key_value(&parent()?));
        found.map(|(&id, &shared)| (id, shared))
    }

    /// Looks at an enqueue before the driver can refuse it.
    fn enqueue(&self, cx: &mut Context<'_>, call: &Call) {
        let (model, role) = (cx.view.model, call.function.role);
        let named = model.frame().all.iter().filter_map(|handle| handle.object);
        // Behind a user event, a command may run after an acquire that is enqueued later.
        if named.clone().filter_map(|id| model.command_of(id)).any(Command::is_user_event)
            && !matches!(role, Role::Acquire | Role::Unacquire)
        {
            return;
        }
        let kernel =
            model.frame().first(Kind::Kernel).and_then(|id| model.objects.get(id)?.kernel());
        let bound = kernel.into_iter().flat_map(|k| &k.args).filter_map(|arg| arg.as_ref()?.object);
        for id in named.chain(bound).filter(|id| id.kind == Kind::Mem) {
            match self.owner(model, id).map(|(id, shared)| (id, shared, role, shared.is_acquired()))
            {
                Some((id, shared, Role::Acquire, true)) => {
                    shared.report(cx, call, id, Breach::Acquire)
                }
                Some((id, shared, Role::Unacquire, false)) => {
                    shared.report(cx, call, id, Breach::Release)
                }
                Some((.., Role::Acquire, _) | (.., true)) | None => {}
                Some((id, shared, ..)) => shared.report(cx, call, id, Breach::Use),
            }
        }
    }
}

impl Rule for InteropState {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Exit(f) if f.role == Role::Wrap || may_import(f))
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        match topic {
            Topic::Enter(f) => f.enqueues || f.role == Role::Wrap,
            Topic::Exit(f) => matches!(f.role, Role::Acquire | Role::Unacquire),
            topic => matches!(topic, Topic::Released(Kind::Mem)),
        }
    }

    fn is_engaged(&self) -> bool {
        !self.shared.is_empty()
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        let model = cx.view.model;
        match change {
            Change::Exit(call) if call.failed() => {}
            Change::Exit(call) if call.function.role == Role::Wrap => {
                let object = model.frame().returned().and_then(|id| model.objects.get(id));
                if let Some((object, surface)) = object.zip(object.and_then(surface)) {
                    self.shared
                        .insert(object.id, Shared { api: surface.api, changed_by: call.into() });
                    self.wrappers.insert((object.context, surface), object.id);
                }
            }
            Change::Exit(call) if may_import(call.function) => {
                if let Some(id) = model.frame().returned().filter(|_| imports(call)) {
                    self.shared.insert(id, Shared { api: EXTERNAL, changed_by: call.into() });
                }
            }
            Change::Exit(call) => {
                for id in model.frame().all.iter().filter_map(|handle| handle.object) {
                    if let Some((id, shared)) = self.owner(model, id) {
                        self.shared.insert(id, Shared { changed_by: call.into(), ..shared });
                    }
                }
            }
            Change::Enter(call) if call.function.enqueues => self.enqueue(cx, call),
            Change::Enter(call) => {
                let key =
                    Surface::wrapped_by(call).map(|s| (model.frame().first(Kind::Context), s));
                let old = key.and_then(|key| self.shared.get_key_value(self.wrappers.get(&key)?));
                old.into_iter().for_each(|(&id, shared)| shared.report(cx, call, id, Breach::Wrap));
            }
            Change::Released { call, object } => {
                if let Some(surface) = surface(object)
                    && self.wrappers.get(&(object.context, surface)) == Some(&object.id)
                {
                    self.wrappers.remove(&(object.context, surface));
                }
                if let Some(shared) = self.shared.remove(&object.id).filter(|s| s.is_acquired()) {
                    shared.report(cx, call, object.id, Breach::Destroy);
                }
            }
            _ => {}
        }
    }

    fn keep(&self, view: View<'_>, keeping: &mut Keeping) {
        for (&id, shared) in &self.shared {
            let (object, changed_by) = (view.model.objects.get(id), shared.changed_by.into());
            keeping.facts.extend(object.map(|o| Fact::Shared { mem: o.address, changed_by }));
        }
    }

    fn recall(&mut self, view: View<'_>, fact: &Fact) -> Option<()> {
        let &Fact::Shared { changed_by, .. } = fact else { return None };
        let (object, changed_by) = (view.object_of(fact)?, view.earlier_call(changed_by)?);
        let api = surface(object).map_or(EXTERNAL, |surface| surface.api);
        self.shared.insert(object.id, Shared { api, changed_by });
        self.wrappers.insert((object.context, surface(object)?), object.id);
        Some(())
    }
}
