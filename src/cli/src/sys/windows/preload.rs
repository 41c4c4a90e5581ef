//! Windows's nearest thing to `LD_PRELOAD`: a program starts suspended, and its list of imports gets
//! the library at its head, in memory only.
//!
//! The library is called `OpenCL.dll`, and a module that is loaded wins over any search for its
//! name. So it is the loader for the program and its DLLs, whether they link or open one.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use cltap_config::{LOADER_NAME, launcher};
use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar, WideCharToMultiByte};
use windows_sys::Win32::System::Diagnostics::Debug::{ReadProcessMemory, WriteProcessMemory};
use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::Threading::CREATE_SUSPENDED;

windows_link::link!("ntdll.dll" "system" fn NtResumeProcess(process: *mut c_void) -> i32);

/// Positions among a PE file's data directories.
const IMPORTS: usize = 1;
const BOUND_IMPORTS: usize = 11;
const ADDRESS_TABLE: usize = 12;
const MANAGED_CODE: usize = 14;

/// An imported DLL: the offsets of its list of functions, two unused words, its name, its addresses.
type Import = [u32; 5];
const MAX_IMPORTS: usize = 4096;

/// Starts a command, with the library preloaded if its variables ask for that.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    let given = |name: &str| command.get_envs().find(|entry| entry.0 == name)?.1.map(PathBuf::from);
    let [wanted, wide, narrow] =
        [launcher::PRELOAD, launcher::LIBRARY, launcher::LIBRARY_32].map(given);
    if wanted.is_none() {
        return command.spawn();
    }
    let child = command.creation_flags(CREATE_SUSPENDED).spawn()?;
    // Where this does not work the program is untouched, and its loader may still let the library in.
    Image::of(Memory(child.as_raw_handle()))
        .and_then(|image| image.import_first(&if image.is_wide { wide } else { narrow }?));
    // SAFETY: the handle is open.
    unsafe { NtResumeProcess(child.as_raw_handle()) };
    Ok(child)
}

/// Another process's.
struct Memory(*mut c_void);

impl Memory {
    /// `T` is made of integers.
    fn read<T: Default>(&self, address: usize) -> Option<T> {
        let mut value = T::default();
        // SAFETY: it writes only to the value.
        let read = unsafe {
            ReadProcessMemory(self.0, address as _, (&raw mut value).cast(), size_of::<T>(), &mut 0)
        };
        (read != 0).then_some(value)
    }

    fn write<T>(&self, address: usize, values: &[T]) -> Option<()> {
        let address = address as _;
        let size = size_of_val(values);
        let mut was = 0;
        // SAFETY: these change only the other process.
        unsafe {
            VirtualProtectEx(self.0, address, size, PAGE_READWRITE, &mut was);
            let written = WriteProcessMemory(self.0, address, values.as_ptr().cast(), size, &mut 0);
            VirtualProtectEx(self.0, address, size, was, &mut 0);
            (written != 0).then_some(())
        }
    }

    fn regions(&self, from: usize) -> impl Iterator<Item = MEMORY_BASIC_INFORMATION> {
        let at = |address: usize| {
            let mut region = MEMORY_BASIC_INFORMATION::default();
            // SAFETY: the pointer is to a local.
            let size =
                unsafe { VirtualQueryEx(self.0, address as _, &mut region, size_of_val(&region)) };
            (size != 0).then_some(region)
        };
        std::iter::successors(at(from), move |last| {
            at((last.BaseAddress as usize).checked_add(last.RegionSize)?)
        })
    }

    /// Imports are found by offsets from the image, which must be positive.
    fn allocate_above(&self, base: usize, size: usize) -> Option<usize> {
        const GRANULE: usize = 1 << 16;
        let free = self.regions(base).filter(|region| region.State == MEM_FREE);
        let places = free.map(|region| (region.BaseAddress as usize).next_multiple_of(GRANULE));
        let how = MEM_RESERVE | MEM_COMMIT;
        let take = |&place: &usize| {
            // SAFETY: it changes only the other process.
            !unsafe { VirtualAllocEx(self.0, place as _, size, how, PAGE_READWRITE) }.is_null()
        };
        places.take_while(|place| place - base < i32::MAX as usize).find(take)
    }
}

/// The executable of a process that has not begun.
struct Image {
    memory: Memory,
    base: usize,
    /// The address of its PE signature.
    header: usize,
    is_wide: bool,
}

