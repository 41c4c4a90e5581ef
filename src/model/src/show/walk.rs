//! Decodes arguments into names, numbers and lists.

use std::fmt::Write;

use cltap_api::names::{self, Info};
use cltap_api::{Content, Element, Group, Kind, Param, Scalar, Type, properties};
use cltap_trace::{Arg, Call, Trace};

use super::numbers::{push_hex, push_number};
use crate::{Frame, Model, ObjectId};

/// A syntax for decoded values.
pub trait Syntax {
    fn out(&mut self) -> &mut String;
    fn null(&mut self);
    fn boolean(&mut self, value: bool);
    /// A name or an address: plain ASCII.
    fn symbol(&mut self, write: impl FnOnce(&mut String));
    fn object(&mut self, id: ObjectId, name: Option<&str>);
    fn text(&mut self, text: &str);
    fn bytes(&mut self, bytes: &[u8]);
    /// A kernel argument of 1, 2, 4 or 8 bytes, whose type the trace does not have.
    fn untyped(&mut self, value: u64, width: usize);
    fn key(&mut self, name: &str);
    /// How many of a list's items to show.
    fn most_items(&self) -> usize;
}

pub struct Walk<'a, S> {
    pub syntax: S,
    model: &'a Model,
    trace: &'a Trace,
    frame: Option<&'a Frame>,
}

pub fn push_id(out: &mut String, id: ObjectId) {
    out.push_str(id.kind.name());
    out.push('#');
    push_number(out, id.number());
}

