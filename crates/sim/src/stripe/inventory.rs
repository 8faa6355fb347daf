//! The ids in every list of every account, to check a whole copy against.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::StripeAccount;
use super::catalog::{RESOURCES, Shown};
use super::view::EMBEDDED;
use crate::{Mistake, Simulator};

impl Simulator {
    /// A line of JSON for each list of the platform and of its connected accounts.
    pub(crate) fn stripe_inventory(&self) -> Result<Vec<String>, Mistake> {
        let mut lines = Vec::new();
        for account in [self.stripe()].into_iter().chain(self.stripe_sellers()?) {
            let id = account.id();
            for mut list in lists(&account)? {
                list["account"] = id.as_str().into();
                lines.push(list.to_string());
            }
        }
        Ok(lines)
    }
}

/// Every top-level list, and the nested lists and automatic payouts that have entries.
fn lists(account: &StripeAccount) -> Result<Vec<Value>, Mistake> {
    let mut lists = Vec::new();
    for resource in RESOURCES.iter().filter(|it| it.is_served) {
        let (path, ids) = (resource.path, account.ids(resource.path)?);
        lists.push(json!({ "resource": path, "endpoint": path, "ids": ids }));
        for list in resource.nested() {
            let embedded = EMBEDDED * usize::from(list.shown == Shown::Always);
            for parent in &ids {
                let entries = account.item_ids(path, parent, list.name)?;
                if !entries.is_empty() {
                    lists.push(json!({
                        "resource": path, "parent": parent, "list": list.name,
                        "endpoint": list.url, "embedded": embedded, "ids": entries,
                    }));
                }
            }
        }
    }
    let mut payouts = BTreeMap::<_, Vec<_>>::new();
    for (transaction, payout) in account.payouts_by_transaction() {
        payouts.entry(payout).or_default().push(transaction);
    }
    lists.extend(payouts.into_iter().map(|(payout, ids)| {
        json!({
            "resource": "payouts", "parent": payout, "list": "balance_transactions",
            "endpoint": "balance_transactions", "embedded": 0, "ids": ids,
        })
    }));
    Ok(lists)
}
