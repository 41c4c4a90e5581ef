//! The cases that test programs list in their leading comments; see `tests/programs/README.md`.

use std::fs;

use crate::Sandbox;
use crate::build::{files_under, repository};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plain {
    Exits(i32),
    Crashes,
    Hangs,
    Undefined,
}

#[derive(Clone)]
pub struct Case {
    /// For [`crate::program`].
    pub program: String,
    pub name: String,
    fields: Vec<(String, String)>,
}

impl Case {
    /// Every value of a field.
    pub fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(move |field| field.0 == key).map(|field| field.1.as_str())
    }

    /// The items of a field's comma lists.
    pub fn list(&self, key: &str) -> Vec<&str> {
        self.all(key).flat_map(|list| list.split(',')).collect()
    }

    /// The words of a field.
    pub fn words(&self, key: &str) -> Vec<&str> {
        self.all(key).flat_map(str::split_whitespace).collect()
    }

    /// An outcome field such as `plain`.
    pub fn outcome(&self, key: &str) -> Option<Plain> {
        self.all(key).next().map(|outcome| match outcome {
            "crash" => Plain::Crashes,
            "hang" => Plain::Hangs,
            "any" => Plain::Undefined,
            status => Plain::Exits(status.parse().unwrap()),
        })
    }

    pub fn is_for_windows(&self) -> bool {
        self.program.starts_with("windows/")
    }

    pub fn sandbox(&self) -> Sandbox {
        let bugs = self.all("quirk").next();
        let sandbox = if self.is_for_windows() {
            Sandbox::wine(bugs.unwrap_or("no-sharing"))
        } else {
            bugs.map_or_else(Sandbox::pocl, Sandbox::quirk)
        };
        self.all("toml").for_each(|line| sandbox.write("cltap.toml", line.replace("\\n", "\n")));
        self.all("env")
            .map(|pair| pair.split_once('=').unwrap())
            .fold(sandbox, |sandbox, (name, value)| sandbox.env(name, value))
    }
}

pub fn cases() -> Vec<Case> {
    const KEYS: [&str; 13] = [
        "quirk", "env", "toml", "args", "options", "plain", "traced", "finds", "absent", "says",
        "shows", "hides", "dumps",
    ];
    let (root, mut cases) = (repository().join("tests/programs"), Vec::new());
    for path in files_under(&root)
        .iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "c"))
    {
        let program = path.strip_prefix(&root).unwrap().with_extension("").display().to_string();
        let text = fs::read_to_string(path).unwrap().replace("\n//   |", " |");
        for line in text.lines().filter_map(|line| line.strip_prefix("// case:")) {
            let mut parts = line.split(" | ").map(str::trim);
            let name = parts.next().unwrap().into();
            let field = |part: &str| {
                part.split_once('=')
                    .filter(|field| KEYS.contains(&field.0))
                    .map(|(k, v)| (k.into(), v.into()))
            };
            let fields = parts
                .map(|part| field(part).unwrap_or_else(|| panic!("{program}: bad field {part:?}")))
                .collect();
            cases.push(Case { program: program.clone(), name, fields });
        }
    }
    cases
}
