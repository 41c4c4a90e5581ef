//! `cltap install` and `cltap uninstall`.
//!
//! The real drivers stay registered and untouched: the library patches them when a loader opens it.
//! So a driver can be upgraded meanwhile, and losing the library never loses OpenCL.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result, bail};

use crate::library::{self, ICD_FILE_NAME};
use crate::{say, sys};

/// Holds the library and the record of what `install` made. Loaders read only `.icd` files.
const OWN_FOLDER: &str = ".cltap";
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
        let holds_drivers = !cltap_config::vendors::registered(None, &prefix).is_empty();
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

pub fn install(args: Args) -> Result<ExitCode> {
    let vendors = args.vendors()?;
    let (own, registration) = (vendors.join(OWN_FOLDER), vendors.join(ICD_FILE_NAME));
    if registration.symlink_metadata().is_ok() && !own.join(RECORD).exists() {
        bail!(
            "{} exists and is not from `cltap install`; move it away first",
            registration.display()
        );
    }
    let write = || {
        let made = vendors.ancestors().take_while(|folder| !folder.exists()).count();
        sys::public_folder(&own)?;
        if !own.join(RECORD).exists() {
            fs::write(own.join(RECORD), made.to_string())?;
        }
        let library = own.join(library::FILE_NAME);
        sys::replace_public_file(&library, library::BYTES)?;
        sys::replace_public_file(&registration, &library::icd_file(&library))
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
    let own = vendors.join(OWN_FOLDER);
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
    gone(fs::remove_file(vendors.join(ICD_FILE_NAME)))
        .and_then(|()| fs::remove_dir_all(&own))
        .map_err(|error| explain(error, &vendors))?;
    // A folder that has been put to use since stays.
    vendors.ancestors().take(made).for_each(|folder| _ = fs::remove_dir(folder));
    say(format_args!("removed from {}", vendors.display()));
    Ok(ExitCode::SUCCESS)
}
