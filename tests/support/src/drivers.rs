//! The real drivers that tests run on.

use crate::{POCL, Sandbox};

#[derive(Clone, Debug, PartialEq)]
pub enum Driver {
    Pocl,
    Rusticl,
    Oclgrind,
    /// Intel's GPU driver with no hardware: it writes its commands to a file and runs none.
    IntelGpu,
    /// Any other driver, by its library.
    Library(String),
}

impl Driver {
    /// The drivers that `scripts/test` installs.
    pub const INSTALLED: [Driver; 4] =
        [Driver::Pocl, Driver::Rusticl, Driver::Oclgrind, Driver::IntelGpu];

    /// `pocl`, `rusticl`, `oclgrind`, `intel-gpu`, or else a library.
    pub fn named(name: &str) -> Driver {
        let installed = Driver::INSTALLED.into_iter().find(|driver| driver.name() == name);
        installed.unwrap_or_else(|| Driver::Library(name.into()))
    }

    pub fn name(&self) -> &str {
        match self {
            Driver::Pocl => "pocl",
            Driver::Rusticl => "rusticl",
            Driver::Oclgrind => "oclgrind",
            Driver::IntelGpu => "intel-gpu",
            Driver::Library(library) => library,
        }
    }

    /// Whether data that comes back from it means anything.
    pub fn runs_commands(&self) -> bool {
        *self != Driver::IntelGpu
    }

    /// A sandbox with this driver alone.
    pub fn sandbox(&self) -> Sandbox {
        match self {
            Driver::Pocl => Sandbox::with_drivers(&[POCL]),
            Driver::Rusticl => {
                Sandbox::with_drivers(&["libRusticlOpenCL.so.1"]).env("RUSTICL_ENABLE", "llvmpipe")
            }
            Driver::Oclgrind => Sandbox::with_drivers(&["/usr/lib/oclgrind/liboclgrind-rt-icd.so"]),
            Driver::IntelGpu => {
                Sandbox::with_drivers(&["/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so"])
                    .env("NEOReadDebugKeys", 1)
                    .env("SetCommandStreamReceiver", 1)
                    .env("ProductFamilyOverride", "tgllp")
            }
            Driver::Library(library) => Sandbox::with_drivers(&[library]),
        }
    }
}
