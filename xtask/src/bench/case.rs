//! What to run, and what is expected of it.

use std::time::Duration;

use super::{paypal, sim::DAYS, target::Target};

/// The simulator's flags, and the Stripe options, under which only CPU and disk set the pace.
pub(super) const NO_LIMIT: &str = "--stripe-rate-limit 0";
pub(super) const UNPACED: &str = "max_requests_per_second=1000000";

pub(super) const JSON_FILE: &str = "LocalFile { path = out, file_format_type = json }";

/// Tells the simulator that an hour has passed.
pub(super) const AN_HOUR: &str = "advance?seconds=3600";

/// A kind of database, and a `DB` argument for it.
pub(super) const SQLITE: (&str, &str) = ("SQLite", "out.db");
pub(super) const POSTGRES: (&str, &str) = ("PostgreSQL", "{postgres}");
pub(super) const DATABASES: [(&str, &str); 2] = [SQLITE, POSTGRES];

#[derive(Clone, Copy, Default)]
pub(super) enum Program {
    #[default]
    Paysluice,
    /// An earlier binary.
    Baseline,
    /// An example of a provider's crate.
    Example(&'static str),
    /// A script in xtask/python/.
    Script(&'static str),
}

/// In its texts, `{sim}` and `{postgres}` stand for those servers' URLs.
#[derive(Clone, Default)]
pub(super) struct Case {
    pub(super) name: String,
    /// The simulator's flags.
    pub(super) sim: String,
    /// The arguments of a run of paysluice that comes first and is not measured.
    pub(super) preparation: Option<String>,
    /// The commands that give the simulator its records. Each is a path below `/_sim/`, perhaps
    /// followed by a space and a body.
    pub(super) sim_setup: Vec<String>,
    /// Commands for the simulator after the preparation, or before a follow-up.
    pub(super) sim_changes: Vec<String>,
    /// If there are any, the program runs once after each of these commands, and the runs are summed.
    pub(super) before_each_run: Vec<String>,
    pub(super) program: Program,
    pub(super) arguments: String,
    /// The text of job.conf.
    pub(super) job: String,
    /// For how long nobody reads standard output.
    pub(super) stall: Option<Duration>,
    /// Where the rows end up, as digest.py takes it. Standard output is `stdout.jsonl`.
    /// A follow-up that names no place is not checked.
    pub(super) output: String,
    /// Whose rows they are: a page of the simulator's `/_sim/`.
    pub(super) provider: &'static str,
    /// Whether the output is a database with all of Stripe's lists, read with a live key.
    pub(super) is_whole_account: bool,
    /// The requests a second at which the ceiling is worked out.
    pub(super) account_rate: Option<u32>,
    /// What the figures for a million rows are worked out from.
    pub(super) rows: Option<u32>,
    pub(super) targets: Vec<Target>,
    /// Runs that are measured next, with the same servers and folder.
    pub(super) follow_ups: Vec<Case>,
}

impl Case {
    fn stripe(program: Program, arguments: String, output: &str) -> Self {
        Self {
            program,
            arguments,
            output: output.to_owned(),
            provider: "stripe",
            ..Self::default()
        }
    }

    /// A job that reads PaymentIntents with these options, through at most one transform.
    pub(super) fn job(options: &str, transform: &str, sink: &str, output: &str) -> Self {
        let source = "secret_key = ${STRIPE_SECRET_KEY}, api_base_url = \"{sim}\"";
        Self {
            job: format!(
                "source {{ Stripe {{ {source}\n{options} }} }}\n\
                 transform {{ {transform} }}\nsink {{ {sink} }}\n"
            ),
            ..Self::stripe(Program::Paysluice, "run job.conf".to_owned(), output)
        }
    }

    /// An export of PaymentIntents, with at most one option.
    pub(super) fn export(option: Option<&str>, destination: &str) -> Self {
        let arguments = format!("export stripe {} --out {destination}", stripe_flags(option));
        let output = match destination {
            "-" => "stdout.jsonl",
            path => path,
        };
        Self::stripe(Program::Paysluice, arguments, output)
    }

    /// A sync of PaymentIntents, with at most one option.
    pub(super) fn stripe_sync(option: Option<&str>, database: &str) -> Self {
        let flags = stripe_flags(option);
        let arguments = format!("sync stripe --resources payment_intents {flags} --out {database}");
        let output = format!("{database} stripe_payment_intents");
        Self::stripe(Program::Paysluice, arguments, &output)
    }

    /// A sync of all the default lists.
    pub(super) fn whole_stripe_sync(flags: &str, database: &str) -> Self {
        let arguments = format!(
            "sync stripe {} {flags} --out {database}",
            stripe_flags(None)
        );
        Self {
            is_whole_account: true,
            ..Self::stripe(Program::Paysluice, arguments, database)
        }
    }

    /// A follow-up to a sync of Stripe, with no pacing.
    pub(super) fn stripe_verify(database: &str) -> Self {
        Self::unchecked(format!("verify {database} {}", stripe_flags(Some(UNPACED))))
    }

    pub(super) fn paypal_sync(database: &str) -> Self {
        Self {
            arguments: format!("sync paypal {} --out {database}", paypal::flags(DAYS)),
            output: format!("{database} paypal_transactions"),
            provider: "paypal",
            ..Self::default()
        }
    }

    pub(super) fn paypal_export(file: &str) -> Self {
        Self {
            arguments: format!("export paypal {} --out {file}", paypal::flags(DAYS)),
            output: file.to_owned(),
            provider: "paypal",
            ..Self::default()
        }
    }

    /// The same case, run by the binary that `--baseline` names.
    pub(super) fn on_baseline(&self) -> Self {
        Self {
            name: format!("{}, baseline", self.name),
            program: Program::Baseline,
            ..self.clone()
        }
    }

    /// A follow-up that need only exit 0.
    pub(super) fn unchecked(arguments: String) -> Self {
        Self {
            arguments,
            ..Self::default()
        }
    }

    /// dlt, to files of a format, to a Delta table or to `{postgres}`.
    pub(super) fn dlt(destination: &str) -> Self {
        let output = match destination {
            "{postgres}" => "{postgres} bench.payment_intents",
            _ => "out/bench/payment_intents",
        };
        let arguments = format!("{{sim}} {destination}");
        Self::stripe(Program::Script("with_dlt.py"), arguments, output)
    }

    /// Stripe's Python SDK, to a JSON Lines file.
    pub(super) fn sdk() -> Self {
        let arguments = "{sim} out.jsonl".to_owned();
        Self::stripe(Program::Script("with_sdk.py"), arguments, "out.jsonl")
    }

    /// The example of a provider's crate, which prints totals.
    pub(super) fn example(name: &'static str, provider: &'static str, arguments: String) -> Self {
        Self {
            provider,
            ..Self::stripe(Program::Example(name), arguments, "stdout.jsonl")
        }
    }

    pub(super) fn named(mut self, name: impl Into<String>, sim: &str) -> Self {
        self.name = name.into();
        self.sim = sim.to_owned();
        self
    }

    pub(super) fn expecting(mut self, targets: impl IntoIterator<Item = Target>) -> Self {
        self.targets.extend(targets);
        self
    }

    pub(super) fn of_rows(mut self, rows: u32) -> Self {
        self.rows = Some(rows);
        self
    }

    pub(super) fn uses_postgres(&self) -> bool {
        self.output.starts_with("{postgres}")
    }
}

/// Points a command at the simulator, with at most one option.
fn stripe_flags(option: Option<&str>) -> String {
    let set = option.map_or_else(String::new, |option| format!(" --set stripe.{option}"));
    format!("--set stripe.api_base_url={{sim}}{set}")
}
