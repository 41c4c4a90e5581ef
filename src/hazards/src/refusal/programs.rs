//! Programs, their builds, and the kernels that are taken from them.

use cltap_model::build_log::{self, SHOWN_ERRORS};
use cltap_model::show::printable;
use cltap_trace::answers::{BuildError, Question};

use super::prelude::*;
use super::{Ground, Reason};
use crate::KernelLine;

pub const OF_PROGRAMS: Conditions = Conditions {
    applies_to: |function| function.role == Role::Build || function.makes(Kind::Program),
    checks: &[compilers_errors, options, no_kernels_left, inputs, binaries],
};

pub const OF_KERNELS: Conditions = Conditions {
    applies_to: |function| function.makes(Kind::Kernel) && function.takes(Kind::Program),
    checks: &[is_built, kernel_name, room_for_kernels],
};

const FAILURES: [i32; 3] =
    [CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE, CL_LINK_PROGRAM_FAILURE];
const BAD_OPTIONS: [i32; 3] =
    [CL_INVALID_BUILD_OPTIONS, CL_INVALID_COMPILER_OPTIONS, CL_INVALID_LINKER_OPTIONS];

/// The start of a text that may be very long.
fn cut(text: &str, most: usize) -> String {
    let mut characters = text.trim().chars();
    let start: String = characters.by_ref().take(most).collect();
    printable(&start) + if characters.next().is_some() { "…" } else { "" }
}

fn given_options(refused: &Refused<'_>) -> String {
    refused.arg("options").text().unwrap_or_default().trim().into()
}

fn compilers_errors(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (status, log) = (refused.call.status, &refused.noted.build_log);
    if !FAILURES.contains(&status) {
        return Some(());
    }
    let mut errors = refused.noted.build_errors.clone();
    if errors.is_empty() {
        errors.extend(build_log::errors(log).map(|error| BuildError { file: None, ..error }));
    }
    errors.truncate(SHOWN_ERRORS);
    let first =
        errors.first().map(|error| error.message.clone()).or_else(|| first_complaint(log))?;
    let reason = audit.broken(Ground::Source, status, cut(&first, 200));
    let frame = refused.view.model.frame();
    let program = frame.returned().or(frame.first(Kind::Program));
    let program = program.map_or("the source".into(), |id| id.to_string());
    for (position, error) in errors.iter().enumerate() {
        show(reason, error, &program, position == 0);
    }
    if errors.iter().all(|error| error.line == 0) {
        // Some drivers fail the build for an option that they do not know.
        reason.remarks.extend(strange_options(&given_options(refused)));
    }
    let more = build_log::errors(log).count().saturating_sub(errors.len()) as u64;
    if more > 0 || errors.is_empty() {
        let rest =
            if more > 0 { format!(", with {}", plural(more, "more error")) } else { String::new() };
        reason.remark(format!("`cltap dump` shows the whole log{rest}"));
    }
    reason.remark(match given_options(refused) {
        options if options.is_empty() => "there were no options".into(),
        options => format!("options: {}", cut(&options, 2000)),
    });
    Some(())
}

fn show(reason: &mut Reason, error: &BuildError, program: &str, is_first: bool) {
    let file = error.file.as_deref().map_or(program.into(), |file| cut(file, 200));
    let message = cut(&error.message, 200);
    match (&error.text, error.line) {
        (_, 0) if is_first => {}
        (_, 0) => _ = reason.remark(message),
        (None, line) => _ = reason.remark(format!("{file}:{line}: {message}")),
        (Some(text), kernel_line) => {
            let (kernel_text, mark) = around(text, error.column);
            let line = KernelLine {
                kernel: String::new(),
                kernel_file: file,
                kernel_line,
                kernel_text,
                kernel_mark: mark.map(|start| (start, 1)),
            };
            reason.lines.push((line, message));
        }
    }
}

/// The part of a line near a column, which counts bytes from 1, and that column's place in it.
fn around(line: &str, column: u32) -> (String, Option<u32>) {
    const BEFORE: usize = 60;
    const AFTER: usize = 60;
    let line = line.replace('\t', " ");
    let split = (column as usize).checked_sub(1).and_then(|at| line.split_at_checked(at));
    let Some((before, after)) = split else { return (cut(&line, BEFORE + AFTER), None) };
    let before = before.trim_start();
    let before = match before.char_indices().rev().nth(BEFORE) {
        Some((start, _)) => format!("…{}", printable(&before[start..])),
        None => printable(before),
    };
    let gap = " ".repeat(after.chars().take(AFTER).take_while(|c| c.is_whitespace()).count());
    (format!("{before}{gap}{}", cut(after, AFTER)), Some(before.chars().count() as u32))
}

