//! What is generated from the definition of the command line: completions and man pages.

#[cfg(test)]
mod page;

use std::{fs, path::Path};

use clap::CommandFactory;
use clap_complete::Shell;
use paysluice_flow::Error;

use crate::cli::Cli;

pub(crate) fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "paysluice", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

pub(crate) fn write_man_pages(folder: &Path) -> Result<(), Error> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .map_err(|error| Error::failed(format!("cannot write to {}: {error}", folder.display())))
}
