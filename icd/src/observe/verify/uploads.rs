//! Reads back each upload that has rows, in a way that takes no pitch.

use cltap_api::cl::*;
use cltap_api::{Extent, Function, Kind, Role, Use, arg, id};
use cltap_core::call::{Call, Hook, Object, Route};
use cltap_core::state::commands::{self, Ahead, Depth};
use cltap_core::state::{EventRequest, Reference, new_ticket, objects};
use cltap_core::sys;
use cltap_trace::Note;

use super::reading::Reader;
use crate::observe::note;
use crate::observe::transfers::{Host, Layout, Sample, Transfer, unmapped_by};

const SNIPPETS: u64 = 64;

pub struct Uploads;

pub struct Upload {
    transfer: Transfer,
    sample: Sample,
}

impl Hook for Uploads {
    type Kept = (Option<Box<Upload>>, EventRequest);

    fn wants(&self, function: &Function) -> bool {
        let takes_rows =
            function.host_region(Use::Reads).is_some_and(|region| region.row.is_some());
        (takes_rows && function.mem_regions().next().is_some())
            || function.id == id::clEnqueueUnmapMemObject
            || (function.has(arg::image_format) && function.has(arg::host_ptr))
    }

    fn before(&self, call: &mut Call<'_>) -> Self::Kept {
        let transfer =
            if call.role() == Role::Unmap { unmapped_by(call) } else { Transfer::of(call) };
        match transfer.and_then(sample) {
            Some(upload) => (Some(upload), EventRequest::new(call)),
            None => Default::default(),
        }
    }

    fn after(&self, call: &mut Call<'_>, (upload, request): Self::Kept) {
        if let Some(image) = call.made() {
            created(call, image);
        } else if let Some((upload, event)) = upload.zip(request.take(call))
            && let Some(queue) = call.queue()
            && let Some(mem) = call.named_objects().find(|object| object.kind() == Kind::Mem)
        {
            let reader = Reader { queue, after: &[event.handle() as usize] };
            read_back(reader, mem, Ahead::Command(event), *upload);
        }
    }
}

fn sample(transfer: Transfer) -> Option<Box<Upload>> {
    if !transfer.has_rows() {
        return None;
    }
    let sample = transfer.sample(Host::MayBeGone, SNIPPETS, u64::MAX)?;
    Some(Box::new(Upload { transfer, sample }))
}

/// No command of the program's can involve the new image yet, so a queue of our own reads it now.
fn created(call: &Call<'_>, image: Object<'_>) -> Option<()> {
    let upload = sample(Transfer::of(call)?)?;
    let context = call.object(arg::context)?;
    let queue = Reference::new_queue(Route::DIRECT, context, context.device_with_images()?).ok()?;
    read_back(Reader { queue: queue.object(), after: &[] }, image, Ahead::Nothing, *upload)?;
    _ = queue.object().flush(Route::DIRECT);
    commands::collect(Depth::Settled);
    Some(())
}

fn read_back(reader: Reader<'_>, mem: Object<'_>, ahead: Ahead, upload: Upload) -> Option<()> {
    let device = upload.transfer.layout.device;
    // The program may free such memory as soon as its own command is over.
    mem.flags().filter(|flags| flags & CL_MEM_USE_HOST_PTR == 0)?;
    let known = objects::mem(mem.handle()).unwrap_or_default();
    let (reading, layout) = match known.image {
        // The read would have to name the level.
        Some(_) if known.is_mipmapped => return None,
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
    note(&Note::Probed { ticket });
    reading.then(ahead, move |received| {
        if let Some(shift) = sys::on_spare_stack(|| upload.sample.fit(layout, received)) {
            note(&Note::ReadBackShifted { ticket, shift: Box::new(shift) });
        }
    });
    Some(())
}
