//! Why a run recorded nothing.

use std::env;
use std::path::{Path, PathBuf};

use cltap_config::vendors;
use cltap_trace::Ending;

use super::Args;
use crate::attach::{Loader, Via};
use crate::library::LOADER_NAME;
use crate::sys;

fn on_path(program: &Path) -> PathBuf {
    let folders =
        env::var_os("PATH").filter(|_| program.components().count() == 1).unwrap_or_default();
    env::split_paths(&folders)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
        .unwrap_or(program.into())
}

pub fn why(args: &Args, ending: Ending) -> String {
    let (program, loader) = (Path::new(&args.command[0]), Loader::find());
    let setting = env::var_os("OCL_ICD_VENDORS").filter(|setting| !setting.is_empty());
    let drivers = vendors::registered(setting.as_deref(), vendors::SYSTEM_FOLDER.as_ref()).len()
        + vendors::added().len();
    let idle = match ending {
        Ending::Exited(0) => format!("{} made no OpenCL call", program.display()),
        _ => format!(
            "{} {} before any OpenCL call",
            program.display(),
            cltap_hazards::describe_ending(ending)
        ),
    };
    match (args.via, loader) {
        _ if sys::is_set_id(&on_path(program)) => {
            format!("{} is set-user-id, so it ignores cltap's variables", program.display())
        }
        (Via::Layer, Some(Loader { path, has_layers: false })) => {
            format!("the loader {} has no layer support; leave --via out", path.display())
        }
        (_, None) => format!("{idle}, and no OpenCL loader ({LOADER_NAME}) is installed"),
        (Via::Auto | Via::Layer | Via::Icd, _) if drivers == 0 => {
            let folder = setting.unwrap_or(vendors::SYSTEM_FOLDER.into());
            format!("no OpenCL driver is registered in {}", folder.display())
        }
        (Via::Preload, _) => format!(
            "{idle}, or it opens the loader with dlopen, which bypasses a preload; leave --via out"
        ),
        (Via::Dropin, _) => format!(
            "{idle}, or it finds its loader by path, which bypasses a drop-in; leave --via out"
        ),
        (Via::Layer, _) => format!(
            "{idle}, or no driver works, or it has its own loader without layers; leave --via out"
        ),
        (Via::Auto | Via::Icd, _) => format!(
            "{idle}, or no driver works, or it cleared its environment (as sudo does), or it links a driver directly \
             (try --via preload)"
        ),
    }
}
