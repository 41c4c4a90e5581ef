//! Why a run recorded nothing, or found no device.

use std::path::Path;

use cltap_config::{LOADER_NAME, vendors};
use cltap_hazards::{Finding, Severity, some_of};
use cltap_trace::Ending;

use super::Args;
use super::finish::Finished;
use super::output::{Output, shorten};
use crate::attach::{Loader, Via};
use crate::doctor::{self, Troubles};
use crate::sys;

pub fn explain(args: &Args, ending: Ending, left_running: &[String], output: &Output) -> String {
    if left_running.is_empty() {
        return format!("nothing was recorded: {}", why(args, ending));
    }
    format!(
        "the program has left {} running, with no OpenCL call so far; later calls are recorded in or \
         beside {}, and `cltap check` gives their findings",
        some_of(left_running.iter()),
        shorten(output.template()).display()
    )
}

fn why(args: &Args, ending: Ending) -> String {
    let program = Path::new(&args.command[0]);
    let (drivers, place) = vendors::in_effect();
    let idle = match ending {
        Ending::Exited(0) => format!("{} made no OpenCL call", program.display()),
        _ => format!(
            "{} {} before any OpenCL call",
            program.display(),
            cltap_hazards::describe_ending(ending)
        ),
    };
    let (obstacle, is_certain) = sys::why_unreached(program, args.via);
    match (args.via, Loader::find()) {
        _ if is_certain => obstacle,
        (Via::Layer, Some(Loader { path, has_layers: false })) => {
            format!("the loader {} has no layer support; leave --via out", path.display())
        }
        (_, None) => format!("{idle}, and no OpenCL loader ({LOADER_NAME}) is installed"),
        (Via::Auto | Via::Layer | Via::Icd, _) if drivers.is_empty() => none_in(&place),
        // Only as an ICD does the library see a loader look for drivers in vain.
        (Via::Layer, _) if doctor::troubles().is_ok_and(|troubles| !troubles.any_works) => {
            why_no_platform()
        }
        _ => format!("{idle}, or {obstacle}"),
    }
}

/// For a run in which the loader found no platform.
pub fn no_platform() -> String {
    format!("nothing was recorded: {}", why_no_platform())
}

fn why_no_platform() -> String {
    let (drivers, place) = vendors::in_effect();
    match doctor::troubles() {
        _ if drivers.is_empty() => none_in(&place),
        Ok(Troubles { lines, any_works: false }) => {
            format!("no OpenCL driver works here\n  {}", lines.join("\n  "))
        }
        _ => {
            "the program found no platform, though a driver loads outside it; its own libraries or \
              its environment are in the way, and CLTAP_LOG=debug shows how"
                .into()
        }
    }
}

/// If a process has given up for want of a platform or a device: the drivers that do not work.
pub fn broken_drivers(traces: &[Finished]) -> Vec<String> {
    const LOOK_FOR_DEVICES: [&str; 3] =
        ["clGetPlatformIDs", "clGetDeviceIDs", "clCreateContextFromType"];
    let is_such = |finding: &Finding| {
        let function = finding.evidence.first().map(|evidence| evidence.function);
        (finding.id, finding.severity) == ("call-failed", Severity::Warning)
            && function.is_some_and(|function| LOOK_FOR_DEVICES.contains(&function))
    };
    let mut reports = traces.iter().filter_map(|trace| trace.report.as_ref().ok());
    if !reports.any(|report| report.findings.iter().any(is_such)) {
        return Vec::new();
    }
    match vendors::in_effect() {
        (drivers, place) if drivers.is_empty() => vec![none_in(&place)],
        _ => doctor::troubles().map(|troubles| troubles.lines).unwrap_or_default(),
    }
}

fn none_in(place: &str) -> String {
    format!("no OpenCL driver is registered in {place}")
}
