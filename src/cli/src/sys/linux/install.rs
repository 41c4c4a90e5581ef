//! `cltap install` and `cltap uninstall`.
//!
//! The real drivers' files are renamed in place, and the library reports their platforms. An ICD
//! beside them that reported none would be simpler, but ocl-icd then frees its record of another
//! driver, and a program that looks up a vendor's function crashes.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use cltap_config::vendors::{self, HIDDEN_LIST, ICD_FILE_NAME, INSTALL_FOLDER};

use super::attach::{LIBRARY_NAME, icd_file};
use super::files::{public_folder, replace_public_file};
use super::for_32_bit;
use crate::{library, say};

/// How many of the folders down to the vendors folder were not there before.
const RECORD: &str = "folders-made";

#[derive(clap::Args)]
pub struct Args {
    /// Use DIR/etc/OpenCL/vendors, or DIR itself if it holds .icd files
    #[arg(long, value_name = "DIR", default_value = "/")]
    prefix: PathBuf,
}

impl Args {
    fn vendors(&self) -> Result<PathBuf> {
        let prefix = std::path::absolute(&self.prefix)?;
        let holds_drivers =
            !vendors::registered(None, &prefix).is_empty() || prefix.join(INSTALL_FOLDER).exists();
        Ok(if holds_drivers { prefix } else { prefix.join("etc/OpenCL/vendors") })
    }
}

fn explain(error: io::Error, vendors: &Path) -> anyhow::Error {
    let hint = if error.kind() == io::ErrorKind::PermissionDenied {
        " (use sudo, or `cltap run --via icd`)"
    } else {
        ""
    };
    anyhow::Error::new(error).context(format!("cannot change {}{hint}", vendors.display()))
}

fn remove_files_for_32_bit(folder: &Path) -> io::Result<()> {
    let files = folder.read_dir()?.flatten().map(|entry| entry.path());
    files.filter(|file| vendors::is_for_32_bit(file)).try_for_each(fs::remove_file)
}

pub fn install(args: Args) -> Result<ExitCode> {
    let vendors = args.vendors()?;
    let own = vendors.join(INSTALL_FOLDER);
    let registration = vendors.join(ICD_FILE_NAME);
    if registration.symlink_metadata().is_ok() && !own.join(RECORD).exists() {
        bail!(
            "{} exists and is not from `cltap install`; move it away first",
            registration.display()
        );
    }
    let write = || {
        let made = vendors.ancestors().take_while(|folder| !folder.exists()).count();
        public_folder(&own)?;
        if !own.join(RECORD).exists() {
            fs::write(own.join(RECORD), made.to_string())?;
        }
        let library = own.join(LIBRARY_NAME);
        replace_public_file(&library, library::BYTES)?;
        // At every step the drivers are within reach, one way or the other, and can be restored.
        let visible =
            vendors::registered(None, &vendors).into_iter().filter(|driver| !driver.behind_cltap);
        let visible: Vec<_> =
            visible.filter_map(|driver| driver.file).filter(|file| *file != registration).collect();
        let mut hidden = vendors::hidden_in(&vendors).unwrap_or_default();
        hidden.retain(|file| !visible.contains(file));
        let names = hidden
            .iter()
            .chain(&visible)
            .map(|file| file.file_name().and_then(|name| name.to_str()));
        let list: Option<String> = names.map(|name| Some(format!("{}\n", name?))).collect();
        let list = list.ok_or_else(|| io::Error::other("an .icd file's name is not UTF-8"))?;
        replace_public_file(&own.join(HIDDEN_LIST), list.as_bytes())?;
        replace_public_file(&registration, &icd_file(&library))?;
        visible.iter().try_for_each(|file| fs::rename(file, vendors::hidden_name(file)))?;
        let behind = vendors::registered(None, &vendors).into_iter().map(|driver| driver.library);
        let files = for_32_bit::files(&behind.collect::<Vec<_>>(), &vendors);
        remove_files_for_32_bit(&vendors)?;
        files
            .iter()
            .try_for_each(|(name, content)| replace_public_file(&vendors.join(name), content))
    };
    write().map_err(|error| explain(error, &vendors))?;
    say(format_args!(
        "registered in {}; until `cltap uninstall`, each OpenCL program that uses that folder writes a trace",
        vendors.display()
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn uninstall(args: Args) -> Result<ExitCode> {
    let vendors = args.vendors()?;
    let own = vendors.join(INSTALL_FOLDER);
    if !own.join(RECORD).exists() {
        say(format_args!("not installed in {}; nothing to do", vendors.display()));
        return Ok(ExitCode::SUCCESS);
    }
    let record = || own.join(RECORD).display().to_string();
    let made: usize =
        fs::read_to_string(own.join(RECORD)).with_context(record)?.parse().with_context(record)?;
    let gone = |removal: io::Result<()>| {
        removal.or_else(|e| if e.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(e) })
    };
    // Where an upgrade has brought a file back, that one is the newer.
    let restore = |file: &PathBuf| match file.symlink_metadata() {
        Ok(_) => gone(fs::remove_file(vendors::hidden_name(file))),
        Err(_) => gone(fs::rename(vendors::hidden_name(file), file)),
    };
    (vendors::hidden_in(&vendors).unwrap_or_default().iter().try_for_each(restore))
        .and_then(|()| gone(fs::remove_file(vendors.join(ICD_FILE_NAME))))
        .and_then(|()| remove_files_for_32_bit(&vendors))
        .and_then(|()| fs::remove_dir_all(&own))
        .map_err(|error| explain(error, &vendors))?;
    // A folder that has been put to use since stays.
    for folder in vendors.ancestors().take(made) {
        _ = fs::remove_dir(folder);
    }
    say(format_args!("removed from {}", vendors.display()));
    Ok(ExitCode::SUCCESS)
}
