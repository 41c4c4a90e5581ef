//! A value of `cltap.toml` that knows its key and its place, so that errors can name both.

use std::fmt::Display;
use std::path::PathBuf;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{known, typos};

/// What is wrong, and at which byte of the file.
pub struct Fault {
    pub offset: usize,
    pub cause: String,
}

pub type Result<T> = std::result::Result<T, Fault>;

#[derive(Clone, Copy)]
pub struct Item<'a> {
    /// As it is written.
    pub key: &'a str,
    offset: usize,
    value: &'a DeValue<'a>,
}

/// A table whose keys have been checked.
pub struct Fields<'a> {
    table: Item<'a>,
    items: Vec<(&'static str, Item<'a>)>,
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
    pub fn fault(self, cause: impl Display) -> Fault {
        Fault { offset: self.offset, cause: format!("{}: {cause}", self.key) }
    }

    fn misfit(self, wanted: &str) -> Fault {
        self.fault(format_args!("expected {wanted}, found {}", self.value.type_str()))
    }

    /// The one of `keys` that this item has. `_` may stand for `-`.
    pub fn which(self, keys: impl IntoIterator<Item = &'static str>) -> Result<&'static str> {
        let is_constant = self.key.to_uppercase().starts_with("CL_");
        let key = if is_constant { self.key.into() } else { self.key.replace('_', "-") };
        known("key", &key, keys)
            .map_err(|unknown| Fault { offset: self.offset, cause: unknown.to_string() })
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

    pub fn as_str(self) -> Option<&'a str> {
        self.value.as_str()
    }

    pub fn text(self) -> Result<String> {
        match self.as_str() {
            Some(text) if text.contains('\0') => Err(self.fault("a string cannot hold U+0000")),
            text => text.map(Into::into).ok_or_else(|| self.misfit("a string")),
        }
    }

    /// Text to look for, which would match everything or nothing if it were empty.
    pub fn pattern(self) -> Result<String> {
        let text = self.text()?;
        if text.trim().is_empty() { Err(self.fault("the text is empty")) } else { Ok(text) }
    }

    /// In "C:\temp\new", TOML sees a tab and a line break.
    pub fn path(self) -> Result<PathBuf> {
        match self.text()? {
            path if path.contains(char::is_control) => {
                Err(self
                    .fault(format_args!("this path has a control character; {}", typos::BACKSLASH)))
            }
            path => Ok(path.into()),
        }
    }

    pub fn texts(self) -> Result<Vec<String>> {
        self.list().into_iter().map(Item::text).collect()
    }

    pub fn switch(self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.misfit("true or false"))
    }

    pub fn number(self) -> Result<u64> {
        let number = self.value.as_integer().ok_or_else(|| self.misfit("a whole number"))?;
        u64::from_str_radix(number.as_str(), number.radix())
            .map_err(|_| self.fault(format_args!("{number} is negative or too large")))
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

    /// A table with only these keys.
    pub fn fields(self, keys: impl Iterator<Item = &'static str> + Clone) -> Result<Fields<'a>> {
        let table = self.value.as_table().ok_or_else(|| self.misfit("a table"))?;
        let named = |item: Item<'a>| Ok((item.which(keys.clone())?, item));
        let items = items_of(table).into_iter().map(named).collect::<Result<_>>()?;
        Ok(Fields { table: self, items })
    }

    /// Each table of a section, with only these keys, as `read` takes it.
    pub fn entries<T>(
        self,
        keys: &[&'static str],
        read: impl Fn(Fields<'a>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.list().into_iter().map(|table| read(table.fields(keys.iter().copied())?)).collect()
    }
}

impl<'a> Fields<'a> {
    pub fn all(&self) -> &[(&'static str, Item<'a>)] {
        &self.items
    }

    pub fn get(&self, key: &str) -> Option<Item<'a>> {
        self.items.iter().find(|item| item.0 == key).map(|item| item.1)
    }

    pub fn require(&self, key: &str) -> Result<Item<'a>> {
        self.get(key).ok_or_else(|| self.fault(format_args!("the key {key:?} is missing")))
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        self.get(key).map(Item::text).transpose()
    }

    pub fn texts(&self, key: &str) -> Result<Vec<String>> {
        self.get(key).map_or(Ok(Vec::new()), Item::texts)
    }

    pub fn pattern(&self, key: &str) -> Result<Option<String>> {
        self.get(key).map(Item::pattern).transpose()
    }

    pub fn patterns(&self, key: &str) -> Result<Vec<String>> {
        self.get(key).into_iter().flat_map(Item::list).map(Item::pattern).collect()
    }

    pub fn fault(&self, cause: impl Display) -> Fault {
        self.table.fault(cause)
    }
}
