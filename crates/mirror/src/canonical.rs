//! One spelling for each JSON value, since `jsonb` gives back another than it was given.

use bigdecimal::BigDecimal;
use paysluice_json::{Kind, Parser, Value};

/// Equal for two texts if they are the same JSON value. Invalid JSON is equal only to itself.
pub(crate) fn canonical(parser: &mut Parser, json: &str) -> String {
    let spelled = parser.parse(json.as_bytes()).and_then(spell);
    spelled.unwrap_or_else(|_| json.to_owned())
}

fn spell(value: Value<'_>) -> Result<String, paysluice_json::Error> {
    Ok(match value.kind() {
        Kind::Null | Kind::Bool => value.json().to_owned(),
        Kind::Number => match value.json().parse::<BigDecimal>() {
            Ok(number) => number.normalized().to_scientific_notation(),
            Err(_) => value.json().to_owned(),
        },
        Kind::String => format!("{:?}", storable(&value.text()?)),
        Kind::Array => {
            let items: Vec<_> = value.items()?.map(spell).collect::<Result<_, _>>()?;
            format!("[{}]", items.join(","))
        }
        Kind::Object => {
            let entry = |(key, value)| Ok(format!("{}:{}", spell(key)?, spell(value)?));
            let entries = value.entries()?.map(entry);
            let mut entries = entries.collect::<Result<Vec<_>, paysluice_json::Error>>()?;
            entries.sort_unstable();
            format!("{{{}}}", entries.join(","))
        }
    })
}

/// Text as PostgreSQL keeps it.
pub(crate) fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
