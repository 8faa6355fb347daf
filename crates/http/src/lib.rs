//! HTTP requests with deadlines, a size cap, retries and pacing.
