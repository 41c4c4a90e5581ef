//! The PDB files in which MSVC keeps a program's functions and lines.

mod limits;

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use object::{Object, ReadCache};
use pdb_addr2line::pdb::PDB;
use pdb_addr2line::{Context, ContextPdbData, TypeFormatterFlags};

use self::limits::Rationed;
use super::{Frame, local_file};
use crate::program::file_name;
use crate::show::printable;

type Lookup<'a> = Context<'a, 'static>;

self_cell::self_cell!(
    pub struct Pdb {
        owner: ContextPdbData<'static, 'static, Rationed>,
        #[not_covariant]
        dependent: Lookup,
    }
);

impl Pdb {
    /// The one that was linked with this module: where the module says, or beside it.
    pub fn of(module: &Path) -> Option<Pdb> {
        let bytes = ReadCache::new(File::open(module).ok()?);
        let file = object::File::parse(&bytes).ok()?;
        let wanted = file.pdb_info().ok()??;
        let named = String::from_utf8_lossy(wanted.path());
        let open = |path: &Path| {
            let size = local_file(path)?.len();
            let mut pdb = PDB::open(Rationed::new(File::open(path).ok()?, size)).ok()?;
            let identity = pdb.pdb_information().ok()?;
            // Tools that add to a PDB raise only the latter age.
            let age = pdb.debug_information().ok()?.age().unwrap_or(identity.age);
            if (identity.guid.to_bytes_le(), age) != (wanted.guid(), wanted.age()) {
                return None;
            }
            limits::check(&mut pdb)?;
            let flags = TypeFormatterFlags::default() | TypeFormatterFlags::NO_ARGUMENTS;
            let data = ContextPdbData::try_from_pdb(pdb).ok()?;
            Pdb::try_new(data, |data| data.make_context_with_formatter_flags(flags)).ok()
        };
        let beside = [module.with_file_name(file_name(&named)), module.with_extension("pdb")];
        std::iter::once(named.as_ref().into())
            .chain(beside)
            .find_map(|path| despite_damage(|| open(&path)))
    }

    /// The frames at an offset from the module's start, innermost first.
    pub fn look_up(&self, offset: u64) -> Option<Vec<Frame>> {
        let describe = |frame: pdb_addr2line::Frame<'_>| {
            let source = frame.file.as_deref().map(printable).zip(frame.line);
            (frame.function.as_deref().map(printable), source)
        };
        despite_damage(|| {
            self.with_dependent(|_, lookup| {
                let found = lookup.find_frames(offset.try_into().ok()?).ok()??;
                Some(found.frames.into_iter().map(describe).collect())
            })
        })
    }
}

/// The library panics on some damaged files. That gives `None`, and prints nothing.
fn despite_damage<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    thread_local!(static IS_READING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |fault| {
            if !IS_READING.get() {
                report(fault);
            }
        }));
    });
    IS_READING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_READING.set(false);
    outcome.ok().flatten()
}

#[cfg(test)]
mod tests {
    use cltap_test_support::{Sandbox, repository};
    use pdb_addr2line::pdb::{FallibleIterator, IdData};

    use super::*;

    /// In the fixture's call of `clGetDeviceIDs`.
    const CALL: u64 = 0x1055;
    const SOURCE: &str = r"C:\src\player.cpp";

    fn fixture(name: &str) -> Vec<u8> {
        std::fs::read(repository().join("tests/fixtures/pdb").join(name)).unwrap()
    }

    fn frames(module: &[u8], name: &str, pdb: &[u8]) -> Option<Vec<Frame>> {
        let folder = Sandbox::pocl();
        folder.write("player.exe", module);
        folder.write(name, pdb);
        Pdb::of(&folder.path("player.exe"))?.look_up(CALL)
    }

    #[test]
    fn a_pdb_beside_the_module_gives_inlined_frames() {
        let frame = |function: &str, line| (Some(function.into()), Some((SOURCE.into(), line)));
        let expected = vec![frame("video::has_device", 9), frame("Player::open", 17)];
        for name in ["symbols.pdb", "player.pdb"] {
            let found = frames(&fixture("player.exe"), name, &fixture("symbols.pdb"));
            assert_eq!(found.as_ref(), Some(&expected));
        }
    }

