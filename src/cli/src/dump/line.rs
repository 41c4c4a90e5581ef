//! One call as a line of text or of JSON.

use std::fmt::Write;

use cltap_api::Kind;
use cltap_model::show::{self, Style};
use cltap_model::{Model, Symbols};
use cltap_trace::{Call, Trace};
use rustc_hash::FxHashMap;

const MAX_PLACES: usize = 1 << 16;

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Jsonl,
}

pub struct Lines {
    format: Format,
    style: Style,
    symbols: Symbols,
    /// The text of each caller's place.
    places: FxHashMap<u64, Option<String>>,
}

impl Lines {
    pub fn new(format: Format, style: Style) -> Lines {
        Lines { format, style, symbols: Symbols::default(), places: FxHashMap::default() }
    }

    #[inline]
    fn place(&mut self, model: &Model, caller: u64) -> Option<&str> {
        if self.places.len() == MAX_PLACES {
            self.places.clear();
        }
        let find = || self.symbols.place(&model.program, caller).map(|place| place.to_string());
        self.places.entry(caller).or_insert_with(find).as_deref()
    }

    /// `observed` is what the library noted during the call.
    pub fn write(
        &mut self,
        out: &mut String,
        model: &Model,
        trace: &Trace,
        call: &Call,
        observed: &[String],
    ) {
        match self.format {
            Format::Text => self.text(out, model, trace, call, observed),
            Format::Jsonl => self.json(out, model, trace, call, observed),
        }
    }

    fn text(
        &mut self,
        out: &mut String,
        model: &Model,
        trace: &Trace,
        call: &Call,
        observed: &[String],
    ) {
        let number = model.numbering.number(call.seq);
        for (lead, number, width) in [('#', number, 5), ('t', call.thread.into(), 2)] {
            let start = out.len();
            out.push(lead);
            show::push_number(out, number);
            out.push(' ');
            for _ in out.len() - start..width + 2 {
                out.push(' ');
            }
        }
        show::push_seconds(out, call.start);
        out.push(' ');
        if call.by_cltap() {
            out.push_str("  (by cltap) ");
        } else if model.numbering.is_added(call.seq) {
            out.push_str("  (in the replay) ");
        }
        show::call_text(out, model, trace, call, self.style);
        if call.repeat > 1 {
            _ = write!(out, " x{}", call.repeat);
        }
        if let Some(end) = call.end {
            out.push_str(" <");
            show::push_duration(out, end - call.start);
            out.push('>');
        }
        if let Some(place) = self.place(model, call.caller) {
            out.push_str(" at ");
            out.push_str(place);
        }
        out.push('\n');
        for frame in self.symbols.stack(&model.program, call.stack).iter().skip(1) {
            out.extend(["       by ", frame, "\n"]);
        }
        for line in observed.iter() {
            out.extend(["       -- ", line, "\n"]);
        }
    }

    fn json(
        &mut self,
        out: &mut String,
        model: &Model,
        trace: &Trace,
        call: &Call,
        observed: &[String],
    ) {
        let Call { thread, start, repeat, .. } = call;
        let seq = model.numbering.number(call.seq);
        _ = write!(
            out,
            r#"{{"seq": {seq}, "thread": {thread}, "function": "{}", "args": "#,
            call.function.name
        );
        show::json_arguments(out, model, trace, call);
        out.push_str(", ");
        show::json_result(out, model, trace, call);
        _ = write!(
            out,
            r#", "finished": {}, "repeat": {repeat}, "start_ns": {start}"#,
            call.end.is_some()
        );
        if let Some(end) = call.end {
            _ = write!(out, r#", "end_ns": {end}"#);
        }
        out.push_str(if call.is_callback() { r#", "callback": true"# } else { "" });
        out.push_str(if call.by_cltap() { r#", "by_cltap": true"# } else { "" });
        out.push_str(if model.numbering.is_added(call.seq) { r#", "added": true"# } else { "" });
        let kernel = model.frame_of(call).and_then(|frame| frame.first(Kind::Kernel));
        let name = kernel.and_then(|id| model.objects.name(id));
        let shown = kernel.and_then(|id| model.objects.shown_name(id));
        let demangled = shown.filter(|_| shown != name);
        for (key, text) in [
            ("kernel_name", name),
            ("demangled_name", demangled),
            ("caller", self.place(model, call.caller)),
        ] {
            if let Some(text) = text {
                out.extend([", \"", key, "\": "]);
                show::json_string(out, text);
            }
        }
        let stack = self.symbols.stack(&model.program, call.stack);
        for (key, lines) in [("stack", stack.as_slice()), ("observed", observed)] {
            for (index, line) in lines.iter().enumerate() {
                out.extend(if index == 0 { [", \"", key, "\": ["] } else { [", ", "", ""] });
                show::json_string(out, line);
            }
            out.push_str(if lines.is_empty() { "" } else { "]" });
        }
        out.push_str("}\n");
    }
}
