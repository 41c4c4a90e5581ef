//! Released objects' content on its way to the graphics API, which only some threads may call.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};

use cltap_api::cl::CL_COMPLETE;
use cltap_core::call::{Call, Object, PerProcess, in_callback, lock};
use cltap_core::state::Reference;
use cltap_core::state::commands::{self, Command, Depth, Follower, When};
use cltap_core::sys::Way;

use super::NAME;
use super::objects::Shared;
use crate::support::{self, Scratch};

struct CopyBack {
    shared: Arc<Shared>,
    content: Arc<Scratch>,
    read: ReadStatus,
    releasing_thread: ThreadId,
}

/// The last status of the read that fills the content, once it has ended.
#[derive(Clone, Default)]
struct ReadStatus(Arc<OnceLock<i32>>);

impl Follower for ReadStatus {
    fn ended(&self, status: Option<i32>) {
        _ = self.0.set(status.unwrap_or(CL_COMPLETE));
    }
}

/// Oldest first.
static DUE: PerProcess<Mutex<Vec<Arc<CopyBack>>>> = PerProcess::new();
/// Whoever finds a copy under way must not go on before it is over.
static COPYING: PerProcess<Mutex<()>> = PerProcess::new();

/// # Safety
/// Once `read` is complete, `content` must hold the bytes of the surface's shape.
pub unsafe fn add(queue: Object<'_>, read: Reference, shared: Arc<Shared>, content: Arc<Scratch>) {
    let status = ReadStatus::default();
    Command::new(queue.handle(), read, When::Soon, status.clone()).follow();
    let releasing_thread = thread::current().id();
    lock(&DUE).push(Arc::new(CopyBack { shared, content, read: status, releasing_thread }));
}

pub fn is_due(shared: &Arc<Shared>) -> bool {
    lock(&DUE).iter().any(|copy| Arc::ptr_eq(&copy.shared, shared))
}

/// Follows a forwarded call, which may have shown the program that a release is complete.
pub fn after(call: &Call<'_>) {
    let shows_end = call.blocks() || call.polled_status().is_some_and(|one| one <= CL_COMPLETE);
    if shows_end && !in_callback() {
        make_ready(call);
    }
}

/// Makes those whose reads have ended, and that are this thread's to make.
pub fn make_ready(call: &Call<'_>) {
    // This list also keeps their surfaces, which must not be let go of under a lock.
    let due = lock(&DUE).clone();
    if due.is_empty() {
        return;
    }
    commands::collect(Depth::All);
    // Newest first, since it makes an object's older ones needless.
    for copy in due.iter().rev() {
        let Some(&status) = copy.read.0.get() else { continue };
        let surface = &copy.shared.surface;
        if copy.releasing_thread == thread::current().id() || surface.belongs_to_this_thread() {
            make(call, copy, status == CL_COMPLETE);
        }
    }
}

/// If its read has failed, the copy is only taken off the list.
fn make(call: &Call<'_>, copy: &Arc<CopyBack>, was_read: bool) {
    let _copying = lock(&COPYING);
    let position = lock(&DUE).iter().position(|other| Arc::ptr_eq(other, copy));
    let Some(position) = position else { return };
    if was_read {
        // SAFETY: the read has filled it with the shape's bytes.
        let written =
            unsafe { copy.shared.surface.copy(Way::In, copy.content.address() as *mut u8) };
        if let Err(refusal) = written {
            let reason = refusal.reason.unwrap_or("the graphics object is gone, or has changed");
            support::cannot_apply(call, NAME, reason);
        }
    }
    let is_over = |other: &mut Arc<CopyBack>| {
        Arc::ptr_eq(other, copy) || (was_read && Arc::ptr_eq(&other.shared, &copy.shared))
    };
    let over: Vec<_> = lock(&DUE).extract_if(..=position, is_over).collect();
    drop(over);
}
