//! The reader against scripted replies and against the simulator.
#![cfg(test)]

mod contract;
mod simulated;
mod wire;
