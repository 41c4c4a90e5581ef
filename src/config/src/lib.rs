//! Settings, read the same way by the command and by the library: a flag beats a `CLTAP_*`
//! variable, which beats `cltap.toml`.

mod clang;
mod confine;
mod file;
mod item;
pub mod launcher;
mod naming;
mod nearest;
pub mod patterns;
mod settings;
mod typos;
mod values;
pub mod vendors;
mod workaround;

pub use clang::lacks_clang;
pub use naming::{beside, default_trace_paths, escape, expand};
pub use nearest::{Unknown, known};
pub use settings::{Error, KEYS, OnStall, Settings, TrapAt, variable};
pub use values::{FilePath, Pattern, Size};
pub use vendors::LOADER_NAME;
pub use workaround::{Description, Section, SectionReader};