/// Says which of the options the specification does not have. A vendor may.
fn strange_options(options: &str) -> Option<String> {
    /// Beside `-D` and `-I`.
    const KNOWN: [&str; 21] = [
        "-Werror",
        "-cl-denorms-are-zero",
        "-cl-fast-relaxed-math",
        "-cl-finite-math-only",
        "-cl-fp32-correctly-rounded-divide-sqrt",
        "-cl-kernel-arg-info",
        "-cl-mad-enable",
        "-cl-no-signed-zeros",
        "-cl-no-subgroup-ifp",
        "-cl-opt-disable",
        "-cl-single-precision-constant",
        "-cl-std=CL1.1",
        "-cl-std=CL1.2",
        "-cl-std=CL2.0",
        "-cl-std=CL3.0",
        "-cl-uniform-work-group-size",
        "-cl-unsafe-math-optimizations",
        "-create-library",
        "-enable-link-options",
        "-g",
        "-w",
    ];
    let words = shlex::split(options)?;
    let is_known =
        |word: &str| KNOWN.contains(&word) || word.starts_with("-D") || word.starts_with("-I");
    let before = std::iter::once("").chain(words.iter().map(String::as_str));
    let strange = before
        .zip(&words)
        .filter(|(before, word)| !["-D", "-I"].contains(before) && !is_known(word));
    let strange: Vec<_> = strange.take(4).map(|(_, word)| cut(word, 80)).collect();
    (!strange.is_empty())
        .then(|| format!("the specification has no option {}", strange.join(" or ")))
}

/// The first line of a log that is no warning, and no report of progress.
fn first_complaint(log: &str) -> Option<String> {
    let is_progress = |line: &str| {
        line.split(' ').count() <= 3
            && [" started", " done", " failed"].iter().any(|end| line.ends_with(end))
    };
    let is_complaint =
        |line: &&str| !line.is_empty() && !line.contains("warning") && !is_progress(line);
    let mut lines = log.lines().map(str::trim).filter(is_complaint);
    let first = lines.next()?;
    let next = lines.next().filter(|_| first.ends_with(':'));
    Some(next.map_or(first.into(), |next| format!("{first} {next}")))
}

fn options(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let status = refused.call.status;
    if BAD_OPTIONS.contains(&status) {
        let options = given_options(refused);
        let said = first_complaint(&refused.noted.build_log).map(|line| cut(&line, 200));
        let text = strange_options(&options).or(said.clone());
        let text = text.unwrap_or_else(|| "this compiler does not take one of the options".into());
        let reason = audit.broken(Ground::Source, status, text);
        reason.remarks.extend(said.filter(|said| *said != reason.text));
        reason.remark(format!("options: {}", cut(&options, 2000)));
    }
    Some(())
}

fn no_kernels_left(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some(program) =
        refused.object("program").filter(|_| refused.call.status == CL_INVALID_OPERATION)
    else {
        return Some(());
    };
    let is_its_kernel = |object: &&Object| object.parent == Some(program.id) && !object.is_dead();
    let made_by = &program.created?.function.name;
    if let Some(kernel) = refused.all_objects().find(is_its_kernel) {
        let name = refused.view.name(kernel.id);
        let text = format!("{} cannot be built again while its {name} is alive", program.id);
        audit.rule(CL_INVALID_OPERATION, text).call(kernel.created, format!("{name} was made"));
    } else if made_by == "clLinkProgram"
        || (refused.name() == "clCompileProgram" && made_by.contains("Binary"))
    {
        audit.rule(
            CL_INVALID_OPERATION,
            format!("{} comes from {made_by}, and has no source", program.id),
        );
    }
    Some(())
}

/// A link takes only what has been compiled.
fn inputs(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    const MAX_INPUTS: usize = 64;
    let Some(param) = refused.call.function.param("input_programs") else { return Some(()) };
    let device = refused.device()?;
    for id in refused.view.model.frame().objects(param).take(MAX_INPUTS) {
        let state = match device.number_for(refused.get(id)?, CL_PROGRAM_BINARY_TYPE)? as u32 {
            CL_PROGRAM_BINARY_TYPE_NONE => "has not been compiled",
            CL_PROGRAM_BINARY_TYPE_EXECUTABLE => "is an executable already",
            _ => continue,
        };
        audit.suspect(Ground::Sequel, CL_INVALID_OPERATION, format!("{id} {state} for {device}"));
    }
    Some(())
}

fn binaries(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    if refused.number("length") == Some(0) {
        audit.rule(CL_INVALID_VALUE, "length is 0");
    }
    if !refused.has("binaries") {
        return Some(());
    }
    let (lengths, binaries) = (refused.list("lengths")?, refused.list("binaries")?);
    if let Some(position) = lengths.iter().position(|&length| length == 0) {
        audit.rule(CL_INVALID_VALUE, format!("lengths[{position}] is 0"));
    }
    if let Some(position) = binaries.iter().position(|&binary| binary == 0) {
        audit.rule(CL_INVALID_VALUE, format!("binaries[{position}] is null"));
    }
    let device = refused.object("device_list")?.id;
    let text = format!(
        "the {} are no binary that this version of the driver has for {device}",
        bytes(*lengths.first()?)
    );
    let reason = audit.suspect(Ground::Circumstance, CL_INVALID_BINARY, text);
    reason.remark("a cache of binaries goes stale when the driver or the device changes");
    Some(())
}

