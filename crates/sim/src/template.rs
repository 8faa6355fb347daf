//! JSON text with holes, cut up once so that rendering a record is only appending.

use crate::order::Order;

/// Writes one hole's text for a record.
pub(crate) type Fill<R> = fn(&R, &mut String);

pub(crate) struct Template<R> {
    pieces: Vec<(String, Fill<R>)>,
}

impl<R: AsRef<Order>> Template<R> {
    /// The holes that every template has: the buyer and the goods.
    #[rustfmt::skip]
    const ORDER_HOLES: [(&'static str, Fill<R>); 8] = [
        ("goods", |it, out| out.push_str(it.as_ref().goods)),
        ("email", |it, out| it.as_ref().push_email(out)),
        ("given_name", |it, out| out.push_str(it.as_ref().buyer.given_name)),
        ("surname", |it, out| out.push_str(it.as_ref().buyer.surname)),
        ("street", |it, out| out.push_str(it.as_ref().buyer.street)),
        ("city", |it, out| out.push_str(it.as_ref().buyer.city)),
        ("postal_code", |it, out| out.push_str(it.as_ref().buyer.postal_code)),
        ("country", |it, out| out.push_str(it.as_ref().buyer.country)),
    ];

    /// Cuts `text` at each `<name>`, which must be one of `holes` or of [`Self::ORDER_HOLES`].
    pub(crate) fn new(text: &str, holes: &[(&str, Fill<R>)]) -> Self {
        let nothing: Fill<R> = |_, _| {};
        let holes = [holes, &Self::ORDER_HOLES].concat();
        let pieces = text.split('>').map(|piece| {
            let (literal, name) = piece.split_once('<').unwrap_or((piece, ""));
            let hole = holes.iter().find(|(known, _)| *known == name);
            debug_assert!(hole.is_some() || name.is_empty(), "no hole <{name}>");
            (literal.to_owned(), hole.map_or(nothing, |(_, fill)| *fill))
        });
        Self {
            pieces: pieces.collect(),
        }
    }

    pub(crate) fn render(&self, record: &R, out: &mut String) {
        for (literal, fill) in &self.pieces {
            out.push_str(literal);
            fill(record, out);
        }
    }
}

pub(crate) fn push_number(number: impl itoa::Integer, out: &mut String) {
    out.push_str(itoa::Buffer::new().format(number));
}

/// JSON text without the white space between its tokens.
pub(crate) fn compact(json: &str) -> String {
    characters(json)
        .filter(|&(character, quoted)| quoted || !character.is_whitespace())
        .map(|(character, _)| character)
        .collect()
}

/// JSON text with a line for each value, as it stands `depth` levels deep.
pub(crate) fn indent(json: &str, mut depth: usize) -> String {
    let mut out = String::new();
    let mut previous = ' ';
    for (character, quoted) in characters(&compact(json)) {
        let opened = matches!(previous, '{' | '[');
        let closes = !quoted && matches!(character, '}' | ']');
        depth = depth + usize::from(opened) - usize::from(closes);
        if opened != closes || previous == ',' {
            out.push('\n');
            out.push_str(&"  ".repeat(depth));
        } else if previous == ':' {
            out.push(' ');
        }
        out.push(character);
        previous = if quoted { ' ' } else { character };
    }
    out
}

/// Each character, and whether it is inside a string.
fn characters(json: &str) -> impl Iterator<Item = (char, bool)> {
    json.chars()
        .scan((false, false), |(quoted, escaped), character| {
            *quoted ^= character == '"' && !*escaped;
            *escaped = character == '\\' && !*escaped;
            Some((character, *quoted))
        })
}
