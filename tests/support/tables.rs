//! The typed tables, worked out from the simulator's records with none of the product's code.

use jiff::Timestamp;
use serde_json::Value;

use super::json;

pub(crate) const PAYPAL_COLUMNS: [&str; 11] = [
    "account_number",
    "transaction_id",
    "transaction_event_code",
    "transaction_status",
    "transaction_initiation_date",
    "transaction_updated_date",
    "transaction_amount",
    "transaction_currency",
    "fee_amount",
    "fee_currency",
    "content",
];

pub(crate) enum Typed {
    Text(String),
    /// With no exponent and no trailing zeros.
    Amount(String),
    Time(Timestamp),
    Boolean(bool),
    Json(Value),
}

pub(crate) type Row = Vec<(&'static str, Option<Typed>)>;

pub(crate) fn stripe_row(object: &str) -> Row {
    let object = json(object);
    let currency = object["currency"].as_str().unwrap().to_uppercase();
    let exponent = match currency.as_str() {
        "JPY" | "KRW" => 0,
        "KWD" | "BHD" | "TND" => 3,
        _ => 2,
    };
    let (minor, unit) = (object["amount"].as_i64().unwrap(), 10_i64.pow(exponent));
    let units = format!("{}.{:02$}", minor / unit, minor % unit, exponent as usize);
    let created = Timestamp::from_second(object["created"].as_i64().unwrap());
    vec![
        ("id", text(&object["id"])),
        ("created", created.ok().map(Typed::Time)),
        ("amount", Some(amount(&units))),
        ("currency", Some(Typed::Text(currency))),
        ("status", text(&object["status"])),
        ("customer", text(&object["customer"])),
        ("content", Some(Typed::Json(object))),
    ]
}

/// A column of each type from those that come after `content`.
pub(crate) fn added_stripe_cells(object: &str) -> Row {
    let object = json(object);
    let canceled = object["canceled_at"].as_i64().map(Timestamp::from_second);
    vec![
        ("canceled_at", canceled.map(|it| Typed::Time(it.unwrap()))),
        ("latest_charge", text(&object["latest_charge"])),
        ("livemode", object["livemode"].as_bool().map(Typed::Boolean)),
        ("metadata", Some(Typed::Json(object["metadata"].clone()))),
    ]
}

pub(crate) fn added_paypal_cells(record: &str) -> Row {
    let record = json(record);
    let balance = record["transaction_info"]["ending_balance"]["value"].as_str();
    vec![
        ("payer_email", text(&record["payer_info"]["email_address"])),
        ("ending_balance", balance.map(amount)),
    ]
}

/// All columns but `account_number`, which is not in the record.
pub(crate) fn paypal_row(record: &str) -> Row {
    let record = json(record);
    let info = &record["transaction_info"];
    let time = |name: &str| Some(Typed::Time(info[name].as_str()?.parse().unwrap()));
    let value = |name: &str| info[name]["value"].as_str().map(amount);
    let currency = |name: &str| text(&info[name]["currency_code"]);
    let cells = [
        text(&info["transaction_id"]),
        text(&info["transaction_event_code"]),
        text(&info["transaction_status"]),
        time("transaction_initiation_date"),
        time("transaction_updated_date"),
        value("transaction_amount"),
        currency("transaction_amount"),
        value("fee_amount"),
        currency("fee_amount"),
        Some(Typed::Json(record.clone())),
    ];
    PAYPAL_COLUMNS.into_iter().skip(1).zip(cells).collect()
}

fn text(value: &Value) -> Option<Typed> {
    Some(Typed::Text(value.as_str()?.to_owned()))
}

fn amount(digits: &str) -> Typed {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let digits = format!("{whole}.{}", fraction.trim_end_matches('0'));
    Typed::Amount(digits.trim_end_matches('.').to_owned())
}
