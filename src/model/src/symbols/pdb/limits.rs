//! The PDB library believes a file's sizes and references, and would fill memory or the stack for a
//! small file that lies. These checks come first. Each gives `None` for such a file.

use std::fs::File;
use std::io;

use pdb_addr2line::pdb::{
    FallibleIterator, IdData, PDB, Source, SourceSlice, SourceView, StreamIndex,
};
use rustc_hash::FxHashSet;

/// With these checks, a stream is read four times at most.
const READS_OF_THE_FILE: u64 = 8;
/// Of types in types, and of scopes in scopes.
const MAX_DEPTH: usize = 256;
/// The bytes of a type's record, with those of the types that spelling it out goes through.
const MAX_SPELLING: u64 = 1 << 20;

/// A file that gives out only so many bytes. A stream is a list of pages, which may repeat.
#[derive(Debug)]
pub struct Rationed {
    file: File,
    bytes_left: u64,
}

impl Rationed {
    pub fn new(file: File, size: u64) -> Rationed {
        Rationed { file, bytes_left: size.saturating_mul(READS_OF_THE_FILE) }
    }
}

impl<'s> Source<'s> for Rationed {
    fn view(
        &mut self,
        slices: &[SourceSlice],
    ) -> io::Result<Box<dyn SourceView<'s> + Send + Sync>> {
        let wanted = slices.iter().map(|slice| slice.size as u64).sum();
        let left = self.bytes_left.checked_sub(wanted);
        self.bytes_left = left.ok_or_else(|| io::Error::other("more than the file holds"))?;
        self.file.view(slices)
    }
}

pub fn check(pdb: &mut PDB<'static, Rationed>) -> Option<()> {
    const TYPES: StreamIndex = StreamIndex(2);
    const IDS: StreamIndex = StreamIndex(4);
    let types = pdb.raw_stream(TYPES).ok()??;
    let ids = pdb.raw_stream(IDS).ok()??;
    check_id_lists(ids.as_slice(), &mut check_types(types.as_slice())?)?;
    check_function_scopes(pdb)?;
    check_symbol_scopes(pdb)
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// Its kind and its body.
type Record<'a> = (u16, &'a [u8]);

/// The index of a stream's first record, and all its records.
fn records(stream: &[u8]) -> Option<(u32, Vec<Record<'_>>)> {
    if stream.is_empty() {
        return Some((0, Vec::new()));
    }
    let header_size = word(stream, 4)?;
    let first = word(stream, 8)?;
    let end = word(stream, 12)?;
    let mut rest = stream.get(header_size as usize..)?;
    let mut records = Vec::new();
    while let Some((length, after)) = rest.split_first_chunk() {
        let (record, after) = after.split_at_checked(u16::from_le_bytes(*length).into())?;
        let (kind, body) = record.split_first_chunk()?;
        records.push((u16::from_le_bytes(*kind), body));
        rest = after;
    }
    (end.checked_sub(first)? as usize <= records.len()).then_some((first, records))
}

/// The indices in a body that is a count and a list.
fn list(body: &[u8]) -> Option<Vec<u32>> {
    (1..=word(body, 0)? as usize).map(|item| word(body, 4 * item)).collect()
}

/// The types that the library goes on to when it spells out this one.
fn parts(kind: u16, body: &[u8]) -> Option<Vec<u32>> {
    let offsets: &[usize] = match kind {
        // LF_ARGLIST
        0x1201 => return list(body),
        // LF_MODIFIER, LF_POINTER, LF_ARRAY_ST, LF_BITFIELD, LF_ARRAY, LF_STRIDED_ARRAY
        0x1001 | 0x1002 | 0x1003 | 0x1205 | 0x1503 | 0x1516 => &[0],
        // LF_ENUM_ST, LF_ENUM
        0x1007 | 0x1507 => &[4],
        // LF_PROCEDURE
        0x1008 => &[0, 8],
        // LF_MFUNCTION
        0x1009 => &[0, 4, 8, 16],
        _ => &[],
    };
    offsets.iter().map(|&offset| word(body, offset)).collect()
}

#[derive(Clone, Copy, Default)]
struct Spelling {
    bytes: u64,
    depth: usize,
}

struct Types<'a> {
    first: u32,
    records: Vec<Record<'a>>,
    /// For each record, once it is known.
    spellings: Vec<Option<Spelling>>,
}

