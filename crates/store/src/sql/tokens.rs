//! Just enough of each dialect's lexer to tell code from strings, names and comments.

use super::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    QuotedName,
    /// `?`
    Mark,
    /// `:name`
    NamedMark,
    /// The database's own parameter syntax, such as `$1`.
    NativeMark,
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    pub(super) start: usize,
}

impl Token<'_> {
    /// Whether this is that keyword or symbol.
    pub(super) fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub(super) fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The tokens of `sql`, less white space and comments.
/// An error is worded to follow the option's name.
pub(super) fn tokens(sql: &str, dialect: Dialect) -> Result<Vec<Token<'_>>, &'static str> {
    if sql.contains('\0') {
        return Err("must not hold a NUL character");
    }
    let mut tokens = Vec::new();
    let mut start = 0;
    while start < sql.len() {
        let (kind, length) = next(&sql.as_bytes()[start..], dialect)
            .ok_or("has a quote or a comment that is never closed")?;
        let text = &sql[start..start + length];
        tokens.extend(kind.map(|kind| Token { kind, text, start }));
        start += length;
    }
    Ok(tokens)
}

/// The kind and length of the first token; white space and comments have no kind.
fn next(sql: &[u8], dialect: Dialect) -> Option<(Option<Kind>, usize)> {
    let postgres = dialect == Dialect::Postgres;
    let mysql = dialect == Dialect::MySql;
    let run = |from: usize, holds: &dyn Fn(u8) -> bool| {
        from + sql[from..].iter().take_while(|&&byte| holds(byte)).count()
    };
    let (kind, length) = match *sql {
        [b' ' | b'\t'..=b'\r', ..] => return Some((None, 1)),
        // SQLite takes a byte order mark for white space.
        [0xEF, 0xBB, 0xBF, ..] => return Some((None, 3)),
        // In MySQL, `--1` is a number, and what stands in `/*! */` is run.
        [b'-', b'-', b'!'..=b'~' | 0x80.., ..] if mysql => (Kind::Other, 1),
        [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] if mysql => {
            (Kind::Other, block_comment(sql, false)?)
        }
        [b'#', ..] if mysql => return Some((None, run(1, &|byte| byte != b'\n'))),
        [b'\'' | b'"', ..] if mysql => (Kind::Other, quoted(sql, true)?),
        [b'[' | b'@', ..] if mysql => (Kind::Other, 1),
        [b'$', ..] if mysql => (Kind::Word, run(1, &is_word)),
        [b'-', b'-', ..] => {
            let ends = |byte| byte == b'\n' || postgres && byte == b'\r';
            return Some((None, run(2, &|byte| !ends(byte))));
        }
        [b'/', b'*', ..] => return Some((None, block_comment(sql, postgres)?)),
        [b'\'', ..] => (Kind::Other, quoted(sql, false)?),
        [b'e' | b'E', b'\'', ..] if postgres => (Kind::Other, 1 + quoted(&sql[1..], true)?),
        [b'"', ..] => (Kind::QuotedName, quoted(sql, false)?),
        [b'`', ..] if !postgres => (Kind::QuotedName, quoted(sql, false)?),
        [b'[', ..] if !postgres => (Kind::QuotedName, 1 + find(sql, b"]")?),
        [b'$' | b'?', b'0'..=b'9', ..] => (Kind::NativeMark, 2),
        [b'$' | b'@', ..] if !postgres => (Kind::NativeMark, 1),
        [b'$', ..] => {
            let tag = sql.get(..=run(1, &is_word))?;
            (Kind::Other, find(&sql[tag.len()..], tag)? + 2 * tag.len())
        }
        [b':', b':', ..] | [b'?', b'?', ..] => (Kind::Other, 2),
        [b'?', ..] => (Kind::Mark, 1),
        [b':', first, ..] if is_word(first) && !first.is_ascii_digit() => {
            (Kind::NamedMark, run(1, &is_word))
        }
        [first, ..] if is_word(first) => {
            (Kind::Word, run(0, &|byte| is_word(byte) || byte == b'$'))
        }
        _ => (Kind::Other, 1),
    };
    Some((Some(kind), length))
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    text.windows(needle.len()).position(|part| part == needle)
}

/// The length of the text that the first byte opens, in which a doubled quote stands for itself.
fn quoted(sql: &[u8], backslash_escapes: bool) -> Option<usize> {
    let quote = *sql.first()?;
    let mut at = 1;
    loop {
        match *sql.get(at)? {
            b'\\' if backslash_escapes => at += 2,
            byte if byte != quote => at += 1,
            _ if sql.get(at + 1) == Some(&quote) => at += 2,
            _ => return Some(at + 1),
        }
    }
}

fn block_comment(sql: &[u8], nests: bool) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match sql.get(at..at + 2)? {
            b"*/" => (depth - 1, at + 2),
            b"/*" if nests => (depth + 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}
