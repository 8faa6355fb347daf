//! Reads PayPal's Transaction Search, completely and exactly.
