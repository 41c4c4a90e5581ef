//! What a plan is made of. Nothing here holds an address of the traced process that a driver
//! could follow, and every length has been checked against what it counts.

use std::mem::take;

use cltap_api::{Extent, Function, Image, Role, builtin};
use cltap_model::ObjectId;
use cltap_trace::{Content, Data, Error, Moment};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

#[derive(Clone, Debug)]
pub struct Step<C = Box<Call>> {
    /// The recorded call that it belongs to.
    pub seq: u64,
    /// The replay's thread that takes it, from 0.
    pub worker: usize,
    pub action: Action<C>,
}

#[derive(Clone, Debug)]
pub enum Action<C = Box<Call>> {
    Call(C),
    /// The call that was made [`Call::apart`] returns.
    Return,
    /// The objects of a call that [`Call::is_overtaken`] exist from here on.
    Publish,
    /// The call's command has ended.
    Settle,
    Expect(Box<Expect>),
    /// An output of the call's kernel is read, right before the launch or right after it.
    ReadOutput(Box<OutputRead>),
    /// Such a read has ended.
    Output(Box<Output>),
    /// The callback that the call registered comes, perhaps only once this queue is flushed.
    Await(Option<ObjectId>),
    /// The destructor callback that the call registered comes, which shows that the object's commands
    /// are over. Another driver may keep the object for longer, so the wait is short.
    AwaitDestructor,
    /// The call cannot be made, for this reason, and nothing after it can be trusted.
    Gap(String),
}

#[derive(Clone, Debug)]
pub struct Call {
    /// Of this build's description.
    pub function: &'static Function,
    pub args: Vec<Value>,
    pub result: Expected,
    pub returns: Returned,
    /// What the program put in host memory first.
    pub stores: Vec<(Area, Content)>,
    /// Where those bytes go, if they go to a memory object.
    pub destination: Option<Box<Origin>>,
    /// Whole objects as they were around its command, where the capture has them.
    pub snapshots: Vec<(Moment, Origin, Content)>,
    /// The files that a build includes, by relative paths that are safe to create.
    pub headers: Vec<(String, Content)>,
    /// It waits while other threads go on.
    pub apart: bool,
    /// It makes objects, and other steps come before its return. Those may use an older object that
    /// has the same slot as a new one.
    pub is_overtaken: bool,
    /// A [`Action::Settle`] follows.
    pub settles: bool,
    /// For a command in a command buffer. Each driver numbers them in its own way.
    pub sync_points: Option<Box<SyncPoints>>,
    /// The storage that its command uses, and whether it may change it.
    pub touches: Vec<(ObjectId, bool)>,
    /// The spaces that it unmaps or frees.
    pub closes: Vec<u64>,
}

/// As recorded.
#[derive(Clone, Debug)]
pub struct SyncPoints {
    pub command_buffer: ObjectId,
    pub awaited: Vec<u64>,
    pub made: Option<u64>,
}

impl Call {
    /// Arguments left off the end are null.
    #[inline]
    pub(super) fn new(id: usize, mut args: Vec<Value>) -> Call {
        let function = &builtin().functions[id];
        args.resize_with(function.params.len(), || Value::Null);
        Call {
            function,
            args,
            result: Expected::Status(0),
            returns: Returned::Nothing,
            stores: Vec::new(),
            destination: None,
            snapshots: Vec::new(),
            headers: Vec::new(),
            apart: false,
            is_overtaken: false,
            settles: false,
            sync_points: None,
            touches: Vec::new(),
            closes: Vec::new(),
        }
    }

    /// Makes it a new call, all of whose arguments are null, and keeps the room of its lists.
    pub(super) fn reuse(&mut self, id: usize) {
        let mut args = take(&mut self.args);
        let mut touches = take(&mut self.touches);
        args.clear();
        touches.clear();
        *self = Call { touches, ..Call::new(id, args) };
    }

    pub fn arg(&self, name: &str) -> &Value {
        self.function.param(name).map_or(&Value::Null, |param| &self.args[param])
    }

    pub(crate) fn set(&mut self, name: &str, value: Value) {
        if let Some(param) = self.function.param(name) {
            self.args[param] = value;
        }
    }

    pub fn is_query(&self) -> bool {
        is_query(self.function)
    }

    /// The arguments, and all that they hold.
    pub fn each_value<'a>(&'a self, visit: &mut impl FnMut(&'a Value)) {
        fn walk<'a>(values: &'a [Value], visit: &mut impl FnMut(&'a Value)) {
            for value in values {
                visit(value);
                if let Value::List(items) = value {
                    walk(items, visit);
                }
            }
        }
        walk(&self.args, visit);
    }

    /// The objects that it makes.
    pub fn made(&self) -> impl Iterator<Item = ObjectId> {
        let outputs = self.args.iter().flat_map(|value| match value {
            Value::Made { objects, .. } => &objects[..],
            _ => &[],
        });
        let returned = match self.returns {
            Returned::Object(id, _) | Returned::Allocation { id, .. } => Some(id),
            _ => None,
        };
        outputs.copied().chain(returned)
    }
}

/// Without such calls, the results of its calls are all that a program can see.
#[inline]
pub fn works_on_data(function: &Function) -> bool {
    matches!(function.role, Role::Launch | Role::Acquire) || !function.regions.is_empty()
}

pub fn is_query(function: &Function) -> bool {
    function.name.starts_with("clGet")
}

