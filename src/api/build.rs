//! Turns `opencl.api` into what must exist at compile time: ids, shapes and C signatures.

#![allow(dead_code, reason = "the crate's parser is shared whole")]

#[path = "src/function.rs"]
mod function;
#[path = "src/parse.rs"]
mod parse;
#[path = "src/types.rs"]
mod types;

use std::path::Path;
use std::{env, fs};

use function::{Api, Function, Returns};
use types::Shape;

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
    use types::{Element, Type};
    let scalar = |s: types::Scalar| match s {
        types::Scalar::Handle(kind) => format!("Scalar::Handle(Kind::{kind:?})"),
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
