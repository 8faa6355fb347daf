//! A simulator of the PayPal and Stripe APIs, with fault switches.
