//! The customers and the parts of the catalogue that an object names.

use crate::{Object, Resource, object::with_parser, paths::ids_at};

#[doc(hidden)]
impl Resource {
    /// The lists whose objects [`Object::references`] finds. Each comes before those that it names.
    pub const REFERENCED: [Self; 5] = [
        Self::CUSTOMERS,
        Self::PRICES,
        Self::PRODUCTS,
        Self::COUPONS,
        Self::TAX_RATES,
    ];

    /// Whether its objects can name any of those.
    pub fn has_references(self) -> bool {
        let section = self.section();
        self.has_column("customer")
            || !section.reference_columns.is_empty()
            || !section.reference_paths.is_empty()
    }
}

#[doc(hidden)]
impl Object {
    /// Gives `found` each object of [`Resource::REFERENCED`] that this one names, perhaps more than once.
    pub fn references(&self, mut found: impl FnMut(Resource, &str)) {
        let section = self.resource.section();
        if let Some(customer) = &self.customer {
            found(Resource::CUSTOMERS, customer);
        }
        for &(column, list) in &section.reference_columns {
            if let Some(id) = self.cells.text(column, &self.content) {
                found(list, id);
            }
        }
        if section.reference_paths.is_empty() {
            return;
        }
        let named = with_parser(&self.content, |object| {
            let paths = section.reference_paths.iter();
            Ok(Vec::from_iter(
                paths.map(|&(path, list)| (list, ids_at(object, path))),
            ))
        });
        for (list, ids) in named.unwrap_or_default() {
            ids.iter().for_each(|id| found(list, id));
        }
    }
}
