//! The hook that puts a twin in a kernel's place. If the driver refuses that, the kernel itself runs.

use cltap_api::cl::CL_KERNEL_FUNCTION_NAME;
use cltap_api::{Function, Role, arg, id};
use cltap_core::call::{Call, Hook, WaitList, address_of};
use cltap_core::state::{EventRequest, objects};
use cltap_trace::sanitized::{Gap, Sanitized};

use super::arguments::Arguments;
use super::launch::Launch;
use super::{Sanitizer, note, unset};

pub struct Launches(pub &'static Sanitizer);

/// A launch that is on its way to the driver.
pub struct Replaced {
    launch: Launch,
    request: EventRequest,
    /// The program's wait list, and the fills of shadows.
    _wait_list: Vec<usize>,
    _shape: [Option<Vec<usize>>; 3],
}

impl Hook for Launches {
    type Kept = Option<Result<Box<Replaced>, Gap>>;

    fn wants(&self, function: &Function) -> bool {
        function.role == Role::Launch
    }

    fn before(&self, call: &mut Call<'_>) -> Self::Kept {
        Some(self.replace(call))
    }

    fn after(&self, call: &mut Call<'_>, kept: Self::Kept) {
        let why = match kept {
            None => return,
            Some(Err(why)) => why,
            Some(Ok(replaced)) => {
                let Replaced { launch, request, _wait_list, _shape } = *replaced;
                if let Some((event, queue)) = request.take(call).zip(call.queue()) {
                    return launch.follow(event, queue);
                }
                let why = Gap::LaunchRefused(call.status());
                call.undo_changes();
                if !call.succeeded() {
                    call.forward();
                }
                why
            }
        };
        if let Some(kernel) = call.object(arg::kernel).filter(|_| call.succeeded()) {
            for named in Arguments::of(kernel.handle()).named() {
                unset::set_all(named.handle, call.get(arg::command_queue));
            }
            let kernel = kernel.info(CL_KERNEL_FUNCTION_NAME).text().unwrap_or_default();
            note(Sanitized::Unchecked { kernel, why });
        }
    }
}

impl Launches {
    fn replace(&self, call: &mut Call<'_>) -> Result<Box<Replaced>, Gap> {
        if !call.function().enqueues {
            return Err(Gap::CommandBuffer);
        } else if ![id::clEnqueueNDRangeKernel, id::clEnqueueTask].contains(&call.id()) {
            return Err(Gap::UnknownFunction(call.function().name.clone()));
        }
        // A dead handle is for the driver to meet, in the program's own call.
        let live = |name| {
            call.object(name).filter(|one| {
                objects::get(one.handle())
                    .is_some_and(|known| known.kind == one.kind() && !known.is_dead())
            })
        };
        let (kernel, queue) =
            live(arg::kernel).zip(live(arg::command_queue)).ok_or(Gap::UnknownArgument)?;
        let mut wait_list = call.valid_wait_list().ok_or(Gap::UnknownArgument)?;
        let launch = Launch::prepare(self.0, call, kernel, queue)?;
        wait_list.extend(launch.fills.iter().map(|fill| fill.handle() as usize));
        let shape = launch.swapped_shape();
        let names = [arg::global_work_offset, arg::global_work_size, arg::local_work_size];
        // SAFETY: the twin, the lists and the added events are kept until the hook is done.
        unsafe {
            call.set(arg::kernel, launch.twin_handle());
            for (name, numbers) in names.into_iter().zip(&shape) {
                if let Some(numbers) = numbers {
                    call.set(name, address_of(&numbers[..]));
                }
            }
            call.set_wait_list(WaitList::of(&wait_list));
        }
        Ok(Box::new(Replaced {
            launch,
            request: EventRequest::new(call),
            _wait_list: wait_list,
            _shape: shape,
        }))
    }
}
