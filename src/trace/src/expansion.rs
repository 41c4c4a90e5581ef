//! The limit that keeps a small file from costing a reader much: its records and its checkpoint
//! may only be so much larger than the file. Writers pad a trace that compresses better than that.

use std::io::{self, Read, Seek, Write};

use crate::Error;
use crate::layout::{ChunkHeader, DATA_THREAD, MAX_CHUNK_BYTES};

const RATIO: u64 = 32;
const ALLOWANCE: u64 = 4 << 20;

pub fn check(expanded: u64, file_size: u64) -> Result<(), Error> {
    match shortfall(expanded, file_size) {
        0 => Ok(()),
        _ => Err(Error::Limit("expansion (4 MiB and 32 times the file's size)")),
    }
}

fn shortfall(expanded: u64, file_size: u64) -> u64 {
    (expanded.saturating_sub(ALLOWANCE) / RATIO).saturating_sub(file_size)
}

/// Ends a packed trace with as many empty data chunks as it needs to be within the limit.
pub fn pad(output: &mut (impl Write + Seek), expanded: u64) -> io::Result<()> {
    while let missing @ 1.. = shortfall(expanded, output.stream_position()?) {
        let stored = missing.min(MAX_CHUNK_BYTES as u64) as u32;
        let header =
            ChunkHeader { thread: DATA_THREAD, stored, closed: true, ..Default::default() };
        output.write_all(&header.to_bytes())?;
        io::copy(&mut io::repeat(0).take(stored.into()), output)?;
    }
    Ok(())
}

/// Captured data has a limit of its own, on what a command writes out of it.
const DATA_RATIO: u64 = 4096;
const DATA_ALLOWANCE: u64 = 2 << 30;

pub fn check_data(taken_out: u64, file_size: u64) -> Result<(), Error> {
    match taken_out.saturating_sub(DATA_ALLOWANCE) / DATA_RATIO <= file_size {
        true => Ok(()),
        false => Err(Error::Limit("captured data (2 GiB and 4,096 times the file's size)")),
    }
}

/// How many bytes that do not compress keep a capture that refers to this much within that limit,
/// even for a command that goes through it twice.
pub fn data_padding(referred_to: u64) -> u64 {
    referred_to.saturating_sub(DATA_ALLOWANCE / 4) / (DATA_RATIO / 2)
}
