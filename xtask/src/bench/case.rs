//! What to run, and what is expected of it.

use std::time::Duration;

use super::target::Target;

/// The simulator's flags, and the Stripe options, under which only CPU and disk set the pace.
pub(super) const NO_LIMIT: &str = "--stripe-rate-limit 0";
pub(super) const UNPACED: &str = "max_requests_per_second=1000000";

pub(super) const JSON_FILE: &str = "LocalFile { path = out, file_format_type = json }";

/// Each kind of database, and a `DB` argument for it.
pub(super) const DATABASES: [(&str, &str); 2] =
    [("SQLite", "out.db"), ("PostgreSQL", "{postgres}")];

#[derive(Clone, Copy, Default)]
pub(super) enum Program {
    #[default]
    Paysluice,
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
    /// What the simulator is told before the preparation and after it: paths below `/_sim/`, each
    /// perhaps followed by a space and a body.
    pub(super) steering: [Vec<String>; 2],
    pub(super) program: Program,
    pub(super) arguments: String,
    /// The text of job.conf.
    pub(super) job: String,
    /// For how long nobody reads standard output.
    pub(super) stall: Option<Duration>,
    /// Where the rows end up, as digest.py takes it. Standard output is `stdout.jsonl`.
    pub(super) output: String,
    /// Whose rows they are: a page of the simulator's `/_sim/`.
    pub(super) provider: &'static str,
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
        let set = option.map_or_else(String::new, |option| format!("--set stripe.{option}"));
        let arguments =
            format!("export stripe --set stripe.api_base_url={{sim}} {set} --out {destination}");
        let output = match destination {
            "-" => "stdout.jsonl",
            path => path,
        };
        Self::stripe(Program::Paysluice, arguments, output)
    }

    /// dlt, to files of a format or to `{postgres}`.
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
}
