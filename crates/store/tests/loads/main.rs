#![cfg(test)]
//! Loads into real databases. `cargo xtask test` provides the PostgreSQL server.

mod archive;
mod configuration;
mod connecting;
mod guarantees;
mod postgres;
mod sqlite;
mod support;
mod tables;
