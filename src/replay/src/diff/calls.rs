//! A trace's calls, cut down to what two runs of one program should agree on, and their alignment.

use std::hash::{Hash, Hasher};
use std::path::Path;

use cltap_api::{Element, Kind, Role, Type};
use cltap_model::Model;
use cltap_model::show::{Style, call_text};
use cltap_trace::{Arg, Call, Ending, Reader, Step, Trace};
use rustc_hash::{FxHashMap, FxHasher};

use crate::Result;

/// After a mismatch, a match is looked for this many calls ahead.
const WINDOW: usize = 64;

#[derive(Clone, Copy)]
pub struct Entry {
    pub seq: u64,
    thread: u32,
    name: &'static str,
    pub arguments: u64,
    /// Whether it failed, and its status; `None` if it never returned.
    pub result: Option<(bool, i32)>,
    is_wait: bool,
}

/// A call in each trace, or in one alone.
pub type Aligned<'a> = [Option<&'a Entry>; 2];

pub struct Calls {
    pub entries: Vec<Entry>,
    pub is_capture: bool,
    pub is_replay: bool,
    pub ending: Option<Ending>,
    pub is_whole: bool,
}

/// Visits each of the program's calls when it returns, or at the end if it never does.
fn each_call(path: &Path, mut visit: impl FnMut(&Model, &Trace, &Call)) -> Result<(Model, Reader)> {
    let (mut reader, mut model) = (Reader::new(Trace::open(path)?)?, Model::default());
    while let Some(step) = reader.advance()? {
        model.apply(&reader, step, &mut ());
        if step == Step::Exit {
            visit(&model, reader.trace(), reader.call());
        }
    }
    reader.open_calls().for_each(|call| visit(&model, reader.trace(), call));
    Ok((model, reader))
}

/// The calls with these numbers, as `dump` shows them.
pub fn texts(path: &Path, seqs: &[u64]) -> Result<FxHashMap<u64, String>> {
    let mut texts = FxHashMap::default();
    each_call(path, |model, trace, call| {
        if seqs.contains(&call.seq) {
            call_text(texts.entry(call.seq).or_default(), model, trace, call, Style::Brief);
        }
    })?;
    Ok(texts)
}

/// Queries, reference counts and the making of kernels vary with the driver, or with a garbage
/// collector. They count only where they go wrong.
fn matters(call: &Call) -> bool {
    let (name, role) = (&call.function.name, call.function.role);
    let is_query = name.starts_with("clGet") || name.starts_with("clUnload");
    let varies = matches!(role, Role::Retain | Role::Release) || name.starts_with("clCreateKernel");
    !call.by_cltap()
        && !call.is_callback()
        && (call.end.is_none() || !(is_query || varies && call.succeeded()))
}

impl Calls {
    pub fn read(path: &Path) -> Result<Calls> {
        let mut entries = Vec::new();
        let (model, reader) = each_call(path, |model, _, call| {
            if matters(call) {
                let name =
                    call.function.name.strip_suffix("FromType").unwrap_or(&call.function.name);
                entries.push(Entry {
                    seq: call.seq,
                    thread: call.thread,
                    name,
                    arguments: if name == "clCreateContext" {
                        0
                    } else {
                        hash_arguments(model, call)
                    },
                    result: call.end.map(|_| (call.failed(), call.status)),
                    is_wait: call.function.role == Role::Wait,
                });
            }
        })?;
        entries.sort_by_key(|entry| entry.seq);
        let (process, trace) = (&model.program.process, reader.trace());
        Ok(Calls {
            entries,
            is_capture: process.capture,
            is_replay: model.program.name() == "cltap"
                && process.command.get(1).is_some_and(|word| word == "replay"),
            ending: trace.ending(),
            is_whole: cltap_hazards::describe_state(trace).is_none(),
        })
    }

    /// A replay adds waits of its own.
    pub fn drop_waits(&mut self) {
        self.entries.retain(|entry| !entry.is_wait || entry.result != Some((false, 0)));
    }

    /// Each thread's calls, in order of the threads' first.
    fn by_thread(&self) -> Vec<Vec<&Entry>> {
        let (mut threads, mut positions) = (Vec::new(), FxHashMap::default());
        for entry in &self.entries {
            let position = *positions.entry(entry.thread).or_insert(threads.len());
            threads.resize(threads.len().max(position + 1), Vec::new());
            threads[position].push(entry);
        }
        threads
    }
}

