//! `cltap view` and `export --format html`.

mod browser;
mod guards;
mod queries;

use std::io::{Read, Write};
use std::net::TcpStream;

use cltap_test_support::{Running, Sandbox, Value};

/// `cltap view t.cltap`, until it is dropped.
struct Served {
    _process: Running,
    host: String,
    token: String,
}

impl Served {
    fn start(sandbox: &Sandbox) -> Served {
        let mut process = sandbox.cltap("view t.cltap --no-open").start();
        let stdout = process.await_text("Ctrl-C").stdout;
        let ["http:", "", host, token, "\n"] = stdout.split('/').collect::<Vec<_>>()[..] else {
            panic!("{stdout:?} is no address");
        };
        Served { host: host.into(), token: token.into(), _process: process }
    }

    /// Sends these lines, with `HOST` and `TOKEN` filled in. Gives the status, head and body.
    fn send(&self, lines: &[&str]) -> (u16, String, String) {
        let request = lines.join("\r\n").replace("HOST", &self.host).replace("TOKEN", &self.token);
        let (mut stream, mut response) = (TcpStream::connect(&self.host).unwrap(), Vec::new());
        stream.write_all(format!("{request}\r\n\r\n").as_bytes()).unwrap();
        stream.read_to_end(&mut response).unwrap();
        let response = String::from_utf8_lossy(&response);
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), head.into(), body.into())
    }

    fn get(&self, path: &str) -> (u16, String, String) {
        self.send(&[&format!("GET /TOKEN/{} HTTP/1.1", path.replace('#', "%23")), "Host: HOST"])
    }

    #[track_caller]
    fn ask(&self, question: &str) -> Value {
        let (status, _, body) = self.get(&format!("api/{question}"));
        assert_eq!(status, 200, "{question}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// The status, once the whole trace has been read and checked.
    fn settled(&self) -> Value {
        for _ in 0..9000 {
            let status = self.ask("status");
            if status["progress"].is_null() && status["checking"] == false {
                return status;
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        panic!("the viewer never finishes reading");
    }
}
