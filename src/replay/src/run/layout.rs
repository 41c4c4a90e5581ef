//! Lays a call's values out as bytes, as their description says, with blanks for what only the
//! replay can know. The planning thread does this, so that little crosses to the one that calls.

use std::ops::Range;

use cltap_api::{Element, Function, Role, Type, builtin};
use cltap_model::ObjectId;

use crate::plan::{Call, Expected, Place, Returned, Value};

const POINTER: usize = size_of::<usize>();
/// Zeros after everything: a terminator, or the fourth number that a mipmap's origin has.
pub const SLACK: usize = 8;
const ALIGNMENT: usize = 16;

/// What stands at some offset in a call's bytes.
pub enum Blank {
    Object(ObjectId),
    Platform,
    Device,
    Place(Place),
    /// The address of this offset.
    Pointer(usize),
    /// This many bytes, which may hold pointers to allocations.
    Data(usize),
    Code(Box<cltap_trace::Content>),
    /// The address of an output of this many bytes.
    Room(usize),
    /// The next handle that the driver puts in the output whose address stands there.
    Made(ObjectId),
    Callback(u16),
    UserData,
}

/// A call whose arguments are in [`Layouts`].
pub struct Laid {
    pub function: &'static Function,
    pub result: Expected,
    /// A word for each argument, and then what they point to.
    pub bytes: Range<usize>,
    pub blanks: Range<usize>,
    /// The whole call, if there is more to it than its arguments and its result.
    pub whole: Option<Box<Call>>,
}

#[derive(Default)]
pub struct Layouts {
    pub bytes: Vec<u8>,
    /// Offsets count from the start of their call's bytes.
    pub blanks: Vec<(usize, Blank)>,
    start: usize,
}

impl Layouts {
    /// With room for as much as `other` holds.
    pub fn like(other: &Layouts) -> Layouts {
        let bytes = Vec::with_capacity(other.bytes.len());
        Layouts { bytes, blanks: Vec::with_capacity(other.blanks.len()), start: 0 }
    }

    /// Also gives the call back, if nothing more is needed of it.
    #[inline]
    pub fn add(&mut self, call: Box<Call>) -> (Laid, Option<Box<Call>>) {
        let first_blank = self.blanks.len();
        self.start = self.bytes.len();
        self.bytes.resize(self.start + (call.args.len() * 8).next_multiple_of(ALIGNMENT), 0);
        for (index, (param, value)) in call.function.params.iter().zip(&call.args).enumerate() {
            self.put(index * 8, 8, param.shape.ty, value);
        }
        let Call { function, result, .. } = *call;
        let is_plain = matches!(call.returns, Returned::Nothing)
            && call.sync_points.is_none()
            && (call.stores.is_empty() && call.headers.is_empty() && call.closes.is_empty())
            && !(call.apart
                || call.is_overtaken
                || call.settles
                || function.role == Role::SetStatus);
        let (whole, spent) = if is_plain { (None, Some(call)) } else { (Some(call), None) };
        let bytes = self.start..self.bytes.len();
        let blanks = first_blank..self.blanks.len();
        (Laid { function, result, bytes, blanks, whole }, spent)
    }

    /// Gives the offset of `size` zeros.
    #[inline(always)]
    fn room(&mut self, size: usize) -> usize {
        let end = self.bytes.len();
        self.bytes.resize(end + (size + SLACK).next_multiple_of(ALIGNMENT), 0);
        end - self.start
    }

    #[inline(always)]
    fn write(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[self.start + at..][..bytes.len()].copy_from_slice(bytes);
    }

    #[inline(always)]
    fn copy(&mut self, bytes: &[u8]) -> usize {
        let at = self.room(bytes.len());
        self.write(at, bytes);
        at
    }

    /// Puts `value` in the `width` bytes that a call, an array or a struct has for it.
    #[inline(always)]
    fn put(&mut self, at: usize, width: usize, ty: Type, value: &Value) {
        let blank = match (value, ty) {
            (Value::Null, _) => return,
            (Value::Number(number), _) => return self.write(at, &number.to_le_bytes()[..width]),
            (Value::Object(id), _) => Blank::Object(*id),
            (Value::Platform, _) => Blank::Platform,
            (Value::Device, _) => Blank::Device,
            (Value::Place(place), _) => Blank::Place(*place),
            (Value::Bytes(bytes), _) => {
                let copy = self.copy(bytes);
                if bytes.len() >= POINTER {
                    self.blanks.push((copy, Blank::Data(bytes.len())));
                }
                Blank::Pointer(copy)
            }
            (Value::Text(text), _) => Blank::Pointer(self.copy(text)),
            (Value::Code(content), _) => Blank::Code(Box::new(content.clone())),
            (Value::List(items), _) => Blank::Pointer(self.list(ty, items)),
            (Value::Room(bytes), _) => Blank::Room(*bytes as usize),
            (Value::Made { room, objects }, _) => {
                self.blanks.push((at, Blank::Room(*room as usize * POINTER)));
                return self.blanks.extend(objects.iter().map(|&id| (at, Blank::Made(id))));
            }
            (Value::Callback, Type::Callback(id)) => Blank::Callback(id),
            (Value::Callback, _) => return,
            (Value::UserData, _) => Blank::UserData,
        };
        self.blanks.push((at, blank));
    }

    /// Gives its offset.
    #[inline(never)]
    fn list(&mut self, ty: Type, items: &[Value]) -> usize {
        let (width, item_type) = match ty {
            Type::Array(Element::Struct(index), _) => return self.structs(index, items),
            Type::Array(Element::StructPointer(index), count) => {
                (POINTER, Type::Array(Element::Struct(index), count))
            }
            Type::Array(Element::Scalar(scalar), _) | Type::Properties(scalar) => {
                (scalar.width(POINTER), ty)
            }
            _ => (POINTER, ty),
        };
        let start = self.room(items.len() * width);
        for (index, item) in items.iter().enumerate() {
            self.put(start + index * width, width, item_type, item);
        }
        start
    }

    #[inline(never)]
    fn structs(&mut self, index: u8, items: &[Value]) -> usize {
        let description = &builtin().structs[usize::from(index)];
        let layout = description.layout();
        let start = self.room(items.len() * layout.size);
        for (position, item) in items.iter().enumerate() {
            let Value::List(values) = item else { continue };
            for ((field, value), offset) in
                description.fields.iter().zip(values).zip(layout.offsets)
            {
                let at = start + position * layout.size + offset;
                self.put(at, field.shape.width(POINTER), field.shape.ty, value);
            }
        }
        start
    }
}
