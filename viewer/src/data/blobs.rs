//! Fetches bytes, and keeps the latest few.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use cltap_api::{Extent, Image};
use cltap_replay::pixels::Format;
use cltap_trace::Data;
use serde::{Deserialize, Serialize};

use crate::name::Name;
use crate::query::objects::describe_image;
use crate::{Viewer, lock};

/// A picture's bytes are held whole, and two are compared at a time.
pub const MAX_BLOB_BYTES: u64 = 128 << 20;

/// How bytes are to be read.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Layout {
    pub bytes: u64,
    pub image: Option<Box<ImageLayout>>,
}

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ImageLayout {
    pub size: [u64; 3],
    description: String,
    #[serde(flatten)]
    pub format: Format,
}

impl Layout {
    /// `extent` is the part of an image that was moved, if not all of it.
    pub fn new(bytes: u64, image: Option<Image>, extent: Option<&Extent>) -> Layout {
        let image = image.and_then(|mut image| {
            let format = Format::of(&image)?;
            let fits = |size: [u64; 3]| {
                bytes > 0
                    && size.into_iter().try_fold(format.pixel_bytes, u64::checked_mul)
                        == Some(bytes)
            };
            let moved =
                extent.map(|part| [part.width / format.pixel_bytes, part.rows, part.slices]);
            image.size =
                [Some(image.size), moved].into_iter().flatten().find(|&size| fits(size))?;
            Some(Box::new(ImageLayout {
                size: image.size,
                description: describe_image(&image),
                format,
            }))
        });
        Layout { bytes, image }
    }
}

/// Written `mem#1/7` for an object's captured piece, and `mem#1/r7` for a replay's result.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Source {
    Piece(Name, usize),
    Replay(usize),
}

impl TryFrom<String> for Source {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Source, &'static str> {
        let source =
            text.split_once('/').and_then(|(object, number)| match number.strip_prefix('r') {
                Some(number) => Some(Source::Replay(number.parse().ok()?)),
                None => Some(Source::Piece(
                    Name::try_from(object.to_owned()).ok()?,
                    number.parse().ok()?,
                )),
            });
        source.ok_or("expected a source such as mem#1/7")
    }
}

pub struct Blob {
    pub layout: Layout,
    pub bytes: Vec<u8>,
}

/// The latest first. Two stay whatever their size, to be compared.
#[derive(Default)]
pub struct Shelf<K>(pub VecDeque<(K, Arc<Blob>)>);

impl<K: PartialEq> Shelf<K> {
    pub fn get(&mut self, key: K) -> Option<Arc<Blob>> {
        let entry = self.0.remove(self.0.iter().position(|entry| entry.0 == key)?)?;
        self.0.push_front(entry);
        Some(self.0[0].1.clone())
    }

    pub fn put(&mut self, key: K, blob: Blob) -> Arc<Blob> {
        self.0.push_front((key, Arc::new(blob)));
        let bytes = |shelf: &Self| shelf.0.iter().map(|entry| entry.1.layout.bytes).sum::<u64>();
        while self.0.len() > 16 || (self.0.len() > 2 && bytes(self) > MAX_BLOB_BYTES / 2) {
            self.0.pop_back();
        }
        self.0[0].1.clone()
    }
}

#[derive(Default)]
pub struct Blobs {
    /// With the index's revision when it was opened.
    data: Mutex<Option<(u64, Arc<Data>)>>,
    /// By a piece's number and digest.
    kept: Mutex<Shelf<(usize, u64)>>,
}

impl Viewer {
    fn piece(&self, object: Name, number: usize) -> Result<(super::Piece, Arc<Data>)> {
        let index = self.index();
        let mut pieces = index.catalog.pieces.get(&object).into_iter().flatten();
        let piece = pieces.find(|piece| piece.number == number).context("no such captured data")?;
        let mut opened = lock(&self.blobs.data);
        let data = match opened.take().filter(|opened| opened.0 == index.revision) {
            Some((_, data)) => data,
            None => Arc::new(Data::open(&self.path)?),
        };
        *opened = Some((index.revision, data.clone()));
        Ok((piece.clone(), data))
    }

    pub(crate) fn blob(&self, source: Source) -> Result<Arc<Blob>> {
        let (piece, data) = match source {
            Source::Replay(number) => return self.replays.blob(number),
            Source::Piece(object, number) => self.piece(object, number)?,
        };
        let mut kept = lock(&self.blobs.kept);
        let key = (piece.number, piece.content.digest);
        if let Some(blob) = kept.get(key) {
            return Ok(blob);
        }
        ensure!(piece.layout.bytes <= MAX_BLOB_BYTES, "the viewer shows images of up to 128 MiB");
        let bytes = data.bytes(&piece.content, MAX_BLOB_BYTES)?;
        Ok(kept.put(key, Blob { layout: piece.layout, bytes }))
    }

    /// Up to `length` bytes from `offset` on, of data of any size.
    pub(crate) fn bytes(&self, source: Source, offset: u64, length: u16) -> Result<Vec<u8>> {
        match source {
            Source::Replay(_) => {
                let blob = self.blob(source)?;
                let rest = blob.bytes.get(usize::try_from(offset)?..).unwrap_or_default();
                Ok(rest[..rest.len().min(length.into())].into())
            }
            Source::Piece(object, number) => {
                let (piece, data) = self.piece(object, number)?;
                let mut bytes =
                    vec![0; piece.layout.bytes.saturating_sub(offset).min(length.into()) as usize];
                data.read(&piece.content, offset, &mut bytes)?;
                Ok(bytes)
            }
        }
    }
}
