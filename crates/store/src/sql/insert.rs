//! Recognizes `INSERT INTO table [(columns)] VALUES (…)` in the user's query, and MySQL's other
//! spellings of it, so that its table can be checked like any other.

use super::{
    Dialect, TableName,
    query::is_mark,
    tokens::{Kind, Token},
};

/// The words that may stand between MySQL's verb and the table.
const MYSQL_MODIFIERS: [&str; 5] = ["DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO", "LOW_PRIORITY"];

#[derive(Clone)]
pub(crate) struct Insert {
    pub(crate) table: TableName,
    /// The columns that it names. If it names none, it fills the table's columns in order.
    pub(crate) columns: Option<Vec<String>>,
    /// For each value, its parameter's position if it is nothing but a mark.
    pub(crate) values: Vec<Option<usize>>,
}

impl Insert {
    pub(super) fn recognize(tokens: &[Token<'_>], dialect: Dialect) -> Option<Self> {
        let first = tokens.first()?;
        if !first.is("INSERT") && !first.is("REPLACE") {
            return None;
        }
        if dialect == Dialect::MySql {
            return Self::in_mysql(&tokens[1..]);
        }
        let into = tokens.iter().position(|token| token.is("INTO"))?;
        let values = tokens.iter().position(|token| token.is("VALUES"))?;
        let head = tokens.get(into + 1..values)?;
        if head
            .iter()
            .any(|token| token.is("SELECT") || token.is("SET"))
        {
            return None;
        }
        let opening = head.iter().position(|token| token.is("("));
        let (path, columns) = head.split_at(opening.unwrap_or(head.len()));

        let marks_before = head.iter().filter(|token| is_mark(token)).count();
        Some(Self {
            table: table_name(path, dialect)?,
            columns: match columns {
                [] => None,
                _ => Some(names(&items(columns)?, dialect)?),
            },
            values: bare_marks(&items(&tokens[values + 1..])?, marks_before),
        })
    }

    /// Reads what follows the verb. Of an `INSERT … SELECT` it tells only the table.
    fn in_mysql(tokens: &[Token<'_>]) -> Option<Self> {
        let is_modifier = |token: &&Token<'_>| MYSQL_MODIFIERS.iter().any(|it| token.is(it));
        let tokens = &tokens[tokens.iter().take_while(is_modifier).count()..];
        let has_database = tokens.get(1).is_some_and(|token| token.is("."));
        let (path, mut rest) = tokens.split_at_checked(if has_database { 3 } else { 1 })?;
        if rest.first()?.is("PARTITION") {
            rest = after_list(rest)?;
        }
        let mut columns = None;
        if let Some(listed) = items(rest).filter(|_| !rest.get(1).is_some_and(|it| it.is("SELECT")))
        {
            columns = names(&listed, Dialect::MySql);
            rest = after_list(rest)?;
        }
        let values = match rest {
            [word, row, list @ ..] if word.is("VALUES") && row.is("ROW") => items(list)?,
            [word, list @ ..] if word.is("VALUES") || word.is("VALUE") => items(list)?,
            [word, assignments @ ..] if word.is("SET") => {
                let (targets, values) = assigned(assignments)?;
                columns = Some(targets);
                values
            }
            _ => Vec::new(),
        };
        Some(Self {
            table: table_name(path, Dialect::MySql)?,
            columns,
            values: bare_marks(&values, 0),
        })
    }
}

/// For each value, its parameter's position if it is nothing but a mark.
fn bare_marks(values: &[&[Token<'_>]], mut marks_before: usize) -> Vec<Option<usize>> {
    let position_of = |value: &&[Token<'_>]| {
        let position = marks_before;
        marks_before += value.iter().filter(|token| is_mark(token)).count();
        matches!(value, [only] if is_mark(only)).then_some(position)
    };
    values.iter().map(position_of).collect()
}

/// The columns and the values of MySQL's `SET a = 1, b = 2`.
fn assigned<'a, 'b>(tokens: &'a [Token<'b>]) -> Option<(Vec<String>, Vec<&'a [Token<'b>]>)> {
    let (mut columns, mut values, mut depth) = (Vec::new(), Vec::new(), 0);
    let mut is_outside = |token: &Token<'_>| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    };
    let end = tokens
        .iter()
        .position(|it| is_outside(it) && (it.is("AS") || it.is("ON")));
    for assignment in tokens[..end.unwrap_or(tokens.len())].split(|it| is_outside(it) && it.is(","))
    {
        let (column, value) = assignment.split_at(assignment.iter().position(|it| it.is("="))?);
        columns.push(name(column.last()?, Dialect::MySql)?);
        values.push(&value[1..]);
    }
    Some((columns, values))
}

/// What follows the first list of names in parentheses.
fn after_list<'a, 'b>(tokens: &'a [Token<'b>]) -> Option<&'a [Token<'b>]> {
    tokens.get(tokens.iter().position(|token| token.is(")"))? + 1..)
}

fn names(items: &[&[Token<'_>]], dialect: Dialect) -> Option<Vec<String>> {
    // MySQL lets the table's name stand before a column's.
    let name_of = |item: &&[Token<'_>]| match dialect {
        Dialect::MySql => name(item.last()?, dialect),
        _ => name(item.first()?, dialect),
    };
    items.iter().map(name_of).collect()
}

/// Reads `name` or `schema.name`, and overlooks what follows.
pub(super) fn table_name(path: &[Token<'_>], dialect: Dialect) -> Option<TableName> {
    let mut parts = path
        .rsplit(|token| token.is("."))
        .map(|part| name(part.first()?, dialect));
    Some(TableName {
        name: parts.next()??,
        schema: parts.next().flatten(),
    })
}

fn name(token: &Token<'_>, dialect: Dialect) -> Option<String> {
    match (token.kind, dialect) {
        (Kind::Word, Dialect::Sqlite | Dialect::MySql) => Some(token.text.to_owned()),
        (Kind::Word, Dialect::Postgres) => Some(token.text.to_ascii_lowercase()),
        (Kind::QuotedName, _) => {
            let (inner, quote) = token.text[1..].split_at(token.text.len() - 2);
            Some(inner.replace(&quote.repeat(2), quote))
        }
        _ => None,
    }
}

/// The items of the list in parentheses with which `tokens` starts.
fn items<'a, 'b>(tokens: &'a [Token<'b>]) -> Option<Vec<&'a [Token<'b>]>> {
    tokens.first().filter(|first| first.is("("))?;
    let (mut items, mut start, mut depth) = (Vec::new(), 1, 0);
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            "(" | "[" => depth += 1,
            "," | ")" if depth == 1 => {
                items.push(&tokens[start..at]);
                if token.is(")") {
                    return Some(items);
                }
                start = at + 1;
            }
            ")" | "]" => depth -= 1,
            _ => {}
        }
    }
    None
}
