//! A call as lists show it, and as filters see it.

use std::borrow::Cow;

use cltap_api::{Function, Kind, Role};
use cltap_model::Frame;
use cltap_model::show::{Style, argument_text, call_text};
use cltap_trace::Call;
use serde::Serialize;
use smallvec::SmallVec;

use crate::name::Name;
use crate::walk::{Walker, kernel_name};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Row {
    pub seq: u64,
    pub thread: u32,
    pub function: &'static str,
    /// The whole call, with its result.
    pub text: String,
    pub start: u64,
    pub end: Option<u64>,
    pub failed: bool,
    pub repeat: u32,
    pub by_cltap: bool,
    /// The program's count after a retain or a release.
    pub references: Option<u32>,
    /// What a kernel's argument is set to.
    #[serde(skip)]
    pub value: Option<String>,
}

#[derive(Clone)]
pub struct Facts<'a> {
    pub thread: u32,
    pub function: &'static Function,
    /// It failed, or has not returned.
    pub wrong: bool,
    pub kernel: Option<Cow<'a, str>>,
    /// What it makes, takes, or launches a kernel with.
    pub objects: SmallVec<[Name; 8]>,
    pub follows: Option<Name>,
}

impl Facts<'_> {
    pub fn into_owned(self) -> Facts<'static> {
        let Facts { thread, function, wrong, kernel, objects, follows } = self;
        let kernel = kernel.map(|name| name.into_owned().into());
        Facts { thread, function, wrong, kernel, objects, follows }
    }
}

/// These take the call that the last step ended, or an open one.
impl Walker {
    #[inline]
    pub fn frame(&self, call: &Call) -> &Frame {
        let model = &self.world.model;
        match model.frame() {
            current if current.seq == call.seq => current,
            current => model.frame_of(call).unwrap_or(current),
        }
    }

    pub fn text(&self, call: &Call) -> String {
        let mut text = String::with_capacity(128);
        call_text(&mut text, &self.world.model, self.reader.trace(), call, Style::Brief);
        text
    }

    fn value(&self, call: &Call) -> String {
        let mut text = String::new();
        let last = call.function.params.len().saturating_sub(1);
        match call.arg("arg_size").number().filter(|_| call.at(last).is_null()) {
            Some(size) => text = format!("NULL, {size} bytes"),
            None => argument_text(&mut text, &self.world.model, self.reader.trace(), call, last),
        }
        text
    }

    pub fn row(&self, call: &Call) -> Row {
        let counts = matches!(call.function.role, Role::Retain | Role::Release);
        let counted = self.frame(call).object(0).filter(|_| counts);
        let counted = counted.and_then(|id| self.world.model.objects.get(id));
        Row {
            seq: call.seq,
            thread: call.thread,
            function: &call.function.name,
            text: self.text(call),
            start: call.start,
            end: call.end,
            failed: call.failed(),
            repeat: call.repeat,
            by_cltap: call.by_cltap(),
            references: counted.filter(|o| o.created.is_some()).map(|object| object.references),
            value: (call.function.role == Role::SetArg).then(|| self.value(call)),
        }
    }

    #[inline]
    pub fn facts(&self, call: &Call) -> Facts<'_> {
        let model = &self.world.model;
        let frame = self.frame(call);
        let kernel = frame.first(Kind::Kernel);
        let mut objects = SmallVec::new();
        for id in frame.all.iter().filter_map(|handle| handle.object) {
            objects.push(id.into());
        }
        let launched = kernel.filter(|_| call.function.role == Role::Launch);
        for id in model.objects.bound_to(launched) {
            objects.push(id.into());
        }
        Facts {
            thread: call.thread,
            function: call.function,
            wrong: !call.succeeded(),
            kernel: kernel_name(model, kernel).map(|name| Cow::Borrowed(&**name)),
            objects,
            follows: match call.end {
                Some(_) => self.effects.follows,
                None => self.world.usage.earlier_wrapper(call),
            },
        }
    }
}
