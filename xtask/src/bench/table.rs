//! A suite's results, printed as they come.

use std::collections::HashMap;

use anyhow::Result;

use super::{case::Case, measure::Measure};

pub(super) struct Table<'a> {
    earlier: HashMap<&'a str, Measure>,
    pub(super) has_failure: bool,
}

impl<'a> Table<'a> {
    pub(super) fn start() -> Self {
        println!("| Case | Wall, s | CPU, s | Peak, MB | Requests | 429s | Targets |");
        println!("|---|--:|--:|--:|--:|--:|---|");
        Self {
            earlier: HashMap::new(),
            has_failure: false,
        }
    }

    pub(super) fn add(&mut self, case: &'a Case, outcome: Result<Measure>) {
        let name = case.name.as_str();
        match outcome {
            Ok(measure) => {
                let verdicts: Vec<_> = (case.targets.iter())
                    .filter_map(|target| target.verdict(&measure, &self.earlier))
                    .collect();
                println!("| {name} | {measure} | {} |", verdicts.join("; "));
                self.earlier.insert(name, measure);
            }
            Err(error) => {
                println!("| {name} | | | | | | **failed** |");
                eprintln!("{name}: {error:#}");
                self.has_failure = true;
            }
        }
    }
}
