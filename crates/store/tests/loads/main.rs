#![cfg(test)]
//! Loads into real databases. `cargo xtask test` provides the servers.

mod archive;
mod archive_file;
mod configuration;
mod connecting;
mod derived;
mod guarantees;
mod hosting;
mod mysql;
mod mysql_client;
mod mysql_connecting;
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
