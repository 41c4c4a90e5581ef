//! What `--sanitize` has checked, and the launches and sources that its notes refer to.

use std::collections::BTreeMap;
use std::sync::Arc;

use cltap_api::Kind;
use cltap_trace::sanitized::{Coverage, Gap, KernelGap, Sanitized};

use crate::show::{kept_name, short_name};
use crate::{CallRef, Model, ObjectId};

/// Of each sort. The library lets a program run less far ahead of its reports.
const MAX_TICKETS: usize = 1 << 16;
const MAX_GAPS: usize = 1000;

#[derive(Clone, Default)]
pub struct Checked {
    /// `None` for a run without `--sanitize`. Its text is safe to print.
    pub coverage: Option<Coverage>,
    launches: BTreeMap<u64, CheckedLaunch>,
    sources: BTreeMap<u64, ObjectId>,
}

/// One whose report has yet to come.
#[derive(Clone)]
pub struct CheckedLaunch {
    pub call: CallRef,
    /// The memory objects and allocations among its arguments, with their indices.
    pub arguments: Arc<[(u32, ObjectId)]>,
}

impl Checked {
    pub fn launch(&self, ticket: u64) -> Option<&CheckedLaunch> {
        self.launches.get(&ticket)
    }

    /// The program that has the source with this ticket.
    pub fn program(&self, ticket: u64) -> Option<ObjectId> {
        self.sources.get(&ticket).copied()
    }

    pub(crate) fn footprint(&self) -> usize {
        let gaps = self.coverage.as_ref().map_or(0, |coverage| coverage.gaps.len());
        self.launches.len() * 128 + self.sources.len() * 32 + gaps * 512
    }
}

fn remember<T>(all: &mut BTreeMap<u64, T>, ticket: u64, value: Option<T>) {
    if all.len() == MAX_TICKETS {
        all.pop_first();
    }
    all.extend(value.map(|value| (ticket, value)));
}

fn add_gap(coverage: &mut Coverage, kernel: &str, gap: &Gap, launches: u64, is_partial: bool) {
    let (kernel, mut gap) = (kept_name(kernel), gap.clone());
    if let Some(text) = gap.text_mut() {
        *text = short_name(text);
    }
    let is_same = |one: &&mut KernelGap| one.kernel == kernel && one.gap == gap;
    if let Some(known) = coverage.gaps.iter_mut().find(is_same) {
        known.launches = known.launches.saturating_add(launches);
    } else if coverage.gaps.len() < MAX_GAPS {
        coverage.gaps.push(KernelGap { kernel, gap, launches, is_partial });
    } else {
        coverage.unlisted = coverage.unlisted.saturating_add(launches);
    }
}

fn count(counter: &mut u64) {
    *counter = counter.saturating_add(1);
}

impl Model {
    /// `is_in_call` if the note was written in the current frame's call.
    pub(crate) fn take_in_sanitized(&mut self, note: &Sanitized, is_in_call: bool) {
        let launch =
            matches!(note, Sanitized::Launched { .. } if is_in_call).then(|| self.checked_launch());
        let Checked { coverage, launches, sources } = &mut self.checked;
        let coverage = coverage.get_or_insert_default();
        match note {
            Sanitized::Coverage(earlier) => {
                coverage.checks = earlier.checks;
                // Another thread's first calls may be ahead of a process's first notes.
                if earlier.launches != 0 {
                    *coverage = Coverage { gaps: Vec::new(), ..*earlier };
                    for one in &earlier.gaps {
                        add_gap(coverage, &one.kernel, &one.gap, one.launches, one.is_partial);
                    }
                }
            }
            Sanitized::Source { ticket } => remember(
                sources,
                *ticket,
                self.frames.current.first(Kind::Program).filter(|_| is_in_call),
            ),
            Sanitized::Launched { ticket } => {
                [&mut coverage.launches, &mut coverage.pending].into_iter().for_each(count);
                remember(launches, *ticket, launch.flatten());
            }
            Sanitized::Unchecked { kernel, why } => {
                count(&mut coverage.launches);
                add_gap(coverage, kernel, why, 1, false);
            }
            Sanitized::Fault(_) => {}
            Sanitized::Ended { ticket, kernel, gaps } => {
                launches.remove(ticket);
                coverage.pending = coverage.pending.saturating_sub(1);
                let is_lost = gaps.contains(&Gap::NoReport);
                if !is_lost {
                    count(if gaps.is_empty() {
                        &mut coverage.checked
                    } else {
                        &mut coverage.partly_checked
                    });
                }
                for (position, gap) in gaps.iter().enumerate().take(16) {
                    if !gaps[..position].contains(gap) && (!is_lost || *gap == Gap::NoReport) {
                        add_gap(coverage, kernel, gap, 1, !is_lost);
                    }
                }
            }
        }
    }

    /// The program's own, even where a workaround has made the current call for it.
    fn checked_launch(&self) -> Option<CheckedLaunch> {
        let command = self.commands.get(self.frames.outwards().find_map(|frame| frame.command)?)?;
        let arguments =
            command.accesses.iter().filter_map(|access| access.argument.zip(access.object));
        Some(CheckedLaunch { call: command.call, arguments: arguments.collect() })
    }
}
