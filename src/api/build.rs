//! Turns `opencl.api` into what must exist at compile time: ids, shapes, C signatures,
//! and the names and structs by which the library reads and makes calls.

#![allow(dead_code, reason = "the crate's parser is shared whole")]

#[path = "src/function.rs"]
mod function;
#[path = "src/parse.rs"]
mod parse;
#[path = "src/types.rs"]
mod types;

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use function::{Api, Function, Returns};
use types::{Scalar, Shape, Type};

fn main() {
    println!("cargo::rerun-if-changed=opencl.api");
    let api = Api::parse(include_str!("opencl.api")).unwrap_or_else(|e| panic!("opencl.api: {e}"));
    let each =
        |line: &dyn Fn(&Function) -> String| api.functions.iter().map(line).collect::<String>();
    let count = api.functions.len();
    let slots = api.functions.iter().filter(|f| f.slot.is_some()).count();
    let ids = each(&|f| format!("pub const {}: usize = {};\n", identifier(f), f.id));
    let shapes = each(&|f| {
        format!("&[{}],\n", f.params.iter().map(|p| literal(p.shape)).collect::<String>())
    });
    let signatures = each(&signature);
    let names = parameter_names(&api);
    let structs = each(&call_struct);
    let code = format!(
        "/// Functions in this build's description.
        pub const FUNCTIONS: usize = {count};
        /// Entries in the newest ICD dispatch table.
        pub const SLOTS: usize = {slots};
        /// Each function's position in this build's description.
        #[allow(non_upper_case_globals)]
        pub mod id {{ {ids} }}
        /// The shapes of each function's parameters, for code that is specialised at compile time.
        pub const SHAPES: [&[Shape]; FUNCTIONS] = [{shapes}];
        /// Every parameter's name, for reading a call of any function.
        #[allow(non_upper_case_globals)]
        pub mod arg {{ use super::Arg; {names} }}
        /// A struct for each function, whose fields are its arguments.
        #[allow(non_camel_case_types, non_snake_case)]
        pub mod calls {{ use super::{{Signature, Word}}; {structs} }}
        /// Invokes a macro on every C signature, each written as
        /// `[id name hot (index name: type, ...) -> type, \"symbol version\"]`.
        #[macro_export]
        macro_rules! with_signatures {{ ($then:ident) => {{ $then! {{ {signatures} }} }}; }}"
    );
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("generated.rs"), code).expect("OUT_DIR is writable");
}

fn identifier(function: &Function) -> String {
    let suffix = function.before.map(|version| format!("_before_{version:x}"));
    format!("{}{}", function.name, suffix.unwrap_or_default())
}

fn literal(shape: Shape) -> String {
    use types::Element;
    let scalar = |s: Scalar| match s {
        Scalar::Handle(kind) => format!("Scalar::Handle(Kind::{kind:?})"),
        other => format!("Scalar::{other:?}"),
    };
    let ty = match shape.ty {
        Type::Scalar(s) => format!("Scalar({})", scalar(s)),
        Type::Properties(s) => format!("Properties({})", scalar(s)),
        Type::Bytes(content, count) => format!("Bytes(Content::{content:?}, Count::{count:?})"),
        Type::Array(Element::Scalar(s), count) => {
            format!("Array(Element::Scalar({}), Count::{count:?})", scalar(s))
        }
        Type::Array(element, count) => format!("Array(Element::{element:?}, Count::{count:?})"),
        other => format!("{other:?}"),
    };
    format!("Shape {{ ty: Type::{ty}, flow: Flow::{:?} }},", shape.flow)
}

fn signature(function: &Function) -> String {
    // Asking with an impossible pointer width tells pointer-sized types from the rest.
    let rust_type = |width| match width {
        4 => "u32",
        8 => "u64",
        _ => "usize",
    };
    let params: String = (function.params.iter().enumerate())
        .map(|(index, param)| {
            format!("{index} {}: {},", param.name, rust_type(param.shape.width(0)))
        })
        .collect();
    let returns = match function.returns {
        Returns::Status => "u32",
        Returns::Void => "()",
        Returns::Value(scalar) => rust_type(scalar.width(0)),
    };
    let export = function.export.as_ref().map(|v| format!(", \"OPENCL_{v}\"")).unwrap_or_default();
    let (id, name, hot) = (function.id, identifier(function), function.hot);
    format!("[{id} {name} {hot} ({params}) -> {returns}{export}]\n")
}

/// How Rust code holds an argument. Handles, addresses and sizes are `u64` in any process.
fn value_type(shape: Shape) -> &'static str {
    match shape.ty {
        Type::Scalar(Scalar::Bool) => "bool",
        Type::Scalar(Scalar::Int) => "i32",
        Type::Scalar(Scalar::Enum(types::Group::STATUS)) => "i32",
        _ if shape.width(0) == 4 => "u32",
        _ => "u64",
    }
}

fn parameter_names(api: &Api) -> String {
    let mut types = BTreeMap::new();
    for param in api.functions.iter().flat_map(|function| &function.params) {
        let ty = types.entry(&param.name).or_insert(value_type(param.shape));
        if *ty != value_type(param.shape) {
            *ty = "u64";
        }
    }
    let constant = |(name, ty): (&String, &str)| {
        let position = |f: &Function| format!("\\x{:02x}", f.param(name).unwrap_or(0xff));
        let positions: String = api.functions.iter().map(position).collect();
        format!("pub const {name}: Arg<{ty}> = Arg::new(b\"{positions}\");\n")
    };
    types.into_iter().map(constant).collect()
}

fn call_struct(function: &Function) -> String {
    let (id, name) = (function.id, identifier(function));
    let mut fields = String::new();
    let mut stores = String::new();
    for (index, param) in function.params.iter().enumerate() {
        fields += &format!("pub {}: {},", param.name, value_type(param.shape));
        stores += &format!("_words[{index}] = self.{}.into_word();", param.name);
    }
    format!(
        "#[derive(Default)] pub struct {name} {{ {fields} }}
        impl Signature for {name} {{
            const ID: usize = {id};
            #[inline] fn store(self, _words: &mut [u64]) {{ {stores} }}
        }}\n"
    )
}
