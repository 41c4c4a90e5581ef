//! An object: one life of one address.

use std::collections::VecDeque;
use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use cltap_api::{Image, Kind};

use crate::{Access, CallRef, CommandId};

/// Prints as `mem#12`. Drivers reuse addresses at once; ids are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId {
    pub kind: Kind,
    /// The number above the slot. With two fields, an id travels in registers.
    key: NonZeroU64,
}

impl ObjectId {
    /// More objects than memory has room for.
    const SLOT_BITS: u32 = 28;
    const NO_SLOT: usize = (1 << Self::SLOT_BITS) - 1;
    /// After this many objects of a kind, their numbers start over.
    pub(crate) const MAX_NUMBER: u64 = u64::MAX >> Self::SLOT_BITS;
    /// Marks a free slot.
    pub(crate) const NONE: ObjectId = ObjectId { kind: Kind::Platform, key: NonZeroU64::MAX };

    #[inline]
    pub(crate) fn new(kind: Kind, number: u64, slot: usize) -> ObjectId {
        let key = NonZeroU64::new(number << Self::SLOT_BITS | slot as u64);
        ObjectId { kind, key: key.unwrap_or(NonZeroU64::MAX) }
    }

    /// Counts the objects of its kind, from 1.
    #[inline]
    pub fn number(self) -> u64 {
        self.key.get() >> Self::SLOT_BITS
    }

    /// A small index for tables of live objects. Another object takes it after this one.
    #[inline]
    pub fn slot(self) -> usize {
        self.key.get() as usize & Self::NO_SLOT
    }

    /// Whether both print the same. Only this can compare with an id that was parsed.
    pub fn is_named(self, other: ObjectId) -> bool {
        (self.kind, self.number()) == (other.kind, other.number())
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.kind.name(), self.number())
    }
}

impl FromStr for ObjectId {
    type Err = String;

    fn from_str(text: &str) -> Result<ObjectId, String> {
        let parsed = text.split_once('#').and_then(|(kind, number)| {
            let number =
                number.parse().ok().filter(|number| (1..=Self::MAX_NUMBER).contains(number));
            Some(ObjectId::new(Kind::from_name(kind)?, number?, Self::NO_SLOT))
        });
        let kinds = Kind::ALL.map(|kind| kind.1).join(", ");
        parsed.ok_or_else(|| format!("expected a name such as mem#12; the kinds are {kinds}"))
    }
}

/// What most calls look at comes first, in one cache line.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Object {
    pub id: ObjectId,
    /// The program's references.
    pub references: u32,
    /// Live objects, pending commands and callbacks that keep it alive.
    pub holders: u32,
    /// Kernel arguments that name it. They keep it in the model, though not alive.
    pub(crate) bindings: u32,
    pub(crate) dead: bool,
    pub detail: Detail,
    pub context: Option<ObjectId>,
    /// A sub-buffer's or image's buffer, a kernel's program, an event's queue, a queue's device.
    pub parent: Option<ObjectId>,
    pub address: u64,
    /// `None` for what the trace did not see being made, such as a platform or what a forked child
    /// inherits. The count of such an object is unknown, and it never dies.
    pub created: Option<CallRef>,
    /// The release that took the program's count to zero.
    pub released: Option<CallRef>,
}

impl Object {
    /// The program's count is zero, and nothing holds it.
    #[inline]
    pub fn is_dead(&self) -> bool {
        self.dead
    }
}

#[derive(Clone, Debug, Default)]
#[repr(u8)]
pub enum Detail {
    #[default]
    None,
    /// Empty for a context that was made from a device type.
    Context {
        devices: Vec<ObjectId>,
    },
    Queue(Box<Queue>),
    /// A memory object, or an SVM or USM allocation.
    Mem(Mem),
    Kernel(Box<Kernel>),
    Event(Event),
    /// The latest signal, and the wait that has none yet.
    Semaphore {
        signal: Option<CommandId>,
        waiter: Option<CommandId>,
    },
    /// What the recorded commands keep alive, and what they touch.
    CommandBuffer {
        held: Vec<ObjectId>,
        accesses: Vec<Access>,
    },
}

macro_rules! accessors {
    ($($variant:ident $get:ident $($get_mut:ident)?,)*) => {
        impl Object {$(
            #[inline]
            pub fn $get(&self) -> Option<&$variant> {
                if let Detail::$variant(detail) = &self.detail { Some(detail) } else { None }
            }
            $(
                #[inline]
                pub(crate) fn $get_mut(&mut self) -> Option<&mut $variant> {
                    if let Detail::$variant(detail) = &mut self.detail { Some(detail) } else { None }
                }
            )?
        )*}
    };
}
accessors!(Queue queue queue_mut, Mem mem, Kernel kernel kernel_mut, Event event event_mut,);

#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub out_of_order: bool,
    /// It is known to have been made without `CL_QUEUE_PROFILING_ENABLE`.
    pub lacks_profiling: bool,
    /// Commands enqueued by calls up to this one have been flushed.
    pub flushed_through: u64,
    /// Oldest first; may still list some that have finished.
    pub(crate) listed: VecDeque<CommandId>,
    pub(crate) pending: usize,
    pub(crate) barrier: Option<CommandId>,
    pub(crate) swept: Swept,
}

/// How far completion has been spread over a queue.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Swept {
    pub sweep: u64,
    /// The commands whose calls had returned before this one are complete.
    pub before_call: u64,
    /// How many of the queue's `listed` those are.
    pub taken: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Mem {
    pub flags: u64,
    /// Bytes, with an image's pixels packed tightly, of all its mip levels. `None` where the trace does not tell.
    pub size: Option<u64>,
    pub host_ptr: u64,
    /// A sub-buffer's or a plane's place in its parent.
    pub offset: u64,
    /// The row pitch that an image was created with.
    pub row_pitch: u64,
    pub image: Option<Box<Image>>,
    pub surface: Option<Box<Surface>>,
}

/// Another API's resource that a memory object wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Surface {
    pub api: &'static str,
    /// The wrapping function's name for the resource, which tells a GL buffer 1 from texture 1.
    pub sort: &'static str,
    /// Its address, or its name within its API.
    pub resource: u64,
    /// The plane, subresource, or GL target and mip level.
    pub part: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// As the driver knows it. Safe to print.
    pub name: Option<Arc<str>>,
    /// Worked out when it is first shown, and shared with the kernel's clones.
    demangled: Arc<OnceLock<Option<Arc<str>>>>,
    /// By index; `None` where it has not been set.
    pub args: Vec<Option<KernelArg>>,
}

impl Kernel {
    pub(crate) fn named(name: Option<Arc<str>>) -> Kernel {
        Kernel { name, ..Kernel::default() }
    }

    /// Its name for people to read. Safe to print.
    pub fn shown_name(&self) -> Option<&Arc<str>> {
        let name = self.name.as_ref()?;
        let demangled = self.demangled.get_or_init(|| crate::show::demangled(name).map(Into::into));
        Some(demangled.as_ref().unwrap_or(name))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct KernelArg {
    pub set_by: CallRef,
    /// The object that the value names, which the kernel does not keep alive.
    pub object: Option<ObjectId>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Event {
    /// Its command, which may have finished. A user event has one too.
    pub command: Option<CommandId>,
    /// The last status seen.
    pub status: Option<i32>,
}
