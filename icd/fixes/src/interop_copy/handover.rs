//! Acquires and releases: the copies into OpenCL's objects, and back.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cltap_api::cl::*;
use cltap_api::{Kind, Role, arg};
use cltap_core::call::{Call, Object, in_callback};
use cltap_core::state::gates;

use super::backend::{Backend, Refusal, Shape};
use super::objects::{self, Shared};
use super::{NAME, copies_back};
use crate::support::{self, Chain, Direction, Pixels, Scratch};

/// One of the objects that a call hands over.
struct Listed<'a> {
    mem: Object<'a>,
    shared: Arc<Shared>,
}

pub fn hand_over(call: &mut Call<'_>, backend: &dyn Backend) -> Result<(), Refusal> {
    let mut chain = Chain::instead_of(call).ok_or(CL_INVALID_COMMAND_QUEUE)?;
    let listed = checked_objects(call, backend, chain.context()?)?;
    let acquires = call.role() == Role::Acquire;
    if let Some([already_acquired, not_acquired]) = backend.names().state_errors
        && listed.iter().any(|one| one.shared.is_acquired.load(Ordering::Relaxed) == acquires)
    {
        let error = if acquires { already_acquired } else { not_acquired };
        return Err(error.into());
    }
    let [acquire_type, release_type] = backend.names().command_types;
    if acquires {
        // Until a copy back is made, OpenCL's object is the newer one.
        for one in &listed {
            if one.shared.flags != CL_MEM_WRITE_ONLY && !copies_back::is_due(&one.shared) {
                copy_in(&mut chain, one)?;
            }
        }
        chain.finish(call, acquire_type)?;
    } else {
        release(call, &mut chain, &listed, release_type)?;
    }
    for one in &listed {
        one.shared.is_acquired.store(acquires, Ordering::Relaxed);
    }
    call.answer(Ok(()));
    Ok(())
}

/// The call's objects, or the error that a driver would give for its arguments.
fn checked_objects<'a>(
    call: &Call<'a>,
    backend: &dyn Backend,
    context: Object<'_>,
) -> Result<Vec<Listed<'a>>, i32> {
    let shared = call.items(arg::mem_objects).map(|mem| objects::shared(mem, backend));
    let shared = shared.collect::<Result<Vec<_>, _>>()?;
    let count = call.get(arg::num_objects) as usize;
    if shared.len() != count || (count == 0 && call.get(arg::mem_objects) != 0) {
        return Err(CL_INVALID_VALUE);
    }
    let wait_list = call.wait_list();
    if (wait_list.count == 0) != (wait_list.events == 0) {
        return Err(CL_INVALID_EVENT_WAIT_LIST);
    }
    let mems = call.named_objects().filter(|object| object.kind() == Kind::Mem);
    let listed: Vec<_> = mems.zip(shared).map(|(mem, shared)| Listed { mem, shared }).collect();
    if listed.iter().any(|one| one.mem.context() != Some(context)) {
        return Err(CL_INVALID_CONTEXT);
    }
    Ok(listed)
}

fn release(
    call: &mut Call<'_>,
    chain: &mut Chain<'_>,
    listed: &[Listed<'_>],
    command_type: u32,
) -> Result<(), i32> {
    let mut has_copies = false;
    for one in listed {
        let Shared { flags, is_written, .. } = &*one.shared;
        if *flags != CL_MEM_READ_ONLY || is_written.load(Ordering::Relaxed) {
            begin_copy_back(chain, one)?;
            is_written.store(false, Ordering::Relaxed);
            has_copies = true;
        }
    }
    chain.finish(call, command_type)?;
    if has_copies && (gates::is_gated(call) || in_callback()) {
        support::did(call, NAME, "left the copy back for later, since waiting could deadlock");
    } else if has_copies {
        // A failure shows in the event, as it would without us.
        _ = chain.wait();
        copies_back::make_ready(call);
    }
    Ok(())
}

fn copy_in(chain: &mut Chain<'_>, listed: &Listed<'_>) -> Result<(), Refusal> {
    let content = objects::content_of(&*listed.shared.surface)?;
    let ptr = content.address();
    chain.keep(content);
    // SAFETY: the memory is of the surface's shape, and the chain keeps it.
    unsafe { transfer(chain, listed, Direction::ToDevice, ptr) }?;
    Ok(())
}

fn begin_copy_back(chain: &mut Chain<'_>, listed: &Listed<'_>) -> Result<(), i32> {
    let content = Arc::new(Scratch::new(listed.shared.surface.shape().bytes())?);
    chain.keep(content.clone());
    // SAFETY: the memory is of the surface's shape, and the chain keeps it. The read that ends the
    // chain fills it.
    unsafe {
        transfer(chain, listed, Direction::ToHost, content.address())?;
        copies_back::add(chain.queue(), chain.end()?, listed.shared.clone(), content);
    }
    Ok(())
}

/// # Safety
/// The memory at `ptr` must be of the surface's shape, and last as long as the chain.
unsafe fn transfer(
    chain: &mut Chain<'_>,
    listed: &Listed<'_>,
    direction: Direction,
    ptr: u64,
) -> Result<u64, i32> {
    let mem = listed.mem.handle();
    // SAFETY: the object is of the surface's shape too.
    unsafe {
        match listed.shared.surface.shape() {
            Shape::Buffer { size } => chain.move_bytes(direction, mem, 0..size, ptr, false),
            Shape::Image(image) => {
                let all = Pixels { origin: [0; 3], region: image.size.map(|size| size as usize) };
                chain.move_pixels(direction, mem, all, ptr, false)
            }
        }
    }
}
