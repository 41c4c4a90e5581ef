//! Compresses the trace of a process that has ended.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use crate::layout::{ChunkHeader, Field, HEADER_BYTES};
use crate::read::ChunkPlace;
use crate::{Error, HeadStart, Trace, expansion, private, sys};

/// The fastest ordinary level: most of what is left in records is the noise in their times.
const LEVEL: i32 = 1;

pub(crate) fn compressor() -> std::io::Result<Compressor<'static>> {
    let mut compressor = Compressor::new(LEVEL)?;
    compressor.set_parameter(CParameter::ChecksumFlag(true))?;
    Ok(compressor)
}

const DOES_NOT_FIT: &str = "the chunk does not fit in the file";

/// `records` is room to work in.
pub(crate) fn compress_chunk(
    trace: &Trace,
    chunk: &ChunkPlace,
    compressor: &mut Compressor<'_>,
    records: &mut Vec<u8>,
) -> Result<Vec<u8>, Error> {
    records.clear();
    trace.read_records(chunk, records)?;
    if records.len() != chunk.header.written as usize {
        return Err(Error::damaged(chunk.offset, DOES_NOT_FIT));
    }
    Ok(compressor.compress(records)?)
}

/// Replaces the trace at `path` with its compressed form, and gives its size. Whatever goes wrong,
/// the file is whole in one form or the other.
pub fn pack(path: &Path) -> Result<u64, Error> {
    Packed::prepare(path, HeadStart::default(), |_| {})?.replace_original()
}

/// A compressed trace that has yet to take its original's place.
pub struct Packed {
    size: u64,
    /// With the original's path and identity. `None` for a trace that stays as it is.
    draft: Option<(private::Draft, PathBuf, Option<sys::Identity>)>,
}

impl Packed {
    /// Calls `progress` with the bytes read so far.
    pub fn prepare(
        path: &Path,
        done: HeadStart,
        progress: impl FnMut(u64),
    ) -> Result<Packed, Error> {
        compress(path, done, progress)
    }

    pub fn unchanged(trace: &Trace) -> Packed {
        Packed { size: trace.file_size(), draft: None }
    }

    /// Gives the size. On Windows, this process must have closed the original.
    pub fn replace_original(self) -> Result<u64, Error> {
        if let Some((draft, path, original)) = self.draft {
            // Another run may have taken the name meanwhile.
            if sys::open_to_read(&path).is_ok_and(|file| sys::identity(&file) == original) {
                draft.persist(&path)?;
            }
        }
        Ok(self.size)
    }
}

fn compress(
    path: &Path,
    mut head_start: HeadStart,
    mut progress: impl FnMut(u64),
) -> Result<Packed, Error> {
    let path = fs::canonicalize(path)?;
    let trace = Trace::open(&path)?;
    if trace.is_live() {
        return Err(Error::Live);
    } else if trace.is_packed() || trace.is_cut() {
        return Ok(Packed::unchanged(&trace));
    }
    let mut compressor = compressor()?;
    let folder = path.parent().unwrap_or(&path);
    let temporary = private::draft_in(folder)?;
    let mut output = BufWriter::new(temporary.as_file());

    let description = compressor.compress(&trace.description()?)?;
    let mut header = trace.header.clone();
    header[Field::Packed] = 1;
    header[Field::DescriptionBytes] = description.len() as u64;
    header[Field::FirstChunk] = (HEADER_BYTES + description.len()) as u64;
    output.write_all(&header.to_bytes())?;
    output.write_all(&description)?;

    let (mut records, mut done, mut expanded) = (Vec::new(), 0, 0);
    let mut copy = |chunk: &ChunkPlace, output: &mut BufWriter<&File>| -> Result<(), Error> {
        done += chunk.end() - chunk.offset;
        if done > trace.file_size() {
            return Err(Error::damaged(chunk.offset, DOES_NOT_FIT));
        }
        expanded += if chunk.header.holds_data() { 0 } else { chunk.header.written.into() };
        let packed = match head_start.take(chunk) {
            Some(packed) => packed,
            None => compress_chunk(&trace, chunk, &mut compressor, &mut records)?,
        };
        let (stored, committed) = (packed.len() as u32, chunk.header.written);
        output.write_all(
            &ChunkHeader { stored, committed, closed: true, next: 0, ..chunk.header }.to_bytes(),
        )?;
        progress(done);
        Ok(output.write_all(&packed)?)
    };
    let mut checkpoint = trace.checkpoint()?;
    if let Some(last) = checkpoint.last {
        let kept: BTreeMap<_, _> = checkpoint.chunks().map(|mark| (mark.serial, *mark)).collect();
        let mut offsets = BTreeMap::new();
        for (serial, mark) in kept {
            offsets.insert(serial, output.stream_position()?);
            copy(&trace.marked_chunk(mark)?, &mut output)?;
        }
        checkpoint.chunks().for_each(|mark| mark.offset = offsets[&mark.serial]);
        // Ahead of the newer chunks, so that a file that is cut off still has it.
        header[Field::Checkpoint] = output.stream_position()?;
        output.write_all(&checkpoint.encode().ok_or(Error::Limit("the size of a checkpoint"))?)?;
        let next = output.stream_position()?;
        output.seek(SeekFrom::Start(offsets[&last.serial] + ChunkHeader::NEXT_AT as u64))?;
        output.write_all(&next.to_le_bytes())?;
        output.seek(SeekFrom::Start(next))?;
        let mut chunk = trace.marked_chunk(last)?;
        while let Some(next) = trace.chunk_after(Some(&chunk))? {
            copy(&next, &mut output)?;
            chunk = next;
        }
    } else if trace.has_dropped() {
        return Err(Error::damaged(header[Field::Checkpoint], "bad checkpoint"));
    } else {
        let mut offset = trace.header[Field::FirstChunk];
        while let Some(chunk) = trace.any_chunk_at(offset)? {
            copy(&chunk, &mut output)?;
            offset = chunk.end();
        }
    }
    expansion::pad(&mut output, expanded.max(checkpoint.plain_size()))?;
    header[Field::Length] = output.stream_position()?;
    drop(output);
    sys::write_at(temporary.as_file(), &header.to_bytes(), 0)?;
    let draft = Some((temporary, path, sys::identity(&trace.file)));
    Ok(Packed { size: header[Field::Length], draft })
}
