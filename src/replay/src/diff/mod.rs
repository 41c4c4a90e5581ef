//! Aligns two traces of one program, and finds where they first part. Nothing is run.

mod calls;
mod data;

use std::fmt::Write;
use std::path::Path;

use cltap_hazards::{describe_ending, plural};

use self::calls::{Aligned, Calls, Entry};
use self::data::{Capture, Moved, Pair};
use crate::{Error, Result, Tolerance};

const NAMES: [&str; 2] = ["A", "B"];

/// The first difference of one sort.
struct Parting {
    title: &'static str,
    seqs: [Option<u64>; 2],
    details: String,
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
    if a.is_replay || b.is_replay {
        [&mut a, &mut b].into_iter().for_each(Calls::drop_waits);
    }
    let mut pairs = calls::align(&a, &b);
    // A call that only B has sorts after the one before it.
    let mut last = 0;
    pairs.sort_by_cached_key(|pair| {
        last = pair[0].map_or(last, |entry| entry.seq);
        last
    });
    let first = |title, test: &dyn Fn(&Aligned<'_>) -> bool| {
        let seqs = pairs.iter().find(|pair| test(pair))?.map(|entry| entry.map(|entry| entry.seq));
        Some(Parting { title, seqs, details: String::new() })
    };
    let both = |test: fn(&Entry, &Entry) -> bool| {
        move |pair: &Aligned<'_>| pair[0].zip(pair[1]).is_some_and(|(a, b)| test(a, b))
    };
    let mut partings = Vec::from_iter(
        [
            first("first call that only one trace has", &|pair| pair.iter().any(Option::is_none)),
            first("first difference in arguments", &both(|a, b| a.arguments != b.arguments)),
            first("first difference in results", &both(|a, b| a.result != b.result)),
        ]
        .into_iter()
        .flatten(),
    );
    let aligned: Vec<_> =
        pairs.iter().filter_map(|pair| Some([pair[0]?.seq, pair[1]?.seq])).collect();
    let mut remarks = Vec::new();
    if a.is_capture && b.is_capture {
        let pair = Pair { captures: both_read(paths, Capture::read)?, names: NAMES, tolerance };
        compare_data(&pair, &aligned, &mut partings, &mut remarks)?;
    } else {
        remarks
            .push("data was not compared; that takes two traces from `cltap run --capture`".into());
    }
    if !(a.is_whole && b.is_whole) {
        remarks.push("one of the traces does not hold all of its program's calls".into());
    }
    let order = |parting: &Parting| {
        pairs.iter().position(|pair| pair.map(|e| e.map(|e| e.seq)) == parting.seqs)
    };
    partings.sort_by_cached_key(order);

    let mut text = describe(paths, &partings)?;
    let endings = a
        .ending
        .zip(b.ending)
        .filter(|endings| endings.0 != endings.1 && a.is_replay == b.is_replay);
    if let Some([a, b]) = endings.map(|endings| <[_; 2]>::from(endings).map(describe_ending)) {
        _ = writeln!(text, "the processes ended differently: A {a}, and B {b}");
    }
    remarks.iter().for_each(|remark| _ = writeln!(text, "note: {remark}"));
    let differs = !partings.is_empty() || endings.is_some();
    let verdict = if differs { "they differ" } else { "no difference" };
    let ([a, b], calls) = (paths.map(Path::display), plural(aligned.len() as u64, "call"));
    Ok(Diff { differs, text: format!("{text}aligned {calls} of A ({a}) and B ({b}): {verdict}\n") })
}

fn compare_data(
    pair: &Pair<'_>,
    aligned: &[[u64; 2]],
    partings: &mut Vec<Parting>,
    remarks: &mut Vec<String>,
) -> Result<()> {
    // They are in the order of A's calls.
    let partner = |seq| Some(aligned[aligned.binary_search_by_key(&seq, |seqs| seqs[0]).ok()?][1]);
    let first = |pick: fn(&Moved) -> &Vec<_>| {
        let differs = |(&seq, _)| {
            let seqs = [seq, partner(seq)?];
            Some(pair.difference(seqs, pick).transpose()?.map(|text| (seqs, text)))
        };
        let mut moving = pair.captures[0].calls.iter().filter(|call| !pick(call.1).is_empty());
        moving.find_map(differs).transpose()
    };
    let mut add = |title, found: Option<([u64; 2], String)>| {
        partings.extend(found.map(|(seqs, details)| Parting {
            title,
            seqs: seqs.map(Some),
            details,
        }));
    };
    add("first difference in data sent", first(|moved| &moved.sent)?);
    let received = first(|moved| &moved.received)?;
    if let Some(([read, _], _)) = received {
        let narrowed = pair.narrow(read, partner)?;
        add("first kernel whose output differs", narrowed.first);
        if let Some(launch) = narrowed.unknown.first() {
            let count = plural(narrowed.unknown.len() as u64, "kernel");
            remarks.push(format!(
                "the captures lack the outputs of {count} that the read depends on, from A's #{launch} on; \
                 `--capture --verify` keeps more of them"
            ));
        }
    }
    add("first difference in data received", received);
    Ok(())
}

fn describe(paths: [&Path; 2], partings: &[Parting]) -> Result<String> {
    if partings.is_empty() {
        return Ok(String::new());
    }
    let seqs =
        |side: usize| partings.iter().filter_map(|parting| parting.seqs[side]).collect::<Vec<_>>();
    let calls = [calls::texts(paths[0], &seqs(0))?, calls::texts(paths[1], &seqs(1))?];
    let mut text = String::new();
    for Parting { title, seqs, details } in partings {
        _ = writeln!(text, "{title}:");
        for ((name, seq), calls) in NAMES.iter().zip(seqs).zip(&calls) {
            if let Some((seq, call)) = seq.and_then(|seq| calls.get_key_value(&seq)) {
                _ = writeln!(text, "  {name} #{seq}  {call}");
            }
        }
        details.lines().for_each(|line| _ = writeln!(text, "  {line}"));
    }
    Ok(text)
}
