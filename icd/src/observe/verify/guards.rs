//! Puts known bytes after the end of each buffer.

use cltap_api::cl::CL_MEM_READ_ONLY;
use cltap_api::{Function, id};

use crate::fixes::support::{Padding, Tail};
use crate::hook::{Call, Hook};

/// The bytes vary, and none is 0 or 255, so that no store of one value leaves them as they were.
pub static GUARD: [u8; 4096] = {
    let (mut guard, mut index) = ([0; 4096], 0);
    while index < guard.len() {
        guard[index] = (0x40 + index * 37 % 0x7f) as u8;
        index += 1;
    }
    guard
};
/// Many devices refuse a larger buffer as a `constant` argument.
const MAX_CONSTANT: u64 = 64 << 10;

static PADDING: Padding = Padding::new();

pub struct Guards;

pub fn makes_buffer(function: &Function) -> bool {
    [id::clCreateBuffer, id::clCreateBufferWithProperties].contains(&function.id)
}

fn length_for(call: &Call<'_>) -> u64 {
    let room = MAX_CONSTANT.checked_sub(call.get("size"));
    let room = room.filter(|_| call.get("flags") & CL_MEM_READ_ONLY != 0);
    room.unwrap_or(u64::MAX).min(GUARD.len() as u64)
}

/// The length of the guard of the buffer that this call has made.
pub fn length(call: &Call<'_>) -> u64 {
    if PADDING.is_padded(call.returned) { length_for(call) } else { 0 }
}

impl Hook for Guards {
    fn wants(&self, function: &Function) -> bool {
        makes_buffer(function) || Padding::could_show_in(function)
    }

    fn around(&self, call: &mut Call<'_>) {
        match makes_buffer(call.function).then(|| length_for(call) as usize) {
            Some(0) => call.forward(),
            Some(length) => {
                _ = PADDING.allocate(call, Tail::Filled(&GUARD[..length]), Call::forward)
            }
            None => PADDING.forward_hidden(call),
        }
    }
}
