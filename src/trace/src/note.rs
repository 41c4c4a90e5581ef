//! Observations: what only the live process can see, so that rules never need a driver.
//!
//! The encoding is positional. Once a format version is released, add variants at the end and
//! leave the fields of the others alone.

use std::fmt;

use cltap_api::{Extent, Image, Kind};
use serde::{Deserialize, Serialize};

/// How long after a wait a driver may take to update its commands' statuses.
pub const STATUS_LAG: std::time::Duration = std::time::Duration::from_millis(100);

/// The workaround whose notes each mark a wait or a poll that it has ended.
pub const STALL_TIMEOUT: &str = "stall-timeout";

/// A note that is written during a call belongs to that call. Handles are raw addresses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Note {
    Process(Box<Process>),
    /// Describes the thread that writes it.
    Thread {
        system_id: u64,
        name: String,
    },
    Module(Box<Module>),
    Platform(Box<Platform>),
    Device(Box<Device>),
    BuildLog {
        program: u64,
        device: u64,
        log: String,
    },
    /// For a kernel whose creation does not show its name.
    KernelName {
        kernel: u64,
        name: String,
    },
    /// For an image whose creation does not show its size, or the format that the driver stores.
    Image {
        mem: u64,
        image: Image,
    },
    /// The library asked for an event's execution status.
    EventStatus {
        event: u64,
        status: i32,
    },
    /// The library follows the interop command of this call under a ticket.
    Followed {
        ticket: u64,
    },
    /// The status of a followed command, and whether the marker ahead of it has completed.
    FollowedStatus {
        ticket: u64,
        status: i32,
        unblocked: bool,
    },
    /// A call has been blocked for a while. Statuses noted just before are current.
    Overdue,
    /// The process has begun to exit; the driver's exit handlers run next.
    Exiting,
    /// What a workaround did with this call, or why it left the call alone.
    Workaround {
        fix: String,
        applied: bool,
        text: String,
    },
    Captured(Box<crate::Captured>),
    /// The library watches the host memory of this call's non-blocking transfer.
    Watched {
        ticket: u64,
    },
    /// The source of a watched write differs from what it was, or is no longer mapped.
    SourceChanged {
        ticket: u64,
        is_gone: bool,
    },
    /// The library keeps samples of what this call uploads.
    Sampled {
        ticket: u64,
    },
    /// A sampled upload's bytes came back in other places: in a watched download, or else in this
    /// call's.
    Shifted {
        upload: u64,
        download: Option<u64>,
        shift: Box<Shift>,
    },
    /// The graphics adapter that this call's context shares with.
    Adapter(Box<Adapter>),
    /// Return addresses, innermost first. Calls name a stack by its number, which is not 0.
    Stack {
        number: u32,
        frames: Vec<u64>,
    },
    /// The device times of this call's command will come under a ticket.
    Profiled {
        ticket: u64,
    },
    /// Commands of one queue that have ended.
    DeviceTimes(Vec<DeviceTimes>),
    /// `--verify` reads back what this call uploads, or the buffers of its kernel.
    Probed {
        ticket: u64,
    },
    /// A probed upload's bytes lie in other places.
    ReadBackShifted {
        ticket: u64,
        shift: Box<Shift>,
    },
    /// A probed launch has changed a buffer's guard. Offsets count from the buffer's end.
    Overrun(Box<Stray>),
    ReadOnlyWritten(Box<Stray>),
    /// Stands in for the calls that were dropped at the size limit.
    Earlier(Box<crate::earlier::Earlier>),
    /// The Direct3D device that this call's context shares with.
    Direct3dDevice(Box<Direct3dDevice>),
    /// What this call wraps, or tries to.
    Direct3dSurface(Box<Direct3dSurface>),
    /// A new kernel's arguments that are passed by value and may be as large as a handle. It replaces
    /// what was noted for an earlier kernel at that address.
    ValueArguments {
        kernel: u64,
        arguments: Vec<ValueArgument>,
    },
    /// This call looks up a function that cltap does not know, and a note will tell of its first call.
    UnknownFunctionWatched,
    /// The program calls a function that cltap does not know.
    UnknownFunctionCalled {
        name: String,
    },
    /// Comes before [`Note::Earlier`], and completes it.
    Overview(Box<crate::earlier::Overview>),
    /// Comes after [`Note::Earlier`]: what the hazards remember of the dropped calls.
    Facts(Vec<crate::earlier::Fact>),
    /// This wait covers a command that had not ended this long after the driver returned. The ticket
    /// is that of a [`Note::Profiled`] or a [`Note::EventKept`]; no trace has both.
    OutlastedWait {
        ticket: u64,
        status: i32,
        lag_ns: u64,
    },
    /// `--verify` keeps the event of this call's command, to look at it after a `clFinish`.
    EventKept {
        ticket: u64,
    },
    Sanitized(Box<crate::sanitized::Sanitized>),
    /// The driver has refused this call. These are the limits and properties that bear on it.
    Answers(Vec<crate::answers::Answer>),
    /// The first errors of the [`Note::BuildLog`] before it, with their source lines.
    BuildErrors(Vec<crate::answers::BuildError>),
    /// What the process has passed to `exit`, or returned from `main`.
    ExitCode(i32),
    Python(Box<crate::python::Python>),
    /// In a recording of a replay: the thread's next call had this number in the capture, or none if
    /// it is 0. No call of the capture's has a number above `last`.
    Numbered {
        number: u64,
        last: u64,
    },
    /// The loader starts a driver, in a call of the program's that has yet to reach the library.
    DriverStarts(Box<DriverStart>),
    /// `has_platform` is set when it has just been opened, and has one.
    DriverStarted {
        has_platform: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DriverStart {
    /// The file name of its library.
    pub driver: String,
    /// Where the program has called the loader, or 0.
    pub caller: u64,
}

impl Note {
    /// Whether it is about dropped calls, and so belongs only in a checkpoint.
    pub fn is_of_checkpoint(&self) -> bool {
        matches!(self, Note::Earlier(_) | Note::Overview(_) | Note::Facts(_))
    }
}

/// A kernel's argument that is no memory object, whatever its bytes equal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ValueArgument {
    pub index: u32,
    /// Its type is a number's. Any other name may stand for a sampler's or a queue's.
    pub is_number: bool,
}