/// An argument, or a part of one. The parameter's shape says how it lies in memory.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Number(u64),
    Object(ObjectId),
    /// Those that the replay runs on.
    Platform,
    Device,
    Place(Place),
    Bytes(SmallVec<[u8; 16]>),
    /// Without a terminator.
    Text(Box<[u8]>),
    /// IL or a binary.
    Code(Content),
    /// Items, fields, properties without their terminator, or the handle in a kernel argument.
    List(Vec<Value>),
    /// An output of this many bytes.
    Room(u64),
    /// An output of this many handles, the first of which are these objects.
    Made {
        room: u64,
        objects: Vec<ObjectId>,
    },
    Callback,
    UserData,
}

impl Value {
    pub fn number(&self) -> u64 {
        if let Value::Number(number) = self { *number } else { 0 }
    }

    pub fn object(&self) -> Option<ObjectId> {
        if let Value::Object(id) = self { Some(*id) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    Status(i32),
    /// No pointer, from a function that has no error code.
    Null,
    /// A query's status, which another device need not give.
    Answer(i32),
    /// A poll that saw its command end with this status. It is repeated until the command ends.
    Ended(i32),
    Any,
    /// The recording ends inside the call.
    Unfinished,
}

impl Expected {
    pub fn is_failure(self) -> bool {
        match self {
            Expected::Status(status) | Expected::Answer(status) => status != 0,
            other => other == Expected::Null,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Returned {
    Nothing,
    Object(ObjectId, Option<Memory>),
    /// A new space. Its recorded address tells pointers to it in data.
    Allocation {
        id: ObjectId,
        memory: Memory,
        address: u64,
    },
    /// A new space, laid out like this in the recording. An image's region may get other pitches.
    Mapping {
        extent: Extent,
        image: Option<(Image, [u64; 3])>,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Memory {
    /// With an image's pixels packed tightly.
    pub size: u64,
    pub image: Option<Image>,
    /// Nothing has set its bytes.
    pub is_fresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// By position in [`super::Plan::blocks`].
    Block(usize),
    /// Memory that the driver gave to the call with this number.
    Space(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub base: Base,
    pub offset: u64,
}

/// Host memory. The extent counts from the base.
#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub base: Base,
    pub extent: Extent,
    /// It is all of a mapped image, and takes the pitches that the driver gives.
    pub is_mapped_image: bool,
}

/// What a command must have left in host memory.
#[derive(Clone, Debug)]
pub struct Expect {
    pub area: Area,
    pub content: Content,
    pub origin: Origin,
}

impl Expect {
    /// The upload that should have come back, where the recording holds something else.
    pub fn upload_if_other(&self, data: &Data) -> Result<Option<Vec<u8>>, Error> {
        let size = self.content.size();
        let Some((upload, part)) = self.origin.uploaded.as_ref().filter(|up| up.1.bytes() == size)
        else {
            return Ok(None);
        };
        if upload.size() == size && upload.digest == self.content.digest {
            return Ok(None);
        }
        let recorded = data.bytes(&self.content, super::MAX_TRANSFER)?;
        data.check(upload)?;
        let mut sent = Vec::new();
        sent.try_reserve_exact(recorded.len()).map_err(std::io::Error::from)?;
        sent.resize(recorded.len(), 0);
        let mut rest = &mut sent[..];
        for run in part.runs() {
            let into = rest.split_off_mut(..(run.end - run.start) as usize);
            data.read(upload, run.start, into.ok_or(Error::MissingData)?)?;
        }
        Ok((sent != recorded).then_some(sent))
    }
}

/// A read of a whole memory object, which does not block.
#[derive(Clone, Debug)]
pub struct OutputRead {
    pub ticket: u64,
    pub queue: ObjectId,
    pub mem: ObjectId,
    pub size: u64,
    /// An image's size in pixels.
    pub region: Option<[u64; 3]>,
    pub waits: Vec<ObjectId>,
}

/// What the read with this ticket gave in the recording.
#[derive(Clone, Debug)]
pub struct Output {
    pub ticket: u64,
    pub mem: ObjectId,
    /// `mem`, or the buffer that holds its bytes.
    pub storage: ObjectId,
    pub content: Content,
    pub origin: Origin,
    /// Otherwise it only tells what the next kernel changes.
    pub is_compared: bool,
    /// In the recording it held what the new memory happened to, so a match shows nothing.
    pub is_unset: bool,
    /// The call in which the program learnt of the kernel's end.
    pub known_at: u64,
}

/// The part of an object that bytes come from, or go to.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub function: &'static str,
    pub object: Option<ObjectId>,
    pub image: Option<Image>,
    /// Within the object, with an image's pixels packed tightly.
    pub extent: Option<Extent>,
    /// The part of an upload that nothing has changed since, if the bytes are that.
    pub uploaded: Option<(Content, Extent)>,
    pub unset: Unset,
}

/// Which bytes of a read may have been unset in the recording, if a replay leaves them unset. A
/// driver that drops a write or a kernel leaves bytes unset too, and that must show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unset {
    None,
    /// No command has written any of them.
    Any,
    /// Only uploads have.
    NotAll,
    /// The device may have; only the recorded one tells which it did.
    #[default]
    NotAllOnRecordedDevice,
    /// Only kernels may have, and in the recording those left the object as it was.
    AnyOnRecordedDevice,
}
