//! Runs Windows programs under Wine, on the quirk driver behind the stand-in loader.
//!
//! A test process has the prefix to itself, with one X server and one Wine server that end with it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::build::{
    built, compile_with, libraries_of, quirk_sources, repository, run_compiler, source_of, target,
};
use crate::{Job, Sandbox};

const MINGW: &str = "x86_64-w64-mingw32-gcc";
/// MinGW has no OpenCL headers, so the host's come last.
const FLAGS: &str = "-static -idirafter /usr/include";
/// Without the first, Wine silently takes its own `opencl.dll`. Without its debugger, a program that
/// crashes ends at once.
const OVERRIDES: &str = "opencl=n,b;mscoree,mshtml,winedbg.exe,winemenubuilder.exe=";

/// How a program that died of an access violation exits: with the low byte of `0xC0000005`.
pub const WINE_CRASH: i32 = 5;

/// Starts the servers, prints the display, and ends them when its input closes.
const KEEPER: &str = r#"
    C=$WINEPREFIX/drive_c
    Xvfb -displayfd 3 -nolisten tcp -noreset -screen 0 640x480x24 3>"$1/display" & xvfb=$!
    trap 'wineserver -k; wineserver -w; kill $xvfb; wait' EXIT
    until [ -s "$1/display" ]; do kill -0 $xvfb; sleep 0.05; done
    export DISPLAY=:$(cat "$1/display")
    if [ ! -e "$C/wine/opencl.dll" ]; then
        rm -rf "$WINEPREFIX"
        wineboot --init >&2
        wineserver -w
        mkdir "$C/wine"
        mv "$C/windows/system32/opencl.dll" "$C/wine/"
    fi
    cp "$2" "$C/windows/system32/opencl.dll"
    cp "$3" "$C/windows/system32/bcryptprimitives.dll"
    cp "$4" "$C/quirk.dll"
    wineserver -p >&2
    wine regedit /s "$1/drivers.reg" >&2
    # A window keeps the desktop, which takes a second to start, from closing between tests.
    wine notepad >&2 &
    echo "$DISPLAY"
    cat >/dev/null
"#;

const REGISTRY: &str = r#"REGEDIT4

[-HKEY_LOCAL_MACHINE\SOFTWARE\Khronos]

[HKEY_LOCAL_MACHINE\SOFTWARE\Khronos\OpenCL\Vendors]
"C:\\quirk.dll"=dword:00000000
"#;

fn folder() -> PathBuf {
    target().with_file_name("wine")
}

/// The prefix's `C:\`.
pub fn drive_c() -> PathBuf {
    folder().join("prefix/drive_c")
}

/// A path as Windows programs name it.
pub fn windows_path(path: impl AsRef<Path>) -> String {
    format!("Z:{}", path.as_ref().display()).replace('/', "\\")
}

/// Builds `NAME` for Windows. The flags follow the sources.
pub fn compile_for_windows(name: &str, sources: &[PathBuf], flags: &str) -> String {
    let flags = format!("{FLAGS} {flags} -lpthread");
    compile_with(MINGW, &format!("mingw/{name}"), sources, &flags)
}

fn stand_in(name: &str, source: &str) -> String {
    compile_for_windows(name, &[repository().join("tests/loader").join(source)], "-shared")
}

/// Each of its files includes all of Direct3D, so a precompiled header saves most of the time.
fn windows_quirk_driver() -> String {
    let sources = quirk_sources("windows");
    built("mingw/quirk.dll", &sources, |output| {
        let folder = tempfile::tempdir().unwrap();
        let (header, compiled) = ([repository().join("tests/quirk/quirk.h")], folder.path());
        run_compiler(MINGW, "quirk.h.gch", &header, FLAGS, &compiled.join("quirk.h.gch"));
        let flags = format!("{FLAGS} -shared -include {}/quirk.h -lpthread", compiled.display());
        run_compiler(MINGW, "quirk.dll", &sources, &flags, output);
    })
}

/// The stand-in for the Khronos loader.
pub fn windows_loader() -> String {
    stand_in("OpenCL.dll", "loader.c")
}

/// The Windows executable of `tests/programs/NAME.c`.
pub fn windows_program(name: &str) -> String {
    let flags = format!("{} {}", libraries_of(name), windows_loader());
    compile_for_windows(&format!("{name}.exe"), &[source_of(name)], &flags)
}

