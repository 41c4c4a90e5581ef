//! What a call's arguments say. Whatever lies behind a wild pointer reads as nothing.

use cltap_api::cl::cl_image_desc;
use cltap_api::{
    Arg, Blocks, Count, Element, Flow, Function, Image, ImageDescription, Kind, Type, Word, arg,
    id, properties,
};
use cltap_trace::Memory;
use smallvec::SmallVec;

use super::object::COUNTED;
use super::{Call, Object, address_of};

const POINTER: usize = size_of::<usize>();

/// Nested iterators in its place would take kilobytes of the program's stack.
pub(super) type Objects<'a> = SmallVec<[Object<'a>; 4]>;

impl<'a> Call<'a> {
    /// The argument of this name; 0 if the function has none.
    #[inline]
    pub fn get<T: Word>(&self, name: Arg<T>) -> T {
        T::from_word(name.position_in(self.function).map_or(0, |param| self.args[param]))
    }

    /// The argument that the function's description gives by position, as in a region.
    #[inline]
    pub fn at(&self, param: usize) -> u64 {
        self.args[param]
    }

    /// The handles or numbers in an array; of an output, those that the driver gave.
    pub fn items(&self, name: Arg<u64>) -> impl Iterator<Item = u64> + use<'a> {
        self.items_of(name.position_in(self.function))
    }

    pub fn items_at(&self, param: usize) -> impl Iterator<Item = u64> + use<'a> {
        self.items_of(Some(param))
    }

    fn items_of(&self, param: Option<usize>) -> impl Iterator<Item = u64> + use<'a> {
        let (width, mut count) = param.map_or((0, 0), |param| self.array_at(param));
        if param.is_some_and(|param| self.function.params[param].shape.actual_count().is_some()) {
            count = self.actual_count().unwrap_or(count).min(count);
        }
        let array = param.map_or(0, |param| self.args[param]);
        let memory = &self.thread.memory;
        (0..count as usize).map_while(move |index| memory.item(array, index, width))
    }

    /// The width of an array's items, and how many it has room for.
    pub(super) fn array_at(&self, param: usize) -> (usize, u64) {
        let Type::Array(Element::Scalar(item), count) = self.function.params[param].shape.ty else {
            return (0, 0);
        };
        let room = match count {
            _ if self.args[param] == 0 => 0,
            Count::Fixed(count) => count.into(),
            Count::Param(count) => self.args[usize::from(count)],
        };
        (item.width(POINTER), room)
    }

    /// The number of `width` bytes at `index` behind a pointer that is no plain array.
    pub fn field(&self, param: Arg<u64>, index: usize, width: usize) -> Option<u64> {
        self.field_at(param.position_in(self.function)?, index, width)
    }

    pub fn field_at(&self, param: usize, index: usize, width: usize) -> Option<u64> {
        self.thread.memory.item(self.args[param], index, width)
    }

    /// A string, without its terminator.
    pub fn text(&self, name: Arg<u64>) -> Option<Vec<u8>> {
        self.thread.memory.text(self.get(name)).map(Vec::from)
    }

    /// [`Call::text`] at an address that the program has given, however long it is.
    pub fn long_text(&self, address: u64) -> Option<&[u8]> {
        self.thread.memory.text_of_any_length(address)
    }

    /// Host memory that the program has given to this call.
    pub fn host_bytes(&self, address: u64, length: u64) -> Option<&[u8]> {
        self.thread.memory.read(address, usize::try_from(length).ok()?)
    }

    /// The entries of `properties`, with the terminator. Empty for null.
    pub fn properties(&self) -> Option<Vec<u64>> {
        let param = arg::properties.position_in(self.function)?;
        let Type::Properties(entry) = self.function.params[param].shape.ty else { return None };
        if self.args[param] == 0 {
            return Some(Vec::new());
        }
        let entry = |index| self.field_at(param, index, entry.width(POINTER));
        let end = properties::walk(entry).last().map_or(0, |property| property.end());
        (0..=end).map(entry).collect::<Option<Vec<_>>>().filter(|entries| entries[end] == 0)
    }

    pub fn property(&self, key: u64) -> Option<u64> {
        let list = self.properties()?;
        properties::find(|index| list.get(index).copied(), key)
    }

    pub fn has_properties(&self) -> bool {
        self.properties().is_some_and(|list| list.len() > 1)
    }

    pub fn blocks(&self) -> bool {
        match self.function.blocks {
            Blocks::Never => false,
            Blocks::Always => true,
            Blocks::If(param) => self.args[param] != 0,
        }
    }

    /// The object that an input names, or the first that it lists. `None` for null.
    pub fn object(&self, name: Arg<u64>) -> Option<Object<'a>> {
        self.object_at(name.position_in(self.function)?)
    }

    #[inline]
    pub fn object_at(&self, param: usize) -> Option<Object<'a>> {
        let shape = self.function.params.get(param)?.shape;
        let kind = shape.kind().filter(|&kind| shape.is_input() && kind != Kind::Svm)?;
        let is_single = matches!(shape.ty, Type::Scalar(_));
        let handle = if is_single { self.args[param] } else { self.items_at(param).next()? };
        // SAFETY: the call's maker vouches for its inputs.
        unsafe { Object::new(kind, handle) }
    }

    /// The object of the first parameter: what is retained, asked about, or enqueued on. That of a
    /// release is the one exception to `'a`: it must not be asked anything once the call is forwarded.
    #[inline]
    pub fn subject(&self) -> Option<Object<'a>> {
        self.object_at(0)
    }

    /// Adds the objects in the parameters that `flows` picks, in their order.
    pub(super) fn add_objects_where(&self, flows: fn(Flow) -> bool, objects: &mut Objects<'a>) {
        for (position, param) in self.function.params.iter().enumerate() {
            if flows(param.shape.flow) {
                self.add_objects_at(position, objects);
            }
        }
    }

    pub(super) fn add_objects_at(&self, param: usize, objects: &mut Objects<'a>) {
        let shape = self.function.params[param].shape;
        let Some(kind) = shape.kind().filter(|&kind| kind != Kind::Svm) else { return };
        let mut add = |handle| {
            // SAFETY: the call's maker vouches for its inputs, and the driver for its outputs.
            if let Some(object) = unsafe { Object::new(kind, handle) } {
                objects.push(object);
            }
        };
        if matches!(shape.ty, Type::Scalar(_)) {
            add(self.args[param]);
        } else {
            self.items_at(param).for_each(add);
        }
    }

    /// Every object among the inputs. Kernel arguments have no type, and are not among them.
    pub fn named_objects(&self) -> impl Iterator<Item = Object<'a>> + use<'a> {
        let mut objects = Objects::new();
        self.add_objects_where(|flow| flow == Flow::In, &mut objects);
        objects.extend(self.image_source());
        objects.into_iter()
    }

    /// The queue, or the first queue of a command buffer.
    pub fn queue(&self) -> Option<Object<'a>> {
        self.object_at(self.function.queue.or(arg::queues.position_in(self.function))?)
    }

    /// The events that the command, or the call itself, waits for.
    pub fn awaited_events(&self) -> impl Iterator<Item = Object<'a>> + use<'a> {
        let list = self.wait_list().events;
        let replaced = self.replaced_wait;
        self.items_of(self.function.wait_list).enumerate().filter_map(move |(index, listed)| {
            let handle = match replaced {
                Some((place, before)) if place == list + (index * POINTER) as u64 => before,
                _ => listed,
            };
            // SAFETY: the call's maker vouches for its inputs.
            unsafe { Object::new(Kind::Event, handle) }
        })
    }

    /// For a call of the program's that has yet to be forwarded. Programs chain commands with one
    /// variable as both the wait list and the event.
    #[inline]
    pub(super) fn take_in_event_output(&mut self, param: usize) {
        let place = self.args[param];
        self.event_is_programs = place != 0;
        let list = self.wait_list();
        if place.wrapping_sub(list.events) < u64::from(list.count) * POINTER as u64 {
            self.replaced_wait = self.field_at(param, 0, POINTER).map(|before| (place, before));
        }
    }

    /// The wait list as it was given, for the driver to check.
    pub fn wait_list(&self) -> WaitList {
        let Some(list) = self.function.wait_list else { return WaitList::default() };
        WaitList { count: self.args[list - 1] as u32, events: self.args[list] }
    }

    /// The handles in the wait list. `None` where its count and its array disagree, which the
    /// driver has to refuse.
    pub fn valid_wait_list(&self) -> Option<Vec<usize>> {
        let events = self.items_at(self.function.wait_list?).map(|event| event as usize);
        let events: Vec<_> = events.collect();
        let given = self.wait_list();
        let agree =
            events.len() == given.count as usize && events.is_empty() == (given.events == 0);
        agree.then_some(events)
    }

    /// # Safety
    /// As for [`Call::set`].
    pub unsafe fn set_wait_list(&mut self, list: WaitList) {
        if let Some(param) = self.function.wait_list {
            // SAFETY: the caller vouches for the list.
            unsafe {
                self.set_at(param - 1, list.count.into());
                self.set_at(param, list.events);
            }
        }
    }

    /// Of a call that makes an image.
    pub fn image_description(&self) -> Option<ImageDescription> {
        if self.function.has(arg::image_desc) {
            let bytes =
                self.thread.memory.read(self.get(arg::image_desc), size_of::<cl_image_desc>());
            return ImageDescription::from_bytes(bytes?);
        }
        ImageDescription::from_parameters(|name| Some(self.args[self.function.param(name)?]))
    }

    /// The image that a call asks for, with the row pitch and the slice pitch of its host memory.
    pub fn asked_image(&self) -> Option<(Image, [u64; 2])> {
        let token = |index| Some(self.field(arg::image_format, index, 4)? as u32);
        let format = [token(0)?, token(1)?];
        let description = self.image_description()?;
        Some((description.image(format), description.pitches()))
    }

    /// Whether it creates an image whose layout is known only once the driver has made it.
    pub fn driver_sizes_pixels(&self) -> bool {
        let order = self.field(arg::image_format, 0, 4);
        order.is_some_and(|order| Image::driver_sizes_pixels(order as u32))
    }

    /// The memory object that a new image is to be a view of.
    pub fn image_source(&self) -> Option<Object<'a>> {
        if !self.function.has(arg::image_desc) || !self.function.makes(Kind::Mem) {
            return None;
        }
        // SAFETY: the call's maker vouches for the description's handle as for an argument.
        unsafe { Object::new(Kind::Mem, self.image_description()?.mem_object) }
    }

    /// The addresses that a call frees, and some zeros. With a callback, `clEnqueueSVMFree` frees none.
    pub fn freed(&self) -> impl Iterator<Item = u64> + use<'a> {
        let list = arg::svm_pointers.position_in(self.function);
        let listed = self.items_of(list.filter(|_| self.get(arg::pfn_free_func) == 0));
        listed.chain([self.get(arg::svm_pointer), self.get(arg::ptr)])
    }

    /// The strings of `clCreateProgramWithSource` as one. `None` where the driver has to refuse them.
    pub fn source_text(&self) -> Option<Vec<u8>> {
        let memory = &self.thread.memory;
        let mut text = Vec::new();
        for index in 0..self.get(arg::count) as usize {
            let start = self.field(arg::strings, index, POINTER).filter(|&start| start != 0)?;
            text.extend(match self.field(arg::lengths, index, POINTER) {
                None | Some(0) => memory.text_of_any_length(start)?,
                Some(length) => memory.read(start, length as usize)?,
            });
        }
        Some(text)
    }

    /// The value that `clSetKernelArg` sets, if it could be a handle.
    pub fn argument_word(&self) -> Option<u64> {
        if self.id() != id::clSetKernelArg || self.get(arg::arg_size) != POINTER as u64 {
            return None;
        }
        self.field(arg::arg_value, 0, POINTER)
    }

    /// Copies pieces of host memory that the program has given to this call, as [`crate::sys::gather`]
    /// does. For a few pages, checking each costs less than that system call.
    pub fn copy_from_host(
        &self,
        pieces: impl IntoIterator<Item = (u64, usize)>,
        into: &mut [u8],
    ) -> bool {
        let mut rest = into;
        for (address, length) in pieces {
            let Some(piece) = self.thread.memory.read(address, length) else { return false };
            let Some(part) = rest.split_off_mut(..length) else { return false };
            part.copy_from_slice(piece);
        }
        true
    }
}

/// The two arguments that give a command its wait list.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct WaitList {
    pub count: u32,
    pub events: u64,
}

impl WaitList {
    pub fn of(events: &[usize]) -> WaitList {
        let address = if events.is_empty() { 0 } else { address_of(events) };
        WaitList { count: events.len() as u32, events: address }
    }
}

/// The name of the function's query for a reference count, if it has one, as a list.
pub(crate) fn count_query(function: &Function) -> Option<&'static [u32]> {
    let counted = COUNTED.iter().find(|counted| counted.query == function.id)?;
    Some(std::slice::from_ref(&counted.count))
}

pub fn asks_for_count(call: &Call<'_>) -> bool {
    count_query(call.function).is_some_and(|names| names.contains(&call.get(arg::param_name)))
}
