//! Finds which call of one trace stands for which of the other.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::calls::{Calls, Entry};

/// After a mismatch, a match is looked for this many calls ahead. As many strands are tried.
const WINDOW: usize = 64;

/// A call in each trace, or in one alone.
pub type Aligned<'a> = [Option<&'a Entry>; 2];
type Strand<'a> = Vec<&'a Entry>;
/// Calls with the same key may stand for each other.
type Key = fn(&Entry) -> u64;

#[derive(Default)]
pub struct Alignment<'a> {
    /// In the order of the first trace's calls.
    pub pairs: Vec<Aligned<'a>>,
    /// Threads shared the same calls out differently, so some were paired across threads.
    pub is_pooled: bool,
    /// That took leaving aside which objects those calls name.
    pub ignores_objects: bool,
}

fn by_values(entry: &Entry) -> u64 {
    FxBuildHasher.hash_one((entry.name, entry.values, entry.result))
}

fn by_objects(entry: &Entry) -> u64 {
    FxBuildHasher.hash_one((by_values(entry), entry.objects))
}

fn by_data(entry: &Entry) -> u64 {
    FxBuildHasher.hash_one((by_values(entry), &entry.opaque, entry.data))
}

fn by_everything(entry: &Entry) -> u64 {
    FxBuildHasher.hash_one((by_data(entry), entry.objects))
}

/// Threads start in any order, so strands are paired by what they do: first those most alike.
pub fn align<'a>(a: &'a Calls, b: &'a Calls) -> Alignment<'a> {
    let mut left = [a, b].map(strands);
    let mut alignment = Alignment::default();
    let keys: [(Key, bool); 4] =
        [(by_everything, false), (by_data, true), (by_objects, false), (by_values, true)];
    for (key, ignores_objects) in keys {
        pair_equal_strands(&mut left, key, &mut alignment.pairs);
        if pair_as_pool(&left, key, &mut alignment.pairs) {
            alignment.is_pooled = true;
            alignment.ignores_objects = ignores_objects;
            left = Default::default();
        }
    }
    pair_similar_strands(left, &mut alignment.pairs);

    // A call that only B has sorts after the one before it.
    let mut last = 0;
    alignment.pairs.sort_by_cached_key(|pair| {
        last = pair[0].map_or(last, |entry| entry.seq);
        last
    });
    alignment
}

/// In order of their first calls.
fn strands(calls: &Calls) -> Vec<Strand<'_>> {
    let mut strands = Vec::new();
    let mut positions = FxHashMap::default();
    for entry in &calls.entries {
        let position = *positions.entry(entry.strand).or_insert(strands.len());
        strands.resize(strands.len().max(position + 1), Vec::new());
        strands[position].push(entry);
    }
    strands
}

/// Takes the strands that have an equal on the other side out of `left`.
fn pair_equal_strands<'a>(left: &mut [Vec<Strand<'a>>; 2], key: Key, pairs: &mut Vec<Aligned<'a>>) {
    let keys = |strand: &Strand<'_>| Vec::from_iter(strand.iter().map(|entry| key(entry)));
    let [ours, theirs] = left;
    let mut waiting = FxHashMap::<_, VecDeque<_>>::default();
    for (index, strand) in theirs.iter().enumerate() {
        waiting.entry(keys(strand)).or_default().push_back(index);
    }
    for strand in ours {
        if let Some(index) = waiting.get_mut(&keys(strand)).and_then(VecDeque::pop_front) {
            let both = strand.drain(..).zip(theirs[index].drain(..));
            pairs.extend(both.map(|(a, b)| [Some(a), Some(b)]));
        }
    }
    for strands in left.iter_mut() {
        strands.retain(|strand| !strand.is_empty());
    }
}

/// A pool of threads makes the same calls in each run, but not on the same threads.
fn pair_as_pool<'a>(left: &[Vec<Strand<'a>>; 2], key: Key, pairs: &mut Vec<Aligned<'a>>) -> bool {
    if left.iter().all(|strands| strands.len() < 2) {
        return false;
    }
    let [a, b] = left.each_ref().map(|strands| {
        let mut entries = strands.concat();
        entries.sort_by_cached_key(|entry| (key(entry), entry.seq));
        entries
    });
    let is_same_work = a.iter().map(|entry| key(entry)).eq(b.iter().map(|entry| key(entry)));
    if is_same_work {
        pairs.extend(a.into_iter().zip(b).map(|(a, b)| [Some(a), Some(b)]));
    }
    is_same_work
}

/// Each strand goes with the one that agrees with it for longest.
fn pair_similar_strands<'a>(left: [Vec<Strand<'a>>; 2], pairs: &mut Vec<Aligned<'a>>) {
    if left[0].len() != left[1].len() {
        let [a, b] = left.map(|strands| {
            let mut entries = strands.concat();
            entries.sort_by_key(|entry| entry.seq);
            entries
        });
        return align_runs(&a, &b, pairs);
    }
    let [ours, mut theirs] = left.map(VecDeque::from);
    for strand in ours {
        let agreement = |&index: &usize| {
            [by_objects, by_everything].map(|key| {
                strand.iter().zip(&theirs[index]).take_while(|(a, b)| key(a) == key(b)).count()
            })
        };
        // The last of equals wins, and that should be the earliest.
        let best = (0..theirs.len().min(WINDOW)).rev().max_by_key(agreement);
        let partner = best.and_then(|index| theirs.remove(index)).unwrap_or_default();
        align_runs(&strand, &partner, pairs);
    }
}

fn align_runs<'a>(mut a: &[&'a Entry], mut b: &[&'a Entry], pairs: &mut Vec<Aligned<'a>>) {
    let same = |a: Option<&&Entry>, b: Option<&&Entry>| {
        a.zip(b)
            .is_some_and(|(a, b)| (a.name, a.values, a.objects) == (b.name, b.values, b.objects))
    };
    while let (Some(first), Some(other)) = (a.first(), b.first()) {
        let skips = (0..WINDOW).flat_map(|sum| (0..=sum).map(move |skip| (skip, sum - skip)));
        let mut matches = skips.filter(|&(i, j)| same(a.get(i), b.get(j)));
        let changed_in_place = first.name == other.name && same(a.get(1), b.get(1));
        let nearest_match = if changed_in_place { Some((0, 0)) } else { matches.next() };
        let (i, j) = match nearest_match {
            Some((i, j)) if i != j || first.name != other.name => (i, j),
            _ if first.name == other.name => (0, 0),
            // They have parted for good.
            _ => return pairs.extend([[Some(*first), None], [None, Some(*other)]]),
        };
        pairs.extend(a[..i].iter().map(|&entry| [Some(entry), None]));
        pairs.extend(b[..j].iter().map(|&entry| [None, Some(entry)]));
        pairs.push([Some(a[i]), Some(b[j])]);
        a = &a[i + 1..];
        b = &b[j + 1..];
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
        let entry = |seq: u64, name| Entry { seq, name, values: seq, ..Entry::default() };
        for _ in 0..200 {
            let a: Vec<_> = (0..50).map(|seq| entry(seq, ["x", "y"][random.usize(..2)])).collect();
            let mut b = a.clone();
            let mut pairs = Vec::new();
            for extra in 0..3 {
                b.insert(random.usize(..50), entry(100 + extra, "z"));
            }
            align_runs(&Vec::from_iter(&a), &Vec::from_iter(&b), &mut pairs);
            let matched =
                pairs.iter().filter(|[a, b]| a.zip(*b).is_some_and(|(a, b)| a.seq == b.seq));
            assert_eq!((matched.count(), pairs.len()), (50, 53));
        }
    }
}
