//! Workarounds, one file or folder each, named as `--fix` names them. Each begins with its
//! explanation for users, which `cltap explain` prints and the docs repeat.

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
pub mod support;
mod zero_init;

use cltap_config::Settings;
pub use interop_copy::provides;
pub use serialize_calls::Turn;

use self::device_filter::DeviceFilter;
use self::support::Need;
use crate::driver::Alive;
use crate::hook::{Hook, Link};

type Make = fn(&Settings) -> Link;

/// Outermost first: a workaround's own calls pass through those after it.
const ALL: &[(&str, Make)] = &[
    // No other may meet a dead handle, or make a call after the driver's teardown.
    ("guard-handles", |_| hook(guard_handles::GuardHandles::default())),
    ("safe-exit", |_| hook(safe_exit::SafeExit)),
    // A release that is made late, on any thread, must still find its owner.
    ("defer-release", |_| hook(defer_release::DeferRelease::default())),
    ("owner-thread-release", |_| hook(owner_thread_release::OwnerThreadRelease)),
    // What the program may see has the last word over what others offer.
    ("device-filter", |s| hook(DeviceFilter(s.sections.device_filter.clone()))),
    ("hide-unadvertised", |_| hook(hide_unadvertised::HideUnadvertised::default())),
    ("override-info", |s| hook(override_info::OverrideInfo(s.sections.override_info.clone()))),
    ("replace-source", |s| hook(replace_source::ReplaceSource::new(&s.sections.replace_source))),
    ("build-options", |s| hook(build_options::BuildOptions::new(&s.sections.build_options))),
    ("local-size", |s| hook(local_size::LocalSize::new(&s.sections.local_size))),
    ("pad-buffers", |s| hook(pad_buffers::PadBuffers { bytes: s.sections.padding })),
    ("zero-init", |_| hook(zero_init::ZeroInit)),
    ("snapshot-writes", |_| hook(snapshot_writes::SnapshotWrites)),
    // Workarounds that make commands of their own belong here, above those that time commands.
    ("interop-copy", |_| hook(interop_copy::InteropCopy::default())),
    ("in-order-queues", |_| hook(in_order_queues::InOrderQueues)),
    ("stall-timeout", |s| hook(stall_timeout::StallTimeout::new(s.stall))),
    // A transfer that is given up on must have been staged before this takes its memory.
    ("pitch-safe-copy", |_| hook(pitch_safe_copy::PitchSafeCopy::default())),
    ("finish-after-enqueue", |_| hook(finish_after_enqueue::FinishAfterEnqueue::default())),
    ("flush-after-enqueue", |_| Link::Watch(&flush_after_enqueue::FlushAfterEnqueue)),
    ("serialize-calls", |s| hook(serialize_calls::SerializeCalls::new(s))),
];

fn hook(fix: impl Hook + 'static) -> Link {
    Link::Hook(Box::leak(Box::new(fix)))
}

/// The parts of `support` that a workaround relies on.
fn needs(fix: &str) -> &'static [Need] {
    use Need::*;
    match fix {
        "interop-copy" => &[Holding, Gates, Callbacks, Disguises],
        "pitch-safe-copy" => &[Holding, Gates, HostWrites, Callbacks, Disguises],
        "guard-handles" | "zero-init" => &[Callbacks],
        "safe-exit" | "in-order-queues" => &[Holding, Gates],
        "defer-release" => &[Holding],
        "snapshot-writes" => &[Holding, HostWrites],
        "stall-timeout" => &[Holding, Gates, HostWrites],
        "finish-after-enqueue" | "serialize-calls" => &[Holding, Gates, Callbacks],
        _ => &[],
    }
}

/// The hook, if any, that must come before the observers' too.
pub fn outermost(settings: &Settings) -> Option<Link> {
    let needed = settings.fixes.iter().any(|fix| needs(fix).contains(&Need::Disguises));
    needed.then(|| hook(support::Disguises::default()))
}

/// The hooks of the workarounds that are switched on.
pub fn links(settings: &Settings, recording: bool) -> Vec<Link> {
    settings.notices().for_each(support::say_once);
    support::name_unmatched_at_exit(settings);
    let mut on: Vec<_> = ALL.iter().filter(|fix| settings.fixes.contains(&fix.0)).collect();
    for (name, _) in on.extract_if(.., |fix| settings.sections.lacks(fix.0)) {
        support::say_once(format!("{name} does nothing without a [{name}] section in cltap.toml"));
    }
    let mut needs: Vec<_> = on.iter().flat_map(|fix| needs(fix.0)).copied().collect();
    if settings.capture && recording {
        needs.extend([Need::Holding, Need::Callbacks]);
    }
    needs.extend((settings.verify && recording).then_some(Need::Holding));
    support::around(on.iter().map(|fix| fix.1(settings)).collect(), &needs, recording)
}

/// Applies `device-filter`, if it is on, to platforms that a loader is about to learn of.
pub fn filter_platforms(platforms: &mut Vec<Alive>) {
    // The process's own settings come with its trace, which is not to begin inside a loader's start.
    let settings = Settings::load(&[]).ok().filter(|s| s.fixes.contains(&"device-filter"));
    if let Some(settings) = settings.filter(|_| !crate::attach::stays_out()) {
        *platforms = DeviceFilter(settings.sections.device_filter).platforms(platforms.clone());
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_documented_workaround_is_implemented() {
        let mut names: Vec<_> = super::ALL.iter().map(|fix| fix.0).collect();
        names.sort_unstable();
        assert_eq!(names, cltap_config::FIXES.iter().map(|fix| fix.name).collect::<Vec<_>>());
    }
}
