//! Encodes arguments as their description says.

use cltap_api::{
    Count, Element, Function, Group, Returns, Scalar, Shape, Type, builtin, properties,
};

use super::encoder::Encoder;
use crate::layout::{MAX_CHUNK_BYTES, tag};

/// A larger string or run of bytes is recorded as its address.
const MAX_BYTES: usize = 16 << 20;
/// Likewise for the items of an array and the entries of a property list.
const MAX_ITEMS: usize = 1 << 18;
const MAX_PROPERTIES: usize = 1024;
const POINTER: usize = size_of::<usize>();
const PAGE: u64 = 4096;

/// The traced program's memory, which its pointers may or may not point into.
pub trait Memory {
    fn read(&self, address: u64, length: usize) -> Option<&[u8]>;

    /// The number of `width` bytes at `index` of an array.
    #[inline]
    fn item(&self, array: u64, index: usize, width: usize) -> Option<u64> {
        self.read(array.wrapping_add((index * width) as u64), width).map(load)
    }

    /// A C string, without its terminator.
    fn text(&self, address: u64) -> Option<&[u8]> {
        let mut length = 0;
        while length < MAX_BYTES {
            let next = address.wrapping_add(length as u64);
            let rest_of_page = self.read(next, (PAGE - next % PAGE) as usize)?;
            match memchr::memchr(0, rest_of_page) {
                Some(end) => return self.read(address, length + end),
                None => length += rest_of_page.len(),
            }
        }
        None
    }
}

/// What a call gave back.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub status: i32,
    pub returned: u64,
    /// How many items the driver said it had for the output that is counted that way.
    pub actual_count: Option<u64>,
}

#[inline(always)]
fn load(bytes: &[u8]) -> u64 {
    let narrow = || bytes.try_into().map_or(0, u32::from_ne_bytes).into();
    bytes.try_into().map_or_else(|_| narrow(), u64::from_ne_bytes)
}

#[inline(always)]
fn count_of(count: Count, args: &[u64]) -> usize {
    match count {
        Count::Fixed(count) => count.into(),
        Count::Param(param) => args[usize::from(param)] as usize,
    }
}

