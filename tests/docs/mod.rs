//! The README, the pages in `docs/` and the examples in `--help`, against the product.

mod commands;
mod contracts;
mod jobs;
mod links;
mod pages;
mod rust;
mod script;
mod stage;
mod tables;
