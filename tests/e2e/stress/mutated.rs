//! Traces of the test programs, changed at random and read in every way. `fuzz/` does the same
//! for longer, guided by coverage.

use std::collections::BTreeSet;
use std::panic::catch_unwind;
use std::sync::LazyLock;

use cltap_hostile::exercise::{self, Specimen};
use cltap_hostile::{Anatomy, CLIMB, ESCAPE};
use cltap_test_support::{Case, cases, program};

use super::size;

/// Between them, they have most sorts of notes.
const QUICK: [&str; 10] = [
    "replay/routes::rects",
    "replay/routes::maps",
    "replay/routes::svm",
    "replay/routes::binary",
    "hazards/host_memory_changed::callback",
    "scenes/refusals::transfers",
    "scenes/refusals::launches",
    "legal/inline_callbacks::",
    "field/5a_image_rows_shifted::",
    "field/1b_surface_address_reused::",
];

fn name(case: &Case) -> String {
    format!("{}::{}", case.program, case.name)
}

/// The case's trace, whole and as the tail that a size limit leaves.
fn record(case: &Case, depth: &str) -> [Anatomy; 2] {
    let (sandbox, executable) = (case.sandbox(), program(&case.program));
    let own = case.words("options");
    let added = depth.split(' ').filter(|option| !own.contains(option));
    let options = own.iter().copied().chain(added).collect::<Vec<_>>().join(" ");
    sandbox.trace(&options, &[vec![executable.as_str()], case.words("args")].concat());
    [Anatomy::of, Anatomy::tail_of].map(|dissect| dissect(&sandbox.path("t.cltap")))
}

pub static SEEDS: LazyLock<Vec<Anatomy>> = LazyLock::new(|| {
    let all = cases();
    let find = |start| all.iter().find(|case| name(case).starts_with(start)).expect(start);
    let depths = ["--capture --profile --stacks", "--capture --verify"].into_iter().cycle();
    QUICK.into_iter().zip(depths).flat_map(|(start, depth)| record(find(start), depth)).collect()
});

/// With `STRESS_SEEDS=FOLDER`, it also leaves seeds there, from up to three cases of each program.
#[test]
fn seeds_are_traces_that_read_and_export() {
    for anatomy in SEEDS.iter() {
        let specimen = Specimen::new(anatomy);
        let trace = cltap_trace::Trace::open(&specimen.path()).unwrap();
        let report = cltap_hazards::Checker::new(trace, &[]).unwrap().finish(|_| {});
        assert!(report.error.is_none() && report.calls > 5, "{:?}", report.error);
    }
    assert!(exercise::c_export(&Specimen::new(&SEEDS[0])));
    assert!(exercise::perfetto(&Specimen::new(&SEEDS[0])) > 10);
    let answered = SEEDS.iter().flat_map(|seed| exercise::viewer(&Specimen::new(seed)));
    assert_eq!(
        Vec::from_iter(BTreeSet::from_iter(answered)).join(" "),
        "bytes call calls captures findings lives marks objects picture pixel source state status \
         survey timeline"
    );

    let Some(folder) = std::env::var_os("STRESS_SEEDS").map(std::path::PathBuf::from) else {
        return;
    };
    std::fs::create_dir_all(&folder).unwrap();
    let mut all = cases();
    all.retain(|case| !case.is_for_windows());
    all.retain(|case| case.all("options").all(|options| !options.contains("--no-record")));
    let some = all.chunk_by(|a, b| a.program == b.program).flat_map(|of_one| of_one.iter().take(3));
    let depths = ["--capture", "--capture --profile --stacks", "--capture --verify"];
    let more = some.zip(depths.into_iter().cycle()).flat_map(|(case, depth)| record(case, depth));
    for (index, anatomy) in SEEDS.iter().cloned().chain(more).enumerate() {
        std::fs::write(folder.join(index.to_string()), anatomy.to_bytes()).unwrap();
    }
}

fn read_in_every_way(anatomy: &Anatomy) {
    let specimen = Specimen::new(anatomy);
    exercise::model(&specimen);
    exercise::c_export(&specimen);
    exercise::viewer(&specimen);
    exercise::perfetto(&specimen);
    exercise::reader(&specimen);
}

#[test]
fn text_stays_text_and_paths_stay_inside() {
    for (seed, suffix) in SEEDS.iter().flat_map(|seed| [(seed, ESCAPE), (seed, CLIMB)]) {
        let mut tainted = seed.clone();
        tainted.taint(suffix);
        read_in_every_way(&tainted);
    }
}

#[test]
fn no_mutation_leads_to_a_panic() {
    let fails = |&round: &u64| {
        let mut random = fastrand::Rng::with_seed(round);
        let [anatomy, donor] = [(); 2].map(|()| random.choice(SEEDS.iter()).unwrap());
        let mut anatomy = anatomy.clone();
        (0..random.u8(1..12)).for_each(|_| anatomy.mutate(donor, &mut random));
        if random.u8(..4) == 0 {
            anatomy.damage(&mut random);
        }
        catch_unwind(|| read_in_every_way(&anatomy)).is_err()
    };
    let failed: Vec<_> = (0..size(600, 6000)).filter(fails).collect();
    assert!(failed.is_empty(), "rounds {failed:?}");
}