impl ValueArgument {
    /// Whether it can be an object of this kind.
    pub fn may_be(self, kind: Kind) -> bool {
        !self.is_number && kind != Kind::Mem
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub executable: String,
    pub command: Vec<String>,
    pub host: String,
    pub pid: u32,
    /// The process had already used OpenCL when it forked this one.
    pub forked_from: Option<u32>,
    pub cltap_version: String,
    pub stall_ns: u64,
    pub fixes: Vec<String>,
    pub capture: bool,
    pub verify: bool,
    pub profile: bool,
}

/// An executable or a shared library that calls came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub path: String,
    pub start: u64,
    pub end: u64,
    /// What loading added to the addresses in the file.
    pub bias: u64,
    /// With `modified_ns`, tells whether the file at `path` is still the same.
    pub file_size: u64,
    pub modified_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Platform {
    pub handle: u64,
    pub name: String,
    pub vendor: String,
    pub version: String,
    pub extensions: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub handle: u64,
    pub platform: u64,
    pub name: String,
    pub vendor: String,
    pub vendor_id: u32,
    pub device_type: u64,
    pub version: String,
    pub driver_version: String,
    pub extensions: String,
    pub uuids: Option<Uuids>,
}

/// What OpenCL, OpenGL and Vulkan all identify a device by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Uuids {
    pub driver: [u8; 16],
    pub device: [u8; 16],
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Adapter {
    /// As in [`cltap_api::Function::sharing`].
    pub api: String,
    pub name: String,
    pub vendor: String,
    /// The PCI vendor, where the API tells it.
    pub vendor_id: Option<u32>,
    pub uuids: Option<Uuids>,
    /// The context's OpenCL devices.
    pub devices: Vec<u64>,
}

/// One of the four boxes that place a byte on its way to a memory object and back.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Side {
    UploadHost,
    UploadMem,
    DownloadMem,
    DownloadHost,
}

/// Pitches for one box that put samples of an upload where they were found.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    pub side: Side,
    /// The box as the call has it.
    pub given: Extent,
    pub row_pitch: u64,
    pub slice_pitch: u64,
    /// The samples that only these pitches explain.
    pub witnesses: u32,
}

/// When a command was queued, was submitted, started and ended, in its device's nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceTimes {
    pub ticket: u64,
    /// The first time, and each other's distance from the one before it.
    steps: Option<(u64, [i64; 3])>,
}

