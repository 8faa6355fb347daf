use paysluice_json::Parser;

use crate::{Object, error::BadPage, object::Reading, query::Span};

/// One request of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PageRequest {
    pub(crate) created: Span,
    pub(crate) starting_after: Option<String>,
}

/// A response that is valid as a whole.
#[derive(Debug)]
pub(crate) struct Page {
    pub(crate) objects: Vec<Object>,
    pub(crate) has_more: bool,
}

impl Page {
    pub(crate) fn parse(
        parser: &mut Parser,
        body: &[u8],
        asked: Span,
        reading: Reading,
    ) -> Result<Self, BadPage> {
        let [data, has_more] = parser.parse(body)?.fields(["data", "has_more"])?;
        let items = data.required()?.items()?;
        let has_more = has_more.required()?.boolean()?;
        let objects = items
            .map(|item| Object::read(item, reading))
            .collect::<Result<Vec<_>, _>>()?;
        if has_more && objects.is_empty() {
            return Err(BadPage::EmptyWithMore);
        }
        if !objects
            .iter()
            .filter_map(Object::second)
            .all(|second| asked.contains(second))
        {
            return Err(BadPage::OutsideRange);
        }
        Ok(Self { objects, has_more })
    }
}
