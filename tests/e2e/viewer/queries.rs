//! Answers from the index agree with one plain pass over a trace of many segments.

use cltap_test_support::{Sandbox, Value, json, program};

use super::Served;

fn numbers(rows: &[Value]) -> Vec<u64> {
    rows.iter().map(|row| row["seq"].as_u64().unwrap()).collect()
}

/// Every call that passes the filter, found page by page in one direction.
fn search(served: &Served, filter: &str, back: bool) -> Vec<u64> {
    let (mut from, mut found) = (Some(if back { u64::MAX } else { 0 }), Vec::new());
    while let Some(call) = from {
        let page = served.ask(&format!("calls?{filter}&from={call}&count=150&back={back}"));
        found.extend(numbers(page["rows"].as_array().unwrap()));
        from = page["next"].as_u64();
    }
    found.sort_unstable();
    found
}

fn agrees_with_dump(options: &str) -> (Sandbox, Served) {
    let sandbox = Sandbox::quirk("zombie-memory");
    sandbox.trace(&format!("--stall 1000 {options}"), &[&program("scenes/long_run"), "crashes"]);
    let served = Served::start(&sandbox);
    let status = served.settled();
    let [first, last] = [0, 1].map(|end| status["range"][end].as_u64().unwrap());
    assert_eq!((&status["ended_badly"], &status["unfinished"]), (&json!(true), &json!(last)));

    let filters = [
        ("errors=true", "--failed"),
        ("function=waitfor", "--function clWaitForEvents"),
        ("function=finish&thread=1", "--function clFinish --thread 1"),
        ("object=mem#2", "--object mem#2"),
        ("object=mem#390", "--object mem#390"),
    ];
    for (position, (filter, flags)) in filters.into_iter().enumerate() {
        let expected = numbers(&sandbox.calls(&format!("t.cltap {flags}")));
        assert!(!expected.is_empty(), "{flags}");
        assert_eq!(search(&served, filter, position % 2 == 1), expected, "{filter}");
    }
    for from in [first, last - 33_000, last - 700] {
        let dump = sandbox.cltap(&format!("dump t.cltap --range {from}..{}", from + 699)).run();
        let page = served.ask(&format!("calls?from={from}&count=700"));
        for row in page["rows"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["seq"].as_u64() < Some(from + 700))
        {
            let (seq, text) = (row["seq"].to_string(), row["text"].as_str().unwrap());
            let is_it = |line: &str| line.contains(&seq) && line.contains(text);
            assert!(dump.stdout.lines().any(is_it), "{row}");
        }
    }
    let wait = search(&served, "function=waitfor", false)[0];
    assert!(
        served.ask(&format!("call?seq={wait}"))["text"].as_str().unwrap().ends_with("CL_SUCCESS")
    );
    (sandbox, served)
}

#[test]
fn on_a_whole_trace() {
    let (_sandbox, served) = agrees_with_dump("");
    let status = served.settled();
    let timeline = served.ask(&format!("timeline?from=0&to={}&width=900", status["duration"]));
    let count = |kind: &str| -> u64 {
        let lanes =
            timeline["lanes"].as_array().unwrap().iter().filter(|lane| lane[0]["kind"] == kind);
        let spans = lanes.flat_map(|lane| lane[1].as_array().unwrap());
        spans.map(|span| span["count"].as_u64().unwrap()).sum()
    };
    assert_eq!((json!(count("thread")), count("queue")), (status["range"][1].clone(), 400));
    let listed = served.ask("objects?object=mem#301");
    assert_eq!((&listed[0]["id"], &listed[99]["id"]), (&json!("mem#301"), &json!("mem#400")));

    let launch = *search(&served, "function=NDRange&kernel=add&thread=1", true).last().unwrap();
    let state = served.ask(&format!("state?seq={launch}"));
    assert_eq!(state["kernel"]["arguments"][1]["value"], "199000");
    assert!(numbers(state["pending"].as_array().unwrap()).contains(&launch));
}

#[test]
fn on_a_trace_that_dropped_its_start() {
    let (_sandbox, served) = agrees_with_dump("--max-size 3MiB");
    assert!(served.settled()["range"][0].as_u64() > Some(1));
}

#[test]
fn a_hung_call_is_shown_while_it_hangs_and_counts_in_the_duration() {
    let sandbox = Sandbox::quirk("context-hangs");
    let run =
        sandbox.cltap("run --stall 0.5 -o t.cltap").args([&program("hazards/hung_call"), "legal"]);
    let mut running = run.start();
    running.await_text("has been in clCreateContext");
    let served = Served::start(&sandbox);
    let is_shown = |_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        served.ask("findings").to_string().contains("has been in clCreateContext")
            // No call is reported sooner.
            && served.ask("status")["duration"].as_u64() >= Some(1_000_000_000)
    };
    assert!((0..3000).any(is_shown), "{}", served.ask("status"));
}
