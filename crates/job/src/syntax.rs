//! A job as written: values with their positions, and references not yet followed.

mod cursor;
mod hocon;
mod json;
#[cfg(test)]
mod tests;

use std::path::Path;

use indexmap::IndexMap;

use crate::error::{Position, Result};

/// The top-level keys that hold ordered lists of plugins.
pub(crate) const SECTIONS: [&str; 3] = ["source", "transform", "sink"];
/// The option that says which plugin a block configures.
pub(crate) const PLUGIN_NAME: &str = "plugin_name";

/// Parses strict JSON if the file's name ends in `.json`, else HOCON.
pub(crate) fn parse(file_name: &str, text: &str) -> Result<Fields> {
    // Line ends mean the same on every system, also inside `"""`.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let cursor = cursor::Cursor::new(&text);
    if cursor.sees(r"{\rtf") {
        return Err(cursor.error(
            "this is rich text (RTF); save the job as plain text (in TextEdit: Format, Make Plain Text)",
        ));
    }
    let extension = Path::new(file_name).extension().unwrap_or_default();
    if extension.eq_ignore_ascii_case("json") {
        json::parse(cursor)
    } else if extension.eq_ignore_ascii_case("sql") {
        Err(Position::Outside.error("jobs written in SQL are not supported; use HOCON or JSON"))
    } else {
        hocon::parse(cursor)
    }
}

pub(crate) struct Expr {
    pub(crate) at: Position,
    pub(crate) kind: Kind,
}

pub(crate) enum Kind {
    Null,
    /// Unquoted text, which includes numbers and booleans.
    Bare(String),
    /// Text in quotes, which may mention variables.
    Quoted(String),
    /// The white space between two parts of a [`Kind::Join`].
    Gap(String),
    /// `${a->b}` or `${?a}` outside quotes.
    Reference {
        path: Vec<String>,
        optional: bool,
    },
    List(Vec<Expr>),
    Object(Fields),
    /// Values side by side on one line.
    Join(Vec<Expr>),
}

pub(crate) type Fields = IndexMap<String, Field>;

/// Every assignment to one key of an object, in order.
pub(crate) struct Field {
    /// Where its key first stands.
    pub(crate) key: Position,
    pub(crate) assignments: Vec<Assignment>,
}

pub(crate) struct Assignment {
    pub(crate) value: Expr,
    /// Written with `+=`.
    pub(crate) appends: bool,
}

impl From<Expr> for Assignment {
    fn from(value: Expr) -> Self {
        Self {
            value,
            appends: false,
        }
    }
}

/// Records an assignment. Objects that are written out merge at once, so that a reference can
/// reach into one without evaluating all of it.
fn assign(fields: &mut Fields, name: String, key: Position, new: Assignment) {
    let field = fields.entry(name).or_insert(Field {
        key,
        assignments: Vec::new(),
    });
    let earlier = field
        .assignments
        .last_mut()
        .filter(|earlier| !earlier.appends && !new.appends)
        .map(|earlier| &mut earlier.value.kind);
    match (earlier, new.value.kind) {
        (Some(Kind::Object(earlier)), Kind::Object(later)) => {
            for (name, field) in later {
                for assignment in field.assignments {
                    assign(earlier, name.clone(), field.key, assignment);
                }
            }
        }
        (_, kind) => field.assignments.push(Assignment {
            value: Expr { kind, ..new.value },
            ..new
        }),
    }
}

/// An object of one field.
fn single(name: String, key: Position, assignment: Assignment) -> Expr {
    let mut fields = Fields::new();
    assign(&mut fields, name, key, assignment);
    Expr {
        at: key,
        kind: Kind::Object(fields),
    }
}
