//! Finds the files that a source includes, as a compiler would, but without regard to `#if`.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

const MAX_FILES: usize = 4096;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The name in an `#include`.
pub type Include = String;

/// Paths are relative to the deepest folder that holds them all, which keeps the user's own out.
#[derive(Debug, Default, PartialEq)]
pub struct Found {
    pub folders: Vec<String>,
    pub files: Vec<(String, Vec<u8>)>,
}

pub fn includes(source: &[u8]) -> Vec<Include> {
    let name = |line: &[u8]| {
        let rest = line.trim_ascii_start().strip_prefix(b"#")?.trim_ascii_start();
        let (open, rest) = rest.strip_prefix(b"include")?.trim_ascii_start().split_first()?;
        let close = [(b'"', b'"'), (b'<', b'>')].into_iter().find(|pair| pair.0 == *open)?.1;
        String::from_utf8(rest[..memchr::memchr(close, rest)?].into()).ok()
    };
    let mentions = memchr::memmem::find(source, b"include").is_some();
    source.split(|&byte| byte == b'\n').take_while(|_| mentions).filter_map(name).collect()
}

pub fn find(includes: Vec<Include>, options: &str) -> Found {
    let Some(here) = (!includes.is_empty()).then(env::current_dir).and_then(Result::ok) else {
        return Found::default();
    };
    let mut words = shlex::split(&with_slashes(options)).unwrap_or_default().into_iter();
    let mut folders = Vec::new();
    while let Some(word) = words.next() {
        let folder = match word.strip_prefix("-I") {
            Some("") => words.next(),
            joined => joined.map(Into::into),
        };
        folders.extend(folder.map(|folder| resolve(&here, &folder)));
    }
    folders.push(here);
    search(includes, &folders)
}

fn search(includes: Vec<Include>, folders: &[PathBuf]) -> Found {
    let (mut files, mut used) = (BTreeMap::new(), vec![false; folders.len()]);
    let mut wanted: Vec<(Option<PathBuf>, Include)> =
        includes.into_iter().map(|name| (None, name)).collect();
    while let Some((beside, name)) = wanted.pop().filter(|_| files.len() < MAX_FILES) {
        let is_header = |path: &Path| {
            fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)
        };
        let listed = folders.iter().enumerate().map(|(index, folder)| (Some(index), folder));
        let places = beside.iter().map(|folder| (None, folder)).chain(listed);
        let mut paths = places.map(|(index, folder)| (index, resolve(folder, &name)));
        let Some((index, path)) = paths.find(|(_, path)| is_header(path)) else { continue };
        index.into_iter().for_each(|index| used[index] = true);
        if !files.contains_key(&path)
            && let Ok(bytes) = fs::read(&path)
        {
            let folder = path.parent().map(Path::to_owned);
            wanted.extend(self::includes(&bytes).into_iter().map(|name| (folder.clone(), name)));
            files.insert(path, bytes);
        }
    }
    let folders: Vec<_> = folders.iter().zip(used).filter(|pair| pair.1).map(|p| p.0).collect();
    let holds_all = |root: &&Path| {
        folders.iter().copied().chain(files.keys()).all(|path| path.starts_with(root))
    };
    let root = folders.first().and_then(|first| first.ancestors().find(holds_all));
    let relative = |path: &Path| {
        with_slashes(&path.strip_prefix(root.unwrap_or(path)).unwrap_or(path).to_string_lossy())
    };
    Found {
        folders: folders.iter().map(|folder| relative(folder)).collect(),
        files: files.iter().map(|(path, bytes)| (relative(path), bytes.clone())).collect(),
    }
}

/// Windows' separator would be an escape in options, and part of a name in a replay elsewhere.
fn with_slashes(text: &str) -> String {
    text.replace(std::path::MAIN_SEPARATOR, "/")
}

/// Without `.` and `..`, since the copies lie in a tree with no links.
fn resolve(folder: &Path, name: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for component in folder.join(name).components() {
        match component {
            Component::ParentDir => _ = path.pop(),
            other => path.push(other),
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_forms_and_nothing_else() {
        let source =
            b" # include \"a/b.h\"\n#include<c.h>\n// include \"d.h\"\n#include MACRO\n#include \"";
        assert_eq!(includes(source), ["a/b.h", "c.h"]);
    }
}
