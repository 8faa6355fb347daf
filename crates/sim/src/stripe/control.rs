//! How a test changes a Stripe account, and learns what a read of it must return.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::account::{Account, kind_named};
use super::catalog::{CUSTOMERS, PAYMENT_INTENTS, RESOURCES};
use super::collection::Key;
use super::json::Layout;
use super::view::View;
use super::{Change, ExpansionRefusal, SharedAccount, StripeBalance};
use crate::order::Buyer;
use crate::simulator::lock;
use crate::{Mistake, Simulator};

/// One Stripe account's data in one mode.
///
/// A resource is named by its path, in which `_` may stand for `/`: `checkout_sessions`. There is
/// also `discounts`, which has no list at Stripe.
///
/// ```
/// use paysluice_sim::{Change, Scenario, Simulator};
///
/// let stripe = Simulator::new(Scenario::default()).stripe();
/// let id = stripe.create("invoices", Change::new().items("lines", 25))?;
/// let announced = stripe.update("invoices", &id, Change::new().set("status", "paid"))?;
///
/// assert!(announced);
/// assert_eq!(stripe.objects("invoices")?[0]["status"], "paid");
/// assert_eq!(stripe.items("invoices", "lines")?.len(), 25);
/// # Ok::<(), paysluice_sim::Mistake>(())
/// ```
#[derive(Clone)]
pub struct StripeAccount {
    sim: Simulator,
    account: SharedAccount,
}

impl StripeAccount {
    /// Creates an object and returns its id.
    ///
    /// A balance transaction moves the balance by `amount` less `fee`, and is pending until its
    /// `available_on`, by default two days later.
    ///
    /// # Errors
    ///
    /// If there is no such resource or nested list.
    pub fn create(&self, resource: &str, change: Change) -> Result<String, Mistake> {
        let created = change.at.unwrap_or_else(|| self.now());
        let ids = self.write(|account| account.create(resource, [created], &change))?;
        Ok(ids.concat())
    }

    /// Creates `count` objects, evenly over `seconds`, and returns their ids, oldest first. They
    /// share what `change` sets, so each takes little time and memory.
    ///
    /// # Errors
    ///
    /// If there is no such resource or nested list.
    pub fn create_many(
        &self,
        resource: &str,
        count: u32,
        seconds: Range<i64>,
        change: Change,
    ) -> Result<Vec<String>, Mistake> {
        let span = i128::from(seconds.end.saturating_sub(seconds.start).max(0));
        let offset = |index| (span * i128::from(index) / i128::from(count)) as i64;
        let times = (0..count).map(|index| seconds.start + offset(index));
        self.write(|account| account.create(resource, times, &change))
    }

    /// Creates a price and its product as `price_data` does, and returns the price's id. Both are
    /// inactive, have no event and are in no list, but can be fetched by id.
    ///
    /// # Errors
    ///
    /// If either change names a nested list.
    pub fn create_inline_price(&self, product: Change, price: Change) -> Result<String, Mistake> {
        let inline = |change: Change| change.set("active", false).silent().late(Duration::MAX);
        let product = self.create("products", inline(product))?;
        self.create("prices", inline(price).set("product", product))
    }

    /// Changes an object, and returns whether an event tells of it or of one of its entries. As
    /// at Stripe, some resources have no such event, and some only for certain fields.
    ///
    /// # Errors
    ///
    /// If there is no such resource, object or nested list.
    pub fn update(&self, resource: &str, id: &str, change: Change) -> Result<bool, Mistake> {
        Ok(self.update_many(resource, &[id], change)? > 0)
    }

    /// Changes each object alike, and returns for how many an event tells of it.
    ///
    /// # Errors
    ///
    /// At the first resource, object or nested list that does not exist.
    pub fn update_many(
        &self,
        resource: &str,
        ids: &[impl AsRef<str>],
        change: Change,
    ) -> Result<usize, Mistake> {
        let now = self.now();
        self.write(|account| {
            ids.iter().try_fold(0, |events, id| {
                let key = account.find(resource, id.as_ref())?;
                Ok(events + usize::from(account.update(key, now, &change)?))
            })
        })
    }