impl Types<'_> {
    /// `None` past the limits, which a ring of types always is. `depth` types lie around this one.
    fn spelling(&mut self, index: u32, depth: usize) -> Option<Spelling> {
        let position = index.wrapping_sub(self.first) as usize;
        // Those below the first are built in.
        let Some(&(kind, body)) = self.records.get(position) else {
            return Some(Spelling::default());
        };
        if self.spellings[position].is_none() && depth < MAX_DEPTH {
            let mut whole = Spelling { bytes: body.len() as u64, depth: 1 };
            for part in parts(kind, body)? {
                let part = self.spelling(part, depth + 1)?;
                whole.bytes += part.bytes;
                whole.depth = whole.depth.max(part.depth + 1);
            }
            self.spellings[position] = Some(whole);
        }
        self.spellings[position].filter(|it| it.bytes <= MAX_SPELLING && it.depth <= MAX_DEPTH)
    }
}

fn check_types(stream: &[u8]) -> Option<Types<'_>> {
    let (first, records) = records(stream)?;
    let mut types = Types { first, spellings: vec![None; records.len()], records };
    for position in 0..types.records.len() as u32 {
        types.spelling(first.checked_add(position)?, 0)?;
    }
    Some(types)
}

/// The library takes the items of a list of strings for types.
fn check_id_lists(stream: &[u8], types: &mut Types<'_>) -> Option<()> {
    const LF_SUBSTR_LIST: u16 = 0x1604;
    for (_, body) in records(stream)?.1.into_iter().filter(|record| record.0 == LF_SUBSTR_LIST) {
        let items = list(body)?.into_iter().filter_map(|item| types.spelling(item, 0));
        if items.map(|item| item.bytes).sum::<u64>() > MAX_SPELLING {
            return None;
        }
    }
    Some(())
}

/// A function's scope is a namespace. The library would follow a ring of functions for ever.
fn check_function_scopes(pdb: &mut PDB<'static, Rationed>) -> Option<()> {
    const LF_FUNC_ID: u16 = 0x1601;
    let ids = pdb.id_information().ok()?;
    let mut ids = ids.iter();
    let mut functions = FxHashSet::default();
    let mut scopes = FxHashSet::default();
    while let Some(id) = ids.next().ok()? {
        if id.raw_kind() == LF_FUNC_ID
            && let Ok(IdData::Function(function)) = id.parse()
        {
            functions.insert(id.index());
            scopes.extend(function.scope);
        }
    }
    functions.is_disjoint(&scopes).then_some(())
}

/// The library jumps to the end of a function, and recurses into each inlined one.
fn check_symbol_scopes(pdb: &mut PDB<'static, Rationed>) -> Option<()> {
    let information = pdb.debug_information().ok()?;
    let mut modules = information.modules().ok()?;
    while let Some(module) = modules.next().ok()? {
        // Where this cannot read on, neither can the library.
        let Ok(Some(module)) = pdb.module_info(&module) else { continue };
        let (Ok(mut symbols), mut open_ends) = (module.symbols(), Vec::new()) else { continue };
        while let Ok(Some(symbol)) = symbols.next() {
            if !symbol.starts_scope() {
                continue;
            }
            // Such a record begins with its kind, its parent and its end.
            let start = symbol.index().0;
            let end = word(symbol.raw_bytes(), 6)?;
            while open_ends.pop_if(|end| *end <= start).is_some() {}
            open_ends.push(end);
            if end <= start || open_ends.len() > MAX_DEPTH {
                return None;
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: u32 = 0x1000;
    const INT: u32 = 0x74;
    const POINTER: u16 = 0x1002;
    const ARGUMENTS: u16 = 0x1201;

    fn is_accepted(claimed: u32, types: impl IntoIterator<Item = (u16, Vec<u32>)>) -> bool {
        let mut stream = [0, 16, FIRST, FIRST + claimed].map(u32::to_le_bytes).concat();
        for (kind, words) in types {
            stream.extend([2 + 4 * words.len() as u16, kind].map(u16::to_le_bytes).concat());
            stream.extend(words.into_iter().flat_map(u32::to_le_bytes));
        }
        check_types(&stream).is_some()
    }

    /// Lists that each have the one before this many times.
    fn tower(height: u32, width: u32) -> impl Iterator<Item = (u16, Vec<u32>)> {
        let below = |level| if level == 0 { INT } else { FIRST + level - 1 };
        let list = move |level| [vec![width], vec![below(level); width as usize]].concat();
        (0..height).map(move |level| (ARGUMENTS, list(level)))
    }

    #[test]
    fn types_must_end_and_be_of_a_size_that_programs_have() {
        assert!(is_accepted(2, [(POINTER, vec![FIRST + 1]), (POINTER, vec![INT])]));
        assert!(is_accepted(10, tower(10, 2)));
        assert!(!is_accepted(1, [(POINTER, vec![FIRST])]));
        assert!(!is_accepted(40, tower(40, 2)));
        assert!(!is_accepted(300, tower(300, 1)));
        assert!(!is_accepted(1, [(ARGUMENTS, vec![u32::MAX, INT])]));
        assert!(!is_accepted(1 << 31, [(POINTER, vec![INT])]));
    }
}
