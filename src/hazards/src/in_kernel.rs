//! What the rules about faults inside kernels share: the launch, the line, and their words.

use cltap_model::show::printable;
use cltap_model::{Change, CheckedLaunch};
use cltap_trace::Note;
use cltap_trace::sanitized::{Access, Fault, Memory, Place, Sanitized, Space};
use xxhash_rust::xxh3::xxh3_64;

use crate::context::{Context, Site, View};
use crate::finding::KernelLine;
use crate::words::{count, plural, signed};
use crate::{Finding, Severity};

pub fn fault_in<'a>(change: &Change<'a>) -> Option<&'a Fault> {
    match change {
        Change::Note(Note::Sanitized(note), _) => match &**note {
            Sanitized::Fault(fault) => Some(fault),
            _ => None,
        },
        _ => None,
    }
}

/// Tells a place from the kernel's others, and is the same in each build of its source.
fn identity(Place { file, line, mark, expression, .. }: &Place) -> u64 {
    xxh3_64(format!("{file:?} {line} {mark:?} {expression}").as_bytes())
}

/// Faults at one place of a kernel are one finding, and so are those of one pair of places.
pub fn report(
    cx: &mut Context<'_>,
    severity: Severity,
    fault: &Fault,
    other: Option<&Place>,
    describe: impl FnOnce(&mut Finding, &Scene<'_>),
) {
    let launch = cx.view.model.checked.launch(fault.ticket);
    let detail = identity(&fault.place).wrapping_add(other.map_or(0, identity));
    let site = launch.map_or(Site::NOWHERE, |launch| launch.call.into()).with_detail(detail);
    let kernel = printable(&fault.kernel);
    cx.report_in_kernel(
        fault.count,
        severity,
        site,
        Some(kernel.as_str().into()),
        |finding, view| {
            describe(finding, &Scene { view, fault, launch, kernel });
            if let Some(CheckedLaunch { call, .. }) = launch {
                let sizes: Vec<_> =
                    fault.global_size.iter().take(3).map(|&size| count(size)).collect();
                finding.call(
                    *call,
                    format!("{}, global size {}", call.function.name, sizes.join(" x ")),
                );
            }
        },
    );
}

pub struct Scene<'a> {
    view: View<'a>,
    fault: &'a Fault,
    /// `None` if it was dropped at the size limit.
    launch: Option<&'a CheckedLaunch>,
    pub kernel: String,
}

impl Scene<'_> {
    /// Adds a line of the kernel to the finding, with what happens there.
    pub fn line(&self, finding: &mut Finding, place: &Place, label: impl Into<String>) {
        let program = self.view.model.checked.program(place.source);
        let main = || program.map_or("program#?".into(), |program| program.to_string());
        let text = printable(&place.text);
        let is_inside = |&(start, length): &(u32, u32)| {
            start as usize + length as usize <= text.chars().count()
        };
        let line = KernelLine {
            kernel: self.kernel.clone(),
            kernel_file: place.file.as_deref().map_or_else(main, printable),
            kernel_line: place.line,
            kernel_mark: place.mark.filter(|_| text == place.text).filter(is_inside),
            kernel_text: text,
        };
        // A macro has hidden the access.
        let label = match line.kernel_mark {
            None if !place.expression.is_empty() => {
                format!("in `{}`: {}", printable(&place.expression), label.into())
            }
            _ => label.into(),
        };
        match self.launch {
            Some(launch) => finding.in_kernel(launch.call, line, label),
            None => finding.remark(line.with_label(&label)),
        };
    }

    /// `reads 4 bytes`.
    pub fn action(&self) -> String {
        format!("{} {}", verb(self.fault.access), plural(self.fault.size, "byte"))
    }

    /// `first in work-item 7`.
    pub fn who(&self) -> String {
        let first = if self.fault.count > 1 { "first in" } else { "in" };
        format!("{first} {}", work_item(&self.fault.work_item))
    }

    /// `` `in` (mem#1, 8,192 bytes) ``.
    pub fn memory(&self) -> String {
        let Some(Memory { name, space, argument, address, size }) = &self.fault.memory else {
            return "memory".into();
        };
        let named = |launch: &CheckedLaunch| {
            launch.arguments.iter().find(|one| Some(one.0) == *argument).map(|one| one.1)
        };
        let object = self.launch.and_then(named).map(|object| object.to_string());
        let space = match space {
            Space::Local => Some("local"),
            Space::Private => Some("private"),
            Space::Constant if object.is_none() => Some("constant"),
            _ => None,
        };
        let details = [object, space.map(Into::into), size.map(|size| plural(size, "byte"))];
        let details: Vec<_> = details.into_iter().flatten().collect();
        let details =
            if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) };
        match name.as_str() {
            "" if *address != 0 => format!("the allocation at {address:#x}{details}"),
            "" => format!("memory{details}"),
            _ => format!("`{}`{details}", printable(name)),
        }
    }

    /// `index 12` where the access is of a whole element, or else `byte 50`.
    pub fn position(&self, offset: i64) -> String {
        match self.index_at(offset) {
            Some(index) => format!("index {}", signed(index)),
            None => format!("byte {}", signed(offset)),
        }
    }

    pub fn index_at(&self, offset: i64) -> Option<i64> {
        let size = i64::try_from(self.fault.size).ok().filter(|&size| size > 0)?;
        // A call or a member has a size of its own.
        let is_element = self.fault.place.expression.ends_with(']')
            || self.fault.place.expression.starts_with('*');
        (is_element && offset % size == 0).then(|| offset / size)
    }
}

pub fn verb(access: Access) -> &'static str {
    match access {
        Access::Read => "reads",
        Access::Write => "writes",
        Access::Update => "updates",
        Access::AtomicRead => "atomically reads",
        Access::AtomicWrite => "atomically writes",
        Access::AtomicUpdate => "atomically updates",
    }
}

/// `work-item 1,984`, or `work-item (3, 1984)`.
pub fn work_item(id: &[u64]) -> String {
    match id {
        [only] => format!("work-item {}", count(*only)),
        _ => format!("work-item {}", tuple(id)),
    }
}

pub fn tuple(numbers: &[impl ToString]) -> String {
    format!("({})", numbers.iter().take(3).map(ToString::to_string).collect::<Vec<_>>().join(", "))
}
