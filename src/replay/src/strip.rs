//! Copies a trace without sources, data, samples, paths and command line.
//!
//! Every match here is exhaustive and names what is kept, so that a new note, field or type does not
//! compile until someone has decided about it.

use std::fs::File;
use std::path::Path;

use cltap_api::names::{self, Info};
use cltap_api::{Content, Element, Type};
use cltap_model::Model;
use cltap_trace::earlier::{Earlier, Finding};
use cltap_trace::note::{Module, Process};
use cltap_trace::sanitized::{Divergence, Fault, Gap, Place, Problem, Race, Sanitized};
use cltap_trace::{Call, Note, Reader, Rewriter, Step, Trace};

use crate::Result;

/// `output` must be empty. Gives its size.
pub fn strip(input: &Path, output: &File) -> Result<u64> {
    let trace = Trace::open(input)?;
    let mut rewriter = Rewriter::new(&trace, output)?;
    let mut reader = Reader::new(trace)?;
    let mut model = Model::default();
    while let Some(step) = reader.advance()? {
        model.apply(&reader, step, &mut ());
        match step {
            Step::Note => rewriter.note(&reader, note(reader.note()))?,
            Step::Gap => {}
            Step::Enter | Step::Exit | Step::Abandon => {
                let call = reader.call();
                let mut copy = std::borrow::Cow::Borrowed(call);
                for param in
                    (0..call.function.params.len()).filter(|&at| !is_kept(&model, call, at))
                {
                    copy.to_mut().erase(param);
                }
                rewriter.call(&reader, step, &copy)?;
            }
        }
    }
    Ok(rewriter.finish()?)
}

fn is_kept(model: &Model, call: &Call, index: usize) -> bool {
    let function = call.function;
    let param = &call.function.params[index];
    match param.shape.ty {
        // The one number that is data is what a memset fills with.
        Type::Scalar(_) => param.name != "value",
        Type::Callback(_) | Type::Properties(_) | Type::Errcode => true,
        Type::Array(Element::Scalar(_) | Element::Struct(_), _) => true,
        Type::Array(Element::Text(_) | Element::StructPointer(_), _) => false,
        Type::Text => ["kernel_name", "kernel_names", "func_name"].contains(&&*param.name),
        Type::Bytes(Content::Raw, _) => false,
        Type::Bytes(Content::Argument, _) => model.frame().object(index).is_some(),
        Type::Bytes(Content::Info(token), _) => {
            let token = call.at(token.into()).number().and_then(names::token);
            token.and_then(|token| Some((token.name, token.info?))).is_some_and(|(name, info)| {
                match info {
                    Info::One(_) | Info::Many(_) | Info::Properties | Info::NameVersions => true,
                    Info::Text => {
                        ["clGetPlatformInfo", "clGetDeviceInfo"].contains(&&*function.name)
                            || ["CL_KERNEL_FUNCTION_NAME", "CL_PROGRAM_KERNEL_NAMES"]
                                .contains(&name)
                    }
                }
            })
        }
    }
}

fn file_name(path: &str) -> String {
    path.rsplit(['/', '\\']).next().unwrap_or_default().into()
}

