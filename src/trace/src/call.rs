//! A decoded call.

use cltap_api::{Blocks, Function, Kind, Returns, Role, Scalar, properties};
use serde::{Deserialize, Serialize};

use crate::layout::BY_CLTAP;

/// Every payload is one word, so that values move in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Value {
    /// An output of a call that has not returned, or an input that a crash kept out.
    Missing,
    Null,
    Unread(u64),
    Number(u64),
    Bytes(Span),
    /// An array's items, a struct's fields or a property list's entries.
    List(Span),
}

/// A length above a start, 32 bits each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Span(u64);

impl Span {
    #[inline(always)]
    pub fn new(start: usize, length: usize) -> Span {
        Span((length as u64) << 32 | start as u64)
    }

    #[inline(always)]
    pub fn range(self) -> std::ops::Range<usize> {
        let start = self.0 as u32 as usize;
        start..start.saturating_add((self.0 >> 32) as usize)
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    /// Position among the trace's calls, from 1, in order of entry.
    pub seq: u64,
    pub thread: u32,
    /// See [`crate::Reader::thread_slot`].
    pub thread_slot: u32,
    pub function: &'static Function,
    /// The address that the call returns to; 0 where it is not known.
    pub caller: u64,
    /// The number of its noted stack; 0 without `--stacks`.
    pub stack: u32,
    /// Nanoseconds since the trace began.
    pub start: u64,
    /// `None` until the call has returned. For a run of polls, when the last one did.
    pub end: Option<u64>,
    /// The returned error code, or `errcode_ret`.
    pub status: i32,
    /// The returned handle or pointer.
    pub returned: u64,
    /// How many identical calls this stands for.
    pub repeat: u32,
    /// The parameters in order, then whatever they point to.
    pub(crate) values: Vec<Value>,
    pub(crate) bytes: Vec<u8>,
}

impl Call {
    pub(crate) fn new(function: &'static Function, thread_slot: u32) -> Call {
        let (values, bytes) = (Vec::new(), Vec::new());
        Call {
            seq: 0,
            thread: 0,
            thread_slot,
            function,
            caller: 0,
            stack: 0,
            start: 0,
            end: None,
            status: 0,
            returned: 0,
            repeat: 1,
            values,
            bytes,
        }
    }

    /// The argument at this position.
    #[inline]
    pub fn at(&self, param: usize) -> Arg<'_> {
        let known = self.values.get(param).filter(|_| param < self.function.params.len());
        Arg { call: self, value: known.copied().unwrap_or(Value::Missing) }
    }

    /// The argument with this name in the specification. Slower than [`Call::at`].
    pub fn arg(&self, name: &str) -> Arg<'_> {
        self.at(self.function.param(name).unwrap_or(usize::MAX))
    }

    /// Whether it returned, and without an error.
    #[inline]
    pub fn succeeded(&self) -> bool {
        self.end.is_some() && !self.failed()
    }

    /// Whether it returned an error, or no object where it makes one.
    #[inline]
    pub fn failed(&self) -> bool {
        let creates = matches!(self.function.returns, Returns::Value(Scalar::Handle(_)));
        self.end.is_some() && (self.status != 0 || (creates && self.returned == 0))
    }

    /// A link that fails may give a program, for its log, and PoCL a context that has no device.
    pub fn gives_object_despite_error(&self) -> bool {
        self.returned != 0
            && (self.function.role == Role::Build || self.function.makes(Kind::Context))
    }

    /// Whether it waits for commands before it returns.
    #[inline]
    pub fn blocks(&self) -> bool {
        match self.function.blocks {
            Blocks::Never => false,
            Blocks::Always => true,
            Blocks::If(param) => self.at(param).number().is_some_and(|flag| flag != 0),
        }
    }

    /// Whether a workaround made this call, and not the program.
    #[inline]
    pub fn by_cltap(&self) -> bool {
        self.caller == BY_CLTAP
    }

    #[inline]
    pub fn is_callback(&self) -> bool {
        self.function.role == Role::Callback
    }

    #[inline]
    pub(crate) fn footprint(&self) -> usize {
        size_of::<Call>() + size_of_val(self.values.as_slice()) + self.bytes.len()
    }
}

/// An argument, or a part of one. Asking for a form that it does not have gives nothing.
#[derive(Clone, Copy)]
pub struct Arg<'a> {
    call: &'a Call,
    value: Value,
}

impl<'a> Arg<'a> {
    /// A scalar, a handle or an opaque pointer.
    #[inline]
    pub fn number(self) -> Option<u64> {
        match self.value {
            Value::Number(number) => Some(number),
            _ => None,
        }
    }

    #[inline]
    pub fn bytes(self) -> Option<&'a [u8]> {
        match self.value {
            Value::Bytes(span) => Some(&self.call.bytes[span.range()]),
            _ => None,
        }
    }

    pub fn text(self) -> Option<std::borrow::Cow<'a, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }

    /// Bytes that are exactly one 32-bit or 64-bit number.
    #[inline]
    pub fn bytes_as_number(self) -> Option<u64> {
        let bytes = self.bytes()?;
        let narrow = || bytes.try_into().map(u32::from_le_bytes).map(u64::from).ok();
        bytes.try_into().map(u64::from_le_bytes).ok().or_else(narrow)
    }

    pub fn is_list(self) -> bool {
        matches!(self.value, Value::List(_))
    }

    /// An array's items, a struct's fields or a property list's entries.
    #[inline]
    pub fn items(self) -> impl ExactSizeIterator<Item = Arg<'a>> + Clone {
        self.list().iter().map(move |&value| Arg { call: self.call, value })
    }

    #[inline]
    pub fn item(self, index: usize) -> Arg<'a> {
        Arg { call: self.call, value: self.list().get(index).copied().unwrap_or(Value::Missing) }
    }

    #[inline]
    fn list(self) -> &'a [Value] {
        match self.value {
            Value::List(span) => &self.call.values[span.range()],
            _ => &[],
        }
    }

    /// The first `N` items as numbers.
    pub fn numbers<const N: usize>(self) -> Option<[u64; N]> {
        let mut numbers = [0; N];
        for (index, number) in numbers.iter_mut().enumerate() {
            *number = self.item(index).number()?;
        }
        Some(numbers)
    }

    /// The value of `key` in a property list.
    pub fn property(self, key: impl Into<u64>) -> Option<u64> {
        properties::find(|index| self.item(index).number(), key.into())
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.value == Value::Null
    }

    /// The address of memory that was unreadable or over the size limit.
    pub fn unread(self) -> Option<u64> {
        match self.value {
            Value::Unread(address) => Some(address),
            _ => None,
        }
    }

    /// Whether the trace has nothing on it, as for the outputs of a failed or unfinished call.
    pub fn is_missing(self) -> bool {
        self.value == Value::Missing
    }
}
