use cltap_model::{Shared, Sharing, Surface};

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

#[derive(Default)]
struct InteropState {
    has_shared: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Breach {
    Use,
    Release,
    Acquire,
    Destroy,
    Wrap,
}

fn report(cx: &mut Context<'_>, call: &Call, shared: Shared, breach: Breach) {
    let Shared { id: object, api, changed_by } = shared;
    let severity = match (api, breach) {
        ("GL" | "EGL", Breach::Wrap) => return,
        (Shared::EXTERNAL, Breach::Use) if cx.model.objects.has_had(Kind::Semaphore) => Note,
        (_, Breach::Use) | ("EGL", Breach::Release) => Error,
        ("GL" | "EGL" | Shared::EXTERNAL, _) | ("DX9", Breach::Wrap) => Note,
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
            Breach::Wrap => ("is wrapped a second time", "keep one memory object for each surface"),
        };
        let before = match changed_by.function.role {
            Role::Acquire => "acquired",
            Role::Unacquire => "handed back",
            _ => "made",
        };
        let sort = match api {
            Shared::EXTERNAL => "which is external memory".into(),
            api => format!("a shared {api} {SURFACE}"),
        };
        finding
            .says(format!("{object}, {sort}, {what}"))
            .call(call, view.show_entry(call))
            .call(changed_by, format!("{} {before} {object}", changed_by.function.name))
            .cause(match severity {
                Error => Fault::Program
                    .in_words("the program; only one API may own a shared surface at a time"),
                _ => Fault::Program
                    .in_words("the program, if it breaks; the extension does not say what happens"),
            })
            .advise(advice);
    });
}

/// Looks at an enqueue before the driver can refuse it.
fn check_enqueue(cx: &mut Context<'_>, call: &Call) {
    let model = cx.view.model;
    let role = call.function.role;
    let named = model.frame().all.iter().filter_map(|handle| handle.object);
    // Behind a user event, a command may run after an acquire that is enqueued later.
    if named.clone().filter_map(|id| model.command_of(id)).any(Command::is_user_event)
        && !matches!(role, Role::Acquire | Role::Unacquire)
    {
        return;
    }
    let bound = model.objects.bound_to(model.frame().first(Kind::Kernel));
    for id in named.chain(bound).filter(|id| id.kind == Kind::Mem) {
        let Some(shared) = model.sharing.around(id, &model.objects) else { continue };
        let breach = match role {
            Role::Acquire if shared.is_acquired() => Breach::Acquire,
            Role::Acquire => continue,
            _ if shared.is_acquired() => continue,
            Role::Unacquire => Breach::Release,
            _ => Breach::Use,
        };
        report(cx, call, shared, breach);
    }
}

impl Rule for InteropState {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Checkpoint)
            || matches!(topic, Topic::Exit(f) if Sharing::may_begin_in(f))
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        match topic {
            Topic::Enter(f) => f.enqueues || f.role == Role::Wrap,
            topic => matches!(topic, Topic::Released(Kind::Mem)),
        }
    }

    fn is_engaged(&self) -> bool {
        self.has_shared
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        let model = cx.view.model;
        self.has_shared = !model.sharing.is_empty();
        match change {
            Change::Enter(call) if call.function.enqueues => check_enqueue(cx, call),
            Change::Enter(call) => {
                if let Some(surface) = Surface::wrapped_by(call)
                    && let Some(old) =
                        model.sharing.wrapper(model.frame().first(Kind::Context), surface)
                {
                    report(cx, call, old, Breach::Wrap);
                }
            }
            Change::Released { call, object } => {
                if let Some(shared) = model.sharing.get(object.id).filter(Shared::is_acquired) {
                    report(cx, call, shared, Breach::Destroy);
                }
            }
            _ => {}
        }
    }
}
