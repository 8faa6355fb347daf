//! Syncs from the simulator into both databases. Run them with `cargo xtask test`.

#![cfg(test)]

mod ledger;
mod paypal;
mod paypal_convergence;
mod paypal_faults;
mod renewal;
mod rounds;
#[path = "../../../store/tests/loads/sql.rs"]
mod sql;
mod stripe;
mod support;
