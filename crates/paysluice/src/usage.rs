//! What to say about a command line that cannot be used.

use std::env;

use clap::{
    CommandFactory,
    error::{ContextKind, ContextValue, ErrorKind},
};
use paysluice_flow::Error;

use crate::{
    cli::Cli,
    terminal::{LogFormat, Terminal, Verbosity},
};

const WHY_HIDDEN: &str =
    "the word after `paysluice` is argument 1; the text is not shown, since it may be a secret";

/// An error on the command line that shows only after it is parsed.
pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(paysluice_flow::ErrorKind::InvalidJob, message.into())
}

/// The arguments, with each `--flag=value` as two.
fn words() -> Vec<String> {
    let split = |word: &str| match word.split_once('=') {
        Some((flag, value)) if flag.starts_with('-') => vec![flag.to_owned(), value.to_owned()],
        _ => vec![word.to_owned()],
    };
    let arguments = env::args_os().skip(1);
    arguments
        .flat_map(|word| split(&word.to_string_lossy()))
        .collect()
}

/// Prints the parser's error, or the help that was asked for, and ends the process.
pub(crate) fn exit(mut error: clap::Error) -> ! {
    point_to_out(&mut error);
    hide_stray_values(&mut error);
    // A command line that cannot be parsed may still have asked for JSON.
    let wants_json = words()
        .windows(2)
        .any(|pair| pair == ["--log-format", "json"]);
    if !(wants_json && error.use_stderr()) {
        error.exit()
    }
    let message = error.to_string();
    Terminal::start(Verbosity::Quiet, LogFormat::Json).error(message.trim_start_matches("error: "));
    std::process::exit(error.exit_code())
}

/// Other commands take their database with no flag, and other tools take a `--format`.
fn point_to_out(error: &mut clap::Error) {
    let argument = context(error, ContextKind::InvalidArg);
    let is_export = words().iter().any(|word| word == "export");
    let tip = match error.kind() {
        ErrorKind::InvalidValue if argument.starts_with("[PROVIDER]") => {
            "the database goes after --out"
        }
        ErrorKind::UnknownArgument
            if is_export && (argument == "--format" || !argument.starts_with('-')) =>
        {
            // Both would advise --log-format.
            error.remove(ContextKind::SuggestedArg);
            error.remove(ContextKind::Usage);
            "the destination goes after --out, and its suffix picks the format"
        }
        ErrorKind::UnknownArgument if argument == "--out" || argument == "-o" => {
            error.remove(ContextKind::SuggestedArg);
            "this command takes no --out; its usage shows where each argument goes"
        }
        _ => return,
    };
    let tips = ContextValue::StyledStrs(vec![tip.into()]);
    error.insert(ContextKind::Suggested, tips);
}

/// A value in the wrong place may be a secret, or a URL with a password.
fn hide_stray_values(error: &mut clap::Error) {
    let is_about_flag = context(error, ContextKind::InvalidArg).starts_with('-');
    let value = (!is_about_flag).then_some(ContextKind::InvalidValue);
    let words = [ContextKind::InvalidArg, ContextKind::InvalidSubcommand];
    for kind in words.into_iter().chain(value) {
        let text = context(error, kind);
        let is_name =
            text.starts_with(['-', '<', '[']) || text.bytes().all(|it| it.is_ascii_lowercase());
        if !is_name {
            let stand_in = match position(&text, error.kind()) {
                Some(position) => format!("<argument {position}>"),
                None => "<a value>".to_owned(),
            };
            error.insert(kind, ContextValue::String(stand_in));
            let mut tips = match error.remove(ContextKind::Suggested) {
                Some(ContextValue::StyledStrs(tips)) => tips,
                _ => Vec::new(),
            };
            tips.push(WHY_HIDDEN.into());
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(tips));
        }
    }
}

/// Which argument the parser has refused. The same word may stand in a right place before it.
fn position(word: &str, kind: ErrorKind) -> Option<usize> {
    let arguments: Vec<_> = env::args_os().collect();
    let is_refused = |&last: &usize| {
        let parsed = Cli::command().try_get_matches_from(&arguments[..=last]);
        parsed.is_err_and(|error| error.kind() == kind)
    };
    (1..arguments.len())
        .filter(|&index| arguments[index].to_string_lossy() == word)
        .find(is_refused)
}

fn context(error: &clap::Error, kind: ContextKind) -> String {
    error.get(kind).map(ToString::to_string).unwrap_or_default()
}
