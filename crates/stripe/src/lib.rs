//! Reads Stripe's lists at the rate limit, completely and exactly.
