//! The variables that put the library in a program's way.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cltap_config::launcher;

use crate::library::Unpacked;
use crate::sys;

pub type Variables = Vec<(String, OsString)>;

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
pub enum Via {
    /// Several ways at once, so that the program's loader does not matter
    #[default]
    Auto,
    /// As a layer of the OpenCL loader
    Layer,
    /// As an ICD in front of the real drivers
    Icd,
    /// Loaded ahead of the loader, for programs that link it
    Preload,
    /// In place of the loader, for programs that link it or open it by name; on Windows, as preload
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
        let path = env::var_os(launcher::LOADER).map(PathBuf::from).or_else(sys::locate_loader)?;
        let has_layers =
            memchr::memmem::find(&std::fs::read(&path).ok()?, b"OPENCL_LAYERS\0").is_some();
        Some(Loader { path, has_layers })
    }
}

/// The user's list with those of `ours` that it lacks in front, or at the end.
pub fn extended(variable: &str, ours: &[impl AsRef<OsStr>], in_front: bool) -> (String, OsString) {
    let theirs = env::var_os(variable).filter(|list| !list.is_empty());
    let is_new = |ours: &&OsStr| {
        !theirs.iter().flat_map(env::split_paths).any(|entry| entry == Path::new(ours))
    };
    let mut list: Vec<_> = ours.iter().map(AsRef::as_ref).filter(is_new).collect();
    let place = if in_front { list.len() } else { 0 };
    list.splice(place..place, theirs.as_deref());
    (variable.into(), list.join(OsStr::new(if cfg!(windows) { ";" } else { ":" })))
}

/// A program that is to get them must be started by [`sys::spawn`].
pub fn variables(via: Via) -> Result<Variables> {
    let unpacked = Unpacked::get()?;
    let named = (launcher::LIBRARY.into(), unpacked.library().into());
    Ok([named].into_iter().chain(sys::attach(via, &unpacked)?).collect())
}
