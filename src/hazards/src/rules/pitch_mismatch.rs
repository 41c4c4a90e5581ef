use cltap_api::{Extent, Function, Image, Use};
use cltap_model::{CommandId, Model, maps_for_writing};
use cltap_trace::Note as Seen;
use cltap_trace::note::{Shift, Side};

use super::prelude::*;
use crate::tickets::Tickets;
use crate::{count, plural};

pub static HAZARD: Hazard = Hazard {
    id: "pitch-mismatch",
    summary: "Image or rect data comes back with its rows shifted, or a host pitch is too small",
    explanation: "\
An error when data that the program uploaded comes back shifted by rows or slices, although no
command wrote to the object in between. That is the driver's fault. The finding gives the shift, and
the pitch that the driver really used. It covers creation from host memory, writes, reads, maps and
rect transfers. Uniform data gives no verdict. Where only kernels read the data, use `--verify`, which
reads each upload back by another route.

Also an error, and the program's, when a host pitch is smaller than the row or slice that it must hold:

    clEnqueueWriteImage(queue, image, CL_TRUE, origin, region, width, ...);    // pixels, not bytes

A pitch of 0 stands for tightly packed rows, and is always legal.",
    fixes: &["pitch-safe-copy"],
    is_symptom: false,
    rule: || Box::<PitchMismatch>::default(),
};

#[derive(Default)]
struct PitchMismatch {
    /// By storage: its latest sampled upload, while nothing else has written to it.
    uploads: FxHashMap<ObjectId, Upload>,
    /// By call: the tickets of creations that have not returned.
    creating: FxHashMap<u64, u64>,
    /// Non-blocking downloads, each with the upload that it must give back.
    downloads: Tickets<(CommandId, Upload)>,
    /// The uploads that `--verify` reads back.
    verified: Tickets<Upload>,
    verified_creations: Tickets<u64>,
    /// By call: what it found of creations that have not returned.
    spoilt_at_birth: FxHashMap<u64, Shift>,
}

#[derive(Clone, Copy)]
struct Upload {
    ticket: u64,
    call: CallRef,
    object: ObjectId,
    pixel_size: Option<u64>,
}

impl Upload {
    fn new(model: &Model, ticket: u64, call: &Call, object: ObjectId) -> Upload {
        let image = model.objects.get(object).and_then(|object| object.mem()?.image.as_deref());
        Upload { ticket, call: call.into(), object, pixel_size: image.and_then(Image::pixel_size) }
    }

    /// `256 bytes`, or for whole pixels `256 bytes (64 pixels)`.
    fn length(&self, bytes: u64) -> String {
        let pixels = self.pixel_size.filter(|&size| bytes.is_multiple_of(size));
        let pixels = pixels.map(|size| format!(" ({})", plural(bytes / size, "pixel")));
        plural(bytes, "byte") + &pixels.unwrap_or_default()
    }

    /// `download` is `None` for the read-back of `--verify`.
    fn report(self, cx: &mut Context<'_>, download: Option<CallRef>, shift: &Shift) {
        let Shift { side, given, row_pitch, slice_pitch, witnesses } = *shift;
        let in_upload = matches!(side, Side::UploadHost | Side::UploadMem);
        let Some(culprit) = (if in_upload { Some(self.call) } else { download }) else { return };
        cx.report(Error, culprit, |finding, view| {
            let (part, index, used, due) = if row_pitch == given.row_pitch {
                ("slice", "z", slice_pitch, given.slice_pitch)
            } else {
                ("row", "y", row_pitch, given.row_pitch)
            };
            let object = view.name(self.object);
            let error = used.abs_diff(due);
            let (error, unit) = match self.pixel_size.filter(|&size| error.is_multiple_of(size)) {
                Some(size) => (error / size, "pixels"),
                None => (error, "bytes"),
            };
            finding.says(format!(
                "{object} came back shifted: {part} {index} is off by {}·{index} {unit}",
                count(error)
            ));
            let place = if matches!(side, Side::UploadHost | Side::DownloadHost) {
                "host memory"
            } else {
                &object
            };
            let name = &culprit.function.name;
            let used = self.length(used);
            let due = self.length(due);
            finding.call(
                culprit,
                format!("{name} stepped through {place} with a {part} pitch of {used}, not {due}"),
            );
            match download {
                Some(download) if in_upload => finding.call(
                    download,
                    format!("{} gave the shifted data back", download.function.name),
                ),
                Some(_) => finding.call(
                    self.call,
                    format!(
                        "{} uploaded the data, and nothing wrote to {object} since",
                        self.call.function.name
                    ),
                ),
                None => finding.remark("--verify read the data back by another route"),
            };
            if part == "row" && given.slices > 1 && slice_pitch != given.slice_pitch {
                finding.remark(format!(
                    "its slice pitch was {}, not {}",
                    count(slice_pitch),
                    plural(given.slice_pitch, "byte")
                ));
            }
            finding.remark(format!(
                "{witnesses} samples of the upload lie where that pitch puts them"
            ));
            finding.cause(Fault::Driver.in_words("the driver; the program's pitches are valid"));
        });
    }
}

/// The storage of the current call's memory object, and that object.
fn subject(model: &Model) -> Option<(ObjectId, ObjectId)> {
    let object = model.frame().first(Kind::Mem)?;
    Some((model.objects.storage_of(object)?, object))
}

