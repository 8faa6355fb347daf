//! The reader against scripted replies and against the simulator.
#![cfg(test)]

mod calls;
mod columns;
mod connected;
mod contract;
mod errors;
#[allow(dead_code, reason = "its `main` reads the environment")]
#[path = "../../examples/stripe_totals.rs"]
mod example;
mod resources;
mod scripted;
mod simulated;
mod tables;
mod wire;
