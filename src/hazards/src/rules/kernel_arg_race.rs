use super::prelude::*;
use crate::newest::push_within;

pub static HAZARD: Hazard = Hazard {
    id: "kernel-arg-race",
    summary: "Threads share a kernel object and overwrite each other's arguments",
    explanation: "\
Arguments belong to the kernel object, not to the thread, and a launch takes whatever they are at
that moment. A warning when a thread launches with an argument that it had set for that launch, and
that another launching thread has overwritten in between. An error when one thread sets an argument
during another thread's call on the same kernel: `clSetKernelArg` is not thread-safe on one object.

Give each thread its own kernel, from `clCreateKernel` or `clCloneKernel`. Sharing one is legal under
a lock that is held from the first argument to the launch.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<KernelArgRace>::default(),
};

/// Of threads and of overwritten arguments, for each kernel.
const MAX_REMEMBERED: usize = 64;
const ADVICE: &str =
    "give each thread its own kernel, or hold a lock from the first argument to the launch";

#[derive(Default)]
struct KernelArgRace {
    has_threads: bool,
    kernels: PerObject<Box<Users>>,
    /// By a call in progress: its kernel, and another thread's call on it that was open already.
    overlaps: FxHashMap<u64, (ObjectId, CallRef)>,
}

#[derive(Default)]
struct Users {
    /// The thread of the latest call, once there are several.
    thread: Option<u32>,
    /// Each thread's latest launch.
    launches: Vec<(u32, u64)>,
    losses: Vec<Loss>,
}

/// An argument that was overwritten before its thread launched with it.
#[derive(Clone, Copy)]
struct Loss {
    index: usize,
    set: CallRef,
    overwritten: CallRef,
    /// The launch that went ahead all the same.
    launch: Option<CallRef>,
}

impl Users {
    fn latest_launch(&self, thread: u32) -> Option<u64> {
        self.launches.iter().find(|launch| launch.0 == thread).map(|launch| launch.1)
    }

    fn set(&mut self, view: View<'_>, kernel: ObjectId, call: &Call) -> Option<()> {
        let index = call.at(1).number()? as usize;
        self.losses
            .retain(|l| (l.index, l.set.thread) != (index, call.thread) || l.launch.is_some());
        let old = (*view.model.objects.get(kernel)?.kernel()?.args.get(index)?)?;
        let new = view.model.frame().all.get(1).and_then(|handle| handle.object);
        let is_lost = old.set_by.thread != call.thread
            && (new.is_none() || new != old.object)
            && self.latest_launch(old.set_by.thread).is_none_or(|seq| seq < old.set_by.seq);
        let loss = Loss { index, set: old.set_by, overwritten: call.into(), launch: None };
        if is_lost {
            push_within(&mut self.losses, MAX_REMEMBERED, loss);
        }
        Some(())
    }

    fn launch(&mut self, cx: &mut Context<'_>, kernel: ObjectId, call: &Call) {
        match self.launches.iter_mut().find(|launch| launch.0 == call.thread) {
            Some(launch) => launch.1 = call.seq,
            None => push_within(&mut self.launches, MAX_REMEMBERED, (call.thread, call.seq)),
        }
        let mut position = 0;
        while let Some(loss) = self.losses.get_mut(position) {
            if loss.launch.is_none() && loss.set.thread == call.thread {
                loss.launch = Some(call.into());
            }
            // A thread that never launches may be setting arguments for the others.
            let is_rival = self.launches.iter().any(|launch| launch.0 == loss.overwritten.thread);
            match loss.launch {
                Some(launch) if is_rival => self.losses.remove(position).report(cx, kernel, launch),
                _ => position += 1,
            }
        }
    }
}

impl Loss {
    fn report(self, cx: &mut Context<'_>, kernel: ObjectId, launch: CallRef) {
        cx.report(Warning, Site::from(launch).with_kernel(Some(kernel)), |finding, view| {
            let Loss { index, set, overwritten, .. } = self;
            let kernel = view.name(kernel);
            finding
                .says(format!(
                    "thread {} launches {kernel} after thread {} overwrote its argument {index}",
                    launch.thread, overwritten.thread
                ))
                .call(launch, format!("{} takes the other thread's value", launch.function.name))
                .call(overwritten, format!("argument {index} was overwritten"))
                .call(set, format!("argument {index} was set for this launch"))
                .cause(Fault::Program.in_words(
                    "the program; arguments belong to the kernel object, not to the thread",
                ))
                .advise(ADVICE);
        });
    }
}

impl Rule for KernelArgRace {
    fn wants(&self, topic: Topic<'_>) -> bool {
        // A note on dropped calls may bring threads too.
        matches!(topic, Topic::NewThread | Topic::Note)
            || matches!(topic, Topic::Enter(f) if f.role == Role::Launch)
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enter(f) if f.role == Role::SetArg)
    }

    fn is_engaged(&self) -> bool {
        self.has_threads
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        self.has_threads = cx.model.program.threads > 1;
        let Change::Enter(call) = change else { return };
        let sets = call.function.role == Role::SetArg;
        let Some(kernel) = cx.model.frame().first(Kind::Kernel) else { return };
        let users = self.kernels.entry(kernel);
        if sets {
            _ = users.set(cx.view, kernel, call)
        } else {
            users.launch(cx, kernel, call)
        }
        if self.has_threads && users.thread != Some(call.thread) {
            users.thread = Some(call.thread);
            let View { model, reader } = cx.view;
            let clashes = |open: &&Call| {
                (open.function.role == Role::SetArg || (sets && open.function.role == Role::Launch))
                    && open.thread != call.thread
                    && !open.by_cltap()
                    && model.frame_of(open).is_some_and(|f| f.first(Kind::Kernel) == Some(kernel))
            };
            if let Some(other) = reader.open_calls().find(clashes) {
                self.overlaps.insert(call.seq, (kernel, other.into()));
                cx.await_outcome(call);
            }
        }
    }

    /// Only a call that lies wholly inside the other is proof: at a lock's handover, the clocks of
    /// two threads can be read a few cycles out of order.
    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {
        let Some((kernel, other)) = self.overlaps.remove(&call.seq) else { return };
        if cx.reader.open_calls().any(|open| open.seq == other.seq) {
            let severity = if cx.model.program.has_fix("serialize-calls") { Note } else { Error };
            cx.report(severity, Site::from(call).with_kernel(Some(kernel)), |finding, view| {
                let kernel = view.name(kernel);
                let name = &other.function.name;
                finding
                    .says(format!(
                        "threads {} and {} use {kernel} at the same time",
                        other.thread, call.thread
                    ))
                    .call(call, view.show(call))
                    .call(other, format!("{name} on the same kernel had not returned"))
                    .cause(Fault::Program.in_words(
                        "the program; setting arguments is not thread-safe on one kernel \
                         object",
                    ))
                    .advise(ADVICE);
            });
        }
    }
}
