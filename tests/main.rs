//! End-to-end tests: the binary, the simulator on loopback, and real files and servers.
//!
//! Run them with `cargo xtask test`, which starts PostgreSQL and S3.

#![cfg(test)]

mod accounts;
mod books;
mod columns;
mod conformance;
mod connected_export;
mod credentials;
mod docs;
mod doctor;
mod erase;
mod examples;
mod export;
mod faults;
mod flags;
mod format_1;
mod format_2;
mod formats;
mod half_emoji;
mod jobs;
mod lake;
mod ledger;
mod ledger_ranges;
mod network;
mod overwriting;
mod paypal;
mod personal_data;
mod plain_server;
mod pooler;
mod queries;
mod secrets;
mod simulator;
mod support;
mod sync;
mod unkind_stripe;
mod upgrade;
