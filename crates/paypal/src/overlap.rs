//! Joins overlapping windows so that each row is yielded as often as PayPal holds it.
//!
//! Rows have no key, so they are told apart by their content. PayPal does not say whether a window
//! includes either of its ends, or which of a row's two times it goes by; nothing here depends on that.

use std::{collections::HashMap, mem};

use crate::{
    Transaction,
    place::{CLOSE, MARGIN},
    window::Span,
};

#[derive(Default)]
pub(crate) struct Overlap {
    /// Copies that the window before had near its end, less those met again in this one.
    before: HashMap<String, usize>,
    /// Copies that this window has near its end.
    near_end: HashMap<String, usize>,
}

impl Overlap {
    /// Drops from a page the rows that the window before has yielded.
    pub(crate) fn drop_repeats(&mut self, rows: &mut Vec<Transaction>, window: Span) {
        // The two probes of a very short range overlap by more than two parts do.
        let shared_with_next = window.end - MARGIN - CLOSE..=window.end;
        rows.retain(|row| {
            let may_come_again = [row.initiated, row.updated]
                .iter()
                .any(|time| time.is_none_or(|time| shared_with_next.contains(&time.as_second())));
            if may_come_again {
                *self.near_end.entry(row.content.clone()).or_default() += 1;
            }
            match self.before.get_mut(&row.content) {
                Some(copies @ 1..) => {
                    *copies -= 1;
                    false
                }
                _ => true,
            }
        });
    }

    pub(crate) fn next_window(&mut self) {
        self.before = mem::take(&mut self.near_end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_two_windows_give_leaves_as_often_as_the_one_with_more_copies_has_it() {
        let json = r#"{"transaction_info":{"transaction_updated_date":"1970-01-01T00:00:59Z"}}"#;
        let row = Transaction::parse("A", json).unwrap();
        for copies in [[1, 3], [3, 1], [3, 3]] {
            let (mut overlap, mut left) = (Overlap::default(), 0);
            for (copies, start) in copies.into_iter().zip([0, 58]) {
                let (mut rows, end) = (vec![row.clone(); copies], start + 60);
                overlap.drop_repeats(&mut rows, Span { start, end });
                overlap.next_window();
                left += rows.len();
            }
            assert_eq!(left, 3, "{copies:?}");
        }
    }
}
