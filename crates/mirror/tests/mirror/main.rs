//! Syncs from the simulator into both databases. Run them with `cargo xtask test`.

#![cfg(test)]

mod ledger;
mod paypal;
mod paypal_convergence;
mod rounds;
mod stripe;
mod support;
