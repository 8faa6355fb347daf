//! The manual's job files, and pieces of them.

use paysluice_sim::Scenario;

use super::pages::code;
use crate::support::Sandbox;

const SOURCE: &str = r#"source { PayPal {
    client_id = mock-client, client_secret = mock-secret, mock_mode = true, api_base_url = ${SIM}
    start_date = "2026-03-01T00:00:00Z", end_date = "2026-03-02T00:00:00Z"
} }"#;
const SINK: &str = "sink { Console {} }";

/// A whole job around a piece, whose first word tells where it belongs.
fn completed(piece: &str) -> String {
    match piece.split_whitespace().next().unwrap() {
        "env" | "source" => piece.to_owned(),
        "transform" => format!("{SOURCE}\n{piece}\n{SINK}"),
        "sink" => format!("{SOURCE}\n{piece}"),
        "FieldMapper" | "Filter" | "JsonPath" => completed(&format!("transform {{\n{piece}}}")),
        "query" => format!(
            r#"{SOURCE}
            transform {{ Filter {{ include_fields = [content] }} }}
            sink {{ Jdbc {{ url = "jdbc:sqlite:books.db", {piece} }} }}"#
        ),
        other => panic!("cannot tell where {other} belongs in a job"),
    }
}

#[test]
fn every_job_in_the_manual_passes_the_check() {
    let sandbox = Sandbox::new(Scenario::default());
    for piece in code("hocon") {
        let job = completed(&piece).replace("db.example.com", &sandbox.url["http://".len()..]);
        sandbox.write("job.conf", &job);
        let check = sandbox.paysluice("run job.conf --check");
        let outcome = check.env("DB_PASSWORD", "password").run();
        assert_eq!(outcome.code, 0, "{}\n{job}", outcome.stderr);
    }
    assert_eq!(sandbox.requests(), 0);
}
