//! The variables that put the library in a program's way.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cltap_config::launcher;
use cltap_config::vendors::ICD_FILE_NAME;

use crate::library::{LOADER_NAME, Unpacked};
use crate::sys;

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
pub enum Via {
    /// As a layer and an ICD at once, and preloaded too if the loader has no layers
    #[default]
    Auto,
    /// As a layer of the OpenCL loader
    Layer,
    /// As an ICD in front of the real drivers
    Icd,
    /// By LD_PRELOAD, for programs that link the loader
    Preload,
    /// In place of libOpenCL.so.1, for programs that link it or open it by name
    Dropin,
}

/// The loader that a program gets by name.
pub struct Loader {
    pub path: PathBuf,
    pub has_layers: bool,
}

impl Loader {
    pub fn find() -> Option<Loader> {
        // Under another run's drop-in, the name leads to cltap.
        let path = env::var_os(launcher::LOADER)
            .map(PathBuf::from)
            .or_else(|| sys::locate_library(LOADER_NAME))?;
        let has_layers =
            memchr::memmem::find(&std::fs::read(&path).ok()?, b"OPENCL_LAYERS\0").is_some();
        Some(Loader { path, has_layers })
    }
}

/// The user's list with `ours` in front, or at the end.
fn extended(variable: &str, ours: impl AsRef<OsStr>, in_front: bool) -> (String, OsString) {
    let (ours, theirs) = (ours.as_ref(), env::var_os(variable).filter(|list| !list.is_empty()));
    let list = match theirs.as_deref() {
        Some(theirs) if env::split_paths(theirs).any(|entry| entry == Path::new(ours)) => {
            theirs.into()
        }
        Some(theirs) => {
            if in_front { [ours, theirs] } else { [theirs, ours] }.join(OsStr::new(":"))
        }
        None => ours.into(),
    };
    (variable.into(), list)
}

pub fn variables(via: Via) -> Result<Vec<(String, OsString)>> {
    let unpacked = Unpacked::get()?;
    let library = unpacked.library();
    let loader = matches!(via, Via::Auto | Via::Dropin).then(Loader::find).flatten();
    let mut variables = vec![(launcher::LIBRARY.into(), library.clone().into())];
    if matches!(via, Via::Auto | Via::Layer) {
        // ocl-icd cuts this list to its first entry in the environment that children inherit.
        variables.push(extended("OPENCL_LAYERS", &library, true));
    }
    if matches!(via, Via::Auto | Via::Icd) {
        let is_ours = |setting: &OsString| {
            Path::new(setting).with_file_name("dropin").join(LOADER_NAME).exists()
                && Path::new(setting).join(ICD_FILE_NAME).exists()
        };
        let theirs = env::var_os("OCL_ICD_VENDORS").filter(|setting| !is_ours(setting));
        variables.extend(theirs.map(|setting| (launcher::VENDORS.into(), setting)));
        variables.push(("OCL_ICD_VENDORS".into(), unpacked.vendors().into()));
    }
    // An ICD never sees the calls that the loader answers, or crashes in, itself.
    if via == Via::Preload
        || (via == Via::Auto && loader.as_ref().is_some_and(|loader| !loader.has_layers))
    {
        variables.push(extended("LD_PRELOAD", &library, false));
        // A program built with AddressSanitizer would refuse to start behind a preload.
        variables.push(extended("ASAN_OPTIONS", "verify_asan_link_order=0", true));
    }
    if via == Via::Dropin {
        variables.push(extended("LD_LIBRARY_PATH", unpacked.drop_in(), true));
        variables.extend(loader.map(|loader| (launcher::LOADER.into(), loader.path.into())));
    }
    Ok(variables)
}
