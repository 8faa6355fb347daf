//! The project's own tasks. Run them as `cargo xtask TASK`.

#![allow(clippy::print_stdout, clippy::print_stderr)]

mod bench;
mod cpu_time;
mod dist;
#[cfg(test)]
mod layers;
mod mysql;
mod pgbouncer;
mod postgres;
mod python;
mod s3;
mod servers;
mod shell;
mod soak;
mod test;

use std::{
    ffi::OsString,
    process::{Command, ExitCode},
};

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Runs all tests, beside a throw-away PostgreSQL and S3 server.
    Test {
        /// Passed to `cargo test`.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Runs any command beside those servers, as in `with-servers -- cargo test -p paysluice-store`.
    WithServers {
        /// The program.
        program: OsString,
        /// Its arguments.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Runs the convergence properties of `sync` on fresh seeds, until one fails or the time is up.
    Soak {
        /// For how long to start new seeds.
        #[arg(long, default_value_t = 20)]
        minutes: u64,
    },
    /// Measures the binary against the simulator, and prints Markdown tables. Needs GNU time.
    Bench(bench::Options),
    /// Builds a wheel and an archive of the binary in target/dist, and installs and tries both.
    Dist(dist::Options),
    /// Brings Stripe's columns and harmless fields up to date with the SDK in xtask/python/bench.txt.
    Columns,
    /// Installs xtask/python/NAME.txt in a virtual environment, and prints the path of its Python.
    Venv {
        /// The list of requirements, such as `lint`.
        name: String,
    },
}

fn main() -> anyhow::Result<ExitCode> {
    match Task::parse() {
        Task::Test { arguments } => test::run(&arguments),
        Task::WithServers { program, arguments } => {
            test::with_servers(Command::new(program).args(arguments))
        }
        Task::Soak { minutes } => soak::run(minutes),
        Task::Bench(options) => bench::run(&options),
        Task::Dist(options) => {
            for file in dist::build(&options)? {
                println!("{}", file.display());
            }
            Ok(ExitCode::SUCCESS)
        }
        Task::Columns => {
            let python = python::environment("bench")?;
            let script = shell::root().join("xtask/python/columns.py");
            shell::output(Command::new(python).arg(script))?;
            Ok(ExitCode::SUCCESS)
        }
        Task::Venv { name } => {
            println!("{}", python::environment(&name)?.display());
            Ok(ExitCode::SUCCESS)
        }
    }
}
