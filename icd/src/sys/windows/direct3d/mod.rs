//! The program's Direct3D objects: what they say of themselves, and copies of their content.
//!
//! The few methods that this needs are declared by their slots. A generated binding would make the
//! library import COM's own DLLs, and so load them into every traced process.

#[macro_use]
mod com;
mod adapter;
mod api;
mod formats;
mod heap;
mod resource;
mod rows;
mod surface;

pub use adapter::{DeviceKind, describe_device};
pub use com::Unknown;
pub use heap::is_allocated;
pub use resource::{Dimension, Resource, Version};
pub use rows::Way;
pub use surface::Surface9;
