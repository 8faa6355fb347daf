//! simd-json refuses two things that JSON allows: numbers beyond 64 bits and unpaired surrogates.
//! Masking replaces them with harmless text of the same length, so that every token keeps its place.

/// Masks every well-formed number and surrogate escape. Malformed JSON stays malformed.
pub(crate) fn hide_what_simd_json_refuses(mut rest: &mut [u8]) {
    let mut in_string = false;
    loop {
        let handled = match &mut *rest {
            [] => return,
            [b'"', ..] => {
                in_string = !in_string;
                1
            }
            [b'\\', b'u', first @ (b'd' | b'D'), ..] => {
                *first = b'0';
                3
            }
            [b'\\', _, ..] => 2,
            [b'-' | b'0'..=b'9', ..] if !in_string => mask_number(rest),
            _ => 1,
        };
        rest = &mut rest[handled..];
    }
}

/// Replaces the number at the start of `text` with a zero and spaces, and returns its length.
fn mask_number(text: &mut [u8]) -> usize {
    let in_number = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
    let length = text.iter().take_while(in_number).count();
    if after_number(&text[..length]).is_some_and(<[u8]>::is_empty) {
        text[..length].fill(b' ');
        text[0] = b'0';
    }
    length
}

/// What follows the JSON number that `text` starts with.
fn after_number(text: &[u8]) -> Option<&[u8]> {
    let mut rest = match text.strip_prefix(b"-").unwrap_or(text) {
        [b'0', rest @ ..] => rest,
        whole => after_digits(whole)?,
    };
    if let [b'.', fraction @ ..] = rest {
        rest = after_digits(fraction)?;
    }
    if let [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] = rest {
        rest = after_digits(exponent)?;
    }
    Some(rest)
}

fn after_digits(text: &[u8]) -> Option<&[u8]> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| &text[count..])
}
