//! Moves images and rects of many sizes, formats and pitches by one route.

mod trial;

use cltap_api::cl::*;
use cltap_api::{Extent, Image};

use self::trial::Trial;
use super::Found;
use crate::doctor::report::Verdict;
use crate::doctor::session::{Session, cl};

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

pub fn sweep(mut session: Session, route: Route) -> Found {
    let is_rect = matches!(route, Route::RectWrite | Route::RectRead);
    if !is_rect && session.device_info(CL_DEVICE_IMAGE_SUPPORT).iter().all(|&byte| byte == 0) {
        return Ok((Verdict::Skipped, "the device has no images".into()));
    }
    session.open(&[])?;
    let mut noise = vec![0; 8 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    // As floats these are all normal numbers, which no copy may change.
    for byte in noise.iter_mut() {
        *byte = 0x10 + (*byte & 0x3f);
    }
    let mut tried = 0;
    let mut wrong = 0;
    let mut example = None;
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
                tried += 1;
                wrong += u64::from(fault.is_some());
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
    let context = session.context;
    let room = formats.len();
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
