//! A Connect platform's connected accounts.

use std::{collections::BTreeSet, str::FromStr};

use futures_util::TryStreamExt;
use paysluice_flow::InvalidOption;

use crate::{Client, Config, Error, Query, Resource, Retrieved};

/// Longer than any id that Stripe gives.
const LONGEST_ID: usize = 255;

/// Some of a platform's connected accounts. It parses from `all`, or from ids with commas between.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Connected {
    /// All that the platform lists at the time.
    All,
    /// Those with these ids.
    Only(BTreeSet<String>),
}

impl FromStr for Connected {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self, InvalidOption> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let is_id = |id: &String| {
            id.starts_with("acct_") && id.len() <= LONGEST_ID && id.bytes().all(is_plain)
        };
        let named = text.split(',').map(str::trim).filter(|id| !id.is_empty());
        let ids: BTreeSet<_> = named.map(str::to_owned).collect();
        if ids.is_empty() || !ids.iter().all(is_id) {
            let requirement = "must be `all`, or account ids (acct_…) with commas between them";
            return Err(InvalidOption::new("connected", requirement));
        }
        Ok(Self::Only(ids))
    }
}

impl Client {
    /// A clone that reads this connected account of the platform. It shares the platform's
    /// connections, pacer and buffer.
    ///
    /// # Errors
    /// As [`Config::stripe_account`].
    pub fn connected_account(&self, id: &str) -> Result<Self, InvalidOption> {
        Ok(self.with_config(Config::clone(&self.config).stripe_account(id)?))
    }

    /// The ids of the chosen accounts. Only [`Connected::All`] costs requests: one for each 100.
    ///
    /// # Errors
    /// If the platform's accounts cannot be listed.
    pub async fn connected_ids(&self, chosen: &Connected) -> Result<BTreeSet<String>, Error> {
        match chosen {
            Connected::Only(ids) => Ok(ids.clone()),
            Connected::All => {
                let accounts = self.list(Query::new(Resource::ACCOUNTS).keeping_unreadable());
                accounts.map_ok(|account| account.id).try_collect().await
            }
        }
    }

    /// Whether the platform still has this connected account. Ask when reading the account fails
    /// with [`Error::is_account_invalid`].
    ///
    /// # Errors
    /// If Stripe does not tell.
    pub async fn is_connected_to(&self, id: &str) -> Result<bool, Error> {
        match self.retrieve(Resource::ACCOUNTS, id).await {
            Ok(retrieved) => Ok(matches!(retrieved, Retrieved::Found(_))),
            Err(error) if error.is_account_invalid() => Ok(false),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_read_as_people_type_it() {
        assert_eq!(" All".parse(), Ok(Connected::All));
        let both = Connected::Only(["acct_1".into(), "acct_2".into()].into());
        assert_eq!("acct_2, acct_1,acct_2,".parse(), Ok(both));
        for text in ["", ",", "all,acct_1", "cus_1", "acct_1/acct_2", "acct_1\nx"] {
            assert!(text.parse::<Connected>().is_err(), "{text:?}");
        }
    }
}
