//! Settings, read the same way by the command and by the library: a flag beats a `CLTAP_*`
//! variable, which beats `cltap.toml`.

mod file;
mod fixes;
pub mod launcher;
mod naming;
mod nearest;
mod settings;
pub mod vendors;

pub use fixes::{FIXES, Fix};
pub use naming::{beside, default_trace_path, expand};
pub use nearest::{Unknown, known};
pub use settings::{Error, KEYS, OnStall, Settings, TrapAt, variable};
