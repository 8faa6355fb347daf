//! Recognizes `INSERT INTO table [(columns)] VALUES (…)` in the user's query, so that its table
//! can be checked like any other.

use super::{
    Dialect, TableName,
    query::is_mark,
    tokens::{Kind, Token},
};

#[derive(Clone)]
pub(crate) struct Insert {
    pub(crate) table: TableName,
    /// None stands for the table's columns in order.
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

        let name = |tokens: &[Token<'_>]| name(tokens.first()?, dialect);
        let table = table_name(path, dialect)?;
        let columns = match columns {
            [] => None,
            _ => Some((items(columns)?.into_iter().map(name)).collect::<Option<_>>()?),
        };
        let mut marks = head.iter().filter(|token| is_mark(token)).count();
        let values = (items(&tokens[values + 1..])?.into_iter())
            .map(|value| {
                let position = marks;
                marks += value.iter().filter(|token| is_mark(token)).count();
                matches!(value, [only] if is_mark(only)).then_some(position)
            })
            .collect();
        Some(Self {
            table,
            columns,
            values,
        })
    }
}

/// Reads `name` or `schema.name`, and overlooks what follows.
pub(super) fn table_name(path: &[Token<'_>], dialect: Dialect) -> Option<TableName> {
    let mut parts = (path.rsplit(|token| token.is("."))).map(|part| name(part.first()?, dialect));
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
