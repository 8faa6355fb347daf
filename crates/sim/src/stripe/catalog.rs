//! Stripe's lists, as data. A resource's *kind* is its position in [`RESOURCES`].

use crate::Mistake;

/// One of Stripe's top-level lists.
#[derive(Debug)]
pub struct StripeResource {
    /// What follows `/v1/`, such as `checkout/sessions`.
    pub path: &'static str,
    /// Whether its objects can be deleted.
    pub deletable: bool,
    pub(super) object: &'static str,
    pub(super) prefix: &'static str,
    pub(super) filters_by_time: bool,
    /// The fields by whose value the list can be narrowed.
    pub(super) filters: &'static [&'static str],
    /// Whether it has a path of its own. A discount is seen only in other objects and in events.
    pub(super) is_served: bool,
}

/// A list that belongs to one object.
#[derive(Debug, PartialEq)]
pub(super) struct Nested {
    pub(super) parent: &'static str,
    pub(super) name: &'static str,
    /// The parent's id goes in place of `{}`.
    pub(super) url: &'static str,
    pub(super) shown: Shown,
    pub(super) object: &'static str,
    pub(super) prefix: &'static str,
    /// How many entries a new parent has.
    pub(super) usual: usize,
    /// The field that names the parent, in an object that other lists have too.
    pub(super) owner: Option<&'static str>,
}

/// In which replies a parent embeds the first entries of its list.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Shown {
    Always,
    Expanded,
    Never,
}

impl StripeResource {
    /// Every list but that of events.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        RESOURCES.iter().skip(EVENTS + 1).filter(|it| it.is_served)
    }

    /// The names of the lists that each of its objects has, such as `lines`.
    pub fn lists(&self) -> impl Iterator<Item = &'static str> {
        self.nested().map(|list| list.name)
    }

    pub(super) fn nested(&self) -> impl Iterator<Item = &'static Nested> {
        NESTED.iter().filter(|list| list.parent == self.path)
    }

    pub(super) fn list(&self, name: &str) -> Result<&'static Nested, Mistake> {
        let list = self.nested().find(|list| list.name == name);
        list.ok_or_else(|| Mistake::List(name.into()))
    }

    const fn deletable(mut self) -> Self {
        self.deletable = true;
        self
    }

    const fn unserved(mut self) -> Self {
        self.is_served = false;
        self
    }

    const fn without_time_filter(mut self) -> Self {
        self.filters_by_time = false;
        self
    }

    const fn by(mut self, filters: &'static [&'static str]) -> Self {
        self.filters = filters;
        self
    }
}

impl Nested {
    const fn owned_by(mut self, field: &'static str) -> Self {
        self.owner = Some(field);
        self
    }
}

/// The kind of the resource whose ids start as this one does.
pub(super) fn kind_of_id(id: &str) -> Option<usize> {
    RESOURCES.iter().rposition(|it| id.starts_with(it.prefix))
}

/// The kind of the resource with this path, in which `_` may stand for `/`.
pub(super) fn kind_named(name: &str) -> Option<usize> {
    let same = |(ours, theirs)| ours == theirs || (ours, theirs) == (b'/', b'_');
    RESOURCES.iter().position(|resource| {
        resource.path.len() == name.len() && resource.path.bytes().zip(name.bytes()).all(same)
    })
}

const fn list(path: &'static str, object: &'static str, prefix: &'static str) -> StripeResource {
    StripeResource {
        path,
        deletable: false,
        object,
        prefix,
        filters_by_time: true,
        filters: &[],
        is_served: true,
    }
}

