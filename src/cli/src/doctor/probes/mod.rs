//! The driver bugs that the doctor looks for.

mod gl;
mod lookups;
mod pitches;
mod threads;

use self::pitches::Route;
use super::child::{Children, Failure, Task};
use super::report::{DriverReport, ProbeReport, Verdict};
use super::session::{Outcome, Session, Wanted};
use crate::parallel;

type Found = Outcome<(Verdict, String)>;

struct Probe {
    name: &'static str,
    hazard: &'static str,
    fixes: &'static [&'static str],
    run: fn(Session) -> Found,
}

const fn pitch(name: &'static str, run: fn(Session) -> Found) -> Probe {
    Probe { name, hazard: "pitch-mismatch", fixes: &["pitch-safe-copy"], run }
}

const fn wait(name: &'static str, run: fn(Session) -> Found) -> Probe {
    Probe { name, hazard: "wait-returned-early", fixes: &["stall-timeout"], run }
}

const fn release(
    name: &'static str,
    fixes: &'static [&'static str],
    run: fn(Session) -> Found,
) -> Probe {
    Probe { name, hazard: "cross-thread-release", fixes, run }
}

const PROBES: &[Probe] = &[
    pitch("image-create", |session| pitches::sweep(session, Route::Create)),
    pitch("image-use-host", |session| pitches::sweep(session, Route::UseHost)),
    pitch("image-write", |session| pitches::sweep(session, Route::Write)),
    pitch("image-read", |session| pitches::sweep(session, Route::Read)),
    pitch("image-map", |session| pitches::sweep(session, Route::Map)),
    pitch("rect-write", |session| pitches::sweep(session, Route::RectWrite)),
    pitch("rect-read", |session| pitches::sweep(session, Route::RectRead)),
    Probe {
        name: "unadvertised-pointers",
        hazard: "extension-not-advertised",
        fixes: &["hide-unadvertised"],
        run: lookups::unadvertised,
    },
    wait("finish-waits", |session| threads::wait(session, threads::Wait::Finish)),
    wait("event-waits", |session| threads::wait(session, threads::Wait::Event)),
    release("thread-release", &[], threads::release),
    release("gl-thread-release", &["owner-thread-release"], gl::release_on_another_thread),
    Probe {
        name: "gl-acquire",
        hazard: "acquire-never-completes",
        fixes: &["interop-copy", "stall-timeout"],
        run: gl::acquire,
    },
    Probe {
        name: "gl-round-trip",
        hazard: "interop-device-mismatch",
        fixes: &["interop-copy", "device-filter"],
        run: gl::round_trip,
    },
];

/// In the child.
pub fn run_one(probe: usize, device: &Wanted) -> Found {
    (PROBES.get(probe).ok_or("there is no such probe")?.run)(Session::on(device)?)
}

pub fn run_all(children: &Children, driver: &mut DriverReport) {
    let variables = crate::sys::isolate(children.folder.path(), &driver.exact_library);
    let mut seen = Vec::new();
    for platform in &mut driver.platforms {
        for device in &mut platform.devices {
            let names = (platform.name.clone(), device.name.clone());
            let among_alike = seen.iter().filter(|&seen| *seen == names).count();
            seen.push(names.clone());
            let wanted = Wanted { platform: names.0, device: names.1, among_alike };
            device.probes = parallel::map((0..PROBES.len()).collect(), |index| {
                let variables =
                    variables.as_ref().map_err(|error| Failure::Said(error.to_string()));
                let task = Task::Probe(index, wanted.clone());
                PROBES[index]
                    .report(variables.and_then(|variables| children.run(task, variables.clone())))
            });
        }
    }
}

impl Probe {
    fn report(&self, outcome: Result<(Verdict, String), Failure>) -> ProbeReport {
        let (result, detail) = outcome.unwrap_or_else(|failure| match failure {
            // To these a crash is the bug itself; to the others it is another one.
            Failure::Died(_) if self.hazard == "cross-thread-release" => {
                (Verdict::Bug, format!("the probe {failure}"))
            }
            Failure::Said(words) => (Verdict::Failed, words),
            _ => (Verdict::Failed, format!("the probe {failure}")),
        });
        let is_bug = result == Verdict::Bug;
        ProbeReport {
            probe: self.name,
            result,
            detail,
            hazard: is_bug.then_some(self.hazard),
            fixes: if is_bug { self.fixes } else { &[] },
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn probes_name_real_hazards_and_workarounds() {
        for probe in super::PROBES {
            assert!(cltap_hazards::HAZARDS.iter().any(|hazard| hazard.id == probe.hazard));
            let exists = |name: &&str| cltap_fixes::FIXES.iter().any(|fix| fix.name == *name);
            assert!(probe.fixes.iter().all(exists), "{}", probe.name);
        }
    }
}
