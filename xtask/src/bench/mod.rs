//! Benchmarks. A suite lists cases; each gets a simulator and a scratch folder of its own.

mod account;
mod case;
mod columns;
mod connected;
mod cpu;
mod figure;
mod growth;
mod lake;
mod measure;
mod paypal;
mod programs;
mod report;
mod sim;
mod sinks;
mod storing;
mod stripe;
mod sync;
mod table;
mod target;
mod trial;
mod workload;

use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode, thread};

use anyhow::{Result, anyhow};
use clap::ValueEnum;

use self::{
    case::Case,
    figure::Figure,
    measure::Measure,
    programs::Programs,
    table::Table,
    trial::{ExpectedDigests, Trial},
};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Default: all.
    suites: Vec<Suite>,
    /// Measures this binary, and the library examples in `examples/` beside it, and builds nothing.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// An earlier binary, with which the `columns` and `report` suites compare.
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Runs only the cases whose name holds this text; may be repeated.
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// The sizes of the `sinks` suite.
    #[arg(long, value_delimiter = ',', default_value = "1000,100000,1000000")]
    rows: Vec<u32>,
    /// Multiplies every size, for a quick try. The targets are meant for 1.
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How many cases run side by side in `stripe`, `paypal` and `account`, which mostly wait.
    #[arg(long, default_value = "1")]
    jobs: NonZeroUsize,
    /// Names the cases and runs none.
    #[arg(long)]
    list: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// CPU time with no latency or limit, beside dlt and Stripe's SDK.
    Cpu,
    /// Reading Stripe at its rate limit.
    Stripe,
    /// Three years of PayPal, serial and concurrent.
    Paypal,
    /// Every format, destination and transform.
    Sinks,
    /// A backfill, and a sync with nothing new.
    Sync,
    /// Reports, details, statements and a close on a large ledger.
    Report,
    /// Each command at two sizes.
    Growth,
    /// The first sync of a whole Stripe account, at its rate limit.
    Account,
    /// A platform's idle connected accounts.
    Connected,
    /// What a database costs beside a file.
    Storing,
    /// What the typed columns and the hashing of personal data cost.
    Columns,
    /// Publishing a database as Delta tables.
    Lake,
}

impl Suite {
    /// Its columns besides those that every table has.
    fn columns(self) -> &'static [Figure] {
        match self {
            Self::Account => account::COLUMNS,
            Self::Connected => connected::COLUMNS,
            Self::Storing => storing::COLUMNS,
            _ => &[],
        }
    }
}

impl Options {
    fn scaled(&self, size: u32) -> u32 {
        (f64::from(size) * self.scale).ceil() as u32
    }
}

/// Fails if a case fails or writes the wrong rows. A missed target only shows in its table.
pub(crate) fn run(options: &Options) -> Result<ExitCode> {
    let suites = match options.suites.as_slice() {
        [] => Suite::value_variants(),
        named => named,
    };
    let suites = suites.iter().map(|suite| {
        let (heading, mut cases, jobs) = match suite {
            Suite::Cpu => (cpu::HEADING, cpu::cases(options), 1),
            Suite::Stripe => (stripe::HEADING, stripe::cases(options), options.jobs.get()),
            Suite::Paypal => (paypal::HEADING, paypal::cases(options), options.jobs.get()),
            Suite::Sinks => (sinks::HEADING, sinks::cases(options), 1),
            Suite::Sync => (sync::HEADING, sync::cases(options), 1),
            Suite::Report => (report::HEADING, report::cases(options), 1),
            Suite::Growth => (growth::HEADING, growth::cases(options), 1),
            Suite::Account => (
                account::HEADING,
                account::cases(options),
                options.jobs.get(),
            ),
            Suite::Connected => (connected::HEADING, connected::cases(options), 1),
            Suite::Storing => (storing::HEADING, storing::cases(options), 1),
            Suite::Columns => (columns::HEADING, columns::cases(options), 1),
            Suite::Lake => (lake::HEADING, lake::cases(options), 1),
        };
        let only = &options.only;
        cases.retain(|case| only.is_empty() || only.iter().any(|text| case.name.contains(text)));
        (heading, cases, suite.columns(), jobs)
    });
    let suites: Vec<_> = suites.filter(|(_, cases, ..)| !cases.is_empty()).collect();
    anyhow::ensure!(!suites.is_empty(), "--only matches no case; see --list");
    if options.list {
        suites
            .iter()
            .flat_map(|suite| &suite.1)
            .for_each(|case| println!("{}", case.name));
        return Ok(ExitCode::SUCCESS);
    }

    let programs = Programs::prepare(options.binary.as_deref(), options.baseline.as_deref())?;
    let mut code = ExitCode::SUCCESS;
    for (heading, cases, columns, jobs) in suites {
        println!("## {heading}\n");
        if !print_table(&programs, &cases, columns, jobs) {
            code = ExitCode::FAILURE;
        }
        println!();
    }
    Ok(code)
}

/// Tells whether every case succeeded.
fn print_table(programs: &Programs, cases: &[Case], columns: &[Figure], jobs: usize) -> bool {
    let mut digests = ExpectedDigests::default();
    let mut table = Table::start(cases, columns);
    // Checks are heavy, so they wait until nothing is being timed.
    for wave in cases.chunks(jobs) {
        for (case, outcome) in wave.iter().zip(measure_side_by_side(programs, wave)) {
            match outcome {
                Ok((trial, measure)) => {
                    let mut checked =
                        |case, measure| trial.check(case, &mut digests).map(|()| measure);
                    table.add(case, checked(case, measure));
                    for next in &case.follow_ups {
                        table.add(next, trial.follow_up(next).and_then(|it| checked(next, it)));
                    }
                }
                Err(error) => table.add(case, Err(error)),
            }
        }
    }
    !table.has_failure
}

fn measure_side_by_side<'a>(
    programs: &'a Programs,
    cases: &'a [Case],
) -> Vec<Result<(Trial<'a>, Measure)>> {
    let trials: Vec<_> = cases
        .iter()
        .map(|case| Trial::set_up(programs, case))
        .collect();
    thread::scope(|scope| {
        let threads: Vec<_> = trials
            .into_iter()
            .zip(cases)
            .map(|(trial, case)| {
                scope.spawn(|| trial.and_then(|trial| trial.measure(case).map(|it| (trial, it))))
            })
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().map_err(|_| anyhow!("the case panicked"))?)
            .collect()
    })
}
