//! A process's trace file, which hands out chunks. Nothing here is a cancellation point.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use memmap2::MmapMut;

use super::file::TraceFile;
use super::ring::{Need, Ring};
use crate::layout::{
    CHUNK_HEADER_BYTES, ChunkHeader, DATA_THREAD, FIRST_OWN_THREAD, FORMAT_VERSION, Field,
    HEADER_BYTES, Header, MAGIC, Stop,
};
use crate::sys::{LARGEST_CHUNK, NoCancellation};
use crate::{Bookmark, Clock, Ending, Sighting, private, sys};

pub(super) const PAGE: usize = 4096;
/// Chunks shrink so that all threads together keep about this much mapped.
const MAPPED_BUDGET: u64 = 12 << 20;

/// Told once when recording stops, with the system's error if there was one; and with no reason
/// when the first chunks are dropped.
type Notify = Box<dyn Fn(Option<Stop>, Option<io::Error>) + Send + Sync>;

pub struct Sink {
    path: PathBuf,
    renamed: OnceLock<PathBuf>,
    max_size: u64,
    pub(super) clock: Clock,
    header: MmapMut,
    _live_mark: sys::LiveMark,
    /// See [`Sink::lock`] for the second.
    files: [Mutex<TraceFile>; 2],
    threads: [AtomicU32; 2],
    pub(super) streams: AtomicUsize,
    notify: Notify,
    ring: Option<Ring>,
    /// The latest chunk of records: its offset and its serial. The file's lock guards them.
    last_chunk: [AtomicU64; 2],
}

impl Sink {
    /// Creates a private trace at `path`, which must not exist.
    pub fn create(path: &Path, max_size: u64, notify: Notify) -> io::Result<Sink> {
        let _no_cancellation = NoCancellation::begin();
        let clock = Clock::fastest();
        let (start_ticks, start_ns) = clock.reading();
        let description = cltap_api::DESCRIPTION.as_bytes();
        let first_chunk = (HEADER_BYTES + description.len()).next_multiple_of(PAGE);
        if sys::file_size_limit() < first_chunk as u64 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut header = Header::default();
        for (field, value) in [
            (Field::Magic, u64::from_le_bytes(MAGIC)),
            (Field::Version, FORMAT_VERSION),
            (Field::PointerWidth, size_of::<usize>() as u64),
            (Field::Pid, std::process::id().into()),
            (Field::DescriptionBytes, description.len() as u64),
            (Field::FirstChunk, first_chunk as u64),
            (Field::Length, first_chunk as u64),
            (Field::Clock, clock as u64),
            (Field::StartTicks, start_ticks),
            (Field::StartMonotonicNs, start_ns),
            (Field::StartUnixNs, since_epoch.as_nanos() as u64),
        ] {
            header[field] = value;
        }
        let mut start = [&header.to_bytes(), description].concat();
        start.resize(first_chunk, 0);

        let path = std::path::absolute(path)?;
        let (file, live_mark, header) = TraceFile::create(&path, &start)?;
        let spare = file.unopened();
        let sink = Sink {
            path,
            renamed: OnceLock::new(),
            max_size,
            clock,
            header,
            _live_mark: live_mark,
            files: [file, spare].map(Mutex::new),
            threads: [AtomicU32::new(1), AtomicU32::new(FIRST_OWN_THREAD)],
            streams: AtomicUsize::new(0),
            notify,
            ring: None,
            last_chunk: Default::default(),
        };
        sink.calibrate();
        Ok(sink)
    }

    pub fn path(&self) -> &Path {
        self.renamed.get().unwrap_or(&self.path)
    }

    /// Moves the file, once, as [`private::rename`] does. It is then no longer beside another.
    pub fn rename(&self, path: &Path, may_replace: bool) -> io::Result<()> {
        let path = std::path::absolute(path)?;
        let mut files =
            self.files.each_ref().map(|file| file.lock().unwrap_or_else(PoisonError::into_inner));
        private::rename(&self.path, &path, may_replace)?;
        for file in &mut files {
            file.path.clone_from(&path);
        }
        self.renamed.get_or_init(|| path);
        self.field(Field::Beside).store(0, Ordering::Release);
        Ok(())
    }

    /// See [`crate::Trace::is_beside`].
    pub fn mark_beside(&self) {
        self.field(Field::Beside).store(1, Ordering::Release);
    }

    /// For a process that follows its own trace.
    pub fn record_sighting(&self, sighting: Sighting) {
        for (field, word) in sighting.words() {
            self.field(field).store(word, Ordering::Release);
        }
    }

