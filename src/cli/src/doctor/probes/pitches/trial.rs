//! Moves one image or rect by one route, and checks it by a route that has no pitch.

use cltap_api::cl::*;
use cltap_api::{Extent, Image, ImageDescription};
use cltap_hazards::count;
use memchr::memmem;

use super::Route;
use crate::doctor::session::{Argument, Outcome, Session, cl};

const CORNER: &[usize; 3] = &[0; 3];

pub struct Trial<'a> {
    pub session: &'a Session,
    pub image: Image,
    pub host: Extent,
    /// Whether to give the pitches as 0.
    pub is_packed: bool,
}

fn pack(memory: &[u8], extent: &Extent) -> Vec<u8> {
    extent
        .runs()
        .map(|run| &memory[run.start as usize..run.end as usize])
        .collect::<Vec<_>>()
        .concat()
}

/// The second row of the device's data lies a row pitch into the host's, and so for the slices.
fn diagnose(on_device: &[u8], on_host: &[u8], host: &Extent) -> String {
    let wrong_pitch = |parts: &str, second: u64, given: u64| {
        let used = memmem::find(on_host, on_device.get(second as usize..)?.get(..16)?)? as u64;
        (used != given)
            .then(|| format!("{parts} lie {} bytes apart, not {}", count(used), count(given)))
    };
    wrong_pitch("rows", host.width, host.row_pitch)
        .or_else(|| wrong_pitch("slices", host.width * host.rows, host.slice_pitch))
        .unwrap_or("the data differs".into())
}

impl Trial<'_> {
    /// What went wrong, if anything.
    pub fn run(&self, route: Route, sent: &[u8]) -> Outcome<Option<String>> {
        let Trial { session, image, mut host, .. } = *self;
        let queue = session.queue;
        let packed = pack(sent, &host);
        let region = &image.size.map(|side| side as usize);
        let rect = &[host.width as usize, region[1], region[2]];
        let [row, slice] = self.pitches();
        let is_upload = !matches!(route, Route::Read | Route::Map | Route::RectRead);
        let buffer =
            session.buffer_of(&if is_upload { vec![0; packed.len()] } else { packed.clone() })?;
        let mut received = vec![0_u8; sent.len()];
        let mut made = None;
        match route {
            Route::RectWrite => cl!(
                session,
                clEnqueueWriteBufferRect(
                    queue, buffer, CL_TRUE, CORNER, CORNER, rect, 0, 0, row, slice, sent
                )
            )?,
            Route::RectRead => cl!(
                session,
                clEnqueueReadBufferRect(
                    queue,
                    buffer,
                    CL_TRUE,
                    CORNER,
                    CORNER,
                    rect,
                    0,
                    0,
                    row,
                    slice,
                    &mut received[..]
                )
            )?,
            Route::Create | Route::UseHost | Route::Write => {
                let image = match route {
                    Route::Create => self.image(CL_MEM_COPY_HOST_PTR, sent.word())?,
                    Route::UseHost => {
                        // The driver may write to memory that it is lent.
                        received.copy_from_slice(sent);
                        self.image(CL_MEM_USE_HOST_PTR, (&mut received[..]).word())?
                    }
                    _ => self.image(0, 0)?,
                };
                made = Some(image);
                if route == Route::Write {
                    cl!(
                        session,
                        clEnqueueWriteImage(
                            queue, image, CL_TRUE, CORNER, region, row, slice, sent
                        )
                    )?;
                }
                cl!(session, clEnqueueCopyImageToBuffer(queue, image, buffer, CORNER, region))?
            }
            Route::Read | Route::Map => {
                let image = self.image(0, 0)?;
                made = Some(image);
                cl!(session, clEnqueueCopyBufferToImage(queue, buffer, image, 0, CORNER, region))?;
                match route {
                    Route::Map => self.map(image, &mut host, &mut received)?,
                    _ => cl!(
                        session,
                        clEnqueueReadImage(
                            queue,
                            image,
                            CL_TRUE,
                            CORNER,
                            region,
                            row,
                            slice,
                            &mut received[..]
                        )
                    )?,
                }
            }
        };
        let arrived = if is_upload {
            session.content_of(buffer, packed.len())?
        } else {
            pack(&received, &host)
        };
        cl!(session, clFinish(queue))?;
        for mem in made.into_iter().chain([buffer]) {
            cl!(session, clReleaseMemObject(mem))?;
        }
        let (on_device, on_host) =
            if is_upload { (&arrived, sent) } else { (&packed, &received[..]) };
        Ok((arrived != packed).then(|| diagnose(on_device, on_host, &host)))
    }

    fn pitches(&self) -> [u64; 2] {
        let slice = if self.host.slices > 1 { self.host.slice_pitch } else { 0 };
        if self.is_packed { [0; 2] } else { [self.host.row_pitch, slice] }
    }

    fn image(&self, flags: u64, host: u64) -> Outcome<u64> {
        let Image { image_type, size: [width, height, depth], .. } = self.image;
        let [row, slice] = if host == 0 { [0; 2] } else { self.pitches() };
        let description =
            ImageDescription { row_pitch: row, slice_pitch: slice, ..self.image.description() }
                .to_cl();
        let format = &self.image.format();
        let session = self.session;
        let context = session.context;
        let flags = CL_MEM_READ_ONLY | flags;
        match image_type {
            _ if session.version >= (1, 2) => {
                cl!(session, clCreateImage(context, flags, format, &description, host))
            }
            CL_MEM_OBJECT_IMAGE2D => {
                cl!(session, clCreateImage2D(context, flags, format, width, height, row, host))
            }
            _ => cl!(
                session,
                clCreateImage3D(context, flags, format, width, height, depth, row, slice, host)
            ),
        }
    }

    /// Copies out the mapped memory, and gives `host` the pitches that the driver reports.
    fn map(&self, image: u64, host: &mut Extent, received: &mut Vec<u8>) -> Outcome<u64> {
        let session = self.session;
        let queue = self.session.queue;
        let region = &self.image.size.map(|side| side as usize);
        let [mut row, mut slice] = [0_usize; 2];
        let mapped = cl!(
            session,
            clEnqueueMapImage(
                queue,
                image,
                CL_TRUE,
                CL_MAP_READ,
                CORNER,
                region,
                &mut row,
                &mut slice
            )
        )?;
        *host = self.image.in_host_memory(*host, [row as u64, slice as u64]);
        // SAFETY: the driver has mapped this much, by its own pitches.
        *received =
            unsafe { std::slice::from_raw_parts(mapped as *const u8, host.span().end as usize) }
                .into();
        cl!(session, clEnqueueUnmapMemObject(queue, image, mapped))
    }
}
