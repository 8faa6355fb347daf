//! The reader against scripted replies and against the simulator.
#![cfg(test)]

mod calls;
mod contract;
mod resources;
mod simulated;
mod wire;