fn load(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl<'a, S: Syntax> Walk<'a, S> {
    pub fn new(syntax: S, model: &'a Model, trace: &'a Trace, call: &Call) -> Self {
        Walk { syntax, model, trace, frame: model.frame_of(call) }
    }

    /// `items` between the brackets, with commas.
    fn sequence<T>(
        &mut self,
        [open, close]: [char; 2],
        items: impl Iterator<Item = T>,
        each: impl Fn(&mut Self, T),
    ) {
        self.syntax.out().push(open);
        for (index, item) in items.enumerate() {
            self.syntax.out().push_str(if index == 0 { "" } else { ", " });
            if index == self.syntax.most_items() {
                self.syntax.out().push_str("...");
                break;
            }
            each(self, item);
        }
        self.syntax.out().push(close);
    }

    /// `sibling` gives the other parameters or fields by position.
    pub fn value<'c>(&mut self, ty: Type, arg: Arg<'c>, sibling: &dyn Fn(usize) -> Arg<'c>) {
        if let Some(address) = arg.unread() {
            return self.syntax.symbol(|out| _ = write!(out, "{address:#x} (not read)"));
        }
        match (ty, arg.number(), arg.bytes()) {
            (Type::Scalar(scalar), Some(number), _) => self.scalar(scalar, number),
            (Type::Callback(_), Some(address), _) => self.scalar(Scalar::Pointer, address),
            (Type::Text, _, Some(text)) => self.syntax.text(&String::from_utf8_lossy(text)),
            (Type::Bytes(Content::Raw, _), _, Some(bytes)) => self.syntax.bytes(bytes),
            (Type::Bytes(Content::Argument, _), _, Some(bytes)) => self.argument(arg, bytes),
            (Type::Bytes(Content::Info(token), _), _, Some(bytes)) => {
                self.info(sibling(token.into()).number(), bytes)
            }
            (Type::Properties(_), ..) if arg.is_list() => {
                self.properties(&|index| arg.item(index).number())
            }
            (Type::Array(element, cltap_api::Count::Fixed(1)), ..) if arg.is_list() => {
                self.element(element, arg.item(0))
            }
            (Type::Array(element, _), ..) if arg.is_list() => {
                self.sequence(['[', ']'], arg.items(), |this, item| this.element(element, item));
            }
            _ => self.syntax.null(),
        }
    }

    fn element(&mut self, element: Element, item: Arg<'_>) {
        let ty = match element {
            Element::Scalar(scalar) => Type::Scalar(scalar),
            Element::Text(_) => Type::Text,
            Element::StructPointer(index) => {
                Type::Array(Element::Struct(index), cltap_api::Count::Fixed(1))
            }
            Element::Struct(index) => {
                let fields =
                    self.trace.api().structs[usize::from(index)].fields.iter().zip(item.items());
                return self.sequence(['{', '}'], fields, |this, (field, value): (&Param, _)| {
                    this.syntax.key(&field.name);
                    this.value(field.shape.ty, value, &|index| item.item(index));
                });
            }
        };
        self.value(ty, item, &|_| item);
    }

    pub fn scalar(&mut self, scalar: Scalar, value: u64) {
        let signed = value as i32;
        let named = match scalar {
            Scalar::Token => names::token(value),
            Scalar::Enum(group) => group
                .find(signed.into())
                .or(Group::ERROR.find(signed.into()).filter(|_| signed < 0)),
            _ => None,
        };
        match scalar {
            _ if named.is_some() => {
                self.syntax.symbol(|out| out.extend(named.map(|constant| constant.name)))
            }
            Scalar::Uint | Scalar::Ulong | Scalar::Size => push_number(self.syntax.out(), value),
            Scalar::Int | Scalar::Enum(_) => push_number(self.syntax.out(), signed),
            Scalar::Bool => self.syntax.boolean(value != 0),
            Scalar::Version => {
                self.syntax.symbol(|out| {
                    _ = write!(out, "{}.{}.{}", value >> 22, value >> 12 & 0x3ff, value & 0xfff)
                });
            }
            Scalar::Flags(group) => self.syntax.symbol(|out| push_flags(out, group, value)),
            Scalar::Pointer | Scalar::Handle(_) if value == 0 => self.syntax.null(),
            Scalar::Handle(kind) => self.handle(kind, value),
            Scalar::Pointer | Scalar::Token => self.syntax.symbol(|out| push_hex(out, value)),
        }
    }

    /// What the handle meant to the call, which another thread may have changed since.
    fn object_at(&self, kind: Option<Kind>, address: u64) -> Option<ObjectId> {
        let handles = self.frame.map_or(&[][..], |frame| &frame.all).iter().rev().take(64);
        let mut same = handles.filter(|handle| {
            handle.address == address && kind.is_none_or(|kind| kind == handle.kind)
        });
        same.next()
            .and_then(|handle| handle.object)
            .or_else(|| self.model.objects.find(kind?, address))
    }

    fn handle(&mut self, kind: Kind, address: u64) {
        let Some(id) = self.object_at(Some(kind), address) else {
            return self.syntax.symbol(|out| push_hex(out, address));
        };
        match self.model.objects.get(id).map_or(0, |object| address.saturating_sub(object.address))
        {
            0 => self.syntax.object(id, self.model.objects.shown_name(id)),
            offset => self.syntax.symbol(|out| _ = write!(out, "{id}+{offset:#x}")),
        }
    }

    fn argument(&mut self, arg: Arg<'_>, bytes: &[u8]) {
        match arg.bytes_as_number().and_then(|address| self.object_at(None, address)) {
            Some(id) => self.syntax.object(id, None),
            None if matches!(bytes.len(), 1 | 2 | 4 | 8) => {
                self.syntax.untyped(load(bytes), bytes.len())
            }
            None => self.syntax.bytes(bytes),
        }
    }

    fn info(&mut self, token: Option<u64>, bytes: &[u8]) {
        const NAME_VERSION_BYTES: usize = 68;
        let pointer = self.trace.pointer_width();
        let c_string = |bytes: &[u8]| {
            String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes))
                .into_owned()
        };
        match token.and_then(names::token).and_then(|token| token.info) {
            Some(Info::One(scalar)) if scalar.width(pointer) == bytes.len() => {
                self.scalar(scalar, load(bytes))
            }
            Some(Info::Many(scalar)) if bytes.len().is_multiple_of(scalar.width(pointer)) => {
                self.sequence(['[', ']'], bytes.chunks(scalar.width(pointer)), |this, item| {
                    this.scalar(scalar, load(item))
                });
            }
            Some(Info::Text) => self.syntax.text(&c_string(bytes)),
            Some(Info::Properties) => {
                self.properties(&|index| bytes.chunks_exact(pointer).nth(index).map(load))
            }
            Some(Info::NameVersions) => {
                self.sequence(['[', ']'], bytes.chunks_exact(NAME_VERSION_BYTES), |this, item| {
                    this.sequence(['[', ']'], [true, false].into_iter(), |this, name| {
                        if name {
                            this.syntax.text(&c_string(&item[4..]))
                        } else {
                            this.scalar(Scalar::Version, load(&item[..4]))
                        }
                    });
                })
            }
            _ => self.syntax.bytes(bytes),
        }
    }

    fn properties(&mut self, entry: &dyn Fn(usize) -> Option<u64>) {
        self.sequence(['{', '}'], properties::walk(entry), |this, property| {
            let token = names::token(property.key);
            this.syntax.key(
                &token.map_or_else(|| format!("{:#x}", property.key), |token| token.name.into()),
            );
            let scalar = match token.and_then(|token| token.info) {
                Some(Info::One(scalar) | Info::Many(scalar)) => scalar,
                _ => Scalar::Pointer,
            };
            let mut values = property.values.filter_map(entry);
            if property.is_list {
                this.sequence(['[', ']'], values, |this, value| this.scalar(scalar, value))
            } else {
                this.scalar(scalar, values.next().unwrap_or(0))
            }
        });
    }
}

/// As in `CL_MEM_READ_ONLY|0x4000`.
pub fn push_flags(out: &mut String, group: Group, value: u64) {
    if let Some(exact) = group.find(value as i64) {
        return out.push_str(exact.name);
    }
    let mut rest = value;
    for flag in group
        .constants()
        .iter()
        .filter(|flag| flag.value.count_ones() == 1 && value & flag.value as u64 != 0)
    {
        rest &= !(flag.value as u64);
        out.extend([flag.name, if rest == 0 { "" } else { "|" }]);
    }
    match (value, rest) {
        (0, _) => out.push('0'),
        (_, 0) => {}
        _ => push_hex(out, rest),
    }
}
