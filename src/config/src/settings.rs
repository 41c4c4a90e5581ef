//! The settings and their sources.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use cltap_hazards::Suppression;
use cltap_trace::sanitized::Checks;

use crate::workaround::Table;
use crate::{Description, FilePath, Section, confine, file, known, launcher};

/// What a flag, a variable and the file can all set. Flags have these names, and so do the keys in
/// the file, where `_` may stand for `-`.
pub const KEYS: &[&str] = &[
    "output",
    "record",
    "capture",
    "verify",
    "profile",
    "stacks",
    "fix",
    "max-size",
    "stall",
    "on-stall",
    "trap",
    "sanitize",
    "clang",
    "notes",
    "python-lines",
];

/// Below this, not even a trace's header fits.
const MIN_SIZE: u64 = 64 << 10;
/// The default limit with `--capture`.
const CAPTURE_MAX_SIZE: u64 = 32 << 30;

#[derive(Debug, thiserror::Error)]
#[error("{source_name}: {cause}")]
pub struct Error {
    /// The file, variable or flag.
    pub(crate) source_name: String,
    pub(crate) cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnStall {
    Report,
    Kill,
}

/// Where to stop in the debugger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrapAt {
    Call(u64),
    FirstFailure,
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// The trace's path, before `%` expansion.
    pub output: Option<PathBuf>,
    /// Off, only workarounds run.
    pub record: bool,
    pub capture: bool,
    pub verify: bool,
    pub profile: bool,
    pub stacks: bool,
    /// Under CPython, a call's place is a line of Python.
    pub python_lines: bool,
    pub sanitize: Option<Checks>,
    /// A path, or a name to look for on the path.
    pub clang: Option<PathBuf>,
    pub fixes: Vec<&'static str>,
    /// Those that change code, and that only a file in the working folder asked for.
    pub refused_fixes: Vec<&'static str>,
    /// Of the workarounds' sections, by the workaround's name and then in the file's order.
    pub(crate) tables: Vec<Table>,
    pub max_size: u64,
    pub stall: Duration,
    pub on_stall: OnStall,
    pub trap: Option<TrapAt>,
    pub suppress: Vec<Suppression>,
    /// Reports print every note, not only those that bear on an error or a warning.
    pub notes: bool,
    /// The `cltap.toml` that was read.
    pub file: Option<PathBuf>,
    /// Nobody named that file: it lay in the working folder.
    pub file_was_found: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            output: None,
            record: true,
            capture: false,
            verify: false,
            profile: false,
            stacks: false,
            python_lines: true,
            sanitize: None,
            clang: None,
            fixes: Vec::new(),
            refused_fixes: Vec::new(),
            tables: Vec::new(),
            max_size: 4 << 30,
            stall: Duration::from_secs(10),
            on_stall: OnStall::Report,
            trap: None,
            suppress: Vec::new(),
            notes: false,
            file: None,
            file_was_found: false,
        }
    }
}

/// The variable for one of [`KEYS`].
pub fn variable(key: &str) -> String {
    format!("CLTAP_{}", key.to_uppercase().replace('-', "_"))
}

fn switch(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!("{text:?} is neither true nor false")),
    }
}

/// A switch, or a list of names.
fn checks(text: &str) -> Result<Option<Checks>, String> {
    if let Ok(is_on) = switch(text) {
        return Ok(is_on.then_some(Checks {
            bounds: true,
            races: true,
            uninitialised: true,
            nan: false,
        }));
    }
    let mut checks = Checks::default();
    for name in text.split([',', ' ']).filter(|name| !name.is_empty()) {
        let name = known("check", name, checks.by_name().map(|check| check.0))
            .map_err(|error| error.to_string())?;
        checks.by_name().into_iter().for_each(|check| *check.1 |= check.0 == name);
    }
    if checks.names().is_empty() { Err("it names no check".into()) } else { Ok(Some(checks)) }
}

impl Settings {
    /// Reads the file that `CLTAP_CONFIG` names (none if it is empty), or else `./cltap.toml` if
    /// there is one; then the variables; then `flags`, which pair [`KEYS`] with values.
    pub fn load(flags: &[(&str, OsString)], fixes: &[&Description]) -> Result<Settings, Error> {
        let mut settings = Settings { max_size: 0, ..Settings::default() };
        let nearby = || Some(OsString::from("cltap.toml")).filter(|path| Path::new(path).exists());
        let named = launcher::var("CLTAP_CONFIG");
        if let Some(path) = named.clone().or_else(nearby).filter(|path| !path.is_empty()) {
            file::read(path.as_ref(), fixes, &mut settings)?;
        }
        settings.file_was_found = named.is_none() && settings.file.is_some();
        let (mut found_output, mut found_clang) = (None, None);
        if settings.file_was_found {
            found_output = settings.output.take();
            found_clang = settings.clang.take();
            let changes_code = |name| fixes.iter().any(|fix| fix.name == name && fix.changes_code);
            settings.refused_fixes =
                settings.fixes.extract_if(.., |name| changes_code(*name)).collect();
        }
        for key in KEYS {
            let flag = flags
                .iter()
                .find(|flag| flag.0 == *key)
                .map(|flag| (format!("--{key}"), flag.1.clone()));
            let set = || {
                launcher::var(&variable(key))
                    .filter(|value| !value.is_empty())
                    .map(|value| (variable(key), value))
            };
            if let Some((source_name, value)) = flag.or_else(set) {
                settings.set(key, &value, fixes).map_err(|cause| Error { source_name, cause })?;
            }
        }
        if let Some(output) = found_output.filter(|_| settings.output.is_none()) {
            if !confine::stays_here(&output) {
                let cause = format!(
                    "output: {output:?} may lead out of this folder, which a file that merely lies \
                     here cannot ask for; use -o or CLTAP_OUTPUT, or name the file in CLTAP_CONFIG"
                );
                return Err(Error { source_name: "cltap.toml".into(), cause });
            }
            settings.output = Some(output);
        }
        if found_clang.is_some() && settings.clang.is_none() && settings.sanitize.is_some() {
            let cause = "clang: a file that merely lies here cannot name a program to run; use \
                         --clang or CLTAP_CLANG, or name the file in CLTAP_CONFIG";
            return Err(Error { source_name: "cltap.toml".into(), cause: cause.into() });
        }
        if settings.max_size == 0 {
            settings.max_size =
                if settings.capture { CAPTURE_MAX_SIZE } else { Settings::default().max_size };
        }
        Ok(settings)
    }

