//! Which parameters a program's source plainly declares as numbers of a handle's size.
//!
//! The source has not been preprocessed, so whatever leaves a doubt counts as unknown.

use cltap_api::size_of_type;
use cltap_trace::note::ValueArgument;
use rustc_hash::FxHashMap;

/// By the name of each `void` function: whether each parameter is such a number. `None` for a function
/// whose declarations disagree, or have a directive among their parameters.
pub struct Declarations(FxHashMap<String, Option<Vec<bool>>>);

impl Declarations {
    pub fn in_source(source: &str) -> Declarations {
        let (source, mut functions) = (without_comments(source), FxHashMap::default());
        for (name, parameters) in void_functions(&source) {
            let numbers = parameters.map(|list| list.into_iter().map(is_number).collect());
            let known = functions.entry(name.into()).or_insert_with(|| numbers.clone());
            if *known != numbers {
                *known = None;
            }
        }
        Declarations(functions)
    }

    /// `count` is how many arguments the kernel really has. A macro may stand for several.
    pub fn numbers(&self, kernel: &str, count: u32) -> Option<Vec<ValueArgument>> {
        let parameters =
            self.0.get(kernel)?.as_ref().filter(|list| list.len() == count as usize)?;
        let numbers = (0..).zip(parameters).filter(|&(_, &is_number)| is_number);
        Some(numbers.map(|(index, _)| ValueArgument { index, is_number: true }).collect())
    }
}

/// The text of each of a kernel's `count` parameters, if the source declares it in only one way.
pub fn parameters_of(source: &str, kernel: &str, count: u32) -> Option<Vec<String>> {
    let source = without_comments(source);
    let tidy = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut lists = void_functions(&source)
        .filter(|function| function.0 == kernel)
        .map(|(_, list)| Some(list?.into_iter().map(tidy).collect::<Vec<_>>()));
    let first = lists.next()?.filter(|list| list.len() == count as usize)?;
    lists.all(|other| other.as_ref() == Some(&first)).then_some(first)
}

/// Each one's name and [`parameters`].
fn void_functions(source: &str) -> impl Iterator<Item = (&str, Option<Vec<&str>>)> {
    source.match_indices("void").filter_map(|(start, word)| {
        let rest = source[start + word.len()..].trim_start();
        let (name, rest) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(0));
        Some((name, parameters(rest.trim_start().strip_prefix('(')?)))
    })
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn without_comments(mut source: &str) -> String {
    let mut kept = String::new();
    while let Some((before, after)) = source.split_once('/') {
        let beyond = |end| after[1..].split_once(end).map_or("", |(_, rest)| rest);
        let (replacement, rest) = match after.chars().next() {
            Some('/') => (" ", beyond("\n")),
            Some('*') => (" ", beyond("*/")),
            _ => ("/", after),
        };
        kept.extend([before, replacement]);
        source = rest;
    }
    kept + source
}

/// Splits the text after an opening parenthesis at its own commas, up to the closing one.
fn parameters(text: &str) -> Option<Vec<&str>> {
    let (mut list, mut start, mut depth) = (Vec::new(), 0, 0);
    for (position, c) in text.char_indices() {
        match (c, depth) {
            ('#' | ';' | '{', _) => return None,
            ('(', _) => depth += 1,
            (')', 1..) => depth -= 1,
            (',' | ')', 0) => {
                list.push(&text[start..position]);
                if c == ')' {
                    return Some(list);
                }
                start = position + 1;
            }
            _ => {}
        }
    }
    None
}

/// Whether it is a built-in type of a handle's size, a name, and nothing that could make it a pointer.
fn is_number(parameter: &str) -> bool {
    let is_qualifier = |word: &&str| ["const", "private", "__private", "unsigned"].contains(word);
    let words: Vec<_> = parameter.split_whitespace().filter(|word| !is_qualifier(word)).collect();
    let [ty, name] = words[..] else { return false };
    name.chars().all(is_in_name) && size_of_type(ty) == Some(size_of::<usize>())
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use super::*;

    fn numbers(source: &str, count: u32) -> Option<Vec<u32>> {
        let numbers = Declarations::in_source(source).numbers("k", count)?;
        Some(numbers.iter().map(|number| number.index).collect())
    }

    #[test]
    fn only_plain_numbers_of_a_handle_s_size_count() {
        let source = "// void k(ulong old)\n\
            kernel void k(global ulong *a, const unsigned long b /* , c */, int c, tag d,\n\
            global ulong e[], PAIR(x, y), float2 g, ulong* h) { a[0] = b / 2; }";
        assert_eq!(numbers(source, 8), Some(vec![1, 6]));
    }

    #[test]
    fn what_the_preprocessor_may_change_is_unknown() {
        assert_eq!(numbers("kernel void k(BUFFERS, ulong n) {}", 3), None);
        assert_eq!(numbers("kernel void k(\n#if A\nulong a\n#endif\n) {}", 1), None);
        let either = "#if A\nkernel void k(ulong a)\n#else\nkernel void k(image2d_t a)\n#endif";
        assert_eq!(numbers(either, 1), None);
    }
}
