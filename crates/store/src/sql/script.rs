//! Cuts the user's SQL into statements, none of which can end our transaction.
//!
//! The drivers run one statement a call and refuse more. So even where this module and a database
//! disagree on where a statement ends, nothing runs whose first word was not checked here.

use super::{
    Dialect, TableName,
    insert::table_name,
    tokens::{Token, tokens},
};

const TRANSACTION_CONTROL: [&str; 9] = [
    "ABORT",
    "BEGIN",
    "COMMIT",
    "END",
    "PREPARE",
    "RELEASE",
    "ROLLBACK",
    "SAVEPOINT",
    "START",
];

/// In MySQL, most other statements commit by themselves, and a procedure may.
const MYSQL_TRANSACTIONAL: [&str; 6] = ["DELETE", "INSERT", "REPLACE", "SELECT", "UPDATE", "WITH"];

/// The statements of `sql`, at least one. An error is worded to follow the option's name.
pub(crate) fn statements(sql: &str, dialect: Dialect) -> Result<Vec<&str>, String> {
    let tokens = tokens(sql, dialect)?;
    let mut statements = Vec::new();
    let mut rest = &tokens[..];
    while !rest.is_empty() {
        let (statement, after) = rest.split_at(statement_length(rest));
        rest = after.get(1..).unwrap_or_default();
        let (Some(first), Some(last)) = (statement.first(), statement.last()) else {
            continue;
        };
        if let Some(word) = TRANSACTION_CONTROL.iter().find(|word| first.is(word)) {
            return Err(format!(
                "must not use {word}: it already runs inside the load's one transaction"
            ));
        }
        let text = &sql[first.start..last.end()];
        if dialect == Dialect::MySql
            && !MYSQL_TRANSACTIONAL.iter().any(|word| first.is(word))
            && committing_truncation(text, dialect).is_none()
        {
            return Err(format!(
                "may only use {} and TRUNCATE in MySQL, where other statements can commit the \
                 load's one transaction",
                MYSQL_TRANSACTIONAL.join(", ")
            ));
        }
        if statement.iter().any(|token| token.text.starts_with("/*")) {
            return Err(
                "must not hide SQL in a comment that starts with `/*!`; write it out".into(),
            );
        }
        statements.push(text);
    }
    if statements.is_empty() {
        return Err("must hold a statement".into());
    }
    Ok(statements)
}

/// The table of a `TRUNCATE` that would commit, and so has to run as a `DELETE`.
pub(crate) fn committing_truncation(statement: &str, dialect: Dialect) -> Option<TableName> {
    let tokens = tokens(statement, dialect).ok()?;
    let path = match &tokens[..] {
        [verb, ..] if dialect != Dialect::MySql || !verb.is("TRUNCATE") => return None,
        [_, noun, path @ ..] if noun.is("TABLE") => path,
        [_, path @ ..] => path,
        [] => return None,
    };
    match path {
        [_] => table_name(path, dialect),
        [_, dot, _] if dot.is(".") => table_name(path, dialect).filter(|it| it.schema.is_some()),
        _ => None,
    }
}

/// The body of a trigger or a function, `BEGIN …; END`, holds semicolons that end nothing.
fn statement_length(tokens: &[Token<'_>]) -> usize {
    let Some(semicolon) = tokens.iter().position(|token| token.is(";")) else {
        return tokens.len();
    };
    let head = &tokens[..semicolon];
    let has_body = head.first().is_some_and(|first| first.is("CREATE"))
        && head.iter().any(|token| token.is("BEGIN"))
        && head
            .iter()
            .any(|token| token.is("TRIGGER") || token.is("ATOMIC"));
    if !has_body {
        return semicolon;
    }
    tokens
        .windows(3)
        .position(|part| part[0].is(";") && part[1].is("END") && part[2].is(";"))
        .map_or(tokens.len(), |at| at + 2)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn semicolons_in_strings_names_comments_and_bodies_end_nothing() {
        let trigger = "CREATE TRIGGER t AFTER INSERT ON a BEGIN DELETE FROM b; DELETE FROM c; END";
        for (dialect, first) in [
            (Dialect::Sqlite, "SELECT 'a;''b', \"c;\", `d;`, [e;]"),
            (Dialect::Sqlite, "SELECT /* /* ; */ 1 -- ;\n + 1"),
            (Dialect::Sqlite, trigger),
            (Dialect::Postgres, "DO $x$ BEGIN $$; END $x$"),
            (Dialect::Postgres, r"SELECT E'\';', '\', a$b$"),
            (Dialect::Postgres, "SELECT /* /* */ ; */ 1"),
            (Dialect::MySql, r#"SELECT 'a\';', "b\";", `c;\`, $a, @b"#),
            (Dialect::MySql, "SELECT 1 # ;\n -- ;\n --1"),
        ] {
            let sql = format!("; {first} ;\nSELECT 2;");
            assert_eq!(statements(&sql, dialect).unwrap(), [first, "SELECT 2"]);
        }
    }

    #[test]
    fn statements_that_control_the_transaction_are_refused() {
        for sql in [
            "commit",
            "DELETE FROM t; /* */ End",
            "SELECT 1;;ROLLBACK; BEGIN",
            "SELECT 1; -- x\nPREPARE TRANSACTION 'x'",
            "\u{feff}COMMIT",
        ] {
            for dialect in [Dialect::Sqlite, Dialect::Postgres, Dialect::MySql] {
                let error = statements(sql, dialect).unwrap_err();
                assert!(error.contains("one transaction"), "{sql}: {error}");
            }
        }
    }

    #[test]
    fn statements_that_may_commit_in_mysql_are_refused() {
        for sql in [
            "DROP TABLE t",
            "SET autocommit = 1",
            "CALL tidy()",
            "LOCK TABLES t WRITE",
            "/*! CREATE TABLE t */ SELECT 1",
            "/*M! CREATE TABLE t */ SELECT 1",
            "SELECT 1 --1; COMMIT",
            "TRUNCATE a, b",
        ] {
            let error = statements(sql, Dialect::MySql).unwrap_err();
            assert!(error.contains("one transaction"), "{sql}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn any_text_is_refused_or_cut_into_whole_statements(sql in r#"[-/*'"`$?:;eé1 \\\[\]\n]{0,12}"#) {
            for dialect in [Dialect::Sqlite, Dialect::Postgres, Dialect::MySql] {
                for statement in statements(&sql, dialect).unwrap_or_default() {
                    prop_assert_eq!(statements(statement, dialect), Ok(vec![statement]));
                }
            }
        }
    }
}
