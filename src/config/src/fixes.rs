//! The workarounds that the library has.

pub struct Fix {
    pub name: &'static str,
    /// One sentence.
    pub summary: &'static str,
    /// Markdown.
    pub explanation: &'static str,
}

/// By name.
pub static FIXES: &[Fix] = include!(concat!(env!("OUT_DIR"), "/fixes.rs"));

/// These put code from `cltap.toml` into the program, so a file that merely lies in the working
/// folder cannot switch them on.
pub const CHANGE_CODE: &[&str] = &["build-options", "replace-source"];
