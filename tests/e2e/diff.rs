//! `diff` passes over what differs by luck between two runs, and shows what differs in earnest.

use cltap_test_support::{Ran, Sandbox, program};

struct Diffs {
    /// Of two runs with the same input, and of two with the inputs 5 and 6.
    by_luck: Ran,
    by_input: Ran,
    /// Whether the first two printed different things.
    shows_luck: bool,
}

fn diffs(mode: &str) -> Diffs {
    diffs_in(Sandbox::pocl(), mode)
}

fn diffs_in(sandbox: Sandbox, mode: &str) -> Diffs {
    let program = program("diff/two_runs");
    let [a, b, _] = [("a", 1, 5), ("b", 2, 5), ("c", 2, 6)].map(|(trace, luck, value)| {
        let run = format!("run --capture -o {trace}.cltap -- {program} {mode} {luck} {value}");
        sandbox.cltap(&run).env("MALLOC_PERTURB_", luck.to_string()).run().exits(0).stdout
    });
    Diffs {
        by_luck: sandbox.cltap("diff a.cltap b.cltap").run().exits(0).says("no difference"),
        by_input: sandbox.cltap("diff a.cltap c.cltap").run().exits(1).says("they differ"),
        shows_luck: a != b,
    }
}

#[test]
fn callbacks_threads_and_polls_come_in_any_order() {
    for (mode, difference) in [
        ("callback", "pattern differs\n  A  <05000000>\n  B  <06000000>"),
        ("straggler", "pattern differs\n  A  <05000000>\n  B  <06000000>"),
        ("polls", "pattern differs\n  A  <05000000>\n  B  <06000000>"),
        ("threads", "A  05 00 00 00 05 00 00 00\n  B  06 00 00 00 06 00 00 00"),
    ] {
        let Diffs { by_luck, by_input, .. } = diffs(mode);
        by_luck.never_says("note:");
        by_input.says(difference).never_says("only one trace has");
    }
}

#[test]
fn a_pool_shares_out_its_tasks_in_any_way() {
    let Diffs { by_luck, by_input, .. } = diffs("pool");
    by_luck.says("their order was not compared").never_says("bytes differ");
    by_input.says("A  32 00 00 00").says("B  3c 00 00 00");
}

#[test]
fn bytes_without_effect_are_a_note() {
    let Diffs { by_luck, by_input, .. } = diffs("padding");
    by_luck.says("may be padding").says("first at byte 1\n  A  01 01").says("B  02 02");
    by_input.says("first difference in data received").never_says("may be padding");
}

#[test]
fn bytes_that_nothing_read_back_are_a_difference() {
    diffs("unused").by_input.says("first difference in data sent");
}

#[test]
fn pointers_are_compared_by_what_they_point_to() {
    let Diffs { by_luck, by_input, shows_luck } = diffs("pointers");
    assert!(shows_luck);
    by_luck.never_says("note:");
    by_input.says("first difference in data sent").says("first difference in data received");
}

#[test]
fn device_addresses_are_not_compared() {
    assert!(diffs_in(Sandbox::quirk("more-extensions"), "device-address").shows_luck);
}

#[test]
fn what_new_usm_held_before_its_first_copy_is_not_compared() {
    let Diffs { by_luck, by_input, .. } = diffs_in(Sandbox::quirk("usm"), "new-usm");
    by_luck.never_says("note:");
    by_input.says("first difference in data sent");
}

#[test]
fn bytes_that_nothing_set_are_not_compared() {
    let Diffs { by_luck, by_input, shows_luck } = diffs("unset");
    assert!(shows_luck);
    by_luck.never_says("note:");
    by_input.says("differs in 256 of 4,096 bytes").says("first difference in data received");
}

#[test]
fn an_unread_output_made_of_unset_bytes_is_a_note() {
    let Diffs { by_luck, by_input, .. } = diffs("garbage");
    by_luck.says("is given mem#2, which nothing has set");
    by_input.says("arg_value differs\n  A  5\n  B  6");
}

#[test]
fn a_warm_cache_is_no_difference() {
    let Diffs { by_luck, by_input, .. } = diffs("cache");
    by_luck.says("sources and build options were not compared");
    by_input.says("first difference in data sent").never_says("only one trace has");
}

#[test]
fn a_source_and_an_unread_output_show_where_they_differ() {
    let by_input = diffs("source").by_input.says("strings differs, first in line 3");
    let by_input = by_input.says("A      data[get_global_id(0)] = 5;").says("(0)] = 6;");
    by_input.says("first kernel whose output differs");
}

#[test]
fn another_object_is_named() {
    diffs("objects").by_input.says("buffer differs\n  A  mem#2").says("\n  B  mem#1");
}

#[test]
fn a_wait_for_another_sync_point_is_named() {
    diffs("sync-points").by_input.says("sync_point_wait_list differs");
}

#[test]
fn an_output_that_another_queue_may_have_changed_is_not_compared() {
    let sandbox = Sandbox::pocl();
    let run =
        |trace| format!("run --capture -o {trace} -- {} two-queues", program("replay/unread"));
    sandbox.cltap(&run("a.cltap")).run().exits(0);
    sandbox.cltap(&run("b.cltap")).env("POCL_EXTRA_BUILD_FLAGS", "-DBIAS=1").run().exits(0);
    sandbox.cltap("diff a.cltap b.cltap").run().exits(0).says("lack the outputs of 1 kernel");
}
