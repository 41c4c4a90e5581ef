//! Kinds of value in `cltap.toml` that are more than a plain string or number.

use std::ops::Deref;
use std::path::PathBuf;

use bytesize::ByteSize;
use serde::Deserialize;

use crate::typos;

/// Text to look for, which would match everything or nothing if it were empty.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(String);

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Pattern, Self::Error> {
        if text.trim().is_empty() { Err("the text is empty") } else { Ok(Pattern(text)) }
    }
}

impl Deref for Pattern {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A path as it is written.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct FilePath(pub PathBuf);

impl TryFrom<String> for FilePath {
    type Error = String;

    fn try_from(path: String) -> Result<FilePath, String> {
        // In "C:\temp\new", TOML sees a tab and a line break.
        if path.contains(char::is_control) {
            return Err(format!("this path has a control character; {}", typos::BACKSLASH));
        }
        Ok(FilePath(path.into()))
    }
}

/// A number of bytes, with a unit or without.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "AsFlag")]
pub struct Size(pub u64);

impl TryFrom<AsFlag> for Size {
    type Error = &'static str;

    fn try_from(text: AsFlag) -> Result<Size, Self::Error> {
        let size: ByteSize = text.0.parse().map_err(|_| "expected a size such as \"1MiB\"")?;
        Ok(Size(size.0))
    }
}

/// A value of any type, as a flag or a variable would give it. `Item` knows it by its name.
#[derive(Deserialize)]
struct AsFlag(String);
