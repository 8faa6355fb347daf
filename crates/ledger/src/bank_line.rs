//! The ledger's rows as a bank would list them: one amount on each line, under an id that lasts.

use std::{collections::HashMap, fmt, ops::Range};

use jiff::Timestamp;
use paysluice_schema::Decimal;

use crate::{Category, Movement, closed::hash_of};

/// MT940's bank reference has room for no more letters.
const ID_LETTERS: usize = 16;

/// The texts by which a bookkeeper recognises a row. `Debug` shows none of it.
#[derive(Clone, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Particulars {
    pub source_id: Option<String>,
    pub reference: Option<String>,
    pub description: Option<String>,
    pub counterparty: Option<String>,
    pub invoice_number: Option<String>,
    pub order_id: Option<String>,
}

impl fmt::Debug for Particulars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Particulars")
    }
}

/// A row, with the time that decides its period.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct BookedRow {
    pub movement: Movement,
    pub booked_at: Timestamp,
    pub code: Option<String>,
    pub particulars: Particulars,
}

/// One line of a statement: a row's gross, or its fee.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BankLine {
    /// Sixteen capitals and digits. No other line of the account has it, and every export gives it again.
    pub id: String,
    /// When the balance moved.
    pub booked_at: Timestamp,
    /// The category of its row.
    pub category: Category,
    /// Whether it is the row's fee.
    pub is_fee: bool,
    /// Signed by its effect on the balance.
    pub amount: Decimal,
    /// The texts of its row.
    pub particulars: Particulars,
}

impl BankLine {
    /// The lines of the rows that are booked in `range`. `rows` must have all of one book's rows that
    /// began in the same second as any of them, since equal rows are told apart by counting.
    pub fn of_rows(mut rows: Vec<BookedRow>, range: &Range<Timestamp>) -> Vec<Self> {
        // This order does not depend on the one in which the provider happened to list equal rows.
        rows.sort_by_key(|row| (row.booked_at, row.movement.fee));
        let (mut lines, mut copies) = (Vec::new(), HashMap::new());
        for row in rows {
            let Movement { gross, fee, .. } = row.movement;
            let identity = row.identity();
            let copy: &mut u64 = copies.entry(identity).or_default();
            *copy += 1;
            if !range.contains(&row.booked_at) {
                continue;
            }
            let line = |is_fee, amount, particulars| Self {
                id: line_id(identity, *copy, is_fee),
                booked_at: row.booked_at,
                category: row.movement.category,
                is_fee,
                amount,
                particulars,
            };
            let fee_line = (fee != Decimal::ZERO).then(|| line(true, fee, row.particulars.clone()));
            if gross != Decimal::ZERO || fee_line.is_none() {
                lines.push(line(false, gross, row.particulars));
            }
            lines.extend(fee_line);
        }
        lines
    }
}

impl BookedRow {
    /// The hash from which line ids are made. It leaves out the fee, which PayPal may add when a
    /// payment clears. Users' books hold those ids, so it must never change.
    fn identity(&self) -> u128 {
        let (row, source_id) = (&self.movement, self.particulars.source_id.as_deref());
        hash_of(&[
            row.book.provider.name().as_bytes(),
            source_id.unwrap_or_default().as_bytes(),
            self.code.as_deref().unwrap_or_default().as_bytes(),
            row.book.currency.as_str().as_bytes(),
            &row.occurred_at.as_second().to_le_bytes(),
            &row.gross.unscaled().to_le_bytes(),
        ])
    }
}

fn line_id(identity: u128, copy: u64, is_fee: bool) -> String {
    let hash = hash_of(&[
        &identity.to_le_bytes(),
        &copy.to_le_bytes(),
        &[u8::from(is_fee)],
    ]);
    let letter = |place| char::from_digit((hash >> (5 * place)) as u32 % 32, 32);
    let letters = (0..ID_LETTERS).filter_map(letter);
    letters.map(|it| it.to_ascii_uppercase()).collect()
}
