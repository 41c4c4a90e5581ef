//! What a workaround tells the user and the trace.

use std::collections::BTreeSet;
use std::sync::Mutex;

use cltap_core::call::{Call, PerProcess, lock};
use cltap_trace::Note;

/// Notes in the trace what a workaround did with this call, where its own calls do not show it.
pub fn did(call: &Call<'_>, fix: &str, what: impl ToString) {
    if call.process().sink.is_some() {
        call.note(&Note::Workaround { fix: fix.into(), applied: true, text: what.to_string() });
    }
}

/// Notes that a workaround leaves this call alone, and says so once for each reason. So `reason`
/// must hold nothing that differs from call to call.
pub fn cannot_apply(call: &Call<'_>, fix: &'static str, reason: &str) {
    say_once(format!("{fix} cannot apply to {}: {reason}", call.function().name));
    call.note(&Note::Workaround { fix: fix.into(), applied: false, text: reason.into() });
}

pub fn say_once(line: String) {
    static SAID: PerProcess<Mutex<BTreeSet<String>>> = PerProcess::new();
    let is_new = lock(&SAID).insert(line.clone());
    if is_new {
        tracing::warn!("cltap: {line}");
    }
}
