//! Serde support. An amount is always text, since a JSON number may have been through a float.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::{Currency, Decimal};

impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(Error::custom)
    }
}

impl Serialize for Currency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// It takes a code in either letter case, since Stripe writes small letters.
impl<'de> Deserialize<'de> for Currency {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let code = String::deserialize(deserializer)?;
        code.to_ascii_uppercase().parse().map_err(Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_read_from_text_exactly_and_never_from_a_number() {
        let read = serde_json::from_str::<(Decimal, Currency)>;
        let money = read(r#"["90071992547409.93","eur"]"#).unwrap();
        let written = serde_json::to_string(&money).unwrap();
        assert_eq!(written, r#"["90071992547409.93","EUR"]"#);
        assert!(read(r#"[1.5,"eur"]"#).is_err());
    }
}
