use paysluice_ledger::{BookStatement, Statement};

use crate::{accounts, grid::Grid, words};

pub(crate) fn render(statement: &Statement) -> String {
    let mut parts = vec![words::scope(statement) + "\n"];
    let summary = accounts::summary(statement);
    parts.extend((!summary.is_empty()).then(|| summary.join("\n") + "\n"));
    parts.extend(accounts::books_in_order(statement).into_iter().map(section));
    parts.push(words::notes(statement).join("\n") + "\n");
    parts.join("\n")
}

fn section(book: &BookStatement) -> String {
    let Grid {
        header, mut rows, ..
    } = Grid::of(book);
    rows.insert(0, header.into_iter().map(str::to_owned).collect());
    let mut lines = vec![String::new(); rows.len()];
    for column in 0..rows[0].len() {
        let width = rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        for (line, row) in lines.iter_mut().zip(&rows) {
            *line += &match column {
                0 => format!("{:<width$}", row[column]),
                _ => format!("  {:>width$}", row[column]),
            };
        }
    }
    let rate = words::fee_rate(book).map(|rate| format!("Fees are {rate} of sales.\n"));
    format!(
        "{}\n{}\n{}",
        book.check,
        lines.join("\n"),
        rate.unwrap_or_default()
    )
}
