//! A parsed source.

mod node;
mod types;

use std::ops::Range;

use cltap_trace::sanitized::Gap;
pub use node::{Cast, Kind, Node};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use types::Typedefs;
pub use types::{Scalar, Shape, Type};

use crate::source::Run;
use crate::{Clang, Text, on_large_stack};

/// What a driver compiles at once. A linked program has several.
pub struct Unit {
    pub(crate) text: Text,
    /// Those of the text itself.
    pub(crate) declarations: Vec<Node>,
    typedefs: Typedefs,
    /// The mangled name of each declaration of a function, by its id.
    pub(crate) function_names: FxHashMap<u64, Box<str>>,
    /// The position among `declarations` of each function's definition, by its mangled name.
    pub(crate) definitions: FxHashMap<Box<str>, usize>,
    pub(crate) variables: FxHashMap<u64, Variable>,
    /// Every struct's size is a multiple of this.
    pub(crate) struct_multiple: u64,
    pub(crate) has_pointers_in_structs: bool,
}

pub(crate) struct Variable {
    pub name: Box<str>,
    pub of_type: Type,
    /// It is `const`, and its value has no address in it.
    pub is_const: bool,
    /// Of its name in the text, which tells it from others.
    pub offset: usize,
}

impl Unit {
    pub fn parse(clang: &Clang, text: Text) -> Result<Unit, Gap> {
        let dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json"].map(String::from);
        let arguments = [&text.for_parser[..], &dump].concat();
        let output = Run::new(clang)?.output(&arguments, text.code.as_bytes())?;
        output.error.map_or(Ok(()), Err)?;
        let root = on_large_stack(|| {
            let mut json = serde_json::Deserializer::from_slice(&output.bytes);
            json.disable_recursion_limit();
            let mut root = Node::deserialize(&mut json)?;
            root.mend_ranges(&text.code);
            serde_json::Result::Ok(root)
        });
        let unreadable = |error| Gap::ClangRefused(format!("its output is unreadable: {error}"));
        Ok(Unit::index(text, root.map_err(unreadable)?))
    }

    fn index(text: Text, mut root: Node) -> Unit {
        let typedefs = typedefs_in(&root);
        let mut declarations = std::mem::take(&mut root.inner);
        declarations.retain(|node| !node.is_implicit && !node.range().is_empty());
        let mut function_names = FxHashMap::default();
        let mut variables = FxHashMap::default();
        let (mut struct_multiple, mut has_pointers_in_structs) = (4, false);
        for node in declarations.iter().flat_map(Node::walk) {
            match node.kind {
                Kind::FunctionDecl => _ = function_names.insert(node.id, node.mangled_name.clone()),
                Kind::VarDecl | Kind::ParmVarDecl => {
                    let of_type = Type::parse(&node.type_name, &typedefs);
                    let offset = node.name_range().unwrap_or_default().start;
                    let takes_address =
                        |node: &Node| node.is_unary("&") || node.is_cast(Cast::ArrayToPointerDecay);
                    let is_const = node.type_name.starts_with("const ")
                        && !node.type_name.contains('*')
                        && node.initializer().is_some_and(|value| !value.walk().any(takes_address));
                    let name = node.name.clone();
                    variables.insert(node.id, Variable { name, of_type, is_const, offset });
                }
                Kind::FieldDecl => {
                    let element = node.type_name.split('[').next().unwrap_or_default();
                    match Type::parse(element, &typedefs).shape {
                        Shape::Number(Scalar { size: ..4, .. }, _) | Shape::Array(_) => {
                            struct_multiple = 1
                        }
                        Shape::Pointer(_) => has_pointers_in_structs = true,
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        let is_defined = |node: &Node| node.has_child(Kind::CompoundStmt);
        let defined = declarations.iter().enumerate().filter(|(_, node)| is_defined(node));
        let definitions = defined.map(|(at, node)| (node.mangled_name.clone(), at)).collect();
        Unit {
            text,
            declarations,
            typedefs,
            function_names,
            definitions,
            variables,
            struct_multiple,
            has_pointers_in_structs,
        }
    }

    pub(crate) fn type_of(&self, node: &Node) -> Type {
        Type::parse(&node.type_name, &self.typedefs)
    }

    /// Of a variable. Only the driver knows the size of a struct.
    pub(crate) fn likely_size(&self, variable: &Node) -> u64 {
        const STRUCT_BYTES: u64 = 64;
        let mut parts = variable.type_name.split('[');
        let element = Type::parse(parts.next().unwrap_or_default(), &self.typedefs);
        let lengths = parts.filter_map(|part| part.trim_end_matches(']').parse().ok());
        lengths.fold(element.number_size().unwrap_or(STRUCT_BYTES), u64::saturating_mul)
    }

    pub(crate) fn code(&self, range: Range<usize>) -> &str {
        self.text.code.get(range).unwrap_or_default()
    }

    /// The value of a decimal literal.
    pub(crate) fn literal(&self, node: &Node) -> Option<u64> {
        let node = node.without_parentheses();
        let digits = self.code(node.range());
        let is_decimal =
            node.kind == Kind::IntegerLiteral && (digits == "0" || !digits.starts_with('0'));
        digits.parse().ok().filter(|_| is_decimal)
    }
}

/// Without recursion, since it may happen on a small stack.
impl Drop for Unit {
    fn drop(&mut self) {
        while let Some(mut node) = self.declarations.pop() {
            self.declarations.append(&mut node.inner);
        }
    }
}

fn typedefs_in(root: &Node) -> Typedefs {
    let mut typedefs = Typedefs::default();
    for node in root.walk().filter(|node| node.kind == Kind::TypedefDecl) {
        // A name that comes up in its own meaning would be resolved for ever.
        let words = node.type_name.split(|one: char| !one.is_alphanumeric() && one != '_');
        let is_tagged =
            ["enum ", "struct ", "union "].iter().any(|tag| node.type_name.contains(tag));
        let is_circular = !is_tagged && words.into_iter().any(|word| *word == *node.name);
        let meaning = Some(node.type_name.clone()).filter(|_| !is_circular);
        let known = typedefs.entry(node.name.clone()).or_insert_with(|| meaning.clone());
        if *known != meaning {
            *known = None;
        }
    }
    typedefs
}
