//! Which calls `dump` shows.

use std::ops::RangeInclusive;

use cltap_api::{Api, Kind, Role};
use cltap_model::{Model, ObjectId};
use cltap_trace::Call;
use wildmatch::WildMatch;

/// A call must pass every kind of filter that is given, and one of each kind's values.
#[derive(clap::Args)]
pub struct Filter {
    /// Only functions that match, such as 'clEnqueue*'
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    function: Vec<String>,
    /// Only this thread's calls
    #[arg(long, value_name = "N", value_delimiter = ',')]
    thread: Vec<u32>,
    /// Only calls that make, take or launch a kernel with this object
    #[arg(long, value_name = "mem#12", value_delimiter = ',')]
    object: Vec<ObjectId>,
    /// Only calls A to B, both included; either may be left out
    #[arg(long, value_name = "A..B", value_parser = range)]
    range: Option<RangeInclusive<u64>>,
    /// Only calls that failed or never returned
    #[arg(long)]
    failed: bool,
    /// By function id.
    #[arg(skip)]
    matching: Vec<bool>,
}

fn range(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let number = |text: &str, open| match text.trim_start_matches('#') {
        "" => Ok(open),
        digits => digits.parse().map_err(|_| format!("{digits:?} is not a call's number")),
    };
    Some(number(first, 0)?..=number(last, u64::MAX)?)
        .filter(|range| !range.is_empty())
        .ok_or("it ends before it begins".into())
}

impl Filter {
    /// Works out the functions. A plain name that none has is taken for a typing mistake.
    pub fn for_api(mut self, api: &Api) -> anyhow::Result<Filter> {
        let names = || api.functions.iter().map(|function| function.name.as_str());
        for name in self.function.iter().filter(|pattern| !pattern.contains(['*', '?'])) {
            cltap_config::known("function", name, names())?;
        }
        let patterns: Vec<_> =
            self.function.iter().map(|pattern| WildMatch::new(pattern)).collect();
        self.matching = names()
            .map(|name| patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(name)))
            .collect();
        Ok(self)
    }

    pub fn is_empty(&self) -> bool {
        self.function.is_empty()
            && self.thread.is_empty()
            && self.object.is_empty()
            && self.range.is_none()
            && !self.failed
    }

    #[inline]
    pub fn ends_before(&self, seq: u64, model: &Model) -> bool {
        // Numbers that were kept need not rise.
        self.range.as_ref().is_some_and(|range| *range.end() < seq && !model.numbering.is_kept())
    }

    #[inline]
    pub fn admits(&self, call: &Call, model: &Model) -> bool {
        self.matching[call.function.id]
            && (self.thread.is_empty() || self.thread.contains(&call.thread))
            && self
                .range
                .as_ref()
                .is_none_or(|range| range.contains(&model.numbering.number(call.seq)))
            && !(self.failed && call.succeeded())
            && (self.object.is_empty() || self.touches_object(call, model))
    }

    fn touches_object(&self, call: &Call, model: &Model) -> bool {
        let Some(frame) = model.frame_of(call) else { return false };
        let launched = frame.first(Kind::Kernel).filter(|_| call.function.role == Role::Launch);
        let named = frame.all.iter().filter_map(|handle| handle.object);
        named
            .chain(model.objects.bound_to(launched))
            .any(|object| self.object.iter().any(|wanted| wanted.is_named(object)))
    }
}
