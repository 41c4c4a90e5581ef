//! Writes a plan as a standalone C program, with its data and a report beside it.

mod folder;
mod literals;
mod outputs;
mod report;
mod statements;
mod values;

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use cltap_api::type_name;
use rustc_hash::FxHashSet;

use self::folder::Folder;
use self::literals::string;
use crate::error::cannot;
use crate::plan::{Action, Origin, Step, works_on_data};
pub use crate::sys::BUILD_AND_RUN;
use crate::types::number_in;
use crate::{Plan, Result};

/// Compilers slow down badly on longer functions.
const LINES_IN_A_PART: usize = 400;

/// Lines that one thread runs in a row.
struct Part {
    worker: usize,
    lines: Vec<String>,
    /// Other threads go on while it runs.
    is_apart: bool,
    /// The threads that have come back from such a part by the end of this one.
    then_awaits: Vec<usize>,
}

struct Program<'a> {
    plan: &'a Plan,
    folder: Folder,
    /// In order of first use.
    declarations: Vec<String>,
    declared: FxHashSet<String>,
    /// What must be done before the first call.
    preparations: Vec<String>,
    parts: Vec<Part>,
    spaces: statements::Spaces,
    report: report::Report,
    calls: u64,
    works_on_data: bool,
}

/// Gives the number of calls in the program. Nothing is run.
pub fn export(plan: &Arc<Plan>, path: &Path) -> Result<u64> {
    let mut program = Program {
        plan,
        folder: Folder::create(path, plan.data()?)?,
        declarations: Vec::new(),
        declared: FxHashSet::default(),
        preparations: Vec::new(),
        parts: Vec::new(),
        spaces: Default::default(),
        report: Default::default(),
        calls: 0,
        works_on_data: false,
    };
    for step in plan.steps()? {
        program.add(step?)?;
    }
    let main = program.main();
    let report = program.report.text(plan)?;
    let header = include_str!("support.h");
    let support = include_str!("support.c");
    for (name, text) in [
        ("main.c", &*main),
        ("report.txt", &report),
        (folder::MARK, header),
        ("support.c", support),
    ] {
        program.folder.write(name, text.as_bytes())?;
    }
    program.folder.staged.commit().map(|()| program.calls)
}

impl Program<'_> {
    /// The position in the plan of the call with this number.
    fn position(&self, call_number: u64) -> u64 {
        self.plan.numbering.seq_through(call_number)
    }

    /// The `enum element` of what a call gives.
    fn element_type(&self, call_number: u64, origin: &Origin) -> String {
        let number = match &origin.image {
            Some(image) => number_in(image),
            None => self.plan.type_of(self.position(call_number), origin).map(|known| known.number),
        };
        format!("AS_{}", number.map_or("bytes", type_name).to_uppercase())
    }

    /// Gives `name`, which `declaration` declares.
    fn declare(&mut self, name: String, declaration: impl FnOnce(&str) -> String) -> String {
        if self.declared.insert(name.clone()) {
            self.declarations.push(declaration(&name));
        }
        name
    }

    fn add(&mut self, Step { seq: position, worker, action }: Step) -> Result<()> {
        // All that is written names calls by number.
        let call_number = self.plan.number(position);
        let mut lines = Vec::new();
        let mut apart = Vec::new();
        match action {
            Action::Call(call) if self.is_on_failed_link(&call) => {}
            Action::Call(call) => {
                self.works_on_data |= works_on_data(call.function);
                let [before, made] = self.call(call_number, &call)?;
                lines = before;
                if call.apart { apart = made } else { lines.extend(made) }
            }
            Action::Return => {
                if let Some(p) = self.parts.last_mut() {
                    p.then_awaits.push(worker);
                }
            }
            Action::Settle if self.declared.contains(&format!("done_{call_number}")) => {
                self.declared.remove(&format!("done_{call_number}"));
                lines.push(format!("wait_and_release(done_{call_number});"));
            }
            Action::Await(queue) if self.declared.contains(&format!("called_{call_number}")) => {
                let queue = queue.map_or("NULL".into(), |queue| self.object(queue));
                lines.push(format!("await_callback(&called_{call_number}, {queue});"));
            }
            Action::AwaitDestructor if self.declared.contains(&format!("called_{call_number}")) => {
                lines.push(format!("await_destructor(&called_{call_number});"));
            }
            Action::Expect(expect) => lines = self.expect(call_number, &expect)?,
            Action::ReadOutput(read) => lines.push(self.read_output(&read)),
            Action::Output(output) => lines.push(self.output(call_number, &output)?),
            Action::Gap(why) => return cannot(format!("cannot export #{call_number} {why}")),
            Action::Publish | Action::Settle | Action::Await(_) | Action::AwaitDestructor => {}
        }
        for (lines, is_apart) in [(lines, false), (apart, true)] {
            let has_room = |part: &&mut Part| {
                let is_open = !part.is_apart && part.then_awaits.is_empty();
                is_open && !is_apart && part.worker == worker && part.lines.len() < LINES_IN_A_PART
            };
            match self.parts.last_mut().filter(has_room) {
                _ if lines.is_empty() => {}
                Some(part) => part.lines.extend(lines),
                None => self.parts.push(Part { worker, lines, is_apart, then_awaits: Vec::new() }),
            }
        }
        Ok(())
    }

    fn main(&self) -> String {
        let [build, run] = BUILD_AND_RUN;
        let mut text = format!(
            "/* An OpenCL test case, written by cltap from a recording. report.txt tells what happened.\n \
             * Calls are numbered as they were recorded.\n *\n \
             *     {build}\n *     {run} [DEVICE]\n *\n \
             * It exits 0 if every result is as expected, 1 if one is not, and 2 if it cannot run\n \
             * or has no data to compare. */\n\
             #include \"support.h\"\n\n",
        );
        for line in &self.declarations {
            _ = writeln!(text, "{line}");
        }
        let mut function = |name: &str, lines: &[String]| {
            let indent =
                |line: &str| if line.is_empty() { "\n".into() } else { format!("    {line}\n") };
            let body: String =
                lines.iter().flat_map(|lines| lines.split('\n')).map(indent).collect();
            _ = write!(
                text,
                "\nstatic void {name}(void) {{\n{}}}\n",
                body.trim_start_matches('\n')
            );
        };
        let has_threads = self.parts.iter().any(|part| part.worker != self.parts[0].worker);
        let mut steps = self.preparations.clone();
        if let Some(gap) = &self.plan.lacks_calls {
            steps.push(format!("lacks_calls({});", string(gap.as_bytes())));
        }
        if self.plan.needs_cpu {
            steps.push("require_cpu();".into());
        }
        if self.calls != 0 && !self.works_on_data {
            steps.push("moves_no_data();".into());
        }
        for (index, part) in self.parts.iter().enumerate() {
            if self.parts.len() == 1 {
                steps.extend(part.lines.iter().cloned());
                break;
            }
            let name = format!("part_{}", index + 1);
            function(&name, &part.lines);
            let start = if part.is_apart { "start_on_thread" } else { "on_thread" };
            steps.push(if has_threads {
                format!("{start}({}, {name});", part.worker + 1)
            } else {
                format!("{name}();")
            });
            let awaited = part.then_awaits.iter().filter(|_| has_threads);
            steps.extend(awaited.map(|worker| format!("await_thread({});", worker + 1)));
        }
        function("steps", &steps);
        let device = string(self.plan.device.as_ref().map_or("", |device| &device.name).as_bytes());
        text + &format!(
            "\nint main(int argc, char **argv) {{\n    return run(argc, argv, {device}, steps);\n}}\n"
        )
    }
}
