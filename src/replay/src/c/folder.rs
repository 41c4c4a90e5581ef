//! The folder that a program is written to.

use std::path::Path;

use cltap_trace::{Content, Data};
use rustc_hash::FxHashMap;

use crate::error::cannot;
use crate::staged::Staged;
use crate::{Result, files};

/// A folder that has this file holds an earlier export.
pub const MARK: &str = "support.h";

pub struct Folder {
    pub staged: Staged,
    pub data: Data,
    /// By digest and size.
    names: FxHashMap<(u64, u64), String>,
}

impl Folder {
    pub fn create(path: &Path, data: Data) -> Result<Folder> {
        let staged = Staged::create(path)?;
        let is_free =
            staged.is_empty() || path.join("report.txt").exists() && path.join(MARK).exists();
        if !is_free {
            return cannot(format!(
                "{} exists, and is neither empty nor an export",
                path.display()
            ));
        }
        Ok(Folder { staged, data, names: FxHashMap::default() })
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.staged.add(name, |path| files::write_all(path, &[bytes]))
    }

    pub fn copy(&self, name: &str, content: &Content) -> Result<()> {
        self.staged.add(name, |path| files::write_content(path, &self.data, content))
    }

    /// The file that holds `content`, which is named for the first call that has it.
    pub fn file(&mut self, content: &Content, call_number: u64, role: &str) -> Result<String> {
        let key = (content.digest, content.size());
        if !self.names.contains_key(&key) {
            let name = format!("data/{}_{role}_{call_number}.bin", self.names.len() + 1);
            self.copy(&name, content)?;
            self.names.insert(key, name);
        }
        Ok(self.names[&key].clone())
    }
}
