//! The reader against scripted replies and against the simulator.
#![cfg(test)]

mod archive;
mod contract;
mod library;
mod refusals;
mod scripted;
mod simulated;
mod support;
mod traffic;
mod wire;
