//! Text that the program gave for one of its `cl_program`s and a workaround has changed. The
//! program's queries must still give its own.

use std::sync::Arc;

use cltap_api::arg;
use cltap_core::call::{Call, Object};
use cltap_core::state::objects::Tag;

pub struct OwnText {
    query: u32,
    /// With its terminator.
    text: Tag<Arc<[u8]>>,
}

impl OwnText {
    pub const fn for_query(query: u32) -> OwnText {
        OwnText { query, text: Tag::new() }
    }

    pub fn remember(&'static self, program: Object<'_>, text: &[u8]) {
        self.text.put(program, [text, b"\0"].concat().into());
    }

    pub fn forget(&'static self, program: Object<'_>) {
        self.text.take(program.handle());
    }

    /// Forwards a query about a program, and gives the program's own text if it asks for that.
    pub fn forward_query(&'static self, call: &mut Call<'_>) {
        if call.asks_for(self.query)
            && let Some(text) = self.text.get(call.get(arg::program))
        {
            // The driver still checks the other arguments.
            let changed_text = call.full_answer();
            if changed_text.is_some() {
                return call.answer_query(&text);
            }
        }
        call.forward();
    }
}
