//! Calls in the manner of `strace`.

use std::fmt::Write;

use cltap_api::{Count, Kind, Returns, Role, Scalar, Type, names};
use cltap_trace::{Call, Trace};

use super::numbers::{push_hex, push_hex_bytes, push_number};
use super::printable;
use super::walk::{Syntax, Walk, push_id};
use crate::{Model, ObjectId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Shortens long strings and lists.
    Brief,
    Full,
}

struct Text<'a>(&'a mut String, Style);

impl Text<'_> {
    fn limit(&self, brief: usize) -> usize {
        if self.1 == Style::Brief { brief } else { usize::MAX }
    }
}

impl Syntax for Text<'_> {
    fn out(&mut self) -> &mut String {
        self.0
    }

    fn null(&mut self) {
        self.0.push_str("NULL");
    }

    fn boolean(&mut self, value: bool) {
        self.0.push_str(if value { "CL_TRUE" } else { "CL_FALSE" });
    }

    fn symbol(&mut self, write: impl FnOnce(&mut String)) {
        write(self.0);
    }

    fn object(&mut self, id: ObjectId, name: Option<&str>) {
        push_id(self.0, id);
        if let Some(name) = name {
            self.0.push('<');
            self.0.push_str(name);
            self.0.push('>');
        }
    }

    fn text(&mut self, text: &str) {
        let shown = text.char_indices().nth(self.limit(160)).map_or(text, |(end, _)| &text[..end]);
        self.0.extend([
            "\"",
            &printable(shown).replace('"', "\\\""),
            "\"",
            if shown == text { "" } else { "..." },
        ]);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        let shown = &bytes[..bytes.len().min(self.limit(32))];
        self.0.push('<');
        push_hex_bytes(self.0, shown);
        self.0.push_str(if shown == bytes { ">" } else { "...>" });
    }

    fn untyped(&mut self, value: u64, width: usize) {
        let unused = 64 - 8 * width;
        let signed = (value << unused) as i64 >> unused;
        let float =
            if width == 4 { f32::from_bits(value as u32).into() } else { f64::from_bits(value) };
        if width < 4 || (0..1 << 24).contains(&signed) {
            push_number(self.0, value);
        } else if (-(1 << 22)..0).contains(&signed) {
            push_number(self.0, signed);
        } else {
            push_hex(self.0, value);
            let is_likely_float = (1e-9..1e9).contains(&float.abs());
            if is_likely_float && width == 4 {
                _ = write!(self.0, " ({:?}f)", float as f32);
            } else if is_likely_float {
                _ = write!(self.0, " ({float:?})");
            }
        }
    }

    fn key(&mut self, name: &str) {
        self.0.push_str(name);
        self.0.push('=');
    }

    fn most_items(&self) -> usize {
        self.limit(16)
    }
}

/// Leaves out what says nothing: outputs that were not asked for, an empty wait list, and the
/// length of a list that is shown.
fn is_noise(call: &Call, index: usize) -> bool {
    let params = &call.function.params;
    let arg = call.at(index);
    let is_length = |(list, param): (usize, &cltap_api::Param)| {
        matches!(param.shape.ty, Type::Array(_, Count::Param(count)) if usize::from(count) == index)
            && param.shape.is_input()
            && arg.number() == Some(call.at(list).items().len() as u64)
    };
    if !params[index].shape.is_input() {
        arg.is_null() || arg.is_missing()
    } else if call.function.wait_list == Some(index) {
        arg.is_null() && index > 0 && is_noise(call, index - 1)
    } else {
        params[index].name.starts_with("num_") && params.iter().enumerate().any(is_length)
    }
}

/// Appends `clFunction(arguments) = result` for the current call or an open one.
pub fn call_text(out: &mut String, model: &Model, trace: &Trace, call: &Call, style: Style) {
    if call.is_callback() {
        out.push_str("callback ");
    }
    out.push_str(&call.function.name);
    out.push('(');
    let mut walk = Walk::new(Text(out, style), model, trace, call);
    let shown =
        call.function.params.iter().enumerate().filter(|&(index, _)| !is_noise(call, index));
    for (position, (index, param)) in shown.enumerate() {
        if position > 0 {
            walk.syntax.0.push_str(", ");
        }
        let plain = matches!(param.shape.ty, Type::Scalar(Scalar::Handle(kind)) if index == 0 || (kind != Kind::Mem && kind != Kind::Svm));
        if !plain {
            walk.syntax.key(&param.name);
        }
        match call.at(index) {
            arg if arg.is_missing() => walk.syntax.0.push('?'),
            arg => walk.value(param.shape.ty, arg, &|index| call.at(index)),
        }
    }
    walk.syntax.0.push(')');
    match call.function.returns {
        _ if call.end.is_none() => walk.syntax.0.push_str(" <unfinished>"),
        Returns::Void => {}
        Returns::Value(scalar) if call.status == 0 => {
            walk.syntax.0.push_str(" = ");
            walk.scalar(scalar, call.returned);
            let name = || call.arg("func_name").text().unwrap_or_default();
            if call.function.role == Role::Lookup
                && call.returned != 0
                && trace.api().function(&name()).is_none()
            {
                walk.syntax.0.push_str(" (unknown to cltap: calls to it are not recorded)");
            }
        }
        _ if call.status == 0 => walk.syntax.0.push_str(" = CL_SUCCESS"),
        // A link that fails may give a program all the same.
        Returns::Value(scalar) if call.gives_object_despite_error() => {
            walk.syntax.0.extend([" = ", &result_text(call), ", "]);
            walk.scalar(scalar, call.returned);
        }
        _ => walk.syntax.0.extend([" = ", &result_text(call)]),
    }
}

/// Appends one argument of the current call or an open one, in full.
pub fn argument_text(out: &mut String, model: &Model, trace: &Trace, call: &Call, param: usize) {
    match call.function.params.get(param).filter(|_| !call.at(param).is_missing()) {
        Some(description) => Walk::new(Text(out, Style::Full), model, trace, call).value(
            description.shape.ty,
            call.at(param),
            &|index| call.at(index),
        ),
        None => out.push('?'),
    }
}

/// How a call went wrong: its error code, or that it gave null.
pub fn result_text(call: &Call) -> String {
    if call.status == 0 && call.failed() {
        "NULL".into()
    } else {
        names::describe_error(call.status)
    }
}