fn note(note: &Note) -> Option<Note> {
    Some(match note {
        Note::BuildLog { .. } | Note::BuildErrors(_) | Note::Captured(_) => return None,
        Note::Answers(answers) => Note::Answers(cltap_trace::answers::stripped(answers)),
        Note::Process(process) => {
            let Process {
                executable,
                command: _,
                host: _,
                pid,
                forked_from,
                cltap_version,
                stall_ns,
                fixes,
                capture: _,
                verify,
                profile,
            } = (**process).clone();
            let executable = file_name(&executable);
            let command = Vec::new();
            let host = String::new();
            let capture = false;
            Note::Process(Box::new(Process {
                executable,
                command,
                host,
                pid,
                forked_from,
                cltap_version,
                stall_ns,
                fixes,
                capture,
                verify,
                profile,
            }))
        }
        Note::Module(module) => {
            let Module { ref path, start, end, bias, file_size: _, modified_ns: _ } = **module;
            Note::Module(Box::new(Module {
                path: file_name(path),
                start,
                end,
                bias,
                file_size: 0,
                modified_ns: 0,
            }))
        }
        Note::Workaround { fix, applied, text: _ } => {
            Note::Workaround { fix: fix.clone(), applied: *applied, text: REMOVED.into() }
        }
        Note::Earlier(earlier) => {
            let Earlier {
                seq: _,
                calls: _,
                threads: _,
                exiting: _,
                has_unknown_function: _,
                numbered: _,
                objects: _,
                commands: _,
                partial: _,
                ref findings,
            } = **earlier;
            let findings = findings.iter().cloned().map(finding).collect();
            Note::Earlier(Box::new(Earlier { findings, ..(**earlier).clone() }))
        }
        Note::Sanitized(note) => Note::Sanitized(Box::new(sanitized((**note).clone()))),
        Note::Python(python) => Note::Python(Box::new(python.stripped())),
        // Names of threads, kernels and hardware; handles, addresses, sizes, statuses and times.
        Note::Thread { system_id: _, name: _ }
        | Note::Platform(_)
        | Note::Device(_)
        | Note::Adapter(_)
        | Note::Direct3dDevice(_)
        | Note::Direct3dSurface(_)
        | Note::KernelName { kernel: _, name: _ }
        | Note::ValueArguments { kernel: _, arguments: _ }
        | Note::UnknownFunctionWatched
        | Note::UnknownFunctionCalled { name: _ }
        | Note::Image { mem: _, image: _ }
        | Note::EventStatus { event: _, status: _ }
        | Note::Followed { ticket: _ }
        | Note::FollowedStatus { ticket: _, status: _, unblocked: _ }
        | Note::Overdue
        | Note::DriverStarts(_)
        | Note::DriverStarted { has_platform: _ }
        | Note::Numbered { number: _, last: _ }
        | Note::ExitCode(_)
        | Note::Exiting
        | Note::Watched { ticket: _ }
        | Note::SourceChanged { ticket: _, is_gone: _ }
        | Note::Sampled { ticket: _ }
        | Note::Shifted { upload: _, download: _, shift: _ }
        | Note::Stack { number: _, frames: _ }
        | Note::Profiled { ticket: _ }
        | Note::EventKept { ticket: _ }
        | Note::OutlastedWait { ticket: _, status: _, lag_ns: _ }
        | Note::Overview(_)
        | Note::Facts(_)
        | Note::DeviceTimes(_)
        | Note::Probed { ticket: _ }
        | Note::ReadBackShifted { ticket: _, shift: _ }
        | Note::Overrun(_)
        | Note::ReadOnlyWritten(_) => note.clone(),
    })
}

const REMOVED: &str = "(text removed for sharing)";

/// Kernels' names, lines' numbers, sizes and work-items stay.
fn sanitized(mut note: Sanitized) -> Sanitized {
    let gap = |gap: &mut Gap| gap.text_mut().into_iter().for_each(|text| *text = REMOVED.into());
    let place = |Place { source: _, file, line: _, text, mark: _, expression }: &mut Place| {
        *file = file.as_deref().map(file_name);
        text.clear();
        expression.clear();
    };
    match &mut note {
        Sanitized::Source { ticket: _ } | Sanitized::Launched { ticket: _ } => {}
        Sanitized::Coverage(coverage) => coverage.gaps.iter_mut().for_each(|one| gap(&mut one.gap)),
        Sanitized::Unchecked { kernel: _, why } => gap(why),
        Sanitized::Ended { ticket: _, kernel: _, gaps } => gaps.iter_mut().for_each(gap),
        Sanitized::Fault(fault) => {
            let Fault {
                ticket: _,
                kernel: _,
                count: _,
                place: own,
                work_item: _,
                global_size: _,
                access: _,
                size: _,
                memory,
                problem,
            } = &mut **fault;
            place(own);
            memory.iter_mut().for_each(|memory| memory.name.clear());
            match problem {
                Problem::Race(Race {
                    offset: _,
                    other,
                    other_work_item: _,
                    between: _,
                    alias,
                    may_be_ordered: _,
                }) => {
                    other.iter_mut().for_each(|other| place(&mut other.0));
                    alias.iter_mut().for_each(|alias| *alias = REMOVED.into());
                }
                Problem::Divergence(
                    Divergence::OtherBarrier(other) | Divergence::Condition(other),
                ) => place(other),
                Problem::Divergence(Divergence::Ended)
                | Problem::Outside { offset: _ }
                | Problem::Wild { address: _ }
                | Problem::Null
                | Problem::BadIndex { index: _, length: _ }
                | Problem::OutsideImage { pixel: _, size: _ }
                | Problem::Misaligned { offset: _, alignment: _ }
                | Problem::Unset { offset: _ }
                | Problem::NotFinite { offset: _, is_nan: _ } => {}
            }
        }
    }
    note
}

/// Its words may quote arguments.
fn finding(finding: Finding) -> Finding {
    let Finding {
        id,
        severity,
        caller,
        kernel,
        count,
        message: _,
        cause: _,
        advice: _,
        fixes,
        evidence,
        remarks: _,
    } = finding;
    let evidence = evidence.into_iter().map(|(call, _)| (call, String::new())).collect();
    let [message, cause] = [REMOVED; 2].map(String::from);
    Finding {
        id,
        severity,
        caller,
        kernel,
        count,
        message,
        cause,
        advice: None,
        fixes,
        evidence,
        remarks: Vec::new(),
    }
}
