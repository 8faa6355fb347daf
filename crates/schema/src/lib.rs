//! Exact decimals, money, columns and batches of rows.
