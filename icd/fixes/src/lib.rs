//! Workarounds, one file or folder each, named as `--fix` names them.
//!
//! The command links this crate too, for their descriptions, so it must export no C symbol.

mod build_options;
mod defer_release;
mod device_filter;
mod finish_after_enqueue;
mod flush_after_enqueue;
mod guard_handles;
mod hide_unadvertised;
mod in_order_queues;
mod interop_copy;
mod local_size;
mod override_info;
mod owner_thread_release;
mod pad_buffers;
mod pitch_safe_copy;
mod replace_source;
mod safe_exit;
mod serialize_calls;
mod snapshot_writes;
mod stall_timeout;
mod support;
#[cfg(test)]
mod tests;
mod zero_init;

use std::ffi::OsString;
use std::sync::LazyLock;

use cltap_api::Kind;
use cltap_config::{Description, Settings};
use cltap_core::call::Link;
use cltap_core::state::Need;
pub use device_filter::filter_platforms;
pub use interop_copy::provides;

/// All that there is to say about a workaround.
struct Fix {
    description: Description,
    /// What it relies on the core to keep track of. With events counted, it gets [`support::Disguises`].
    needs: &'static [Need],
    /// Runs once in each process that has it switched on.
    start: fn(&Settings) -> Link,
}

/// Outermost first: a workaround's own calls pass through those after it.
static IN_HOOK_ORDER: &[Fix] = &[
    // No other may meet a dead handle, or make a call after the driver's teardown.
    guard_handles::FIX,
    safe_exit::FIX,
    // A release that is made late, on any thread, must still find its owner.
    defer_release::FIX,
    owner_thread_release::FIX,
    // What the program may see has the last word over what others offer.
    device_filter::FIX,
    hide_unadvertised::FIX,
    override_info::FIX,
    replace_source::FIX,
    build_options::FIX,
    local_size::FIX,
    pad_buffers::FIX,
    zero_init::FIX,
    snapshot_writes::FIX,
    // Workarounds that make commands of their own belong here, above those that time commands.
    interop_copy::FIX,
    in_order_queues::FIX,
    stall_timeout::FIX,
    // A transfer that is given up on must have been staged before this takes its memory.
    pitch_safe_copy::FIX,
    finish_after_enqueue::FIX,
    flush_after_enqueue::FIX,
    serialize_calls::FIX,
];

/// Every workaround, by name.
pub static FIXES: LazyLock<Vec<&Description>> = LazyLock::new(descriptions);

fn descriptions() -> Vec<&'static Description> {
    let mut descriptions: Vec<_> = IN_HOOK_ORDER.iter().map(|fix| &fix.description).collect();
    descriptions.sort_by_key(|description| description.name);
    descriptions
}

/// [`Settings::load`] with every workaround.
pub fn load_settings(flags: &[(&str, OsString)]) -> Result<Settings, cltap_config::Error> {
    // Not `FIXES`, whose lock another thread may have held when this process was forked.
    Settings::load(flags, &descriptions())
}

/// The settings, if they switch this workaround on. It is for calls inside a loader's start, where
/// the process's trace, and with it the process's own settings, must not begin.
fn early_settings(fix: &str) -> Option<Settings> {
    load_settings(&[]).ok().filter(|settings| settings.fixes.contains(&fix))
}

/// The hooks of the workarounds that are switched on, outermost first, and what they need.
pub fn links(settings: &Settings) -> (Vec<Link>, Vec<Need>) {
    settings.notices().for_each(support::say_once);
    support::name_unmatched_at_exit(settings);
    let mut links = Vec::new();
    let mut needs = Vec::new();
    for fix in IN_HOOK_ORDER.iter().filter(|fix| settings.fixes.contains(&fix.description.name)) {
        if settings.lacks_section(&fix.description) {
            let name = fix.description.name;
            support::say_once(format!(
                "{name} does nothing without a [{name}] section in cltap.toml"
            ));
        } else {
            links.push((fix.start)(settings));
            needs.extend(fix.needs);
        }
    }
    // A workaround has events counted so that the last event of its `Chain` can be disguised.
    if needs.contains(&Need::Counts(Kind::Event)) {
        links.insert(0, Link::hook(support::Disguises));
    }
    (links, needs)
}