impl DeviceTimes {
    pub fn new(ticket: u64, times: Option<[u64; 4]>) -> DeviceTimes {
        let steps = |times: [u64; 4]| {
            (times[0], [0, 1, 2].map(|index| times[index + 1].wrapping_sub(times[index]) as i64))
        };
        DeviceTimes { ticket, steps: times.map(steps) }
    }

    /// `None` for a command that failed, or whose driver gave no times.
    pub fn times(&self) -> Option<[u64; 4]> {
        let (mut time, [a, b, c]) = self.steps?;
        Some([0, a, b, c].map(|step| (time = time.wrapping_add_signed(step), time).1))
    }
}

/// Bytes that a kernel should have left alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stray {
    pub ticket: u64,
    pub argument: u32,
    /// The buffer's.
    pub size: u64,
    pub first: u64,
    pub last: u64,
}

impl Module {
    /// A file's `path`. A byte that is not UTF-8 becomes a NUL and the character with its number.
    pub fn path_text(file: &std::path::Path) -> String {
        let mut text = String::new();
        for part in file.as_os_str().as_encoded_bytes().utf8_chunks() {
            text.push_str(part.valid());
            text.extend(part.invalid().iter().flat_map(|&byte| ['\0', byte.into()]));
        }
        text
    }

    /// The reverse of [`Module::path_text`].
    pub fn file(&self) -> std::path::PathBuf {
        let mut parts = self.path.split('\0');
        let mut bytes = Vec::from(parts.next().unwrap_or_default());
        for mut part in parts.map(str::chars) {
            bytes.extend(part.next().map(|byte| byte as u8));
            bytes.extend(part.as_str().bytes());
        }
        crate::sys::path_from_bytes(bytes)
    }

    /// A file's `file_size` and `modified_ns`.
    pub fn stamp(metadata: &std::fs::Metadata) -> (u64, u64) {
        let age =
            metadata.modified().ok().and_then(|t| t.duration_since(std::time::UNIX_EPOCH).ok());
        (metadata.len(), age.unwrap_or_default().as_nanos() as u64)
    }
}

/// A Direct3D device, and its adapter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Direct3dDevice {
    pub adapter: Adapter,
    /// The adapter's PCI device.
    pub device_id: u32,
    /// What Windows calls the adapter until it restarts.
    pub luid: Option<u64>,
    /// The same for each of the adapter's `devices`, where its driver tells.
    pub opencl_luids: Vec<Option<u64>>,
    /// For Direct3D 9, whether the device is an `IDirect3DDevice9Ex`.
    pub is_ex: Option<bool>,
}

/// A Direct3D surface, texture or buffer, as Direct3D describes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Direct3dSurface {
    /// Such as `NV12` or `R8G8B8A8_UNORM`; empty for a buffer.
    pub format: String,
    /// The pixels of a surface or of a texture's first level, or a buffer's bytes.
    pub size: [u32; 3],
    /// Such as `D3DPOOL_DEFAULT` or, since Direct3D 10, `USAGE_DYNAMIC`.
    pub pool: String,
    /// As in [`Direct3dDevice`].
    pub is_ex: Option<bool>,
    /// The extension has drivers refuse it, for its pool, usage, samples or format.
    pub is_forbidden: bool,
}

fn on_device(is_ex: Option<bool>) -> &'static str {
    is_ex
        .map_or("", |is_ex| if is_ex { ", on a D3D9Ex device" } else { ", on a plain D3D9 device" })
}

impl fmt::Display for Direct3dDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Adapter { api, name, vendor, .. } = &self.adapter;
        write!(f, "{api} runs on {name} ({vendor}, device {:#06x}", self.device_id)?;
        self.luid.into_iter().try_for_each(|luid| write!(f, ", LUID {luid:#x}"))?;
        write!(f, "){}", on_device(self.is_ex))
    }
}

impl fmt::Display for Direct3dSurface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.format.as_str(), self.size) {
            ("", [bytes, ..]) => write!(f, "the buffer has {bytes} bytes"),
            (format, [width, height, 1]) => write!(f, "the surface is {width}x{height} {format}"),
            (format, [x, y, z]) => write!(f, "the texture is {x}x{y}x{z} {format}"),
        }?;
        write!(f, ", {}{}", self.pool, on_device(self.is_ex))?;
        f.write_str(if self.is_forbidden { "; the extension allows no such resource" } else { "" })
    }
}
