//! `cltap install` and `cltap uninstall`.
//!
//! The library gets one value in the registry for each width, and no other value changes. The real
//! drivers stay registered: as an ICD, the library patches them and reports no platform.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use cltap_config::vendors::{LAYERS_KEY, VENDORS_KEY};
use serde::{Deserialize, Serialize};
use windows_registry::{Key, LOCAL_MACHINE};

use super::attach::{NARROW_LIBRARY, narrow_library};
use crate::{library, say};

const RECORD: &str = "cltap-installed.json";
/// Layers are loaded from the lowest number up, and the last one is the first to get a call.
const LAYER_PRIORITY: u32 = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the library [default: %ProgramFiles%\cltap\installed]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// What `install` registers the library as
    #[arg(long, value_enum, default_value = "icd")]
    via: Role,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Role {
    Icd,
    Layer,
}

impl Args {
    fn folder(&self) -> Result<PathBuf> {
        let standard = || Some(Path::new(&env::var_os("ProgramFiles")?).join(r"cltap\installed"));
        let folder = self
            .prefix
            .clone()
            .or_else(standard)
            .context("ProgramFiles is not set; give --prefix")?;
        Ok(std::path::absolute(folder)?)
    }
}

/// 32-bit programs see another part of the registry.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Width {
    Wide,
    Narrow,
}

impl Width {
    fn library(self, folder: &Path) -> PathBuf {
        folder.join(if self == Width::Wide { "cltap.dll" } else { NARROW_LIBRARY })
    }

    fn open(self, key: &str, create: bool) -> io::Result<Key> {
        let mut options = LOCAL_MACHINE.options();
        options.read().write();
        if self == Width::Wide {
            options.wow64_64()
        } else {
            options.wow64_32()
        };
        if create {
            options.create();
        }
        options.open(key).map_err(|error| io::Error::from_raw_os_error(error.code().0 & 0xFFFF))
    }

    fn unregister(self, folder: &Path) -> io::Result<()> {
        let name = self.library(folder).to_string_lossy().into_owned();
        for key in [VENDORS_KEY, LAYERS_KEY] {
            if let Some(key) =
                unless_missing(self.open(key, false))?.filter(|key| key.get_type(&name).is_ok())
            {
                key.remove_value(&name)?;
            }
        }
        Ok(())
    }
}

/// What was not there before. It is written first, so that a failed install can be undone too.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// How many of the folders down to the library's.
    folders: usize,
    /// Innermost first.
    keys: Vec<(Width, String)>,
}

impl Record {
    fn read(folder: &Path) -> Result<Option<Record>> {
        let parse = || {
            Ok(unless_missing(fs::read(folder.join(RECORD)))?
                .map(|text| serde_json::from_slice(&text))
                .transpose()?)
        };
        Result::<_>::with_context(parse(), || folder.join(RECORD).display().to_string())
    }
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    outcome
        .map(Some)
        .or_else(|e| if e.kind() == io::ErrorKind::NotFound { Ok(None) } else { Err(e) })
}

fn explain(error: io::Error, folder: &Path) -> anyhow::Error {
    let hint = "this needs an administrator, and no OpenCL program running; `cltap run` does not";
    anyhow::Error::new(error)
        .context(format!("cannot change the registry or {} ({hint})", folder.display()))
}

pub fn install(args: Args) -> Result<ExitCode> {
    let folder = args.folder()?;
    let (key, value) =
        if args.via == Role::Icd { (VENDORS_KEY, 0) } else { (LAYERS_KEY, LAYER_PRIORITY) };
    let narrow = narrow_library().map(|bytes| (Width::Narrow, bytes));
    let libraries: Vec<_> =
        [(Width::Wide, library::BYTES.to_vec())].into_iter().chain(narrow).collect();
    let known = Record::read(&folder)?;
    let mut paths = [Width::Wide, Width::Narrow].map(|width| width.library(&folder)).into_iter();
    if let Some(path) = paths.find(|path| known.is_none() && path.exists()) {
        bail!("{} exists and is not from `cltap install`; choose another --prefix", path.display());
    }
    let folders = folder.ancestors().take_while(|folder| !folder.exists()).count();
    let mut record = known.unwrap_or(Record { folders, keys: Vec::new() });
    let mut write = || {
        for (width, _) in &libraries {
            let keys = Path::new(key)
                .ancestors()
                .filter_map(Path::to_str)
                .filter(|key| key.contains('\\'));
            for key in keys {
                if unless_missing(width.open(key, false))?.is_none() {
                    record.keys.push((*width, key.into()));
                }
            }
        }
        record.keys.sort_by_key(|(_, key)| std::cmp::Reverse(key.len()));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(RECORD), serde_json::to_vec(&record)?)?;
        for (width, bytes) in &libraries {
            let path = width.library(&folder);
            // No program may load half a library.
            width.unregister(&folder)?;
            if !fs::read(&path).is_ok_and(|present| present == *bytes) {
                fs::write(&path, bytes)?;
            }
            width.open(key, true)?.set_u32(path.to_string_lossy(), value)?;
        }
        Ok(())
    };
    write().map_err(|error| explain(error, &folder))?;
    let widths = if libraries.len() == 1 { "64-bit" } else { "64-bit and 32-bit" };
    say(format_args!(
        r"registered in HKLM\{key}; until `cltap uninstall`, each {widths} OpenCL program writes a trace"
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn uninstall(args: Args) -> Result<ExitCode> {
    let folder = args.folder()?;
    let Some(record) = Record::read(&folder)? else {
        say(format_args!("not installed in {}; nothing to do", folder.display()));
        return Ok(ExitCode::SUCCESS);
    };
    let remove = || {
        let widths = [Width::Wide, Width::Narrow];
        widths.iter().try_for_each(|width| width.unregister(&folder))?;
        for (width, path) in &record.keys {
            // A key or a folder that has been put to use since stays.
            if let Some(key) = unless_missing(width.open(path, false))?
                && key.values()?.next().is_none()
                && key.keys()?.next().is_none()
                && let Some((parent, name)) = path.rsplit_once('\\')
            {
                width.open(parent, false)?.remove_tree(name)?;
            }
        }
        let files =
            widths.map(|width| width.library(&folder)).into_iter().chain([folder.join(RECORD)]);
        files.map(fs::remove_file).try_for_each(|removal| unless_missing(removal).map(drop))
    };
    remove().map_err(|error| explain(error, &folder))?;
    for folder in folder.ancestors().take(record.folders) {
        _ = fs::remove_dir(folder);
    }
    say(format_args!("removed from the registry and from {}", folder.display()));
    Ok(ExitCode::SUCCESS)
}
