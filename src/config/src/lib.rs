//! Settings, read the same way by the command and by the library: a flag beats a `CLTAP_*`
//! variable, which beats `cltap.toml`.

mod confine;
mod file;
mod fixes;
mod item;
pub mod launcher;
mod naming;
mod nearest;
pub mod patterns;
pub mod sections;
mod settings;
mod typos;
pub mod vendors;

pub use fixes::{CHANGE_CODE, FIXES, Fix};
pub use naming::{beside, default_trace_paths, escape, expand};
pub use nearest::{Unknown, known};
pub use settings::{Error, KEYS, OnStall, Settings, TrapAt, variable};
pub use vendors::LOADER_NAME;
