//! What a rule remembers of the calls that the library's later notes may refer to.

use std::collections::BTreeMap;

/// The library follows fewer than this at a time, so older ones never come up again.
const KEPT: usize = 4096;

pub struct Tickets<T>(BTreeMap<u64, T>);

impl<T> Default for Tickets<T> {
    fn default() -> Self {
        Tickets(BTreeMap::new())
    }
}

impl<T> Tickets<T> {
    pub fn insert(&mut self, ticket: u64, value: T) {
        if self.0.len() == KEPT {
            self.0.pop_first();
        }
        self.0.insert(ticket, value);
    }

    pub fn get(&self, ticket: u64) -> Option<&T> {
        self.0.get(&ticket)
    }

    pub fn take(&mut self, ticket: u64) -> Option<T> {
        self.0.remove(&ticket)
    }
}
