//! The functions that a kernel can reach.

use cltap_trace::sanitized::Gap;
use rustc_hash::FxHashMap;

use super::Builtin;
use crate::syntax::{Kind, Node, Unit};

#[derive(Clone, Copy)]
pub struct Function<'a> {
    /// The position of its unit.
    pub unit_number: usize,
    pub unit: &'a Unit,
    pub definition: &'a Node,
}

impl<'a> Function<'a> {
    pub fn parameters(self) -> impl Iterator<Item = &'a Node> {
        self.definition.children_of(Kind::ParmVarDecl)
    }

    pub fn body(self) -> &'a Node {
        self.definition.children_of(Kind::CompoundStmt).next().unwrap_or(self.definition)
    }

    /// Tells a declaration in it from those of other units.
    pub fn key(self, id: u64) -> Key {
        (self.unit_number, id)
    }

    pub fn own_key(self) -> Key {
        self.key(self.definition.id)
    }

    pub fn returns_pointer(self) -> bool {
        let mut results = self.body().walk().filter(|node| node.kind == Kind::ReturnStmt);
        results.any(|node| self.unit.type_of(node.child(0)).pointee().is_some())
    }
}

pub type Key = (usize, u64);

pub struct Functions<'a> {
    units: &'a [&'a Unit],
    /// The kernel comes first.
    pub all: Vec<Function<'a>>,
    /// Whether each has a barrier, in itself or in what it calls.
    has_barrier: FxHashMap<Key, bool>,
}

impl<'a> Functions<'a> {
    pub fn reached_from(units: &'a [&'a Unit], kernel: &str) -> Result<Functions<'a>, Gap> {
        let mut functions = Functions { units, all: Vec::new(), has_barrier: Default::default() };
        let is_it = |node: &&Node| {
            *node.name == *kernel
                && node.has_child(Kind::OpenCLKernelAttr)
                && node.has_child(Kind::CompoundStmt)
        };
        let found = units.iter().enumerate().find_map(|(unit_number, unit)| {
            Some(Function { unit_number, unit, definition: unit.declarations.iter().find(is_it)? })
        });
        let missing = || Gap::ClangRefused(format!("it finds no kernel {kernel}"));
        functions.visit(found.ok_or_else(missing)?);
        Ok(functions)
    }

    fn visit(&mut self, function: Function<'a>) {
        if self.has_barrier.contains_key(&function.own_key()) {
            return;
        }
        self.has_barrier.insert(function.own_key(), false);
        self.all.push(function);
        for node in function.body().walk() {
            if let Some(callee) = self.called_by(function, node) {
                self.visit(callee);
            }
            if self.leads_to_barrier(function, node) {
                self.has_barrier.insert(function.own_key(), true);
            }
        }
    }

    pub fn kernel(&self) -> Function<'a> {
        self.all[0]
    }

    /// The definition for a declaration in this unit, wherever that is.
    pub fn defined_for(&self, unit_number: usize, declaration: u64) -> Option<Function<'a>> {
        let name = self.units[unit_number].function_names.get(&declaration)?;
        let defined_in = |unit_number: usize| {
            let unit = self.units[unit_number];
            let definition = &unit.declarations[*unit.definitions.get(name)?];
            Some(Function { unit_number, unit, definition })
        };
        let is_shared = |function: &Function<'_>| *function.definition.storage_class != *"static";
        defined_in(unit_number)
            .or_else(|| (0..self.units.len()).filter_map(defined_in).find(is_shared))
    }

    pub fn is_reached(&self, function: Function<'_>) -> bool {
        self.has_barrier.contains_key(&function.own_key())
    }

    /// The program's own function that this node calls.
    pub fn called_by(&self, caller: Function<'_>, node: &Node) -> Option<Function<'a>> {
        self.defined_for(caller.unit_number, node.callee()?.id)
    }

    /// Any other function that this node calls.
    pub fn builtin(&self, caller: Function<'_>, node: &Node) -> Option<Builtin> {
        let callee = node.callee().filter(|_| self.called_by(caller, node).is_none())?;
        Some(Builtin::named(&callee.name))
    }

    pub fn has_barrier(&self, function: Function<'_>) -> bool {
        self.has_barrier[&function.own_key()]
    }

    /// Whether this node calls a barrier, or a function with one.
    pub fn leads_to_barrier(&self, caller: Function<'_>, node: &Node) -> bool {
        match self.called_by(caller, node) {
            Some(callee) => self.has_barrier(callee),
            None => self.builtin(caller, node).is_some_and(Builtin::is_barrier),
        }
    }
}
