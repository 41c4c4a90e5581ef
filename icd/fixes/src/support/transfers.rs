//! Reads and writes with no pitch, as links of a [`Chain`].

use std::ops::Range;

use cltap_api::{calls, nulls};
use cltap_core::call::address_of;

use super::Chain;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

#[derive(Clone, Copy)]
pub struct Pixels {
    pub origin: [usize; 3],
    pub region: [usize; 3],
}

impl Chain<'_> {
    /// # Safety
    /// The buffer must have these bytes, and `ptr` as many until the chain has ended.
    pub unsafe fn move_bytes(
        &mut self,
        direction: Direction,
        buffer: u64,
        bytes: Range<u64>,
        ptr: u64,
        blocks: bool,
    ) -> Result<u64, i32> {
        let offset = bytes.start;
        let size = bytes.end - bytes.start;
        let write = calls::clEnqueueWriteBuffer { buffer, offset, size, ptr, ..nulls() };
        let read = calls::clEnqueueReadBuffer { buffer, offset, size, ptr, ..nulls() };
        // SAFETY: the caller vouches for both ends.
        unsafe {
            match direction {
                Direction::ToDevice => {
                    self.enqueue(calls::clEnqueueWriteBuffer { blocking_write: blocks, ..write })
                }
                Direction::ToHost => {
                    self.enqueue(calls::clEnqueueReadBuffer { blocking_read: blocks, ..read })
                }
            }
        }
    }

    /// # Safety
    /// The image must have these pixels, and `ptr` as many, packed, until the chain has ended.
    pub unsafe fn move_pixels(
        &mut self,
        direction: Direction,
        image: u64,
        pixels: Pixels,
        ptr: u64,
        blocks: bool,
    ) -> Result<u64, i32> {
        let [origin, region] = [&pixels.origin, &pixels.region].map(address_of);
        let write = calls::clEnqueueWriteImage { image, origin, region, ptr, ..nulls() };
        let read = calls::clEnqueueReadImage { image, origin, region, ptr, ..nulls() };
        // SAFETY: the caller vouches for both ends, and the triples outlive the call.
        unsafe {
            match direction {
                Direction::ToDevice => {
                    self.enqueue(calls::clEnqueueWriteImage { blocking_write: blocks, ..write })
                }
                Direction::ToHost => {
                    self.enqueue(calls::clEnqueueReadImage { blocking_read: blocks, ..read })
                }
            }
        }
    }
}
