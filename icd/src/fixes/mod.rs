//! Workarounds, one file or folder each, named as `--fix` names them. Each begins with its
//! explanation for users, which `cltap explain` prints and the docs repeat.

pub mod support;

use cltap_config::Settings;

use self::support::Need;
use crate::hook::Link;

type Make = fn(&Settings) -> Link;

/// Outermost first: a workaround's own calls pass through those after it.
const ALL: &[(&str, Make)] = &[];

/// The parts of `support` that a workaround relies on.
fn needs(fix: &str) -> &'static [Need] {
    use Need::*;
    match fix {
        "pitch-safe-copy" | "interop-copy" => &[Holding, Gates, HostWrites, Callbacks],
        _ => &[],
    }
}

/// The hooks of the workarounds that are switched on.
pub fn links(settings: &Settings, recording: bool) -> Vec<Link> {
    let on = ALL.iter().filter(|fix| settings.fixes.contains(&fix.0));
    let needs: Vec<_> = on.clone().flat_map(|fix| needs(fix.0)).copied().collect();
    support::around(on.map(|fix| fix.1(settings)).collect(), &needs, recording)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_documented_workaround_is_implemented() {
        let mut names: Vec<_> = super::ALL.iter().map(|fix| fix.0).collect();
        names.sort_unstable();
        assert_eq!(names, cltap_config::FIXES.iter().map(|fix| fix.name).collect::<Vec<_>>());
    }
}
