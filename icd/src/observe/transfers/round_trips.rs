//! Keeps probes of each memory object's latest upload, and compares its downloads with them.
//! Whether anything wrote to the object in between is for the rule to say.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use cltap_api::cl::{CL_MAP_READ, CL_MAP_WRITE_INVALIDATE_REGION};
use cltap_api::{Role, Use};
use cltap_trace::Note;
use rustc_hash::FxHashMap;

use super::fit::{Layout, Sample};
use super::transfer::Transfer;
use super::{Enqueued, Host, Learned, new_ticket};
use crate::fixes::support::lock;
use crate::hook::Call;
use crate::sys;
use crate::thread::Thread;

const PROBES: u64 = 32;
/// Probes come from this much of an upload, and are sought in twice as much of a download.
const REACH: u64 = 8 << 20;
/// A plain write is sampled in case a rect transfer reads it, if it is large enough not to feel it.
const MIN_PLAIN: u64 = 16 << 10;
/// A kernel that changes an image in place can look like a reason to search, frame after frame. So
/// searches are rationed, for each shape of transfer and for the process.
const SEARCHES_PER_SHAPE: u32 = 3;
const MAX_SHAPES: usize = 64;
/// Entries are not told of releases, so a table that grows past this starts afresh.
const MAX_ENTRIES: usize = 4096;
const MAX_DOWNLOADS: usize = 32;

struct Download {
    upload: Arc<(u64, Sample)>,
    transfer: Transfer,
    /// Where the call did not block.
    pending: Option<(u64, Enqueued)>,
}

#[derive(Default)]
struct Tables {
    /// Each object's latest sampled upload, with its ticket.
    uploads: FxHashMap<u64, Arc<(u64, Sample)>>,
    /// Images that are mapped for writing, by pointer.
    mapped: FxHashMap<u64, Transfer>,
    downloads: VecDeque<Download>,
    searches: FxHashMap<[u64; 4], u32>,
    /// The program has read a buffer by rows.
    reads_rects: bool,
}

#[derive(Default)]
pub struct RoundTrips {
    tables: Mutex<Tables>,
    any_download: AtomicBool,
}

fn insert<T>(table: &mut FxHashMap<u64, T>, key: u64, value: T) {
    if table.len() == MAX_ENTRIES {
        table.clear();
    }
    table.insert(key, value);
}

impl Transfer {
    fn reader(self, host: Host<'_>) -> impl FnOnce(&[u64], usize, &mut [u8]) -> bool {
        move |offsets, length, into| {
            let probes = offsets.iter().map(|offset| (self.address.wrapping_add(*offset), length));
            host.read(&self.layout.host.at(self.address), probes, into)
        }
    }

    pub fn sample(&self, host: Host<'_>, probes: u64, reach: u64) -> Option<Sample> {
        Sample::take(self.layout, probes, reach, self.reader(host))
    }
}

