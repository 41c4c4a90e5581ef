//! A traced command, as its user would type it again.

use cltap_trace::note::Process;

/// Stands for a command that cannot be shown.
pub const SOME_PROGRAM: &str = "PROGRAM ...";

/// For the shells of the system that it ran on, if they can be given it safely.
pub fn command_of(process: &Process) -> Option<String> {
    let words = process.command.iter().map(String::as_str);
    let ran_on_windows = process.executable.contains('\\') && !process.executable.starts_with('/');
    // cmd would run what POSIX quotes hold, while Windows quotes are safe in every shell.
    if ran_on_windows || cfg!(windows) {
        join_for_windows(words)
    } else {
        shlex::try_join(words).ok()
    }
}

/// `None` if a word has no spelling that both cmd and PowerShell pass on unchanged.
pub fn join_for_windows<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<String> {
    Some(words.into_iter().map(quote).collect::<Option<Vec<_>>>()?.join(" "))
}

fn quote(word: &str) -> Option<String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || r"\/:._-+=".contains(letter);
    // PowerShell cuts `-Dname.x` and `-name:x` in two.
    let is_cut = word.starts_with('-') && !word.starts_with("--") && word.contains(['.', ':']);
    // cmd expands `%` and `!` inside quotes, and PowerShell `$` and the backtick. The latter also
    // takes typographic quotes for plain ones.
    let is_active = |letter: char| {
        letter.is_control()
            || matches!(letter, '"' | '%' | '!' | '$' | '`' | '\u{201C}'..='\u{201E}')
    };
    match word {
        // Windows PowerShell drops it.
        "" => None,
        _ if word.chars().all(is_plain) && !is_cut => Some(word.into()),
        // A backslash before the closing quote is doubled for cmd, and not for PowerShell 7.
        _ if word.contains(is_active) || word.ends_with('\\') => None,
        _ => Some(format!("\"{word}\"")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_for_the_system_that_it_ran_on() {
        let text = |words: [&str; 2]| {
            let command = words.map(Into::into).into();
            command_of(&Process { executable: words[0].into(), command, ..Process::default() })
                .unwrap()
        };
        assert_eq!(text([r"\\host\a.exe", r"C:\My Films"]), r#"\\host\a.exe "C:\My Films""#);
        #[cfg(unix)]
        assert_eq!(text([r"/bin/a\b", "x y"]), r#""/bin/a\\b" 'x y'"#);
    }

    #[test]
    fn words_are_quoted_only_where_a_shell_would_change_them() {
        let bare = [r"C:\bin\player.exe", "--size=1.5", "-v", "/s:2", r"out\"];
        assert_eq!(join_for_windows(bare), Some(bare.join(" ")));
        for word in [
            r"C:\Program Files (x86)\a.exe",
            "a,b",
            "a&b",
            "a|b>c",
            "a^b",
            "a;b",
            "it's",
            "@a",
            "#a",
            "{a}",
            "*",
            "~",
            "-Da.b",
            "-a:b",
            "é",
        ] {
            assert_eq!(quote(word), Some(format!("\"{word}\"")));
        }
    }

    #[test]
    fn what_is_active_inside_quotes_is_refused() {
        for word in
            ["", "a\"&b", "%PATH%", "--%", "!a!", "$(a)", "a`", "a\u{201D};b", "a\nb", r"a b\"]
        {
            assert_eq!(join_for_windows(["player", word]), None, "{word}");
        }
    }
}
