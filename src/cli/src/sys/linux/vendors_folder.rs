//! The folder that `OCL_ICD_VENDORS` is pointed at. It is in the cache, because a process that
//! outlives its run needs it to find any driver.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use cltap_config::launcher;
use cltap_config::vendors::{self, ICD_FILE_NAME};
use cltap_trace::private;

use super::attach::icd_file;
use super::for_32_bit;
use crate::library::Unpacked;

/// A folder that registers the library, and remembers the user's `setting` of the variable.
pub fn standing_for(setting: Option<&OsStr>, unpacked: &Unpacked) -> io::Result<PathBuf> {
    let drivers = vendors::registered(setting, &vendors::default_folder());
    let libraries: Vec<_> = drivers.into_iter().map(|driver| driver.library).collect();
    let mut hasher = DefaultHasher::new();
    (setting, &libraries).hash(&mut hasher);
    let folder = unpacked.folder.join(format!("vendors-{:x}", hasher.finish()));
    let is_there = || folder.join(ICD_FILE_NAME).exists();
    if !is_there() {
        let scratch = private::temporary_folder_in(&unpacked.folder)?;
        let draft = scratch.path().join("draft");
        private::folders(&draft)?;
        fs::write(draft.join(ICD_FILE_NAME), icd_file(&unpacked.library()))?;
        if let Some(setting) = setting {
            fs::write(draft.join(launcher::VENDORS), setting.as_encoded_bytes())?;
        }
        for (name, content) in for_32_bit::files(&libraries, &folder) {
            fs::write(draft.join(name), content)?;
        }
        // Another run may be quicker.
        fs::rename(draft, &folder).or_else(|error| if is_there() { Ok(()) } else { Err(error) })?;
    }
    // The CUDA toolkit's loader needs the slash.
    Ok(folder.join(""))
}

/// The link that [`hand_down_variables`] made, which goes when this is dropped.
pub struct HandedDown(PathBuf);

impl Drop for HandedDown {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

/// Lets the library find cltap's variables behind a wrapper that keeps only `OCL_ICD_VENDORS`.
/// They are stored in the launcher's `folder`.
pub fn hand_down_variables(command: &Command, folder: &Path) -> Option<HandedDown> {
    let given = || {
        command.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
    };
    let (_, ours) = given().find(|(name, _)| name == "OCL_ICD_VENDORS")?;
    for (name, value) in std::env::vars_os().chain(given()) {
        if name.as_encoded_bytes().starts_with(b"CLTAP_") {
            fs::write(folder.join(name), value.as_encoded_bytes()).ok()?;
        }
    }
    let link = vendors::link_to_run(ours.as_ref(), std::process::id());
    // A run that was killed may have had this process id.
    _ = fs::remove_file(&link);
    symlink(folder, &link).ok().map(|()| HandedDown(link))
}