/// What is known of the host memory of a call that has succeeded, or of an unmap.
fn host_of(call: &Call<'_>) -> Host<'static> {
    match call.function.role {
        Role::Map | Role::Unmap => Host::MayBeGone,
        _ if call.blocks() => Host::Moved,
        _ => Host::Given(call.thread),
    }
}

impl RoundTrips {
    fn lock(&self) -> MutexGuard<'_, Tables> {
        lock(&self.tables)
    }

    pub fn awaits_nothing(&self) -> bool {
        !self.any_download.load(Ordering::Relaxed)
    }

    /// Takes in any call that has succeeded.
    pub fn transferred(&self, call: &Call<'_>) {
        if call.function.role == Role::Unmap {
            self.lock().mapped.remove(&call.args[2]);
        } else if !call.function.enqueues && call.function.errcode.is_some() {
            self.lock().uploads.remove(&call.returned);
        }
        let Some(transfer) = Transfer::of(call) else { return };
        let is_small = !transfer.has_rows() && transfer.layout.host.width < MIN_PLAIN;
        match transfer.usage {
            Use::Writes if is_small => {}
            Use::Writes => self.upload(call, transfer),
            Use::Reads => self.download(call, transfer),
            Use::Maps => {
                let flags = call.get("map_flags");
                if flags & CL_MAP_WRITE_INVALIDATE_REGION == 0 {
                    self.download(call, transfer);
                }
                if flags != CL_MAP_READ && transfer.has_rows() {
                    insert(&mut self.lock().mapped, transfer.address, transfer);
                }
            }
        }
    }

    /// What the program wrote to a mapped image is an upload too.
    pub fn unmapped_by(&self, call: &Call<'_>) -> Option<Transfer> {
        let pointer = (call.function.role == Role::Unmap).then_some(call.args[2])?;
        self.lock().mapped.get(&pointer).filter(|transfer| transfer.mem == call.args[1]).copied()
    }

    pub fn upload(&self, call: &Call<'_>, transfer: Transfer) {
        // Most programs never read a buffer by rows, and pay only for its first plain write.
        let is_wanted =
            |tables: &Tables| tables.reads_rects || !tables.uploads.contains_key(&transfer.mem);
        if (transfer.has_rows() || is_wanted(&self.lock()))
            && let Some(sample) = transfer.sample(host_of(call), PROBES, REACH)
        {
            let ticket = new_ticket();
            call.note(&Note::Sampled { ticket });
            insert(&mut self.lock().uploads, transfer.mem, Arc::new((ticket, sample)));
        }
    }

    fn download(&self, call: &Call<'_>, transfer: Transfer) {
        let mut tables = self.lock();
        tables.reads_rects |=
            transfer.has_rows() && call.thread.process.images.get(transfer.mem).is_none();
        let span = |transfer: &Transfer| transfer.layout.host.at(transfer.address).span();
        let new = span(&transfer);
        tables.downloads.retain(|old| {
            let old = span(&old.transfer);
            old.end <= new.start || new.end <= old.start
        });
        let has_pitch = |upload: &&Arc<(u64, Sample)>| {
            transfer.has_rows() || Transfer { layout: upload.1.layout, ..transfer }.has_rows()
        };
        let Some(upload) = tables.uploads.get(&transfer.mem).filter(has_pitch).cloned() else {
            return;
        };
        if call.blocks() {
            drop(tables);
            return self.compare(
                call.thread,
                host_of(call),
                &Download { upload, transfer, pending: None },
            );
        }
        let ticket = new_ticket();
        call.note(&Note::Watched { ticket });
        if tables.downloads.len() == MAX_DOWNLOADS {
            tables.downloads.pop_front();
        }
        let pending = Some((ticket, Enqueued::by(call)));
        tables.downloads.push_back(Download { upload, transfer, pending });
        self.any_download.store(true, Ordering::Relaxed);
    }

    pub fn completed(&self, thread: &Thread, learned: Learned<'_>) {
        if self.awaits_nothing() {
            return;
        }
        let mut tables = self.lock();
        let is_over = |download: &Download| download.pending.is_some_and(|p| learned.covers(p.1));
        let (over, left): (VecDeque<_>, _) = tables.downloads.drain(..).partition(is_over);
        self.any_download.store(!left.is_empty(), Ordering::Relaxed);
        tables.downloads = left;
        drop(tables);
        over.iter().for_each(|download| self.compare(thread, Host::MayBeGone, download));
    }

    fn compare(&self, thread: &Thread, host: Host<'_>, download: &Download) {
        let ((upload, sample), Transfer { address, layout, .. }) =
            (&*download.upload, download.transfer);
        if !sample.may_be_shifted(layout, download.transfer.reader(host))
            || !(thread.process.settings.verify || self.may_search(sample.layout, layout))
        {
            return;
        }
        let mut received = vec![0; layout.host.span().end.min(2 * REACH) as usize];
        if sys::gather([(address, received.len())], &mut received)
            && let Some(shift) = sample.fit(layout, &received)
        {
            let download = download.pending.map(|pending| pending.0);
            thread.note(&Note::Shifted { upload: *upload, download, shift: Box::new(shift) });
        }
    }

    fn may_search(&self, upload: Layout, download: Layout) -> bool {
        let shape = [
            upload.host.row_pitch,
            upload.host.bytes(),
            download.host.row_pitch,
            download.host.bytes(),
        ];
        let searches = &mut self.lock().searches;
        (searches.len() < MAX_SHAPES || searches.contains_key(&shape)) && {
            let made = searches.entry(shape).or_default();
            *made = made.saturating_add(1);
            *made <= SEARCHES_PER_SHAPE
        }
    }
}
