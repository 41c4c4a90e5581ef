//! What differs by operating system.

/// How an exported C program is built and run. Windows shells expand no wildcards.
pub const BUILD_AND_RUN: [&str; 2] = match cfg!(windows) {
    true => ["gcc main.c support.c -lOpenCL -lpthread", r".\a.exe"],
    false => ["cc *.c -lOpenCL -lpthread", "./a.out"],
};

/// A child must not outlive a parent that was killed, nor leave a core for each crash.
#[cfg(unix)]
pub fn prepare_child() {
    // SAFETY: these only change the process's own settings.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
}

/// A child's crash must not wait for someone to close a dialog.
#[cfg(windows)]
pub fn prepare_child() {
    use windows_sys::Win32::System::Diagnostics::Debug::*;
    // SAFETY: it only changes the process's own settings.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
}

/// Has a child that [`prepare_child`] cannot tie to this process end with it.
#[cfg(unix)]
pub fn adopt(_: &std::process::Child) {}

#[cfg(windows)]
pub fn adopt(child: &std::process::Child) {
    static JOB: std::sync::LazyLock<Option<Job>> = std::sync::LazyLock::new(|| Job::new().ok());
    JOB.iter().for_each(|job| job.add(child));
}

/// Processes that end, with all that they have started, when this is dropped or its owner ends.
#[cfg(windows)]
pub struct Job(std::os::windows::io::OwnedHandle);

#[cfg(windows)]
impl Job {
    pub fn new() -> std::io::Result<Job> {
        use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};

        use windows_sys::Win32::System::JobObjects::*;
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: nothing else owns the new handle, and the pointer is to a local.
        unsafe {
            let job =
                HandleOrNull::from_raw_handle(CreateJobObjectW(std::ptr::null(), std::ptr::null()));
            let job = OwnedHandle::try_from(job).map_err(|_| std::io::Error::last_os_error())?;
            let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
            SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size);
            Ok(Job(job))
        }
    }

    pub fn add(&self, child: &std::process::Child) {
        use std::os::windows::io::AsRawHandle;

        use windows_sys::Win32::System::JobObjects::AssignProcessToJobObject;
        // SAFETY: both handles are open.
        unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) };
    }
}
