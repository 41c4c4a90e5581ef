//! Changes that leave a trace well-formed, and make it say what no program could have done.

use fastrand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Anatomy, Item, Layer, Patch, Record, What};

/// What must reach no terminal, page or compiler as it is.
pub const ESCAPE: &str = "\x1b[2J\u{9b}\u{202e}\r*/\"\n#error\n<script>??/\\";
/// A path that leaves any output folder.
pub const CLIMB: &str = "../../climbed";

impl Anatomy {
    /// One change of a value or of the records' order. `donor` lends records.
    pub fn mutate(&mut self, donor: &Anatomy, random: &mut Rng) {
        if self.records.is_empty() || donor.records.is_empty() {
            return self.records.extend_from_slice(&donor.records);
        }
        let at = random.usize(..self.records.len());
        match random.u8(..20) {
            0 => _ = self.records.drain(whole_call(&self.records, at)),
            1 => _ = self.records.remove(at),
            2..=4 => {
                let from = if random.bool() { &donor.records } else { &self.records };
                let mut call = from[whole_call(from, random.usize(..from.len()))].to_vec();
                let thread = random.u32(1..4);
                call.iter_mut().for_each(|record| record.thread = thread);
                self.records.splice(at..at, call);
            }
            5 => {
                // Other calls come between one's entry and its exit.
                let call = whole_call(&self.records, at);
                self.records[call.clone()].iter_mut().for_each(|record| record.thread = 9);
                let entry = self.records.remove(call.start);
                self.records.insert(random.usize(..=call.start), entry);
            }
            6 => self.records.truncate(at + 1),
            7 => self.ending = random.u64(..5) << 32 | number(0, random) as u32 as u64,
            8..=13 if self.checkpoint.is_some() => change(&mut self.checkpoint, &[], random),
            _ => {
                let other = &self.records[random.usize(..self.records.len())];
                let handles =
                    if let What::Call(_, body) = &other.what { words(body) } else { vec![] };
                change(&mut self.records[at], &handles, random);
            }
        }
    }

    /// One change of bytes, in the file or under its compression.
    pub fn damage(&mut self, random: &mut Rng) {
        use Layer::*;
        let layers = [Header, Description, ChunkHeaders, Records, Checkpoint, Stored, Cut];
        let (layer, mut place) = (random.choice(layers).unwrap(), random.u32(..));
        let mut bytes = number(FIRST_OFFSET, random).to_le_bytes().to_vec();
        bytes.truncate(1 << random.u8(..4));
        place -= place % bytes.len() as u32;
        if layer == Description {
            // Its own words make a description that still parses.
            let text = cltap_api::DESCRIPTION.as_bytes();
            bytes = text[random.usize(..text.len())..].iter().copied().take(bytes.len()).collect();
        }
        if self.patches.len() > 3 {
            self.patches.remove(0);
        }
        self.patches.push(Patch { layer, place, bytes });
        self.is_packed = random.bool();
    }

    /// Adds `suffix` to every text, but the names by which a reader picks what to do.
    pub fn taint(&mut self, suffix: &str) {
        fn walk(value: &mut Value, suffix: &str) {
            match value {
                // The names of variants begin with a capital, and have no blank.
                Value::String(text)
                    if text.starts_with(char::is_uppercase)
                        && text.chars().all(char::is_alphabetic) => {}
                Value::String(text) => text.push_str(suffix),
                Value::Array(items) => items.iter_mut().for_each(|item| walk(item, suffix)),
                Value::Object(fields) => fields
                    .iter_mut()
                    .filter(|field| field.0 != "id")
                    .for_each(|field| walk(field.1, suffix)),
                _ => {}
            }
        }
        let mut value = serde_json::to_value(&*self).unwrap();
        walk(&mut value, suffix);
        *self = serde_json::from_value(value).unwrap();
    }
}

const FIRST_OFFSET: u64 = crate::FIRST_CHUNK as u64;

/// From the entry at or before `at` to the next exit.
fn whole_call(records: &[Record], at: usize) -> std::ops::Range<usize> {
    let is_entry = |record: &Record| matches!(record.what, What::Call(8.., _));
    let is_exit = |record: &Record| matches!(record.what, What::Call(..3, _));
    let start = records[..=at].iter().rposition(is_entry).unwrap_or(at);
    start..records[start..].iter().position(is_exit).map_or(records.len(), |end| start + end + 1)
}

fn words(items: &[Item]) -> Vec<u64> {
    let of = |item: &Item| match item {
        Item::Word(word) => vec![*word],
        Item::List(inner) | Item::Fields(inner) => words(inner),
        _ => Vec::new(),
    };
    items.iter().flat_map(of).collect()
}

fn number(old: u64, random: &mut Rng) -> u64 {
    let near = |number: u64, random: &mut Rng| number.wrapping_add_signed(random.i64(-2..3));
    match random.u8(..8) {
        0 => 0,
        1 => random.u64(..16),
        2 => near(old, random),
        3 => old ^ 1 << random.u8(..64),
        4 => near(1 << random.u8(..64), random),
        5 => u64::MAX >> random.u8(..2),
        6 => u64::from(u32::MAX >> random.u8(..2)),
        // OpenCL's enumerants lie here.
        _ => random.u64(0x900..0x1300),
    }
}

/// Changes one value anywhere inside `whole`, unless its type refuses every try.
fn change<T: Serialize + DeserializeOwned>(whole: &mut T, handles: &[u64], random: &mut Rng) {
    let original = serde_json::to_value(&*whole).unwrap();
    let changed = (0..8).find_map(|_| {
        let mut value = original.clone();
        descend(&mut value, handles, random);
        serde_json::from_value(value).ok()
    });
    changed.into_iter().for_each(|changed| *whole = changed);
}

fn descend(value: &mut Value, handles: &[u64], random: &mut Rng) {
    match value {
        Value::Bool(flag) => *flag ^= true,
        Value::Null => *value = number(0, random).into(),
        Value::Number(old) => {
            let new = random.choice(handles).filter(|_| random.u8(..3) == 0).copied();
            let new = new.unwrap_or_else(|| number(old.as_u64().unwrap_or(0), random));
            *value = if random.u8(..8) == 0 { (new as i32).into() } else { new.into() };
        }
        Value::String(text) => {
            let (longer, kind) =
                (format!("{text}{ESCAPE}"), random.choice(cltap_api::Kind::ALL).unwrap());
            let all = [&longer, CLIMB, "/dev/zero", "", "é", &format!("{:?}", kind.0)];
            *text = random.choice(all).unwrap().into();
        }
        Value::Array(items) if !items.is_empty() => {
            let at = random.usize(..items.len());
            match random.u8(..16) {
                0 => _ = items.remove(at),
                1 => items.insert(random.usize(..=at), items[at].clone()),
                2 => items.clear(),
                _ => descend(&mut items[at], handles, random),
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            let at = random.usize(..fields.len());
            let field = match fields.contains_key("what") && random.u8(..8) != 0 {
                true => fields.get_mut("what"),
                false => fields.values_mut().nth(at),
            };
            match field.unwrap() {
                field if random.u8(..16) == 0 => *field = Value::Null,
                field => descend(field, handles, random),
            }
        }
        Value::Array(_) | Value::Object(_) => {}
    }
}