    /// Deletes an object, and returns whether an event tells of it. Of `change`, only its time
    /// and its options for the event count.
    ///
    /// # Errors
    ///
    /// If there is no such resource or object, or Stripe deletes none of that resource.
    pub fn delete(&self, resource: &str, id: &str, change: Change) -> Result<bool, Mistake> {
        let now = self.now();
        self.write(|account| account.delete(account.find(resource, id)?, now, &change))
    }

    /// A connected account leaves this platform, with no event. It is then in neither the list
    /// nor [`objects`](Self::objects) of `accounts`, and to name it is a 403 `account_invalid`.
    ///
    /// # Errors
    ///
    /// If there is no such connected account.
    pub fn leave_platform(&self, account_id: &str) -> Result<(), Mistake> {
        let connected = self.sim.world.stripe.connected(account_id);
        connected.ok_or_else(|| Mistake::Id(account_id.into()))?;
        self.write(|account| account.lose_account(account_id));
        Ok(())
    }

    /// The platform no longer controls an object of `accounts`. It stays listed but lacks
    /// `external_accounts`, its nested lists are a 403, and [`items`](Self::items) omits them.
    ///
    /// # Errors
    ///
    /// If there is no such object.
    pub fn release_control(&self, account_id: &str) -> Result<(), Mistake> {
        self.write(|account| account.release_control(account_id))
    }

    /// Makes an `invoice.upcoming` event, whose invoice has no id and is in no list.
    pub fn preview_invoice(&self) {
        let now = self.now();
        self.write(|account| account.preview_invoice(now));
    }

    /// Moves the balance now with no balance transaction, so that the two disagree.
    pub fn skew_balance(&self, currency: &str, minor_units: i64) {
        let now = self.now();
        self.write(|account| account.post(currency, minor_units, now, now));
    }

    /// Every object that exists now, newest first, with nothing expanded. This includes those that
    /// lists hide or do not have yet.
    ///
    /// # Errors
    ///
    /// If there is no such resource.
    pub fn objects(&self, resource: &str) -> Result<Vec<Value>, Mistake> {
        self.each(resource, |view, key| view.object(key).into_value())
    }

    /// One of [`objects`](Self::objects), or the usual product or one of its prices.
    ///
    /// # Errors
    ///
    /// If there is no such resource or object.
    pub fn object(&self, resource: &str, id: &str) -> Result<Value, Mistake> {
        let account = lock(&self.account).clone();
        let view = View::new(&account, self.now());
        let object = match view.usual(kind_named(resource)?, id) {
            Some(usual) => usual,
            None => view.object(account.find(resource, id)?),
        };
        Ok(object.into_value())
    }

    /// The ids of the entries of one object's nested list.
    ///
    /// # Errors
    ///
    /// If there is no such resource, object or nested list.
    pub fn item_ids(&self, resource: &str, id: &str, list: &str) -> Result<Vec<String>, Mistake> {
        let list = RESOURCES[kind_named(resource)?].list(list)?;
        self.read(resource, id, |view, key| {
            let entries = view.account.record_ref(key).entries(list);
            entries.map(|item| view.entry_id(key, item)).collect()
        })
    }

    /// The ids of [`objects`](Self::objects).
    ///
    /// # Errors
    ///
    /// If there is no such resource.
    pub fn ids(&self, resource: &str) -> Result<Vec<String>, Mistake> {
        self.each(resource, |view, key| view.account.object_id(key))
    }

    /// Every entry of a nested list in all of [`objects`](Self::objects), with its parent's id.
    ///
    /// # Errors
    ///
    /// If there is no such resource or nested list.
    pub fn items(&self, resource: &str, list: &str) -> Result<Vec<(String, Value)>, Mistake> {
        let nested = RESOURCES[kind_named(resource)?].list(list)?;
        let lists = self.each(resource, |view, key| -> Vec<_> {
            let (parent, record) = (view.account.object_id(key), view.account.record_ref(key));
            let entry = |item| (parent.clone(), view.entry(key, record, item).into_value());
            record.entries(nested).map(entry).collect()
        })?;
        Ok(lists.into_iter().flatten().collect())
    }

