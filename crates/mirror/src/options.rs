use jiff::Timestamp;
use paysluice_stripe::{Connected, Resource};

use crate::{HashKey, PrivacyOptions};

/// What a sync reads. Times are whole seconds.
#[derive(Clone, Debug, Default)]
pub struct SyncOptions {
    /// The earliest time wanted. Without it a first sync takes all that the provider keeps, and a
    /// later one starts where the earlier ones did.
    pub since: Option<Timestamp>,
    /// How far the sync goes.
    pub extent: Extent,
    /// Stripe's lists, each of which must be readable. If empty: the usual ones, and all that the
    /// database holds. [`Resource::DISCOUNTS`] stands for the lists that bring those.
    pub resources: Vec<Resource>,
    /// A platform's connected accounts to read as well. Later syncs keep following them.
    pub connected: Option<Connected>,
    /// Whether credentials of an account that the database does not hold yet are let in.
    pub add_account: bool,
    /// What becomes of personal data.
    pub privacy: PrivacyOptions,
}

/// How far a sync goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    /// Reads what is missing, new or changed.
    #[default]
    Follow,
    /// An export: reads all of one range, whether it was read before or not. Of PayPal it also
    /// reads again the stored days from which a row may have moved there.
    Fixed {
        /// The exclusive end. Without one, all that the provider has ready.
        until: Option<Timestamp>,
    },
}

/// Which part of what the database covers is verified. Times are whole seconds.
#[derive(Clone, Debug, Default)]
pub struct VerifyOptions {
    /// The inclusive start.
    pub since: Option<Timestamp>,
    /// The exclusive end.
    pub until: Option<Timestamp>,
    /// Whether differences are mended.
    pub repair: bool,
    /// The id of the only account to verify.
    pub account: Option<String>,
    /// Needed if the database hashes personal data.
    pub hash_key: Option<HashKey>,
}

impl VerifyOptions {
    /// What it does with personal data, which is what the database does.
    pub fn privacy(&self) -> PrivacyOptions {
        PrivacyOptions::with_key(self.hash_key.clone())
    }

    pub(crate) fn range(&self) -> std::ops::Range<Timestamp> {
        self.since.unwrap_or(Timestamp::MIN)..self.until.unwrap_or(Timestamp::MAX)
    }
}
