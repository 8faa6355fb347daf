//! Standard output, for the commands whose data is one text.

use std::io::{self, Write};

use paysluice_flow::{Error, ErrorKind};

pub(crate) fn print(text: &str) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    (out.write_all(text.as_bytes()).and_then(|()| out.flush())).map_err(|error| {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Error::new(ErrorKind::OutputClosed, error),
            _ => Error::failed(format!("cannot write to standard output: {error}")),
        }
    })
}

/// Lines up cells under a heading. The columns at the positions in `numbers` align to the right.
pub(crate) fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    numbers: &[usize],
) -> String {
    let rows: Vec<_> = [heading.map(String::from)]
        .into_iter()
        .chain(rows)
        .collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .enumerate()
            .map(|(at, (cell, width))| {
                if numbers.contains(&at) {
                    format!("{cell:>width$}  ")
                } else {
                    format!("{cell:width$}  ")
                }
            });
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