    /// What the file at the absolute `path` would set if it held `bytes`. An error has its line.
    pub fn parse(bytes: &[u8], path: &Path, fixes: &[&Description]) -> Result<Settings, String> {
        let mut settings = Settings { file: Some(path.into()), ..Settings::default() };
        file::apply(bytes, fixes, &mut settings)?;
        Ok(settings)
    }

    /// The tables of the section that has this type, in the file's order.
    pub fn section<T: Section>(&self) -> Vec<T> {
        self.tables.iter().filter_map(|table| table.values.downcast_ref()).cloned().collect()
    }

    /// Whether the workaround needs values, and has none.
    pub fn lacks_section(&self, fix: &Description) -> bool {
        let is_required = fix.section.as_ref().is_some_and(|section| section.is_required);
        is_required && self.tables.iter().all(|table| table.fix != fix.name)
    }

    /// Where a path in a section leads: it starts from the folder of `cltap.toml`.
    pub fn resolve(&self, path: &FilePath) -> PathBuf {
        let folder = self.file.as_deref().and_then(Path::parent);
        folder.unwrap_or(Path::new("")).join(&path.0)
    }

    /// Names a file that nobody asked for.
    pub fn found_file(&self) -> Option<String> {
        let file = self.file.as_ref().filter(|_| self.file_was_found)?;
        Some(format!("using the settings in {}", file.display()))
    }

    /// What to tell the user about such a file before a program runs with it.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let fixes = if self.fixes.is_empty() { "none".into() } else { self.fixes.join(", ") };
        let found = self.found_file().map(|file| format!("{file}; workarounds: {fixes}"));
        found.into_iter().chain(self.refusals())
    }

    fn refusals(&self) -> impl Iterator<Item = String> {
        self.refused_fixes.iter().map(|fix| {
            format!(
                "{fix} stays off: it changes the program's code, so ./cltap.toml alone cannot \
                 switch it on; ask for it with --fix or CLTAP_FIX"
            )
        })
    }

    pub(crate) fn set(
        &mut self,
        key: &str,
        value: &OsStr,
        fixes: &[&Description],
    ) -> Result<(), String> {
        let text = value.to_string_lossy();
        let text = text.trim();
        match key {
            "output" => self.output = Some(value.into()),
            "record" => self.record = switch(text)?,
            "capture" => self.capture = switch(text)?,
            "verify" => self.verify = switch(text)?,
            "profile" => self.profile = switch(text)?,
            "stacks" => self.stacks = switch(text)?,
            "notes" => self.notes = switch(text)?,
            "python-lines" => self.python_lines = switch(text)?,
            "sanitize" => self.sanitize = checks(text)?,
            "clang" => self.clang = Some(value.into()),
            "fix" => {
                let names = text.split([',', ' ']).filter(|name| !["", "none"].contains(name));
                let names = names.map(|name| known("fix", name, fixes.iter().map(|fix| fix.name)));
                self.fixes = names.collect::<Result<_, _>>().map_err(|error| error.to_string())?;
                self.refused_fixes.clear();
            }
            "max-size" => {
                let size =
                    text.parse().ok().map(|size: ByteSize| size.0).filter(|&size| size >= MIN_SIZE);
                self.max_size = size.ok_or_else(|| {
                    format!("{text:?} is not a size of 64KiB or more, such as 500M or 2GiB")
                })?;
            }
            "stall" => {
                let time =
                    text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                let time =
                    time.filter(|time| (1..u128::from(u32::MAX)).contains(&time.as_millis()));
                self.stall = time.ok_or_else(|| {
                    format!("{text:?} is not a positive number of seconds, such as 10 or 0.5")
                })?;
            }
            "on-stall" => {
                let choice =
                    known("action", text, ["report", "kill"]).map_err(|error| error.to_string())?;
                self.on_stall = if choice == "kill" { OnStall::Kill } else { OnStall::Report };
            }
            "trap" => {
                self.trap = Some(match text.trim_start_matches('#').parse() {
                    Ok(number @ 1..) => TrapAt::Call(number),
                    _ if text == "failure" => TrapAt::FirstFailure,
                    _ => {
                        return Err(format!("{text:?} is neither a call's number nor \"failure\""));
                    }
                });
            }
            _ => return Err(format!("{key:?} cannot be set")),
        }
        Ok(())
    }
}