    /// For a process that is about to end itself.
    pub fn record_ending(&self, ending: Ending) {
        self.field(Field::Ending).store(ending.to_word(), Ordering::Release);
    }

    /// The number for a thread's first stream.
    pub fn number_thread(&self, cltaps_own: bool) -> u32 {
        self.threads[usize::from(cltaps_own)].fetch_add(1, Ordering::Relaxed)
    }

    fn field(&self, field: Field) -> &AtomicU64 {
        word(&self.header, field as usize * 8)
    }

    fn get(&self, field: Field) -> u64 {
        self.field(field).load(Ordering::Acquire)
    }

    /// Measures the clock's rate again, over the whole life of the trace.
    pub fn calibrate(&self) {
        let (ticks, ns) = self.clock.reading();
        let ticks = ticks.saturating_sub(self.get(Field::StartTicks)).max(1);
        let rate = ns.saturating_sub(self.get(Field::StartMonotonicNs)) as f64 / ticks as f64;
        self.field(Field::NsPerTick).store(rate.to_bits(), Ordering::Release);
    }

    pub(super) fn ticks_in(&self, time: Duration) -> u64 {
        (time.as_nanos() as f64 / f64::from_bits(self.get(Field::NsPerTick))) as u64
    }

    pub fn is_stopped(&self) -> bool {
        self.get(Field::StopTicks) != 0
    }

    /// Ends recording. Readers ignore what other threads still add to the chunks that they hold.
    pub fn stop(&self, reason: Stop, cause: Option<io::Error>) {
        let now = self.clock.now();
        let order = Ordering::SeqCst;
        if self.field(Field::StopTicks).compare_exchange(0, now, order, order).is_ok() {
            self.field(Field::Stop).store(reason as u64, order);
            let _no_cancellation = NoCancellation::begin();
            (self.notify)(Some(reason), cause);
        }
    }

    /// Lets go of the file in a forked child, which has none of the mappings. The sink must not be
    /// used or dropped afterwards. If another thread was at work, the descriptor stays open; the
    /// lock that marks the trace as live is not on it.
    pub fn disown(&self) {
        let _no_cancellation = NoCancellation::begin();
        if let Ok(mut file) = self.files[0].try_lock() {
            file.close();
        }
    }

    /// On Windows, DLLs still make calls after the exit has killed a thread that held the lock. The
    /// file is whole at every moment, so the one thread that is left opens it anew.
    fn lock(&self) -> MutexGuard<'_, TraceFile> {
        let file = &self.files[usize::from(sys::other_threads_were_killed())];
        file.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stops recording if the file could not be written.
    fn or_stop<T>(&self, written: io::Result<T>) -> Option<T> {
        written.map_err(|error| self.stop(Stop::WriteFailed, Some(error))).ok()
    }

    /// Growing a file that someone has cut would leave a hole, and hide the cause of it.
    fn check_length(&self, file: &mut TraceFile) -> io::Result<()> {
        if file.length()? < self.get(Field::Length) {
            return Err(io::Error::other("it was truncated"));
        }
        Ok(())
    }

    /// A chunk with room for `needed` bytes of records, and for `wanted` if that is reasonable.
    /// Gives its start time too, which is not before `not_before`.
    pub(super) fn chunk(
        &'static self,
        thread: u32,
        needed: usize,
        wanted: usize,
        not_before: u64,
    ) -> Option<(MmapMut, u64)> {
        let _no_cancellation = NoCancellation::begin();
        let mut file = self.lock();
        if self.is_stopped() {
            return None;
        }
        self.or_stop(self.check_length(&mut file))?;
        let budget =
            self.ring.as_ref().map_or(MAPPED_BUDGET, |ring| ring.open_budget().min(MAPPED_BUDGET));
        let share = budget / self.streams.load(Ordering::Relaxed).max(1) as u64;
        let sizes = [CHUNK_HEADER_BYTES + needed, wanted.min(LARGEST_CHUNK).min(share as usize)];
        let [needed, wanted] = sizes.map(|size| size.next_multiple_of(PAGE) as u64);
        let [last_offset, serial] =
            self.last_chunk.each_ref().map(|word| word.load(Ordering::Relaxed));
        let place = match &self.ring {
            // Its thread is gone, so there is room only in a file that has never been full.
            Some(_) if self.get(Field::Checkpoints) != 0 && sys::other_threads_were_killed() => {
                None
            }
            Some(ring) if !sys::other_threads_were_killed() => {
                ring.place(self, serial + 1, [needed, wanted], |bytes, offset| {
                    self.commit(&mut file, bytes, offset)
                })
            }
            _ => Some(self.get(Field::Length))
                .map(|end| end..self.limit().min(end + wanted.max(needed))),
        };
        let Some(place) =
            place.filter(|place| place.start + needed <= place.end && place.end <= self.limit())
        else {
            self.stop(Stop::SizeLimit, None);
            return None;
        };
        let size = (place.end - place.start) as usize;
        let wrapped = self.get(Field::Checkpoints) != 0;
        let start_ticks = self.clock.now().max(not_before);
        let stored = (size - CHUNK_HEADER_BYTES) as u32;
        let next = if wrapped { ChunkHeader::LAST } else { 0 };
        let header = ChunkHeader {
            thread,
            stored,
            start_ticks,
            serial: serial + 1,
            next,
            ..ChunkHeader::default()
        };
        let mut add = || {
            let mut map = file.reserve(place.start, size)?;
            map[..CHUNK_HEADER_BYTES].copy_from_slice(&header.to_bytes());
            self.field(Field::Length).fetch_max(place.end, Ordering::Release);
            if wrapped {
                let last = file.map(last_offset, PAGE)?;
                word(&last, ChunkHeader::NEXT_AT).store(place.start, Ordering::Release);
            }
            Ok(map)
        };
        let map = self.or_stop(add())?;
        for (word, value) in self.last_chunk.iter().zip([place.start, header.serial]) {
            word.store(value, Ordering::Relaxed);
        }
        self.calibrate();
        Some((map, start_ticks))
    }

