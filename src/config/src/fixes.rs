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
