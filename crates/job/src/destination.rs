//! Reads the commands' `DEST` and `DB`. No message quotes either, since it may be a URL with a
//! password.

use jiff::tz::TimeZone;
use paysluice_flow::{InvalidOption, Sink};
use paysluice_schema::Schema;
use paysluice_sinks::{Console, ConsoleOptions, FileSink, FormatOptions, Location};
use paysluice_store::{Address, Database, Login};

use crate::{
    Variables,
    error::{Error, Result},
};

pub(crate) const STANDARD_OUTPUT: &str = "-";
const ONLY_CSV: &str = "must end in .csv or .csv.gz, since --decimal-comma is given";
const DATABASE_URLS: [&str; 3] = ["postgres://", "postgresql://", "jdbc:"];

/// What keeps several accounts' tables apart in one database.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    /// The PostgreSQL schema.
    pub schema: Option<String>,
    /// What the names of all tables start with.
    pub prefix: Option<String>,
}

/// Where an export goes.
pub enum Destination<'a> {
    /// Standard output, a file or an S3 object: the `out` of [`Job::export`](crate::Job::export).
    Stream(&'a str),
    /// The tables of a sync.
    Database(Address),
}

impl<'a> Destination<'a> {
    /// Tells which it is by [`is_database`].
    ///
    /// # Errors
    /// As [`parse_database`], or if anything else is given a namespace.
    pub fn parse(text: &'a str, namespace: &Namespace, variables: &Variables) -> Result<Self> {
        if is_database(text) {
            parse_database(text, namespace, variables).map(Self::Database)
        } else if *namespace == Namespace::default() {
            Ok(Self::Stream(text))
        } else {
            Err(Error::new("--schema and --prefix need a database as --out"))
        }
    }
}

/// Whether text names a database: a PostgreSQL URL, or a path that ends in `.db` or `.sqlite`.
pub fn is_database(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    DATABASE_URLS.iter().any(|start| text.starts_with(start))
        || [".db", ".sqlite"].iter().any(|end| text.ends_with(end))
}

/// The tables of a sync, at a path or URL. libpq's variables fill in what a URL leaves open.
/// Nothing is opened.
///
/// # Errors
/// If the text names no database, or the URL or the namespace is malformed.
pub fn parse_database(text: &str, namespace: &Namespace, variables: &Variables) -> Result<Address> {
    let url = text.strip_prefix("jdbc:").unwrap_or(text);
    let database = if url.starts_with("mysql:") || url.starts_with("mariadb:") {
        return Err(Error::new(
            "only a job's Jdbc sink can fill MySQL or MariaDB; name an SQLite file or a postgres:// URL",
        ));
    } else if DATABASE_URLS.iter().any(|start| text.starts_with(start)) {
        Database::from_url(text, &Login::default(), &|name| variables.environment(name))
            .map_err(|error| Error::new(format!("the database's {error}")))?
    } else if text.starts_with("sqlite:") {
        // Tools disagree on whether `sqlite:///shop.db` is in the working folder or the root.
        return Err(Error::new(
            "name an SQLite database by its path alone, without `sqlite:`",
        ));
    } else if is_database(text) && !text.contains("://") {
        Database::file(text)
    } else {
        return Err(Error::new(
            "a database is a local path that ends in .db or .sqlite, or a postgres:// URL",
        ));
    };
    let Namespace { schema, prefix } = namespace.clone();
    Address::new(database, schema, prefix.unwrap_or_default())
        .map_err(|error| Error::new(error.to_string()))
}

/// The sink that an export of Stripe's payments to `out` would have. It has written nothing.
///
/// # Errors
/// If the destination is wrong, or a database.
pub fn trial_sink(out: &str, variables: &Variables) -> Result<Box<dyn Sink>> {
    let schema = paysluice_stripe::Resource::PAYMENT_INTENTS.schema();
    sink(out, &FileStyle::in_zone(TimeZone::UTC), &schema, variables)
}

/// How an export's file shows its rows.
#[derive(Clone, Debug)]
pub struct FileStyle {
    /// The columns to write, in this order. If it is empty, all are written.
    pub columns: Vec<String>,
    /// The zone of a spreadsheet's times.
    pub zone: TimeZone,
    /// Whether CSV has `;` between fields, a decimal comma and a byte order mark.
    pub decimal_comma: bool,
}

impl FileStyle {
    /// All columns, and a decimal point.
    pub fn in_zone(zone: TimeZone) -> Self {
        Self {
            columns: Vec::new(),
            zone,
            decimal_comma: false,
        }
    }
}

pub(crate) fn sink(
    out: &str,
    style: &FileStyle,
    schema: &Schema,
    variables: &Variables,
) -> Result<Box<dyn Sink>> {
    if style.decimal_comma && out == STANDARD_OUTPUT {
        return Err(Error::new(format!("--out {ONLY_CSV}")));
    }
    if out == STANDARD_OUTPUT {
        return Ok(Box::new(Console::new(schema, ConsoleOptions::default())));
    }
    if is_database(out) {
        return Err(Error::new(
            "these rows can be exported to a file only; a database is filled by a sync",
        ));
    }
    let file = || {
        let location = Location::parse(out, |name| variables.environment(name))?;
        let mut format = FormatOptions {
            time_zone: style.zone.clone(),
            ..FormatOptions::for_file_name(out)?
        };
        if style.decimal_comma {
            let csv = format.with_decimal_comma();
            format = csv.ok_or(InvalidOption::new("path", ONLY_CSV))?;
        }
        FileSink::file(location, &format, schema)
    };
    match file() {
        Ok(sink) => Ok(Box::new(sink)),
        Err(InvalidOption {
            option: "path",
            requirement,
        }) => Err(Error::new(format!("--out {requirement}"))),
        Err(invalid) => Err(Error::new(format!("--out: {invalid}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn database(text: &str) -> Result<String> {
        let variables = Variables::from_map([("USER", "books")]);
        parse_database(text, &Namespace::default(), &variables).map(|it| it.to_string())
    }

    #[test]
    fn a_database_is_a_path_or_a_url_and_its_password_is_never_shown() {
        assert_eq!(database("books/Shop.DB").unwrap(), "books/Shop.DB");
        let server = database("postgres://me:hush@127.0.0.1/shop").unwrap();
        assert!(server.contains("shop") && !server.contains("hush"));
        for (text, step) in [
            ("hush.csv", "ends in .db or .sqlite"),
            ("s3://hush/shop.db", "local path"),
            ("mysql://me:hush@127.0.0.1/shop", "postgres:// URL"),
            (
                "jdbc:mariadb://127.0.0.1?password=hush",
                "only a job's Jdbc sink",
            ),
            ("postgres://me:hush@127.0.0.1:port/shop", "the database's"),
            ("sqlite:///hush.db", "path alone"),
            ("sqlite:hush.db", "path alone"),
        ] {
            let message = database(text).unwrap_err().to_string();
            assert!(message.contains(step), "{message}");
            assert!(!message.contains("hush"), "{message}");
        }
    }
}
