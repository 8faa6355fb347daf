//! Replaces what PostgreSQL cannot hold with U+FFFD.

use std::borrow::Cow;

pub(super) fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') {
        text.replace('\0', "\u{fffd}").into()
    } else {
        text.into()
    }
}

/// `jsonb` refuses the escapes of NUL and of half a surrogate pair, which are valid JSON.
pub(super) fn fit_for_jsonb(json: &str) -> Cow<'_, str> {
    const ESCAPE: usize = r"\u0000".len();
    let unit = |at: usize| {
        let digits = json.get(at..at + ESCAPE)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut fitted = Cow::Borrowed(json);
    let mut next = 0;
    for (at, _) in json.match_indices('\\') {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + ESCAPE), Some(0xDC00..=0xDFFF)) => {
                next = at + 2 * ESCAPE;
            }
            Some(0 | 0xD800..=0xDFFF) => fitted.to_mut().replace_range(at..at + ESCAPE, r"\ufffd"),
            _ => {}
        }
    }
    fitted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_escapes_that_jsonb_refuses_are_replaced() {
        for (json, fitted) in [
            (r#""a\u0000b""#, r#""a\ufffdb""#),
            (r#""\\u0000 \\\u0000""#, r#""\\u0000 \\\ufffd""#),
            (r#""\ud83d\uDE00\u00e9""#, r#""\ud83d\uDE00\u00e9""#),
            (r#""\ud83d\ud83d\ude00""#, r#""\ufffd\ud83d\ude00""#),
            (r#""\ude00\ud83d""#, r#""\ufffd\ufffd""#),
            (r"\uéé0\u12\", r"\uéé0\u12\"),
        ] {
            assert_eq!(fit_for_jsonb(json), fitted);
        }
    }
}
