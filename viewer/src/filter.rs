//! Which calls a list shows, and which segments cannot hold any of them.

use serde::Deserialize;
use wildmatch::WildMatch;

use crate::index::{Feature, Features};
use crate::name::Name;
use crate::row::Facts;

/// A call must pass every field that is given.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub thread: Option<u32>,
    /// Part of a name, in any case; `*` and `?` are wildcards.
    pub function: Option<String>,
    pub kernel: Option<String>,
    pub object: Option<Name>,
    /// The call takes this object's address or surface.
    pub follows: Option<Name>,
    pub errors: bool,
    /// Part of the call's line, in any case.
    pub text: Option<String>,
    /// By function id.
    #[serde(skip)]
    pub functions: Option<Vec<bool>>,
}

impl Filter {
    pub fn of_object(object: Name) -> Filter {
        Filter { object: Some(object), ..Filter::default() }
    }

    pub fn prepared(mut self, api: &cltap_api::Api) -> Filter {
        self.functions = self.function.as_ref().map(|part| {
            let pattern = WildMatch::new_case_insensitive(&format!("*{part}*"));
            api.functions.iter().map(|function| pattern.matches(&function.name)).collect()
        });
        if let Some(text) = &mut self.text {
            text.make_ascii_lowercase();
        }
        self
    }

    #[inline]
    pub fn admits(&self, facts: &Facts<'_>, text: impl FnOnce() -> String) -> bool {
        self.thread.is_none_or(|thread| thread == facts.thread)
            && self.functions.as_ref().is_none_or(|wanted| wanted[facts.function.id])
            && self.kernel.as_deref().is_none_or(|name| facts.kernel.as_deref() == Some(name))
            && self.object.is_none_or(|object| facts.objects.contains(&object))
            && self.follows.is_none_or(|object| facts.follows == Some(object))
            && (!self.errors || facts.wrong)
            && self.text.as_ref().is_none_or(|part| text().to_ascii_lowercase().contains(part))
    }

    pub fn may_admit_any(&self, features: &Features) -> bool {
        let has_function = |wanted: &Vec<bool>| {
            (0..wanted.len()).any(|id| wanted[id] && features.has(Feature::Function(id)))
        };
        self.thread.is_none_or(|thread| features.has(Feature::Thread(thread)))
            && self.kernel.as_ref().is_none_or(|name| features.has(Feature::Kernel(name)))
            && [self.object, self.follows].into_iter().flatten().all(|o| features.has_object(o))
            && (!self.errors || features.has(Feature::Wrong))
            && self.functions.as_ref().is_none_or(has_function)
    }
}
