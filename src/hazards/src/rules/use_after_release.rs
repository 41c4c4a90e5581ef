use cltap_model::Object;

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "use-after-release",
    summary: "A call uses an object that is gone, or releases one too often",
    explanation: "\
An error when a release takes the program's count below zero, or when a call, or a kernel argument
at a launch, uses a dead object. Dead means that the program's count is zero and that no live object
or pending command holds it. Kernel arguments hold nothing.

    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clReleaseMemObject(buffer);
    clEnqueueNDRangeKernel(queue, kernel, ...);    // the buffer is gone

Releasing an object while enqueued commands use it is legal, and so is a stale argument that is never
launched. Drivers reuse addresses at once, so this bug often works by luck, or touches another
object. It is only a note once the program has called a function unknown to cltap, which may have
made a new object at the same address, unless the call failed or crashed.

A number that equals a handle is no handle. It is taken for one where neither the driver nor the
kernel's declaration tells the argument's type, as for a binary or a `typedef`. Then build with
`-cl-kernel-arg-info`.",
    fixes: &["guard-handles"],
    is_symptom: false,
    rule: || Box::<UseAfterRelease>::default(),
};

#[derive(Default)]
struct UseAfterRelease {
    /// Misuses by calls that have not returned.
    open: FxHashMap<u64, Vec<Misuse>>,
}

#[derive(Clone, Copy)]
struct Misuse {
    object: ObjectId,
    created: Option<CallRef>,
    released: Option<CallRef>,
    kernel: Option<ObjectId>,
    /// The argument's index, and the call that set it.
    argument: Option<(u32, CallRef)>,
    /// The call is a release, and a pending command or another object still holds the object.
    over_release: Option<bool>,
}

impl Misuse {
    fn new(
        cx: &Context<'_>,
        object: &Object,
        argument: Option<u32>,
        over_release: Option<bool>,
    ) -> Misuse {
        let kernel = cx.model.frame().first(Kind::Kernel);
        let set_by = |index: u32| {
            Some((
                index,
                (*cx.model.objects.get(kernel?)?.kernel()?.args.get(index as usize)?)?.set_by,
            ))
        };
        let created = object.created;
        let released = object.released;
        Misuse {
            object: object.id,
            created,
            released,
            kernel,
            argument: argument.and_then(set_by),
            over_release,
        }
    }

    fn report(self, cx: &mut Context<'_>, severity: Severity, call: &Call) {
        cx.report(severity, Site::from(call).with_kernel(self.kernel), |finding, view| {
            let object = view.name(self.object);
            finding.says(match (self.argument, self.kernel, self.over_release) {
                (Some((index, _)), Some(kernel), _) => {
                    format!(
                        "{} is launched with {object} as argument {index}, which was released",
                        view.name(kernel)
                    )
                }
                (.., Some(_)) => {
                    format!("{object} is released once more than it was created and retained")
                }
                _ => format!("{object} is used after its last release"),
            });
            finding.call(call, view.show(call));
            if let Some(released) = self.released {
                finding.call(
                    released,
                    format!(
                        "{} gave up the program's last reference to {object}",
                        released.function.name
                    ),
                );
            }
            if let Some((index, set_by)) = self.argument {
                finding.call(
                    set_by,
                    format!("{object} became argument {index}, which does not keep it alive"),
                );
            }
            if let Some(created) = self.created {
                finding.call(created, format!("{} made {object}", created.function.name));
            }
            if self.over_release == Some(true) {
                finding.remark(
                    "the reference that this takes belongs to a pending command or another object",
                );
            }
            match self.object.kind {
                Kind::Svm | Kind::Device => finding.fixes(&[]),
                _ => finding.is_contained_by("guard-handles", &view.model.program),
            };
            finding.cause(
                Fault::Program
                    .in_words("the program; a handle is invalid once its last reference is gone"),
            );
            finding.advise(match self.over_release {
                Some(_) => {
                    format!("drop one release of {object}, or retain it for its second owner")
                }
                None => format!("release {object} after its last use"),
            });
        });
    }
}

impl Rule for UseAfterRelease {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Misuse)
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        let (call, misuse) = match change {
            Change::DeadUse { call, object, argument } => {
                (call, Misuse::new(cx, object, argument, None))
            }
            Change::OverReleased { call, object } => {
                (call, Misuse::new(cx, object, None, Some(!object.is_dead())))
            }
            _ => return,
        };
        self.open.entry(call.seq).or_default().push(misuse);
        cx.await_outcome(call);
    }

    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {
        let unseen_maker = cx.model.program.has_unknown_function && call.succeeded();
        for misuse in self.open.remove(&call.seq).into_iter().flatten() {
            misuse.report(cx, if unseen_maker { Note } else { Error }, call);
        }
    }
}
