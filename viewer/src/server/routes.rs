//! What each path gives. The page's files are in the executable; no path names a file on disk.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::http::{Request, Response, Status};
use crate::data::{Picture, Pitches, Source};
use crate::filter::Filter;
use crate::name::Name;
use crate::{Viewer, lock};

const PAGE: [(&str, &str, &[u8]); 3] = [
    ("", "text/html; charset=utf-8", include_bytes!("../../page/dist/index.html")),
    ("page.js", "text/javascript; charset=utf-8", include_bytes!("../../page/dist/page.js")),
    ("page.css", "text/css; charset=utf-8", include_bytes!("../../page/dist/page.css")),
];

/// These start a process that loads drivers.
const ACTIONS: [&str; 2] = ["api/devices", "api/replay"];

#[derive(Deserialize)]
struct AtCall {
    seq: u64,
    object: Option<Name>,
}

#[derive(Deserialize)]
struct OfObject {
    object: Name,
}

#[derive(Deserialize)]
struct Bytes {
    source: Source,
    offset: u64,
    length: u16,
}

#[derive(Deserialize)]
struct Pixel {
    x: u64,
    y: u64,
    slice: u64,
}

/// The pitches apply to `source` alone.
#[derive(Deserialize)]
struct Pictures {
    source: Source,
    against: Option<Source>,
    /// With it come the other fields of [`Pitches`].
    way: Option<String>,
}

struct Query<'a>(&'a str);

impl Query<'_> {
    /// Takes the fields that `T` has, and leaves the rest.
    fn get<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_urlencoded::from_str(self.0)?)
    }

    fn pictures(&self, viewer: &Viewer) -> Result<(Picture, Option<Picture>)> {
        let Pictures { source, against, way } = self.get()?;
        let pitches = way.map(|_| self.get::<Pitches>()).transpose()?;
        let other = against.map(|other| Picture::new(viewer.blob(other)?, None)).transpose()?;
        Ok((Picture::new(viewer.blob(source)?, pitches)?, other))
    }
}

fn json(value: impl Serialize) -> Result<Response> {
    Ok(Response::ok("application/json", serde_json::to_vec(&value)?))
}

fn binary(bytes: Vec<u8>) -> Result<Response> {
    Ok(Response::ok("application/octet-stream", bytes))
}

pub fn answer(viewer: &Arc<Viewer>, path: &str, request: &Request) -> Response {
    let method = if ACTIONS.contains(&path) { "POST" } else { "GET" };
    if request.method != method {
        return Response::error(Status::MethodNotAllowed, format!("this takes {method}"));
    }
    match PAGE.iter().find(|file| file.0 == path) {
        Some(&(_, content_type, body)) => Response::ok(content_type, body),
        None => question(viewer, path, &Query(&request.query))
            .unwrap_or_else(|error| Response::error(Status::BadRequest, format!("{error:#}"))),
    }
}

impl Viewer {
    /// The body that the server would answer with, for a path such as `api/call` and a query.
    pub fn ask(self: &Arc<Viewer>, path: &str, query: &str) -> Result<Vec<u8>> {
        let response = question(self, path, &Query(query))?;
        ensure!(response.status == Status::Ok, "the viewer has no such page");
        Ok(response.body.into())
    }
}

fn question(viewer: &Arc<Viewer>, path: &str, query: &Query<'_>) -> Result<Response> {
    let object = || query.get().map(|query: OfObject| query.object);
    match path {
        "api/status" => json(viewer.status()),
        "api/findings" => json(&lock(&viewer.analysis.checked).findings),
        "api/marks" => {
            let calls = lock(&viewer.analysis.checked).marked_calls();
            json(viewer.index().rows(calls)?)
        }
        "api/stats" => json(viewer.stats()),
        "api/calls" => {
            let index = viewer.index();
            json(index.page(&query.get::<Filter>()?.prepared(index.api()), query.get()?)?)
        }
        "api/call" => json(viewer.details(query.get::<AtCall>()?.seq)?),
        "api/state" => json(viewer.index().state(query.get::<AtCall>()?.seq)?),
        "api/timeline" => {
            let stalls = lock(&viewer.analysis.checked).stalls();
            json(viewer.index().timeline(query.get()?, &stalls)?)
        }
        "api/objects" => json(viewer.index().objects(object()?)?),
        "api/lives" => json(viewer.index().lives(object()?)?),
        "api/source" => json(viewer.index().source(object()?)?),
        "api/captures" => {
            let AtCall { seq, object } = query.get()?;
            json(viewer.index().captures(seq, object))
        }
        "api/bytes" => {
            let Bytes { source, offset, length } = query.get()?;
            binary(viewer.bytes(source, offset, length)?)
        }
        "api/picture" => {
            let (picture, other) = query.pictures(viewer)?;
            binary(picture.draw(other.as_ref(), query.get()?, &query.get()?)?)
        }
        "api/survey" => {
            let (picture, other) = query.pictures(viewer)?;
            json(picture.survey(other.as_ref(), &query.get()?)?)
        }
        "api/pixel" => {
            let Pixel { x, y, slice } = query.get()?;
            json(query.pictures(viewer)?.0.texts([x, y, slice]))
        }
        "api/devices" => json(viewer.devices()?),
        "api/replay" => json(viewer.replay(query.get()?)?),
        _ => Ok(Response::error(Status::NotFound, "the viewer has no such page")),
    }
}
