//! The manual's links lead somewhere, its references are whole, and its examples work.

use std::fs;
use std::path::{Path, PathBuf};

use cltap_test_support::{Sandbox, files_under, repository};

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn files(folders: &[&str], extension: &str) -> Vec<PathBuf> {
    let all = folders.iter().flat_map(|folder| files_under(&repository().join(folder)));
    all.filter(|file| file.extension().is_some_and(|its| its == extension)).collect()
}

fn pages() -> Vec<PathBuf> {
    let top = ["README.md", "CHANGELOG.md"].map(|name| repository().join(name));
    [files(&["docs", "tests"], "md"), top.into()].concat()
}

/// Each stretch of `text` between these marks.
fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| Some(rest.split_once(end)?.0))
}

fn anchor(heading: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    heading.trim().to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-")
}

#[test]
fn every_link_leads_somewhere_and_the_readme_to_every_page() {
    for page in pages() {
        for link in between(&read(&page), "](", ")").filter(|link| !link.starts_with("https://")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_part = || {
                let is_it = |line: &str| anchor(line.trim_start_matches('#')) == part;
                read(&target).lines().filter(|line| line.starts_with('#')).any(is_it)
            };
            assert!(target.exists() && (part.is_empty() || has_part()), "{page:?}: {link}");
        }
    }
    for page in files(&["docs"], "md") {
        let link = format!("(docs/{})", page.file_name().unwrap().display());
        assert!(read("README.md").contains(&link), "README.md lacks {link}");
    }
}

#[test]
fn the_generated_pages_are_current() {
    for page in ["commands", "hazards", "fixes"] {
        let fresh = Sandbox::pocl().cltap(&format!("explain --page {page}")).run().exits(0).stdout;
        assert!(read(format!("docs/{page}.md")) == fresh, "{page}.md is stale; run scripts/docs");
    }
}

#[test]
fn every_setting_section_and_variable_is_in_the_reference() {
    let page = read("docs/configuration.md");
    let keys = cltap_config::KEYS.iter();
    let mut wanted: Vec<_> = keys.clone().map(|key| format!("| `{key}` ")).collect();
    wanted.extend(keys.map(|key| format!("`{}`", cltap_config::variable(key))));
    let with_sections = cltap_fixes::FIXES.iter().filter(|fix| fix.section.is_some());
    wanted.extend(with_sections.map(|fix| format!("[{}]", fix.name)));
    // The names in twins' source are macros.
    let is_host_code = |source: &PathBuf| !source.to_string_lossy().contains("sanitize/src/twin");
    for source in files(&["src", "icd", "viewer/src"], "rs").into_iter().filter(is_host_code) {
        // Leaves out the constants of the build, and a symbol.
        let is_variable = |name: &&str| {
            name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
                && !["", "LIBRARY_HASH", "LIBRARY_MARK"].contains(name)
        };
        let text = read(source);
        let names = between(&text, "\"CLTAP_", "\"").filter(is_variable);
        wanted.extend(names.map(|name| format!("`CLTAP_{name}`")));
    }
    wanted.retain(|text| !page.contains(text));
    assert!(wanted.is_empty(), "docs/configuration.md lacks {wanted:?}");
}

#[test]
fn every_flag_and_file_that_a_page_shows_is_accepted() {
    let (sandbox, reference) = (Sandbox::pocl(), read("docs/commands.md"));
    for page in pages() {
        let text = read(&page);
        for shown in text.lines().flat_map(|line| line.split("cltap ").skip(1)) {
            let mut words = shown.split(['`', '#']).next().unwrap().split(' ');
            let heading = format!("\n## {}\n", words.next().unwrap());
            let Some((_, rest)) = reference.split_once(&heading) else { continue };
            let section = rest.split("\n## ").next().unwrap();
            for flag in words.take_while(|word| *word != "--").filter(|w| w.starts_with("--")) {
                let flag = flag.trim_end_matches(|c: char| !c.is_alphanumeric());
                let is_listed =
                    ['`', ' ', '['].iter().any(|end| section.contains(&format!("`{flag}{end}")));
                assert!(is_listed || flag == "--help", "{page:?}: cltap {shown}");
            }
        }
        for example in between(&text, "```toml\n", "```") {
            sandbox.write("cltap.toml", example);
            sandbox.cltap("env --via layer").run().exits(0);
        }
    }
}

/// Runs the lines after `$`. What is shown under each must come out, apart from each `...`.
#[test]
fn the_walk_through_goes_as_it_is_told() {
    let (page, sandbox) = (read("docs/walkthrough.md"), Sandbox::pocl());
    let steps: Vec<_> = page.split("\n    $ ").skip(1).map(|step| step.lines()).collect();
    let commands = steps.iter().map(|step| step.clone().next().unwrap());
    let script: String = commands.map(|command| format!("{command}\necho @step\n")).collect();
    let start = r#"exec 2>&1; PATH=$(dirname "$CLTAP"):$PATH; ln -s "$EXAMPLES" examples"#;
    let job = sandbox.shell(&format!("{start}\n{script}"));
    let ran = job.env("EXAMPLES", repository().join("examples")).run().exits(0);
    let outputs: Vec<_> = ran.stdout.split_terminator("@step\n").collect();
    assert!(outputs.len() == steps.len() && steps.len() > 10, "{ran}");
    for (step, mut output) in steps.into_iter().zip(outputs) {
        let shown = step.skip(1).take_while(|line| !line.is_empty());
        for piece in shown.flat_map(|line| line.split("...")).map(str::trim) {
            output = output.split_once(piece).unwrap_or_else(|| panic!("no {piece:?}: {ran}")).1;
        }
    }
}
