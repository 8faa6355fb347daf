//! The reader against scripted replies and against the simulator.
#![cfg(test)]

mod archive;
mod contract;
mod simulated;
mod wire;