const fn nested(
    [parent, name, url, object, prefix]: [&'static str; 5],
    shown: Shown,
    usual: usize,
) -> Nested {
    Nested {
        parent,
        name,
        url,
        shown,
        object,
        prefix,
        usual,
        owner: None,
    }
}

pub(super) const EVENTS: usize = 0;
pub(super) const PAYMENT_INTENTS: usize = 1;
pub(super) const BALANCE_TRANSACTIONS: usize = 2;
pub(super) const INVOICES: usize = 3;
pub(super) const REFUNDS: usize = 5;
pub(super) const CUSTOMERS: usize = 9;
pub(super) const PRICES: usize = 21;
pub(super) const PLANS: usize = 22;
pub(super) const PAYMENT_RECORDS: usize = 43;
pub(super) const CREDIT_BALANCE_TRANSACTIONS: usize = 44;
pub(super) const TAX_REGISTRATIONS: usize = 45;

#[rustfmt::skip]
pub(super) static RESOURCES: &[StripeResource] = &[
    list("events", "event", "evt_"),
    list("payment_intents", "payment_intent", "pi_").by(&["customer"]),
    list("balance_transactions", "balance_transaction", "txn_").by(&["currency", "source", "type"]),
    list("invoices", "invoice", "in_").deletable().by(&["customer", "status"]),
    list("charges", "charge", "ch_").by(&["customer", "payment_intent"]),
    list("refunds", "refund", "re_").by(&["charge", "payment_intent"]),
    list("disputes", "dispute", "dp_").by(&["charge", "payment_intent"]),
    list("payouts", "payout", "po_").by(&["status"]),
    list("topups", "topup", "tu_").by(&["status"]),
    list("customers", "customer", "cus_").deletable().by(&["email", "test_clock"]),
    list("payment_methods", "payment_method", "pm_").without_time_filter().by(&["customer", "type"]),
    list("setup_intents", "setup_intent", "seti_").by(&["customer"]),
    list("checkout/sessions", "checkout.session", "cs_").by(&["customer", "payment_intent", "status"]),
    list("payment_links", "payment_link", "plink_").without_time_filter().by(&["active"]),
    list("subscriptions", "subscription", "sub_").by(&["customer", "status", "test_clock"]),
    list("subscription_schedules", "subscription_schedule", "sub_sched_").by(&["customer"]),
    list("invoice_payments", "invoice_payment", "inpay_").by(&["invoice", "status"]),
    list("invoiceitems", "invoiceitem", "ii_").deletable().by(&["customer", "invoice"]),
    list("credit_notes", "credit_note", "cn_").by(&["customer", "invoice"]),
    list("quotes", "quote", "qt_").without_time_filter().by(&["customer", "status", "test_clock"]),
    list("products", "product", "prod_").deletable().by(&["active"]),
    list("prices", "price", "price_").deletable().by(&["active", "product"]),
    list("plans", "plan", "plan_").deletable().by(&["active", "product"]),
    list("coupons", "coupon", "co_").deletable(),
    list("discounts", "discount", "di_").deletable().unserved(),
    list("promotion_codes", "promotion_code", "promo_").by(&["active"]),
    list("tax_rates", "tax_rate", "txr_").by(&["active"]),
    list("shipping_rates", "shipping_rate", "shr_").by(&["active"]),
    list("billing/meters", "billing.meter", "mtr_").without_time_filter().by(&["status"]),
    list("billing/credit_grants", "billing.credit_grant", "credgr_").without_time_filter().by(&["customer"]),
    list("reviews", "review", "prv_"),
    list("radar/early_fraud_warnings", "radar.early_fraud_warning", "issfr_").by(&["charge"]),
    list("files", "file", "file_").by(&["purpose"]),
    list("file_links", "file_link", "link_").by(&["expired", "file"]),
    list("accounts", "account", "acct_").deletable(),
    list("application_fees", "application_fee", "fee_").by(&["charge"]),
    list("transfers", "transfer", "tr_").by(&["destination"]),
    list("issuing/authorizations", "issuing.authorization", "iauth_").by(&["status"]),
    list("issuing/cardholders", "issuing.cardholder", "ich_").by(&["status"]),
    list("issuing/cards", "issuing.card", "ic_").by(&["status"]),
    list("issuing/transactions", "issuing.transaction", "ipi_"),
    list("issuing/disputes", "issuing.dispute", "idp_").by(&["status"]),
    list("identity/verification_sessions", "identity.verification_session", "vs_").by(&["status"]),
    list("payment_records", "payment_record", "pr_").without_time_filter(),
    list("billing/credit_balance_transactions", "billing.credit_balance_transaction", "cbtxn_").without_time_filter().by(&["credit_grant", "customer", "customer_account"]),
    list("tax/registrations", "tax.registration", "taxreg_").without_time_filter().by(&["status"]),
];

#[rustfmt::skip]
pub(super) static NESTED: &[Nested] = &[
    nested(["invoices", "lines", "invoices/{}/lines", "line_item", "il_"], Shown::Always, 1),
    nested(["subscriptions", "items", "subscription_items?subscription={}", "subscription_item", "si_"], Shown::Always, 1),
    nested(["credit_notes", "lines", "credit_notes/{}/lines", "credit_note_line_item", "cnli_"], Shown::Always, 1),
    nested(["checkout/sessions", "line_items", "checkout/sessions/{}/line_items", "item", "li_"], Shown::Expanded, 1),
    nested(["payment_links", "line_items", "payment_links/{}/line_items", "item", "li_"], Shown::Expanded, 1),
    nested(["quotes", "line_items", "quotes/{}/line_items", "item", "li_"], Shown::Expanded, 1),
    nested(["transfers", "reversals", "transfers/{}/reversals", "transfer_reversal", "trr_"], Shown::Always, 0),
    nested(["application_fees", "refunds", "application_fees/{}/refunds", "fee_refund", "fr_"], Shown::Always, 0),
    nested(["accounts", "external_accounts", "accounts/{}/external_accounts", "bank_account", "ba_"], Shown::Always, 1).owned_by("account"),
    nested(["accounts", "persons", "accounts/{}/persons", "person", "person_"], Shown::Never, 0),
    nested(["customers", "balance_transactions", "customers/{}/balance_transactions", "customer_balance_transaction", "cbtxn_"], Shown::Never, 0),
    nested(["customers", "cash_balance_transactions", "customers/{}/cash_balance_transactions", "customer_cash_balance_transaction", "ccsbtxn_"], Shown::Never, 0),
    nested(["customers", "payment_methods", "customers/{}/payment_methods", "payment_method", "pm_"], Shown::Never, 0).owned_by("customer"),
    nested(["customers", "sources", "customers/{}/sources", "bank_account", "ba_"], Shown::Expanded, 0).owned_by("customer"),
    nested(["customers", "tax_ids", "customers/{}/tax_ids", "tax_id", "txi_"], Shown::Expanded, 0),
    nested(["setup_intents", "setup_attempts", "setup_attempts?setup_intent={}", "setup_attempt", "setatt_"], Shown::Never, 0),
];
