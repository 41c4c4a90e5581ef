//! Fills new buffers, images and SVM memory with zeros.

use cltap_api::cl::{CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
use cltap_api::{Function, Role, arg, calls, id, nulls};
use cltap_config::Description;
use cltap_core::call::{Call, Link, Wrapper, address_of, in_callback};
use cltap_core::state::{Need, Reference, Zeros, objects};

use crate::Fix;
use crate::support::{cannot_apply, did};

const NAME: &str = "zero-init";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Fills new buffers, images and SVM memory with zeros.",
        explanation: "\
For kernels that read memory before anything has written it. That works on drivers that hand out
fresh pages, and gives garbage on those that reuse memory. Each creation costs a copy or a fill
of its size.

It leaves alone what has contents already: objects made from host memory, from another object or
with properties. It cannot reach a kernel's `local` and `private` variables, nor images with
mipmaps or planes.",
        changes_code: false,
        section: None,
    },
    needs: &[Need::AddedFlags, Need::Callbacks],
    start: |_| Link::wrapper(ZeroInit),
};

struct ZeroInit;

impl Wrapper for ZeroInit {
    fn wants(&self, function: &Function) -> bool {
        function.has(arg::host_ptr) || function.role == Role::Allocate
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.role() == Role::Allocate {
            allocate(call);
        } else if has_contents(call) {
            call.forward();
        } else {
            create_from_zeros(call);
        }
    }
}

fn has_contents(call: &Call<'_>) -> bool {
    call.get(arg::host_ptr) != 0
        || call.get(arg::flags) & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0
        || call.image_source().is_some()
        || call.has_properties()
}

fn create_from_zeros(call: &mut Call<'_>) {
    if let Some(zeros) = size(call).and_then(Zeros::new) {
        // SAFETY: there are as many zeros as the driver copies, and they outlive the change.
        unsafe {
            call.set(arg::flags, call.get(arg::flags) | CL_MEM_COPY_HOST_PTR);
            call.set(arg::host_ptr, zeros.address());
        }
        call.forward_shown();
        call.undo_changes();
        if let Some(mem) = call.made() {
            return objects::hide_copy_flag(mem);
        }
    }
    // Any error must be that of the program's own call.
    call.forward();
    if call.succeeded() {
        cannot_apply(call, NAME, "this object cannot be made from host memory");
    }
}

/// The bytes that the driver would copy into the object.
fn size(call: &Call<'_>) -> Option<u64> {
    if call.function().has(arg::size) {
        return Some(call.get(arg::size));
    }
    let (image, pitches) = call.asked_image()?;
    if pitches != [0; 2] || call.image_description()?.mip_levels != 0 {
        return None;
    }
    image.size.into_iter().try_fold(image.pixel_size()?, u64::checked_mul)
}

/// For SVM and USM memory.
fn allocate(call: &mut Call<'_>) {
    call.forward();
    if !call.succeeded() {
        return;
    }
    if [id::clHostMemAllocINTEL, id::clSharedMemAllocINTEL].contains(&call.id()) {
        // SAFETY: the driver has just given this much memory that the host may write, and nothing
        // else knows of it yet.
        unsafe { (call.returned() as *mut u8).write_bytes(0, call.get(arg::size) as usize) };
        return did(call, NAME, "filled with zeros");
    }
    let filled = fill_on_device(call);
    if filled.is_none() {
        cannot_apply(call, NAME, "the memory cannot be filled");
    }
}

/// Through a queue of our own, which nothing of the program's can hold up.
fn fill_on_device(call: &Call<'_>) -> Option<()> {
    if in_callback() {
        return None;
    }
    let route = call.route();
    let context = call.object(arg::context)?;
    let device = call.object(arg::device).or_else(|| context.devices().first().copied())?;
    let queue = Reference::new_queue(route, context, device).ok()?;
    let command_queue = queue.handle();
    let start = call.returned();
    let size = call.get(arg::size);
    let zero = 0_u8;
    let pattern = address_of(&zero);
    // The three functions differ only in their names, and in that of the address.
    macro_rules! fill {
        ($function:ident, $address:ident) => {
            calls::$function {
                command_queue,
                $address: start,
                pattern,
                pattern_size: 1,
                size,
                ..nulls()
            }
        };
    }
    // SAFETY: the driver has just given the memory, and each fill goes with its allocation's function.
    let enqueued = unsafe {
        match call.id() {
            id::clDeviceMemAllocINTEL => {
                let target = device.extension_function(id::clEnqueueMemFillINTEL)?;
                route.call_at(target, fill!(clEnqueueMemFillINTEL, dst_ptr))
            }
            id::clSVMAllocARM => {
                let target = device.extension_function(id::clEnqueueSVMMemFillARM)?;
                route.call_at(target, fill!(clEnqueueSVMMemFillARM, svm_ptr))
            }
            _ => route.call(fill!(clEnqueueSVMMemFill, svm_ptr)),
        }
    };
    enqueued.ok()?;
    queue.object().finish(route).ok()
}
