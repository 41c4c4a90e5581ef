//! Keeps a sample of each memory object's latest upload, and compares its downloads with that.
//! Whether anything wrote to the object in between is for the rule to say.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use cltap_api::cl::{CL_MAP_READ, CL_MAP_WRITE_INVALIDATE_REGION};
use cltap_api::{Kind, Role, Use, arg};
use cltap_core::call::{Call, PerProcess, Thread, lock};
use cltap_core::state::objects::{self, Tag};
use cltap_core::state::{Learned, new_ticket};
use cltap_core::sys;
use cltap_trace::Note;
use rustc_hash::FxHashMap;

use super::fit::{Layout, Sample};
use super::transfer::Transfer;
use super::{Enqueued, Host};

const SNIPPETS: u64 = 32;
/// Snippets come from this much of an upload, and are sought in twice as much of a download.
const SAMPLED_BYTES: u64 = 8 << 20;
/// A plain write is sampled in case a rect transfer reads it, if it is large enough not to feel it.
const MIN_PLAIN: u64 = 16 << 10;
/// A kernel that changes an image in place can look like a reason to search, frame after frame. So
/// searches are rationed, for each shape of transfer and for the process.
const SEARCHES_PER_SHAPE: u32 = 3;
const MAX_SHAPES: usize = 64;
/// A program that never unmaps must not make the table grow for good.
const MAX_MAPPED: usize = 4096;
const MAX_DOWNLOADS: usize = 32;

struct Upload {
    ticket: u64,
    sample: Sample,
}

struct Download {
    upload: Arc<Upload>,
    transfer: Transfer,
    /// Its ticket and its command, where the call did not block.
    pending: Option<(u64, Enqueued)>,
}

#[derive(Default)]
struct State {
    /// Images that are mapped for writing, by pointer.
    mapped: Mutex<FxHashMap<u64, Transfer>>,
    downloads: Mutex<VecDeque<Download>>,
    has_downloads: AtomicBool,
    searches: Mutex<FxHashMap<[u64; 4], u32>>,
    /// The program has read a buffer by rows.
    reads_rects: AtomicBool,
}

static STATE: PerProcess<State> = PerProcess::new();
static LATEST_UPLOAD: Tag<Arc<Upload>> = Tag::new();

/// What is known of the host memory of a call that has succeeded, or of an unmap.
fn host_of<'a>(call: &'a Call<'a>) -> Host<'a> {
    if matches!(call.role(), Role::Map | Role::Unmap) { Host::MayBeGone } else { Host::Given(call) }
}

pub fn awaits_nothing() -> bool {
    !STATE.has_downloads.load(Ordering::Relaxed)
}

/// Takes in any call that has succeeded.
pub fn transferred(call: &Call<'_>) {
    if call.role() == Role::Unmap {
        lock(&STATE.mapped).remove(&call.get(arg::mapped_ptr));
    }
    let Some(transfer) = Transfer::of(call) else { return };
    let is_small = !transfer.has_rows() && transfer.layout.host.width < MIN_PLAIN;
    match transfer.usage {
        Use::Writes if is_small => {}
        Use::Writes => upload(call, transfer),
        Use::Reads => download(call, transfer),
        Use::Maps => map(call, transfer),
    }
}

fn map(call: &Call<'_>, transfer: Transfer) {
    let flags = call.get(arg::map_flags);
    if flags & CL_MAP_WRITE_INVALIDATE_REGION == 0 {
        download(call, transfer);
    }
    if flags != CL_MAP_READ && transfer.has_rows() {
        let mut mapped = lock(&STATE.mapped);
        if mapped.len() == MAX_MAPPED {
            mapped.clear();
        }
        mapped.insert(transfer.address, transfer);
    }
}

/// The image rows that an unmap uploads.
pub fn unmapped_by(call: &Call<'_>) -> Option<Transfer> {
    if call.role() != Role::Unmap {
        return None;
    }
    let mapped = lock(&STATE.mapped).get(&call.get(arg::mapped_ptr)).copied();
    mapped.filter(|transfer| transfer.mem == call.get(arg::memobj))
}

