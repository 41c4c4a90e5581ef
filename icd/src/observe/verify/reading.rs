//! Non-blocking reads of our own. They pass no hook and are not recorded.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once};

use cltap_api::cl::*;
use cltap_api::{Extent, Signature, calls, nulls};
use cltap_core::call::{Object, PerProcess, Route, WaitList, address_of, output_to};
use cltap_core::state::Reference;
use cltap_core::state::commands::{Ahead, Command, When, after_end, run_once};

/// While this much is being read, commands go unchecked. A read counts as 512 KiB at least, which
/// also bounds their number.
const BUDGET: u64 = 1 << 30;
const MIN_COST: u64 = 512 << 10;

static SPENT: PerProcess<AtomicU64> = PerProcess::new();

/// Memory that the driver writes to until its read has ended.
struct Bytes(Vec<u8>);

impl Bytes {
    fn new(size: u64) -> Option<Bytes> {
        if SPENT.load(Ordering::Relaxed) >= BUDGET {
            static SAID: Once = Once::new();
            SAID.call_once(|| {
                tracing::warn!("cltap: --verify skips some commands, because too many are pending")
            });
            return None;
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(size).ok()?).ok()?;
        bytes.resize(size as usize, 0);
        SPENT.fetch_add(size.max(MIN_COST), Ordering::Relaxed);
        Some(Bytes(bytes))
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        SPENT.fetch_sub((self.0.len() as u64).max(MIN_COST), Ordering::Relaxed);
    }
}

pub struct Reading {
    queue: u64,
    pub event: Reference,
    bytes: Arc<Bytes>,
}

/// Where and when to read.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub queue: Object<'a>,
    /// Live events.
    pub after: &'a [usize],
}

impl Reader<'_> {
    /// # Safety
    /// The command's own arguments must be valid.
    unsafe fn enqueue(self, command: impl Signature) -> Option<Reference> {
        // SAFETY: the caller vouches for the command, and the events are alive.
        let enqueued = unsafe {
            Reference::enqueue(Route::DIRECT, self.queue, WaitList::of(self.after), command)
        };
        Some(enqueued.ok()?.0)
    }

    fn read(self, buffer: Object<'_>, range: Range<u64>) -> Option<Reading> {
        let (offset, size) = (range.start, range.end - range.start);
        let mut bytes = Bytes::new(size)?;
        let ptr = output_to(&mut bytes.0[..]);
        let read =
            calls::clEnqueueReadBuffer { buffer: buffer.handle(), offset, size, ptr, ..nulls() };
        // SAFETY: the buffer is alive, and the bytes are kept until the read ends.
        let event = unsafe { self.enqueue(read) }?;
        let bytes = Arc::new(bytes);
        let kept = bytes.clone();
        after_end(self.queue.handle(), event.clone(), move |_| drop(kept));
        Some(Reading { queue: self.queue.handle(), event, bytes })
    }

    /// Reads what `copy` puts in a new buffer.
    fn read_copy(self, size: u64, copy: impl FnOnce(u64) -> Option<Reference>) -> Option<Reading> {
        let buffer = Reference::new_buffer(Route::DIRECT, self.queue.context()?, size).ok()?;
        let copied = copy(buffer.handle())?;
        let reading =
            Reader { after: &[copied.handle() as usize], ..self }.read(buffer.object(), 0..size);
        after_end(self.queue.handle(), copied, |_| {});
        reading
    }

    pub fn buffer(self, buffer: Object<'_>, range: Range<u64>) -> Option<Reading> {
        if buffer.flags()? & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY) == 0 {
            return self.read(buffer, range);
        }
        let (src_offset, size) = (range.start, range.end - range.start);
        let src_buffer = buffer.handle();
        // SAFETY: both buffers are alive.
        self.read_copy(size, |dst_buffer| unsafe {
            self.enqueue(calls::clEnqueueCopyBuffer {
                src_buffer,
                dst_buffer,
                src_offset,
                size,
                ..nulls()
            })
        })
    }

    /// Reads a box of an image, packed, in a way that takes no pitch.
    pub fn image(self, image: Object<'_>, pixels: Extent, pixel_size: u64) -> Option<Reading> {
        let Extent { offset, row_pitch, slice_pitch, .. } = pixels;
        let origin = [
            offset % row_pitch / pixel_size,
            offset % slice_pitch / row_pitch,
            offset / slice_pitch,
        ];
        let region = [pixels.width / pixel_size, pixels.rows, pixels.slices];
        let [origin, region] = [origin, region].map(|triple| triple.map(|item| item as usize));
        let copy = calls::clEnqueueCopyImageToBuffer {
            src_image: image.handle(),
            src_origin: address_of(&origin),
            region: address_of(&region),
            ..nulls()
        };
        // SAFETY: both objects are alive, and the arrays are ours.
        self.read_copy(pixels.bytes(), |dst_buffer| unsafe {
            self.enqueue(calls::clEnqueueCopyImageToBuffer { dst_buffer, ..copy })
        })
    }
}

impl Reading {
    pub fn bytes(&self) -> Option<&[u8]> {
        (self.event.status() == CL_COMPLETE).then_some(&self.bytes.0)
    }

    /// Has `examine` run on the bytes, if they arrive.
    pub fn then(self, ahead: Ahead, examine: impl FnOnce(&[u8]) + Send + 'static) {
        let Reading { queue, event, bytes } = self;
        let follower = run_once(move |status| {
            if status == CL_COMPLETE {
                examine(&bytes.0);
            }
        });
        Command::new(queue, event, When::Soon, follower).behind(ahead).follow();
    }
}
