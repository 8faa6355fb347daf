use std::io;

use paysluice_flow::InvalidOption;
use paysluice_schema::{Batch, Schema};

use super::naming::{LONGEST_NAME, is_visible_name};
use crate::format::append_plain;

/// What Hive, Spark and their kin read back as null.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// Says which subfolder a row belongs in.
pub(super) struct Partitioning {
    segments: Vec<Segment>,
}

enum Segment {
    Fixed(String),
    /// The value of the column at this position.
    Value(usize),
}

impl Partitioning {
    /// `columns` are positions in `schema`. If `must_show_all`, the files do not hold them.
    pub(super) fn new(
        expression: Option<&str>,
        columns: &[usize],
        must_show_all: bool,
        schema: &Schema,
    ) -> Result<Self, InvalidOption> {
        let refusal = |requirement| InvalidOption::new("partition_dir_expression", requirement);
        let default: Vec<_> = (0..columns.len())
            .map(|n| format!("${{k{n}}}=${{v{n}}}"))
            .collect();
        let default = default.join("/");
        let mut rest = expression.unwrap_or(&default).trim_matches('/');

        let mut segments = Vec::new();
        while let Some((fixed, after)) = rest.split_once("${") {
            let placeholder = || {
                let (name, after) = after.split_once('}')?;
                let (letter, number) = name.split_at_checked(1)?;
                let column = *columns.get(number.parse::<usize>().ok()?)?;
                let segment = match letter {
                    "k" => Segment::Fixed(escape(schema.names().nth(column)?)),
                    "v" => Segment::Value(column),
                    _ => return None,
                };
                Some((segment, after))
            };
            let (segment, after) = placeholder().ok_or_else(|| {
                refusal("may use only ${k0}, ${v0} and so on, a pair for each of `partition_by`")
            })?;
            segments.extend([Segment::Fixed(fixed.to_owned()), segment]);
            rest = after;
        }
        segments.push(Segment::Fixed(rest.to_owned()));

        let shows = |column| {
            segments
                .iter()
                .any(|p| matches!(p, Segment::Value(c) if c == column))
        };
        if must_show_all && !columns.iter().all(shows) {
            return Err(refusal(
                "must hold each column's value (${v0}, ${v1}…) unless \
                 `is_partition_field_write_in_file` is true, or that value would be lost",
            ));
        }
        let partitioning = Self { segments };
        // An escaped value is never empty and has no `/` or leading dot, so any one stands for all.
        if !partitioning.example().split('/').all(is_visible_name) {
            return Err(refusal(
                "must give folders below `path`, none with an empty name or a leading dot",
            ));
        }
        Ok(partitioning)
    }

    fn example(&self) -> String {
        let texts = self.segments.iter().map(|segment| match segment {
            Segment::Fixed(text) => text.as_str(),
            Segment::Value(_) => "x",
        });
        texts.collect()
    }

    /// How many folders lie between the sink's and a file.
    pub(super) fn depth(&self) -> usize {
        self.example().split('/').count()
    }

    /// The row's subfolder, with a `/` at its end.
    pub(super) fn folder(&self, batch: &Batch, row: usize) -> io::Result<String> {
        let mut folder = String::new();
        for segment in &self.segments {
            match segment {
                Segment::Fixed(text) => folder.push_str(text),
                Segment::Value(column) => {
                    let mut text = Vec::new();
                    append_plain(batch.columns()[*column].get(row), &mut text)?;
                    folder.push_str(&escape(&String::from_utf8_lossy(&text)));
                }
            }
        }
        if folder.split('/').any(|name| name.len() > LONGEST_NAME) {
            return Err(io::Error::other(
                "a value of `partition_by` is too long for a folder's name of 255 bytes; \
                 partition by a column of short values",
            ));
        }
        folder.push('/');
        Ok(folder)
    }
}

/// Percent-encodes what would mean something in a path, as readers of Hive partitions expect.
fn escape(value: &str) -> String {
    if value.is_empty() {
        return NO_VALUE.to_owned();
    }
    let mut escaped = String::with_capacity(value.len());
    for (position, character) in value.char_indices() {
        let is_plain = match character {
            // Readers skip a name that starts with either, and `NO_VALUE` starts with one.
            '.' | '_' => position > 0,
            '-' => true,
            _ => character.is_ascii_alphanumeric() || !character.is_ascii(),
        };
        if is_plain {
            escaped.push(character);
        } else {
            escaped.push_str(&format!("%{:02X}", u32::from(character)));
        }
    }
    escaped
}
