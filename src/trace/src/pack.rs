//! Compresses the trace of a process that has ended.

use std::fs;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use zstd::zstd_safe::CParameter;

use crate::layout::{ChunkHeader, Field, HEADER_BYTES};
use crate::{Error, Trace, sys};

/// The fastest ordinary level: most of what is left in records is the noise in their times.
const LEVEL: i32 = 1;

/// Replaces the trace at `path` with its compressed form, and gives its size. Whatever goes wrong,
/// the file is whole in one form or the other.
pub fn pack(path: &Path) -> Result<u64, Error> {
    pack_with_progress(path, |_| {})
}

/// [`pack`], calling `progress` with the bytes read so far.
pub fn pack_with_progress(path: &Path, mut progress: impl FnMut(u64)) -> Result<u64, Error> {
    let path = fs::canonicalize(path)?;
    let trace = Trace::open(&path)?;
    if trace.is_live() {
        return Err(Error::Live);
    } else if trace.is_packed() || trace.is_cut() {
        return Ok(trace.file_size());
    }
    let mut compressor = zstd::bulk::Compressor::new(LEVEL)?;
    compressor.set_parameter(CParameter::ChecksumFlag(true))?;
    let folder = path.parent().unwrap_or(&path);
    let temporary = tempfile::Builder::new().prefix(".cltap-").tempfile_in(folder)?;
    let mut output = BufWriter::new(temporary.as_file());

    let description = compressor.compress(&trace.description()?)?;
    let mut header = trace.header.clone();
    header[Field::Packed] = 1;
    header[Field::DescriptionBytes] = description.len() as u64;
    header[Field::FirstChunk] = (HEADER_BYTES + description.len()) as u64;
    output.write_all(&header.to_bytes())?;
    output.write_all(&description)?;

    let (mut offset, mut records) = (trace.header[Field::FirstChunk], Vec::new());
    while let Some(chunk) = trace.any_chunk_at(offset)? {
        records.clear();
        trace.read_records(&chunk, &mut records)?;
        let packed = compressor.compress(&records)?;
        let (stored, committed) = (packed.len() as u32, chunk.header.written);
        output.write_all(
            &ChunkHeader { stored, committed, closed: true, ..chunk.header }.to_bytes(),
        )?;
        output.write_all(&packed)?;
        offset = chunk.end();
        progress(offset);
    }
    header[Field::Length] = output.stream_position()?;
    drop(output);
    sys::write_at(temporary.as_file(), &header.to_bytes(), 0)?;
    // Another run may have taken the name meanwhile.
    if sys::identity(fs::metadata(&path)) == sys::identity(trace.file.metadata()) {
        temporary.persist(&path).map_err(|failure| failure.error)?;
    }
    Ok(header[Field::Length])
}
