//! What a sync asks of an object before it stores it.

use crate::{
    Object,
    details::{OLD_DISCOUNT, TIERS},
    object::{says_deleted, with_parser},
    paths::ids_at,
};

#[doc(hidden)]
impl Object {
    /// Whether it says of itself that it has been deleted, as a discount on an old invoice may.
    pub fn is_deleted(&self) -> bool {
        with_parser(&self.content, |object| Ok(says_deleted(object))).unwrap_or(false)
    }

    /// Gives it another content that says the same, and takes its columns from that.
    pub fn replace_content(&mut self, content: String) {
        if content != self.content
            && let Ok(cells) = with_parser(&content, |item| {
                Ok(self.read_cells(item).detached(item.json()))
            })
        {
            (self.content, self.cells) = (content, cells);
        }
    }

    /// Whether a query [with details](crate::Query::with_details) would tell more than its content does.
    pub fn lacks_details(&self) -> bool {
        let resource = self.resource;
        let lacks = with_parser(&self.content, |object| {
            let lacks_tiers = resource.has_tiers()
                && object.member("tiers_mode").is_some()
                && object.member(TIERS).is_none();
            let mut paths = resource.discount_paths().chain([OLD_DISCOUNT]);
            let has_discounts =
                resource.names_discounts() && paths.any(|path| !ids_at(object, path).is_empty());
            Ok(lacks_tiers || has_discounts)
        });
        lacks.unwrap_or(false)
    }
}
