//! Shortens the names in a column, but never two to the same text.

use rustc_hash::FxHashMap;

use super::table::fit;

/// Each name gets the shortest of its forms that no other name has.
pub fn shorten(names: &[&str], width: usize) -> Vec<String> {
    let plain = |name: &&str| {
        if name.chars().count() <= width { name.to_string() } else { without_namespaces(name) }
    };
    let plain: Vec<_> = names.iter().map(plain).collect();
    let mut shown: Vec<_> = plain.iter().map(|name| fit(name, width)).collect();
    for (row, other) in clashes(names, &shown) {
        shown[row] = around_difference(&plain[row], &plain[other], width);
    }
    for (row, _) in clashes(names, &shown) {
        shown[row] = plain[row].clone();
    }
    for (row, _) in clashes(names, &shown) {
        shown[row] = names[row].into();
    }
    shown
}

/// Each row that is shown like one with another name, and that one.
fn clashes(names: &[&str], shown: &[String]) -> Vec<(usize, usize)> {
    let mut alike = FxHashMap::<&str, Vec<usize>>::default();
    for (row, text) in shown.iter().enumerate() {
        alike.entry(text).or_default().push(row);
    }
    let mut clashes = Vec::new();
    for rows in alike.values() {
        let is_like_first = |row: usize| names[row] == names[rows[0]];
        if let Some(&odd) = rows.iter().find(|&&row| !is_like_first(row)) {
            let pair = |&row: &usize| (row, if is_like_first(row) { odd } else { rows[0] });
            clashes.extend(rows.iter().map(pair));
        }
    }
    clashes
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// `a::b<c::d>::e` becomes `b<d>::e`.
fn without_namespaces(name: &str) -> String {
    let mut short = String::new();
    for part in name.split_inclusive("::") {
        let ahead = part.strip_suffix("::").filter(|ahead| ahead.ends_with(is_in_word));
        // `f() const::g` has no namespace.
        let ahead = ahead.filter(|ahead| !ahead.ends_with(" const"));
        short += ahead.map_or(part, |ahead| ahead.trim_end_matches(is_in_word));
    }
    short
}

/// The name's start, and then the place where it first differs from `other`.
fn around_difference(name: &str, other: &str, width: usize) -> String {
    let characters: Vec<_> = name.chars().collect();
    let same = characters.iter().zip(other.chars()).take_while(|(a, b)| *a == b).count();
    let word = characters[..same].iter().rev().take_while(|&&c| is_in_word(c)).count();
    let (head, start) = (width / 2, same - word.min(width / 4));
    let mut kept = characters.clone();
    if start > head + 2 {
        kept.splice(head..start, ['.', '.']);
    }
    if kept.len() > width {
        kept.splice(width.saturating_sub(2).., ['.', '.']);
    }
    kept.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn namespaces_go_first_and_differences_stay() {
        let sum = |of| {
            format!("lib::sum_kernel<lib::Strided, lib::Wide, {of}, lib::Strided, lib::Indexer>")
        };
        let names =
            [&sum("float"), &sum("double"), "lib::detail::kernels::fill_kernel<std::byte>", "a::b"];
        assert_eq!(
            shorten(&names, 36),
            [
                "sum_kernel<Strided..float, Strided..",
                "sum_kernel<Strided..double, Stride..",
                "fill_kernel<byte>",
                "a::b"
            ]
        );
    }

    #[test]
    fn different_names_are_never_shown_alike() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..300 {
            let parts = ["a::", "b::", "k<", "é", ", ", "long_part_of_a_name", ".."];
            let base: Vec<_> = (0..random.usize(1..30)).map(|_| parts[random.usize(..7)]).collect();
            let variant = |_| {
                let mut name = base.clone();
                name[random.usize(..base.len())] = parts[random.usize(..7)];
                name.concat()
            };
            let names: BTreeSet<String> = (0..12).map(variant).collect();
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            let shown = BTreeSet::from_iter(shorten(&names, random.usize(12..60)));
            assert_eq!(shown.len(), names.len(), "{names:?}");
        }
    }
}
