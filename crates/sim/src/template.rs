//! JSON text with holes, cut up once so that rendering a record is only appending.

/// Writes one hole's text for a record.
pub(crate) type Fill<R> = fn(&R, &mut String);

pub(crate) struct Template<R> {
    pieces: Vec<(String, Fill<R>)>,
}

impl<R> Template<R> {
    /// Cuts `text` at each `<name>`, which `holes` says how to fill.
    pub(crate) fn new(text: &str, holes: &[(&str, Fill<R>)]) -> Self {
        let nothing: Fill<R> = |_, _| {};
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
