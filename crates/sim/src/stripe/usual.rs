//! The product and the prices that an object names until a test gives it others.
//!
//! Every account has them. Like inline prices they are in no list, so they change no count.

use super::catalog::RESOURCES;
use super::json::Json;
use super::view::View;

/// The product of [`USUAL_PRICE`] and [`USUAL_MONTHLY_PRICE`].
pub const USUAL_PRODUCT: &str = "prod_UsualProduct00";
/// The price of an invoice line, an invoice item or a line item that was given none.
pub const USUAL_PRICE: &str = "price_UsualOneTimePrice0000000";
/// The price of a subscription's or a schedule's item that was given none.
pub const USUAL_MONTHLY_PRICE: &str = "price_UsualMonthlyPrice0000000";

/// The list, the id and the shape of each.
const USUAL: [[&str; 3]; 3] = [
    ["products", USUAL_PRODUCT, "usual/product"],
    ["prices", USUAL_PRICE, "usual/price"],
    ["prices", USUAL_MONTHLY_PRICE, "usual/monthly_price"],
];

impl<'a> View<'a> {
    pub(super) fn usual(&self, kind: usize, id: &str) -> Option<Json<'a>> {
        let wanted = [RESOURCES[kind].path, id];
        let [_, _, shape] = USUAL.into_iter().find(|row| row[..2] == wanted)?;
        Some(self.sample(shape, id))
    }
}
