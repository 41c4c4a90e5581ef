//! Sorts a build's options. Only those that are known to be harmless reach clang, since a replay
//! takes them from a trace.

pub struct Options {
    /// Each `-D` as its name and its value.
    pub definitions: Vec<(String, String)>,
    folders: Vec<String>,
    /// At least `CL1.2`, which the checks need.
    pub standard: String,
    /// All but macros and folders.
    pub for_driver: Vec<String>,
}

impl Options {
    pub fn parse(text: &str) -> Options {
        let mut options = Options {
            definitions: Vec::new(),
            folders: Vec::new(),
            standard: "CL1.2".into(),
            for_driver: Vec::new(),
        };
        let mut words = split(text).into_iter();
        while let Some(word) = words.next() {
            let mut value = |flag| match word.strip_prefix(flag)? {
                "" => words.next(),
                joined => Some(joined.to_owned()),
            };
            if let Some(definition) = value("-D") {
                let (name, value) = definition.split_once('=').unwrap_or((&definition, "1"));
                // See below for `@`. No macro has such a name.
                options
                    .definitions
                    .extend((!name.starts_with('@')).then(|| (name.into(), value.into())));
            } else if let Some(folder) = value("-I") {
                // clang would take `@name` for a file of further arguments.
                options.folders.push(if folder.starts_with('@') {
                    format!("./{folder}")
                } else {
                    folder
                });
            } else if let Some(name) = value("-U") {
                options.definitions.retain(|definition| definition.0 != name);
            } else {
                let standard = word.strip_prefix("-cl-std=").map(str::to_uppercase);
                if let Some(standard) = standard.filter(|one| !["CL1.0", "CL1.1"].contains(&&**one))
                {
                    options.standard = standard;
                }
                options.for_driver.push(word);
            }
        }
        options
    }

    pub fn for_preprocessor(&self) -> Vec<String> {
        let definitions = self.definitions.iter().map(|(name, value)| format!("-D{name}={value}"));
        let folders = self.folders.iter().map(|folder| format!("--include-directory={folder}"));
        definitions.chain(folders).collect()
    }

    pub fn for_parser(&self) -> Vec<String> {
        let changes_types = |option: &&String| *option == "-cl-single-precision-constant";
        let standard = format!("-cl-std={}", self.standard);
        self.for_driver.iter().filter(changes_types).cloned().chain([standard]).collect()
    }

    pub fn for_twin(&self) -> String {
        let option = |option: &String| match option.as_str() {
            "-Werror" | "-w" => None,
            _ if option.starts_with("-cl-std=") => Some(format!("-cl-std={}", self.standard)),
            _ => Some(option.clone()),
        };
        self.for_driver.iter().filter_map(option).chain(["-w".into()]).collect::<Vec<_>>().join(" ")
    }
}

/// Each macro that these options define, and its value.
pub fn definitions_in(options: &str) -> Vec<(String, String)> {
    Options::parse(options).definitions
}

/// As drivers do, and no shell: only double quotes group, and a backslash escapes only those.
pub fn split(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut is_quoted = false;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let last = words.len() - 1;
        match character {
            '\\' if characters.next_if_eq(&'"').is_some() => words[last].push('"'),
            '"' => is_quoted = !is_quoted,
            _ if character.is_whitespace() && !is_quoted => words.push(String::new()),
            _ => words[last].push(character),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clang_gets_only_macros_folders_and_the_standard() {
        let options = Options::parse(
            r#"-D A -DB=2 -D "C=a b" -I C:\inc -Xclang -load -cl-std=cl1.1 -Werror -I@list -D@list -UA"#,
        );
        assert_eq!(
            options.for_preprocessor(),
            ["-DB=2", "-DC=a b", r"--include-directory=C:\inc", "--include-directory=./@list"]
        );
        assert_eq!(options.for_parser(), ["-cl-std=CL1.2"]);
        assert_eq!(options.for_twin(), "-Xclang -load -cl-std=CL1.2 -w");
    }

    #[test]
    fn only_double_quotes_are_special() {
        let words = split(r#" -DA='a' -DB=#x  -DC=it's -DD="1 + 2" -DE=\"e\" -DF='\n'"#);
        assert_eq!(words, ["-DA='a'", "-DB=#x", "-DC=it's", "-DD=1 + 2", "-DE=\"e\"", r"-DF='\n'"]);
    }
}
