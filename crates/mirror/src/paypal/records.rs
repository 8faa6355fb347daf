//! PayPal's rows as the engine sees records: their columns, and whose they are.

use paysluice_columns::{Columns, Row};
use paysluice_json::{Edited, Parser, Value as Json};
use paysluice_paypal::{Transaction, harmless, parse_reported};
use paysluice_privacy::Scrubber;
use paysluice_schema::{Batch, Currency};
use paysluice_store::TableDef;

use super::{CELL, INITIATED, table};
use crate::{
    Error,
    privacy::{Guard, Ties},
    records::Records,
};

pub(super) struct ReportRecords;

impl Records for ReportRecords {
    fn table(&self) -> TableDef {
        table()
    }

    fn time_column(&self) -> &'static str {
        CELL
    }

    fn columns(&self) -> &'static Columns {
        Transaction::columns()
    }

    fn cells(&self, record: Json<'_>, _: Option<Currency>) -> Row {
        self.columns().read(record, None)
    }

    fn scrub(&self, record: Json<'_>, scrubber: &Scrubber) -> Edited {
        scrubber.scrub(record, harmless(), "")
    }

    fn ties(&self, record: Json<'_>, _: Option<&str>) -> Ties {
        let text = |part, name| Some(record.member(part)?.member(name)?.text().ok()?.into_owned());
        let id = text("transaction_info", "transaction_id");
        let reference = text("transaction_info", "paypal_reference_id");
        Ties {
            owners: id.iter().cloned().chain(reference).collect(),
            owned: Vec::from_iter(id),
            payer: text("payer_info", "account_id")
                .or(text("transaction_info", "paypal_account_id")),
            created: text("transaction_info", INITIATED).and_then(|it| parse_reported(&it)),
            ..Ties::default()
        }
    }
}

/// The rows as the report's table has them, under the database's rules for personal data.
pub(super) fn protected_batch(guard: &Guard, mut rows: Vec<Transaction>) -> Result<Batch, Error> {
    let (mut parser, dropping) = (Parser::default(), Scrubber::dropping_all());
    for row in &mut rows {
        if guard.is_erased(&ReportRecords, &row.content, None)
            && let Ok(record) = parser.parse(row.content.as_bytes())
        {
            row.content = ReportRecords.scrub(record, &dropping).into_json();
        }
    }
    Ok(Transaction::scrubbed_batch(rows, guard.scrubber())?)
}
