//! A database holds one API version and remembers its key, so a sync needs more of a client.

use paysluice_flow::{InvalidOption, Layout};
use ring::digest;
use secrecy::ExposeSecret;

use crate::{API_VERSION, Chunks, Client, Config, Query, plan::Order};

#[doc(hidden)]
impl Config {
    /// The version to ask for unless [`Config::api_version`] names one. Unlike that, it gives way to
    /// the version that a synced database has.
    pub fn prefer_api_version(mut self, version: Option<&'static str>) -> Self {
        self.preferred_version = version;
        self
    }
}

#[doc(hidden)]
impl Client {
    /// A clone that prefers [`API_VERSION`], and blanks client secrets unless it was told not to.
    pub fn with_sync_defaults(&self) -> Self {
        let redact = self.config.redact_secrets.unwrap_or(true);
        let config = Config::clone(&self.config).redact_secrets(redact);
        self.with_config(config.prefer_api_version(Some(API_VERSION)))
    }

    /// A clone that asks for this API version.
    ///
    /// # Errors
    /// As [`Config::api_version`].
    pub fn pinned_to(&self, version: &str) -> Result<Self, InvalidOption> {
        Ok(self.with_config(Config::clone(&self.config).api_version(version)?))
    }

    /// The API version that it was told to ask for, if any.
    pub fn pinned_version(&self) -> Option<&str> {
        self.config.api_version.as_deref()
    }

    /// A clone that has no [preferred version](Config::prefer_api_version).
    pub fn without_preferred_version(&self) -> Self {
        self.with_config(Config::clone(&self.config).prefer_api_version(None))
    }

    /// A fingerprint of its key, `stripe_account`, `stripe_context` and `api_base_url`. It does not
    /// give the key away.
    pub fn key_digest(&self) -> String {
        let key = self.config.secret_key.expose_secret();
        let account = self.config.account.as_deref().unwrap_or_default();
        let url = self.config.base_url.expose();
        let mut hash = digest::Context::new(&digest::SHA256);
        for part in ["paysluice stripe key\0", key, "\0", account, "\0", url] {
            hash.update(part.as_bytes());
        }
        // Databases hold digests, so that of a key with no context must never change.
        if let Some(context) = &self.config.context {
            hash.update(b"\0");
            hash.update(context.as_bytes());
        }
        let hash = hash.finish();
        let first_half = hash.as_ref().iter().take(16);
        first_half.map(|byte| format!("{byte:02x}")).collect()
    }

    /// As [`Client::chunks`], but each page as soon as it arrives, so that a crash loses none that was fetched.
    ///
    /// Each `mark.covered` is complete once its chunk has come, but it is only a part of what is, and
    /// parts overlap. If the query has an end, they add up to its range.
    pub fn pages(&self, query: Query) -> Chunks {
        self.read(query, Layout::Typed, Order::Arrival)
    }
}
