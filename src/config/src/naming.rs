//! Names of trace files.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Expands `%p` (the process id), `%h` (the host), `%q{VAR}` and `%%`. Other text stays as it is.
pub fn expand(template: &Path, pid: u32) -> Result<PathBuf, String> {
    // SAFETY: every piece is cut from the template at an ASCII character.
    let piece = |bytes| unsafe { OsStr::from_encoded_bytes_unchecked(bytes) };
    let (mut path, mut rest) = (OsString::new(), template.as_os_str().as_encoded_bytes());
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        path.push(piece(&rest[..percent]));
        let (value, after) = match &rest[percent + 1..] {
            [b'p', after @ ..] => (pid.to_string().into(), after),
            [b'h', after @ ..] => (gethostname::gethostname(), after),
            [b'q', b'{', after @ ..] => {
                let close = after
                    .iter()
                    .position(|&byte| byte == b'}')
                    .ok_or("%q{ has no closing brace")?;
                let name = piece(&after[..close]);
                let value = env::var_os(name)
                    .ok_or_else(|| format!("%q{{{0}}}: {0} is not set", name.display()))?;
                (value, &after[close + 1..])
            }
            [b'%', after @ ..] | after => ("%".into(), after),
        };
        path.push(value);
        rest = after;
    }
    path.push(piece(rest));
    Ok(path.into())
}

/// A path that expands to itself.
pub fn escape(path: &Path) -> PathBuf {
    let pieces: Vec<_> = path.as_os_str().as_encoded_bytes().split(|&byte| byte == b'%').collect();
    // SAFETY: only ASCII has been added, beside ASCII.
    unsafe { OsString::from_encoded_bytes_unchecked(pieces.join(&b"%%"[..])) }.into()
}

/// `trace.cltap` with `.TAG` before its extension.
pub fn beside(path: &Path, tag: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{tag}"));
    path.extension().into_iter().for_each(|extension| name.extend([OsStr::new("."), extension]));
    path.with_file_name(name)
}

/// The free ones of `PROGRAM.cltap`, `PROGRAM-2.cltap` and so on, in the current folder.
pub fn default_trace_paths(program: &Path) -> impl Iterator<Item = PathBuf> {
    let candidate = |attempt: u64| {
        let mut name = program.file_name().unwrap_or(OsStr::new("trace")).to_owned();
        name.push(if attempt == 1 { ".cltap".into() } else { format!("-{attempt}.cltap") });
        PathBuf::from(name)
    };
    (1..).map(candidate).filter(|path| path.symlink_metadata().is_err())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_what_it_knows_and_keeps_the_rest() {
        let expanded = |template| expand(Path::new(template), 7);
        assert_eq!(
            expanded("é.%p.%q{CARGO_PKG_NAME}.%%p.50%x%"),
            Ok("é.7.cltap-config.%p.50%x%".into())
        );
        assert_eq!(
            expanded("%q{NO_SUCH_RANK}"),
            Err("%q{NO_SUCH_RANK}: NO_SUCH_RANK is not set".into())
        );
        assert_eq!(beside(Path::new("a/b.c.cltap"), "7"), Path::new("a/b.c.7.cltap"));
    }
}
