//! Fills new buffers, images and SVM memory with zeros.
//!
//! For kernels that read memory before anything has written it. That works on drivers that hand out
//! fresh pages, and gives garbage on those that reuse memory. Each creation costs a copy or a fill
//! of its size.
//!
//! It leaves alone what has contents already: objects made from host memory, from another object or
//! with properties. It cannot reach a kernel's `local` and `private` variables, nor images with
//! mipmaps or planes.

use cltap_api::cl::*;
use cltap_api::{Function, Role, id};

use super::support::{self, Tags, Zeros, cannot_apply, handles, queries};
use crate::driver::{self, Alive};
use crate::hook::{Call, Hook};

const NAME: &str = "zero-init";

/// The objects that have `CL_MEM_COPY_HOST_PTR` from us, or from a parent that has.
static COPIED: Tags<()> = Tags::new();

pub struct ZeroInit;

impl Hook for ZeroInit {
    fn wants(&self, function: &Function) -> bool {
        function.param("host_ptr").is_some()
            || function.role == Role::Allocate
            || [id::clCreateSubBuffer, id::clGetMemObjectInfo].contains(&function.id)
    }

    fn only_queries(&self, _: &Function) -> Option<&'static [u32]> {
        Some(&[CL_MEM_FLAGS])
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.function.id == id::clGetMemObjectInfo {
            call.forward();
            if call.args[1] == u64::from(CL_MEM_FLAGS) && COPIED.get(call.args[0]).is_some() {
                queries::amend(call, CL_MEM_FLAGS, |flags: u64| flags & !CL_MEM_COPY_HOST_PTR);
            }
        } else if call.function.role == Role::Allocate {
            call.forward();
            if call.succeeded() && clear_allocation(call).is_none() {
                cannot_apply(call, NAME, "the memory cannot be filled");
            }
        } else if create(call) {
            // SAFETY: the driver has just made it.
            COPIED.put(unsafe { Alive::new(call.returned) }, ());
        }
    }
}

/// Gives whether there is a new object with a flag to hide.
fn create(call: &mut Call<'_>) -> bool {
    let parent = handles::image_source(call).map_or(call.get("buffer"), |source| source.1);
    let is_blank = call.get("host_ptr") == 0
        && call.get("flags") & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) == 0;
    if parent != 0 || support::has_properties(call) || !is_blank {
        call.forward();
        return call.succeeded() && COPIED.get(parent).is_some();
    }
    let asked = call.args;
    if let Some(zeros) = size(call).and_then(Zeros::new) {
        call.set("flags", call.get("flags") | CL_MEM_COPY_HOST_PTR);
        call.set("host_ptr", zeros.address());
        call.forward_shown();
        if call.succeeded() {
            return true;
        }
    }
    // Any error must be that of the program's own call.
    call.args = asked;
    call.forward();
    if call.succeeded() {
        cannot_apply(call, NAME, "this object cannot be made from host memory");
    }
    false
}

/// The bytes that the driver would copy into the object.
fn size(call: &Call<'_>) -> Option<u64> {
    if call.function.param("size").is_some() {
        return Some(call.get("size"));
    }
    let has_mipmaps =
        handles::image_description(call).is_some_and(|image| image.num_mip_levels != 0);
    let (image, _) =
        support::asked_image(call).filter(|asked| asked.1 == [0; 2] && !has_mipmaps)?;
    image.size.into_iter().try_fold(image.pixel_size()?, u64::checked_mul)
}

/// Fills SVM or USM memory through a queue of our own, which nothing of the program's can hold up.
fn clear_allocation(call: &Call<'_>) -> Option<()> {
    let (below, start, size) = (call.below(), call.returned, call.get("size"));
    let fill = match call.function.id {
        id::clHostMemAllocINTEL | id::clSharedMemAllocINTEL => {
            // SAFETY: the host may write this memory, and nothing else knows of it yet.
            unsafe { (start as *mut u8).write_bytes(0, size as usize) };
            support::did(call, NAME, "filled with zeros");
            return Some(());
        }
        _ if support::in_callback() => return None,
        id::clDeviceMemAllocINTEL => id::clEnqueueMemFillINTEL,
        id::clSVMAllocARM => id::clEnqueueSVMMemFillARM,
        _ => id::clEnqueueSVMMemFill,
    };
    // SAFETY: the driver has just accepted the context and the device, and given the memory. The
    // three functions have the same parameters.
    unsafe {
        let devices = Alive::new(call.args[0]).devices_of_context();
        let named = Some(call.get("device")).filter(|&device| device != 0).map(|d| Alive::new(d));
        let device = named.or(devices.first().copied())?;
        let target = match fill {
            id::clEnqueueSVMMemFill => driver::target(fill, device.handle())?,
            _ => device.platform_of_device()?.extension_function(fill)?,
        };
        let queue = below.call(id::clCreateCommandQueue, &[call.args[0], device.handle()]).ok()?;
        let zero = 0_u8;
        let filled = below
            .call_at(target, fill, &[queue, start, (&raw const zero) as u64, 1, size])
            .and_then(|_| below.call(id::clFinish, &[queue]));
        _ = below.call(id::clReleaseCommandQueue, &[queue]);
        filled.ok().map(drop)
    }
}
