//! An `[[override-info]]` table. Its keys are the names of queries, and each query gives its value
//! a type, so it is read key by key.

use std::fmt;
use std::sync::LazyLock;

use cltap_api::names::{Constant, Info};
use cltap_api::{Group, Scalar};
use cltap_config::{Pattern, Section, Unknown, known};
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Clone, Default)]
pub struct Entry {
    /// As in `device-filter`.
    pub device: Option<Pattern>,
    /// Queries, and their answers as a driver would write them.
    pub answers: Vec<(u32, Vec<u8>)>,
    pub add_extensions: Vec<String>,
    pub remove_extensions: Vec<String>,
}

impl Section for Entry {
    const REPEATS: bool = true;
    const IS_REQUIRED: bool = true;

    fn patterns(&self) -> Vec<(&Pattern, &'static str)> {
        self.device.iter().map(|text| (text, "device that was asked for these values")).collect()
    }
}

/// What platforms, devices and kernels can be asked for, where the answer is plain data.
fn queries() -> impl Iterator<Item = &'static Constant> {
    Group::from_name("token").constants().iter().filter(|constant| {
        let is_plain = match constant.info {
            Some(Info::One(scalar) | Info::Many(scalar)) => !scalar.is_address(),
            info => info == Some(Info::Text),
        };
        let is_work_group_query = (0x11B0..0x11C0).contains(&constant.value);
        let prefixes = ["CL_PLATFORM_", "CL_DEVICE_", "CL_DRIVER_"];
        is_plain && (is_work_group_query || prefixes.iter().any(|p| constant.name.starts_with(p)))
    })
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(table: D) -> Result<Entry, D::Error> {
        static KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
            let others = ["device", "add-extensions", "remove-extensions"];
            others.into_iter().chain(queries().map(|query| query.name)).collect()
        });
        table.deserialize_struct("Entry", &KEYS, EntryReader)
    }
}

struct EntryReader;

impl<'de> Visitor<'de> for EntryReader {
    type Value = Entry;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Entry, A::Error> {
        let mut entry = Entry::default();
        while let Some(key) = table.next_key::<String>()? {
            match key.as_str() {
                "device" => entry.device = table.next_value()?,
                "add-extensions" => entry.add_extensions = table.next_value()?,
                "remove-extensions" => entry.remove_extensions = table.next_value()?,
                name => {
                    let query = queries().find(|query| query.name == name);
                    let query = query.ok_or_else(|| A::Error::unknown_field(name, &[]))?;
                    let answer = table.next_value_seed(AnswerTo(query))?;
                    entry.answers.push((query.value as u32, answer));
                }
            }
        }
        Ok(entry)
    }
}

/// Reads a value of the type that this query has.
struct AnswerTo(&'static Constant);

impl<'de> DeserializeSeed<'de> for AnswerTo {
    type Value = Vec<u8>;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<Vec<u8>, D::Error> {
        let Some(Info::One(scalar) | Info::Many(scalar)) = self.0.info else {
            return Ok((String::deserialize(value)? + "\0").into_bytes());
        };
        let is_list = matches!(self.0.info, Some(Info::Many(_)));
        let mut answer = Vec::new();
        for number in read_numbers(value, scalar, is_list)? {
            if scalar.width(size_of::<usize>()) == 8 {
                answer.extend(number.to_ne_bytes());
            } else {
                let narrow = u32::try_from(number);
                let narrow = narrow.map_err(|_| D::Error::custom("the number is too large"))?;
                answer.extend(narrow.to_ne_bytes());
            }
        }
        Ok(answer)
    }
}

fn read_numbers<'de, D: Deserializer<'de>>(
    value: D,
    scalar: Scalar,
    is_list: bool,
) -> Result<Vec<u64>, D::Error> {
    let group = match scalar {
        Scalar::Enum(group) | Scalar::Flags(group) => group,
        Scalar::Token => Group::from_name("token"),
        Scalar::Bool => {
            let switches: Vec<bool> = read_items(value, is_list)?;
            return Ok(switches.into_iter().map(u64::from).collect());
        }
        _ => return read_items(value, is_list),
    };
    let items: Vec<Constants> = read_items(value, is_list)?;
    items.iter().map(|item| item.value_in(group).map_err(D::Error::custom)).collect()
}

fn read_items<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    value: D,
    is_list: bool,
) -> Result<Vec<T>, D::Error> {
    if is_list { Vec::deserialize(value) } else { Ok(vec![T::deserialize(value)?]) }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number, or the names of constants")]
enum Constants {
    Number(u64),
    /// With `|` between them.
    Names(String),
}

impl Constants {
    fn value_in(&self, group: Group) -> Result<u64, Unknown> {
        let names = match self {
            Constants::Number(number) => return Ok(*number),
            Constants::Names(names) => names,
        };
        let mut value = 0;
        for name in names.split('|') {
            let valid = group.constants().iter().map(|constant| constant.name);
            let name = known("constant", name.trim(), valid)?;
            for constant in group.constants().iter().filter(|constant| constant.name == name) {
                value |= constant.value as u64;
            }
        }
        Ok(value)
    }
}
