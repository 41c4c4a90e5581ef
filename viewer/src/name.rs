//! An object's name, such as `mem#12`, as the page and the index hold it.

use std::fmt;

use cltap_api::Kind;
use cltap_model::ObjectId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[cfg_attr(test, derive(ts_rs::TS), ts(type = "string"))]
pub struct Name {
    pub kind: Kind,
    pub number: u64,
}

impl From<ObjectId> for Name {
    #[inline]
    fn from(id: ObjectId) -> Name {
        Name { kind: id.kind, number: id.number() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.kind.name(), self.number)
    }
}

impl From<Name> for String {
    fn from(name: Name) -> String {
        name.to_string()
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Name, String> {
        text.parse::<ObjectId>().map(Name::from)
    }
}
