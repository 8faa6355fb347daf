#![cfg(test)]
//! Jobs as a user writes them: built, and run against the simulator on loopback.

mod editors;
mod examples;
mod export;
mod messages;
mod runs;
mod sources;
mod variables;

use std::{fs, future::pending, path::Path};

use paysluice_job::{Job, Variables};
use paysluice_sim::{History, Scenario, Server, Shape, Simulator};
use serde_json::Value;
use tempfile::TempDir;

/// 2026-03-01 and 2026-03-03, between which the simulator has all its records.
const START: i64 = 1_772_323_200;
const END: i64 = START + 2 * 86_400;
const STRIPE_OBJECTS: usize = 30;
const PAYPAL_ROWS: usize = 20;

/// Source blocks that read the simulator, with no closing brace.
const STRIPE: &str = "Stripe { secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${url}";
const PAYPAL: &str = r#"PayPal { client_id = mock-client, client_secret = mock-secret, mock_mode = true, api_base_url = ${url}, start_date = "2026-03-01T00:00:00Z", end_date = "2026-03-03T00:00:00Z""#;

/// The providers, and a scratch folder.
struct World {
    sim: Simulator,
    server: Server,
    folder: TempDir,
}

impl World {
    async fn new() -> Self {
        let mut scenario = Scenario {
            record_requests: true,
            ..Scenario::default()
        };
        let inside = START + 60..END - 60;
        scenario.stripe.history = History::spread(STRIPE_OBJECTS, inside.clone(), Shape::Even);
        scenario.paypal.history = History::spread(PAYPAL_ROWS, inside, Shape::Even);
        let sim = Simulator::new(scenario);
        Self {
            server: sim.listen(0).await.unwrap(),
            sim,
            folder: TempDir::new().unwrap(),
        }
    }

    fn variables(&self) -> Variables {
        let out = self.folder.path().to_str().unwrap();
        variables(&self.server.url(), out)
    }

    async fn run(&self, text: &str) {
        run(Job::parse("job.conf", text, &self.variables()).unwrap()).await;
    }

    /// The text of the one file in a subfolder.
    fn only_file(&self, folder: &str) -> String {
        let files = fs::read_dir(self.folder.path().join(folder)).unwrap();
        let files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        assert_eq!(files.len(), 1, "{files:?}");
        fs::read_to_string(&files[0]).unwrap()
    }

    fn stripe_objects(&self) -> Vec<Value> {
        let lines: Vec<_> = self.sim.stripe_objects(None, None).collect();
        json_lines(&lines.join("\n"))
    }
}

fn variables(url: &str, out: &str) -> Variables {
    Variables::from_map([
        ("url", url),
        ("stripe_url", url),
        ("paypal_url", url),
        ("paypal_mock", "true"),
        ("out", out),
        ("STRIPE_SECRET_KEY", "sk_test_example"),
        ("PAYPAL_CLIENT_ID", "mock-client"),
        ("PAYPAL_CLIENT_SECRET", "mock-secret"),
        ("AWS_ENDPOINT_URL", url),
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "key"),
    ])
}

/// For jobs that are built and never run.
fn idle_variables() -> Variables {
    variables("http://127.0.0.1:9", "unused")
}

async fn run(job: Job) {
    job.into_pipeline().run(pending()).await.unwrap();
}

fn json_lines(text: &str) -> Vec<Value> {
    let lines = text.lines();
    lines.map(|it| serde_json::from_str(it).unwrap()).collect()
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}
