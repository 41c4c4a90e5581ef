//! One request and one response on a connection. No request has a body.

use std::borrow::Cow;
use std::io::{self, Read, Write};

const MAX_HEAD_BYTES: usize = 32 << 10;

/// The page runs only its own script, and can load from or send to nowhere else.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    /// Names are in lower case.
    headers: Vec<(String, String)>,
}

impl Request {
    pub fn read(mut stream: impl Read) -> io::Result<Request> {
        let mut bytes = vec![0; MAX_HEAD_BYTES];
        let mut length = 0;
        loop {
            match stream.read(&mut bytes[length..])? {
                0 => return Err(io::Error::other("the request is cut off or too long")),
                read => length += read,
            }
            let mut headers = [httparse::EMPTY_HEADER; 64];
            let mut head = httparse::Request::new(&mut headers);
            if head.parse(&bytes[..length]).map_err(io::Error::other)?.is_complete() {
                let target = head.path.unwrap_or_default();
                let (path, query) = target.split_once('?').unwrap_or((target, ""));
                let header = |header: &httparse::Header<'_>| {
                    (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into())
                };
                return Ok(Request {
                    method: head.method.unwrap_or_default().into(),
                    path: path.into(),
                    query: query.into(),
                    headers: head.headers.iter().map(header).collect(),
                });
            }
        }
    }

    /// The values of the headers with this name.
    pub fn header(&self, name: &str) -> Vec<&str> {
        let named = self.headers.iter().filter(|header| header.0 == name);
        named.map(|header| header.1.as_str()).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok = 200,
    BadRequest = 400,
    Forbidden = 403,
    NotFound = 404,
    MethodNotAllowed = 405,
}

pub struct Response {
    pub status: Status,
    pub content_type: &'static str,
    pub body: Cow<'static, [u8]>,
}

impl Response {
    pub fn ok(content_type: &'static str, body: impl Into<Cow<'static, [u8]>>) -> Response {
        Response { status: Status::Ok, content_type, body: body.into() }
    }

    pub fn error(status: Status, text: impl ToString) -> Response {
        Response {
            status,
            ..Response::ok("text/plain; charset=utf-8", text.to_string().into_bytes())
        }
    }

    pub fn write(&self, mut stream: impl Write) -> io::Result<()> {
        let Response { status, content_type, body } = self;
        let head = format!(
            "HTTP/1.1 {} {status:?}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
             Content-Security-Policy: {POLICY}\r\nX-Content-Type-Options: nosniff\r\n\
             Referrer-Policy: same-origin\r\nCross-Origin-Resource-Policy: same-origin\r\n\
             Cache-Control: no-store\r\nConnection: close\r\n\r\n",
            *status as u16,
            body.len()
        );
        stream.write_all(head.as_bytes()).and_then(|()| stream.write_all(body))
    }
}
