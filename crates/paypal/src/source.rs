//! The report as a table.

use futures_util::StreamExt;
use jiff::Timestamp;
use paysluice_columns::Row;
use paysluice_flow::{Chunk, Events, Layout, Source, Traffic};
use paysluice_json::Parser;
use paysluice_schema::{Batch, Column, Field, Money, Schema, ShapeError, Type};

use crate::{Client, Error, Query, Scrubber, Transaction, error::BadPage, harmless, time};

pub(crate) struct ReportSource {
    client: Client,
    query: Query,
    layout: Layout,
    schema: Schema,
    scrubber: Scrubber,
}

impl ReportSource {
    pub(crate) fn new(client: Client, query: Query, layout: Layout, scrubber: Scrubber) -> Self {
        Self {
            client,
            query,
            layout,
            schema: schema(layout),
            scrubber,
        }
    }
}

impl Transaction {
    /// The columns of the typed table, `paypal_transactions`.
    pub fn schema() -> Schema {
        schema(Layout::Typed)
    }

    /// Rows as a batch of [`Transaction::schema`].
    ///
    /// # Errors
    /// None in practice, since the columns are built for that schema.
    pub fn batch(rows: Vec<Self>) -> Result<Batch, ShapeError> {
        Self::scrubbed_batch(rows, &Scrubber::default())
    }

    /// The same, with their personal data hashed or dropped.
    ///
    /// # Errors
    /// As [`Transaction::batch`].
    pub fn scrubbed_batch(rows: Vec<Self>, scrubber: &Scrubber) -> Result<Batch, ShapeError> {
        Batch::new(Self::schema(), columns(rows, Layout::Typed, scrubber))
    }
}

fn schema(layout: Layout) -> Schema {
    let (time, json) = match layout {
        Layout::Contract => (Type::Text, Type::Text),
        Layout::Typed => (Type::Timestamp, Type::Json),
    };
    let built_in = [
        Field::required("account_number", Type::Text),
        Field::nullable("transaction_id", Type::Text),
        Field::nullable("transaction_event_code", Type::Text),
        Field::nullable("transaction_status", Type::Text),
        Field::nullable("transaction_initiation_date", time),
        Field::nullable("transaction_updated_date", time),
        Field::nullable("transaction_amount", Type::Decimal),
        Field::nullable("transaction_currency", Type::Text),
        Field::nullable("fee_amount", Type::Decimal),
        Field::nullable("fee_currency", Type::Text),
        Field::required("content", json),
    ];
    let added = Transaction::columns().fields();
    let added = added.filter(|_| layout == Layout::Typed);
    Schema::new(built_in.into_iter().chain(added)).with_repeating_rows()
}

fn columns(mut rows: Vec<Transaction>, layout: Layout, scrubber: &Scrubber) -> Vec<Column> {
    if layout == Layout::Contract {
        return built_in_columns(rows, layout).into();
    }
    let (mut parser, added) = (Parser::default(), Transaction::columns());
    let mut read = |row: &mut Transaction| match parser.parse(row.content.as_bytes()) {
        Ok(record) if scrubber.keeps_all() => {
            // Only a caller can have put white space into it.
            if record.json().len() != row.content.len() {
                row.content = record.json().to_owned();
            }
            added.read(record, None)
        }
        Ok(record) => {
            let scrubbed = scrubber.scrub(record, harmless(), "");
            let cells = added.read(scrubbed.value(), None);
            row.content = scrubbed.into_json();
            cells
        }
        // Only a caller can have made it so, and nothing tells which parts of it are harmless.
        Err(_) => {
            row.content = "{}".to_owned();
            Row::default()
        }
    };
    let cells = Vec::from_iter(rows.iter_mut().map(&mut read));
    let added = added.gather(
        cells
            .iter()
            .zip(rows.iter().map(|row| row.content.as_str())),
    );
    built_in_columns(rows, layout)
        .into_iter()
        .chain(added)
        .collect()
}

fn built_in_columns(mut rows: Vec<Transaction>, layout: Layout) -> [Column; 11] {
    type Cell<T> = fn(&Transaction) -> Option<T>;
    let content = rows
        .iter_mut()
        .map(|row| Some(std::mem::take(&mut row.content)))
        .collect();
    let text = |cell: Cell<String>| Column::Text(rows.iter().map(cell).collect());
    let time = |cell: Cell<Timestamp>| match layout {
        Layout::Contract => {
            Column::Text(rows.iter().map(|row| cell(row).map(time::format)).collect())
        }
        Layout::Typed => Column::Timestamp(rows.iter().map(cell).collect()),
    };
    let amount = |cell: Cell<Money>| {
        Column::Decimal(rows.iter().map(|row| Some(cell(row)?.amount)).collect())
    };
    let currency = |cell: Cell<Money>| {
        Column::Text(
            rows.iter()
                .map(|row| Some(cell(row)?.currency.as_str().into()))
                .collect(),
        )
    };
    [
        text(|row| Some(row.account_number.as_ref().into())),
        text(|row| row.id.clone()),
        text(|row| row.event_code.clone()),
        text(|row| row.status.clone()),
        time(|row| row.initiated),
        time(|row| row.updated),
        amount(|row| row.amount),
        currency(|row| row.amount),
        amount(|row| row.fee),
        currency(|row| row.fee),
        match layout {
            Layout::Contract => Column::Text(content),
            Layout::Typed => Column::Json(content),
        },
    ]
}

/// The contract allows only codes of three letters.
fn check_currencies(row: &Transaction) -> Result<(), Error> {
    for (name, money) in [("transaction_amount", row.amount), ("fee_amount", row.fee)] {
        if money.is_some_and(|money| money.currency.as_str().len() != 3) {
            return Err(row.error(BadPage::Currency(name), None));
        }
    }
    Ok(())
}

impl Source for ReportSource {
    fn name(&self) -> String {
        "PayPal transactions".into()
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self) -> Events {
        let (schema, layout) = (self.schema.clone(), self.layout);
        let scrubber = self.scrubber.clone();
        let chunks = self.client.chunks(self.query).map(move |chunk| {
            let chunk = chunk?;
            if layout == Layout::Contract {
                chunk.rows.iter().try_for_each(check_currencies)?;
            }
            Ok::<_, Error>(chunk)
        });
        Chunk::events(chunks, move |rows| {
            Batch::new(schema.clone(), columns(rows, layout, &scrubber))
        })
    }

    fn traffic(&self) -> Traffic {
        self.client.traffic()
    }
}
