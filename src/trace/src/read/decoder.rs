//! Decodes records' bytes. Every method gives `None` on bytes that make no sense.

use cltap_api::{Api, Element, Param, Returns, Scalar, Type};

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
        let (mut number, mut shift) = (0, 0);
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

    #[inline(always)]
    pub fn inputs(&mut self, call: &mut Call) -> Option<()> {
        for (index, param) in call.function.params.iter().enumerate() {
            if param.shape.is_input() {
                call.values[index] = self.value(param.shape.ty, call)?;
            }
        }
        Some(())
    }

    #[inline(always)]
    pub fn outputs(&mut self, call: &mut Call) -> Option<()> {
        if let Returns::Value(scalar) = call.function.returns {
            call.returned = self.scalar(scalar)?;
        }
        for (index, param) in call.function.params.iter().enumerate() {
            if !param.shape.is_input() && param.shape.ty != Type::Errcode {
                call.values[index] = self.value(param.shape.ty, call)?;
            }
        }
        Some(())
    }

    #[inline(always)]
    fn scalar(&mut self, scalar: Scalar) -> Option<u64> {
        if scalar.is_address() { self.word() } else { self.number() }
    }

    #[inline(always)]
    fn value(&mut self, ty: Type, call: &mut Call) -> Option<Value> {
        match ty {
            Type::Scalar(scalar) => self.scalar(scalar).map(Value::Number),
            Type::Callback(_) => self.word().map(Value::Number),
            Type::Array(element, _) => self.pointee(Some(element), call),
            Type::Properties(entry) => self.pointee(Some(Element::Scalar(entry)), call),
            Type::Text | Type::Bytes(..) | Type::Errcode => self.pointee(None, call),
        }
    }

    /// A list of `element`, or bytes.
    #[inline(always)]
    fn pointee(&mut self, element: Option<Element>, call: &mut Call) -> Option<Value> {
        let count = match self.number()? {
            tag::NULL => return Some(Value::Null),
            tag::UNREAD => {
                return Some(self.word()?)
                    .map(|at| if at == 0 { Value::Missing } else { Value::Unread(at) });
            }
            count => usize::try_from(count - tag::ITEMS).ok()?,
        };
        if let Some(element) = element {
            return self.list(element, count, call);
        }
        let start = call.bytes.len();
        match count {
            8 => call.bytes.extend_from_slice(&self.word()?.to_le_bytes()),
            4 => call.bytes.extend_from_slice(&self.array::<4>()?),
            _ => call.bytes.extend_from_slice(self.take(count)?),
        }
        Some(Value::Bytes(Span::new(start, count)))
    }

    fn list(&mut self, element: Element, count: usize, call: &mut Call) -> Option<Value> {
        self.each(count, call, |this, _, call| match element {
            Element::Scalar(scalar) => this.scalar(scalar).map(Value::Number),
            Element::Text(_) => this.pointee(None, call),
            Element::StructPointer(index) => this.pointee(Some(Element::Struct(index)), call),
            Element::Struct(index) => {
                this.fields(&this.api.structs[usize::from(index)].fields, call)
            }
        })
    }

    fn fields(&mut self, fields: &[Param], call: &mut Call) -> Option<Value> {
        self.each(fields.len(), call, |this, index, call| this.value(fields[index].shape.ty, call))
    }

    #[inline(always)]
    fn each(
        &mut self,
        count: usize,
        call: &mut Call,
        item: impl Fn(&mut Self, usize, &mut Call) -> Option<Value>,
    ) -> Option<Value> {
        let start = call.values.len();
        // Every item takes a byte at least, so a count cannot ask for more memory than it backs.
        if count > self.rest.len() || start + count > MAX_VALUES {
            return None;
        }
        call.values.resize(start + count, Value::Missing);
        for index in 0..count {
            call.values[start + index] = item(self, index, call)?;
        }
        Some(Value::List(Span::new(start, count)))
    }
}
