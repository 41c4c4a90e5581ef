//! Takes out what a trace holds. Nothing is run; [`crate::Replayer::contents`] gives the rest.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use cltap_api::{Image, Kind, Role};
use cltap_model::Model;
use cltap_trace::{Captured, Content, Data, Moment, Note, Reader, Step, Trace};

use crate::plan::{Action, Origin};
use crate::staged::Staged;
use crate::{Plan, Result, files};

/// Writes sources, IL, binaries, headers, build options and build logs. Gives the files' names.
pub fn code(trace: &Path, folder: &Path) -> Result<Vec<String>> {
    let mut reader = Reader::new(Trace::open(trace)?)?;
    let mut model = Model::default();
    let data = Data::open(trace)?;
    let names = RefCell::new(Vec::new());
    let mut binaries = Vec::new();
    let staged = Staged::create(folder)?;
    let add = |name: String, write: &dyn Fn(&Path) -> Result<()>| {
        staged.add(&name, write).map(|()| names.borrow_mut().push(name))
    };
    let write = |name, parts: &[&[u8]]| add(name, &|path| files::write_all(path, parts));
    let copy = |name, content| add(name, &|path| files::write_content(path, &data, &content));
    let stem = |program: Option<cltap_model::ObjectId>| {
        program.map_or("program".into(), |id| format!("program_{}", id.number()))
    };
    let mut has_headers = false;
    while let Some(step) = reader.advance()? {
        model.apply(&reader, step, &mut ());
        match (step, reader.note(), reader.enclosing_call().map_or(0, |call| call.seq)) {
            (Step::Note, Note::BuildLog { program, device, log }, seq) => {
                let seq = model.numbering.number(seq);
                let device = model.objects.find(Kind::Device, *device).map_or(0, |id| id.number());
                let program = stem(model.objects.find(Kind::Program, *program));
                write(format!("{program}.call_{seq}.device_{device}.log"), &[log.as_bytes()])?;
            }
            (Step::Note, Note::Captured(captured), seq) => {
                has_headers |= matches!(**captured, Captured::Headers { .. });
                if let Captured::Code { content } = &**captured {
                    binaries.push((seq, content.clone()));
                }
            }
            (Step::Exit, ..) if !reader.call().by_cltap() => {
                let call = reader.call();
                let program = stem(model.frame().returned().or(model.frame().first(Kind::Program)));
                if call.function.name == "clCreateProgramWithSource" && call.succeeded() {
                    let strings = call.arg("strings").items().filter_map(|string| string.bytes());
                    write(format!("{program}.cl"), &strings.collect::<Vec<_>>())?;
                } else if call.function.role == Role::Build
                    && let Some(options) =
                        call.arg("options").bytes().filter(|text| !text.is_empty())
                {
                    let number = model.numbering.number(call.seq);
                    write(format!("{program}.call_{number}.options"), &[options, b"\n"])?;
                }
                let extension =
                    if binaries.is_empty() || call.arg("il").is_missing() { "bin" } else { "spv" };
                for (index, (_, content)) in
                    binaries.extract_if(.., |code| code.0 == call.seq).enumerate()
                {
                    copy(format!("{program}.{index}.{extension}"), content)?;
                }
            }
            _ => {}
        }
    }
    if has_headers && !reader.trace().is_live() {
        for step in Plan::open(trace)?.steps()? {
            let Action::Call(call) = step?.action else { continue };
            for (name, content) in call.headers {
                copy(name, content)?;
            }
        }
    }
    staged.commit().map(|()| names.into_inner())
}

/// Bytes that a capture holds for a call.
pub struct Piece {
    /// `sent`, `received`, `before` or `after`.
    pub role: &'static str,
    pub origin: Origin,
    pub content: Content,
}

impl Piece {
    /// The format and size of the pixels that it holds, which may be a part of an image.
    pub fn image(&self) -> Option<Image> {
        let image = self.origin.image?;
        let extent = self.origin.extent?;
        let size = [extent.width / image.pixel_size()?, extent.rows, extent.slices];
        (extent.bytes() == self.content.size()).then_some(Image { size, ..image })
    }
}

/// [`Plan::data`] fetches their bytes.
pub fn pieces(plan: &Arc<Plan>, seq: u64) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    for step in plan.steps()? {
        match Some(step?).filter(|step| step.seq == seq).map(|step| step.action) {
            Some(Action::Call(call)) => {
                let destination = *call.destination.unwrap_or_default();
                let sent =
                    |(_, content)| Piece { role: "sent", origin: destination.clone(), content };
                pieces.extend(call.stores.into_iter().map(sent));
                pieces.extend(call.snapshots.into_iter().map(|(moment, origin, content)| Piece {
                    role: if moment == Moment::Before { "before" } else { "after" },
                    origin,
                    content,
                }));
            }
            Some(Action::Expect(expect)) => pieces.push(Piece {
                role: "received",
                origin: expect.origin,
                content: expect.content,
            }),
            _ => {}
        }
    }
    Ok(pieces)
}
