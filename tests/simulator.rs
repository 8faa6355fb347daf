//! `paysluice sim`.

use std::io::{BufRead, BufReader, pipe};

use paysluice_sim::Scenario;
use rustix::process::Signal;

use crate::support::{Sandbox, json_lines};

#[test]
fn sim_prints_its_url_and_serves_both_providers_until_it_is_stopped() {
    let sandbox = Sandbox::new(Scenario::default());
    let (reader, writer) = pipe().unwrap();
    let sim = sandbox.paysluice("sim --days 20 --stripe-objects 12 --paypal-rows 9");
    let sim = sim.stdout(writer).spawn();
    let url = BufReader::new(reader).lines().next().unwrap().unwrap();
    assert!(url.starts_with("http://127.0.0.1:"));
    for (provider, rows) in [("stripe", 12), ("paypal", 9)] {
        let export = sandbox.reading(&format!("export {provider} --since 30d"));
        let export = export.args(&format!("--set {provider}.api_base_url={url}"));
        assert_eq!(json_lines(&export.succeeds().stdout).len(), rows);
    }
    sim.signal(Signal::INT);
    sim.wait().exited(130);
}
