//! OAuth client-credentials tokens, shared by all callers.
