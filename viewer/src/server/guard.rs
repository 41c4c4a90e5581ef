//! Keeps other users of the machine, and other sites in the browser, away from the trace.

use std::io;

use super::http::Request;

pub struct Guard {
    /// The first part of every path.
    pub token: String,
}

impl Guard {
    pub fn new() -> io::Result<Guard> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Guard { token: format!("{:032x}", u128::from_le_bytes(random)) })
    }

    /// Gives the path after the token, or why the request is refused.
    pub fn admit<'a>(&self, request: &'a Request) -> Result<&'a str, &'static str> {
        // A site whose name has been pointed at this machine still sends that name. Any port will
        // do, since a tunnel may change it.
        let is_local = |host: &str| {
            let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
            matches!(name, "127.0.0.1" | "localhost") && port.parse::<u16>().is_ok()
        };
        let host = match request.header("host")[..] {
            [host] if is_local(host) => host,
            _ => return Err("the viewer answers only to 127.0.0.1 and localhost"),
        };
        match request.header("origin")[..] {
            [] if request.method == "GET" => {}
            [origin] if origin.strip_prefix("http://") == Some(host) => {}
            _ => return Err("the viewer answers only its own page"),
        }
        let parts = request.path.strip_prefix('/').and_then(|path| path.split_once('/'));
        let admitted = parts.filter(|(token, _)| is_same(token, &self.token));
        admitted.map(|parts| parts.1).ok_or("open the whole address that `cltap view` printed")
    }
}

/// Takes as long wherever the first difference is.
fn is_same(given: &str, secret: &str) -> bool {
    let differences = given.bytes().zip(secret.bytes()).fold(0, |all, (a, b)| all | (a ^ b));
    given.len() == secret.len() && std::hint::black_box(differences) == 0
}
