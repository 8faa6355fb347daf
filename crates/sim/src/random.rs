//! Seeded randomness that is the same on every platform and in every release.

pub(crate) const BASE62: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
pub(crate) const BASE36: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
pub(crate) const DIGITS: &[u8] = b"0123456789";
pub(crate) const HEX: &[u8] = b"0123456789abcdef";

/// The SplitMix64 generator.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Random(u64);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// An independent generator for one record, field or request.
    pub(crate) fn fork(mut self, index: u64) -> Self {
        Self(Self(self.next() ^ index).next())
    }

    pub(crate) fn named(self, name: &str) -> Self {
        name.bytes().map(u64::from).fold(self, Self::fork)
    }

    pub(crate) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// A number under `bound`, or 0 if there is none.
    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(bound)) >> 64) as u64
    }

    pub(crate) fn one_in(&mut self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    /// A number in `(0, 1]`.
    pub(crate) fn fraction(&mut self) -> f64 {
        ((self.next() >> 11) + 1) as f64 / (1_u64 << 53) as f64
    }

    pub(crate) fn pick<'a, T, const N: usize>(&mut self, choices: &'a [T; N]) -> &'a T {
        &choices[self.below(N as u64) as usize]
    }

    pub(crate) fn push_text(mut self, alphabet: &[u8], length: usize, out: &mut String) {
        for _ in 0..length {
            out.push(alphabet[self.below(alphabet.len() as u64) as usize].into());
        }
    }

    pub(crate) fn text(self, alphabet: &[u8], length: usize) -> String {
        let mut text = String::with_capacity(length);
        self.push_text(alphabet, length, &mut text);
        text
    }
}
