//! The memory that a call's pointers point to.

use super::layout::SLACK;

/// Room of this size serves one call after another.
const SMALL_WORDS: usize = 64;

#[derive(Default)]
pub struct Arena {
    /// Those from `used` on are kept from earlier calls.
    buffers: Vec<Vec<u64>>,
    used: usize,
}

impl Arena {
    /// Gives the address of zeros.
    #[inline]
    pub fn room(&mut self, bytes: usize) -> u64 {
        let words = (bytes + SLACK).div_ceil(8);
        let buffer = self.next(words);
        if words <= SMALL_WORDS {
            buffer[..words].fill(0);
        }
        buffer.as_mut_ptr() as u64
    }

    /// The copy lasts until [`Arena::clear`].
    #[inline]
    pub fn copy(&mut self, bytes: &[u8]) -> *mut u8 {
        let copy = self.next(bytes.len().div_ceil(8)).as_mut_ptr().cast::<u8>();
        // SAFETY: the buffer is long enough, and no other is borrowed.
        unsafe { copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        copy
    }

    /// A large one is new, and so holds zeros.
    #[inline(always)]
    fn next(&mut self, words: usize) -> &mut Vec<u64> {
        if self.used == self.buffers.len() {
            self.buffers.push(Vec::new());
        }
        let buffer = &mut self.buffers[self.used];
        self.used += 1;
        if words > SMALL_WORDS || buffer.is_empty() {
            *buffer = vec![0; words.max(SMALL_WORDS)];
        }
        buffer
    }

    /// Readies it for another call.
    #[inline]
    pub fn clear(&mut self) {
        let used = &mut self.buffers[..std::mem::take(&mut self.used)];
        for one in used.iter_mut().filter(|one| one.len() > SMALL_WORDS) {
            *one = Vec::new();
        }
    }

    /// The number of `width` bytes at `index` of the room at `address`; 0 if there is none.
    pub fn item(&self, address: u64, index: usize, width: usize) -> u64 {
        let buffer = self.buffers.iter().find(|buffer| buffer.as_ptr() as u64 == address);
        let word = buffer.and_then(|buffer| buffer.get(index * width / 8)).copied().unwrap_or(0);
        if width == 8 { word } else { word >> (index % 2 * 32) & 0xffff_ffff }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_holds_zeros_whatever_an_earlier_call_left() {
        let mut arena = Arena::default();
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let size = random.usize(..1200);
            match random.u8(..3) {
                0 => arena.clear(),
                1 => _ = arena.copy(&vec![0xff; size]),
                _ => {
                    let room = arena.room(size);
                    assert!((0..=size / 8).all(|index| arena.item(room, index, 8) == 0));
                }
            }
        }
    }
}
