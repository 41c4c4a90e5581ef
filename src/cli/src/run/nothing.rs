//! Why a run recorded nothing.

use std::path::Path;

use cltap_config::{LOADER_NAME, vendors};
use cltap_hazards::some_of;
use cltap_trace::Ending;

use super::Args;
use super::output::{Output, shorten};
use crate::attach::{Loader, Via};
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
        (Via::Auto | Via::Layer | Via::Icd, _) if drivers.is_empty() => {
            format!("no OpenCL driver is registered in {place}")
        }
        _ => format!("{idle}, or {obstacle}"),
    }
}
