//! Reads the escapes of a JSON string, which simd-json refuses to if one is half a surrogate pair.

use std::{borrow::Cow, iter};

/// `text` is what stands between the quotes of a valid string.
pub(crate) fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return Cow::Borrowed(text);
    }
    let (mut plain, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(escape) = rest.find('\\') {
        plain.push_str(&rest[..escape]);
        rest = &rest[escape..];
        // The two halves of a pair are in one run of escapes.
        let letters = char::decode_utf16(iter::from_fn(|| take_escape(&mut rest)));
        plain.extend(letters.map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER)));
    }
    plain.push_str(rest);
    Cow::Owned(plain)
}

/// Takes the escape that `rest` starts with, if any, and gives its UTF-16 code unit.
fn take_escape(rest: &mut &str) -> Option<u16> {
    *rest = rest.strip_prefix('\\')?;
    let byte = match take(rest, 1)? {
        "u" => return u16::from_str_radix(take(rest, 4)?, 16).ok(),
        "b" => 0x08,
        "f" => 0x0c,
        "n" => b'\n',
        "r" => b'\r',
        "t" => b'\t',
        itself => itself.bytes().next()?,
    };
    Some(byte.into())
}

fn take<'a>(rest: &mut &'a str, bytes: usize) -> Option<&'a str> {
    let (taken, after) = rest.split_at_checked(bytes)?;
    *rest = after;
    Some(taken)
}