pub fn upload(call: &Call<'_>, transfer: Transfer) {
    // Most programs never read a buffer by rows, and pay only for its first plain write.
    let is_wanted = transfer.has_rows()
        || STATE.reads_rects.load(Ordering::Relaxed)
        || LATEST_UPLOAD.get(transfer.mem).is_none();
    if is_wanted
        && let Some(mem) =
            call.made().or_else(|| call.named_objects().find(|one| one.kind() == Kind::Mem))
        && let Some(sample) = transfer.sample(host_of(call), SNIPPETS, SAMPLED_BYTES)
    {
        let ticket = new_ticket();
        call.note(&Note::Sampled { ticket });
        LATEST_UPLOAD.put(mem, Arc::new(Upload { ticket, sample }));
    }
}

fn download(call: &Call<'_>, transfer: Transfer) {
    if transfer.has_rows() && objects::image(transfer.mem).is_none() {
        STATE.reads_rects.store(true, Ordering::Relaxed);
    }
    if !awaits_nothing() {
        let new = transfer.in_host().span();
        lock(&STATE.downloads).retain(|old| {
            let old = old.transfer.in_host().span();
            old.end <= new.start || new.end <= old.start
        });
    }
    let has_pitch = |upload: &Arc<Upload>| {
        transfer.has_rows() || Transfer { layout: upload.sample.layout, ..transfer }.has_rows()
    };
    let Some(upload) = LATEST_UPLOAD.get(transfer.mem).filter(has_pitch) else { return };
    if call.blocks() {
        return compare(
            call.thread(),
            host_of(call),
            &Download { upload, transfer, pending: None },
        );
    }
    let ticket = new_ticket();
    call.note(&Note::Watched { ticket });
    let mut downloads = lock(&STATE.downloads);
    if downloads.len() == MAX_DOWNLOADS {
        downloads.pop_front();
    }
    downloads.push_back(Download { upload, transfer, pending: Some((ticket, Enqueued::by(call))) });
    STATE.has_downloads.store(true, Ordering::Relaxed);
}

pub fn completed(thread: &Thread, learned: &Learned) {
    if awaits_nothing() {
        return;
    }
    let mut downloads = lock(&STATE.downloads);
    let is_over =
        |one: &Download| one.pending.is_some_and(|(_, command)| command.is_named_by(learned));
    let (over, left): (VecDeque<_>, _) = downloads.drain(..).partition(is_over);
    STATE.has_downloads.store(!left.is_empty(), Ordering::Relaxed);
    *downloads = left;
    drop(downloads);
    over.iter().for_each(|download| compare(thread, Host::MayBeGone, download));
}

fn compare(thread: &Thread, host: Host<'_>, download: &Download) {
    let Upload { ticket, sample } = &*download.upload;
    let Transfer { address, layout, .. } = download.transfer;
    if !sample.may_be_shifted(layout, download.transfer.reader(host))
        || !(thread.process.settings.verify || ration_search(sample.layout, layout))
    {
        return;
    }
    let mut received = vec![0; layout.host.span().end.min(2 * SAMPLED_BYTES) as usize];
    if sys::gather([(address, received.len())], &mut received)
        && let Some(shift) = sys::on_spare_stack(|| sample.fit(layout, &received))
    {
        let download = download.pending.map(|(ticket, _)| ticket);
        thread.note(&Note::Shifted { upload: *ticket, download, shift: Box::new(shift) });
    }
}

/// Counts a search, and gives whether it may be made.
fn ration_search(upload: Layout, download: Layout) -> bool {
    let shape = [
        upload.host.row_pitch,
        upload.host.bytes(),
        download.host.row_pitch,
        download.host.bytes(),
    ];
    let mut searches = lock(&STATE.searches);
    if searches.len() >= MAX_SHAPES && !searches.contains_key(&shape) {
        return false;
    }
    let made = searches.entry(shape).or_default();
    *made = made.saturating_add(1);
    *made <= SEARCHES_PER_SHAPE
}
