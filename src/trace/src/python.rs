//! Places in a Python program.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Python {}

impl Python {
    /// What `cltap strip` keeps of it.
    pub fn stripped(&self) -> Python {
        self.clone()
    }
}
