use std::fmt::Display;

use jiff::civil::DateTime;
use paysluice_flow::InvalidOption;

/// A Java date pattern such as `yyyy-MM-dd`, held as its `strftime` equivalent.
#[derive(Clone)]
pub(crate) struct TimePattern(String);

impl TimePattern {
    pub(crate) fn parse(option: &'static str, java: &str) -> Result<Self, InvalidOption> {
        let refusal = || {
            InvalidOption::new(
                option,
                "may use yyyy, yy, MM, M, dd, d, HH, H, mm, m, ss, s, SSS and SSSSSS; \
                 other letters go between single quotes",
            )
        };
        let mut strftime = String::new();
        let mut quoted = false;
        let mut characters = java.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '\'' if characters.next_if_eq(&'\'').is_some() => strftime.push('\''),
                '\'' => quoted = !quoted,
                '%' => strftime.push_str("%%"),
                letter if letter.is_ascii_alphabetic() && !quoted => {
                    let repeats = std::iter::from_fn(|| characters.next_if_eq(&letter)).count();
                    strftime.push_str(directive(letter, 1 + repeats).ok_or_else(refusal)?);
                }
                other => strftime.push(other),
            }
        }
        if quoted || strftime.is_empty() {
            return Err(refusal());
        }
        Ok(Self(strftime))
    }

    pub(crate) fn show(&self, time: DateTime) -> impl Display {
        time.strftime(&self.0)
    }
}

fn directive(letter: char, count: usize) -> Option<&'static str> {
    Some(match (letter, count) {
        ('y', 2) => "%y",
        ('y', 1 | 4) => "%Y",
        ('M', 2) => "%m",
        ('M', 1) => "%-m",
        ('d', 2) => "%d",
        ('d', 1) => "%-d",
        ('H', 2) => "%H",
        ('H', 1) => "%-H",
        ('m', 2) => "%M",
        ('m', 1) => "%-M",
        ('s', 2) => "%S",
        ('s', 1) => "%-S",
        ('S', 3) => "%3f",
        ('S', 6) => "%6f",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn java_patterns_show_the_same_text() {
        let time = jiff::civil::date(2026, 3, 4).at(5, 6, 7, 80_000_000);
        for (pattern, text) in [
            ("yyyy.MM.dd", "2026.03.04"),
            ("yyMd H:m:s", "2634 5:6:7"),
            ("yyyy-MM-dd'T'HH:mm:ss.SSS", "2026-03-04T05:06:07.080"),
            ("H 'o''clock' 100%", "5 o'clock 100%"),
        ] {
            let pattern = TimePattern::parse("date_format", pattern).unwrap();
            assert_eq!(pattern.show(time).to_string(), text);
        }
    }

    #[test]
    fn letters_with_another_meaning_are_refused() {
        for pattern in ["YYYY", "hh", "MMM", "'open", ""] {
            assert!(TimePattern::parse("date_format", pattern).is_err());
        }
    }
}
