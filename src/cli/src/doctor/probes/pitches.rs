//! Moves images and rects of many sizes, formats and pitches by one route, and checks each by a
//! route that has no pitch.

use cltap_api::cl::*;
use cltap_api::{Extent, Image};
use cltap_hazards::count;
use memchr::memmem;

use super::Found;
use crate::doctor::report::Verdict;
use crate::doctor::session::{Argument, Outcome, Session, cl};

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Create,
    UseHost,
    Write,
    Read,
    Map,
    RectWrite,
    RectRead,
}

const FORMATS: [(&str, [u32; 2]); 7] = [
    ("RGBA8", [CL_RGBA, CL_UNORM_INT8]),
    ("R8", [CL_R, CL_UNORM_INT8]),
    ("RG8", [CL_RG, CL_UNORM_INT8]),
    ("RGBA16", [CL_RGBA, CL_UNORM_INT16]),
    ("RGBA16F", [CL_RGBA, CL_HALF_FLOAT]),
    ("R32F", [CL_R, CL_FLOAT]),
    ("RGBA32F", [CL_RGBA, CL_FLOAT]),
];
/// Video's sizes, odd ones, and one that needs no padding. The last is only for the first format.
const SHAPES: [(u32, [u64; 3]); 8] = [
    (CL_MEM_OBJECT_IMAGE2D, [960, 16, 1]),
    (CL_MEM_OBJECT_IMAGE2D, [1366, 8, 1]),
    (CL_MEM_OBJECT_IMAGE2D, [333, 21, 1]),
    (CL_MEM_OBJECT_IMAGE2D, [17, 64, 1]),
    (CL_MEM_OBJECT_IMAGE2D, [1024, 8, 1]),
    (CL_MEM_OBJECT_IMAGE3D, [100, 11, 3]),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, [100, 11, 3]),
    (CL_MEM_OBJECT_IMAGE2D, [960, 540, 1]),
];
/// Pixels after each row, and rows after each slice.
const PADDINGS: [u64; 3] = [0, 1, 24];
/// Host memory has room for rows that a driver pads to a multiple of this many pixels.
const ROOM: u64 = 1024;
const CORNER: &[usize; 3] = &[0; 3];

struct Trial<'a> {
    session: &'a Session,
    image: Image,
    host: Extent,
    /// Whether to give the pitches as 0.
    is_packed: bool,
}

