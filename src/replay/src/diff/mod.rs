//! Aligns two traces of one program, and finds where they first part. Nothing is run.

mod align;
mod arguments;
mod calls;
mod capture;
mod data;
mod unset;
mod walk;

use std::fmt::Write;
use std::path::Path;

use cltap_hazards::{describe_ending, plural};

use self::align::{Aligned, Alignment};
use self::calls::{Calls, Entry};
use self::capture::Capture;
use self::data::{Differences, Found, Pair};
use crate::addresses::is_same_pointer;
use crate::compare::Comparison;
use crate::plan::Origin;
use crate::{Error, Result, Tolerance};

const NAMES: [&str; 2] = ["A", "B"];
const IN_ARGUMENTS: &str = "first difference in arguments";

/// The first difference of one sort.
struct Parting {
    title: &'static str,
    seqs: [Option<u64>; 2],
    details: String,
}

impl Parting {
    fn new(title: &'static str, (seqs, details): Found) -> Parting {
        Parting { title, seqs: seqs.map(Some), details }
    }

    fn at(title: &'static str, pair: &Aligned<'_>) -> Parting {
        Parting { title, seqs: seqs_of(pair), details: String::new() }
    }
}

fn seqs_of(pair: &Aligned<'_>) -> [Option<u64>; 2] {
    pair.map(|entry| entry.map(|entry| entry.seq))
}

pub struct Diff {
    pub differs: bool,
    /// Safe to print.
    pub text: String,
}

/// Reads both traces at once.
fn both_read<T: Send>(paths: [&Path; 2], read: fn(&Path) -> Result<T>) -> Result<[T; 2]> {
    let read = |path: &Path| {
        read(path).map_err(|error| Error::Cannot(format!("{}: {error}", path.display())))
    };
    std::thread::scope(|scope| {
        let second = std::thread::Builder::new().spawn_scoped(scope, || read(paths[1]))?;
        Ok([read(paths[0])?, second.join().unwrap_or_else(|p| std::panic::resume_unwind(p))?])
    })
}

/// Errors name their file.
pub fn diff(paths: [&Path; 2], tolerance: Tolerance) -> Result<Diff> {
    let [mut a, mut b] = both_read(paths, Calls::read)?;
    let mut remarks = Vec::new();
    if a.is_replay || b.is_replay {
        a.drop_waits();
        b.drop_waits();
    }
    if a.differs_in_cache(&b) {
        a.drop_builds();
        b.drop_builds();
        remarks.push(
            "sources and build options were not compared: one run loaded binaries where the other \
             built from source"
                .into(),
        );
    }
    let alignment = align::align(&a, &b);
    let pairs = &alignment.pairs;
    let aligned: Vec<_> = both(pairs).map(|entries| entries.map(|entry| entry.seq)).collect();
    let mut data = Differences::default();
    if a.is_capture && b.is_capture {
        let captures = both_read(paths, Capture::read)?;
        for ((name, capture), calls) in NAMES.iter().zip(&captures).zip([&a, &b]) {
            if let Some((seq, why)) = &capture.gap {
                let seq = calls.numbering.number(*seq);
                remarks
                    .push(format!("not all data was compared, because of {name}'s #{seq} {why}"));
            }
            if let Some(reads) = &capture.reads_in_doubt {
                remarks.push(format!("in {name}, {reads}"));
            }
        }
        let addresses = [&a.addresses, &b.addresses];
        data = Pair::new(&captures, addresses, &aligned, tolerance).differences()?;
    }
    remarks.extend(remarks_on([&a, &b], &alignment, &data));
    let (mut partings, without_effect) = partings([&a, &b], &alignment, data);
    partings.sort_by_cached_key(|parting| pairs.iter().position(|p| seqs_of(p) == parting.seqs));

    let endings = a
        .ending
        .zip(b.ending)
        .filter(|endings| endings.0 != endings.1 && a.is_replay == b.is_replay);
    let differs = !partings.is_empty() || endings.is_some();
    let verdict = match without_effect {
        _ if differs => "they differ",
        Some(_) => "no difference that had an effect",
        None => "no difference",
    };
    partings.extend(without_effect);
    let mut text = describe(paths, &partings)?;
    if let Some([a, b]) = endings.map(|endings| <[_; 2]>::from(endings).map(describe_ending)) {
        _ = writeln!(text, "the processes ended differently: A {a}, and B {b}");
    }
    for remark in remarks.iter() {
        _ = writeln!(text, "note: {remark}");
    }
    let [a, b] = paths.map(Path::display);
    let calls = plural(aligned.len() as u64, "call");
    Ok(Diff { differs, text: format!("{text}aligned {calls} of A ({a}) and B ({b}): {verdict}\n") })
}

/// The calls that both traces have.
fn both<'a>(pairs: &[Aligned<'a>]) -> impl Iterator<Item = [&'a Entry; 2]> {
    pairs.iter().filter_map(|pair| Some([pair[0]?, pair[1]?]))
}

