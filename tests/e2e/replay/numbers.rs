//! A call has the number that `dump` shows for its capture, in all that is made from that.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

/// The functions of the calls that are the capture's, and how many others there are.
fn kept_calls(sandbox: &Sandbox, trace: &str) -> (BTreeMap<u64, String>, usize) {
    let calls = sandbox.calls(trace);
    let number = |call: &serde_json::Value| call["seq"].as_u64().unwrap();
    assert_eq!(BTreeSet::from_iter(calls.iter().map(number)).len(), calls.len(), "{trace}");
    let (added, kept): (Vec<_>, Vec<_>) = calls.iter().partition(|call| call["added"] == true);
    let named = |call| (number(call), call["function"].as_str().unwrap().to_owned());
    (kept.into_iter().map(named).collect(), added.len())
}

#[test]
fn recordings_of_replays_keep_numbers_whatever_is_added_or_left_out() {
    for (name, mode) in [("replay/callbacks", "event"), ("replay/routes", "threads")] {
        let sandbox = Sandbox::pocl();
        capture(&sandbox, name, mode).exits(0);
        sandbox.cltap("replay t.cltap --fix flush-after-enqueue -o once.cltap").run().exits(0);
        sandbox.cltap("replay once.cltap -o twice.cltap").run().exits(0);
        sandbox.cltap("strip twice.cltap -o bare.cltap").run().exits(0);
        let (mut original, _) = kept_calls(&sandbox, "t.cltap");
        let (once, added) = kept_calls(&sandbox, "once.cltap");
        original.retain(|_, function| function.starts_with("cl"));
        assert_eq!(once, original);
        assert!(added > 0);
        let (mut twice, _) = kept_calls(&sandbox, "bare.cltap");
        twice.retain(|number, _| original.contains_key(number));
        assert_eq!(twice, original);
    }
}

#[test]
fn every_command_gives_and_takes_the_captures_numbers_after_a_reduction() {
    let quirk = Sandbox::quirk("pitch-create");
    capture(&quirk, "replay/pipeline", "9 image").says("pitch-mismatch");
    let (made, read) = (last(&quirk, "clCreateImage"), last(&quirk, "clEnqueueReadImage"));
    quirk.cltap("reduce t.cltap --hazard pitch-mismatch -o small.cltap").run().exits(0);
    let (original, _) = kept_calls(&quirk, "t.cltap");
    let (small, _) = kept_calls(&quirk, "small.cltap");
    assert!(small.iter().all(|(number, function)| original[number] == *function), "{small:?}");
    assert_eq!(quirk.calls(&format!("small.cltap --range {made}..{read}")).len(), 2);

    let findings = quirk.cltap("check small.cltap --format json").run().exits(1).json();
    assert_eq!(findings["findings"][0]["calls"], serde_json::json!([made, read]));
    let the_read = format!("#{read} clEnqueueReadImage");
    quirk.cltap("replay small.cltap").run().says(&the_read);
    let fixed = quirk.cltap("replay small.cltap --fix pitch-safe-copy -o fixed.cltap").run();
    fixed.says(&format!("difference at {the_read}"));
    let diff = quirk.cltap("diff small.cltap fixed.cltap").run();
    diff.says(&format!("A #{read}  clEnqueueRead")).says(&format!("B #{read}  clEnqueueRead"));

    let until = |last| quirk.cltap(&format!("replay small.cltap --until {last}")).run();
    until(read).says("compared 1 read");
    until(read - 1).says(&format!("up to #{made}"));
    let highest = *kept_calls(&quirk, "t.cltap").0.keys().last().unwrap();
    until(highest + 1).says("compared 1 read");
    let extract = |call| quirk.cltap(&format!("extract small.cltap --call {call} -o out")).run();
    extract(read).exits(0).says(&format!("call_{read}."));
    extract(read - 1).exits(2).says("no call");

    quirk.cltap("export small.cltap --format html -o small.html").run().exits(0);
    let page = fs::read_to_string(quirk.path("small.html")).unwrap();
    assert!(
        page.contains(&format!("#{read}<td>thread")) && page.contains(&format!("#{read}<td>t1"))
    );

    build_export(&quirk, "small.cltap");
    run_export(&quirk, &quirk, "").exits(1).says(&the_read);
    assert!(fs::read_to_string(quirk.path("case/report.txt")).unwrap().contains(&the_read));
    assert!(quirk.path(&format!("case/data/1_sent_{made}.bin")).exists());
}

#[test]
fn a_refusal_on_another_device_is_explained_in_the_captures_terms() {
    let (pocl, small) = (Sandbox::pocl(), Sandbox::with_drivers(&[OCLGRIND]));
    capture(&pocl, "replay/demanding", "").exits(0);
    let launch = last(&pocl, "clEnqueueNDRangeKernel");
    let replay = format!("replay {}", pocl.path("t.cltap").display());
    let refused = small.cltap(&replay).run().exits(1);
    let refused = refused.says(&format!("difference at #{launch} clEnqueueNDRangeKernel"));
    let refused = refused.says("makes 2048 work-items a group, and device#1's limit is 1024");
    let refused = refused.says(&format!("#{launch}  thread 1")).says("demanding.c:");
    refused.says("cause: the program; it has to keep to").never_says("no more work");

    // Without the first kernel, the replay's own name for the second is kernel#1.
    let picky = small.env("OCLGRIND_BUILD_OPTIONS", "-DPICKY");
    let both = picky.cltap(&format!("{replay} --all")).run().exits(1);
    both.says("no such feature here")
        .says("kernel#2<first>")
        .never_says("kernel#1")
        .never_says("nobody");

    // The compiler's `#999` is no call. Taken for a position, it would get an added call's number.
    picky.cltap(&format!("{replay} -o failed.cltap")).run().exits(1);
    let checked = picky.cltap("check failed.cltap --notes").run();
    checked
        .says("FAILURE: no such feature here, see #999\n")
        .says("^ no such feature here, see #999\n");
}
