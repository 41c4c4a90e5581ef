//! Who the server answers, and what it does with bad input.

use std::os::unix::fs::PermissionsExt;

use cltap_test_support::{Sandbox, program};

use super::Served;

fn recorded() -> Sandbox {
    let sandbox = Sandbox::pocl();
    sandbox.trace("--capture", &[&program("scenes/viewer"), "picture"]).exits(0);
    sandbox
}

#[test]
fn answers_only_its_own_page_with_the_token() {
    let sandbox = recorded();
    let served = Served::start(&sandbox);
    assert!(served.host.starts_with("127.0.0.1:") && served.token.len() == 32);
    assert_ne!(served.token, Served::start(&sandbox).token);
    let (status, replay) = ("GET /TOKEN/api/status HTTP/1.1", "/TOKEN/api/replay?until=1&device=0");
    let (get_replay, post_replay) =
        (format!("GET {replay} HTTP/1.1"), format!("POST {replay} HTTP/1.1"));
    let other_token = format!("GET /{}/api/status HTTP/1.1", "0".repeat(32));
    let cases: &[(u16, &[&str])] = &[
        (200, &[status, "Host: HOST"]),
        (200, &[status, "Host: localhost:9", "Origin: http://localhost:9"]),
        (403, &["GET / HTTP/1.1", "Host: HOST"]),
        (403, &["GET //api/status HTTP/1.1", "Host: HOST"]),
        (403, &["GET /page.js HTTP/1.1", "Host: HOST"]),
        (403, &[&other_token, "Host: HOST"]),
        (403, &[status]),
        (403, &[status, "Host: site.example"]),
        (403, &[status, "Host: localhost.site.example:80"]),
        (403, &[status, "Host: HOST", "Host: site.example"]),
        (403, &[status, "Host: HOST", "Origin: http://site.example"]),
        (403, &[status, "Host: HOST", "Origin: http://127.0.0.1:1"]),
        (403, &[status, "Host: HOST", "Origin: null"]),
        (403, &[&post_replay, "Host: HOST"]),
        (403, &[&post_replay, "Host: HOST", "Origin: http://site.example"]),
        (405, &[&get_replay, "Host: HOST"]),
        (405, &["GET /TOKEN/api/devices HTTP/1.1", "Host: HOST"]),
        (200, &[&post_replay, "Host: HOST", "Origin: http://HOST"]),
        (404, &["GET /TOKEN/t.cltap HTTP/1.1", "Host: HOST"]),
        (404, &["GET /TOKEN/../t.cltap HTTP/1.1", "Host: HOST"]),
        (400, &["no request at all"]),
    ];
    for &(expected, request) in cases {
        let (status, head, body) = served.send(request);
        assert_eq!(status, expected, "{request:?}: {body}");
        assert!(
            head.contains("default-src 'none'") && !body.contains(&served.token),
            "{request:?}"
        );
    }
}

#[test]
fn odd_questions_get_an_answer_or_a_reason() {
    let served = Served::start(&recorded());
    served.settled();
    let questions = [
        "calls?from=N&count=N",
        "calls?from=N&count=1&back=true&object=mem#N",
        "call?seq=N",
        "state?seq=N",
        "timeline?from=N&to=0&width=0",
        "timeline?from=0&to=N&width=65535",
        "objects?object=mem#N",
        "lives?object=event#N",
        "source?object=mem#N",
        "captures?seq=N",
        "bytes?source=mem#1/1&offset=N&length=65535",
        "bytes?source=mem#1/rN&offset=0&length=1",
        "pixel?source=mem#1/1&x=N&y=N&slice=0&way=read&given_row=N&given_slice=N&used_row=N&used_slice=N",
        "pixel?source=mem#1/1&x=9&y=9&slice=0&way=written&given_row=1&given_slice=N&used_row=N&used_slice=1",
        "picture?source=mem#1/1&x=N&y=0&slice=0&width=2&height=2&step=N&channels=Q&low=N&high=N",
    ];
    for number in ["0", "1", "4294967295", "18446744073709551615", "-1", "x", ""] {
        for question in questions.map(|question| question.replace('N', number)) {
            let (status, _, body) = served.get(&format!("api/{question}"));
            assert!(status == 200 || (status == 400 && body.len() > 10), "{question}: {body}");
        }
    }
}

#[test]
fn says_why_it_cannot_start() {
    let sandbox = recorded();
    sandbox.write("text", "no trace");
    sandbox.cltap("view text --no-open").run().exits(2).says("text: not a cltap trace");
    sandbox.cltap("export text --format html -o r.html").run().exits(2).says("text: not a cltap");
    assert!(!sandbox.path("r.html").exists());
    let served = Served::start(&sandbox);
    let port = served.host.rsplit(':').next().unwrap();
    let second = sandbox.cltap(&format!("view t.cltap --no-open --port {port}"));
    second.run().exits(2).says("cannot listen on port");
}

#[test]
fn the_browser_gets_the_token_in_a_private_file() {
    let sandbox = recorded();
    sandbox
        .write("browser", "#!/bin/sh\n{ stat -c %a \"$1\"; cat \"$1\"; } >draft; mv draft seen\n");
    std::fs::set_permissions(sandbox.path("browser"), PermissionsExt::from_mode(0o700)).unwrap();
    let script = "$CLTAP view t.cltap >address & until [ -f seen ]; do sleep 0.02; done; kill $!
                  head -1 seen; grep -cFf address seen";
    let job = sandbox.shell(script).env("BROWSER", "./browser").env("TMPDIR", sandbox.path(""));
    assert_eq!(job.run().exits(0).stdout, "600\n1\n");
}
