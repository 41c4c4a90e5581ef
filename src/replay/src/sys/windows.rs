//! Windows.

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::process::Child;
use std::ptr::null;
use std::sync::LazyLock;

use windows_sys::Win32::System::Diagnostics::Debug::*;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Memory::{MEM_FREE, MEMORY_BASIC_INFORMATION, VirtualQuery};

/// How an exported C program is built and run. Windows shells expand no wildcards.
pub const BUILD_AND_RUN: [&str; 2] = ["gcc main.c support.c -lOpenCL -lpthread", r".\a.exe"];

/// A child's crash must not wait for someone to close a dialog.
pub fn prepare_child() {
    // SAFETY: it only changes the process's own settings.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
}

/// A child must not outlive a parent that was killed.
pub fn adopt(child: &Child) {
    static JOB: LazyLock<Option<Job>> = LazyLock::new(|| Job::new().ok());
    for job in JOB.iter() {
        job.add(child);
    }
}

/// Has a crash noted before it ends the process.
pub(crate) fn watch_for_crashes() {
    unsafe extern "system" fn filter(exception: *const EXCEPTION_POINTERS) -> i32 {
        // SAFETY: the system gives a valid record.
        let record = unsafe { &*(*exception).ExceptionRecord };
        // An access violation's second parameter is the address, or all ones if it is not known.
        let has_address = record.NumberParameters >= 2;
        crate::run::note_crash(
            has_address.then_some(record.ExceptionInformation[1]).filter(|&at| at != usize::MAX),
        );
        EXCEPTION_CONTINUE_SEARCH
    }
    // SAFETY: the filter only writes to the replay's own memory.
    unsafe { SetUnhandledExceptionFilter(Some(filter)) };
}

/// No exception filter is removed while it runs.
pub(crate) fn keep_lasting_handlers() {}

/// Windows gives such a process an exit code like any other.
pub(crate) fn was_ended_from_outside(_: cltap_trace::Ending) -> bool {
    false
}

/// Whether the address is in use in this process, even if only a device can reach it.
pub(crate) fn is_mapped(address: usize) -> bool {
    let mut about = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: the pointer is to a local.
    let written = unsafe { VirtualQuery(address as _, &mut about, size_of_val(&about)) };
    written != 0 && about.State != MEM_FREE
}

/// Windows has no preloading.
pub(crate) fn preloaded_runtime() -> Option<libloading::Library> {
    None
}

/// Processes that end, with all that they have started, when this is dropped or its owner ends.
pub struct Job(OwnedHandle);

impl Job {
    pub fn new() -> io::Result<Job> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: nothing else owns the new handle, and the pointer is to a local.
        unsafe {
            let job = HandleOrNull::from_raw_handle(CreateJobObjectW(null(), null()));
            let job = OwnedHandle::try_from(job).map_err(|_| io::Error::last_os_error())?;
            let class = JobObjectExtendedLimitInformation;
            let size = size_of_val(&limits) as u32;
            SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size);
            Ok(Job(job))
        }
    }

    pub fn add(&self, child: &Child) {
        // SAFETY: both handles are open.
        unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) };
    }
}
