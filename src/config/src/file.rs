//! Reads `cltap.toml`.

use std::fs;
use std::path::Path;

use cltap_hazards::{HAZARDS, Suppression};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::{Error, KEYS, Settings, known};

/// What only the file can set.
const SECTIONS: &[&str] = &["suppress"];

type Cause = Box<dyn std::error::Error>;

pub fn read(path: &Path, settings: &mut Settings) -> Result<(), Error> {
    let mut read = || -> Result<(), Cause> {
        settings.file = Some(std::path::absolute(path)?);
        apply(&fs::read_to_string(path)?, settings)
    };
    read().map_err(|cause| Error {
        source_name: path.display().to_string(),
        cause: cause.to_string().trim_end().into(),
    })
}

fn apply(text: &str, settings: &mut Settings) -> Result<(), Cause> {
    for (written, value) in text.parse::<Table>()? {
        let key = known("key", &written.replace('_', "-"), KEYS.iter().chain(SECTIONS).copied())?;
        let outcome = match key {
            "suppress" => suppressions(value).map(|list| settings.suppress = list),
            _ => as_text(&value).and_then(|text| Ok(settings.set(key, text.as_ref())?)),
        };
        outcome.map_err(|cause| format!("{written}: {cause}"))?;
    }
    Ok(())
}

/// A value as a flag or a variable would give it.
fn as_text(value: &Value) -> Result<String, Cause> {
    Ok(match value {
        Value::String(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Boolean(flag) => flag.to_string(),
        Value::Array(items) => items.iter().map(as_text).collect::<Result<Vec<_>, _>>()?.join(","),
        other => return Err(format!("a {} does not fit here", other.type_str()).into()),
    })
}

/// A section written `[name]` or `[[name]]`, as a list of entries with only these keys.
fn entries<T: DeserializeOwned>(value: Value, keys: &[&str]) -> Result<Vec<T>, Cause> {
    let tables = if let Value::Array(tables) = value { tables } else { vec![value] };
    let entry = |table: Value| {
        for key in table.as_table().into_iter().flat_map(Table::keys) {
            known("key", key, keys.iter().copied())?;
        }
        Ok(table.try_into()?)
    };
    tables.into_iter().map(entry).collect()
}

fn suppressions(value: Value) -> Result<Vec<Suppression>, Cause> {
    // A plain id is short for a table with just that.
    let spelled_out = |item| {
        if let Value::String(_) = item {
            Table::from_iter([("id".into(), item)]).into()
        } else {
            item
        }
    };
    let items = if let Value::Array(items) = value { items } else { vec![value] };
    let list: Vec<Suppression> = entries(
        Value::Array(items.into_iter().map(spelled_out).collect()),
        &["id", "kernel", "module"],
    )?;
    for suppression in &list {
        if *suppression == Suppression::default() {
            return Err("an entry needs an id, a kernel or a module".into());
        }
        suppression
            .id
            .as_ref()
            .map(|id| known("hazard", id, HAZARDS.iter().map(|hazard| hazard.id)))
            .transpose()?;
    }
    Ok(list)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Settings, String> {
        let mut settings = Settings::default();
        apply(text, &mut settings).map(|()| settings).map_err(|cause| cause.to_string())
    }

    #[test]
    fn reads_a_file_as_windows_saves_it() {
        let settings = parsed(
            "\u{feff}max_size = \"1 MiB\"\r\nstall = 0.5\r\n[[suppress]]\r\nkernel = 'blur'\r\n",
        )
        .unwrap();
        assert_eq!((settings.max_size, settings.stall.as_millis()), (1 << 20, 500));
        assert_eq!(
            settings.suppress,
            [Suppression { kernel: Some("blur".into()), ..Suppression::default() }]
        );
    }

    #[test]
    fn names_the_nearest_valid_name() {
        for (text, wanted) in [
            ("stal = 1", r#"unknown key "stal"; did you mean "stall"?"#),
            ("suppress = ['adress-reuse']", r#"did you mean "address-reuse"?"#),
            ("[[suppress]]\nkernal = 'x'", r#"did you mean "kernel"?"#),
            ("stall = -1", "stall: \"-1\" is not a positive number"),
        ] {
            assert!(parsed(text).unwrap_err().contains(wanted), "{text}: {:?}", parsed(text));
        }
    }
}
