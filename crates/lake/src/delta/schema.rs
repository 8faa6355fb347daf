//! A table's columns, as the JSON text in its metadata.

use paysluice_schema::{Decimal, Field, Type};
use serde_json::{Value, json};

pub(super) fn of(columns: &[Field]) -> String {
    struct_of(columns.iter().map(column).collect())
}

/// The schema with these columns, or none if it has just those. The comments on its columns stay.
pub(super) fn changed_to(schema: &str, columns: &[Field]) -> Option<String> {
    let schema: Value = serde_json::from_str(schema).unwrap_or_default();
    let old = schema["fields"].as_array().map_or(&[][..], Vec::as_slice);
    let mut new = Vec::from_iter(columns.iter().map(column));
    for field in &mut new {
        if let Some(same) = old.iter().find(|it| it["name"] == field["name"]) {
            field["metadata"] = same["metadata"].clone();
        }
    }
    (new != old).then(|| struct_of(new))
}

fn struct_of(fields: Vec<Value>) -> String {
    json!({"type": "struct", "fields": fields}).to_string()
}

/// Every column may be null, as in the data files.
fn column(field: &Field) -> Value {
    let ty = match field.ty {
        Type::Text | Type::Json => "string",
        Type::Bool => "boolean",
        Type::Int => "long",
        Type::Float => "double",
        Type::Date => "date",
        Type::Timestamp => "timestamp",
        Type::Decimal => &format!("decimal({},{})", Decimal::PRECISION, Decimal::SCALE),
    };
    json!({"name": field.name, "type": ty, "nullable": true, "metadata": {}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_is_no_change_and_outlasts_one() {
        let columns = [
            Field::required("id", Type::Text),
            Field::nullable("fee", Type::Decimal),
        ];
        let commented = of(&columns[..1]).replace("{}", r#"{"comment":"Stripe's"}"#);
        assert_eq!(changed_to(&commented, &columns[..1]), None);
        let widened = changed_to(&commented, &columns).unwrap();
        assert!(widened.contains("Stripe's") && widened.contains("decimal(38,9)"));
    }
}
