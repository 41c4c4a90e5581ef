//! A plan's values as C expressions, by the shapes of their parameters.

use cltap_api::{Element, Function, Returns, Scalar, Type, builtin, names, properties};
use cltap_model::ObjectId;

use super::Program;
use super::literals::{self, array, string, type_of};
use crate::Result;
use crate::plan::{Base, Place, Value};

/// The structs that `cl.h` declares.
const CORE_STRUCTS: [&str; 3] = ["image_format", "image_desc", "buffer_region"];

fn declaration(c_type: &str, name: &str) -> String {
    format!("{c_type}{}{name}", if c_type.ends_with('*') { "" } else { " " })
}

/// Every pointer is `void *`, which any argument converts to.
fn loose_type(ty: Type) -> &'static str {
    match ty {
        Type::Scalar(scalar) => type_of(scalar),
        _ => "const void *",
    }
}

impl Program<'_> {
    pub(super) fn variable(&mut self, c_type: &str, name: String) -> String {
        self.declare(name, |name| format!("static {};", declaration(c_type, name)))
    }

    pub(super) fn object(&mut self, id: ObjectId) -> String {
        self.variable(
            type_of(Scalar::Handle(id.kind)),
            format!("{}_{}", id.kind.name(), id.number()),
        )
    }

    pub(super) fn place(&mut self, Place { base, offset }: Place) -> String {
        let name = match base {
            Base::Space(position) => self.spaces.name(self.plan.number(position)),
            Base::Block(index) => {
                let name = format!("host_{}", index + 1);
                let block = self.plan.blocks[index];
                if !self.declared.contains(&name) {
                    let size = block.size + block.slack;
                    let start = block.address % block.alignment();
                    self.preparations.push(format!("{name} = host_memory({size}, {start});"));
                }
                name
            }
        };
        let name = self.variable("unsigned char *", name);
        if offset == 0 { name } else { format!("{name} + {offset}") }
    }

    /// Extensions' functions are declared here, so that any headers will do.
    pub(super) fn function(&mut self, function: &Function) -> String {
        let name = &function.name;
        if function.version().is_some_and(|version| version <= (3, 0)) {
            return name.clone();
        } else if !self.declared.contains(name) {
            self.preparations.push(format!("*(void **)&{name} = extension(\"{name}\");"));
        }
        let returns = match function.returns {
            Returns::Status => "cl_int",
            Returns::Void => "void",
            Returns::Value(scalar) => type_of(scalar),
        };
        let params = function.params.iter().map(|param| {
            if param.shape.is_input() {
                loose_type(param.shape.ty).into()
            } else {
                "void *".to_string()
            }
        });
        let params: Vec<_> = params.collect();
        self.declare(name.clone(), |name| {
            literals::invocation(&format!("static {returns} (CL_API_CALL *{name})"), &params, ";")
        })
    }

    fn struct_type(&mut self, index: u8) -> String {
        let description = &builtin().structs[usize::from(index)];
        if CORE_STRUCTS.contains(&description.name.as_str()) {
            return format!("cl_{}", description.name);
        }
        let field = |field: &cltap_api::Param| {
            format!("    {};\n", declaration(loose_type(field.shape.ty), &field.name))
        };
        let fields: String = description.fields.iter().map(field).collect();
        self.declare(format!("struct {}", description.name), |name| {
            format!("{name} {{\n{fields}}};")
        })
    }

    pub(super) fn value(&mut self, call_number: u64, ty: Type, value: &Value) -> Result<String> {
        Ok(match (value, ty) {
            (Value::Null, _) => "NULL".into(),
            (Value::Number(number), Type::Scalar(scalar)) => literals::scalar(scalar, *number),
            (Value::Number(number), _) => literals::number(*number),
            (Value::Object(id), _) => self.object(*id),
            (Value::Platform, _) => "platform".into(),
            (Value::Device, _) => "device".into(),
            (Value::Place(place), _) => self.place(*place),
            (Value::Bytes(bytes), _)
                if self.spaces.has_allocations && bytes.len() >= size_of::<usize>() =>
            {
                format!("relocated({}, {})", literals::bytes(bytes), bytes.len())
            }
            (Value::Bytes(bytes), _) => literals::bytes(bytes),
            (Value::Text(text), _) => string(text),
            (Value::Code(code), _) => {
                format!("load(\"{}\")", self.folder.file(code, call_number, "code")?)
            }
            (Value::List(items), _) => self.list(call_number, ty, items)?,
            (Value::Room(size) | Value::Made { room: size, .. }, _) => {
                let words = if let Value::Room(_) = value { size.div_ceil(8) } else { *size };
                let name = format!("output_{call_number}_{}", self.declared.len());
                let room =
                    self.declare(name, |name| format!("static cl_ulong {name}[{}];", words + 1));
                format!("(void *){room}")
            }
            (Value::Callback, Type::Callback(id)) => {
                self.variable("atomic_bool", format!("called_{call_number}"));
                format!("on_{}", builtin().functions[usize::from(id)].name)
            }
            (Value::Callback | Value::UserData, _) => {
                format!("&{}", self.variable("atomic_bool", format!("called_{call_number}")))
            }
        })
    }

    fn list(&mut self, call_number: u64, ty: Type, items: &[Value]) -> Result<String> {
        let mut each = |ty| {
            items.iter().map(|item| self.value(call_number, ty, item)).collect::<Result<Vec<_>>>()
        };
        Ok(match (ty, items) {
            (Type::Properties(entry), _) => self.properties(call_number, entry, items)?,
            (_, [Value::Object(_) | Value::Device]) => format!("&{}", each(ty)?[0]),
            (Type::Array(Element::Scalar(scalar), _), _) => {
                let list = array(type_of(scalar), &each(Type::Scalar(scalar))?);
                // Lists of pointers are declared with and without `const`.
                if type_of(scalar) == "void *" { format!("(void *){list}") } else { list }
            }
            (Type::Array(Element::StructPointer(index), count), _) => {
                array("const void *", &each(Type::Array(Element::Struct(index), count))?)
            }
            (Type::Array(Element::Struct(index), _), _) => {
                let structs = items.iter().map(|item| self.fields(call_number, index, item));
                match &structs.collect::<Result<Vec<_>>>()?[..] {
                    [one] => format!("&({}){one}", self.struct_type(index)),
                    all => array(&self.struct_type(index), all),
                }
            }
            _ => array("const char *", &each(Type::Text)?),
        })
    }

    fn fields(&mut self, call_number: u64, index: u8, item: &Value) -> Result<String> {
        let description = &builtin().structs[usize::from(index)];
        let mut set = Vec::new();
        let values = if let Value::List(values) = item { &values[..] } else { &[] };
        for (field, value) in description.fields.iter().zip(values) {
            // Headers differ on the union that `mem_object` is in.
            let name = if field.name == "mem_object" { "buffer" } else { &field.name };
            if ![Value::Null, Value::Number(0)].contains(value) {
                set.push(format!(".{name} = {}", self.value(call_number, field.shape.ty, value)?));
            }
        }
        let separator = if set.len() > 2 { ",\n        " } else { ", " };
        Ok(format!("{{{}}}", if set.is_empty() { "0".into() } else { set.join(separator) }))
    }

    fn properties(&mut self, call_number: u64, entry: Scalar, items: &[Value]) -> Result<String> {
        let c_type = if entry == Scalar::Size { "cl_context_properties" } else { "cl_ulong" };
        let mut scalars = vec![Scalar::Ulong; items.len()];
        // A handle ends no list.
        let word = |item: &Value| {
            if item.object().is_some() || *item == Value::Device { 1 } else { item.number() }
        };
        for property in properties::walk(|index| items.get(index).map(word)) {
            scalars[property.values.start - 1] = Scalar::Token;
            if let Some(names::Info::One(scalar)) =
                names::token(property.key).and_then(|key| key.info)
            {
                scalars[property.values].fill(scalar);
            }
        }
        let mut entries = Vec::new();
        for (item, scalar) in items.iter().zip(scalars) {
            let cast =
                if let Value::Number(_) = item { String::new() } else { "(intptr_t)".into() };
            entries.push(cast + &self.value(call_number, Type::Scalar(scalar), item)?);
        }
        entries.push("0".into());
        Ok(array(c_type, &entries))
    }
}