impl Encoder<'_> {
    #[inline(always)]
    pub fn inputs(&mut self, shapes: &[Shape], args: &[u64], memory: &impl Memory) {
        // Spelled out so that a constant `shapes` of a hot function folds into straight code.
        macro_rules! first {
            ($($index:literal)*) => {$(
                if let Some(&shape) = shapes.get($index) {
                    self.input(shape, args[$index], args, memory);
                }
            )*};
        }
        first!(0 1 2 3);
        for index in 4..shapes.len() {
            self.input(shapes[index], args[index], args, memory);
        }
    }

    #[inline(always)]
    fn input(&mut self, shape: Shape, value: u64, args: &[u64], memory: &impl Memory) {
        match shape.ty {
            _ if !shape.is_input() => {}
            Type::Scalar(scalar) => self.scalar(scalar, value),
            Type::Callback(_) => self.word(value),
            _ if value == 0 => self.number(tag::NULL),
            Type::Bytes(_, count) => self.bytes_at(value, count_of(count, args), memory),
            ty => self.out_of_line(|this| this.pointee(ty, value, usize::MAX, args, memory)),
        }
    }

    #[inline(never)]
    pub fn outputs(
        &mut self,
        function: &Function,
        args: &[u64],
        outcome: Outcome,
        memory: &impl Memory,
    ) {
        if let Returns::Value(scalar) = function.returns {
            self.scalar(scalar, outcome.returned);
        }
        for (param, &address) in function.params.iter().zip(args) {
            let shape = param.shape;
            // Per-item error codes matter most when the call fails.
            let codes =
                matches!(shape.ty, Type::Array(Element::Scalar(Scalar::Enum(Group::ERROR)), _));
            if shape.is_input() || matches!(shape.ty, Type::Errcode) {
                continue;
            } else if address == 0 {
                self.number(tag::NULL);
            } else if outcome.status != 0 && !codes {
                self.unread(0);
            } else {
                let actual = shape.actual_count().and(outcome.actual_count);
                self.pointee(
                    shape.ty,
                    address,
                    actual.map_or(usize::MAX, |n| n as usize),
                    args,
                    memory,
                );
            }
        }
    }

    #[inline(always)]
    fn scalar(&mut self, scalar: Scalar, value: u64) {
        if scalar.is_address() { self.word(value) } else { self.number(value) }
    }

    #[inline(always)]
    pub fn unread(&mut self, address: u64) {
        self.number(tag::UNREAD);
        self.word(address);
    }

    #[inline(always)]
    fn bytes_at(&mut self, address: u64, length: usize, memory: &impl Memory) {
        self.bytes(address, if length <= MAX_BYTES { memory.read(address, length) } else { None });
    }

    #[inline(always)]
    fn bytes(&mut self, address: u64, bytes: Option<&[u8]>) {
        let Some(bytes) = bytes.filter(|_| self.position < MAX_CHUNK_BYTES / 2) else {
            return self.unread(address);
        };
        self.counted_bytes(bytes);
    }

    #[inline(always)]
    pub fn counted_bytes(&mut self, bytes: &[u8]) {
        self.number(tag::ITEMS + bytes.len() as u64);
        if let Ok(word) = bytes.try_into() {
            // Most likely a handle, passed as a kernel argument.
            self.word(u64::from_le_bytes(word));
        } else if let Ok(four) = <&[u8; 4]>::try_from(bytes) {
            self.raw(four);
        } else {
            self.raw(bytes);
        }
    }

    /// What a pointer that is not null points to, up to `most` items.
    #[inline(never)]
    fn pointee(&mut self, ty: Type, address: u64, most: usize, args: &[u64], memory: &impl Memory) {
        match ty {
            Type::Bytes(_, count) => {
                self.bytes_at(address, count_of(count, args).min(most), memory)
            }
            Type::Array(element, count) => {
                self.array(element, address, count_of(count, args).min(most), args, memory);
            }
            Type::Properties(entry) => {
                let width = entry.width(POINTER);
                let entry_at =
                    |index| memory.item(address, index, width).filter(|_| index < MAX_PROPERTIES);
                let length = properties::walk(entry_at).last().map_or(0, |last| last.end());
                match entry_at(length) {
                    Some(0) => self.array(Element::Scalar(entry), address, length, args, memory),
                    _ => self.unread(address),
                }
            }
            _ => self.bytes(address, memory.text(address)),
        }
    }

    fn array(
        &mut self,
        element: Element,
        address: u64,
        count: usize,
        args: &[u64],
        memory: &impl Memory,
    ) {
        let width = match element {
            Element::Scalar(scalar) => scalar.width(POINTER),
            Element::Struct(index) => builtin().structs[usize::from(index)].layout().size,
            Element::StructPointer(_) | Element::Text(_) => POINTER,
        };
        let fits = count <= MAX_ITEMS && self.position < MAX_CHUNK_BYTES / 2;
        let Some(bytes) = fits.then(|| memory.read(address, count * width)).flatten() else {
            return self.unread(address);
        };
        self.number(tag::ITEMS + count as u64);
        for (position, item) in bytes.chunks_exact(width).enumerate() {
            match element {
                Element::Scalar(scalar) => self.scalar(scalar, load(item)),
                Element::Struct(index) => self.fields(index, item, memory),
                _ if load(item) == 0 => self.number(tag::NULL),
                Element::StructPointer(index) => {
                    self.array(Element::Struct(index), load(item), 1, args, memory)
                }
                Element::Text(lengths) => {
                    let lengths =
                        lengths.map(|param| args[usize::from(param)]).filter(|&at| at != 0);
                    match lengths.and_then(|at| memory.item(at, position, POINTER)) {
                        None | Some(0) => self.bytes(load(item), memory.text(load(item))),
                        Some(length) => self.bytes_at(load(item), length as usize, memory),
                    }
                }
            }
        }
    }

    fn fields(&mut self, index: u8, bytes: &[u8], memory: &impl Memory) {
        let fields = &builtin().structs[usize::from(index)].fields;
        let mut values = [0; 16];
        for ((value, offset), field) in values
            .iter_mut()
            .zip(builtin().structs[usize::from(index)].layout().offsets)
            .zip(fields)
        {
            *value = load(&bytes[offset..][..field.shape.width(POINTER)]);
        }
        for (field, &value) in fields.iter().zip(&values) {
            self.input(field.shape, value, &values, memory);
        }
    }
}
