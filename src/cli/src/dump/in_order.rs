//! Prints calls in order of entry, though their text is only known when they return.

use std::collections::VecDeque;
use std::io::{self, Write};

/// A call that is still open with this much waiting behind it is printed when it returns instead.
const MAX_WAITING: usize = 1 << 18;
const MAX_WAITING_BYTES: usize = 64 << 20;

#[derive(Default)]
struct Slot {
    call: Option<String>,
    /// Text that follows the call and belongs to none.
    aside: String,
}

pub struct InOrder<W> {
    output: W,
    /// The call of the first slot.
    next: u64,
    slots: VecDeque<Slot>,
    bytes: usize,
    passed_over: usize,
}

impl<W: Write> InOrder<W> {
    pub fn new(output: W, first: u64) -> InOrder<W> {
        InOrder { output, next: first, slots: VecDeque::new(), bytes: 0, passed_over: 0 }
    }

    pub fn next_to_print(&self) -> u64 {
        self.next
    }

    /// Whether a call before `next_to_print` is yet to be provided.
    pub fn awaits_any(&self) -> bool {
        self.passed_over > 0
    }

    /// Keeps a place for the next call, or for one that was open before the first.
    #[inline]
    pub fn expect(&mut self, seq: u64) -> io::Result<()> {
        if seq < self.next {
            self.passed_over += 1;
            return Ok(());
        }
        while self.slots.len() >= MAX_WAITING || self.bytes > MAX_WAITING_BYTES {
            self.passed_over += 1;
            self.print_from_first()?;
        }
        self.slots.push_back(Slot::default());
        Ok(())
    }

    #[inline]
    pub fn provide(&mut self, seq: u64, text: &str) -> io::Result<()> {
        if seq > self.next {
            self.slots[(seq - self.next) as usize].call = Some(text.into());
            self.bytes += text.len();
            return Ok(());
        }
        self.output.write_all(text.as_bytes())?;
        if seq == self.next {
            return self.print_from_first();
        }
        self.passed_over -= 1;
        Ok(())
    }

    pub fn aside(&mut self, text: &str) -> io::Result<()> {
        let Some(last) = self.slots.back_mut() else {
            return self.output.write_all(text.as_bytes());
        };
        last.aside.push_str(text);
        self.bytes += text.len();
        Ok(())
    }

    /// Gives up the first slot, and prints those behind it that are ready.
    #[inline]
    fn print_from_first(&mut self) -> io::Result<()> {
        while let Some(Slot { call, aside }) = self.slots.pop_front() {
            for text in [call.as_deref().unwrap_or(""), &aside] {
                self.bytes -= text.len();
                self.output.write_all(text.as_bytes())?;
            }
            self.next += 1;
            if self.slots.front().is_none_or(|slot| slot.call.is_none()) {
                break;
            }
        }
        Ok(())
    }

    pub fn into_inner(self) -> W {
        self.output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_in_order_of_entry_unless_a_call_stays_open_too_long() {
        let mut order = InOrder::new(Vec::new(), 1);
        for seq in 1..=3 {
            order.expect(seq).unwrap();
        }
        for (seq, text) in [(3, "c"), (1, "a"), (2, "b")] {
            order.provide(seq, text).unwrap();
        }
        order.expect(4).unwrap();
        for seq in 5..=MAX_WAITING as u64 + 5 {
            order.expect(seq).unwrap();
            order.provide(seq, if seq == 5 { "e" } else { "" }).unwrap();
        }
        assert!(order.awaits_any());
        order.provide(4, "d").unwrap();
        assert_eq!(order.into_inner(), b"abced");
    }
}