impl Image {
    fn of(memory: Memory) -> Option<Image> {
        const IS_DLL: u16 = 0x2000;
        let is_image = |region: &MEMORY_BASIC_INFORMATION| {
            region.Type == MEM_IMAGE && region.BaseAddress == region.AllocationBase
        };
        let (base, header) = memory.regions(0).filter(is_image).find_map(|region| {
            let base = region.BaseAddress as usize;
            let header = base + memory.read::<u32>(base + 0x3C)? as usize;
            (memory.read::<u16>(header + 22)? & IS_DLL == 0).then_some((base, header))
        })?;
        Some(Image { is_wide: memory.read::<u16>(header + 24)? == 0x20B, memory, base, header })
    }

    /// The offset and size of the section that holds `offset`.
    fn section_with(&self, offset: u32) -> Option<[u32; 2]> {
        let first = self.header + 24 + usize::from(self.memory.read::<u16>(self.header + 20)?);
        (0..usize::from(self.memory.read::<u16>(self.header + 6)?)).find_map(|index| {
            let [size, start] = self.memory.read::<[u32; 2]>(first + 40 * index + 8)?;
            (offset.checked_sub(start)? < size).then_some([start, size])
        })
    }

    fn imports(&self, offset: u32) -> Option<Vec<Import>> {
        let each = (0..MAX_IMPORTS).map(|index| {
            self.memory.read::<Import>(self.base + offset as usize + index * size_of::<Import>())
        });
        each.take_while(|import| offset != 0 && import.is_none_or(|import| import[3] != 0))
            .collect()
    }

    fn import_first(&self, library: &Path) -> Option<()> {
        let place_of_directories = self.header + 24 + if self.is_wide { 112 } else { 96 };
        let mut directories: [[u32; 2]; 16] = self.memory.read(place_of_directories)?;
        // The system ignores the imports of .NET programs.
        (directories[MANAGED_CODE][0] == 0).then_some(())?;
        let name = in_the_systems_code_page(library)?;
        let theirs = self.imports(directories[IMPORTS][0])?;

        // Any function will do, so it is the first. The list of functions is followed by its copy
        // for the addresses, then by the imports, then by the name.
        let function: [u32; 4] =
            if self.is_wide { [1, 1 << 31, 0, 0] } else { [1 << 31 | 1, 0, 0, 0] };
        let lists = 2 * size_of_val(&function);
        let size = (theirs.len() + 2) * size_of::<Import>();
        let place = self.memory.allocate_above(self.base, lists + size + name.len())?;
        let offset = |within: usize| (place - self.base + within) as u32;
        let ours = [offset(0), 0, 0, offset(lists + size), offset(lists / 2)];
        // Imports are loaded side by side, so the program's own might miss that the library is there.
        let redirect = |mut import: Import| {
            let found =
                self.memory.read::<[u8; LOADER_NAME.len() + 1]>(self.base + import[3] as usize);
            if found.is_some_and(|found| {
                found.eq_ignore_ascii_case(format!("{LOADER_NAME}\0").as_bytes())
            }) {
                import[3] = ours[3];
            }
            import
        };
        let imports: Vec<Import> =
            [ours].into_iter().chain(theirs.into_iter().map(redirect)).collect();
        self.memory.write(place, &[function; 2])?;
        self.memory.write(place + lists, &imports)?;
        self.memory.write(place + lists + size, &name)?;

        // Without this directory, the system unprotects the section that it finds the imports in.
        if directories[ADDRESS_TABLE][0] == 0 {
            directories[ADDRESS_TABLE] =
                self.section_with(directories[IMPORTS][0]).unwrap_or_default();
        }
        directories[IMPORTS] = [offset(lists), size as u32];
        directories[BOUND_IMPORTS] = [0, 0];
        self.memory.write(place_of_directories, &directories[..=ADDRESS_TABLE])
    }
}

/// Terminated. `None` if the code page lacks one of its letters.
pub fn in_the_systems_code_page(path: &Path) -> Option<Vec<u8>> {
    let name = super::wide(path);
    let mut bytes = vec![0; 4 * name.len()];
    let mut back = vec![0; name.len()];
    // SAFETY: the name is terminated, and each output has the room that is given.
    unsafe {
        let room = bytes.len() as i32;
        let unused = std::ptr::null_mut();
        let length = WideCharToMultiByte(
            CP_ACP,
            0,
            name.as_ptr(),
            -1,
            bytes.as_mut_ptr(),
            room,
            std::ptr::null(),
            unused,
        );
        bytes.truncate(length as usize);
        MultiByteToWideChar(
            CP_ACP,
            0,
            bytes.as_ptr(),
            length,
            back.as_mut_ptr(),
            back.len() as i32,
        );
    }
    (back == name).then_some(bytes)
}
