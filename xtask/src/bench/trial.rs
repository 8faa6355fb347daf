//! One run of a case: its servers, its folder, and the check of its rows.

use std::{collections::HashMap, fs, process::Command, slice};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::{
    case::{Case, Program},
    measure::{Measure, Usage},
    programs::Programs,
    sim::Sim,
    workload::Workload,
};
use crate::{postgres::Postgres, python, s3::S3, shell::output};

/// Digests of the simulator's records, by its flags and the kind of digest.
pub(super) type ExpectedDigests = HashMap<(String, String), String>;

/// Dropping it stops the servers and removes all output.
pub(super) struct Trial<'a> {
    programs: &'a Programs,
    case: &'a Case,
    folder: TempDir,
    sim: Sim,
    postgres: Option<Postgres>,
    s3: Option<S3>,
    workload: Option<Workload>,
}

impl<'a> Trial<'a> {
    pub(super) fn set_up(programs: &'a Programs, case: &'a Case) -> Result<Self> {
        let mut trial = Self {
            programs,
            case,
            folder: TempDir::with_prefix("paysluice-bench-")?,
            sim: Sim::start(&programs.binary, &case.sim)?,
            postgres: case
                .uses_postgres()
                .then(|| Postgres::start(true))
                .transpose()?,
            s3: case
                .output
                .starts_with("s3://")
                .then(|| S3::start(&python::environment("test")?))
                .transpose()?,
            workload: None,
        };
        fs::write(trial.folder.path().join("job.conf"), trial.fill(&case.job))?;
        trial.sim.steer(&case.sim_setup)?;
        if let Some(arguments) = &case.preparation {
            output(&mut trial.command(Program::Paysluice, arguments))?;
        }
        trial.sim.steer(&case.sim_changes)?;
        trial.workload = case
            .is_whole_account
            .then(|| Workload::of(&trial.sim, case.account_rate))
            .transpose()?;
        Ok(trial)
    }

    /// Makes a follow-up's changes in the simulator, and runs it.
    pub(super) fn follow_up(&self, case: &Case) -> Result<Measure> {
        self.sim.steer(&case.sim_changes)?;
        self.measure(case)
    }

    pub(super) fn measure(&self, case: &Case) -> Result<Measure> {
        let (traffic, sim_cpu) = (self.sim.traffic()?, self.sim.server.cpu_seconds()?);
        let postgres_cpu = self.postgres_cpu_seconds()?;
        let mut rounds: Vec<_> = case.before_each_run.iter().map(slice::from_ref).collect();
        if rounds.is_empty() {
            rounds.push(&[]);
        }
        let mut usage = Usage::default();
        for commands in &rounds {
            self.sim.steer(commands)?;
            let mut timer = self.command(case.program, &case.arguments);
            usage = usage.and(Usage::take(&mut timer, self.folder.path(), case.stall)?);
        }
        let postgres_cpu = self.postgres_cpu_seconds()?.zip(postgres_cpu);
        Ok(Measure {
            usage,
            runs: rounds.len() as u32,
            traffic: self.sim.traffic()?.since(traffic),
            sim_cpu_seconds: self.sim.server.cpu_seconds()? - sim_cpu,
            postgres_cpu_seconds: postgres_cpu.map(|(after, before)| after - before),
            file_megabytes: self.file_megabytes(case),
            rows: case.rows,
            workload: self.workload,
        })
    }

    /// Fails unless the output holds the simulator's records, each as often as the simulator does.
    pub(super) fn check(&self, case: &Case, digests: &mut ExpectedDigests) -> Result<()> {
        if case.output.is_empty() {
            return Ok(());
        }
        if case.is_whole_account {
            let arguments = format!("{{sim}} {}", case.output);
            return output(&mut self.command(Program::Script("check_tables.py"), &arguments))
                .map(drop);
        }
        let provider = case.provider;
        let kind = match case.program {
            Program::Example(_) => "totals",
            _ => "ids",
        };
        let digest = |place: &str| {
            let arguments = format!("{kind} {provider} {place}");
            output(&mut self.command(Program::Script("digest.py"), &arguments))
        };
        let key = (self.case.sim.clone(), format!("{kind} {provider}"));
        if !digests.contains_key(&key) {
            digests.insert(key.clone(), digest(&format!("{{sim}}/_sim/{provider}"))?);
        }
        let (expected, found) = (&digests[&key], digest(&case.output)?);
        ensure!(found == *expected, "expected {expected}, found {found}");
        Ok(())
    }

    fn postgres_cpu_seconds(&self) -> Result<Option<f64>> {
        let postgres = self.postgres.as_ref();
        postgres.map(|it| it.server.cpu_seconds()).transpose()
    }

    /// None unless the output is one file. What SQLite leaves in its log counts too.
    fn file_megabytes(&self, case: &Case) -> Option<f64> {
        let name = case.output.split_whitespace().next()?;
        let bytes = |name: &str| {
            let file = fs::metadata(self.folder.path().join(name)).ok()?;
            file.is_file().then_some(file.len())
        };
        Some((bytes(name)? + bytes(&format!("{name}-wal")).unwrap_or(0)) as f64 / 1e6)
    }

    fn fill(&self, text: &str) -> String {
        let postgres = self
            .postgres
            .as_ref()
            .map(Postgres::url)
            .unwrap_or_default();
        text.replace("{sim}", &self.sim.url)
            .replace("{postgres}", &postgres)
    }

    /// Nothing of the developer's environment, such as a real key or a proxy, reaches a program.
    fn command(&self, program: Program, arguments: &str) -> Command {
        let mut command = Usage::timer(self.folder.path());
        command.args(self.programs.words(program));
        command.args(arguments.split_whitespace().map(|word| self.fill(word)));
        let stripe_key = match self.case.is_whole_account {
            true => "sk_live_bench",
            false => "sk_test_bench",
        };
        command.env_clear().envs([
            ("STRIPE_SECRET_KEY", stripe_key),
            ("STRIPE_API_BASE_URL", &self.sim.url),
            ("PAYPAL_CLIENT_ID", "mock-client"),
            ("PAYPAL_CLIENT_SECRET", "mock-secret"),
            ("PAYPAL_API_BASE_URL", &self.sim.url),
            ("PAYPAL_MOCK_MODE", "true"),
            ("PAYSLUICE_HASH_KEY", "a-key-for-benchmarks"),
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
