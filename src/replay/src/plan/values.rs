//! Turns recorded arguments into values, as their description says, and checks them on the way.

use cltap_api::cl::CL_CONTEXT_PLATFORM;
use cltap_api::names::{self, Info};
use cltap_api::{
    Content, Count, Element, Flow, Function, Kind, Param, Scalar, Type, builtin, properties,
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

fn count_of<'c>(count: Count, sibling: &dyn Fn(usize) -> Arg<'c>) -> Option<u64> {
    match count {
        Count::Fixed(count) => Some(count.into()),
        Count::Param(param) => sibling(param.into()).number(),
    }
}

impl Converter<'_> {
    pub fn input<'c>(
        &self,
        param: &Param,
        arg: Arg<'c>,
        sibling: &dyn Fn(usize) -> Arg<'c>,
    ) -> Checked<Value> {
        let unreadable = || format!("the trace does not hold all of its {}", param.name);
        let counted = |found: usize, count| count_of(count, sibling) == Some(found as u64);
        Ok(match param.shape.ty {
            _ if arg.is_null() => Value::Null,
            Type::Scalar(scalar) => {
                self.scalar(scalar, arg.number().ok_or_else(unreadable)?, param)?
            }
            Type::Callback(_) if arg.number() == Some(0) => Value::Null,
            Type::Callback(_) => Value::Callback,
            Type::Text => Value::Text(arg.bytes().ok_or_else(unreadable)?.into()),
            Type::Bytes(content, count) => {
                let bytes = arg.bytes().filter(|bytes| counted(bytes.len(), count));
                let bytes = bytes.ok_or_else(unreadable)?;
                let address = arg.bytes_as_number().filter(|_| content == Content::Argument);
                let mut handles = self.model.frame().all.iter().skip(1);
                let handle = handles.find(|h| Some(h.address) == address && h.kind != Kind::Svm);
                match handle.and_then(|handle| handle.object).filter(|_| bytes.len() == POINTER) {
                    Some(object) => Value::List(vec![Value::Object(object)]),
                    None => Value::Bytes(bytes.into()),
                }
            }
            Type::Array(element, count) if arg.is_list() && counted(arg.items().len(), count) => {
                let items = arg.items().map(|item| self.element(element, item, param));
                Value::List(items.collect::<Checked<_>>()?)
            }
            Type::Properties(_) if arg.is_list() => self.properties(arg, param)?,
            _ => return Err(unreadable()),
        })
    }

    fn element(&self, element: Element, item: Arg<'_>, param: &Param) -> Checked<Value> {
        let of_type = |ty| {
            let shape = cltap_api::Shape { ty, flow: Flow::In };
            self.input(&Param { name: param.name.clone(), shape }, item, &|_| item)
        };
        match element {
            Element::Scalar(scalar) => self.scalar(scalar, item.number().unwrap_or(0), param),
            Element::Text(_) => of_type(Type::Text),
            Element::StructPointer(index) => {
                of_type(Type::Array(Element::Struct(index), Count::Fixed(1)))
            }
            Element::Struct(index) => {
                let fields = builtin().structs[usize::from(index)].fields.iter().enumerate();
                let field = |(at, field)| self.input(field, item.item(at), &|at| item.item(at));
                fields.map(field).collect::<Checked<_>>().map(Value::List)
            }
        }
    }

    fn scalar(&self, scalar: Scalar, value: u64, param: &Param) -> Checked<Value> {
        let unknown = || format!("its {} is nothing that the trace shows being made", param.name);
        Ok(match scalar {
            _ if scalar.is_address() && value == 0 => Value::Null,
            Scalar::Pointer if param.name == "user_data" => Value::UserData,
            Scalar::Pointer => return Err(format!("its {} is the program's own", param.name)),
            Scalar::Handle(Kind::Platform) => Value::Platform,
            Scalar::Handle(Kind::Svm) => {
                let system = || format!("its {} is system SVM, or freed memory", param.name);
                Value::Place(self.addresses.pointer(value).ok_or_else(system)?)
            }
            Scalar::Handle(kind) => {
                let objects = &self.model.objects;
                let mut handles = self.model.frame().all.iter();
                let handle = handles.find(|handle| (handle.kind, handle.address) == (kind, value));
                let id = handle.map_or_else(|| objects.find(kind, value), |handle| handle.object);
                let is_made = |id| objects.get(id).is_none_or(|object| object.created.is_some());
                match id {
                    _ if kind == Kind::Device && !id.is_some_and(is_made) => Value::Device,
                    id => Value::Object(id.ok_or_else(unknown)?),
                }
            }
            _ => Value::Number(value),
        })
    }

    /// Leaves out what ties a context or a memory object to another API.
    fn properties(&self, list: Arg<'_>, param: &Param) -> Checked<Value> {
        let (entry, mut kept) = (|index| list.item(index).number(), Vec::new());
        let makes = |kind| self.function.returns == cltap_api::Returns::Value(Scalar::Handle(kind));
        for property in properties::walk(entry) {
            let scalar = match names::token(property.key).and_then(|token| token.info) {
                _ if makes(Kind::Context) && property.key != CL_CONTEXT_PLATFORM as u64 => continue,
                Some(Info::One(scalar) | Info::Many(scalar)) => scalar,
                _ if makes(Kind::Mem) => continue,
                _ if makes(Kind::Semaphore) => return Err("its semaphore is another API's".into()),
                _ => Scalar::Ulong,
            };
            kept.push(Value::Number(property.key));
            for index in property.values.start..property.end() {
                kept.push(self.scalar(scalar, entry(index).unwrap_or(0), param)?);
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
