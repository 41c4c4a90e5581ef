//! One call as a line of text or of JSON.

use std::fmt::Write;

use cltap_api::Kind;
use cltap_model::show::{self, Style};
use cltap_model::{Model, Symbols};
use cltap_trace::{Call, Trace};

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Jsonl,
}

pub struct Lines {
    format: Format,
    style: Style,
    symbols: Symbols,
}

impl Lines {
    pub fn new(format: Format, style: Style) -> Lines {
        Lines { format, style, symbols: Symbols::default() }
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
        let (seconds, micros) = (call.start / 1_000_000_000, call.start / 1000 % 1_000_000);
        _ = write!(out, "#{:<5} t{:<2} {seconds}.{micros:06} ", call.seq, call.thread);
        out.push_str(if call.by_cltap() { "  (by cltap) " } else { "" });
        show::call_text(out, model, trace, call, self.style);
        if call.repeat > 1 {
            _ = write!(out, " x{}", call.repeat);
        }
        if let Some(end) = call.end {
            out.extend([" <", &show::duration(end - call.start), ">"]);
        }
        if let Some(place) = self.symbols.place(&model.program, call.caller) {
            _ = write!(out, " at {place}");
        }
        out.push('\n');
        for frame in self.symbols.stack(&model.program, call.stack).iter().skip(1) {
            out.extend(["       by ", frame, "\n"]);
        }
        observed.iter().for_each(|line| out.extend(["       -- ", line, "\n"]));
    }

    fn json(
        &mut self,
        out: &mut String,
        model: &Model,
        trace: &Trace,
        call: &Call,
        observed: &[String],
    ) {
        let Call { seq, thread, start, repeat, .. } = call;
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
        call.end.into_iter().for_each(|end| _ = write!(out, r#", "end_ns": {end}"#));
        out.push_str(if call.is_callback() { r#", "callback": true"# } else { "" });
        out.push_str(if call.by_cltap() { r#", "by_cltap": true"# } else { "" });
        let kernel =
            model.frame_of(call).and_then(|frame| model.objects.name(frame.first(Kind::Kernel)?));
        let caller = self.symbols.place(&model.program, call.caller).map(|place| place.to_string());
        for (key, text) in [("kernel_name", kernel), ("caller", caller.as_deref())] {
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