    #[test]
    fn another_builds_pdb_gives_nothing() {
        let guid = 4;
        let age = 20;
        for field in [guid, age] {
            let mut module = fixture("player.exe");
            let record = module.windows(4).position(|bytes| bytes == b"RSDS").unwrap();
            module[record + field] ^= 2;
            assert_eq!(frames(&module, "symbols.pdb", &fixture("symbols.pdb")), None);
        }
    }

    #[test]
    fn a_function_that_is_its_own_scope_gives_nothing() {
        let mut pdb = fixture("symbols.pdb");
        let ids = PDB::open(std::io::Cursor::new(pdb.clone())).unwrap().id_information().unwrap();
        let is_it = |id: &pdb_addr2line::pdb::Id<'_>| {
            Ok(matches!(id.parse(), Ok(IdData::Function(it)) if it.scope.is_some()))
        };
        let index = ids.iter().find(is_it).unwrap().unwrap().index();
        // The record has its kind, scope, type and name.
        let is_record =
            |bytes: &[u8]| bytes.starts_with(&[1, 0x16]) && bytes.ends_with(b"has_device");
        let record = pdb.windows(20).position(is_record).unwrap();
        pdb[record + 2..][..4].copy_from_slice(&index.0.to_le_bytes());
        assert_eq!(frames(&fixture("player.exe"), "symbols.pdb", &pdb), None);
    }

    #[test]
    fn a_function_that_ends_before_it_begins_gives_nothing() {
        let mut pdb = fixture("symbols.pdb");
        // S_GPROC32 has its kind, parent, end, 27 more bytes, and its name.
        let is_record =
            |bytes: &[u8]| bytes.starts_with(&[0x10, 0x11]) && bytes.ends_with(b"Player::open");
        let record = pdb.windows(49).position(is_record).unwrap();
        pdb[record + 6..][..4].copy_from_slice(&4_u32.to_le_bytes());
        assert_eq!(frames(&fixture("player.exe"), "symbols.pdb", &pdb), None);
    }

    #[test]
    fn pages_that_repeat_are_not_fetched() {
        const PAGE: usize = 64 << 10;
        let mut file = fixture("symbols.pdb")[..32].to_vec();
        // The page size, a free map, the pages in use, and a directory of 1 GiB that page 1 lists.
        file.extend([PAGE as u32, 1, 3, 1 << 30, 0, 1].map(u32::to_le_bytes).concat());
        file.resize(PAGE, 0);
        file.extend(2_u32.to_le_bytes().repeat(PAGE / 4));
        file.resize(3 * PAGE, 0);
        let folder = Sandbox::pocl();
        folder.write("symbols.pdb", &file);
        let source =
            Rationed::new(File::open(folder.path("symbols.pdb")).unwrap(), 3 * PAGE as u64);
        let error = PDB::open(source).unwrap().pdb_information().unwrap_err();
        assert!(error.to_string().contains("more than the file holds"), "{error}");
    }

    #[test]
    fn damage_is_survived() {
        let module = fixture("player.exe");
        let whole = fixture("symbols.pdb");
        assert_eq!(frames(&module, "symbols.pdb", &whole[..whole.len() / 2]), None);
        // Most of the file is padding.
        let used: Vec<_> = (0..whole.len()).filter(|&at| !matches!(whole[at], 0 | 0xFF)).collect();
        let mut random = fastrand::Rng::with_seed(1);
        let is_lost = |_: &u32| {
            let mut pdb = whole.clone();
            for _ in 0..4 {
                pdb[used[random.usize(..used.len())] + random.usize(..4)] = random.u8(..);
            }
            frames(&module, "symbols.pdb", &pdb).is_none()
        };
        let lost = (0..300).filter(is_lost).count();
        assert!((1..300).contains(&lost), "{lost}");
    }
}
