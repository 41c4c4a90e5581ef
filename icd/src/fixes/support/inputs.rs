//! What a call's arguments say, whichever function it is.

use std::ffi::CStr;

use cltap_api::cl::{CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE3D};
use cltap_api::{Image, id};
use cltap_trace::Memory;

use super::handles::image_description;
use crate::hook::Call;

/// 0 for a call that names no queue.
pub fn queue_of(call: &Call<'_>) -> u64 {
    match call.function.queue {
        Some(param) => call.args[param],
        None => call.function.param("queues").and_then(|list| call.items(list).next()).unwrap_or(0),
    }
}

pub fn wait_list(call: &Call<'_>) -> impl Iterator<Item = u64> + use<> {
    call.function.wait_list.map(|param| call.items(param)).into_iter().flatten()
}

/// [`wait_list`], or `None` where its count and its array disagree, which the driver has to refuse.
pub fn valid_wait_list(call: &Call<'_>) -> Option<Vec<u64>> {
    let (list, events) = (call.function.wait_list?, wait_list(call).collect::<Vec<_>>());
    let agree =
        events.len() as u64 == call.args[list - 1] && events.is_empty() == (call.args[list] == 0);
    agree.then_some(events)
}

/// Of a call that makes a memory object.
pub fn has_properties(call: &Call<'_>) -> bool {
    call.thread.memory.item(call.get("properties"), 0, 8).is_some_and(|key| key != 0)
}

/// The image that a call asks for, with the row pitch and the slice pitch of its host memory.
pub fn asked_image(call: &Call<'_>) -> Option<(Image, [u64; 2])> {
    let token = |index| Some(call.thread.memory.item(call.get("image_format"), index, 4)? as u32);
    let format = [token(0)?, token(1)?];
    let (image_type, sides, pitches) = if call.function.param("image_desc").is_some() {
        let image = image_description(call)?;
        let sides =
            [image.image_width, image.image_height, image.image_depth, image.image_array_size];
        let pitches = [image.image_row_pitch, image.image_slice_pitch];
        (image.image_type, sides.map(|side| side as u64), pitches.map(|pitch| pitch as u64))
    } else {
        // `clConvertImageAMD` has a format and no size.
        call.function.param("image_width")?;
        let is_flat = call.function.id == id::clCreateImage2D;
        (
            if is_flat { CL_MEM_OBJECT_IMAGE2D } else { CL_MEM_OBJECT_IMAGE3D },
            [call.get("image_width"), call.get("image_height"), call.get("image_depth"), 0],
            [call.get("image_row_pitch"), call.get("image_slice_pitch")],
        )
    };
    Some((Image::new(image_type, format, sides), pitches))
}

/// The addresses that a call frees, and some zeros. With a callback, `clEnqueueSVMFree` frees none.
pub fn freed(call: &Call<'_>) -> impl Iterator<Item = u64> + use<> {
    let list = call.function.param("svm_pointers").filter(|_| call.get("pfn_free_func") == 0);
    let listed = list.map(|param| call.items(param));
    listed.into_iter().flatten().chain([call.get("svm_pointer"), call.get("ptr")])
}

/// The row pitch and the slice pitch that a forwarded map of an image has given.
pub fn mapped_pitches(call: &Call<'_>) -> Option<[u64; 2]> {
    let pitch = |name| call.items(call.function.param(name)?).next();
    Some([pitch("image_row_pitch")?, pitch("image_slice_pitch").unwrap_or(0)])
}

/// The strings of `clCreateProgramWithSource` as one. `None` where the driver has to refuse them.
pub fn source_text(call: &Call<'_>) -> Option<Vec<u8>> {
    let memory = &call.thread.memory;
    let item = |array, index| memory.item(call.get(array), index, size_of::<usize>());
    let string = |index| match (item("strings", index)?, item("lengths", index).unwrap_or(0)) {
        (0, _) => None,
        // SAFETY: the program vouches for its string, which may be longer than a trace keeps.
        (start, 0) => Some(unsafe { CStr::from_ptr(start as *const _) }.to_bytes()),
        (start, length) => memory.read(start, length as usize),
    };
    Some((0..call.get("count") as usize).map(string).collect::<Option<Vec<_>>>()?.concat())
}