pub fn sweep(mut session: Session, route: Route) -> Found {
    let is_rect = matches!(route, Route::RectWrite | Route::RectRead);
    if !is_rect && session.device_info(CL_DEVICE_IMAGE_SUPPORT).iter().all(|&byte| byte == 0) {
        return Ok((Verdict::Skipped, "the device has no images".into()));
    }
    session.open(&[])?;
    let mut noise = vec![0; 8 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    // As floats these are all normal numbers, which no copy may change.
    noise.iter_mut().for_each(|byte| *byte = 0x10 + (*byte & 0x3f));
    let (mut tried, mut wrong, mut example) = (0, 0, None);
    for (position, (name, format)) in FORMATS.into_iter().enumerate() {
        for &(image_type, size) in &SHAPES[..SHAPES.len() - position.min(1)] {
            if !is_rect && !has_format(&session, image_type, format) {
                continue;
            }
            let image =
                Image { image_type, channel_order: format[0], channel_type: format[1], size };
            let (pixels, pixel) = image.whole().zip(image.pixel_size()).ok_or("unknown format")?;
            for &padding in &PADDINGS[..if route == Route::Map { 1 } else { PADDINGS.len() }] {
                let row_pitch = pixels.width + padding * pixel;
                let host = Extent {
                    row_pitch,
                    slice_pitch: row_pitch * (pixels.rows + padding),
                    ..pixels
                };
                let room = (size[0] + padding).next_multiple_of(ROOM)
                    * pixel
                    * (size[1] + padding)
                    * size[2];
                let sent = &noise[..room as usize];
                let trial =
                    Trial { session: &session, image, host, is_packed: padding == 0 && !is_rect };
                let fault = trial.run(route, sent)?;
                (tried, wrong) = (tried + 1, wrong + u64::from(fault.is_some()));
                let sides =
                    size.map(|side| side.to_string())[..if size[2] > 1 { 3 } else { 2 }].join("×");
                example = example.or(fault.map(|fault| format!("{sides} {name}: {fault}")));
            }
        }
    }
    Ok(match example {
        None if tried == 0 => (Verdict::Skipped, "the device has none of the formats".into()),
        None => (Verdict::Ok, format!("{tried} sizes, formats and pitches")),
        Some(example) => (Verdict::Bug, format!("{wrong} of {tried} are wrong, such as {example}")),
    })
}

fn has_format(session: &Session, image_type: u32, format: [u32; 2]) -> bool {
    if image_type == CL_MEM_OBJECT_IMAGE2D_ARRAY && session.version < (1, 2) {
        return false;
    }
    let mut formats = [[0_u32; 2]; 512];
    let (context, room) = (session.context, formats.len());
    _ = cl!(
        session,
        clGetSupportedImageFormats(
            context,
            CL_MEM_READ_ONLY,
            image_type,
            room,
            &mut formats,
            &mut 0_u32
        )
    );
    formats.contains(&format)
}

fn pack(memory: &[u8], extent: &Extent) -> Vec<u8> {
    let starts =
        (0..extent.slices).flat_map(|z| (0..extent.rows).map(move |y| extent.row_start(y, z)));
    starts
        .map(|start| &memory[start as usize..][..extent.width as usize])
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
    fn run(&self, route: Route, sent: &[u8]) -> Outcome<Option<String>> {
        let Trial { session, image, mut host, .. } = *self;
        let (queue, packed, region) =
            (session.queue, pack(sent, &host), &image.size.map(|side| side as usize));
        let (rect, [row, slice]) = (&[host.width as usize, region[1], region[2]], self.pitches());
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
                let image = *made.insert(match route {
                    Route::Create => self.image(CL_MEM_COPY_HOST_PTR, sent.word())?,
                    Route::UseHost => {
                        // The driver may write to memory that it is lent.
                        received.copy_from_slice(sent);
                        self.image(CL_MEM_USE_HOST_PTR, (&mut received[..]).word())?
                    }
                    _ => self.image(0, 0)?,
                });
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
                let image = *made.insert(self.image(0, 0)?);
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
        made.into_iter()
            .chain([buffer])
            .try_for_each(|mem| cl!(session, clReleaseMemObject(mem)).map(drop))?;
        let (on_device, on_host) =
            if is_upload { (&arrived, sent) } else { (&packed, &received[..]) };
        Ok((arrived != packed).then(|| diagnose(on_device, on_host, &host)))
    }

    fn pitches(&self) -> [u64; 2] {
        let slice = if self.host.slices > 1 { self.host.slice_pitch } else { 0 };
        if self.is_packed { [0; 2] } else { [self.host.row_pitch, slice] }
    }

    fn image(&self, flags: u64, host: u64) -> Outcome<u64> {
        let Image { image_type, channel_order, channel_type, size: [width, height, depth] } =
            self.image;
        let [row, slice] = if host == 0 { [0; 2] } else { self.pitches() };
        let description = cl_image_desc {
            image_type,
            image_width: width as usize,
            image_height: height as usize,
            image_depth: depth as usize,
            image_array_size: depth as usize,
            image_row_pitch: row as usize,
            image_slice_pitch: slice as usize,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: std::ptr::null_mut(),
        };
        let (session, format) = (self.session, &[channel_order, channel_type]);
        let (context, flags) = (session.context, CL_MEM_READ_ONLY | flags);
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
        let (session, queue, region) =
            (self.session, self.session.queue, &self.image.size.map(|side| side as usize));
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
