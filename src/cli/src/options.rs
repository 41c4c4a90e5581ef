//! Options that several subcommands share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use cltap_config::Settings;

/// The options that concern the library. Each is also a `CLTAP_*` variable and a key in
/// `cltap.toml`, and `cltap_config` parses all three alike.
#[derive(clap::Args, Clone, Default)]
pub struct LibraryOptions {
    /// Where the trace goes; %p (process id), %h (host) and %q{VAR} expand [default: PROGRAM.cltap]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<OsString>,
    /// Keep the data that replay needs
    #[arg(long)]
    pub capture: bool,
    /// Probe actively: read uploads back, guard buffers' ends, take exact fingerprints
    #[arg(long)]
    pub verify: bool,
    #[command(flatten)]
    pub kernels: SanitizeOptions,
    /// Time every command on its device
    #[arg(long)]
    pub profile: bool,
    /// Record each call's whole stack
    #[arg(long)]
    pub stacks: bool,
    /// Stop in the debugger at the call with this number, or at the first that fails
    #[arg(long, value_name = "NUMBER|failure")]
    pub trap: Option<OsString>,
    /// Apply workarounds; `cltap explain` lists them
    #[arg(long, value_name = "NAME,...")]
    pub fix: Vec<String>,
    /// Write no trace; only apply workarounds
    #[arg(long, conflicts_with = "sanitize")]
    pub no_record: bool,
    /// Report a wait or another call that makes no progress for this long [default: 10]
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    pub stall: Option<OsString>,
    /// What to do with a stalled program; `kill` exits with 124 [default: report]
    #[arg(long, value_name = "report|kill")]
    pub on_stall: Option<OsString>,
    /// The most that a trace may grow to, such as 500M [default: 4GiB; 32GiB with --capture]
    #[arg(long, value_name = "SIZE")]
    pub max_size: Option<OsString>,
    /// Print every note, not only those that bear on an error or a warning
    #[arg(long)]
    pub notes: bool,
}

#[derive(clap::Args, Clone, Default)]
pub struct SanitizeOptions {
    /// Check inside kernels: any of bounds, races, uninitialised and nan [default: all but nan]
    #[arg(long, value_name = "CHECK,...", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    pub sanitize: Option<OsString>,
    /// The clang that --sanitize reads kernels with [default: the one on the path]
    #[arg(long, value_name = "PROGRAM")]
    pub clang: Option<OsString>,
}

impl LibraryOptions {
    /// Those that were given, by their keys.
    pub fn given(&self) -> Vec<(&'static str, OsString)> {
        let switch = |on: bool, value: &str| on.then(|| value.into());
        let all = [
            ("output", self.output.clone()),
            ("capture", switch(self.capture, "1")),
            ("verify", switch(self.verify, "1")),
            ("sanitize", self.kernels.sanitize.clone()),
            ("clang", self.kernels.clang.clone()),
            ("profile", switch(self.profile, "1")),
            ("stacks", switch(self.stacks, "1")),
            ("trap", self.trap.clone()),
            ("fix", switch(!self.fix.is_empty(), &self.fix.join(","))),
            ("record", switch(self.no_record, "0")),
            ("stall", self.stall.clone()),
            ("on-stall", self.on_stall.clone()),
            ("max-size", self.max_size.clone()),
            ("notes", switch(self.notes, "1")),
        ];
        all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    /// The settings that result, and the variables that give the library the same wherever its
    /// program runs.
    pub fn resolve(&self) -> anyhow::Result<(Settings, Vec<(String, OsString)>)> {
        let mut given = self.given();
        let settings = cltap_fixes::load_settings(&given)?;
        settings.notices().for_each(crate::say);
        // Once the file is named to the library, its list would count as asked for.
        if !settings.refused_fixes.is_empty() {
            given.push(("fix", fix_list(&settings.fixes).into()));
        }
        if settings.sanitize.is_some() {
            anyhow::ensure!(
                settings.record,
                "--sanitize cannot report while recording is off (--no-record, CLTAP_RECORD or `record` in cltap.toml)"
            );
            given.retain(|given| given.0 != "clang");
            given.push(("clang", working_clang(&settings)?.into()));
        }
        let mut variables: Vec<_> =
            given.into_iter().map(|(key, value)| (cltap_config::variable(key), value)).collect();
        variables.extend(settings.file.clone().map(|file| ("CLTAP_CONFIG".into(), file.into())));
        Ok((settings, variables))
    }
}

/// A clang that is too old, or is none, would leave every kernel unchecked.
fn working_clang(settings: &Settings) -> anyhow::Result<PathBuf> {
    let path = settings.find_clang().map_err(anyhow::Error::msg)?;
    let mut trial = Command::new(&path);
    trial.args(["-x", "cl", "-cl-no-stdinc", "-dM", "-E", "-"]).stdin(Stdio::null());
    let cause = match trial.output() {
        Ok(output) if memchr::memmem::find(&output.stdout, b"__OPENCL_C_VERSION__").is_some() => {
            return Ok(path);
        }
        Ok(_) => format!("{} does not read OpenCL C", path.display()),
        Err(error) => format!("{} does not run: {error}", path.display()),
    };
    anyhow::bail!(cltap_config::lacks_clang(&cause))
}

/// As `--fix` and `CLTAP_FIX` take it.
pub fn fix_list(fixes: &[&str]) -> String {
    if fixes.is_empty() { "none".into() } else { fixes.join(",") }
}
