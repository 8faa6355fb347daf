//! The `options` of a connection as statements, for a pooler that refuses them at login.

use std::mem;

use crate::sql::Dialect;

/// Statements that make the settings for one transaction. None if an option is no setting.
pub(super) fn as_statements(options: &str) -> Option<String> {
    let mut statements = String::new();
    let mut words = words(options).into_iter();
    while let Some(word) = words.next() {
        let setting = match word.split_at_checked(2)? {
            ("-c", "") => words.next()?,
            ("-c" | "--", setting) => setting.to_owned(),
            _ => return None,
        };
        let (name, value) = setting.split_once('=')?;
        let name = Dialect::Postgres.literal(&name.replace('-', "_"));
        let value = Dialect::Postgres.literal(value);
        statements += &format!("SELECT set_config({name}, {value}, true);");
    }
    Some(statements)
}

/// Splits as the server does: at white space, unless a backslash comes before it.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => word.extend(letters.next()),
            _ if letter.is_ascii_whitespace() => words.push(mem::take(&mut word)),
            _ => word.push(letter),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_setting_is_understood_and_nothing_else() {
        assert_eq!(
            as_statements(r" -c a=1  -cb=it's\ \\ --c-d=e=f").unwrap(),
            "SELECT set_config(E'a', E'1', true);SELECT set_config(E'b', E'it''s \\\\', true);\
             SELECT set_config(E'c_d', E'e=f', true);"
        );
        for options in ["-c", "-c a", "-e", "endpoint=a", "aé=1"] {
            assert_eq!(as_statements(options), None, "{options}");
        }
    }
}