fn has_host_pitch(function: &Function) -> bool {
    function.param("image_format").is_some() && function.param("host_ptr").is_some()
        || function.enqueues
            && function.param("ptr").is_some()
            && function.regions.iter().any(|region| region.row.is_some())
}

/// The host memory that a call describes with pitches.
fn host_extent(model: &Model, call: &Call) -> Option<Extent> {
    if call.function.enqueues {
        let pointer = call.function.param("ptr")?;
        return model
            .extent(call, call.function.regions.iter().find(|region| region.base == pointer)?);
    }
    model.frame().new_image_in_host(call).filter(|_| call.arg("host_ptr").number() > Some(0))
}

fn check_pitches(cx: &mut Context<'_>, call: &Call) {
    let Some(host) = host_extent(cx.model, call).filter(|host| host.bytes() != 0) else { return };
    let slice = host.row_pitch.saturating_mul(host.rows);
    let (part, pitch, needed) = if host.rows > 1 && host.row_pitch < host.width {
        ("row", host.row_pitch, host.width)
    } else if host.slices > 1 && host.slice_pitch < slice {
        ("slice", host.slice_pitch, slice)
    } else {
        return;
    };
    cx.report(Error, call, |finding, view| {
        let pitch = plural(pitch, "byte");
        let needed = count(needed);
        finding.says(format!(
            "a host {part} pitch of {pitch} is too small for {part}s of {needed} bytes"
        ));
        finding.call(call, view.show(call));
        finding.cause(Fault::Program.in_words(format!(
            "the program; its {part}s would overlap, which not every driver refuses"
        )));
        finding
            .advise(format!("give the pitch in bytes, at least {needed}, or 0 for packed {part}s"));
        finding.fixes(&[]);
    });
}

impl PitchMismatch {
    fn take_in(&mut self, cx: &mut Context<'_>, note: &Seen, call: Option<&Call>) -> Option<()> {
        let model = cx.view.model;
        let latest = |uploads: &FxHashMap<_, Upload>| uploads.get(&subject(model)?.0).copied();
        match *note {
            Seen::Sampled { ticket } if !call?.function.enqueues => {
                self.creating.insert(call?.seq, ticket);
                cx.await_outcome(call?);
            }
            Seen::Sampled { ticket } => {
                let (storage, object) = subject(model)?;
                self.uploads.insert(storage, Upload::new(model, ticket, call?, object));
            }
            Seen::Watched { ticket } if call.is_some() && !self.uploads.is_empty() => {
                let command = model.commands.get(model.frame().command?)?;
                command.accesses.iter().find(|a| a.storage.is_some() && a.usage != Use::Writes)?;
                self.downloads.insert(ticket, (command.id, latest(&self.uploads)?));
            }
            Seen::Probed { ticket } if call?.function.role != Role::Launch => {
                match subject(model) {
                    Some((_, object)) => {
                        self.verified.insert(ticket, Upload::new(model, ticket, call?, object))
                    }
                    None => self.verified_creations.insert(ticket, call?.seq),
                }
            }
            Seen::ReadBackShifted { ticket, ref shift } => match self.verified.take(ticket) {
                Some(upload) => {
                    self.uploads.remove(&upload.object);
                    upload.report(cx, None, shift);
                }
                None => {
                    let creation = self.verified_creations.take(ticket)?;
                    cx.await_outcome(call.filter(|call| call.seq == creation)?);
                    self.spoilt_at_birth.insert(creation, **shift);
                }
            },
            Seen::Shifted { upload, download, ref shift } => {
                let (download, expected) = match download {
                    None => (call?.into(), latest(&self.uploads)?),
                    Some(ticket) => {
                        // Once the program knows that it is over, the memory is the program's again.
                        let (command, upload) = self.downloads.take(ticket)?;
                        (model.commands.get(command)?.call, upload)
                    }
                };
                if expected.ticket == upload {
                    expected.report(cx, Some(download), shift);
                }
            }
            _ => {}
        }
        Some(())
    }
}

impl Rule for PitchMismatch {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Note) || matches!(topic, Topic::Enter(f) if has_host_pitch(f))
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enqueued(_) | Topic::Released(Kind::Mem))
    }

    fn is_engaged(&self) -> bool {
        !self.uploads.is_empty()
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Enter(call) => check_pitches(cx, call),
            Change::Note(note, call) => _ = self.take_in(cx, note, call),

            Change::Released { object, .. } => _ = self.uploads.remove(&object.id),
            // An unmap's bytes count from its map on.
            Change::Enqueued { call, command } if command.role() != Role::Unmap => {
                let writes = |usage| match usage {
                    Use::Maps => maps_for_writing(call),
                    _ => usage == Use::Writes,
                };
                for storage in
                    command.accesses.iter().filter(|a| writes(a.usage)).filter_map(|a| a.storage)
                {
                    if self.uploads.get(&storage).is_some_and(|upload| upload.call.seq != call.seq)
                    {
                        self.uploads.remove(&storage);
                    }
                }
            }
            _ => {}
        }
    }

    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {
        let made = cx.model.frame_of(call).and_then(|frame| frame.returned());
        let ticket = self.creating.remove(&call.seq);
        let shift = self.spoilt_at_birth.remove(&call.seq);
        let Some(object) = made else { return };
        let upload = Upload::new(cx.model, ticket.unwrap_or(u64::MAX), call, object);
        match shift {
            Some(shift) => upload.report(cx, None, &shift),
            None => _ = self.uploads.insert(object, upload),
        }
    }
}