/// The cross-built command: `CLTAP_EXE`, or else the release build.
pub fn cltap_exe() -> PathBuf {
    let release = || target().with_file_name("x86_64-pc-windows-gnu").join("release/cltap.exe");
    let path = std::env::var_os("CLTAP_EXE").map_or_else(release, |path| repository().join(path));
    assert!(path.is_file(), "{} is missing; scripts/test builds it", path.display());
    path
}

struct Servers {
    variables: Vec<(&'static str, String)>,
    _keeper: Child,
}

static SERVERS: LazyLock<Servers> = LazyLock::new(|| {
    let libraries =
        [windows_loader(), stand_in("bcryptprimitives.dll", "random.c"), windows_quirk_driver()];
    let folder = folder();
    fs::create_dir_all(&folder).unwrap();
    // The keeper writes its messages here, and so holds the lock until the servers are gone.
    let log = File::options().append(true).create(true).open(folder.join("log")).unwrap();
    log.lock().unwrap();
    log.set_len(0).unwrap();
    fs::write(folder.join("display"), "").unwrap();
    fs::write(folder.join("drivers.reg"), REGISTRY).unwrap();
    let mut variables = vec![
        ("WINEPREFIX", folder.join("prefix").display().to_string()),
        ("WINEDLLOVERRIDES", OVERRIDES.into()),
        ("WINEDEBUG", "-all".into()),
        // No worker threads for Direct3D: an exit that kills two can end in SIGQUIT (docs/windows.md).
        ("WINE_D3D_CONFIG", "csmt=0".into()),
        ("LIBGL_ALWAYS_SOFTWARE", "1".into()),
        ("LC_ALL", "C.UTF-8".into()),
    ];
    let mut keeper = Command::new("sh");
    keeper.args(["-ec", KEEPER, "keeper"]).arg(&folder).args(libraries).envs(variables.clone());
    // In a group of its own, it outlives a Ctrl-C and can clean up.
    keeper.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log);
    let (mut keeper, mut display) = (keeper.spawn().unwrap(), String::new());
    BufReader::new(keeper.stdout.take().unwrap()).read_line(&mut display).unwrap();
    let log = || fs::read_to_string(folder.join("log")).unwrap();
    assert!(display.starts_with(':'), "Wine or Xvfb did not start: {}", log());
    variables.push(("DISPLAY", display.trim().into()));
    Servers { variables, _keeper: keeper }
});

static REGISTRY_USERS: RwLock<()> = RwLock::new(());

/// A sandbox's claim on the prefix's registry.
pub(crate) enum Claim {
    Shared { _guard: RwLockReadGuard<'static, ()> },
    Alone { _guard: RwLockWriteGuard<'static, ()> },
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Claim::Alone { .. } = self {
            let restore = Job(Command::new("wine")).envs(SERVERS.variables.clone());
            restore.args(["regedit", "/s"]).args([folder().join("drivers.reg")]).run();
        }
    }
}

impl Sandbox {
    /// Under Wine, on the quirk driver with this comma list of bugs. A test has one at a time.
    pub fn wine(bugs: &str) -> Sandbox {
        let _guard = REGISTRY_USERS.read().unwrap_or_else(PoisonError::into_inner);
        Sandbox::claiming(Claim::Shared { _guard }, bugs)
    }

    /// The same, for a test that changes `HKLM\SOFTWARE\Khronos`, which is put back afterwards.
    pub fn wine_alone(bugs: &str) -> Sandbox {
        let _guard = REGISTRY_USERS.write().unwrap_or_else(PoisonError::into_inner);
        Sandbox::claiming(Claim::Alone { _guard }, bugs)
    }

    fn claiming(claim: Claim, bugs: &str) -> Sandbox {
        let mut sandbox = Sandbox::pocl().env("QUIRK", bugs);
        sandbox.claim = Some(claim);
        SERVERS.variables.iter().fold(sandbox, |sandbox, (name, value)| sandbox.env(name, value))
    }

    /// A Windows program, by its Linux path or its Windows name.
    pub fn windows(&self, program: impl AsRef<Path>) -> Job {
        assert!(self.claim.is_some(), "this is no sandbox for Wine");
        self.command("wine").args([program.as_ref()])
    }

    /// `cltap.exe` with these blank-separated words.
    pub fn cltap_exe(&self, words: &str) -> Job {
        self.windows(cltap_exe()).args(words.split_whitespace())
    }
}
