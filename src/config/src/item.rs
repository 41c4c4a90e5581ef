//! A value of `cltap.toml` that knows its key and its place, so that errors can name both.
//!
//! It is a serde `Deserializer`, and more lenient than toml's own: `_` may stand for `-` in a key,
//! and one item for a list of one.

use std::collections::VecDeque;
use std::fmt::{self, Display};

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::known;

/// What is wrong, and at which byte of the file.
#[derive(Debug)]
pub struct Fault {
    /// `None` until the fault reaches the item that it is about.
    pub offset: Option<usize>,
    pub cause: String,
}

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause)
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: Display>(cause: T) -> Fault {
        Fault { offset: None, cause: cause.to_string() }
    }

    fn missing_field(key: &'static str) -> Fault {
        Fault::custom(format_args!("the key {key:?} is missing"))
    }
}

pub type Result<T> = std::result::Result<T, Fault>;

#[derive(Clone, Copy)]
pub struct Item<'a> {
    /// As it is written.
    key: &'a str,
    offset: usize,
    value: &'a DeValue<'a>,
}

/// In the order of the file.
pub fn items_of<'a>(table: &'a DeTable<'a>) -> Vec<Item<'a>> {
    let item = |(key, value): (&'a Spanned<_>, &'a Spanned<_>)| Item {
        key: AsRef::<str>::as_ref(key.get_ref()),
        offset: key.span().start,
        value: value.get_ref(),
    };
    let mut items: Vec<_> = table.iter().map(item).collect();
    items.sort_by_key(|item| item.offset);
    items
}

impl<'a> Item<'a> {
    pub fn read<T: DeserializeOwned>(self) -> Result<T> {
        T::deserialize(self).map_err(|fault| self.locate(fault))
    }

    pub fn fault(self, cause: impl Display) -> Fault {
        Fault { offset: Some(self.offset), cause: format!("{}: {cause}", self.key) }
    }

    /// A fault that no inner item has claimed is about this one.
    fn locate(self, fault: Fault) -> Fault {
        if fault.offset.is_some() { fault } else { self.fault(fault.cause) }
    }

    fn misfit(self, wanted: &str) -> Fault {
        self.fault(format_args!("expected {wanted}, found {}", self.value.type_str()))
    }

    /// The one of `keys` that this item has.
    pub fn which(self, keys: &[&'static str]) -> Result<&'static str> {
        let is_constant = self.key.to_uppercase().starts_with("CL_");
        let key = if is_constant { self.key.into() } else { self.key.replace('_', "-") };
        known("key", &key, keys.iter().copied())
            .map_err(|unknown| Fault { offset: Some(self.offset), cause: unknown.to_string() })
    }

    /// An array's items. Anything else is a list of one, so `[name]` may stand for `[[name]]`.
    pub fn list(self) -> Vec<Item<'a>> {
        let DeValue::Array(items) = self.value else { return vec![self] };
        let item = |item: &'a Spanned<_>| Item {
            offset: item.span().start,
            value: item.get_ref(),
            ..self
        };
        items.iter().map(item).collect()
    }

    pub fn is_string(self) -> bool {
        self.value.is_str()
    }

    /// The value as a flag or a variable would give it.
    pub fn as_flag(self) -> Result<String> {
        let word = |item: Item<'_>| match item.value {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(number) => Ok(number.to_string()),
            DeValue::Float(number) => Ok(number.to_string()),
            DeValue::Boolean(flag) => Ok(flag.to_string()),
            _ => Err(item.misfit("a string, a number, true or false")),
        };
        Ok(self.list().into_iter().map(word).collect::<Result<Vec<_>>>()?.join(","))
    }
}

impl<'de> de::Deserializer<'de> for Item<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            DeValue::Boolean(_) => self.deserialize_bool(visitor),
            DeValue::Integer(_) => self.deserialize_u64(visitor),
            DeValue::String(_) => self.deserialize_string(visitor),
            DeValue::Array(_) => self.deserialize_seq(visitor),
            // No section takes the other types; the visitor says what it expects.
            _ => visitor.visit_unit(),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.value.as_bool().ok_or_else(|| self.misfit("true or false"))?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let written = self.value.as_integer().ok_or_else(|| self.misfit("a whole number"))?;
        let number = u64::from_str_radix(written.as_str(), written.radix())
            .map_err(|_| self.fault(format_args!("{written} is negative or too large")))?;
        visitor.visit_u64(number)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let text = self.value.as_str().ok_or_else(|| self.misfit("a string"))?;
        if text.contains('\0') {
            return Err(self.fault("a string cannot hold U+0000"));
        }
        visitor.visit_str(text)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name == "AsFlag" {
            return visitor.visit_newtype_struct(self.as_flag()?.into_deserializer());
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(List(self.list().into_iter()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let table = self.value.as_table().ok_or_else(|| self.misfit("a table"))?;
        let mut fields = VecDeque::new();
        for item in items_of(table) {
            let key = item.which(keys)?;
            // Of two spellings of one key, the first counts.
            if fields.iter().all(|&(earlier, _)| earlier != key) {
                fields.push_back((key, item));
            }
        }
        visitor.visit_map(Fields(fields))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 f64 char str bytes byte_buf unit unit_struct tuple
        tuple_struct map enum identifier ignored_any
    }
}

struct List<'a>(std::vec::IntoIter<Item<'a>>);

impl<'de> de::SeqAccess<'de> for List<'_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(item) = self.0.next() else { return Ok(None) };
        seed.deserialize(item).map(Some).map_err(|fault| item.locate(fault))
    }
}

/// The items of a table, each with the key that it stands for.
struct Fields<'a>(VecDeque<(&'static str, Item<'a>)>);

impl<'de> de::MapAccess<'de> for Fields<'_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(&(key, _)) = self.0.front() else { return Ok(None) };
        seed.deserialize(key.into_deserializer()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (_, item) = self.0.pop_front().expect("serde asks for a value only after its key");
        seed.deserialize(item).map_err(|fault| item.locate(fault))
    }
}
