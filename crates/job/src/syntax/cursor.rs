//! What both dialects share: the place in the text, the nesting limit and quoted strings.

use crate::{
    error::{Error, Position, Result},
    limits,
};

const CURLY_QUOTES: [char; 3] = ['“', '”', '„'];

/// What is wrong with a character outside quotes, if it is one that nobody types there on purpose.
pub(super) fn editor_artifact(c: char) -> Option<&'static str> {
    Some(match c {
        c if CURLY_QUOTES.contains(&c) => {
            "this is a curly quote; write a straight `\"`, and turn off your editor's smart quotes"
        }
        '\0' => "the file has NUL bytes, as UTF-16 does; save it as UTF-8",
        '\u{1a}' => "this is a Ctrl-Z, which marks a file's end in DOS; delete it",
        '\u{a0}' | '\u{202f}' => "this is a no-break space; write a plain space",
        c if c == '\u{200b}' || c.is_control() && !c.is_whitespace() => {
            "this is an invisible character; delete it"
        }
        _ => return None,
    })
}

pub(super) struct Cursor<'a> {
    rest: &'a str,
    line: usize,
    column: usize,
    depth: usize,
    /// How many characters of a secret have been read, until white space ends it.
    into_secret: Option<usize>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            rest: text.strip_prefix('\u{feff}').unwrap_or(text),
            line: 1,
            column: 1,
            depth: 0,
            into_secret: None,
        }
    }

    pub(super) fn at(&self) -> Position {
        Position::Text {
            line: self.line,
            column: self.column,
            may_be_secret: self.into_secret > Some(0),
        }
    }

    /// Notes that the value of a secret option starts here.
    pub(super) fn start_secret(&mut self) {
        self.into_secret.get_or_insert(0);
    }

    /// An error about what stands here. If an editor put that there, it says so instead.
    pub(super) fn error(&self, message: impl Into<String>) -> Error {
        self.error_since(self.at(), message)
    }

    /// As [`Self::error`], but `message` is about what began at `start`.
    pub(super) fn error_since(&self, start: Position, message: impl Into<String>) -> Error {
        match self.peek().and_then(editor_artifact) {
            Some(cause) => self.at().error(cause),
            None => start.error(message),
        }
    }

    pub(super) fn rest(&self) -> &'a str {
        self.rest
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub(super) fn sees(&self, prefix: &str) -> bool {
        self.rest.starts_with(prefix)
    }

    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        let found = self.sees(prefix);
        if found {
            self.advance(prefix.len());
        }
        found
    }

    /// Takes characters while `wanted` accepts them. It is also given the text from there on.
    pub(super) fn take_while(&mut self, wanted: impl Fn(char, &str) -> bool) -> &'a str {
        let end = self
            .rest
            .char_indices()
            .find(|&(offset, c)| !wanted(c, &self.rest[offset..]))
            .map_or(self.rest.len(), |(offset, _)| offset);
        self.advance(end)
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        for c in taken.chars() {
            self.into_secret = self
                .into_secret
                .filter(|_| !c.is_whitespace())
                .map(|n| n + 1);
            if c == '\n' {
                self.line += 1;
                self.column = 1;
            } else {
                self.column += 1;
            }
        }
        self.rest = rest;
        taken
    }

    /// Runs `parse` this many levels further in.
    pub(super) fn nested<T>(
        &mut self,
        levels: usize,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.depth + levels > limits::NESTING {
            return Err(self.error(format!(
                "objects and lists are nested deeper than the limit of {} levels",
                limits::NESTING
            )));
        }
        self.depth += levels;
        let parsed = parse(self);
        self.depth -= levels;
        parsed
    }

    /// Reads the JSON string that starts here.
    pub(super) fn quoted(&mut self) -> Result<String> {
        let opening = self.at();
        self.eat("\"");
        let mut text = String::new();
        loop {
            text.push_str(self.take_while(|c, _| c >= ' ' && c != '"' && c != '\\'));
            match self.peek() {
                Some('"') => {
                    self.advance(1);
                    return Ok(text);
                }
                Some('\\') => text.push(self.escape()?),
                None | Some('\n') if text.contains(CURLY_QUOTES) => {
                    return Err(opening.error(
                        "this `\"` is not closed on its line; a curly quote does not close it",
                    ));
                }
                None | Some('\n') => {
                    return Err(opening.error("this `\"` is not closed on its line"));
                }
                Some(_) => {
                    return Err(self.error(
                        r"a tab or other control character in quotes must be escaped, as `\t` or `\u0001`",
                    ));
                }
            }
        }
    }

    fn escape(&mut self) -> Result<char> {
        const ESCAPES: [(&str, char); 8] = [
            (r#"\""#, '"'),
            (r"\\", '\\'),
            (r"\/", '/'),
            (r"\b", '\u{8}'),
            (r"\f", '\u{c}'),
            (r"\n", '\n'),
            (r"\r", '\r'),
            (r"\t", '\t'),
        ];
        let at = self.at();
        if let Some((_, c)) = ESCAPES.iter().find(|(escape, _)| self.eat(escape)) {
            return Ok(*c);
        }
        // The decoder asks for a second unit only after the first half of a surrogate pair.
        char::decode_utf16(std::iter::from_fn(|| self.code_unit()))
            .next()
            .and_then(Result::ok)
            .ok_or_else(|| {
                at.error(
                    r#"this is not an escape; use \" \\ \/ \b \f \n \r \t or \uXXXX, and write a backslash as \\"#,
                )
            })
    }

    fn code_unit(&mut self) -> Option<u16> {
        let digits = self.rest.strip_prefix(r"\u")?.get(..4)?;
        let unit = u16::from_str_radix(digits, 16).ok()?;
        // `from_str_radix` also takes a sign.
        (!digits.starts_with('+')).then(|| {
            self.advance(6);
            unit
        })
    }
}
