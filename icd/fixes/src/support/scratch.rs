//! Host memory for copies. It is reused, because fresh pages cost more than the copy into them.

use std::sync::Mutex;

use cltap_api::cl::CL_OUT_OF_HOST_MEMORY;
use cltap_core::call::{PerProcess, lock};

const MAX_IDLE_BLOCKS: usize = 16;
const MAX_IDLE_BYTES: usize = 256 << 20;

/// As aligned as OpenCL's widest type.
#[repr(align(128))]
struct Line(#[allow(dead_code, reason = "reached through pointers")] [u8; 128]);

/// Oldest first. Only their capacity is used.
static IDLE: PerProcess<Mutex<Vec<Vec<Line>>>> = PerProcess::new();

/// Bytes of no particular value, which drivers and the program reach by address.
pub struct Scratch {
    block: Vec<Line>,
    address: u64,
}

impl Scratch {
    pub fn new(bytes: u64) -> Result<Scratch, i32> {
        let lines = bytes.div_ceil(size_of::<Line>() as u64);
        let lines = usize::try_from(lines).map_err(|_| CL_OUT_OF_HOST_MEMORY)?;
        let mut idle = lock(&IDLE);
        let fits =
            |block: &Vec<Line>| (lines..=lines.saturating_mul(2)).contains(&block.capacity());
        let mut block = match idle.iter().rposition(fits) {
            Some(position) => idle.remove(position),
            None => Vec::new(),
        };
        drop(idle);
        block.try_reserve_exact(lines).map_err(|_| CL_OUT_OF_HOST_MEMORY)?;
        Ok(Scratch { address: block.as_mut_ptr() as u64, block })
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut idle = lock(&IDLE);
        idle.push(std::mem::take(&mut self.block));
        while idle.len() > MAX_IDLE_BLOCKS
            || idle.iter().map(Vec::capacity).sum::<usize>() > MAX_IDLE_BYTES / size_of::<Line>()
        {
            idle.remove(0);
        }
    }
}
