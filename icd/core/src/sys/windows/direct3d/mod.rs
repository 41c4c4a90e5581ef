//! The program's Direct3D objects: what they say of themselves, and copies of their content.
//!
//! Whatever the library imports is loaded into every traced process. So only methods of the
//! `windows` crate are called here, never its free functions, which would import their DLLs.

mod adapter;
mod com;
mod formats;
mod heap;
mod object;
mod resource;
mod rows;
mod surface;

pub use adapter::{DeviceKind, describe_device};
pub use com::Unknown;
pub use heap::is_allocated;
pub use object::{Dimension, Version};
pub use resource::Resource;
pub use surface::Surface9;
