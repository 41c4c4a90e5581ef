//! What the driver answered when the library asked it about a call that it had refused.

use serde::{Deserialize, Serialize};

/// One query and its result. A query that the driver refused leaves none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub object: u64,
    /// The query's other argument, if it has one: a device, or the index of a kernel's argument.
    pub detail: u64,
    /// The `param_name`.
    pub query: u32,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Numbers(Vec<u64>),
    Text(String),
}
