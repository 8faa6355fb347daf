//! Ids that do not sort, yet lead back to their object without a table.

use crate::random::{BASE62, Random};

/// Base-62 digits that hold any 32-bit number.
const DIGITS: usize = 6;
const ROUNDS: u64 = 4;

/// The ids of one kind of object in one account.
#[derive(Clone, Copy)]
pub(super) struct Ids {
    pub(super) prefix: &'static str,
    pub(super) key: Random,
}

impl Ids {
    pub(super) fn id(self, serial: u32) -> String {
        let mut id = String::with_capacity(32);
        id.push_str(self.prefix);
        let mut number = self.shuffle(serial, 0..ROUNDS) as usize;
        for _ in 0..DIGITS {
            id.push(BASE62[number % 62].into());
            number /= 62;
        }
        self.key.fork(serial.into()).push_text(BASE62, 18, &mut id);
        id
    }

    pub(super) fn serial(self, id: &str) -> Option<u32> {
        let digits = id.strip_prefix(self.prefix)?.get(..DIGITS)?;
        let number = digits.bytes().rev().try_fold(0_u32, |number, digit| {
            let value = BASE62.iter().position(|&known| known == digit)?;
            number.checked_mul(62)?.checked_add(value as u32)
        })?;
        let serial = self.shuffle(number, (0..ROUNDS).rev());
        (self.id(serial) == id).then_some(serial)
    }

    /// A Feistel network: the same rounds in reverse undo it.
    fn shuffle(self, number: u32, rounds: impl Iterator<Item = u64>) -> u32 {
        let (mut left, mut right) = (number >> 16, number & 0xffff);
        for round in rounds {
            let noise = self.key.fork(round << 32 | u64::from(right)).below(1 << 16);
            (left, right) = (right, left ^ noise as u32);
        }
        right << 16 | left
    }
}
