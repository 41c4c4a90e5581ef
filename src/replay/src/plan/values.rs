//! Turns recorded arguments into values, as their description says, and checks them on the way.

use cltap_api::cl::CL_CONTEXT_PLATFORM;
use cltap_api::names::{self, Info};
use cltap_api::{
    Content, Count, Element, Flow, Function, Kind, Param, Scalar, Type, builtin, id, properties,
};
use cltap_model::Model;
use cltap_trace::Arg;

use super::Value;
use super::memory::Addresses;

/// The most that an output may ask for.
const MAX_ROOM: u64 = 256 << 20;
const POINTER: usize = size_of::<usize>();

/// Why a call cannot be made.
pub type Checked<T> = Result<T, String>;

/// Converts the arguments of the model's current call.
pub struct Converter<'a> {
    pub model: &'a Model,
    pub addresses: &'a Addresses,
    pub function: &'static Function,
}

fn count_of<'c>(count: Count, sibling: &impl Fn(usize) -> Arg<'c>) -> Option<u64> {
    match count {
        Count::Fixed(count) => Some(count.into()),
        Count::Param(param) => sibling(param.into()).number(),
    }
}

fn nulls(count: usize) -> Vec<Value> {
    std::iter::repeat_with(|| Value::Null).take(count).collect()
}

/// A null has nothing to drop.
#[inline(always)]
fn fill(null: &mut Value, value: Value) {
    std::mem::forget(std::mem::replace(null, value));
}

impl Converter<'_> {
    /// `into` is null at first. Values are written in place, since moving one that has just been
    /// built takes longer than building it.
    #[inline(always)]
    pub fn input<'c>(
        &self,
        param: &Param,
        arg: Arg<'c>,
        sibling: &impl Fn(usize) -> Arg<'c>,
        into: &mut Value,
    ) -> Checked<()> {
        let unreadable = || format!("the trace does not hold all of its {}", param.name);
        let counted = |found: usize, count| count_of(count, sibling) == Some(found as u64);
        // The origin in a mipmapped image may have a fourth number, the level.
        let has_level = |found: usize, count| (found, count) == (4, Count::Fixed(3));
        let is_whole = |found: usize, count| counted(found, count) || has_level(found, count);
        match param.shape.ty {
            _ if arg.is_null() => {}
            Type::Scalar(scalar) => {
                self.scalar(scalar, arg.number().ok_or_else(unreadable)?, param, into)?
            }
            Type::Callback(_) if arg.number() == Some(0) => {}
            Type::Callback(_) => fill(into, Value::Callback),
            Type::Text => fill(into, Value::Text(arg.bytes().ok_or_else(unreadable)?.into())),
            Type::Bytes(content, count) => {
                let bytes = arg.bytes().filter(|bytes| counted(bytes.len(), count));
                let bytes = bytes.ok_or_else(unreadable)?;
                let address = arg.bytes_as_number().filter(|_| content == Content::Argument);
                let mut handles = self.model.frame().all.iter().skip(1);
                let handle = handles.find(|h| Some(h.address) == address && h.kind != Kind::Svm);
                // `narrow::widen` sees to that function's sizes.
                let has_room = bytes.len() == POINTER || self.function.id == id::clSetKernelArg;
                match handle.and_then(|handle| handle.object).filter(|_| has_room) {
                    Some(object) => fill(into, Value::List(vec![Value::Object(object)])),
                    None => fill(into, Value::Bytes(smallvec::SmallVec::from_slice(bytes))),
                }
            }
            Type::Array(element, count) if arg.is_list() && is_whole(arg.items().len(), count) => {
                let mut values = nulls(arg.items().len());
                for (item, value) in arg.items().zip(&mut values) {
                    self.element(element, item, param, value)?;
                }
                fill(into, Value::List(values));
            }
            Type::Properties(_) if arg.is_list() => fill(into, self.properties(arg, param)?),
            _ => return Err(unreadable()),
        }
        Ok(())
    }

    #[inline(never)]
    fn element(
        &self,
        element: Element,
        item: Arg<'_>,
        param: &Param,
        into: &mut Value,
    ) -> Checked<()> {
        let ty = match element {
            Element::Scalar(scalar) => {
                return self.scalar(scalar, item.number().unwrap_or(0), param, into);
            }
            Element::Text(_) => Type::Text,
            Element::StructPointer(index) => Type::Array(Element::Struct(index), Count::Fixed(1)),
            Element::Struct(index) => {
                let fields = &builtin().structs[usize::from(index)].fields;
                let mut values = nulls(fields.len());
                for (at, (field, value)) in fields.iter().zip(&mut values).enumerate() {
                    self.input(field, item.item(at), &|at| item.item(at), value)?;
                }
                fill(into, Value::List(values));
                return Ok(());
            }
        };
        let shape = cltap_api::Shape { ty, flow: Flow::In };
        self.input(&Param { name: param.name.clone(), shape }, item, &|_| item, into)
    }

    #[inline(always)]
    fn scalar(&self, scalar: Scalar, value: u64, param: &Param, into: &mut Value) -> Checked<()> {
        let unknown = || format!("its {} is nothing that the trace shows being made", param.name);
        match scalar {
            _ if scalar.is_address() && value == 0 => {}
            Scalar::Pointer if param.name == "user_data" => fill(into, Value::UserData),
            Scalar::Pointer => return Err(format!("its {} is the program's own", param.name)),
            Scalar::Handle(Kind::Platform) => fill(into, Value::Platform),
            Scalar::Handle(Kind::Svm) => {
                let system = || format!("its {} is system SVM, or freed memory", param.name);
                fill(into, Value::Place(self.addresses.pointer(value).ok_or_else(system)?))
            }
            Scalar::Handle(kind) => {
                let objects = &self.model.objects;
                let mut handles = self.model.frame().all.iter();
                let handle = handles.find(|handle| (handle.kind, handle.address) == (kind, value));
                let id = handle.map_or_else(|| objects.find(kind, value), |handle| handle.object);
                let is_made = |id| objects.get(id).is_none_or(|object| object.created.is_some());
                match id {
                    _ if kind == Kind::Device && !id.is_some_and(is_made) => {
                        fill(into, Value::Device)
                    }
                    id => fill(into, Value::Object(id.ok_or_else(unknown)?)),
                }
            }
            _ => fill(into, Value::Number(value)),
        }
        Ok(())
    }

    /// Leaves out what ties a context or a memory object to another API.
    fn properties(&self, list: Arg<'_>, param: &Param) -> Checked<Value> {
        let entry = |index| list.item(index).number();
        let mut kept = Vec::new();
        let function = self.function;
        for property in properties::walk(entry) {
            let scalar = match names::token(property.key).and_then(|token| token.info) {
                _ if function.makes(Kind::Context)
                    && property.key != CL_CONTEXT_PLATFORM as u64 =>
                {
                    continue;
                }
                Some(Info::One(scalar) | Info::Many(scalar)) => scalar,
                _ if function.makes(Kind::Mem) => continue,
                _ if function.makes(Kind::Semaphore) => {
                    return Err("its semaphore is another API's".into());
                }
                _ => Scalar::Ulong,
            };
            kept.push(Value::Number(property.key));
            for index in property.values.start..property.end() {
                let mut value = Value::Null;
                self.scalar(scalar, entry(index).unwrap_or(0), param, &mut value)?;
                kept.push(value);
            }
        }
        Ok(Value::List(kept))
    }
}

