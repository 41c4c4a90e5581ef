//! Findings as a trace keeps them for the calls that it has dropped.

use cltap_api::Api;
use cltap_model::CallRef;
use cltap_model::show::printable;
use cltap_trace::earlier;

use crate::findings::Key;
use crate::{Finding, HAZARDS, Severity};

pub fn keep(key: &Key, count: u64, finding: &Finding, api: &Api) -> earlier::Finding {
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
            evidence.text.clone(),
        )
    });
    earlier::Finding {
        id: finding.id.into(),
        severity: key.severity as u8,
        caller: key.caller,
        kernel: key.kernel.as_deref().map(Into::into),
        count,
        message: finding.message.clone(),
        cause: finding.cause.clone(),
        advice: finding.advice.clone(),
        fixes: finding.fixes.iter().map(|&fix| fix.into()).collect(),
        evidence: evidence.collect(),
        remarks: finding.remarks.clone(),
    }
}

/// `None` for a hazard that this build does not have.
pub fn key(kept: &earlier::Finding) -> Option<Key> {
    let hazard = HAZARDS.iter().position(|hazard| hazard.id == kept.id)?;
    let severity =
        *[Severity::Note, Severity::Warning, Severity::Error].get(usize::from(kept.severity))?;
    Some(Key {
        hazard,
        severity,
        caller: kept.caller,
        kernel: kept.kernel.as_deref().map(Into::into),
    })
}

pub fn describe(finding: &mut Finding, kept: &earlier::Finding, api: &'static Api) {
    finding.says(printable(&kept.message)).cause(printable(&kept.cause));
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
    kept.remarks.iter().for_each(|remark| _ = finding.remark(printable(remark)));
    finding.remark("these calls have since been dropped at the size limit");
}
