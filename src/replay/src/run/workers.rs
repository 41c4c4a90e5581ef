//! Takes each step on its own thread. The machine goes from thread to thread, so steps keep their
//! order; only a call that waited for another thread is made without it.

use std::sync::mpsc::{Receiver, channel};

use super::Stopped;
use super::machine::Machine;
use super::prepared::Prepared;
use super::progress::claim_thread;
use crate::plan::{Action, Step};

pub fn run(mut machine: Box<Machine>) -> ! {
    let (sender, receiver) = channel();
    machine.workers.insert(0, sender);
    pass(machine, 0);
    work(0, &receiver)
}

fn pass(mut machine: Box<Machine>, worker: usize) {
    if !machine.workers.contains_key(&worker) {
        let (sender, receiver) = channel();
        let thread = std::thread::Builder::new().stack_size(8 << 20);
        if let Err(error) = thread.spawn(move || work(worker, &receiver)) {
            machine.conclude(Err(format!("cannot start a thread: {error}")));
        }
        machine.workers.insert(worker, sender);
    }
    _ = machine.workers[&worker].clone().send(machine);
}

fn work(worker: usize, turns: &Receiver<Box<Machine>>) -> ! {
    claim_thread();
    let mut call = Prepared::default();
    let mut away = None;
    // The machine holds every sender, so this never ends.
    while let Ok(mut machine) = turns.recv() {
        match take_steps(&mut machine, worker, &mut call, &mut away) {
            Ok(Some(Handover { next, apart })) => {
                pass(machine, next);
                if let Some(mut apart) = apart {
                    apart.invoke();
                    away = Some(apart);
                }
            }
            Ok(None) => machine.conclude(Ok(())),
            Err(why) => machine.conclude(Err(why)),
        }
    }
    std::process::abort()
}

struct Handover {
    /// The worker that gets the machine.
    next: usize,
    /// A call to make once the machine has gone there.
    apart: Option<Prepared>,
}

/// Goes on until the machine must go to another worker. Gives `None` after the last step.
fn take_steps(
    machine: &mut Machine,
    worker: usize,
    call: &mut Prepared,
    away: &mut Option<Prepared>,
) -> Stopped<Option<Handover>> {
    while let Some(next) = machine.next_worker()? {
        let Some(Step { seq, action, .. }) = machine.next.take_if(|_| next == worker) else {
            return Ok(Some(Handover { next, apart: None }));
        };
        match action {
            Action::Call(laid) => {
                let is_to_be_made = machine.prepare(seq, laid, call)?;
                if !is_to_be_made {
                    continue;
                }
                machine.driver.numbers.announce(seq);
                if call.is_apart {
                    let next = machine.next_worker()?.unwrap_or(worker);
                    let apart = Some(std::mem::take(call));
                    return Ok(Some(Handover { next, apart }));
                }
                call.invoke();
                machine.complete(call);
            }
            Action::Return => {
                if let Some(call) = away.take() {
                    machine.complete(&call);
                }
            }
            Action::Publish => machine.objects.publish(seq),
            Action::Settle => machine.settle(seq),
            Action::Expect(expect) => machine.progress.own_work(|| machine.expect(seq, &expect))?,
            Action::ReadOutput(read) => machine.read_output(seq, &read),
            Action::Output(output) => machine.take_output(seq, &output)?,
            Action::Await(queue) => machine.await_callback(seq, queue),
            Action::AwaitDestructor => machine.await_destructor(seq),
            Action::Gap(why) => {
                return Err(format!("cannot replay #{} {why}", machine.plan.number(seq)));
            }
        }
    }
    Ok(None)
}
