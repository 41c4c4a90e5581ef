//! A difference in data is shown as elements where their type is known, and as bytes elsewhere.

use super::*;

const BIAS: (&str, &str) = ("POCL_EXTRA_BUILD_FLAGS", "-DBIAS=1");

#[test]
fn types_follow_sources_sub_buffers_and_copies_and_are_never_guessed() {
    let sandbox = Sandbox::pocl();
    capture(&sandbox, "replay/typed", "").exits(0);
    let biased = sandbox.cltap("replay t.cltap --all").env(BIAS.0, BIAS.1).run().exits(1);
    let found: Vec<_> = biased.stdout.lines().filter_map(|line| line.split_once(" of ")).collect();
    let found = found.iter().filter(|line| line.0.contains("differs in")).map(|line| line.1);
    assert_eq!(
        found.collect::<Vec<_>>(),
        [
            "10 double elements, first at element 130",
            "11 double elements, first at element 102",
            "48 bytes, first at byte 22",
            "2,000 bytes, first at byte 1046",
            "56 bytes, first at byte 22",
            "12 short elements, first at element 2",
            "32 bytes, first at byte 4",
            "12 double elements, first at element 2",
            "13 half elements, first at element 2",
            "64 bytes, first at byte 20",
            "13 double elements, first at element 258",
            "1,024 uchar elements, first at pixel (2, 0) G",
        ],
        "{biased}"
    );
    let biased = biased.says("element 131  3.0       4.0       1               0.25\n");
    let biased = biased.says("largest relative error: 0.333, at element 130");
    biased.says("NaN, of those that differ: 0 recorded, 1 replayed").says("argument 1 of reals");

    let other = format!("run --capture -o other.cltap -- {} other", program("replay/typed"));
    sandbox.cltap(&other).run().exits(0);
    let diff = sandbox.cltap("diff t.cltap other.cltap").run().exits(1);
    diff.says("mem#1 differs in 1 of 256 float elements").says("element 133  5.0  5.5  0.5 ");

    build_export(&sandbox, "t.cltap");
    let main = fs::read_to_string(sandbox.path("case/main.c")).unwrap();
    let from_binary = main.split(", 28),").nth(1).unwrap().split("AS_").nth(1).unwrap();
    assert!(from_binary.starts_with("SHORT"), "{from_binary}");
    let ran = run_export(&Sandbox::pocl().env(BIAS.0, BIAS.1), &sandbox, "").exits(1);
    let ran = ran.says("2 of 10 double elements").says("then at element 2: 4; expected 3");
    ran.says("largest absolute error: 1, at element 1").says("relative error: 0.333");
}
