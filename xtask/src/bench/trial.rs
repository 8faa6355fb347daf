//! One run of a case: its servers, its folder, and the check of its rows.

use std::{collections::HashMap, fs, process::Command};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::{
    case::{Case, Program},
    measure::Measure,
    programs::Programs,
    sim::Sim,
};
use crate::{postgres::Postgres, python, s3::S3, shell::output};

/// Digests of the simulator's records, by its flags and the kind of digest.
pub(super) type Oracles = HashMap<(String, String), String>;

/// Dropping it stops the servers and removes all output.
pub(super) struct Trial<'a> {
    programs: &'a Programs,
    case: &'a Case,
    folder: TempDir,
    sim: Sim,
    postgres: Option<Postgres>,
    s3: Option<S3>,
}

impl<'a> Trial<'a> {
    pub(super) fn set_up(programs: &'a Programs, case: &'a Case) -> Result<Self> {
        let trial = Self {
            programs,
            case,
            folder: TempDir::with_prefix("paysluice-bench-")?,
            sim: Sim::start(&programs.binary, &case.sim)?,
            postgres: (case.output.starts_with("{postgres}"))
                .then(|| Postgres::start(true))
                .transpose()?,
            s3: (case.output.starts_with("s3://"))
                .then(|| S3::start(&python::environment("test")?))
                .transpose()?,
        };
        fs::write(trial.folder.path().join("job.conf"), trial.fill(&case.job))?;
        let [before, after] = &case.steering;
        trial.sim.steer(before)?;
        if let Some(arguments) = &case.preparation {
            output(&mut trial.command(Program::Paysluice, arguments))?;
        }
        trial.sim.steer(after)?;
        Ok(trial)
    }

    /// Runs the trial's case, or one of its follow-ups.
    pub(super) fn measure(&self, case: &Case) -> Result<Measure> {
        let mut timer = self.command(case.program, &case.arguments);
        Measure::take(&mut timer, self.folder.path(), &self.sim, case.stall)
    }

    /// Fails unless the output holds the simulator's records, each as often as the simulator does.
    pub(super) fn check(&self, oracles: &mut Oracles) -> Result<()> {
        let provider = self.case.provider;
        let kind = match self.case.program {
            Program::Example(_) => "totals",
            _ => "ids",
        };
        let digest = |place: &str| {
            let arguments = format!("{kind} {provider} {place}");
            output(&mut self.command(Program::Script("digest.py"), &arguments))
        };
        let key = (self.case.sim.clone(), format!("{kind} {provider}"));
        if !oracles.contains_key(&key) {
            oracles.insert(key.clone(), digest(&format!("{{sim}}/_sim/{provider}"))?);
        }
        let (expected, found) = (&oracles[&key], digest(&self.case.output)?);
        ensure!(found == *expected, "expected {expected}, found {found}");
        Ok(())
    }

    fn fill(&self, text: &str) -> String {
        let postgres = self
            .postgres
            .as_ref()
            .map(Postgres::url)
            .unwrap_or_default();
        (text.replace("{sim}", &self.sim.url)).replace("{postgres}", &postgres)
    }

    /// Nothing of the developer's environment, such as a real key or a proxy, reaches a program.
    fn command(&self, program: Program, arguments: &str) -> Command {
        let mut command = Measure::timer(self.folder.path());
        command.args(self.programs.words(program));
        command.args(arguments.split_whitespace().map(|word| self.fill(word)));
        command.env_clear().envs([
            ("STRIPE_SECRET_KEY", "sk_test_bench"),
            ("STRIPE_API_BASE_URL", &self.sim.url),
            ("PAYPAL_CLIENT_ID", "mock-client"),
            ("PAYPAL_CLIENT_SECRET", "mock-secret"),
            ("PAYPAL_API_BASE_URL", &self.sim.url),
            ("PAYPAL_MOCK_MODE", "true"),
        ]);
        command.envs(["HOME", "TMPDIR"].map(|name| (name, self.folder.path())));
        if let Some(s3) = &self.s3 {
            command.envs([
                ("AWS_ENDPOINT_URL", s3.endpoint.as_str()),
                ("AWS_ACCESS_KEY_ID", "bench"),
                ("AWS_SECRET_ACCESS_KEY", "bench"),
                ("AWS_DEFAULT_REGION", "us-east-1"),
                ("AWS_EC2_METADATA_DISABLED", "true"),
            ]);
        }
        command
    }
}
