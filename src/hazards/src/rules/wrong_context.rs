use cltap_api::{Element, Function, Scalar, Type};
use cltap_model::Object;

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "wrong-context",
    summary: "A call mixes objects of two contexts",
    explanation: "\
An error. A queue works only with the buffers, kernels and events of its own context, even where two
contexts have the same device. Drivers answer most such calls with `CL_INVALID_CONTEXT`, but many do
not check a kernel's arguments, and the launch then crashes or reads other memory.

Create one context for all the devices that share data, or copy through host memory.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<WrongContext>::default(),
};

#[derive(Default)]
struct WrongContext {
    contexts: u64,
}

/// Whether it can name two objects that belong to contexts.
fn can_mix(function: &Function) -> bool {
    let room = |ty| match ty {
        Type::Scalar(Scalar::Handle(kind)) => usize::from(kind > Kind::Device),
        Type::Array(Element::Scalar(Scalar::Handle(_)) | Element::Struct(_), _) => 2,
        _ => 0,
    };
    let inputs = function.params.iter().filter(|param| param.shape.is_input());
    !matches!(function.role, Role::SetArg | Role::Callback)
        // Its purpose is to copy between contexts.
        && function.name != "clEnqueueCopyBufferP2PAMD"
        && inputs.map(|param| room(param.shape.ty)).sum::<usize>() > 1
}

/// An object that the call uses, its context, and the kernel argument that it is.
type Member<'a> = (&'a Object, ObjectId, Option<usize>);

fn check(cx: &mut Context<'_>, call: &Call) -> Option<()> {
    let frame = cx.view.model.frame();
    let objects = &cx.view.model.objects;
    let kernel = frame.first(Kind::Kernel);
    let launched = kernel.filter(|_| call.function.role == Role::Launch);
    let args = launched.and_then(|id| objects.get(id)?.kernel()).into_iter().flat_map(|k| &k.args);
    let bound =
        args.enumerate().filter_map(|(index, arg)| Some((arg.as_ref()?.object?, Some(index))));
    // To a copy or a query, another context's allocation is just memory.
    let handles =
        frame.all.iter().filter(|h| h.kind != Kind::Svm || call.function.role == Role::Free);
    let named = handles.filter_map(|handle| Some((handle.object?, None)));
    let mut members = named.chain(bound).filter_map(|(id, argument)| -> Option<Member<'_>> {
        let object = objects.get(id).filter(|object| !object.is_dead())?;
        Some((object, if id.kind == Kind::Context { id } else { object.context? }, argument))
    });
    let first = members.next()?;
    let stranger = members.find(|member| member.1 != first.1)?;
    cx.report(Error, Site::from(call).with_kernel(kernel), |finding, view| {
        let name = |(object, context, argument): Member<'_>| match argument {
            _ if object.id == context => context.to_string(),
            Some(index) => format!("argument {index}, {}, of {context}", object.id),
            None => format!("{} of {context}", view.name(object.id)),
        };
        finding
            .says(format!("{} mixes {} with {}", call.function.name, name(first), name(stranger)))
            .call(call, view.show_entry(call))
            .cause(
                Fault::Program.in_words("the program; objects work only within their own context"),
            )
            .advise(format!(
                "create {} in {}, or use one context for all devices",
                stranger.0.id, first.1
            ));
        for (object, context, _) in [stranger, first].into_iter().filter(|m| m.0.id != m.1) {
            if let Some(created) = object.created {
                finding.call(
                    created,
                    format!("{} made {} in {context}", created.function.name, object.id),
                );
            }
        }
    });
    Some(())
}

impl Rule for WrongContext {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Failure)
            || matches!(topic, Topic::Exit(f) if f.name.starts_with("clCreateContext"))
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enter(f) if can_mix(f))
    }

    fn is_engaged(&self) -> bool {
        self.contexts > 1
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Exit(call) if call.succeeded() => self.contexts += 1,
            Change::Enter(call) => _ = check(cx, call),
            // An argument that is accepted does no harm until a launch.
            Change::Exit(call) if call.function.role == Role::SetArg => _ = check(cx, call),
            _ => {}
        }
    }
}