    /// The most that the file may grow to, in whole pages.
    pub fn limit(&self) -> u64 {
        self.max_size.min(sys::file_size_limit()) / PAGE as u64 * PAGE as u64
    }

    /// Makes this a flight recorder, if the limit leaves room for one: see `ring`. When the file
    /// is nearly full, `start` must start a thread that calls [`Sink::prepare_checkpoints`].
    pub fn keep_newest(&mut self, start: fn(&'static Sink) -> bool) {
        self.ring = Ring::new(self.get(Field::Length)..self.limit(), start);
    }

    /// Calls `make` whenever a checkpoint is needed, until it gives none.
    pub fn prepare_checkpoints(&self, make: impl FnMut(Need) -> Option<Bookmark>) {
        if let Some(ring) = &self.ring {
            ring.serve(make);
        }
    }

    fn commit(&self, file: &mut TraceFile, checkpoint: &[u8], offset: u64) -> Option<()> {
        self.or_stop(file.write_at(checkpoint, offset))?;
        self.field(Field::Checkpoint).store(offset, Ordering::Release);
        if self.field(Field::Checkpoints).fetch_add(1, Ordering::Release) == 0 {
            (self.notify)(None, None);
        }
        Some(())
    }

    /// Adds a chunk of about `wanted` bytes for the data from `position` on, and gives the offset
    /// and size of its body. Data is written, not mapped, so its space need not be reserved.
    pub(super) fn data_chunk(&self, position: u64, wanted: u64) -> Option<(u64, u64)> {
        const HEADER: u64 = CHUNK_HEADER_BYTES as u64;
        let _no_cancellation = NoCancellation::begin();
        let mut file = self.lock();
        let offset = self.get(Field::Length);
        let room = self.limit().saturating_sub(offset);
        let size = wanted.next_multiple_of(PAGE as u64).min(room / PAGE as u64 * PAGE as u64);
        if size == 0 || self.is_stopped() {
            self.stop(Stop::SizeLimit, None);
            return None;
        }
        let stored = (size - HEADER) as u32;
        let header = ChunkHeader {
            thread: DATA_THREAD,
            stored,
            committed: stored,
            written: stored,
            closed: true,
            start_ticks: position,
            ..ChunkHeader::default()
        };
        self.or_stop(self.check_length(&mut file))?;
        self.or_stop(file.write_at(&header.to_bytes(), offset))?;
        self.or_stop(file.extend_to(offset + size))?;
        self.field(Field::Length).store(offset + size, Ordering::Release);
        Some((offset + HEADER, size - HEADER))
    }

    pub(super) fn write_data(&self, bytes: &[u8], offset: u64) -> Option<()> {
        let _no_cancellation = NoCancellation::begin();
        let mut file = self.lock();
        self.or_stop(file.write_at(bytes, offset))
    }
}

fn word(page: &MmapMut, offset: usize) -> &AtomicU64 {
    // SAFETY: mappings are page-aligned, the offsets are headers' words, and those are only used
    // atomically.
    unsafe { &*page.as_ptr().add(offset).cast::<AtomicU64>() }
}
