//! Calls' arguments and results as JSON.

use std::fmt::Write;

use cltap_api::{Group, Returns, Scalar, Type};
use cltap_trace::{Call, Trace};

use super::numbers::{push_hex_bytes, push_number};
use super::walk::{Syntax, Walk, push_id};
use crate::{Model, ObjectId};

struct Json<'a>(&'a mut String);

/// Appends JSON, escaping the characters that JSON allows and terminals act on.
pub fn json_safe(out: &mut String, json: &str) {
    for character in json.chars() {
        match character {
            '\x7f'.. if character.escape_debug().len() > 1 => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    _ = write!(out, "\\u{unit:04x}");
                }
            }
            _ => out.push(character),
        }
    }
}

pub fn json_string(out: &mut String, text: &str) {
    json_safe(out, &serde_json::Value::from(text).to_string());
}

impl Syntax for Json<'_> {
    fn out(&mut self) -> &mut String {
        self.0
    }

    fn null(&mut self) {
        self.0.push_str("null");
    }

    fn boolean(&mut self, value: bool) {
        self.0.push_str(if value { "true" } else { "false" });
    }

    fn symbol(&mut self, write: impl FnOnce(&mut String)) {
        self.0.push('"');
        write(self.0);
        self.0.push('"');
    }

    fn object(&mut self, id: ObjectId, _: Option<&str>) {
        self.symbol(|out| push_id(out, id));
    }

    fn text(&mut self, text: &str) {
        json_string(self.0, text);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.symbol(|out| push_hex_bytes(out, bytes));
    }

    fn untyped(&mut self, value: u64, _: usize) {
        push_number(self.0, value);
    }

    fn key(&mut self, name: &str) {
        self.0.extend(["\"", name, "\": "]);
    }

    fn most_items(&self) -> usize {
        usize::MAX
    }
}

/// Appends an object with every argument of the current call or an open one.
pub fn json_arguments(out: &mut String, model: &Model, trace: &Trace, call: &Call) {
    out.push('{');
    let mut walk = Walk::new(Json(out), model, trace, call);
    for (index, param) in call.function.params.iter().enumerate() {
        walk.syntax.0.push_str(if index == 0 { "" } else { ", " });
        walk.syntax.key(&param.name);
        match param.shape.ty {
            Type::Errcode if call.end.is_some() => {
                walk.scalar(Scalar::Enum(Group::ERROR), call.status as u64)
            }
            ty => walk.value(ty, call.at(index), &|index| call.at(index)),
        }
    }
    walk.syntax.0.push('}');
}

/// Appends the members `result` and, for a function that returns a value, `returned`.
pub fn json_result(out: &mut String, model: &Model, trace: &Trace, call: &Call) {
    let mut walk = Walk::new(Json(out), model, trace, call);
    walk.syntax.key("result");
    let has_status = call.function.returns == Returns::Status || call.function.errcode.is_some();
    if !has_status || call.end.is_none() {
        walk.syntax.null();
    } else if let Some(name) = cltap_api::names::error(call.status) {
        walk.syntax.symbol(|out| out.push_str(name));
    } else {
        walk.syntax.symbol(|out| push_number(out, call.status));
    }
    if let Returns::Value(scalar) = call.function.returns {
        walk.syntax.0.push_str(", \"returned\": ");
        walk.scalar(scalar, call.returned);
    }
}