pub fn is_built(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (program, devices) = (refused.object("program")?, refused.devices());
    let state = |device: &Device<'_>| {
        let sort = device.number_for(program, CL_PROGRAM_BINARY_TYPE).map(|sort| sort as u32);
        Some(match device.number_for(program, CL_PROGRAM_BUILD_STATUS)? as i32 {
            CL_BUILD_ERROR => Some("has failed to build"),
            CL_BUILD_IN_PROGRESS => Some("is still being built"),
            CL_BUILD_NONE => Some("has not been built"),
            _ if sort? != CL_PROGRAM_BINARY_TYPE_EXECUTABLE => {
                Some("has been compiled, and not linked")
            }
            _ => None,
        })
    };
    let states: Vec<_> = devices.iter().map(state).collect::<Option<_>>()?;
    if states.iter().all(Option::is_some) {
        audit.sequel(
            CL_INVALID_PROGRAM_EXECUTABLE,
            format!("{} {}", program.id, (*states.first()?)?),
        );
    }
    if program.created?.function.name == "clCreateProgramWithBinary" {
        let text = format!("{} needs clBuildProgram, though it comes from a binary", program.id);
        audit.suspect(Ground::Rule, CL_INVALID_PROGRAM_EXECUTABLE, text);
    }
    // Builds for several devices must agree on each kernel's arguments.
    (states.len() == 1).then_some(())
}

fn kernel_names(refused: &Refused<'_>, program: &Object) -> Option<Vec<String>> {
    const MAX_KERNELS: usize = 1 << 14;
    let names = refused.text_of(program.address, Question::Info(CL_PROGRAM_KERNEL_NAMES))?;
    let names = names.split(';').filter(|name| !name.is_empty());
    let names: Vec<_> = names.take(MAX_KERNELS).map(String::from).collect();
    (names.len() < MAX_KERNELS).then_some(names)
}

fn kernel_name(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    const SHOWN: usize = 8;
    if !refused.has("kernel_name") {
        return Some(());
    }
    let (program, wanted) = (refused.object("program")?, refused.arg("kernel_name").text()?);
    let (id, shown) = (program.id, format!("{:?}", format!("{:.200}", printable(&wanted))));
    let Some(mut names) = kernel_names(refused, program) else {
        let is_built =
            |device: &Device<'_>| device.number_for(program, CL_PROGRAM_BUILD_STATUS) == Some(0);
        let devices = refused.devices();
        if !devices.is_empty() && !devices.iter().any(is_built) {
            return None;
        }
        audit.suspect(Ground::Rule, CL_INVALID_KERNEL_NAME, format!("{id} has no kernel {shown}"));
        return None;
    };
    if names.iter().any(|name| *name == wanted) {
        return Some(());
    }
    let start = |text: &str| format!("{:.64}", text.to_lowercase());
    names.sort_by_cached_key(|name| strsim::damerau_levenshtein(&start(name), &start(&wanted)));
    names.iter_mut().for_each(|name| *name = cut(name, 200));
    let has = match names.len() {
        0 => "it has no kernel at all".into(),
        1..=SHOWN => format!("it has {}", names.join(", ")),
        all => format!("the nearest of its {all} are {}", names[..SHOWN].join(", ")),
    };
    audit.rule(CL_INVALID_KERNEL_NAME, format!("{id} has no kernel {shown}; {has}"));
    Some(())
}

fn room_for_kernels(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some(room) = refused.number("num_kernels") else { return Some(()) };
    let program = refused.object("program")?;
    let all = kernel_names(refused, program)?.len() as u64;
    if room < all && !refused.lacks_output("kernels")? {
        let text =
            format!("num_kernels is {room}, and {} has {}", program.id, plural(all, "kernel"));
        audit.rule(CL_INVALID_VALUE, text);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mark_stays_under_its_character() {
        let long = format!("\t  {}X{}", "é ".repeat(90), "z".repeat(300));
        for line in ["X", "\t\ta\tX;", "\u{1b}[2J X", &long] {
            let (text, mark) = around(line, line.find('X').unwrap() as u32 + 1);
            assert_eq!(text.chars().nth(mark.unwrap() as usize), Some('X'), "{text}");
            assert!(text.chars().count() < 130 && !text.contains(char::is_control), "{text}");
        }
        assert_eq!(around(" é", 3), ("é".into(), None));
    }
}
