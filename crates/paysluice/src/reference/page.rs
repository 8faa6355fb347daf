//! Keeps docs/options.md equal to the command line's definition.

use std::{env, fs};

use clap::{Arg, Command, CommandFactory};

use crate::cli::Cli;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/options.md");
const UPDATE: &str = "UPDATE_DOCS=1 cargo test -p paysluice --bins reference";

/// Every spelling of an argument, with its value.
fn spellings(argument: &Arg) -> String {
    let shorts = argument.get_short_and_visible_aliases().unwrap_or_default();
    let longs = argument.get_long_and_visible_aliases().unwrap_or_default();
    let mut words: Vec<_> = shorts
        .iter()
        .map(|short| format!("-{short}"))
        .chain(longs.iter().map(|long| format!("--{long}")))
        .collect();
    if argument.get_action().takes_values() {
        let value = argument.get_value_names().unwrap().join(" ");
        let flag = words.pop().unwrap_or_default();
        words.push(format!("{flag} {value}").trim().to_owned());
    }
    format!("`{}`", words.join("`, `"))
}

fn meaning(argument: &Arg) -> String {
    let help = argument.get_help();
    let help = help.unwrap_or_else(|| panic!("{} has no help", argument.get_id()));
    let mut sentences = vec![help.to_string().trim_end_matches('.').to_owned()];
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        let values: Vec<_> = values.iter().map(|value| value.get_name()).collect();
        if !values.is_empty() {
            sentences.push(format!("Values: `{}`", values.join("`, `")));
        }
        let defaults = argument.get_default_values().iter();
        sentences.extend(defaults.map(|value| format!("Default: `{}`", value.display())));
    }
    sentences.extend(
        argument
            .get_env()
            .map(|name| format!("Variable: `{}`", name.display())),
    );
    sentences.join(". ").replace('|', r"\|") + "."
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let row = |argument| format!("| {} | {} |\n", spellings(argument), meaning(argument));
    let rows: String = arguments.map(row).collect();
    format!("| Argument | Meaning |\n|---|---|\n{rows}")
}

fn sections(command: &Command) -> String {
    if command.has_subcommands() {
        return command.get_subcommands().map(sections).collect();
    }
    let name = command.get_bin_name().unwrap();
    let usage = command.clone().render_usage().to_string();
    let is_own = |argument: &&Arg| !argument.is_global_set() && argument.get_id() != "help";
    format!(
        "\n## {}\n\n{}: `{}`\n\n{}",
        name.trim_start_matches("paysluice "),
        command.get_about().unwrap(),
        usage.trim_start_matches("Usage: "),
        table(command.get_arguments().filter(is_own)),
    )
}

#[test]
fn the_page_of_options_matches_the_command_line() {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let everywhere = command.get_arguments().filter(|it| it.is_global_set());
    let page = format!(
        "# Commands and options\n\n\
         <!-- Generated from crates/paysluice/src/ by `{UPDATE}`. -->\n\n\
         `paysluice COMMAND --help` gives the same, with examples. [commands.md](commands.md) \
         explains ranges,\ndestinations and exit codes, and [sources.md](sources.md) lists the \
         options that `--set` takes.\n\n\
         ## On every command\n\n{}{}",
        table(everywhere),
        sections(&command),
    );
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PATH, &page).unwrap();
    }
    assert!(
        fs::read_to_string(PATH).unwrap() == page,
        "the page is stale; run {UPDATE}"
    );
}
