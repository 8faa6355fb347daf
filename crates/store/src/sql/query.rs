//! The user's own statement, with its marks tied to columns.

use paysluice_schema::{Field, Schema, Type};

use super::{
    Dialect,
    insert::Insert,
    statements,
    tokens::{Kind, Token, tokens},
};

/// Word pairs with which a statement drops or overwrites a row that resembles another.
const DEDUPLICATION: [[&str; 2]; 11] = [
    ["DELAYED", "IGNORE"],
    ["HIGH_PRIORITY", "IGNORE"],
    ["LOW_PRIORITY", "IGNORE"],
    ["DUPLICATE", "KEY"],
    ["INSERT", "IGNORE"],
    ["IGNORE", "INTO"],
    ["ON", "CONFLICT"],
    ["OR", "IGNORE"],
    ["OR", "REPLACE"],
    ["REPLACE", "INTO"],
    ["MERGE", "INTO"],
];

#[derive(Clone)]
pub(crate) struct Query {
    /// The statement, with the database's own parameters.
    pub(crate) sql: String,
    /// For each parameter, the column that it takes and that column's position.
    pub(crate) parameters: Vec<(usize, Field)>,
    /// Where the parameters go, if the statement is plain enough to tell.
    pub(crate) insert: Option<Insert>,
    /// Whether it drops or overwrites a row that resembles another.
    pub(crate) deduplicates: bool,
}

impl Query {
    /// Checks the statement against the columns. An error is worded to follow the option's name.
    pub(crate) fn parse(sql: &str, dialect: Dialect, schema: &Schema) -> Result<Self, String> {
        let [sql] = statements(sql, dialect)?[..] else {
            return Err("must be one statement".into());
        };
        let tokens = tokens(sql, dialect)?;
        let deduplicates =
            |[a, b]: &&[&str; 2]| tokens.windows(2).any(|pair| pair[0].is(a) && pair[1].is(b));
        // MySQL lets `REPLACE` go without `INTO`.
        let replaces = tokens.first().is_some_and(|first| first.is("REPLACE"));
        let deduplication = DEDUPLICATION
            .iter()
            .find(deduplicates)
            .or(replaces.then_some(&["REPLACE", "INTO"]));
        if schema.rows_may_repeat()
            && let Some([a, b]) = deduplication
        {
            return Err(format!(
                "must not use {a} {b}: {}",
                crate::existing::REPEATS
            ));
        }
        let (parameters, insert) = (bind(&tokens, schema)?, Insert::recognize(&tokens, dialect));
        // MySQL's floats round without a warning, and some of its tables cannot roll back.
        let inserts = tokens.first().is_some_and(|it| it.is("INSERT")) || replaces;
        if dialect == Dialect::MySql && inserts && insert.is_none() {
            return Err(
                "must show its table and columns, as in `INSERT INTO t (a, b) VALUES (?, ?)`"
                    .into(),
            );
        }
        Ok(Self {
            sql: native_marks(sql, &tokens, &parameters, dialect),
            parameters,
            deduplicates: deduplication.is_some(),
            insert,
        })
    }
}

pub(super) fn is_mark(token: &Token<'_>) -> bool {
    matches!(token.kind, Kind::Mark | Kind::NamedMark)
}

