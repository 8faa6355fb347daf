//! End-to-end tests: the binary, the simulator on loopback, and real files and servers.
//!
//! Run them with `cargo xtask test`, which starts PostgreSQL and S3.

#![cfg(test)]

mod conformance;
mod examples;
mod export;
mod formats;
mod jobs;
mod network;
mod secrets;
mod simulator;
mod support;
