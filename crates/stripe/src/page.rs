use paysluice_json::Value;

use crate::{Object, error::BadPage, object::ReadOptions, query::Span};

/// One request of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PageRequest {
    /// The range of the lane that asks.
    pub(crate) created: Span,
    /// An earlier `created[lt]` for that range, once the lane has lost its cursor.
    pub(crate) resumed_below: Option<i64>,
    pub(crate) starting_after: Option<String>,
}

impl PageRequest {
    pub(crate) fn asked(&self) -> Span {
        Span {
            lt: self.resumed_below.or(self.created.lt),
            ..self.created
        }
    }
}

/// A response that is valid as a whole.
#[derive(Debug)]
pub(crate) struct Page {
    pub(crate) objects: Vec<Object>,
    pub(crate) has_more: bool,
}

impl Page {
    pub(crate) fn read(
        list: Value<'_>,
        asked: Span,
        options: &ReadOptions,
    ) -> Result<Self, BadPage> {
        let [data, has_more] = list.fields(["data", "has_more"])?;
        let items = data.required()?.items()?;
        let has_more = has_more.required()?.boolean()?;
        let objects = items
            .map(|item| Object::read(item, options))
            .collect::<Result<Vec<_>, _>>()?;
        if has_more && objects.is_empty() {
            return Err(BadPage::EmptyWithMore);
        }
        let mut seconds = objects.iter().filter_map(Object::second);
        if !seconds.all(|second| asked.contains(second)) {
            return Err(BadPage::OutsideRange);
        }
        Ok(Self { objects, has_more })
    }
}