fn bind(tokens: &[Token<'_>], schema: &Schema) -> Result<Vec<(usize, Field)>, String> {
    let of_kind = |kind| tokens.iter().filter(move |token| token.kind == kind);
    let positional = of_kind(Kind::Mark).count();
    let named = of_kind(Kind::NamedMark).count();
    let fields = schema.fields();
    let columns = schema.names().collect::<Vec<_>>().join(", ");
    if of_kind(Kind::NativeMark).next().is_some() || positional > 0 && named > 0 {
        return Err("must mark its values either all with `?` or all with `:column`".into());
    }
    if named == 0 {
        if positional != fields.len() {
            return Err(format!(
                "has {positional} `?` marks and needs {}, one for each of: {columns}",
                fields.len()
            ));
        }
        return Ok(fields.iter().cloned().enumerate().collect());
    }
    let parameters = of_kind(Kind::NamedMark)
        .map(|mark| {
            let position = schema
                .position(&mark.text[1..])
                .ok_or_else(|| format!("has `{}`, but the columns are: {columns}", mark.text))?;
            Ok((position, fields[position].clone()))
        })
        .collect::<Result<Vec<_>, String>>()?;
    match fields
        .iter()
        .find(|field| parameters.iter().all(|(_, bound)| bound != *field))
    {
        Some(left_out) => Err(format!(
            "has no `:{}`; add it, or drop that column with a Filter transform",
            left_out.name
        )),
        None => Ok(parameters),
    }
}

fn native_marks(
    sql: &str,
    tokens: &[Token<'_>],
    parameters: &[(usize, Field)],
    dialect: Dialect,
) -> String {
    let mut marks = (1..)
        .zip(parameters)
        .map(|(number, (_, field))| match (dialect, field.ty) {
            (Dialect::Sqlite, _) => format!(" ?{number} "),
            (Dialect::Postgres, _) => format!(" ${number} "),
            // An amount travels as text, which an expression would turn into a float.
            (Dialect::MySql, Type::Decimal) => {
                format!(" CAST(? AS {}) ", dialect.column_type(field.ty))
            }
            (Dialect::MySql, _) => " ? ".to_owned(),
        });
    let (mut rewritten, mut copied) = (String::new(), 0);
    for token in tokens {
        let replacement = if is_mark(token) {
            marks.next().unwrap_or_default()
        } else if token.is("??") && dialect == Dialect::Postgres {
            // JDBC's way to write the operator `?`.
            "?".to_owned()
        } else {
            continue;
        };
        rewritten.extend([&sql[copied..token.start], &replacement]);
        copied = token.end();
    }
    rewritten + &sql[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(sql: &str) -> Result<Query, String> {
        let fields = ["id", "note"].map(|name| Field::nullable(name, Type::Text));
        let schema = Schema::new(fields).with_repeating_rows();
        Query::parse(sql, Dialect::Postgres, &schema)
    }

    #[test]
    fn only_marks_outside_strings_and_casts_become_parameters() {
        let query = parse("SELECT :note::jsonb ?? ':id?',:id,:note; -- ?").unwrap();
        assert_eq!(query.sql, "SELECT  $1 ::jsonb ? ':id?', $2 , $3 ");
        let positions: Vec<_> = query.parameters.iter().map(|(at, _)| *at).collect();
        assert_eq!(positions, [1, 0, 1]);
    }

    #[test]
    fn mysql_cannot_drop_a_repeated_row_by_another_spelling() {
        let schema = Schema::new([Field::nullable("id", Type::Text)]).with_repeating_rows();
        for (sql, reason) in [
            ("insert low_priority ignore t values (?)", "lose"),
            (
                "insert t value (?) /*!50000 on duplicate key update id = id */",
                "write it out",
            ),
            ("insert 't' values (?)", "must show its table"),
        ] {
            let error = Query::parse(sql, Dialect::MySql, &schema).err().unwrap();
            assert!(error.contains(reason), "{sql}: {error}");
        }
    }

    #[test]
    fn a_query_that_cannot_take_the_rows_is_refused_with_the_reason() {
        for (sql, reason) in [
            ("SELECT ?", "has 1 `?` marks and needs 2"),
            ("SELECT ?, :id", "either all"),
            ("SELECT ?, ?, $1", "either all"),
            ("SELECT :id", "has no `:note`"),
            ("SELECT :id, :nope", "has `:nope`"),
            ("SELECT ?, ?; SELECT 1", "one statement"),
            ("SELECT ?, ?, 'open", "never closed"),
            ("INSERT INTO t VALUES (?, ?) on conflict DO NOTHING", "lose"),
        ] {
            let error = parse(sql).err().unwrap();
            assert!(error.contains(reason), "{sql}: {error}");
        }
    }
}
