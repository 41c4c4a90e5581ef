//! What the workaround needs of a graphics API.

use cltap_api::{Image, properties};
use cltap_core::call::Call;
use cltap_core::sys::Way;

/// An OpenCL error, and the reason where it is our limit and not the program's fault.
#[derive(Clone, Copy)]
pub struct Refusal {
    pub error: i32,
    pub reason: Option<&'static str>,
}

impl Refusal {
    pub const fn because(error: i32, reason: &'static str) -> Refusal {
        Refusal { error, reason: Some(reason) }
    }
}

impl From<i32> for Refusal {
    fn from(error: i32) -> Refusal {
        Refusal { error, reason: None }
    }
}

/// A context's properties, as keys and values. Only a call makes one, so the program vouches for
/// the displays, contexts and devices in it.
pub struct Properties(Vec<[usize; 2]>);

impl Properties {
    /// A list that cannot be read counts as empty.
    pub fn of(call: &Call<'_>) -> Properties {
        let list = call.properties().unwrap_or_default();
        let found = properties::walk(|index| list.get(index).copied());
        Properties(found.map(|one| [one.key as usize, list[one.values.start] as usize]).collect())
    }

    /// 0 if it is absent.
    pub fn get(&self, key: isize) -> usize {
        self.0.iter().find(|pair| pair[0] == key as usize).map_or(0, |pair| pair[1])
    }

    /// As OpenCL lists them, with a terminator.
    pub fn without(&self, keys: &[isize]) -> Vec<usize> {
        let kept = self.0.iter().filter(|pair| !keys.contains(&(pair[0] as isize)));
        kept.flatten().copied().chain([0]).collect()
    }
}

/// What a context keeps until the program's last release of it.
pub type Hold = Box<dyn Send + Sync>;

/// What the specification of a sharing extension calls things.
pub struct Names {
    pub extension: &'static str,
    /// Extensions that build on the driver's own sharing, which the program must not count on.
    pub displaced_extensions: &'static [&'static str],
    /// The context properties that ask for it.
    pub properties: &'static [isize],
    /// The `cl_command_type` of an acquire and of a release.
    pub command_types: [u32; 2],
    /// The error of one of its functions for a memory object that it did not make.
    pub foreign_object_error: i32,
    /// The errors for a second acquire and for a release with none, if those are errors.
    pub state_errors: Option<[i32; 2]>,
}

/// One sharing extension. A method that succeeds in answering a call has given it its result.
pub trait Backend: Sync {
    fn names(&self) -> &Names;
    /// If this is one of its names for `clGetMemObjectInfo` or `clGetImageInfo`, the error for a
    /// memory object that it did not make.
    fn object_query_error(&self, _function: usize, _name: u32) -> Option<i32> {
        None
    }
    /// The answer, if this is one of its names for `clGetContextInfo`.
    fn context_answer(&self, _name: u32) -> Option<u32> {
        None
    }

    /// Checks a new context's properties. A refusal with a reason leaves the context to the driver.
    fn accept(&self, properties: &Properties) -> Result<Hold, Refusal>;
    /// Answers the extension's query for devices. A refusal with a reason leaves it to the driver.
    fn list_devices(&self, call: &mut Call<'_>) -> Result<(), Refusal>;
    /// The graphics object that a call wraps, in a context with these properties.
    fn open(&self, call: &Call<'_>, properties: &Properties) -> Result<Box<dyn Surface>, Refusal>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Buffer { size: u64 },
    Image(Image),
}

impl Shape {
    pub fn bytes(&self) -> u64 {
        match self {
            Shape::Buffer { size } => *size,
            Shape::Image(image) => image.whole().map_or(0, |all| all.bytes()),
        }
    }
}

/// A graphics object, or one plane or level of it. Its content travels with no gaps between rows.
pub trait Surface: Send + Sync {
    fn shape(&self) -> Shape;
    /// Whether this thread is the one that draws with it.
    fn belongs_to_this_thread(&self) -> bool;
    /// Answers one of the extension's queries of a memory object, with its own function or OpenCL's.
    fn describe(&self, call: &mut Call<'_>) -> Result<(), i32>;

    /// # Safety
    /// `bytes` must be of the shape's size, and writable for [`Way::Out`].
    unsafe fn copy(&self, way: Way, bytes: *mut u8) -> Result<(), Refusal>;
}
