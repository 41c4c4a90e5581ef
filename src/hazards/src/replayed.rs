//! Findings in a recording of a replay, in the terms of its capture.

use cltap_model::{CallRef, Model, Numbering, ObjectId, Symbols};
use cltap_trace::{Call, Error, Reader, Step, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::checker::locate;
use crate::{Fault, Finding, Report};

impl Finding {
    /// Those that name calls and objects. What a compiler or a kernel's source says is not among them.
    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let cause = self.cause_if_unexpected.as_ref().unwrap_or(&self.cause);
        let quotes_compiler = self.id == "call-failed" && cause.fault == Fault::ProgramsCode;
        let message = (!quotes_compiler).then_some(&mut self.message);
        let remarks = self.remarks.iter_mut();
        let remarks =
            remarks.filter(move |text| !quotes_compiler || text.starts_with("this may bear on "));
        let of_calls = self.evidence.iter_mut().filter(|evidence| evidence.in_kernel.is_none());
        let evidence = of_calls.map(|evidence| &mut evidence.text);
        let own = message.into_iter().chain([&mut self.cause.text]).chain(&mut self.advice);
        own.chain(remarks).chain(evidence)
    }

    /// Rules know calls by position. This puts the numbers in its words.
    pub fn renumber_words(&mut self, numbering: &Numbering) {
        for text in self.texts().filter(|_| numbering.is_kept()) {
            *text = with_names_replaced(text, |name| {
                Some(format!("#{}", numbering.number(name.strip_prefix('#')?.parse().ok()?)))
            });
        }
    }

    /// [`Finding::renumber_words`], and its calls too.
    pub fn renumber(&mut self, numbering: &Numbering) {
        self.renumber_words(numbering);
        let in_evidence = self.evidence.iter_mut().map(|evidence| &mut evidence.call);
        for call in in_evidence.chain(&mut self.calls) {
            *call = numbering.number(*call);
        }
        self.calls.sort_unstable();
    }
}

impl Report {
    /// With the calls' numbers in place of their positions.
    pub fn renumbered(mut self) -> Report {
        for finding in &mut self.findings {
            finding.renumber(&self.numbering);
        }
        self
    }

    /// For the [`Report::renumbered`] of a `replay` of `capture`: gives its findings the program's
    /// own threads, places and names of objects.
    pub fn refer_to_capture(&mut self, replay: Trace, capture: Trace) -> Result<(), Error> {
        if self.findings.is_empty() {
            return Ok(());
        }
        let mut named = FxHashSet::default();
        for text in self.findings.iter_mut().flat_map(Finding::texts) {
            let objects = text.split(is_between_names).filter_map(|name| name.parse().ok());
            named.extend(objects.map(|id: ObjectId| (id.kind, id.number())));
        }
        // By the number of the call that made them, and their places among what it made.
        let mut births = FxHashMap::default();
        each_call(replay, |model, number, call| {
            for (place, id) in made_by(model, call).enumerate() {
                if named.contains(&(id.kind, id.number())) {
                    births.insert((number, place, id.kind), id);
                }
            }
        })?;

        let wanted: FxHashSet<_> = self.findings.iter().flat_map(|one| &one.calls).collect();
        let mut calls = FxHashMap::default();
        let mut names = FxHashMap::default();
        let model = each_call(capture, |model, number, call| {
            if wanted.contains(&number) {
                calls.insert(number, CallRef::from(call));
            }
            for (place, id) in made_by(model, call).enumerate() {
                if let Some(in_replay) = births.get(&(number, place, id.kind)) {
                    names.insert(in_replay.to_string(), id.to_string());
                }
            }
        })?;

        let mut symbols = Symbols::default();
        for finding in &mut self.findings {
            for text in finding.texts() {
                *text = with_names_replaced(text, |name| names.get(name).cloned());
            }
            for evidence in &mut finding.evidence {
                let call = calls.get(&evidence.call);
                evidence.thread = call.map_or(evidence.thread, |call| call.thread);
                evidence.caller = call.map_or(0, |call| call.caller);
                evidence.stack_number = call.map_or(0, |call| call.stack);
                (evidence.place, evidence.file, evidence.line) = (None, None, None);
            }
            locate(finding, &mut symbols, &model);
        }
        Ok(())
    }
}

/// Visits each call with its number as it returns, or at the end if it never does.
fn each_call(trace: Trace, mut visit: impl FnMut(&Model, u64, &Call)) -> Result<Model, Error> {
    let mut reader = Reader::new(trace)?;
    let mut model = Model::default();
    while let Some(step) = reader.advance()? {
        model.apply(&reader, step, &mut ());
        if matches!(step, Step::Exit | Step::Abandon) {
            visit(&model, model.numbering.number(reader.call().seq), reader.call());
        }
    }
    for call in reader.open_calls() {
        visit(&model, model.numbering.number(call.seq), call);
    }
    Ok(model)
}

fn made_by<'a>(model: &'a Model, call: &'a Call) -> impl Iterator<Item = ObjectId> + 'a {
    let handles = model.frame_of(call).into_iter().flat_map(|frame| &frame.all);
    let objects = handles.filter_map(|handle| model.objects.get(handle.object?));
    objects.filter(|object| object.created.is_some_and(|by| by.seq == call.seq)).map(|new| new.id)
}

/// A hyphen is not, since a compiler's `#177-D` is no call.
fn is_between_names(c: char) -> bool {
    !(c.is_alphanumeric() || "#_-".contains(c))
}

/// `replace` is given each word, such as `#12` or `mem#3`, that is not in a string of the program's.
fn with_names_replaced(text: &str, replace: impl Fn(&str) -> Option<String>) -> String {
    let mut replaced = String::new();
    let (mut is_quoted, mut is_escaped) = (false, false);
    for piece in text.split_inclusive(is_between_names) {
        let name = piece.trim_end_matches(is_between_names);
        let separator = &piece[name.len()..];
        replaced += replace(name).filter(|_| !is_quoted).as_deref().unwrap_or(name);
        replaced += separator;
        is_escaped &= name.is_empty();
        is_quoted ^= separator == "\"" && !is_escaped;
        is_escaped = separator == "\\" && !is_escaped;
    }
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_are_replaced() {
        let replace = |name: &str| ["#1", "mem#1"].contains(&name).then(|| format!("{name}0"));
        assert_eq!(
            with_names_replaced("#1, (mem#1) svm#1 #12 #1-D é #1's #1", replace),
            "#10, (mem#10) svm#1 #12 #1-D é #10's #10"
        );
        assert_eq!(
            with_names_replaced(r##"f(mem#1, "\" #1\n", "#1\\") #1"##, replace),
            r##"f(mem#10, "\" #1\n", "#1\\") #10"##
        );
    }

    #[test]
    fn of_a_failed_builds_remarks_only_the_one_on_another_finding_names_a_call() {
        let mut finding = Finding { id: "call-failed", ..Finding::default() };
        finding.says("see #12").cause(Fault::ProgramsCode.in_words("the source"));
        finding.remark("a.h:3: see #12").remark("this may bear on leak at #12");
        let texts: Vec<_> = finding.texts().map(|text| text.as_str()).collect();
        assert_eq!(texts, ["the source", "this may bear on leak at #12"]);
    }
}
