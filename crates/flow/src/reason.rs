/// Why a provider's client failed, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The key or the secret is wrong, has expired or was revoked.
    BadCredentials,
    /// The credentials are good, but may not read this.
    MissingPermission,
    /// The Stripe account, or its API version, does not have this list.
    NotEnabled,
    /// Stripe has no object with an id that the request names.
    NotFound,
    /// The provider kept refusing requests for their rate until the retries ran out.
    RateLimited,
    /// The provider could not be reached, or kept failing until the retries ran out.
    Unavailable,
    /// The provider does not have all of the range ready yet.
    NotReady,
    /// The range starts before the three years that PayPal keeps.
    TooOld,
    /// One record is malformed. The message gives its id.
    BadRecord,
    /// A response as a whole is malformed, or is not what was asked for.
    BadResponse,
    /// Anything else. The message says what to do.
    Other,
}
