//! A unit's functions: their added parameters, and what they do first.

use std::fmt::Write;
use std::ops::Range;

use super::Added;
use super::edits::Edits;
use super::spans::address_of;
use super::writer::Writer;
use crate::analysis::Function;
use crate::syntax::{Kind, Node, Unit};

/// Past this many sites, to inline every function could keep a compiler busy for minutes.
const MAX_SITES_INLINED: usize = 2000;

const KERNEL_ATTRIBUTES: [Kind; 5] = [
    Kind::OpenCLKernelAttr,
    Kind::OpenCLIntelReqdSubGroupSizeAttr,
    Kind::ReqdWorkGroupSizeAttr,
    Kind::VecTypeHintAttr,
    Kind::WorkGroupSizeHintAttr,
];

impl<'a> Writer<'a> {
    /// The unit with checks, and without the functions that the kernel does not reach.
    pub fn unit(&mut self, unit_number: usize, unit: &'a Unit) -> String {
        let functions = &self.analysis.functions;
        let mut edits = Edits::default();
        for declaration in unit.declarations.iter().filter(|node| node.kind == Kind::FunctionDecl) {
            let is_definition = declaration.has_child(Kind::CompoundStmt);
            let function = functions.defined_for(unit_number, declaration.id);
            match function.filter(|&function| functions.is_reached(function)) {
                None if is_definition => edits.replace(declaration.range(), ""),
                None => {}
                Some(function) => {
                    self.function = function;
                    self.edit_signature(unit, declaration, &mut edits);
                    if is_definition {
                        self.edit_body(function, &mut edits);
                    }
                }
            }
        }
        self.apply(edits, unit, 0..unit.text.code.len())
    }

    /// `declaration` is one of the current function, in `unit`.
    fn edit_signature(&mut self, unit: &Unit, declaration: &Node, edits: &mut Edits) {
        let added = if self.is_in_kernel() {
            let has_size = declaration.has_child(Kind::ReqdWorkGroupSizeAttr);
            if let Some(size) = self.variant.group_size.as_ref().filter(|_| !has_size) {
                let [x, y, z] = [0, 1, 2].map(|axis| size.get(axis).unwrap_or(&1));
                let attribute = format!("__attribute__((reqd_work_group_size({x}, {y}, {z}))) ");
                edits.insert(declaration.range().start, attribute);
            }
            self.added().into_iter().map(kernel_parameter).collect()
        } else {
            // A kernel that is called is a plain function here.
            let attributes =
                declaration.inner.iter().filter(|one| KERNEL_ATTRIBUTES.contains(&one.kind));
            attributes.for_each(|attribute| edits.replace(attribute.range(), ""));
            self.helper_parameters()
        };
        let added = added.join(", ");
        let list = parameter_list(&unit.text.code, declaration).unwrap_or_default();
        if declaration.has_child(Kind::ParmVarDecl) {
            edits.insert(list.end, format!(", {added}"));
        } else {
            edits.replace(list, added);
        }
    }

    fn helper_parameters(&self) -> Vec<String> {
        let mut added = vec!["private cltap_state *cltap".to_owned()];
        let pointers =
            self.function.parameters().filter(|one| self.source().type_of(one).names_memory());
        added.extend(pointers.map(|pointer| format!("cltap_span {}", self.span_name(pointer.id))));
        added.extend(
            self.function.returns_pointer().then(|| "private cltap_span *cltap_result".into()),
        );
        added
    }

    fn edit_body(&mut self, function: Function<'a>, edits: &mut Edits) {
        let (definition, body) = (function.definition, function.body());
        let mut inside = Edits::default();
        self.edit(body, &mut inside);
        let mut start = if self.is_in_kernel() { self.kernel_start() } else { String::new() };
        start.extend(std::mem::take(&mut self.declarations));
        let Range { start: open, end } = body.range();
        edits.insert(after_leading_pragmas(&function.unit.text.code, open + 1), start + "\n");
        edits.append(inside);
        if let Some(arrival) = self.arrival_at_end() {
            edits.insert(end - 1, arrival);
        }
        // Only so do spans stay in registers. And an `inline` function has no other definition.
        let is_small = self.sites.count() < MAX_SITES_INLINED;
        if !self.is_in_kernel()
            && !definition.has_child(Kind::NoInlineAttr)
            && (is_small || definition.inline)
        {
            edits.insert(definition.range().start, "__attribute__((always_inline)) ");
        }
    }

    fn kernel_start(&mut self) -> String {
        let mut text =
            "cltap_state cltap_own = {}; private cltap_state *const cltap = &cltap_own; "
                .to_owned();
        text += "cltap_start(cltap, cltap_out, cltap_allocations); ";
        if self.variant.is_cpu && !self.has_barriers() && !self.analysis.traits.has_group_functions
        {
            text += "if (CLTAP_SEEMS_TO_VARY) return; ";
        }
        let added = self.added();
        if added.contains(&Added::Numbers) {
            text += "cltap_start_cells(cltap, cltap_numbers, cltap_cells); ";
        }
        if added.contains(&Added::LocalCells) {
            text += "cltap_start_local_cells(cltap, cltap_local_cells); ";
        } else if self.has_local_cells() {
            text += "cltap_start_local_cells(cltap, cltap_numbers); ";
        }
        for (index, parameter) in self.function.parameters().enumerate() {
            let name = &*parameter.name;
            let Some(object) = self.object_of(index) else {
                text += &self.float_input(name, &self.source().type_of(parameter));
                continue;
            };
            let set = if added.contains(&Added::Set(index)) {
                format!("cltap_set_{index}")
            } else {
                "0".into()
            };
            let span = if added.contains(&Added::Extent(index)) {
                let address = address_of(name, self.analysis.objects[object].space);
                format!("cltap_argument({object}, {address}, cltap_extent_{index}, {set})")
            } else {
                format!("cltap_span_of({object}, 0, 0)")
            };
            text += &self.register(object, &span);
            _ = write!(
                text,
                "cltap_span {} = cltap->objects[{object}]; ",
                self.span_name(parameter.id)
            );
        }
        text
    }
}

fn kernel_parameter(added: Added) -> String {
    match added {
        Added::Report => "global cltap_report *cltap_out".into(),
        Added::AllocationCount => "uint cltap_allocations".into(),
        Added::Numbers => "uint4 cltap_numbers".into(),
        Added::Cells => "global ulong *cltap_cells".into(),
        Added::LocalCells => "local ulong *cltap_local_cells".into(),
        Added::Extent(index) => format!("ulong4 cltap_extent_{index}"),
        Added::Set(index) => format!("global uchar *cltap_set_{index}"),
    }
}

/// What is between the parentheses after a function's name.
fn parameter_list(code: &str, declaration: &Node) -> Option<Range<usize>> {
    let name = declaration.name_range()?;
    let start = name.end + code.get(name.end..)?.find('(')? + 1;
    let mut depth = 1;
    let length = code[start..].find(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0
    })?;
    Some(start..start + length)
}

/// A pragma about floats must be the first thing in its block.
fn after_leading_pragmas(code: &str, mut offset: usize) -> usize {
    loop {
        let rest = code[offset..].trim_start();
        let line = rest.split_inclusive('\n').next().unwrap_or_default();
        if !line.starts_with("#pragma") || !(line.contains("FP_") || line.contains(" fp ")) {
            return offset;
        }
        offset = code.len() - rest.len() + line.len();
    }
}
