//! The reader against scripted replies and against the simulator.
#![cfg(test)]

mod archive;
mod contract;
mod library;
mod simulated;
mod support;
mod wire;
