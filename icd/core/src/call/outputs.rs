//! What a call gives back: reading it once the call has been forwarded, and changing it.

use cltap_api::cl::{
    CL_DEVICE_NOT_FOUND, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_INVALID_VALUE, CL_SUCCESS,
};
use cltap_api::{Arg, Flow, Kind, Returns, Role, Scalar, Word, arg, id};
use cltap_trace::Outcome;

use super::inputs::Objects;
use super::{Call, Object, Plain, output_to};

impl<'a> Call<'a> {
    /// The function's own return value: a status, a handle or a pointer.
    #[inline]
    pub fn returned(&self) -> u64 {
        self.returned
    }

    #[inline]
    pub fn status(&self) -> i32 {
        match (self.function.returns, self.function.errcode) {
            (Returns::Status, _) => self.returned as i32,
            (_, Some(errcode)) if self.finds_no_device(errcode) => CL_DEVICE_NOT_FOUND,
            // Some drivers leave `errcode_ret` alone on success. A failed link gives a program too.
            (_, Some(_)) if self.returned != 0 && self.role() != Role::Build => CL_SUCCESS,
            (_, Some(errcode)) => self.field_at(errcode, 0, 4).unwrap_or(0) as i32,
            (_, None) => CL_SUCCESS,
        }
    }

    /// PoCL gives a context with this error, which is good for nothing but a release.
    #[inline]
    fn finds_no_device(&self, errcode: usize) -> bool {
        self.id() == id::clCreateContextFromType
            && self.field_at(errcode, 0, 4).map(|code| code as i32) == Some(CL_DEVICE_NOT_FOUND)
    }

    /// Before a call, so that an earlier one's error is not taken for its own.
    pub fn clear_no_device(&mut self) {
        if let Some(errcode) = self.function.errcode.filter(|&it| self.finds_no_device(it)) {
            // SAFETY: it is the maker's own output, or the call's spare one.
            unsafe { (self.args[errcode] as *mut i32).write_unaligned(CL_SUCCESS) };
        }
    }

    #[inline]
    pub fn succeeded(&self) -> bool {
        let lacks_value = self.returned == 0 && matches!(self.function.returns, Returns::Value(_));
        self.is_answered && self.status() == CL_SUCCESS && !lacks_value
    }

    pub(super) fn actual_count(&self) -> Option<u64> {
        let param = self.counted_by?;
        self.field_at(param, 0, self.array_at(param).0)
    }

    pub(super) fn outcome(&self) -> Outcome {
        Outcome {
            status: self.status(),
            returned: self.returned,
            actual_count: self.actual_count(),
        }
    }

    /// The program's code may have run in the driver, and unmapped anything. But the outputs of
    /// frequent calls have just been written, which saves checking those.
    #[inline]
    pub(super) fn check_memory_anew(&self) {
        let memory = &self.thread.memory;
        memory.forget_pages();
        if self.function.returns != Returns::Status || self.returned as i32 != CL_SUCCESS {
            return;
        }
        if self.function.poll && self.get(arg::param_value_size) != 0 {
            memory.was_written(self.get(arg::param_value));
        } else if let Some(event) = self.function.event.filter(|_| self.has_outputs) {
            memory.was_written(self.args[event]);
        }
    }

