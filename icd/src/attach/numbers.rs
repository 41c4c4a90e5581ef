//! A replay that is recorded tells the library which of its capture's calls it makes next.

use cltap_trace::Note;

use super::hooks::current_thread;

/// See [`Note::Numbered`].
#[unsafe(no_mangle)]
extern "C" fn cltap_number_next_call(number: u64, last: u64) {
    if let Some(thread) = current_thread() {
        thread.note(&Note::Numbered { number, last });
    }
}