/// The differences that count, and the first that does not. A trace cannot tell a struct's padding
/// from its fields, but two captures show whether the bytes changed anything that came back.
fn partings(
    calls: [&Calls; 2],
    alignment: &Alignment<'_>,
    data: Differences,
) -> (Vec<Parting>, Option<Parting>) {
    let mut in_arguments = None;
    let mut without_effect = None;
    for [a, b] in both(&alignment.pairs) {
        let seqs = [a.seq, b.seq];
        if a.values != b.values
            || a.opaque.len() != b.opaque.len()
            || (a.objects != b.objects && !alignment.ignores_objects)
        {
            in_arguments = Some((seqs, String::new()));
            break;
        } else if let Some(text) = opaque_difference(calls, [a, b]) {
            let is_confirmed = data.equal_through.is_some_and(|last| a.seq < last);
            if !is_confirmed || a.opaque.len() <= size_of::<u64>() {
                in_arguments = Some((seqs, text));
                break;
            }
            without_effect.get_or_insert((seqs, text));
        }
    }
    let in_results = both(&alignment.pairs).find(|[a, b]| a.result != b.result);
    let found = [
        (IN_ARGUMENTS, in_arguments),
        ("first difference in results", in_results.map(|e| (e.map(|e| e.seq), String::new()))),
        ("first difference in data sent", data.sent),
        ("first kernel whose output differs", data.output),
        ("first difference in data received", data.received),
    ];
    let alone = alignment.pairs.iter().find(|pair| pair.iter().any(Option::is_none));
    let alone = alone.map(|pair| Parting::at("first call that only one trace has", pair));
    let found = found.into_iter().filter_map(|(title, found)| Some(Parting::new(title, found?)));
    let title = "note: these bytes differ, but nothing that came back does, so they may be padding";
    let without_effect = without_effect.or(data.sent_without_effect);
    (
        alone.into_iter().chain(found).collect(),
        without_effect.map(|found| Parting::new(title, found)),
    )
}

fn opaque_difference(calls: [&Calls; 2], [a, b]: [&Entry; 2]) -> Option<String> {
    // Most have none, and the C library is slow to compare empty slices, whose pointers dangle.
    if (a.opaque.is_empty() && b.opaque.is_empty()) || a.opaque == b.opaque {
        return None;
    }
    let origin = Origin::default();
    let addresses = calls.map(|calls| &calls.addresses);
    let mut comparison = Comparison::new(&origin, None, Tolerance::default());
    let bytes = [&*a.opaque, &*b.opaque];
    comparison.feed(bytes[0], bytes[1], |at| is_same_pointer(addresses, [a.seq, b.seq], bytes, at));
    let (position, samples) = comparison.first?;
    let [a, b] = samples.map(|bytes| Vec::from_iter(bytes.iter().map(|b| format!("{b:02x}"))));
    Some(format!(
        "the value differs first at byte {position}\nA  {}\nB  {}",
        a.join(" "),
        b.join(" ")
    ))
}

/// What was left out of the comparison.
fn remarks_on([a, b]: [&Calls; 2], alignment: &Alignment<'_>, data: &Differences) -> Vec<String> {
    let mut remarks = Vec::new();
    let number = |&seq: &u64| a.numbering.number(seq);
    if alignment.is_pooled {
        remarks.push(
            "threads shared out the same calls differently; their order was not compared".into(),
        );
    }
    if alignment.ignores_objects {
        remarks.push("which memory objects the calls name was not compared either".into());
    }
    if !(a.is_capture && b.is_capture) {
        remarks
            .push("data was not compared; that takes two traces from `cltap run --capture`".into());
    }
    if let Some(launch) = data.unknown_launches.first().map(number) {
        let count = plural(data.unknown_launches.len() as u64, "kernel");
        let role =
            if data.received.is_some() { "the read depends on" } else { "no read depends on" };
        remarks.push(format!(
            "the captures lack the outputs of {count} that {role}, from A's #{launch} on; \
             `--capture --verify` keeps more of them"
        ));
    }
    if let Some((launch, input)) = data.unset_inputs.first_key_value() {
        let launch = number(launch);
        remarks.push(format!(
            "the kernel of A's #{launch} is given {input}, which nothing has set, so its output may be anything"
        ));
    }
    if data.may_be_unset {
        remarks.push(
            "no transfer wrote some of the bytes received; if no kernel did, they hold anything"
                .into(),
        );
    }
    if let Some(call) = data.not_compared.first().map(number) {
        let count = plural(data.not_compared.len() as u64, "call");
        remarks.push(format!(
            "the data of {count}, from A's #{call} on, was not compared: the captures hold different parts of it"
        ));
    }
    if !(a.is_whole && b.is_whole) {
        remarks.push("one of the traces does not hold all of its program's calls".into());
    }
    remarks
}

fn describe(paths: [&Path; 2], partings: &[Parting]) -> Result<String> {
    if partings.is_empty() {
        return Ok(String::new());
    }
    let seqs =
        |side: usize| partings.iter().filter_map(|parting| parting.seqs[side]).collect::<Vec<_>>();
    let calls = [calls::show(paths[0], &seqs(0))?, calls::show(paths[1], &seqs(1))?];
    let mut text = String::new();
    for Parting { title, seqs, details } in partings {
        _ = writeln!(text, "{title}:");
        let shown = [0, 1].map(|side| calls[side].get(&seqs[side]?));
        for (name, shown) in NAMES.iter().zip(shown) {
            if let Some(call) = shown {
                _ = writeln!(text, "  {name} #{}  {}", call.number, call.text);
            }
        }
        let mut details = details.clone();
        if let ([Some(a), Some(b)], IN_ARGUMENTS) = (shown, *title) {
            details
                .extend(a.arguments.iter().zip(&b.arguments).filter_map(|(a, b)| a.difference(b)));
        }
        for line in details.lines() {
            _ = writeln!(text, "  {line}");
        }
    }
    Ok(text)
}
