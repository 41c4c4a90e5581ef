//! Puts known bytes after the end of each buffer.

use cltap_api::cl::CL_MEM_READ_ONLY;
use cltap_api::{Function, arg, id};
use cltap_core::call::{Call, Hook};
use cltap_core::state::{Padded, Padding, Tail};

/// The bytes vary, and none is 0 or 255, so that no store of one value leaves them as they were.
pub static GUARD: [u8; 4096] = {
    let mut guard = [0; 4096];
    let mut index = 0;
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
    let room = MAX_CONSTANT.checked_sub(call.get(arg::size));
    let room = room.filter(|_| call.get(arg::flags) & CL_MEM_READ_ONLY != 0);
    room.unwrap_or(u64::MAX).min(GUARD.len() as u64)
}

/// The length of the guard of the buffer that this call has made.
pub fn length(call: &Call<'_>) -> u64 {
    if PADDING.asked_size(call.returned()).is_some() { length_for(call) } else { 0 }
}

impl Hook for Guards {
    type Kept = Option<Padded>;

    fn wants(&self, function: &Function) -> bool {
        makes_buffer(function) || Padding::could_show_in(function)
    }

    fn before(&self, call: &mut Call<'_>) -> Option<Padded> {
        if !makes_buffer(call.function()) {
            PADDING.refuses(call);
            return None;
        }
        let guard = Some(&GUARD[..length_for(call) as usize]).filter(|guard| !guard.is_empty())?;
        // SAFETY: it is kept until `finish` has undone the change.
        unsafe { Padding::pad(call, Tail::Filled(guard)) }.ok()
    }

    fn after(&self, call: &mut Call<'_>, padded: Option<Padded>) {
        match padded {
            Some(padded) => _ = PADDING.finish(call, padded),
            None => PADDING.hide(call),
        }
    }
}