/// An output of the model's current call, which has returned or never will.
pub fn output(
    model: &Model,
    function: &Function,
    call: &cltap_trace::Call,
    index: usize,
) -> Checked<Value> {
    let Param { name, shape } = &function.params[index];
    let (width, count) = match shape.ty {
        Type::Errcode => return Ok(Value::Room(4)),
        _ if call.at(index).is_null() => return Ok(Value::Null),
        Type::Array(Element::Scalar(scalar), count) => (scalar.width(POINTER), count),
        Type::Array(Element::Struct(at), count) => {
            (builtin().structs[usize::from(at)].layout().size, count)
        }
        Type::Bytes(_, count) => (1, count),
        _ => return Err(format!("its {name} is of an unknown sort")),
    };
    let count = count_of(count, &|param| call.at(param)).unwrap_or(u64::MAX);
    let bytes = count.checked_mul(width as u64).filter(|&bytes| bytes <= MAX_ROOM);
    let bytes = bytes.ok_or_else(|| format!("its {name} is larger than 256 MiB"))?;
    let is_new = |kind| matches!(shape.flow, Flow::New(_)) || kind == Kind::MutableCommand;
    Ok(match shape.ty {
        Type::Array(Element::Scalar(Scalar::Handle(kind)), _) if is_new(kind) => {
            let objects = model.frame().objects(index).filter(|_| call.succeeded());
            Value::Made { room: count, objects: objects.take(count as usize).collect() }
        }
        _ => Value::Room(bytes),
    })
}
