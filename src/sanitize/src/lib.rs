//! Rewrites a kernel into its *twin*: the same code with a check at every access to memory.
//!
//! [`preprocess`] expands a source as its driver would, [`Unit::parse`] has clang parse it, and
//! [`Twin::of`] writes the twin's source. The library builds and launches that, and
//! [`Twin::read_report`] turns what comes back into faults. Nothing here calls a driver.
//! `docs/architecture.md` has the design.

#![forbid(unsafe_code)]

mod analysis;
mod report;
mod source;
mod syntax;
mod twin;

pub use report::{Launch, REPORT_BYTES};
pub use source::{Clang, Device, Macros, Source, Text, definitions_in, first_error, preprocess};
pub use syntax::Unit;
pub use twin::{Added, Cells, MAX_ITEMS, NO_CELL, Parameter, Twin, TwinSource, Variant};

/// Syntax trees are walked by recursion, on any thread of the program's. Pages that stay unused
/// cost nothing.
fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    const SIZE: usize = if cfg!(target_pointer_width = "64") { 512 << 20 } else { 64 << 20 };
    stacker::grow(SIZE, work)
}
