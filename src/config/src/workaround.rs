//! What the settings need to know of a workaround. The workarounds themselves are in `icd/fixes`.

use std::any::Any;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::Pattern;
use crate::item::{Fault, Item};

pub struct Description {
    /// As `--fix` takes it. Its section of `cltap.toml` has the same name.
    pub name: &'static str,
    /// One sentence.
    pub summary: &'static str,
    /// Markdown: when it helps, and where it stops.
    pub explanation: &'static str,
    /// It puts code from `cltap.toml` into the program, so a file that merely lies in the working
    /// folder cannot switch it on.
    pub changes_code: bool,
    pub section: Option<SectionReader>,
}

/// One table of a workaround's section in `cltap.toml`.
pub trait Section: DeserializeOwned + Clone + Send + Sync + 'static {
    /// The section may have several tables, each headed `[[name]]`.
    const REPEATS: bool;
    /// The workaround does nothing without one.
    const IS_REQUIRED: bool;

    /// Checks the rules that span several keys.
    fn check(&self) -> Result<(), &'static str> {
        Ok(())
    }

    /// Each of its patterns, with the words that complete "matched no".
    fn patterns(&self) -> Vec<(&Pattern, &'static str)> {
        Vec::new()
    }
}

/// Reads a [`Section`] for code that does not know its type.
pub struct SectionReader {
    repeats: bool,
    pub(crate) is_required: bool,
    read_table: fn(&'static str, Item<'_>) -> Result<Table, Fault>,
}

/// A [`Section`] that has been read.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub fix: &'static str,
    pub patterns: Vec<(String, &'static str)>,
    pub values: Arc<dyn Any + Send + Sync>,
}

impl SectionReader {
    pub const fn of<T: Section>() -> SectionReader {
        SectionReader {
            repeats: T::REPEATS,
            is_required: T::IS_REQUIRED,
            read_table: read_table::<T>,
        }
    }

    pub(crate) fn read(&self, fix: &'static str, section: Item<'_>) -> Result<Vec<Table>, Fault> {
        let tables = if self.repeats { section.list() } else { vec![section] };
        tables.into_iter().map(|table| (self.read_table)(fix, table)).collect()
    }
}

fn read_table<T: Section>(fix: &'static str, table: Item<'_>) -> Result<Table, Fault> {
    let values: T = table.read()?;
    values.check().map_err(|cause| table.fault(cause))?;
    let patterns = values.patterns().into_iter();
    let patterns = patterns.map(|(pattern, what)| (pattern.to_string(), what)).collect();
    Ok(Table { fix, patterns, values: Arc::new(values) })
}
