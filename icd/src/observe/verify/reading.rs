//! Non-blocking reads of our own. They pass no hook and are not recorded.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use cltap_api::cl::*;
use cltap_api::{Extent, Kind, id};

use crate::driver::{self, Alive};
use crate::fixes::support::{Held, after_end, lock, reap_all};
use crate::observe::transfers::new_ticket;
use crate::thread::{self, Thread};

/// While this much is being read, commands go unprobed. A read counts as 512 KiB at least, which
/// also bounds their number.
const BUDGET: u64 = 1 << 30;
const MIN_COST: u64 = 512 << 10;
const PATIENCE: Duration = Duration::from_secs(2);

static SPENT: AtomicU64 = AtomicU64::new(0);
/// The probes that have yet to be examined: the command that each follows, if any, and its read.
type Unexamined = (Option<Arc<Held>>, Arc<Held>);
static UNEXAMINED: Mutex<BTreeMap<u64, Unexamined>> = Mutex::new(BTreeMap::new());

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
    event: Arc<Held>,
    bytes: Arc<Bytes>,
}

/// Where and when to read.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub queue: Alive,
    /// Live events.
    pub after: &'a [usize],
}

impl Reader<'_> {
    /// Enqueues the function `id`, with `args` between the queue and the wait list.
    ///
    /// # Safety
    /// They must be valid for it.
    unsafe fn enqueue(self, id: usize, args: &[u64]) -> Option<Arc<Held>> {
        let (queue, mut event) = (self.queue.handle(), 0_usize);
        let list = if self.after.is_empty() { 0 } else { self.after.as_ptr() as u64 };
        let events = [self.after.len() as u64, list, (&raw mut event) as u64];
        // SAFETY: passed on, and the event is then ours.
        unsafe {
            let status = driver::call(id, &[&[queue], args, &events].concat());
            (status == 0 && event != 0).then(|| Arc::new(Held::adopt(Kind::Event, event as u64)))
        }
    }

    fn read(self, buffer: Alive, range: Range<u64>) -> Option<Reading> {
        let (queue, size) = (self.queue.handle(), range.end - range.start);
        let mut bytes = Bytes::new(size)?;
        let args = [buffer.handle(), 0, range.start, size, bytes.0.as_mut_ptr() as u64];
        // SAFETY: the buffer is alive, and the bytes are kept until the read ends.
        let event = unsafe { self.enqueue(id::clEnqueueReadBuffer, &args) }?;
        let bytes = Arc::new(bytes);
        let kept = bytes.clone();
        after_end(queue, event.clone(), move |_| drop(kept));
        Some(Reading { queue, event, bytes })
    }

    /// Reads what `copy` puts in a new buffer.
    fn read_copy(self, size: u64, copy: impl FnOnce(u64) -> Option<Arc<Held>>) -> Option<Reading> {
        let context = self.queue.context_of_queue()?;
        // SAFETY: the context is alive, and the flags need no host memory.
        let buffer =
            unsafe { create(Kind::Mem, id::clCreateBuffer, &[context.handle(), 0, size, 0]) }?;
        let copied = copy(buffer.handle())?;
        let reading =
            Reader { after: &[copied.handle() as usize], ..self }.read(buffer.object(), 0..size);
        after_end(self.queue.handle(), copied, |_| {});
        reading
    }

    pub fn buffer(self, buffer: Alive, range: Range<u64>) -> Option<Reading> {
        if flags_of(buffer)? & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY) == 0 {
            return self.read(buffer, range);
        }
        let size = range.end - range.start;
        // SAFETY: both buffers are alive.
        self.read_copy(size, |copy| unsafe {
            self.enqueue(id::clEnqueueCopyBuffer, &[buffer.handle(), copy, range.start, 0, size])
        })
    }

    /// Reads a box of an image, packed, by a route that takes no pitch.
    pub fn image(self, image: Alive, pixels: Extent, pixel_size: u64) -> Option<Reading> {
        let Extent { offset, row_pitch, slice_pitch, .. } = pixels;
        let origin = [
            offset % row_pitch / pixel_size,
            offset % slice_pitch / row_pitch,
            offset / slice_pitch,
        ];
        let region = [pixels.width / pixel_size, pixels.rows, pixels.slices];
        let [origin, region] = [origin, region].map(|triple| triple.map(|item| item as usize));
        // SAFETY: both objects are alive, and the arrays are ours.
        self.read_copy(pixels.bytes(), |copy| unsafe {
            let args = [image.handle(), copy, origin.as_ptr() as u64, region.as_ptr() as u64, 0];
            self.enqueue(id::clEnqueueCopyImageToBuffer, &args)
        })
    }
}

/// Calls a function that makes an object, with `args` before `errcode_ret`.
///
/// # Safety
/// They must be valid for it, and the object be of this kind.
pub unsafe fn create(kind: Kind, id: usize, args: &[u64]) -> Option<Held> {
    // SAFETY: passed on, and the reference is then ours.
    unsafe { Some(Held::adopt(kind, driver::create(id, &[args, &[0]].concat())?)) }
}

pub fn flags_of(mem: Alive) -> Option<u64> {
    mem.ask(id::clGetMemObjectInfo, CL_MEM_FLAGS).value()
}

impl Reading {
    pub fn event(&self) -> usize {
        self.event.handle() as usize
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        (self.event.status() == CL_COMPLETE).then_some(&self.bytes.0)
    }

    /// Has `examine` run on the bytes, if they arrive. `follows` is the program's command.
    pub fn then(
        self,
        follows: Option<Arc<Held>>,
        examine: impl FnOnce(&Thread, &[u8]) + Send + 'static,
    ) {
        let (key, queue, event) = (new_ticket(), self.queue, self.event.clone());
        lock(&UNEXAMINED).insert(key, (follows, event.clone()));
        after_end(queue, event, move |_| {
            let _events = lock(&UNEXAMINED).remove(&key);
            if let Some((thread, bytes)) = thread::current().zip(self.bytes()) {
                examine(thread, bytes);
            }
        });
    }
}

/// Gives the probes that nothing of the program's holds up a moment to end, and examines them.
pub fn settle() {
    let began = Instant::now();
    let unexamined: Vec<_> = lock(&UNEXAMINED).values().cloned().collect();
    for (follows, read) in &unexamined {
        let is_free = follows.as_ref().is_none_or(|command| command.status() == CL_COMPLETE);
        while is_free && read.status() > CL_COMPLETE && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
    if !unexamined.is_empty() {
        drop(unexamined);
        reap_all();
    }
}
