//! Formats and destinations that commit or leave nothing.
