//! Numbers, addresses and bytes, as records hold them.

use crate::layout::RecentWords;

/// Writes into a chunk. What does not fit is only counted, so the caller learns how much room the
/// record needs, and can write it again into a new chunk.
pub struct Encoder<'a> {
    pub buffer: &'a mut [u8],
    pub position: usize,
    /// `None` writes addresses in full, so that equal calls give equal bytes.
    pub recent: Option<&'a mut RecentWords>,
}

/// Moves the branch that calls it out of the common path's way.
#[cold]
#[inline(always)]
pub fn rarely() {}

impl Encoder<'_> {
    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) {
        let end = self.position + bytes.len();
        match self.buffer.get_mut(self.position..end) {
            Some(room) => room.copy_from_slice(bytes),
            None => rarely(),
        }
        self.position = end;
    }

    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        match self.buffer.get_mut(self.position) {
            Some(room) => *room = byte,
            None => rarely(),
        }
        self.position += 1;
    }

    /// LEB128.
    #[inline(always)]
    pub fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.byte(number as u8 | 0x80);
            number >>= 7;
        }
        self.byte(number as u8);
    }

    #[inline(always)]
    pub fn word(&mut self, word: u64) {
        let slot = RecentWords::slot(word);
        let mark = match &mut self.recent {
            Some(recent) if recent.0[slot] == word => return self.byte(slot as u8),
            Some(recent) => {
                recent.0[slot] = word;
                RecentWords::REMEMBER
            }
            None => RecentWords::LITERAL,
        };
        self.byte(mark);
        self.raw(&word.to_le_bytes());
    }

    /// Runs `write` on a copy, so that code which is not inlined never takes this encoder's
    /// address and the common path keeps it in registers.
    #[inline(always)]
    pub fn out_of_line(&mut self, write: impl FnOnce(&mut Encoder<'_>)) {
        let recent = self.recent.as_deref_mut();
        let mut copy = Encoder { buffer: self.buffer, position: self.position, recent };
        write(&mut copy);
        self.position = copy.position;
    }
}
