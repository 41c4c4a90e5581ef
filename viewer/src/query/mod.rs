//! The page's questions, one file for each panel's.

pub mod call;
pub mod calls;
pub mod data;
pub mod objects;
pub mod source;
pub mod state;
pub mod status;
pub mod timeline;
