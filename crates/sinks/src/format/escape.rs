//! Escaping for JSON and CSV strings: the hottest loop of a run.
//!
//! A provider's object has a quote every few bytes, so a search for the next one, and a copy of
//! unknown length up to it, would spend their time on mispredicted branches. Here one pass marks a
//! whole block's special bytes in a bit mask, and every copy has the same length.

const BLOCK: usize = 64;
/// The length of every copy. The next copy overwrites what this one took too much.
const STRIDE: usize = 16;
/// Marks every `STRIDE`th byte, where a copy starts even if nothing is to be escaped.
const STRIDE_STARTS: u64 = 0x0001_0001_0001_0001;

/// Appends `text` as a JSON string.
pub(super) fn append_string(text: &str, out: &mut Vec<u8>) {
    let is_special = |byte| (byte == b'"') | (byte == b'\\');
    let is_control = |byte: u8| byte < b' ';
    let mut rest = text.as_bytes();
    out.push(b'"');
    if any(rest, is_control) {
        while let Some(position) = rest.iter().position(|&byte| is_control(byte)) {
            append_prefixed(&rest[..position], is_special, b'\\', out);
            append_control(rest[position], out);
            rest = &rest[position + 1..];
        }
    }
    append_prefixed(rest, is_special, b'\\', out);
    out.push(b'"');
}

/// Appends `text` as a CSV field holds it between its quotes.
pub(super) fn append_doubling_quotes(text: &[u8], out: &mut Vec<u8>) {
    append_prefixed(text, |byte| byte == b'"', b'"', out);
}

fn append_control(byte: u8, out: &mut Vec<u8>) {
    let hex = |digit: u8| b"0123456789abcdef"[usize::from(digit & 15)];
    match byte {
        b'\n' => out.extend(b"\\n"),
        b'\r' => out.extend(b"\\r"),
        b'\t' => out.extend(b"\\t"),
        0x08 => out.extend(b"\\b"),
        0x0c => out.extend(b"\\f"),
        _ => out.extend([b'\\', b'u', b'0', b'0', hex(byte >> 4), hex(byte)]),
    }
}

/// Has no early exit, so that the compiler turns it into vector instructions.
fn any(text: &[u8], test: impl Fn(u8) -> bool) -> bool {
    text.iter().fold(false, |found, &byte| found | test(byte))
}

/// Appends `text` with `prefix` before each special byte. A space must not be special.
fn append_prefixed(
    text: &[u8],
    is_special: impl Fn(u8) -> bool + Copy,
    prefix: u8,
    out: &mut Vec<u8>,
) {
    if text.len() <= BLOCK && !any(text, is_special) {
        return out.extend_from_slice(text);
    }
    let mut end = out.len();
    out.resize(end + 2 * (text.len() + BLOCK + STRIDE), 0);
    let mut padded = [b' '; BLOCK + STRIDE];
    for start in (0..text.len()).step_by(BLOCK) {
        let rest = &text[start..];
        let source = rest.first_chunk().unwrap_or_else(|| {
            padded.fill(b' ');
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let length = rest.len().min(BLOCK);
        let special = mask(source, is_special) & (u64::MAX >> (BLOCK - length));
        let target = &mut out[end..end + 2 * (BLOCK + STRIDE)];
        end += length + spread(source, special, prefix, target);
    }
    out.truncate(end);
}

/// Sets bit `n` if byte `n` of the block is special.
fn mask(source: &[u8; BLOCK + STRIDE], is_special: impl Fn(u8) -> bool) -> u64 {
    let flags: [u8; BLOCK] = std::array::from_fn(|at| u8::from(is_special(source[at])));
    let words = flags.as_chunks::<8>().0.iter().enumerate();
    words.fold(0, |mask, (index, word)| {
        // The product gathers the low bit of each byte in its top byte.
        let bits = u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        mask | bits << (8 * index)
    })
}

/// Copies a block with `prefix` before each marked byte, and tells how many it inserted.
#[inline(always)]
fn spread(source: &[u8; BLOCK + STRIDE], special: u64, prefix: u8, target: &mut [u8]) -> usize {
    let mut inserted = 0;
    let mut starts = special | STRIDE_STARTS;
    while starts != 0 {
        let from = starts.trailing_zeros() as usize;
        starts &= starts - 1;
        // The remainder changes nothing, but shows the compiler that no index is out of bounds.
        let to = (from + inserted) % (2 * BLOCK);
        let shift = (special >> from & 1) as usize;
        target[to] = prefix;
        target[to + shift..][..STRIDE].copy_from_slice(&source[from..][..STRIDE]);
        inserted += shift;
    }
    inserted
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_is_escaped_as_an_independent_encoder_does(
            text in r#"["\\]{0,200}|[a-z"\\é😀]{0,300}|([a-z]{0,70}["\\\x00-\x1f\x7f]){0,6}"#,
        ) {
            let mut json = b"before".to_vec();
            append_string(&text, &mut json);
            let expected = format!("before{}", serde_json::to_string(&text).unwrap());
            prop_assert_eq!(json, expected.into_bytes());

            let mut csv = Vec::new();
            append_doubling_quotes(text.as_bytes(), &mut csv);
            prop_assert_eq!(csv, text.replace('"', "\"\"").into_bytes());
        }
    }
}
