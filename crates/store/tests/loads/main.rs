#![cfg(test)]
//! Loads into real databases. `cargo xtask test` provides the PostgreSQL server.

mod archive;
mod archive_file;
mod configuration;
mod connecting;
mod derived;
mod guarantees;
mod hosting;
mod pooler;
mod postgres;
mod purge;
mod rewrite;
mod scopes;
mod silence;
mod sql;
mod sqlite;
mod support;
mod tables;
mod unchanged;
mod upgrade;
