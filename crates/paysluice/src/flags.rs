//! The arguments that several commands share.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{Timestamp, tz::TimeZone};
use paysluice_flow::{Error, ErrorKind};
use paysluice_job::{
    Clients, Connected, FileStyle, Namespace, TimeRange, Variables, field_paths, parse_database,
    parse_zone, sandbox_setting,
};
use paysluice_ledger::{By, Periods};
use paysluice_mirror::{Address, Client, Credentials, PersonalData, PrivacyOptions, Provider};
use paysluice_schema::Currency;

use crate::usage::invalid;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct RangeFlags {
    /// The first time to include: an RFC 3339 time, a date, a month, or an age in weeks, days,
    /// hours or minutes, such as 2w, 7d, 12h or 30m.
    #[arg(long, value_name = "T")]
    since: Option<String>,
    /// The first time to leave out: an RFC 3339 time, a date, a month or an age.
    #[arg(long, value_name = "T")]
    until: Option<String>,
    /// One calendar month, such as 2026-03 or `last`, in place of --since and --until.
    #[arg(long, conflicts_with_all = ["since", "until"])]
    month: Option<String>,
    #[command(flatten)]
    zone: ZoneFlag,
}

impl RangeFlags {
    pub(crate) fn resolve(&self) -> Result<TimeRange, Error> {
        let (since, until) = (self.since.as_deref(), self.until.as_deref());
        let zone = self.zone.resolve()?;
        Ok(match &self.month {
            Some(month) => TimeRange::month(month, zone)?,
            None => TimeRange::parse(since, until, zone, Timestamp::now())?,
        })
    }
}

