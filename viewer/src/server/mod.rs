//! Serves the page and its questions on the loopback address.

mod guard;
mod http;
mod routes;

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use crate::Viewer;
use guard::Guard;
use http::{Request, Response, Status};

/// Each has a thread. A browser opens six, and leaves some of them idle.
const MAX_CONNECTIONS: usize = 128;
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Server {
    listener: TcpListener,
    guard: Arc<Guard>,
}

impl Server {
    /// Port 0 takes a free one.
    pub fn bind(port: u16) -> io::Result<Server> {
        Ok(Server {
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, port))?,
            guard: Arc::new(Guard::new()?),
        })
    }

    /// Whoever has it can read the trace, and replay it.
    pub fn address(&self) -> io::Result<String> {
        Ok(format!("http://{}/{}/", self.listener.local_addr()?, self.guard.token))
    }

    /// Serves until the process ends.
    pub fn serve(&self, viewer: &Arc<Viewer>) {
        for stream in self.listener.incoming() {
            match stream {
                // Each connection holds the guard.
                Ok(stream) if Arc::strong_count(&self.guard) <= MAX_CONNECTIONS => {
                    let guard = self.guard.clone();
                    let viewer = viewer.clone();
                    _ = std::thread::Builder::new()
                        .spawn(move || converse(&stream, &guard, &viewer));
                }
                Ok(_) => {}
                // Out of descriptors, most likely, until a connection closes.
                Err(_) => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }
}

fn converse(stream: &TcpStream, guard: &Guard, viewer: &Arc<Viewer>) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    stream.set_nodelay(true)?;
    let response = match Request::read(stream) {
        Ok(request) => match guard.admit(&request) {
            Ok(path) => routes::answer(viewer, path, &request),
            Err(why) => Response::error(Status::Forbidden, why),
        },
        Err(error) if error.kind() == io::ErrorKind::Other => {
            Response::error(Status::BadRequest, error)
        }
        // A browser would take a word on an idle connection for its next request's answer.
        Err(error) => return Err(error),
    };
    response.write(stream)
}