    /// For each balance transaction that an automatic payout took, that payout's id.
    pub fn payouts_by_transaction(&self) -> BTreeMap<String, String> {
        let links = self.each("balance_transactions", |view, key| {
            let payout = view.account.record(key).payout.clone()?;
            Some((view.account.object_id(key), payout))
        });
        links.into_iter().flatten().flatten().collect()
    }

    /// The money now, by currency in lower case.
    pub fn balances(&self) -> BTreeMap<String, StripeBalance> {
        let now = self.now();
        lock(&self.account).balances(now)
    }

    /// The name and the address that the next new customer will have.
    pub(crate) fn next_buyer(&self) -> &'static Buyer {
        let account = lock(&self.account);
        let customers = &account.collections[CUSTOMERS];
        account.buyer(&customers.ids.id(customers.created.len() as u32))
    }

    pub(super) fn id(&self) -> String {
        lock(&self.account).id.clone()
    }

    /// The objects of a resource with `gte <= created < lt` as compact JSON, newest first.
    pub(crate) fn lines(
        &self,
        resource: &str,
        gte: Option<i64>,
        lt: Option<i64>,
    ) -> Result<impl Iterator<Item = String> + Send + use<>, Mistake> {
        Ok(self.lines_at(kind_named(resource)?, gte, lt))
    }

    fn lines_at(
        &self,
        kind: usize,
        gte: Option<i64>,
        lt: Option<i64>,
    ) -> impl Iterator<Item = String> + Send + use<> {
        self.scan(kind, move |view, key| {
            let created = view.created(key);
            let wanted = gte.is_none_or(|gte| created >= gte) && lt.is_none_or(|lt| created < lt);
            wanted.then(|| {
                let mut object = String::with_capacity(2_560);
                view.write(key, Layout::Compact, &mut object);
                object
            })
        })
        .flatten()
    }

    fn read<T>(
        &self,
        resource: &str,
        id: &str,
        map: impl Fn(View, Key) -> T,
    ) -> Result<T, Mistake> {
        let (now, account) = (self.now(), lock(&self.account).clone());
        Ok(map(View::new(&account, now), account.find(resource, id)?))
    }

    fn each<T>(&self, resource: &str, map: impl Fn(View, Key) -> T) -> Result<Vec<T>, Mistake> {
        Ok(self.scan(kind_named(resource)?, map).collect())
    }

    /// A plain scan, so that it can check the searches that paging relies on.
    fn scan<T, F: Fn(View, Key) -> T>(
        &self,
        kind: usize,
        map: F,
    ) -> impl Iterator<Item = T> + use<T, F> {
        let now = self.now();
        let account = lock(&self.account).clone();
        let positions = 0..account.collections[kind].order.len();
        positions.rev().filter_map(move |position| {
            let view = View::new(&account, now);
            let serial = account.collections[kind].order[position];
            let key = Key { kind, serial };
            view.exists(key).then(|| map(view, key))
        })
    }

    fn now(&self) -> i64 {
        self.sim.now().as_second()
    }

    fn write<T>(&self, write: impl FnOnce(&mut Account) -> T) -> T {
        let now = self.now();
        let mut account = lock(&self.account);
        let account = Arc::make_mut(&mut account);
        account.written_at = now;
        let outcome = write(account);
        account.sort();
        outcome
    }
}

impl fmt::Debug for StripeAccount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("StripeAccount")
            .field(&self.id())
            .finish()
    }
}

impl Simulator {
    /// What a test key sees.
    pub fn stripe(&self) -> StripeAccount {
        self.stripe_account(&self.world.stripe.own)
    }

    /// What a live key sees: the same, unless [`StripeScenario::live`](crate::StripeScenario::live)
    /// is set.
    pub fn stripe_live(&self) -> StripeAccount {
        self.stripe_account(&self.world.stripe.live)
    }

