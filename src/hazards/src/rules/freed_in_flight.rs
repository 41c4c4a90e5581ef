use cltap_api::cl::CL_MEM_USE_HOST_PTR;
use cltap_api::names::{self, Info};
use cltap_api::{Function, Scalar};
use cltap_model::{Access, CommandId, Objects, frees_memory};

use super::prelude::*;
use crate::newest::push_within;

pub static HAZARD: Hazard = Hazard {
    id: "freed-in-flight",
    summary: "SVM or USM memory is freed while a command may still use it",
    explanation: "\
An error. Unlike `clReleaseMemObject`, `clSVMFree` and `clMemFreeINTEL` free at once, whatever is
enqueued. The program must first know that every command that uses the memory has completed, a
pending `clEnqueueSVMUnmap` included. A command also uses the memory that `clSetKernelExecInfo` lists
for its kernel, that lies under a `CL_MEM_USE_HOST_PTR` buffer, or that is its host pointer.

Wait for those commands, or free with `clEnqueueSVMFree` behind them, or with
`clMemBlockingFreeINTEL`. An enqueued free that nothing orders after them is an error too. With a
callback, `clEnqueueSVMFree` frees nothing, and what counts is the free that the callback makes.

It is a note once the program has called a function unknown to cltap.",
    fixes: &["defer-release"],
    is_symptom: false,
    rule: || Box::<FreedInFlight>::default(),
};

const MAX_USERS: usize = 64;

#[derive(Default)]
struct FreedInFlight {
    /// By allocation: the pending commands that use it and that no other of them follows.
    users: PerObject<Vec<CommandId>>,
    /// By kernel or command buffer: what `clSetKernelExecInfo` has listed, each with its `param_name`.
    listed: PerObject<Vec<(u64, ObjectId)>>,
}

fn sets_exec_info(function: &Function) -> bool {
    function.name.starts_with("clSetKernelExecInfo")
}

/// The allocation that has the bytes of an access.
fn allocation_under(objects: &Objects, access: &Access) -> Option<ObjectId> {
    let address = match access.storage {
        Some(storage) if storage.kind == Kind::Svm => return Some(storage),
        Some(storage) => {
            objects.get(storage)?.mem().filter(|mem| mem.flags & CL_MEM_USE_HOST_PTR != 0)?.host_ptr
        }
        None => access.extent.offset,
    };
    objects.find(Kind::Svm, address)
}

impl FreedInFlight {
    /// Each list replaces the one before it.
    fn set_exec_info(&mut self, view: View<'_>, call: &Call) -> Option<()> {
        const POINTERS: Option<Info> = Some(Info::Many(Scalar::Handle(Kind::Svm)));
        let name = call.arg("param_name").number()?;
        names::token(name).filter(|token| token.info == POINTERS)?;
        let listed = self.listed.entry(view.model.frame().first(Kind::Kernel)?);
        listed.retain(|entry| entry.0 != name);
        for pointer in call.arg("param_value").bytes()?.chunks(view.reader.trace().pointer_width())
        {
            let address = pointer.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
            listed.extend(view.model.objects.find(Kind::Svm, address).map(|id| (name, id)));
        }
        Some(())
    }

    /// A clone of a kernel, or a command buffer that records its launch, takes its list along.
    fn pass_list_on(&mut self, view: View<'_>, heir: Option<ObjectId>) -> Option<()> {
        let listed = self.listed.get(view.model.frame().first(Kind::Kernel)?)?.clone();
        view.reader.spend(size_of_val(&listed[..]));
        self.listed.entry(heir?).extend(listed);
        Some(())
    }

    fn add_user(&mut self, view: View<'_>, command: &Command) {
        let objects = &view.model.objects;
        let commands = &view.model.commands;
        let mut add = |allocation: ObjectId| {
            let users = self.users.entry(allocation);
            users.retain(|&user| {
                commands
                    .get(user)
                    .is_some_and(|user| user.id != command.id && !user.precedes(command))
            });
            push_within(users, MAX_USERS, command.id);
        };
        for &held in &command.held {
            if held.kind == Kind::Svm {
                add(held);
            } else if let Some(listed) = self.listed.get(held) {
                view.reader.spend(listed.len());
                // A freed one's slot may be another object's by now.
                for entry in listed.iter().filter(|entry| objects.get(entry.1).is_some()) {
                    add(entry.1);
                }
            }
        }
        for access in &command.accesses {
            if let Some(allocation) = allocation_under(objects, access) {
                add(allocation);
            }
        }
    }

    /// `command` is the free itself, where that is enqueued.
    fn free(&mut self, cx: &mut Context<'_>, call: &Call, command: Option<&Command>) {
        let model = cx.view.model;
        let is_unordered = |user: &&Command| {
            user.waited_by.is_none()
                && command
                    .is_none_or(|free| !user.precedes(free) && model.commands.gate(free).is_none())
                && !model.is_cancelled(user)
        };
        for id in model.frame().all.iter().filter_map(|handle| handle.object) {
            let users = self.users.remove(id).unwrap_or_default();
            let mut users = users.into_iter().filter_map(|user| model.commands.get(user));
            let Some(user) = users.find(is_unordered) else { continue };
            let is_mended = model.program.has_fix("defer-release");
            // The trace may lack what ended the command.
            let is_unsure = model.program.kept_partly || model.program.has_unknown_function;
            let site = Site::from(call).with_kernel(user.kernel);
            cx.report(if is_mended || is_unsure { Note } else { Error }, site, |finding, view| {
                finding
                    .says(format!(
                        "{id} is freed while {} may still use it",
                        user.call.function.name
                    ))
                    .call(call, view.show_entry(call))
                    .call(
                        user.call,
                        format!("{} uses it, and is not known to be complete", view.command(user)),
                    )
                    .cause(
                        Fault::Program.in_words("the program; a free does not wait for commands"),
                    )
                    .advise(format!(
                        "wait for #{} first, or enqueue the free behind it",
                        user.id.seq
                    ));
            });
        }
    }
}

impl Rule for FreedInFlight {
    fn wants(&self, topic: Topic<'_>) -> bool {
        match topic {
            Topic::Enter(f) => f.role == Role::Free && !f.enqueues,
            Topic::Exit(f) => {
                sets_exec_info(f)
                    || f.name == "clCloneKernel"
                    || (f.role == Role::Launch && !f.enqueues)
            }
            topic => matches!(topic, Topic::Enqueued(_)),
        }
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            _ if !cx.model.objects.has_had(Kind::Svm) => {}
            Change::Enter(call) if !call.blocks() => self.free(cx, call, None),
            Change::Exit(call) if call.failed() => {}
            Change::Exit(call) if sets_exec_info(call.function) => {
                _ = self.set_exec_info(cx.view, call)
            }
            Change::Exit(_) => {
                let frame = cx.model.frame();
                self.pass_list_on(cx.view, frame.first(Kind::CommandBuffer).or(frame.returned()));
            }
            Change::Enqueued { call, command } if frees_memory(call) => {
                self.free(cx, call, Some(command));
            }
            // The callback of a free may free the memory while that command is pending.
            Change::Enqueued { command, .. } if command.role() != Role::Free => {
                self.add_user(cx.view, command)
            }
            _ => {}
        }
    }
}
