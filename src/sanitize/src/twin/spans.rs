//! Keeps a span beside each pointer: the memory that it was derived from, and so may reach.

use cltap_trace::sanitized::{Memory, Space};

use super::edits::Edits;
use super::writer::Writer;
use crate::analysis::Origin;
use crate::syntax::{Kind, Node};

const UNKNOWN: &str = "CLTAP_UNKNOWN_SPAN";

pub fn address_of(pointer: &str, space: Space) -> String {
    let name = if space == Space::Constant { "CLTAP_CONSTANT_ADDRESS" } else { "CLTAP_ADDRESS" };
    format!("{name}({pointer})")
}

impl<'a> Writer<'a> {
    /// The name of the span beside a followed variable.
    pub fn span_name(&self, variable: u64) -> String {
        format!("cltap_span_{}", self.source().variables[&variable].offset)
    }

    /// An expression for the span, which holds once the pointer has been evaluated.
    pub fn span(&mut self, origin: &Origin<'a>) -> String {
        match origin {
            _ if self.is_plain => UNKNOWN.into(),
            Origin::Unknown | Origin::Literal => UNKNOWN.into(),
            Origin::Null => "CLTAP_NULL_SPAN".into(),
            Origin::Follows(variable) => self.span_name(*variable),
            Origin::Variable(variable) => self.variable_span(*variable),
            Origin::Result(call) => result_name(call),
            Origin::Either(node, both) => {
                let [first, second] = [self.span(&both[0]), self.span(&both[1])];
                format!("({} ? {first} : {second})", choice_name(node))
            }
            Origin::Cast(inner) => self.span(inner),
        }
    }

    pub fn span_of_value(&mut self, value: &'a Node) -> String {
        self.span(&self.analysis.origin(self.function, value))
    }

    /// The position among the sites' objects of any variable.
    pub fn variable_object(&mut self, id: u64) -> usize {
        if let Some(object) = self.analysis.local_object(self.function, id) {
            return object;
        }
        let variable = &self.source().variables[&id];
        let key = (self.function.unit_number, variable.offset);
        *self.variable_objects.entry(key).or_insert_with(|| {
            let (name, space) = (variable.name.to_string(), variable.of_type.space);
            self.sites.objects.push(Memory { name, space, argument: None, address: 0, size: None });
            self.sites.objects.len() - 1
        })
    }

    fn variable_span(&mut self, id: u64) -> String {
        match self.analysis.local_object(self.function, id) {
            Some(object) => format!("cltap->objects[{object}]"),
            None => self.new_span(id),
        }
    }

    fn new_span(&mut self, id: u64) -> String {
        let variable = &self.source().variables[&id];
        let name = &variable.name;
        let start = address_of(&format!("&{name}"), variable.of_type.space);
        format!("cltap_span_of({}, {start}, sizeof({name}))", self.variable_object(id))
    }

    /// Puts a span into the state, with the cells that local memory gets there.
    pub fn register(&self, object: usize, span: &str) -> String {
        let is_local = self.analysis.objects[object].space == Space::Local;
        if is_local && self.has_cells(object) {
            return format!("cltap->objects[{object}] = cltap_with_local_cells(cltap, {span}); ");
        }
        format!("cltap->objects[{object}] = {span}; ")
    }

    pub fn register_local_variables(&mut self, statement: &'a Node, edits: &mut Edits) {
        let mut text = String::new();
        for variable in statement.children_of(Kind::VarDecl) {
            if let Some(object) = self.analysis.local_object(self.function, variable.id) {
                let span = self.new_span(variable.id);
                text += &self.register(object, &span);
            } else if let Some(value) = variable.initializer().filter(|_| !text.is_empty())
                && self.analysis.is_followed(self.function, variable.id)
            {
                // In `local int all[8], *part = all;` it has got its span too early.
                text +=
                    &format!("{} = {}; ", self.span_name(variable.id), self.span_of_value(value));
            }
        }
        edits.insert(statement.range().end, text);
    }

    /// For a variable's declaration. Gives whether that is a followed one, and so is dealt with.
    pub fn start_following(&mut self, variable: &'a Node, edits: &mut Edits) -> bool {
        if !self.analysis.is_followed(self.function, variable.id) {
            return false;
        }
        let span_name = self.span_name(variable.id);
        self.declarations.insert(format!("cltap_span {span_name} = {UNKNOWN}; "));
        if let Some(value) = variable.initializer() {
            let (name, text, span) = (&variable.name, self.text(value), self.span_of_value(value));
            let first = format!("CLTAP_VALUE({name}) cltap_first = {text}");
            edits.replace(
                value.range(),
                format!("({{ {first}; {span_name} = {span}; cltap_first; }})"),
            );
        }
        true
    }

    pub fn assigned_pointer(&mut self, node: &'a Node) -> Option<String> {
        let target = node.child(0);
        let variable = self.analysis.followed_variable(self.function, target)?;
        let value = node.is_binary("=").then(|| node.child(1))?;
        let (name, span_name) = (self.plain(target), self.span_name(variable));
        let (text, span) = (self.text(value), self.span_of_value(value));
        Some(format!("({name} = {text}, {span_name} = {span}, {name})"))
    }

    /// For a `?:`. Gives whether it is one of pointers, and so is dealt with.
    pub fn remember_choice(&mut self, node: &'a Node, edits: &mut Edits) -> bool {
        if !self.source().type_of(node).names_memory() {
            return false;
        }
        let (name, condition) = (choice_name(node), node.child(0));
        self.declarations.insert(format!("bool {name} = false; "));
        edits.replace(condition.range(), format!("({name} = !!({}))", self.text(condition)));
        node.inner.iter().skip(1).for_each(|branch| self.edit(branch, edits));
        true
    }

    pub fn returned_pointer(&mut self, statement: &'a Node) -> Option<String> {
        let value = statement.child(0);
        self.source().type_of(value).pointee()?;
        let (keep, result) = match self.analysis.origin(self.function, value) {
            // A variable would be no null pointer constant.
            Origin::Null => (String::new(), self.text(value)),
            _ => (self.hoist("cltap_value", value), "cltap_value".into()),
        };
        let span = self.span_of_value(value);
        Some(format!("do {{ {keep}*cltap_result = {span}; return {result}; }} while (0)"))
    }

    /// The program's functions take the state, a span for each pointer, and room for their result's.
    pub fn add_span_arguments(&mut self, call: &'a Node, edits: &mut Edits) {
        let Some(callee) = self.analysis.functions.called_by(self.function, call) else { return };
        let mut added = vec!["cltap".to_owned()];
        for (parameter, argument) in callee.parameters().zip(call.arguments()) {
            if callee.unit.type_of(parameter).names_memory() {
                added.push(self.span_of_value(argument));
            }
        }
        if callee.returns_pointer() {
            self.declarations.insert(format!("cltap_span {} = {UNKNOWN}; ", result_name(call)));
            added.push(format!("&{}", result_name(call)));
        }
        let comma = if call.arguments().is_empty() { "" } else { ", " };
        edits.insert(call.range().end.saturating_sub(1), format!("{comma}{}", added.join(", ")));
    }
}

fn result_name(call: &Node) -> String {
    format!("cltap_result_{}", call.range().end)
}

fn choice_name(conditional: &Node) -> String {
    format!("cltap_choice_{}", conditional.child(0).range().end)
}
