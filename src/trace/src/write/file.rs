//! The file under a sink, inside a program that may close its descriptor and reuse the number.
//!
//! No system call both checks a descriptor and writes to it. So the descriptor has a number that the
//! program is not given, and is checked before each use. A mapping can be checked after it is made,
//! which leaves no gap; writing through one is slower, and is kept for a program that has once taken
//! the descriptor.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use memmap2::MmapMut;

use super::sink::PAGE;
use crate::sys::{self, LARGEST_CHUNK, LiveMark};

/// How often in a row the program may take the descriptor before recording stops.
const ATTEMPTS: usize = 1000;
/// Several times what threads keep mapped, since the file system needs room of its own too.
const ROOM_FOR_COPIES: u64 = 32 << 20;

pub struct TraceFile {
    pub path: PathBuf,
    identity: Option<sys::Identity>,
    descriptor: Option<File>,
    was_taken: bool,
    copies_on_write: bool,
    zeros: Vec<u8>,
}

impl TraceFile {
    /// Gives the file and its first page. Where the system allows, the file only gets its name once
    /// it is a live trace, so that neither a kill nor another run finds half of one.
    pub fn create(path: &Path, start: &[u8]) -> io::Result<(TraceFile, LiveMark, MmapMut)> {
        let fill = |file: File| -> io::Result<_> {
            let file = sys::out_of_reach(file);
            sys::overwrite_in_place(&file);
            sys::write_at(&file, start, 0)?;
            // Readers tell a live trace by this lock, or by the process id where locks do not work.
            let (mark, header) = sys::mark_and_map(&file, PAGE)?;
            sys::make_ready(&header)?;
            Ok((file, mark, header))
        };
        let (file, mark, header) = match path.parent().and_then(sys::create_unnamed) {
            Some(file) => fill(file).and_then(|made| sys::give_name(&made.0, path).map(|()| made)),
            None => {
                fill(sys::open_to_record(path, true)?).inspect_err(|_| _ = fs::remove_file(path))
            }
        }?;
        let file = TraceFile {
            path: path.into(),
            identity: sys::identity(&file),
            copies_on_write: sys::copies_on_write(&file),
            descriptor: Some(file),
            was_taken: false,
            zeros: vec![0; LARGEST_CHUNK],
        };
        Ok((file, mark, header))
    }

    /// The same file, to be opened when it is first used.
    pub fn unopened(&self) -> TraceFile {
        let path = self.path.clone();
        let zeros = vec![0; LARGEST_CHUNK];
        TraceFile { path, zeros, descriptor: None, ..*self }
    }

    pub fn close(&mut self) {
        self.forget_if_taken();
        self.descriptor = None;
    }

    /// Gives whether there is no descriptor now.
    fn forget_if_taken(&mut self) -> bool {
        let taken = self.descriptor.take_if(|file| !sys::is_still(file, self.identity, true));
        self.was_taken |= taken.is_some();
        // Its number is the program's to close.
        std::mem::forget(taken);
        self.descriptor.is_none()
    }

    /// Does `work`, and again if the descriptor did not stay the trace's all through it. If `work`
    /// changes the file, the descriptor must have been checked just now.
    fn with_descriptor<T>(&mut self, work: impl Fn(&File) -> io::Result<T>) -> io::Result<T> {
        for _ in 0..ATTEMPTS {
            if let Some(file) = &self.descriptor {
                let outcome = work(file);
                if !self.forget_if_taken() {
                    return outcome;
                }
            }
            self.check_path()?;
            self.descriptor = Some(sys::out_of_reach(sys::open_to_record(&self.path, false)?));
            self.forget_if_taken();
        }
        Err(io::Error::other("the program keeps closing it"))
    }

    fn check_path(&self) -> io::Result<()> {
        if sys::identity_at(&self.path)? != self.identity {
            return Err(io::Error::other("another file has taken its place"));
        }
        Ok(())
    }

    pub fn length(&mut self) -> io::Result<u64> {
        self.with_descriptor(|file| Ok(file.metadata()?.len()))
    }

    /// Makes the file at least this long, without reserving the space.
    pub fn extend_to(&mut self, length: u64) -> io::Result<()> {
        if self.length()? >= length {
            Ok(())
        } else if self.was_taken {
            self.check_path()?;
            sys::set_length_at(&self.path, length)
        } else {
            self.with_descriptor(|file| file.set_len(length))
        }
    }

    pub fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.forget_if_taken();
        if !self.was_taken || !sys::can_reserve_by_mapping() {
            return self.with_descriptor(|file| sys::write_at(file, bytes, offset));
        }
        self.extend_to(offset + bytes.len() as u64)?;
        let skipped = offset as usize % PAGE;
        let mut map = self.map(offset - skipped as u64, skipped + bytes.len())?;
        // In order, as a write would: a dropped chunk's header must go before its records.
        for (to, from) in map[skipped..].chunks_mut(PAGE).zip(bytes.chunks(PAGE)) {
            to.copy_from_slice(from);
        }
        Ok(())
    }

    /// Maps bytes that the file has, with their pages ready.
    pub fn map(&mut self, offset: u64, length: usize) -> io::Result<MmapMut> {
        let map = self.with_descriptor(|file| sys::map(file, offset, length))?;
        sys::make_ready(&map)?;
        Ok(map)
    }

    /// Maps new space. Writing zeros reserves it, so a full disk is an error here and not SIGBUS
    /// later. It also brings the pages in faster than faults would.
    pub fn reserve(&mut self, offset: u64, size: usize) -> io::Result<MmapMut> {
        // There a page needs new space each time that it changes after it was written back.
        if self.copies_on_write && self.with_descriptor(sys::free_bytes)? < ROOM_FOR_COPIES {
            return Err(io::Error::other("its copy-on-write file system is nearly full"));
        }
        let zeros = std::mem::take(&mut self.zeros);
        let written = (0..size).step_by(LARGEST_CHUNK).try_for_each(|start| {
            self.write_at(&zeros[..LARGEST_CHUNK.min(size - start)], offset + start as u64)
        });
        self.zeros = zeros;
        written.and_then(|()| self.map(offset, size))
    }
}
