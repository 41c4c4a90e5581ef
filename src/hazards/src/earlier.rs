//! What a trace keeps of the rules' work on the calls that it has dropped.

use cltap_api::Api;
use cltap_model::CallRef;
use cltap_model::show::printable;
use cltap_trace::Note;
use cltap_trace::earlier::{self, Fact, Overview, Pile, Sort};
use rustc_hash::FxHashSet;

use crate::context::View;
use crate::findings::Key;
use crate::{Cause, Finding, HAZARDS, Severity};

/// What rules hand to a checkpoint.
#[derive(Default)]
pub struct Keeping {
    pub facts: Vec<Fact>,
    /// A few more, which hold even where there is no room for all objects and commands.
    pub lasting_facts: Vec<Fact>,
    /// Live objects that an earlier checkpoint left out.
    pub left_out: Vec<Pile>,
    pub lost_findings: u64,
}

/// The notes of a checkpoint, with about `items` objects at most. `findings` are worst first.
pub fn notes(
    view: View<'_>,
    items: usize,
    mut findings: Vec<(&Key, u64, &Finding)>,
    Keeping { mut facts, lasting_facts, mut left_out, mut lost_findings }: Keeping,
) -> Vec<Note> {
    // A finding is many times the size of an object, and an alarm is worth that.
    let alarms = findings.iter().filter(|(key, ..)| key.severity > Severity::Note).count();
    let room = alarms.min(items).max(items / 4).max(1);
    lost_findings = lost_findings.saturating_add(findings.len().saturating_sub(room) as u64);
    findings.truncate(room);
    let api = view.reader.trace().api();
    let kept = findings.iter().map(|&(key, count, finding)| keep(key, count, finding, api));

    // Most buffers are blank at first, so that is no reason to prefer one.
    let pressing = facts.iter().filter(|fact| !matches!(fact, Fact::Blank { .. }));
    let needed = pressing.filter_map(|fact| Some(view.object_of(fact)?.id)).collect();
    let (mut earlier, piles) = view.model.summarize(items, &needed);
    earlier.findings = kept.collect();

    let objects: FxHashSet<_> = earlier.objects.iter().map(|o| (o.name.0, o.address)).collect();
    facts.retain(|fact| fact.object().is_none_or(|object| objects.contains(&object)));
    left_out.extend(piles);
    let most = 2 * items + 16;
    earlier.partial |= facts.len() > most;
    // Without the pending commands, a rule would miss the end of what it remembers.
    if earlier.partial {
        facts.clear();
    }
    facts.extend(lasting_facts);
    if left_out.len() > most {
        left_out.truncate(most);
        left_out[0].is_lower_bound = true;
    }

    let sorts = findings.iter().map(|(key, ..)| key.sort).collect();
    let wordings = findings.iter().map(|(.., finding)| finding.wording()).collect();
    let overview = Note::Overview(Box::new(Overview { left_out, lost_findings, sorts, wordings }));
    view.model.notes_around([overview, Note::Earlier(earlier.into()), Note::Facts(facts)], items)
}

fn keep(key: &Key, count: u64, finding: &Finding, api: &Api) -> earlier::Finding {
    let evidence = finding.evidence.iter().map(|evidence| {
        let function = api.function(evidence.function).map_or(0, |function| function.id as u32);
        (
            earlier::Call {
                seq: evidence.call,
                thread: evidence.thread,
                function,
                caller: evidence.caller,
                stack: evidence.stack_number,
            },
            evidence
                .in_kernel
                .as_ref()
                .map_or(evidence.text.clone(), |line| line.with_label(&evidence.text)),
        )
    });
    earlier::Finding {
        id: finding.id.into(),
        severity: key.severity as u8,
        caller: key.caller,
        kernel: key.kernel.as_deref().map(Into::into),
        count,
        message: finding.message.clone(),
        cause: finding.cause.text.clone(),
        advice: finding.advice.clone(),
        fixes: finding.fixes.iter().map(|&fix| fix.into()).collect(),
        evidence: evidence.collect(),
        remarks: finding.remarks.clone(),
    }
}

/// `None` for a hazard that this build does not have.
pub fn key(kept: &earlier::Finding, sort: Option<Sort>) -> Option<Key> {
    let hazard = HAZARDS.iter().position(|hazard| hazard.id == kept.id)?;
    let severity =
        *[Severity::Note, Severity::Warning, Severity::Error].get(usize::from(kept.severity))?;
    Some(Key {
        hazard,
        severity,
        caller: kept.caller,
        kernel: kept.kernel.as_deref().map(Into::into),
        sort,
    })
}

pub fn describe(finding: &mut Finding, kept: &earlier::Finding, api: &'static Api) {
    finding.says(printable(&kept.message)).cause(Cause::from_checkpoint(printable(&kept.cause)));
    finding.advice = kept.advice.as_deref().map(printable);
    // A command to paste takes no word from a trace.
    let known = |name: &String| {
        HAZARDS.iter().flat_map(|hazard| hazard.fixes).find(|fix| *fix == name).copied()
    };
    finding.fixes = kept.fixes.iter().filter_map(known).collect();
    for (call, text) in kept
        .evidence
        .iter()
        .filter_map(|(call, text)| Some((CallRef::from_earlier(*call, api)?, text)))
    {
        finding.call(call, printable(text));
    }
    for remark in &kept.remarks {
        finding.remark(printable(remark));
    }
    finding.remark("these calls have since been dropped at the size limit");
}