    /// What `Stripe-Account` shows, if this id is that of an object of `accounts` or one of
    /// [`StripeScenario::connected_accounts`](crate::StripeScenario::connected_accounts).
    pub fn stripe_connected(&self, account: &str) -> Option<StripeAccount> {
        Some(self.stripe_account(&self.world.stripe.connected(account)?))
    }

    /// What `Stripe-Account` shows for each object of the platform's `accounts`.
    pub(crate) fn stripe_sellers(&self) -> Result<Vec<StripeAccount>, Mistake> {
        let ids = self.stripe().ids("accounts")?;
        Ok(ids
            .iter()
            .filter_map(|id| self.stripe_connected(id))
            .collect())
    }

    /// The PaymentIntents with `gte <= created < lt` as compact JSON, newest first.
    pub fn stripe_objects(
        &self,
        gte: Option<i64>,
        lt: Option<i64>,
    ) -> impl Iterator<Item = String> + Send + use<> {
        self.stripe().lines_at(PAYMENT_INTENTS, gte, lt)
    }

    /// Adds a PaymentIntent like those of a history, ahead of all others of its second, and
    /// returns its id.
    pub fn create_payment_intent(&self, created: i64) -> String {
        let stripe = self.stripe();
        stripe.write(|account| account.draw_payment_intent(created))
    }

    /// Changes [`StripeScenario::background_requests`](crate::StripeScenario::background_requests).
    pub fn set_stripe_background_requests(&self, per_second: u32) {
        lock(&self.world.stripe.gate).background_requests = per_second;
    }

    /// Adds to or takes from [`StripeScenario::forbidden`](crate::StripeScenario::forbidden).
    pub fn forbid_stripe(&self, resource: &str, forbidden: bool) {
        lock(&self.world.stripe.gate).forbid(resource, forbidden);
    }

    /// Answers every request for `path`, which follows `/v1/`, with this error until it is
    /// allowed. A path that ends in `?name=value` is refused only with that parameter.
    pub fn refuse_stripe_path(&self, path: &str, status: u16, code: Option<&str>) {
        let error = (status, code.map(String::from));
        lock(&self.world.stripe.gate)
            .refused
            .insert(path.into(), error);
    }

    /// Ends [`Self::refuse_stripe_path`] for a path, spelled as it was there.
    pub fn allow_stripe_path(&self, path: &str) {
        lock(&self.world.stripe.gate).refused.remove(path);
    }

    /// Refuses every request with an `expand` path that has this field at any level, until it is
    /// allowed. The name must match whole: `discounts` is not `discount`.
    pub fn refuse_stripe_expansion(&self, field: &str, refusal: ExpansionRefusal) {
        let mut gate = lock(&self.world.stripe.gate);
        gate.refused_expansions.insert(field.into(), refusal);
    }

    /// Ends [`Self::refuse_stripe_expansion`] for a field.
    pub fn allow_stripe_expansion(&self, field: &str) {
        lock(&self.world.stripe.gate)
            .refused_expansions
            .remove(field);
    }

    /// Makes this key a 401 from now on.
    pub fn revoke_stripe_key(&self, key: &str) {
        lock(&self.world.stripe.gate)
            .revoked_keys
            .insert(key.into());
    }

    /// Changes the version that replies name when a request names none.
    pub fn set_stripe_default_version(&self, version: &str) {
        lock(&self.world.stripe.gate).default_version = version.into();
    }

    /// How many requests have named a connected account, refused ones included.
    pub fn stripe_connected_requests(&self) -> u64 {
        lock(&self.world.stripe.gate).connected_requests
    }

    /// The `Stripe-Version` of the latest request, if it had one.
    pub fn stripe_asked_version(&self) -> Option<String> {
        lock(&self.world.stripe.gate).asked_version.clone()
    }

    /// The requests that passed the rate limits, by endpoint: `charges`, `charges/{}`.
    pub fn stripe_reads(&self) -> BTreeMap<String, u64> {
        lock(&self.world.stripe.gate).reads.clone()
    }

    fn stripe_account(&self, account: &SharedAccount) -> StripeAccount {
        StripeAccount {
            sim: self.clone(),
            account: account.clone(),
        }
    }
}
