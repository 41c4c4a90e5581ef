//! Shell completions, man pages and the reference page, all made from the command's definition.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory, ValueHint};
use clap_complete::Shell;
use cltap_fixes::FIXES;
use cltap_hazards::HAZARDS;

/// Print the script that completes cltap's commands in a shell
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

/// Write a man page for each command
#[derive(clap::Args)]
pub struct ManPages {
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

fn definition() -> Command {
    crate::Command::command().disable_help_subcommand(true)
}

pub fn completions(args: Completions) -> Result<ExitCode> {
    let mut command = definition().mut_subcommands(|command| command.mut_args(with_choices));
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "cltap", &mut script);
    crate::print(str::from_utf8(&script)?)?;
    Ok(ExitCode::SUCCESS)
}

/// Tells the shell of the values that cltap checks for itself, in order to suggest the nearest.
fn with_choices(arg: Arg) -> Arg {
    let hazards = HAZARDS.iter().map(|hazard| hazard.id);
    let fixes = FIXES.iter().map(|fix| fix.name);
    let value_name = arg.get_value_names().and_then(|names| names.first()).map(ToString::to_string);
    match value_name.as_deref().unwrap_or_default() {
        "NAME,..." => arg.value_parser(PossibleValuesParser::new(fixes)),
        "ID" => arg.value_parser(PossibleValuesParser::new(hazards)),
        "HAZARD|FIX|ERROR_CODE" => {
            arg.value_parser(PossibleValuesParser::new(hazards.chain(fixes)))
        }
        "report|kill" => arg.value_parser(["report", "kill"]),
        "PROGRAM" => arg.value_hint(ValueHint::CommandWithArguments),
        "FILE" => arg.value_hint(ValueHint::FilePath),
        _ => arg,
    }
}

pub fn man_pages(args: ManPages) -> Result<ExitCode> {
    fs::create_dir_all(&args.output)
        .and_then(|()| clap_mangen::generate_to(definition(), &args.output))
        .with_context(|| args.output.display().to_string())?;
    Ok(ExitCode::SUCCESS)
}

/// `docs/commands.md`.
pub fn markdown() -> String {
    let mut cltap = definition();
    cltap.build();
    let (mut index, mut sections) = (include_str!("explain/commands.md").to_owned(), String::new());
    for command in cltap.get_subcommands_mut() {
        let usage = command.render_usage().to_string().replace("Usage: ", "    ");
        let (name, about) = (command.get_name(), command.get_about().unwrap_or_default());
        index += &table_row([format!("[`{name}`](#{name})"), about.to_string()]);
        let details = command.get_long_about().map(ToString::to_string).unwrap_or_default();
        let details = details.split_once("\n\n").map(|(_, rest)| format!("{rest}\n\n"));
        sections += &format!("\n## {name}\n\n{usage}\n\n{}", details.unwrap_or_default());
        sections += "| Argument | Meaning |\n|---|---|\n";
        let arguments = command.get_arguments();
        sections
            .extend(arguments.filter(|arg| arg.get_id() != "help" && !arg.is_hide_set()).map(row));
    }
    index + &sections
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let mut meaning = arg.get_help().unwrap_or_default().to_string();
    if arg.get_action().takes_values() {
        for (index, value) in arg.get_possible_values().iter().enumerate() {
            meaning += &match (value.get_name(), value.get_help()) {
                (name, Some(help)) => format!("<br>`{name}`: {help}"),
                (name, None) => format!("{} `{name}`", if index == 0 { "<br>One of" } else { "," }),
            };
        }
        if let [default] = arg.get_default_values() {
            let gap = if meaning.contains("<br>`") { "<br>" } else { " " };
            meaning += &format!("{gap}[default: {}]", default.display());
        }
    }
    table_row([format!("{short}`{arg}`"), meaning])
}

fn table_row(cells: [String; 2]) -> String {
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_and_argument_has_its_help() {
        super::definition().debug_assert();
        for command in super::definition().get_subcommands() {
            assert!(command.get_about().is_some(), "{command}");
            for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
                assert!(arg.get_help().is_some(), "{command} {}", arg.get_id());
            }
        }
    }
}
