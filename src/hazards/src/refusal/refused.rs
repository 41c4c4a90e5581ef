//! A refused call, with what the trace knows of its objects and its devices.

use std::fmt;

use cltap_api::cl::CL_DEVICE_AVAILABLE;
use cltap_api::{Group, Kind, names};
use cltap_model::build_log::SHOWN_ERRORS;
use cltap_model::show::{printable, push_flags};
use cltap_model::{Mem, Object, ObjectId};
use cltap_trace::answers::{Answer, BuildError, Question, Value};
use cltap_trace::{Arg, Call};

use crate::context::View;
use crate::plural;

/// What the library has noted during a call.
#[derive(Default)]
pub struct Noted {
    pub answers: Vec<Answer>,
    /// Of the first device that has any.
    pub build_errors: Vec<BuildError>,
    pub build_log: String,
}

impl Noted {
    pub fn take_answers(&mut self, answers: &[Answer]) {
        /// Those of a kernel with a thousand arguments, in a context of 64 devices.
        const MAX_ANSWERS: usize = 4096;
        self.answers = answers.iter().take(MAX_ANSWERS).cloned().collect();
    }

    pub fn take_log(&mut self, log: &str) {
        const MAX_CHARACTERS: usize = 1 << 20;
        if self.build_errors.is_empty() {
            self.build_log = log.chars().take(MAX_CHARACTERS).collect();
        }
    }

    pub fn take_errors(&mut self, errors: &[BuildError]) {
        if self.build_errors.is_empty() {
            self.build_errors = errors.iter().take(SHOWN_ERRORS).cloned().collect();
        }
    }
}

pub struct Refused<'a> {
    pub view: View<'a>,
    pub call: &'a Call,
    pub noted: &'a Noted,
}

impl<'a> Refused<'a> {
    pub fn name(&self) -> &'a str {
        &self.call.function.name
    }

    pub fn has(&self, param: &str) -> bool {
        self.call.function.param(param).is_some()
    }

    pub fn arg(&self, param: &str) -> Arg<'a> {
        self.call.arg(param)
    }

    pub fn number(&self, param: &str) -> Option<u64> {
        self.arg(param).number()
    }

    /// An array of numbers. `None` for null.
    pub fn list(&self, param: &str) -> Option<Vec<u64>> {
        let arg = Some(self.arg(param)).filter(|arg| arg.is_list())?;
        arg.items().map(Arg::number).collect()
    }

    pub fn get(&self, id: ObjectId) -> Option<&'a Object> {
        self.view.model.objects.get(id)
    }

    /// The first object that a parameter names.
    pub fn object(&self, param: &str) -> Option<&'a Object> {
        self.object_at(self.call.function.param(param)?)
    }

    pub fn object_at(&self, param: usize) -> Option<&'a Object> {
        self.get(self.view.model.frame().object(param)?)
    }

    pub fn mem(&self, param: &str) -> Option<(ObjectId, &'a Mem)> {
        let object = self.object(param)?;
        Some((object.id, object.mem()?))
    }

    /// There may be very many, so looking counts.
    pub fn all_objects(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        let reader = self.view.reader;
        self.view.model.objects.iter().inspect(move |_| reader.spend(1))
    }

    /// Whether the program has passed null for an output. A failed call's record does not show that.
    pub fn lacks_output(&self, param: &str) -> Option<bool> {
        let position = self.call.function.param(param)? as u64;
        Some(self.numbers_of(0, Question::NullOutputs)?.contains(&position))
    }

    pub fn answer(&self, object: u64, question: Question) -> Option<&'a Value> {
        let is_it = |answer: &&Answer| answer.object == object && answer.question == question;
        self.noted.answers.iter().find(is_it).map(|answer| &answer.value)
    }

    pub fn numbers_of(&self, object: u64, question: Question) -> Option<&'a [u64]> {
        match self.answer(object, question)? {
            Value::Numbers(numbers) => Some(numbers),
            Value::Text(_) => None,
        }
    }

    pub fn number_of(&self, object: u64, question: Question) -> Option<u64> {
        self.numbers_of(object, question)?.first().copied()
    }

    /// Safe to print.
    pub fn text_of(&self, object: u64, question: Question) -> Option<String> {
        match self.answer(object, question)? {
            Value::Text(text) => Some(printable(text)),
            Value::Numbers(_) => None,
        }
    }

    /// Those of the call's queue, or else of its first object. None if the library could not ask.
    pub fn devices(&self) -> Vec<Device<'_>> {
        const MAX_DEVICES: usize = 64;
        let is_first = |answer: &&Answer| answer.question == Question::Info(CL_DEVICE_AVAILABLE);
        let answers = self.noted.answers.iter().filter(is_first).take(MAX_DEVICES);
        answers.map(|answer| Device { handle: answer.object, refused: self }).collect()
    }

    /// The queue's device, or the first.
    pub fn device(&self) -> Option<Device<'_>> {
        self.devices().first().copied()
    }

    /// The highest value of a limit among the devices, and whose it is. A context refuses only what
    /// none of its devices can do.
    pub fn highest(&self, limit: u32) -> Option<(u64, Device<'_>)> {
        let all: Option<Vec<_>> = self
            .devices()
            .into_iter()
            .map(|device| Some((device.number(limit)?, device)))
            .collect();
        all?.into_iter().rev().max_by_key(|entry| entry.0)
    }

    /// A line for each device that `text` mentions, with its name.
    pub fn devices_named_in(&self, text: &str) -> Vec<String> {
        let model = self.view.model;
        let words: Vec<_> = text.split([' ', '\'', ',', ';', ':']).collect();
        let line = |(&handle, device): (_, &cltap_trace::note::Device)| {
            let id = model.objects.find(Kind::Device, handle)?.to_string();
            words.contains(&id.as_str()).then(|| format!("{id} is {}", device.name))
        };
        model.program.devices.iter().filter_map(line).collect()
    }
}