/// Leaves out addresses, and whatever else depends on the process or the device.
fn hash_arguments(model: &Model, call: &Call) -> u64 {
    fn walk(ty: Type, arg: Arg<'_>, hasher: &mut FxHasher) {
        match ty {
            Type::Scalar(scalar) if !scalar.is_address() => arg.number().hash(hasher),
            Type::Array(Element::Scalar(scalar), _) => {
                arg.items().for_each(|item| walk(Type::Scalar(scalar), item, hasher))
            }
            // The fields that may hold addresses are the wide ones.
            Type::Array(Element::Struct(_), _) => {
                let fields = arg.items().flat_map(Arg::items).filter_map(Arg::number);
                fields.filter(|&field| field < 1 << 32).for_each(|field| field.hash(hasher));
            }
            Type::Array(Element::Text(_), _) => {
                let bytes = arg.items().filter_map(Arg::bytes).flatten();
                bytes.filter(|&&byte| byte != 0).for_each(|byte| byte.hash(hasher));
            }
            // Folders to include from move with the program.
            Type::Text => {
                let text = arg.text().unwrap_or_default();
                let mut words = text.split_whitespace();
                while let Some(word) = words.next() {
                    match word.strip_prefix("-I") {
                        Some("") => _ = words.next(),
                        Some(_) => {}
                        None => word.hash(hasher),
                    }
                }
            }
            Type::Bytes(cltap_api::Content::Info(_), _) => {}
            Type::Bytes(..) => arg.bytes().hash(hasher),
            _ => {}
        }
    }
    let (mut hasher, frame) = (FxHasher::default(), model.frame_of(call));
    for (index, param) in call.function.params.iter().enumerate() {
        let mut objects = frame.into_iter().flat_map(|frame| frame.objects(index));
        match objects.next() {
            _ if !param.shape.is_input()
                || ["count", "lengths", "num_devices"].contains(&&*param.name) => {}
            Some(id) if id.kind == Kind::Kernel => model.objects.name(id).hash(&mut hasher),
            // Threads make objects in any order.
            Some(id) if id.kind == Kind::Mem && model.program.threads == 1 => {
                id.number().hash(&mut hasher)
            }
            Some(_) => {}
            None => walk(param.shape.ty, call.at(index), &mut hasher),
        }
    }
    hasher.finish()
}

/// Calls that correspond, and those that only one side has, in no particular order.
pub fn align<'a>(a: &'a Calls, b: &'a Calls) -> Vec<Aligned<'a>> {
    let (threads, mut pairs) = ([a, b].map(Calls::by_thread), Vec::new());
    if threads[0].len() == threads[1].len() {
        threads[0].iter().zip(&threads[1]).for_each(|(a, b)| align_runs(a, b, &mut pairs));
    } else {
        align_runs(&Vec::from_iter(&a.entries), &Vec::from_iter(&b.entries), &mut pairs);
    }
    pairs
}

fn align_runs<'a>(mut a: &[&'a Entry], mut b: &[&'a Entry], pairs: &mut Vec<Aligned<'a>>) {
    let same = |a: Option<&&Entry>, b: Option<&&Entry>| {
        a.zip(b).is_some_and(|(a, b)| (a.name, a.arguments) == (b.name, b.arguments))
    };
    while let (Some(first), Some(other)) = (a.first(), b.first()) {
        let skips = (0..WINDOW).flat_map(|sum| (0..=sum).map(move |skip| (skip, sum - skip)));
        let mut matches = skips.filter(|&(i, j)| same(a.get(i), b.get(j)));
        let changed_in_place = first.name == other.name && same(a.get(1), b.get(1));
        let (i, j) = match if changed_in_place { Some((0, 0)) } else { matches.next() } {
            Some((i, j)) if i != j || first.name != other.name => (i, j),
            _ if first.name == other.name => (0, 0),
            // They have parted for good.
            _ => return pairs.extend([[Some(*first), None], [None, Some(*other)]]),
        };
        pairs.extend(a[..i].iter().map(|&entry| [Some(entry), None]));
        pairs.extend(b[..j].iter().map(|&entry| [None, Some(entry)]));
        pairs.push([Some(a[i]), Some(b[j])]);
        (a, b) = (&a[i + 1..], &b[j + 1..]);
    }
    pairs.extend(a.first().map(|&entry| [Some(entry), None]));
    pairs.extend(b.first().map(|&entry| [None, Some(entry)]));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_extra_calls_leave_the_rest_aligned() {
        let mut random = fastrand::Rng::with_seed(10);
        let entry = |seq: u64, name| Entry {
            seq,
            thread: 1,
            name,
            arguments: seq,
            result: None,
            is_wait: false,
        };
        for _ in 0..200 {
            let a: Vec<_> = (0..50).map(|seq| entry(seq, ["x", "y"][random.usize(..2)])).collect();
            let (mut b, mut pairs) = (a.clone(), Vec::new());
            (0..3).for_each(|extra| b.insert(random.usize(..50), entry(100 + extra, "z")));
            align_runs(&Vec::from_iter(&a), &Vec::from_iter(&b), &mut pairs);
            let matched =
                pairs.iter().filter(|[a, b]| a.zip(*b).is_some_and(|(a, b)| a.seq == b.seq));
            assert_eq!((matched.count(), pairs.len()), (50, 53));
        }
    }
}
