//! A list as a table.

use paysluice_flow::{Chunk, Events, Layout, Source, Traffic};
use paysluice_schema::{Batch, Column, Field, Schema, ShapeError, Type};

use crate::{Client, Object, Query, Resource, plan::Order};

impl Resource {
    /// The columns of its typed table: `id`, a child's `parent_id`, `created`, those of `amount`,
    /// `currency`, `status` and `customer` that it has, `content`, and then its [`Resource::columns`].
    pub fn schema(self) -> Schema {
        let spec = self.0;
        let parent = spec
            .parent
            .map(|_| Field::required("parent_id", Type::Text));
        let amount = spec
            .amount
            .map(|_| Field::nullable("amount", Type::Decimal));
        let texts = spec.texts.iter().map(|&it| Field::nullable(it, Type::Text));
        Schema::new(
            [Field::required("id", Type::Text)]
                .into_iter()
                .chain(parent)
                .chain([Field::nullable("created", Type::Timestamp)])
                .chain(amount)
                .chain(texts)
                .chain([Field::required("content", Type::Json)])
                .chain(self.columns().fields()),
        )
    }

    /// The columns that tell its rows apart. The ids of nested objects can repeat across parents.
    pub fn key(self) -> &'static [&'static str] {
        match self.parent() {
            Some(_) => &["parent_id", "id"],
            None => &["id"],
        }
    }

    /// Its objects as rows of [`Resource::schema`].
    ///
    /// # Errors
    /// If it is a nested resource and an object has no parent.
    pub fn batch(self, objects: Vec<Object>) -> Result<Batch, ShapeError> {
        batch(self, &self.schema(), objects)
    }
}

/// `schema` is the resource's own, or the contract's.
fn batch(
    resource: Resource,
    schema: &Schema,
    mut objects: Vec<Object>,
) -> Result<Batch, ShapeError> {
    let built_in = schema.position("content").map_or(0, |last| last + 1);
    let mut added = Vec::new();
    if built_in < schema.fields().len() {
        let rows = objects.iter().map(|it| (&it.cells, it.content.as_str()));
        added = resource.columns().gather(rows);
    }
    let column = |field: &Field| {
        let cells = objects.iter_mut();
        match (field.name.as_str(), field.ty) {
            ("created", _) => Column::Timestamp(cells.map(|it| it.created).collect()),
            ("amount", _) => Column::Decimal(cells.map(|it| it.amount).collect()),
            (name, Type::Json) => Column::Json(cells.map(|it| take_text(it, name)).collect()),
            (name, _) => Column::Text(cells.map(|it| take_text(it, name)).collect()),
        }
    };
    let columns: Vec<_> = schema.fields().iter().take(built_in).map(column).collect();
    Batch::new(schema.clone(), columns.into_iter().chain(added))
}

fn take_text(object: &mut Object, column: &str) -> Option<String> {
    match column {
        "id" => Some(std::mem::take(&mut object.id)),
        "parent_id" => object.parent.take(),
        "currency" => object.currency.map(|code| code.as_str().into()),
        "status" => object.status.take(),
        "customer" => object.customer.take(),
        _ => Some(std::mem::take(&mut object.content)),
    }
}

pub(crate) struct ListSource {
    client: Client,
    query: Query,
    layout: Layout,
    schema: Schema,
}

impl ListSource {
    pub(crate) fn new(client: Client, query: Query, layout: Layout) -> Self {
        let (schema, query) = match layout {
            // The contract reads whatever its range holds at the time.
            Layout::Contract => (Schema::new([Field::required("content", Type::Text)]), query),
            Layout::Typed => (query.resource.schema(), query.once_ready()),
        };
        Self {
            client,
            query,
            layout,
            schema,
        }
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
        let (resource, schema) = (self.query.resource, self.schema.clone());
        let chunks = self
            .client
            .read(self.query.clone(), self.layout, Order::NewestFirst);
        Chunk::events(chunks, move |objects| batch(resource, &schema, objects))
    }

    fn traffic(&self) -> Traffic {
        self.client.traffic()
    }
}