/// Prints as `device#1`.
#[derive(Clone, Copy)]
pub struct Device<'a> {
    pub handle: u64,
    refused: &'a Refused<'a>,
}

impl<'a> Device<'a> {
    pub fn number(self, name: u32) -> Option<u64> {
        self.refused.number_of(self.handle, Question::Info(name))
    }

    pub fn numbers(self, name: u32) -> Option<&'a [u64]> {
        self.refused.numbers_of(self.handle, Question::Info(name))
    }

    /// What a kernel or a program has on this device.
    pub fn numbers_for(self, object: &Object, name: u32) -> Option<&'a [u64]> {
        self.refused
            .numbers_of(object.address, Question::InfoOnDevice { name, device: self.handle })
    }

    pub fn number_for(self, object: &Object, name: u32) -> Option<u64> {
        self.numbers_for(object, name)?.first().copied()
    }

    /// The bytes that a sub-buffer's origin must be a multiple of.
    pub fn alignment(self) -> Option<u64> {
        Some(self.number(cltap_api::cl::CL_DEVICE_MEM_BASE_ADDR_ALIGN)? / 8)
            .filter(|&bytes| bytes > 0)
    }

    /// Whether its OpenCL version is below this one, such as "2.1".
    pub fn is_older_than(self, version: &str) -> Option<bool> {
        let device = self.refused.view.model.program.devices.get(&self.handle)?;
        Some(device.version.split(' ').nth(1)? < version)
    }
}

impl fmt::Display for Device<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.refused.view.model.objects.find(Kind::Device, self.handle) {
            Some(id) => id.fmt(f),
            None => f.write_str("the device"),
        }
    }
}

/// `4,096 bytes`, with the same in a larger unit where there are millions.
pub fn bytes(number: u64) -> String {
    let exact = plural(number, "byte");
    match number {
        ..0x100_0000 => exact,
        _ => format!("{exact} ({})", bytesize::ByteSize(number)),
    }
}

/// `{16, 16}`, as the call shows it.
pub fn tuple(numbers: &[u64]) -> String {
    let shown: Vec<_> = numbers.iter().take(8).map(u64::to_string).collect();
    format!("{{{}}}", shown.join(", "))
}

pub fn token_name(token: impl Into<u64>) -> String {
    let token = token.into();
    names::token(token).map_or_else(|| format!("{token:#x}"), |token| token.name.into())
}

/// `group` is a section of `names.txt`.
pub fn flag_names(group: &str, flags: u64) -> String {
    let mut text = String::new();
    push_flags(&mut text, Group::from_name(group), flags);
    text
}