pub(crate) fn periods(range: TimeRange, by: By) -> Periods {
    Periods {
        by,
        zone: range.zone,
        since: range.since,
        until: range.until,
    }
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct ZoneFlag {
    /// The time zone in which dates and months start at midnight, such as Europe/Berlin or +02:00.
    #[arg(long, env = "PAYSLUICE_TIMEZONE", value_name = "ZONE")]
    #[arg(default_value = "UTC", allow_hyphen_values = true)]
    timezone: String,
}

impl ZoneFlag {
    pub(crate) fn resolve(&self) -> Result<TimeZone, Error> {
        Ok(parse_zone(&self.timezone)?)
    }
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct NamespaceFlags {
    /// The PostgreSQL schema that holds the tables. A sync creates it if need be.
    #[arg(long)]
    schema: Option<String>,
    /// What the names of all tables start with, such as eu_, to keep accounts apart in one database.
    #[arg(long)]
    prefix: Option<String>,
}

impl NamespaceFlags {
    pub(crate) fn resolve(&self) -> Namespace {
        Namespace {
            schema: self.schema.clone(),
            prefix: self.prefix.clone(),
        }
    }

    pub(crate) fn address(&self, database: &str) -> Result<Address, Error> {
        let variables = Variables::from_process();
        Ok(parse_database(database, &self.resolve(), &variables)?)
    }
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct SyncedDatabase {
    /// The database that a sync has filled: a path that ends in .db or .sqlite, or a postgres:// URL.
    db: String,
    #[command(flatten)]
    namespace: NamespaceFlags,
    /// The id of the only account to take, where the database holds several.
    #[arg(long, value_name = "ID")]
    account: Option<String>,
}

impl SyncedDatabase {
    pub(crate) fn account(&self) -> Option<&str> {
        self.account.as_deref().map(str::trim)
    }

    pub(crate) fn address(&self) -> Result<Address, Error> {
        self.namespace.address(&self.db)
    }
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct SetFlags {
    /// Set a source option, as in --set stripe.max_requests_per_second=10. May be repeated.
    #[arg(long = "set", value_name = "PROVIDER.OPTION=VALUE")]
    settings: Vec<String>,
    /// Read PayPal's sandbox, which has credentials of its own. For Stripe, the key decides.
    #[arg(long)]
    sandbox: bool,
}

impl SetFlags {
    pub(crate) fn clients(&self) -> Result<Clients, Error> {
        Ok(Clients::new(self.settings(), Variables::from_process())?)
    }

    /// Each `PROVIDER.OPTION=VALUE`. A later one wins.
    fn settings(&self) -> Vec<String> {
        let sandbox = self.sandbox.then(sandbox_setting);
        sandbox.into_iter().chain(self.settings.clone()).collect()
    }
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct ConnectedFlag {
    /// Also read a Stripe platform's connected accounts: `all`, or their ids with commas between.
    #[arg(long, value_name = "all|ID,ID")]
    connected: Option<String>,
}

impl ConnectedFlag {
    pub(crate) fn resolve(&self) -> Result<Option<Connected>, Error> {
        // clap's own message would quote the value, which may be a key that was pasted by mistake.
        let chosen = self.connected.as_deref().map(str::parse::<Connected>);
        chosen.transpose().map_err(|invalid| {
            let message = format!("--connected {}", invalid.requirement);
            Error::new(ErrorKind::InvalidJob, message)
        })
    }
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct AddAccountFlag {
    /// Let the credentials' account into a database that holds other accounts of the same mode.
    #[arg(long)]
    pub(crate) add_account: bool,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct PrivacyFlags {
    /// What becomes of names, emails, addresses, metadata and all other free text. Hashing needs
    /// PAYSLUICE_HASH_KEY. Without the flag, a file keeps them, and a database keeps its setting.
    #[arg(long, value_name = "MODE", ignore_case = true)]
    #[arg(value_parser = one_of(PersonalData::ALL, PersonalData::name))]
    personal_data: Option<PersonalData>,
    /// A field that is neither hashed nor dropped, such as metadata.order_id. May be repeated.
    #[arg(long, value_name = "PATH")]
    keep_field: Vec<String>,
}

impl PrivacyFlags {
    pub(crate) fn resolve(&self, clients: &Clients) -> Result<PrivacyOptions, Error> {
        // An empty path names no field, and so clears a database's list.
        let paths = self
            .keep_field
            .iter()
            .map(|it| it.trim())
            .filter(|it| !it.is_empty());
        let paths: Vec<_> = paths.map(field_paths).collect::<Result<_, _>>()?;
        Ok(PrivacyOptions {
            personal_data: self.personal_data,
            kept_fields: (!self.keep_field.is_empty())
                .then(|| paths.into_iter().flatten().collect()),
            hash_key: clients.hash_key()?,
        })
    }
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct FileFlags {
    /// The only columns to write to a file, in this order, such as id,created,amount.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    #[command(flatten)]
    comma: DecimalCommaFlag,
}

impl FileFlags {
    pub(crate) fn resolve(&self, zone: &TimeZone) -> FileStyle {
        FileStyle {
            columns: self.columns.clone(),
            zone: zone.clone(),
            decimal_comma: self.comma.decimal_comma,
        }
    }
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct DecimalCommaFlag {
    /// Write CSV as spreadsheets in much of Europe expect it: with `;` between fields, a decimal
    /// comma and a byte order mark.
    #[arg(long)]
    pub(crate) decimal_comma: bool,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct CurrencyFlag {
    /// The only currency to take, such as EUR.
    #[arg(long, value_name = "CODE")]
    currency: Option<String>,
}

impl CurrencyFlag {
    pub(crate) fn resolve(&self) -> Result<Option<Currency>, Error> {
        let code = self
            .currency
            .as_deref()
            .map(|code| code.trim().to_ascii_uppercase().parse());
        code.transpose()
            .map_err(|_| invalid("--currency must be one currency's code, such as EUR"))
    }
}

/// The environment's secrets, for a command that reaches no provider.
pub(crate) fn without_settings() -> Result<Clients, Error> {
    Ok(Clients::new([""; 0], Variables::from_process())?)
}

/// What the settings and the environment give for one provider.
pub(crate) fn credentials(provider: Provider, clients: &Clients) -> Credentials {
    let (client, are_set) = match provider {
        Provider::PayPal => (
            clients.paypal().map(Client::PayPal),
            clients.has_paypal_credentials(),
        ),
        Provider::Stripe => (
            clients.stripe().map(Client::Stripe),
            clients.has_stripe_credentials(),
        ),
    };
    match client {
        Ok(client) => Credentials::Ready(client),
        Err(error) if are_set => Credentials::Wrong(error.to_string()),
        Err(error) => Credentials::Absent(error.to_string()),
    }
}

/// Takes the `name` of one of `all`.
pub(crate) fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    all: [T; N],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let named = move |word: String| {
        all.into_iter()
            .find(|&own| name(own).eq_ignore_ascii_case(&word))
    };
    PossibleValuesParser::new(all.map(name)).try_map(move |word| named(word).ok_or("unknown"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sandbox_flag_builds_a_paypal_client_that_is_not_live() {
        let variables =
            Variables::from_map([("PAYPAL_CLIENT_ID", "id"), ("PAYPAL_CLIENT_SECRET", "s")]);
        let settings = |sandbox| {
            let settings = vec!["paypal.page_size=7".to_owned()];
            SetFlags { settings, sandbox }.settings()
        };
        assert_eq!(
            settings(true),
            [
                "paypal.api_base_url=https://api-m.sandbox.paypal.com",
                "paypal.page_size=7"
            ]
        );
        for sandbox in [true, false] {
            let clients = Clients::new(settings(sandbox), variables.clone()).unwrap();
            assert_eq!(clients.paypal().unwrap().is_live(), !sandbox);
        }
    }
}
