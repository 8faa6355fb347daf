//! Transforms from one batch of rows to another.
