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
    machine.lanes.insert(0, sender);
    pass(machine, 0);
    work(0, &receiver)
}

fn pass(mut machine: Box<Machine>, lane: usize) {
    if !machine.lanes.contains_key(&lane) {
        let (sender, receiver) = channel();
        let thread = std::thread::Builder::new().stack_size(8 << 20);
        if let Err(error) = thread.spawn(move || work(lane, &receiver)) {
            machine.conclude(Err(format!("cannot start a thread: {error}")));
        }
        machine.lanes.insert(lane, sender);
    }
    _ = machine.lanes[&lane].clone().send(machine);
}

fn work(lane: usize, turns: &Receiver<Box<Machine>>) -> ! {
    claim_thread();
    let (mut call, mut away) = (Prepared::default(), None);
    // The machine holds every sender, so this never ends.
    while let Ok(mut machine) = turns.recv() {
        match take_steps(&mut machine, lane, &mut call, &mut away) {
            Ok(Some((next, mut apart))) => {
                pass(machine, next);
                apart.iter_mut().for_each(Prepared::invoke);
                away = apart.or(away);
            }
            Ok(None) => machine.conclude(Ok(())),
            Err(why) => machine.conclude(Err(why)),
        }
    }
    std::process::abort()
}

/// Gives the lane that is next, and a call to make once the machine has gone there.
fn take_steps(
    machine: &mut Machine,
    lane: usize,
    call: &mut Prepared,
    away: &mut Option<Prepared>,
) -> Stopped<Option<(usize, Option<Prepared>)>> {
    while let Some(next) = machine.next_lane()? {
        let Some(Step { seq, action, .. }) = machine.next.take_if(|_| next == lane) else {
            return Ok(Some((next, None)));
        };
        match action {
            Action::Call(laid) => match machine.prepare(seq, laid, call)? {
                true if call.is_apart => {
                    let next = machine.next_lane()?.unwrap_or(lane);
                    return Ok(Some((next, Some(std::mem::take(call)))));
                }
                true => {
                    call.invoke();
                    machine.complete(call);
                }
                false => {}
            },
            Action::Return => away.take().into_iter().for_each(|call| machine.complete(&call)),
            Action::Publish => machine.objects.publish(seq),
            Action::Settle => machine.settle(seq),
            Action::Expect(expect) => machine.progress.own_work(|| machine.expect(seq, &expect))?,
            Action::ReadOutput(read) => machine.read_output(seq, &read),
            Action::Output(output) => machine.take_output(seq, &output)?,
            Action::Await(queue) => machine.await_callback(seq, queue),
            Action::AwaitDestructor => machine.await_destructor(seq),
            Action::Gap(why) => return Err(format!("cannot replay #{seq} {why}")),
        }
    }
    Ok(None)
}
