//! From the text of a path to its steps.

use std::str::FromStr;

use paysluice_flow::InvalidOption;

use super::path::{Child, Path, Step, Tail};

type Result<T> = std::result::Result<T, InvalidOption>;

impl FromStr for Path {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let (body, wants_length) = match text.strip_suffix(".length()") {
            Some(body) => (body, true),
            None => (text, false),
        };
        let mut steps = Reader { body, rest: body }.steps()?.into_iter().peekable();
        let mut head = Vec::new();
        while let Some(Step::Child(child)) = steps.next_if(|step| matches!(step, Step::Child(_))) {
            head.push(child);
        }
        let tail = match (steps.peek(), wants_length) {
            (None, false) => Tail::Itself,
            (None, true) => Tail::Length,
            (Some(_), false) => Tail::Matches(steps.collect()),
            // Versions of Jayway disagree on what that counts.
            (Some(_), true) => return unsupported("`length()` after `*`, `..` or a slice"),
        };
        Ok(Self {
            text: text.to_owned(),
            head,
            tail,
        })
    }
}

fn unsupported<T>(feature: &str) -> Result<T> {
    Err(InvalidOption::new(
        "path",
        format!(
            "does not support {feature}; it takes `.name`, `['name']`, `[0]`, `[-1]`, `[1:3]`, \
             `*`, one `..` and a final `.length()`"
        ),
    ))
}

struct Reader<'a> {
    body: &'a str,
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn steps(mut self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        if self.rest.starts_with('@') {
            return self.expected("`$`");
        }
        // As in Jayway, `a.b` is short for `$.a.b`.
        if !self.eat("$") {
            steps.push(self.member()?);
        }
        while !self.rest.is_empty() {
            if self.eat("..") {
                // Each further one would multiply the matches by the depth of the value.
                if steps.contains(&Step::Descend) {
                    return unsupported("a second `..`");
                }
                steps.push(Step::Descend);
            } else if !self.eat(".") && !self.rest.starts_with('[') {
                return self.expected("`.` or `[`");
            }
            steps.push(self.member()?);
        }
        Ok(steps)
    }

    fn member(&mut self) -> Result<Step> {
        if self.eat("[") {
            return self.bracketed();
        }
        if self.eat("*") {
            return Ok(Step::Wildcard);
        }
        match self.take_while(|next| !next.is_whitespace() && !".[]()'\"".contains(next)) {
            "" => self.expected("a name, `*` or `[`"),
            "length" if self.eat("(") => unsupported("`length()` in this form"),
            name if self.eat("(") => unsupported(&format!("the function `{name}()`")),
            name => Ok(Step::Child(Child::Key(name.to_owned()))),
        }
    }

    fn bracketed(&mut self) -> Result<Step> {
        self.take_while(char::is_whitespace);
        let step = if self.eat("?") {
            return unsupported("filters, `[?(…)]`");
        } else if self.eat("(") {
            return unsupported("script expressions, `[(…)]`");
        } else if self.eat("*") {
            Step::Wildcard
        } else if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) {
            Step::Child(Child::Key(self.quoted(quote)?))
        } else {
            self.index_or_slice()?
        };
        self.take_while(char::is_whitespace);
        if self.eat("]") {
            Ok(step)
        } else if self.eat(",") {
            unsupported("several names or indexes in one `[ ]`")
        } else {
            self.expected("`]`")
        }
    }

    fn quoted(&mut self, quote: &str) -> Result<String> {
        let mut name = String::new();
        loop {
            name.push_str(self.take_while(|next| next != '\\' && !quote.contains(next)));
            if self.eat(quote) {
                return Ok(name);
            }
            if !self.eat("\\") {
                return self.expected("a closing quote");
            }
            match ["\\", "'", "\""].into_iter().find(|plain| self.eat(plain)) {
                Some(plain) => name.push_str(plain),
                None => return unsupported(r#"escapes other than `\\`, `\'` and `\"`"#),
            }
        }
    }

    fn index_or_slice(&mut self) -> Result<Step> {
        let first = self.integer()?;
        if !self.eat(":") {
            return match first {
                Some(index) => Ok(Step::Child(Child::Index(index))),
                None => self.expected("an index, a slice, `*` or a name in quotes"),
            };
        }
        let bounds = first.unwrap_or(0)..self.integer()?.unwrap_or(i64::MAX);
        if self.eat(":") {
            return unsupported("a step in a slice");
        }
        Ok(Step::Slice(bounds))
    }

    fn integer(&mut self) -> Result<Option<i64>> {
        let start = self.rest;
        let part = |next: char| next.is_ascii_digit() || next == '-' || next.is_whitespace();
        match self.take_while(part).trim() {
            "" => Ok(None),
            digits => digits.parse().map(Some).or_else(|_| {
                self.rest = start;
                self.expected("a whole number that fits 64 bits")
            }),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|next| !belongs(next));
        let (taken, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let at = self.body.chars().count() - self.rest.chars().count() + 1;
        Err(InvalidOption::new(
            "path",
            format!("needs {what} at character {at}, as in `$.a['b c'][0]`"),
        ))
    }
}
