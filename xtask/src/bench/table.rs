//! A suite's results, printed as they come.

use std::collections::HashMap;

use anyhow::Result;

use super::{
    case::Case,
    figure::Figure::{self, Cpu, Memory, PostgresCpu, Requests, Throttled, Wall},
    measure::Measure,
};

pub(super) struct Table<'a> {
    columns: Vec<Figure>,
    earlier: HashMap<&'a str, Measure>,
    pub(super) has_failure: bool,
}

impl<'a> Table<'a> {
    /// The suite's own columns follow those that every table has.
    pub(super) fn start(cases: &[Case], own_columns: &[Figure]) -> Self {
        let mut columns = vec![Wall, Cpu, Memory, Requests, Throttled];
        columns.extend(cases.iter().any(Case::uses_postgres).then_some(PostgresCpu));
        columns.extend(own_columns);
        let table = Self {
            columns,
            earlier: HashMap::new(),
            has_failure: false,
        };
        table.print("Case", |figure| figure.heading().to_owned(), "Targets");
        println!("|---|{}---|", "--:|".repeat(table.columns.len()));
        table
    }

    pub(super) fn add(&mut self, case: &'a Case, outcome: Result<Measure>) {
        let name = case.name.as_str();
        match outcome {
            Ok(measure) => {
                let verdicts: Vec<_> = case
                    .targets
                    .iter()
                    .filter_map(|target| target.verdict(&measure, &self.earlier))
                    .collect();
                self.print(name, |figure| figure.cell(&measure), &verdicts.join("; "));
                self.earlier.insert(name, measure);
            }
            Err(error) => {
                self.print(name, |_| String::new(), "**failed**");
                eprintln!("{name}: {error:#}");
                self.has_failure = true;
            }
        }
    }

    fn print(&self, first: &str, cell: impl Fn(Figure) -> String, last: &str) {
        let cells: Vec<_> = self.columns.iter().copied().map(cell).collect();
        println!("| {first} | {} | {last} |", cells.join(" | "));
    }
}
