//! A list as a table.

use paysluice_flow::{Chunk, Events, Layout, Source, Traffic};
use paysluice_http::Usage;
use paysluice_schema::{Batch, Column, Field, Schema, Type};

use crate::{Client, Object, Query};

pub(crate) struct ListSource {
    client: Client,
    query: Query,
    layout: Layout,
    schema: Schema,
}

impl ListSource {
    pub(crate) fn new(client: Client, query: Query, layout: Layout) -> Self {
        let schema = match layout {
            Layout::Contract => Schema::new([Field::required("content", Type::Text)]),
            Layout::Typed => Schema::new([
                Field::required("id", Type::Text),
                Field::nullable("created", Type::Timestamp),
                Field::nullable("amount", Type::Decimal),
                Field::nullable("currency", Type::Text),
                Field::nullable("status", Type::Text),
                Field::nullable("customer", Type::Text),
                Field::required("content", Type::Json),
            ]),
        };
        Self {
            client,
            query,
            layout,
            schema,
        }
    }
}

fn columns(mut objects: Vec<Object>, layout: Layout) -> Vec<Column> {
    let content = objects
        .iter_mut()
        .map(|it| Some(std::mem::take(&mut it.content)))
        .collect();
    let text =
        |cell: fn(&Object) -> Option<String>| Column::Text(objects.iter().map(cell).collect());
    match layout {
        Layout::Contract => vec![Column::Text(content)],
        Layout::Typed => vec![
            text(|it| Some(it.id.clone())),
            Column::Timestamp(objects.iter().map(|it| it.created).collect()),
            Column::Decimal(objects.iter().map(|it| it.amount).collect()),
            text(|it| it.currency.map(|code| code.as_str().into())),
            text(|it| it.status.clone()),
            text(|it| it.customer.clone()),
            Column::Json(content),
        ],
    }
}

impl Source for ListSource {
    fn name(&self) -> String {
        format!("Stripe {}", self.query.resource)
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self) -> Events {
        let (schema, layout) = (self.schema.clone(), self.layout);
        Chunk::events(
            self.client.chunks(self.query.clone(), layout),
            move |objects| Batch::new(schema.clone(), columns(objects, layout)),
        )
    }

    fn traffic(&self) -> Traffic {
        let Usage {
            requests,
            retries,
            throttled,
        } = self.client.http.usage();
        Traffic {
            requests,
            retries,
            throttled,
        }
    }
}
