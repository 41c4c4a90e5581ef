//! A traced command, as its user would type it again.

use cltap_trace::note::Process;

/// For the shells of the system that it ran on, which need not be this one.
pub fn command_of(process: &Process) -> String {
    let words = process.command.iter().map(String::as_str);
    if process.executable.contains('\\') && !process.executable.starts_with('/') {
        words.map(quote_for_windows).collect::<Vec<_>>().join(" ")
    } else {
        shlex::try_join(words).unwrap_or_default()
    }
}

/// In the way that `cmd` and PowerShell share. A backslash is special only before a quote.
pub fn quote_for_windows(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || r"\/:.,_-=+".contains(c)) {
        return word.into();
    }
    let double_last_backslashes =
        |part: &str| [part, &part[part.trim_end_matches('\\').len()..]].concat();
    format!("\"{}\"", word.split('"').map(double_last_backslashes).collect::<Vec<_>>().join("\"\""))
}

#[test]
fn quotes_for_the_system_that_it_ran_on() {
    let text = |words: &[&str]| {
        let command = words.iter().map(|&word| word.into()).collect();
        command_of(&Process { executable: words[0].into(), command, ..Process::default() })
    };
    assert_eq!(text(&[r"/bin/a\b", "x y"]), r#""/bin/a\\b" 'x y'"#);
    assert_eq!(
        text(&[r"\\host\a.exe", r"C:\My Films\", r#"a"b"#, ""]),
        r#"\\host\a.exe "C:\My Films\\" "a""b" """#
    );
}
