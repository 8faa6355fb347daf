//! The typical object of each list, varied by a seed.

use std::collections::HashMap;

use serde_json::Value;

use super::catalog::{NESTED, RESOURCES};
use crate::order::Order;
use crate::random::{BASE62, Random};
use crate::template::{Fill, Template, push_number};

pub(super) struct Sample<'a> {
    pub(super) id: &'a str,
    pub(super) parent: &'a str,
    pub(super) created: i64,
    pub(super) random: Random,
    /// Decides the links that open for anyone.
    pub(super) links: Random,
}

struct Filling {
    id: String,
    parent: String,
    created: i64,
    order: Order,
    random: Random,
    links: Random,
}

const HOLES: &[(&str, Fill<Filling>)] = &[
    ("id", |it, out| out.push_str(&it.id)),
    ("parent", |it, out| out.push_str(&it.parent)),
    ("created", |it, out| push_number(it.created, out)),
    ("later", |it, out| {
        push_number(it.created.saturating_add(86_400), out)
    }),
    ("amount", |it, out| push_number(it.order.amount, out)),
    ("goods", |it, out| out.push_str(it.order.goods)),
    ("email", |it, out| out.push_str(it.order.buyer.email)),
    ("name", |it, out| {
        out.extend([it.order.buyer.given_name, " ", it.order.buyer.surname])
    }),
    ("secret", |it, out| {
        out.extend([&it.id, "_secret_"]);
        it.random.push_text(BASE62, 25, out);
    }),
    ("link", |it, out| {
        out.extend(["https://pay.example.com/", &it.id, "/"]);
        it.links.push_text(BASE62, 20, out);
    }),
];

/// Templates by the fields that they were cut from.
pub(super) struct Samples(HashMap<&'static str, Template<Filling>>);

impl Samples {
    pub(super) fn new() -> Self {
        let own = RESOURCES.iter().map(|resource| resource.fields);
        let all = own.chain(NESTED.iter().map(|list| list.fields));
        let template = |fields| (fields, Template::new(&format!("{{{fields}}}"), HOLES));
        Self(all.map(template).collect())
    }

    pub(super) fn render(&self, object: &str, fields: &str, mut sample: Sample) -> Value {
        let filling = Filling {
            id: sample.id.into(),
            parent: sample.parent.into(),
            created: sample.created,
            order: Order::draw(&mut sample.random, 2),
            random: sample.random,
            links: sample.links,
        };
        let mut text = String::with_capacity(512);
        self.0[fields].render(&filling, &mut text);
        let mut value: Value = serde_json::from_str(&text).unwrap_or_default();
        value["id"] = sample.id.into();
        value["object"] = object.into();
        value
    }
}
