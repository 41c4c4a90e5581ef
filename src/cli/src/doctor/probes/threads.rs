//! Waits that another thread ends, and releases that another thread makes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use cltap_api::cl::*;

use super::Found;
use crate::doctor::report::Verdict;
use crate::doctor::session::{Outcome, Session, cl};

/// A wait that returns early has this long to do so.
const GATE_TIME: Duration = Duration::from_millis(300);
static CONTENT: [u8; 4096] = [1; 4096];

#[derive(Clone, Copy)]
pub enum Wait {
    Finish,
    Event,
}

/// Waits for a write that a user event holds back.
pub fn wait(mut session: Session, wait: Wait) -> Found {
    session.open(&[])?;
    let buffer = session.buffer_of(&CONTENT)?;
    for flushes in [false, true] {
        let gate = cl!(session, clCreateUserEvent(session.context))? as usize;
        let mut write = 0_usize;
        let queue = session.queue;
        let is_open = AtomicBool::new(false);
        let was_early = thread::scope(|scope| -> Outcome<bool> {
            cl!(
                session,
                clEnqueueWriteBuffer(
                    queue,
                    buffer,
                    CL_FALSE,
                    0,
                    CONTENT.len(),
                    &CONTENT,
                    1,
                    &gate,
                    &mut write
                )
            )?;
            scope.spawn(|| {
                thread::sleep(GATE_TIME);
                is_open.store(true, Ordering::SeqCst);
                cl!(session, clSetUserEventStatus(gate, CL_COMPLETE))
            });
            if flushes {
                cl!(session, clFlush(queue))?;
            }
            match wait {
                Wait::Finish => cl!(session, clFinish(queue))?,
                Wait::Event => cl!(session, clWaitForEvents(1, &write))?,
            };
            Ok(!is_open.load(Ordering::SeqCst))
        })?;
        if was_early {
            let name = ["clFinish", "clWaitForEvents"][wait as usize];
            let after = if flushes { "after clFlush, " } else { "" };
            return Ok((
                Verdict::Bug,
                format!("{after}{name} returned with a write behind an unset user event"),
            ));
        }
    }
    Ok((Verdict::Ok, "held by a user event, with and without clFlush".into()))
}

pub fn release(mut session: Session) -> Found {
    session.open(&[])?;
    let buffer = session.buffer_of(&CONTENT)?;
    session.content_of(buffer, CONTENT.len())?;
    release_elsewhere(&session, buffer)
}

/// Gives up the last reference to a buffer, and then to its queue and context.
pub fn release_elsewhere(session: &Session, buffer: u64) -> Found {
    let release = || {
        cl!(session, clReleaseMemObject(buffer))?;
        cl!(session, clReleaseCommandQueue(session.queue))?;
        cl!(session, clReleaseContext(session.context))
    };
    Ok(
        match thread::scope(|scope| scope.spawn(release).join())
            .map_err(|_| "the probe panicked")?
        {
            Ok(_) => (Verdict::Ok, "a buffer, its queue and its context".into()),
            Err(error) => (Verdict::Bug, format!("on another thread, {error}")),
        },
    )
}
