//! Reads back each upload that has rows, by a route that takes no pitch.

use std::sync::Arc;

use cltap_api::cl::*;
use cltap_api::{Extent, Function, Kind, Role, Use, id};
use cltap_trace::Note;

use super::reading::{Reader, create, flags_of, settle};
use crate::driver::{self, Alive};
use crate::fixes::support::{Held, forward_for_event, host_region, mem_regions};
use crate::hook::{Call, Hook};
use crate::observe::transfers::{Host, Layout, Sample, Transfer, new_ticket};

const PROBES: u64 = 64;

pub struct Uploads;

fn creates_image(function: &Function) -> bool {
    function.param("image_format").is_some() && function.param("host_ptr").is_some()
}

impl Hook for Uploads {
    fn wants(&self, function: &Function) -> bool {
        let takes_rows =
            host_region(function, Use::Reads).is_some_and(|region| region.row.is_some());
        (takes_rows && mem_regions(function).next().is_some())
            || function.id == id::clEnqueueUnmapMemObject
            || creates_image(function)
    }

    fn around(&self, call: &mut Call<'_>) {
        if !call.function.enqueues {
            call.forward();
            created(call);
            return;
        }
        let transfer = match call.function.role {
            Role::Unmap => call.thread.process.observers.transfers.unmapped_by(call),
            _ => Transfer::of(call),
        };
        let Some((transfer, sample)) = transfer.and_then(sample) else { return call.forward() };
        if let Some(upload) = forward_for_event(call, Call::forward) {
            // SAFETY: the driver has just accepted it.
            let queue = unsafe { Alive::new(call.args[0]) };
            read_back(call, queue, Some(Arc::new(upload)), transfer, sample);
        }
    }
}

fn sample(transfer: Transfer) -> Option<(Transfer, Sample)> {
    Some((
        transfer,
        transfer.has_rows().then(|| transfer.sample(Host::MayBeGone, PROBES, u64::MAX))??,
    ))
}

/// No command of the program's can involve the new image yet, so a queue of our own reads it now.
fn created(call: &Call<'_>) -> Option<()> {
    let (transfer, sample) = sample(call.succeeded().then(|| Transfer::of(call))??)?;
    // SAFETY: the driver has just accepted it.
    let context = unsafe { Alive::new(call.args[0]) };
    let has_images = |device: &Alive| {
        device.ask(id::clGetDeviceInfo, CL_DEVICE_IMAGE_SUPPORT).value() == Some(CL_TRUE)
    };
    let device = context.devices_of_context().into_iter().find(has_images)?;
    // SAFETY: the context is alive and has the device.
    let queue = unsafe {
        create(Kind::Queue, id::clCreateCommandQueue, &[context.handle(), device.handle(), 0])
    }?;
    read_back(call, queue.object(), None, transfer, sample)?;
    // SAFETY: the queue is ours.
    unsafe { driver::call(id::clFlush, &[queue.handle()]) };
    settle();
    Some(())
}

fn read_back(
    call: &Call<'_>,
    queue: Alive,
    upload: Option<Arc<Held>>,
    transfer: Transfer,
    sample: Sample,
) -> Option<()> {
    // SAFETY: the driver has just accepted it, or made it.
    let (mem, device) = (unsafe { Alive::new(transfer.mem) }, transfer.layout.device);
    // The program may free such memory as soon as its own command is over.
    flags_of(mem).filter(|flags| flags & CL_MEM_USE_HOST_PTR == 0)?;
    let after: Vec<_> = upload.iter().map(|event| event.handle() as usize).collect();
    let reader = Reader { queue, after: &after };
    let (reading, layout) = match call.thread.process.images.get(transfer.mem) {
        // The read would have to name the level.
        Some(_) if call.thread.process.images.is_mipmapped(transfer.mem) => return None,
        // NVIDIA's driver accepts the copy of one to a buffer, and then fails the whole queue.
        Some(image) if image.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY => return None,
        Some(image) => {
            let host = image.in_host_memory(device, [0; 2]);
            (reader.image(mem, device, image.pixel_size()?)?, Layout { host, device })
        }
        None => {
            let device = Extent::linear(device.offset, device.span().end - device.offset);
            (reader.buffer(mem, device.span())?, Layout { host: device.at(0), device })
        }
    };
    let ticket = new_ticket();
    call.note(&Note::Probed { ticket });
    reading.then(upload, move |thread, received| {
        if let Some(shift) = sample.fit(layout, received) {
            thread.note(&Note::ReadBackShifted { ticket, shift: Box::new(shift) });
        }
    });
    Some(())
}
