//! Validates JSON once and hands out exact slices of it.