    /// The object that the function returns.
    pub fn made(&self) -> Option<Object<'a>> {
        match self.function.returns {
            Returns::Value(Scalar::Handle(kind)) if kind != Kind::Svm => {
                // SAFETY: the driver has made it, or a hook that vouches for it.
                unsafe { Object::new(kind, self.returned) }
            }
            _ => None,
        }
    }

    /// Every new reference that the call gives.
    pub fn made_objects(&self) -> impl Iterator<Item = Object<'a>> + use<'a> {
        let mut objects = Objects::new();
        if let Some(made) = self.made() {
            objects.push(made);
        }
        if self.gave_handles() {
            self.add_objects_where(|flow| matches!(flow, Flow::New(_)), &mut objects);
        }
        objects.into_iter()
    }

    /// The objects that a call which has succeeded lists in this output.
    pub fn listed_objects(&self, name: Arg<u64>) -> impl Iterator<Item = Object<'a>> + use<'a> {
        let mut objects = Objects::new();
        if let Some(param) = name.position_in(self.function).filter(|_| self.gave_handles()) {
            self.add_objects_at(param, &mut objects);
        }
        objects.into_iter()
    }

    /// An acquire or a release of nothing may succeed, and leave the event's variable as it was.
    pub(super) fn hands_over_nothing(&self) -> bool {
        matches!(self.role(), Role::Acquire | Role::Unacquire)
            && arg::mem_objects
                .position_in(self.function)
                .is_some_and(|list| self.array_at(list).1 == 0)
    }

    /// Whether its outputs of handles are known to have been written.
    #[inline]
    pub(crate) fn gave_handles(&self) -> bool {
        self.has_outputs && self.succeeded()
    }

    /// The event of the command that the call has enqueued, if anybody asked for it.
    #[inline]
    pub fn event(&self) -> Option<Object<'a>> {
        let param = self.function.event.filter(|&param| self.args[param] != 0)?;
        if !self.gave_handles() {
            return None;
        }
        // SAFETY: the driver has just given it.
        unsafe { Object::new(Kind::Event, self.field_at(param, 0, size_of::<usize>())?) }
    }

    /// Whether the event goes to the program, and not just to a hook.
    pub fn event_is_programs(&self) -> bool {
        self.event_is_programs
    }

    /// Has the event go to the call's own variable, for [`Call::take_event`].
    pub(crate) fn divert_event(&mut self, param: usize) {
        // SAFETY: the variable lasts as long as the call, and the driver has yet to get its address.
        unsafe {
            (*self.spare).event = 0;
            let variable = &raw mut (*self.spare).event;
            self.set_at(param, variable as u64);
        }
    }

    /// Undoes [`Call::divert_event`], and gives the event, which `output` gets too unless it is null.
    ///
    /// # Safety
    /// `output` must be the argument that was diverted.
    pub(crate) unsafe fn take_event(&mut self, param: usize, output: u64) -> u64 {
        // SAFETY: the driver is done with the variable, and the call's maker vouches for the output.
        unsafe {
            let event = (&raw mut (*self.spare).event).replace(0);
            self.set_at(param, output);
            self.has_outputs |= event != 0;
            if event != 0 && output != 0 {
                (output as *mut usize).write_unaligned(event);
            }
            event as u64
        }
    }

    /// The status that `clGetEventInfo` has given.
    #[inline]
    pub fn polled_status(&self) -> Option<i32> {
        let polls = self.id() == id::clGetEventInfo
            && self.get(arg::param_name) == CL_EVENT_COMMAND_EXECUTION_STATUS;
        if !polls || !self.succeeded() {
            return None;
        }
        Some(self.field(arg::param_value, 0, 4)? as i32)
    }

    /// The row pitch and the slice pitch that a map of an image has given.
    pub fn mapped_pitches(&self) -> Option<[u64; 2]> {
        let row = self.items(arg::image_row_pitch).next()?;
        Some([row, self.items(arg::image_slice_pitch).next().unwrap_or(0)])
    }

    /// Gives the call this status, and null if its function returns a handle or a pointer.
    pub fn answer(&mut self, outcome: Result<(), i32>) {
        // SAFETY: null is no handle.
        unsafe { self.answer_with(outcome.map(|()| 0)) };
    }

    /// Gives the call this handle or pointer, or this error.
    ///
    /// # Safety
    /// It must be what the function could have returned.
    pub unsafe fn answer_with(&mut self, outcome: Result<u64, i32>) {
        let status = outcome.err().unwrap_or(CL_SUCCESS);
        self.returned = match self.function.returns {
            Returns::Status => status.into_word(),
            _ => outcome.unwrap_or(0),
        };
        self.is_answered = true;
        if let Some(errcode) = self.function.errcode {
            // SAFETY: it is the maker's own output, or the call's spare one.
            unsafe { (self.args[errcode] as *mut i32).write_unaligned(status) };
        }
    }

    /// Writes as many of `values` to an output as that has room for.
    ///
    /// # Safety
    /// Handles among them must be what the function could have given.
    pub unsafe fn fill_output(&mut self, name: Arg<u64>, values: &[u64]) {
        let Some(param) = name.position_in(self.function) else { return };
        assert!(!self.function.params[param].shape.is_input());
        self.has_outputs |= self.function.params[param].shape.kind().is_some();
        let (width, room) = self.array_at(param);
        for (index, &value) in values.iter().take(room as usize).enumerate() {
            let place = self.args[param] as usize + index * width;
            // SAFETY: the call's maker vouches for the output's room.
            unsafe {
                match width {
                    4 => (place as *mut u32).write_unaligned(value as u32),
                    _ => (place as *mut u64).write_unaligned(value),
                }
            }
        }
    }

    /// Whether this is a `clGet*Info` call for `name`.
    #[inline]
    pub fn asks_for(&self, name: u32) -> bool {
        self.get(arg::param_name) == name
    }

    /// Gives a `clGet*Info` call this answer.
    pub fn answer_query(&mut self, answer: &[u8]) {
        assert!(self.function.has(arg::param_value_size_ret));
        let room = self.get(arg::param_value_size) as usize;
        let value = self.get(arg::param_value) as *mut u8;
        let size = self.get(arg::param_value_size_ret) as *mut usize;
        // SAFETY: the call's maker vouches for the outputs.
        let status = unsafe { answer_query(answer, room, value, size) };
        self.answer(if status == CL_SUCCESS { Ok(()) } else { Err(status) });
    }

    /// Changes the answer, if the call has succeeded and is a query for `name`.
    pub fn amend_answer<T: Plain>(&mut self, name: u32, change: impl FnOnce(T) -> T) {
        let value = self.get(arg::param_value) as *mut T;
        let has_room = self.function.has(arg::param_value_size_ret)
            && !value.is_null()
            && self.get(arg::param_value_size) >= size_of::<T>() as u64;
        if self.asks_for(name) && self.succeeded() && has_room {
            // SAFETY: the call's maker vouches for the output's room, and any bytes are a `T`.
            unsafe { value.write_unaligned(change(value.read_unaligned())) };
        }
    }

    /// The whole answer that the later hooks would give to this query, whatever room it has. It
    /// undoes the running hook's changes.
    pub fn full_answer(&mut self) -> Option<Vec<u8>> {
        let mut size = 0_usize;
        // SAFETY: both rounds have outputs of ours that outlive them.
        let answer = unsafe {
            self.set(arg::param_value_size_ret, output_to(&mut size));
            self.set(arg::param_value_size, 0);
            self.set(arg::param_value, 0);
            self.forward();
            let mut answer = vec![0_u8; size];
            if self.succeeded() && size != 0 {
                self.set(arg::param_value_size, size as u64);
                self.set(arg::param_value, output_to(&mut answer[..]));
                self.forward();
            }
            answer
        };
        self.undo_changes();
        self.succeeded().then_some(answer)
    }
}

/// Answers a `clGet*Info` query as the specification says.
///
/// # Safety
/// `value` must be null or have `room` bytes, and `size` be null or valid.
pub unsafe fn answer_query(answer: &[u8], room: usize, value: *mut u8, size: *mut usize) -> i32 {
    if !value.is_null() && room < answer.len() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the caller vouches for each output that is not null, and the answer fits.
    unsafe {
        if !value.is_null() {
            value.copy_from_nonoverlapping(answer.as_ptr(), answer.len());
        }
        if !size.is_null() {
            size.write_unaligned(answer.len());
        }
    }
    CL_SUCCESS
}
