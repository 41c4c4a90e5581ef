//! Decodes records' bytes. Every method gives `None` on bytes that make no sense.

use cltap_api::{Api, Element, Form, Operands, Param, Returns, Scalar};

use crate::call::{Call, Span, Value};
use crate::layout::{RecentWords, tag};

/// Above anything that the writer produces for real calls.
const MAX_VALUES: usize = 1 << 22;

pub struct Decoder<'a> {
    pub rest: &'a [u8],
    pub recent: &'a mut RecentWords,
    pub api: &'static Api,
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let first = self.byte()?;
        if first < 0x80 {
            return Some(first.into());
        }
        let mut number = u64::from(first & 0x7f);
        let mut shift = 7;
        loop {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f).checked_shl(shift)?;
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
    }

    #[inline(always)]
    pub fn word(&mut self) -> Option<u64> {
        let mark = self.byte()?;
        if let Some(&word) = self.recent.0.get(usize::from(mark)) {
            return Some(word);
        }
        let word = u64::from_le_bytes(self.array()?);
        match mark {
            RecentWords::REMEMBER => self.recent.0[RecentWords::slot(word)] = word,
            RecentWords::LITERAL => {}
            _ => return None,
        }
        Some(word)
    }

    /// The start of a record: what it is, and its time, given that of the one before.
    #[inline(always)]
    pub fn head(&mut self, ticks: u64) -> Option<(u64, u64)> {
        Some((self.number()?, ticks.checked_add(self.number()?)?))
    }

    #[inline(always)]
    pub fn inputs(&mut self, call: &mut Call) -> Option<()> {
        let function = call.function;
        call.bytes.clear();
        call.values.clear();
        // A process that died while its arguments were being read leaves none.
        let has_none = self.rest.is_empty();
        if function.inputs.are_kernel_argument && !has_none {
            let [kernel, index, size] =
                [self.word()?, self.number()?, self.number()?].map(Value::Number);
            let argument = self.value(Form::Argument, call)?;
            call.values.extend_from_slice(&[kernel, index, size, argument]);
            return Some(());
        }
        call.values.resize(function.params.len(), Value::Missing);
        if has_none { Some(()) } else { self.operands(&function.inputs, call) }
    }

    #[inline(always)]
    pub fn outputs(&mut self, call: &mut Call) -> Option<()> {
        if let Returns::Value(scalar) = call.function.returns {
            call.returned = self.scalar(scalar)?;
        }
        self.operands(&call.function.outputs, call)
    }

    #[inline(always)]
    fn operands(&mut self, operands: &Operands, call: &mut Call) -> Option<()> {
        for &(position, form) in &operands.all {
            call.values[position] = self.value(form, call)?;
        }
        Some(())
    }

    #[inline(always)]
    fn scalar(&mut self, scalar: Scalar) -> Option<u64> {
        if scalar.is_address() { self.word() } else { self.number() }
    }

    #[inline(always)]
    fn value(&mut self, form: Form, call: &mut Call) -> Option<Value> {
        match form {
            Form::Number => return self.number().map(Value::Number),
            Form::Pointer | Form::Handle(_) => return self.word().map(Value::Number),
            _ => {}
        }
        let count = match self.number()? {
            tag::NULL => return Some(Value::Null),
            tag::UNREAD => {
                let address = self.word()?;
                return Some(if address == 0 { Value::Missing } else { Value::Unread(address) });
            }
            count => usize::try_from(count - tag::ITEMS).ok()?,
        };
        match form {
            Form::Numbers | Form::Handles(_) => self.scalars(form != Form::Numbers, count, call),
            Form::List(element) => {
                // A copy goes down the recursion, so that this decoder can stay in registers.
                let mut inner = Decoder { rest: self.rest, recent: self.recent, api: self.api };
                let list = inner.list(element, count, call);
                self.rest = &self.rest[self.rest.len() - inner.rest.len()..];
                list
            }
            _ => self.bytes(count, call),
        }
    }

    #[inline(always)]
    fn bytes(&mut self, count: usize, call: &mut Call) -> Option<Value> {
        let start = call.bytes.len();
        match count {
            8 => call.bytes.extend_from_slice(&self.word()?.to_le_bytes()),
            4 => call.bytes.extend_from_slice(&self.array::<4>()?),
            _ => call.bytes.extend_from_slice(self.take(count)?),
        }
        Some(Value::Bytes(Span::new(start, count)))
    }

    #[inline(always)]
    fn scalars(&mut self, are_words: bool, count: usize, call: &mut Call) -> Option<Value> {
        let span = self.room(count, call)?;
        for _ in 0..count {
            call.values.push(Value::Number(if are_words { self.word() } else { self.number() }?));
        }
        Some(Value::List(span))
    }

    #[inline(never)]
    fn list(&mut self, element: Element, count: usize, call: &mut Call) -> Option<Value> {
        self.each(count, call, |this, _, call| match element {
            Element::Scalar(scalar) => this.scalar(scalar).map(Value::Number),
            Element::Text(_) => this.item(Form::Bytes, call),
            Element::StructPointer(index) => this.item(Form::List(Element::Struct(index)), call),
            Element::Struct(index) => {
                this.fields(&this.api.structs[usize::from(index)].fields, call)
            }
        })
    }

    fn fields(&mut self, fields: &[Param], call: &mut Call) -> Option<Value> {
        self.each(fields.len(), call, |this, index, call| {
            this.item(fields[index].shape.ty.into(), call)
        })
    }

    /// [`Decoder::value`] out of line, for what is rare.
    #[inline(never)]
    fn item(&mut self, form: Form, call: &mut Call) -> Option<Value> {
        self.value(form, call)
    }

    fn each(
        &mut self,
        count: usize,
        call: &mut Call,
        item: impl Fn(&mut Self, usize, &mut Call) -> Option<Value>,
    ) -> Option<Value> {
        let span = self.room(count, call)?;
        call.values.resize(span.range().end, Value::Missing);
        for (index, position) in span.range().enumerate() {
            call.values[position] = item(self, index, call)?;
        }
        Some(Value::List(span))
    }

    /// Where `count` more values go. Every item takes a byte at least, so a count cannot ask for
    /// more memory than it backs.
    #[inline(always)]
    fn room(&self, count: usize, call: &Call) -> Option<Span> {
        let start = call.values.len();
        (count <= self.rest.len() && start + count <= MAX_VALUES).then(|| Span::new(start, count))
    }
}
