//! Every list that can be read, as data. `docs/stripe-resources.md` is generated from it.

use jiff::SignedDuration;

use crate::{
    details::TIERS,
    resource::{Parameters, Parent, Resource, Spec},
    sync::{
        Absence::{self, Deleted, Expired, Unlisted},
        Announced::{Always, ByParent, Never, Partly},
        Reread::{self, Daily, Recent},
    },
};

/// What a row leaves unsaid.
const USUAL: Spec = Spec {
    name: "",
    path: "",
    objects: &[],
    permission: "",
    passes: &[&[]],
    takes_created: true,
    time: Some("created"),
    amount: None,
    fractional_amount: None,
    texts: &[],
    needs_currency: false,
    volatile: &[],
    details: &[],
    absence: Absence::Never,
    announced: Always,
    events: &[],
    reread: Reread::Nothing,
    has_silent_edits: false,
    // Stripe publishes no bound. Other clients have seen seconds, and allow this much.
    lateness: SignedDuration::from_mins(10),
    is_optional: false,
    parent: None,
};

/// Prices hide inactive objects by default, and the other lists do not promise not to.
const ACTIVE_OR_NOT: &[Parameters] = &[&[("active", "true")], &[("active", "false")]];
const ANY_STATUS: &[Parameters] = &[&[("status", "all")]];
const AMOUNT: Option<&str> = Some("amount");
const ALL_THREE: &[&str] = &["currency", "status", "customer"];
const CURRENCY_STATUS: &[&str] = &["currency", "status"];

const fn open(statuses: &'static [&'static str], days: u16) -> Reread {
    Reread::Open { statuses, days }
}

/// A child whose first entries come with the parent, in `field`.
const fn inside(resource: Resource, key: &'static str, field: &'static str) -> Option<Parent> {
    Some(Parent {
        resource,
        key,
        embedded: Some(field),
    })
}

/// A child that must be asked for, parent by parent.
const fn under(resource: Resource, key: &'static str) -> Option<Parent> {
    Some(Parent {
        resource,
        key,
        embedded: None,
    })
}

macro_rules! resources {
    ($($constant:ident $name:literal $path:literal [$($object:literal),+] $permission:literal
        { $($field:ident: $value:expr),* })+) => {
        impl Resource {
            $(
                #[doc = concat!("`GET /v1/", $path, "`.")]
                pub const $constant: Self = Self(&Spec {
                    name: $name,
                    path: concat!("/v1/", $path),
                    objects: &[$($object),+],
                    permission: $permission,
                    $($field: $value,)*
                    ..USUAL
                });
            )+

            /// Every list that can be read. A parent comes before its children.
            pub const ALL: &[Self] = &[$(Self::$constant),+];
        }
    };
}

// Constant, name, path, values of `object`, permission, and what is not usual.
resources! {
    PAYMENT_INTENTS "payment_intents" "payment_intents" ["payment_intent"] "PaymentIntents" {
        amount: AMOUNT, texts: ALL_THREE, needs_currency: true, events: &["payment_intent."], has_silent_edits: true,
        volatile: &["charges.data.receipt_url", "latest_charge.receipt_url"],
        reread: open(&["requires_payment_method", "requires_confirmation", "requires_action", "processing", "requires_capture"], 7) }
    CHARGES "charges" "charges" ["charge"] "Charges" {
        amount: AMOUNT, texts: ALL_THREE, volatile: &["receipt_url"], announced: Partly, events: &["charge."] }
    REFUNDS "refunds" "refunds" ["refund"] "Charges" {
        amount: AMOUNT, texts: ALL_THREE, announced: Partly, events: &["refund.", "charge.refund."],
        reread: open(&["pending", "requires_action"], 30) }
    DISPUTES "disputes" "disputes" ["dispute"] "Disputes" {
        amount: AMOUNT, texts: CURRENCY_STATUS, volatile: &["balance_transactions.status"], events: &["charge.dispute."] }
    BALANCE_TRANSACTIONS "balance_transactions" "balance_transactions" ["balance_transaction"] "Balance" {
        amount: AMOUNT, texts: CURRENCY_STATUS, needs_currency: true, announced: Never, reread: open(&["pending"], 35), has_silent_edits: true,
        // With asynchronous capture, a charge gets its balance transaction within an hour.
        lateness: SignedDuration::from_hours(1) }
    PAYOUTS "payouts" "payouts" ["payout"] "Payouts" {
        amount: AMOUNT, texts: CURRENCY_STATUS, events: &["payout."], reread: open(&["pending", "in_transit", "paid"], 14) }
    TOPUPS "topups" "topups" ["topup"] "Top-ups" {
        amount: AMOUNT, texts: CURRENCY_STATUS, events: &["topup."], has_silent_edits: true, is_optional: true }
    EVENTS "events" "events" ["event"] "Events" {
        volatile: &["pending_webhooks"], absence: Expired, announced: Never }

    CUSTOMERS "customers" "customers" ["customer"] "Customers" {
        texts: &["currency"], absence: Deleted, events: &["customer."] }
    CUSTOMER_BALANCE_TRANSACTIONS "customer_balance_transactions" "customers/{}/balance_transactions" ["customer_balance_transaction"] "Customers" {
        parent: under(Self::CUSTOMERS, "customer"), takes_created: false, amount: AMOUNT, texts: &["currency", "customer"], announced: ByParent }
    CUSTOMER_CASH_BALANCE_TRANSACTIONS "customer_cash_balance_transactions" "customers/{}/cash_balance_transactions" ["customer_cash_balance_transaction"] "Customers" {
        parent: under(Self::CUSTOMERS, "customer"), takes_created: false, amount: Some("net_amount"), texts: &["currency", "customer"],
        events: &["customer_cash_balance_transaction."] }
    CUSTOMER_PAYMENT_METHODS "customer_payment_methods" "customers/{}/payment_methods" ["payment_method"] "PaymentMethods" {
        parent: under(Self::CUSTOMERS, "customer"), takes_created: false, texts: &["customer"], absence: Deleted, announced: Never, reread: Daily }
    CUSTOMER_SOURCES "customer_sources" "customers/{}/sources" ["bank_account", "card", "source"] "Customers" {
        parent: under(Self::CUSTOMERS, "customer"), takes_created: false, time: None, texts: ALL_THREE, absence: Deleted,
        events: &["customer.source.", "source."] }
    CUSTOMER_TAX_IDS "customer_tax_ids" "customers/{}/tax_ids" ["tax_id"] "Customers" {
        parent: under(Self::CUSTOMERS, "customer"), takes_created: false, texts: &["customer"], absence: Deleted, events: &["customer.tax_id."] }

    PAYMENT_METHODS "payment_methods" "payment_methods" ["payment_method"] "PaymentMethods" {
        takes_created: false, texts: &["customer"], absence: Unlisted, announced: Partly, events: &["payment_method."], is_optional: true }
    SETUP_INTENTS "setup_intents" "setup_intents" ["setup_intent"] "SetupIntents" {
        texts: &["status", "customer"], events: &["setup_intent."], has_silent_edits: true,
        reread: open(&["requires_payment_method", "requires_confirmation", "requires_action", "processing"], 7) }
    SETUP_ATTEMPTS "setup_attempts" "setup_attempts" ["setup_attempt"] "SetupIntents" {
        parent: under(Self::SETUP_INTENTS, "setup_intent"), takes_created: false, texts: &["status", "customer"], announced: ByParent }
    CHECKOUT_SESSIONS "checkout_sessions" "checkout/sessions" ["checkout.session"] "Checkout Sessions" {
        amount: Some("amount_total"), texts: ALL_THREE, announced: Partly, events: &["checkout.session."],
        has_silent_edits: true, reread: open(&["open"], 7) }
    CHECKOUT_SESSION_LINE_ITEMS "checkout_session_line_items" "checkout/sessions/{}/line_items" ["item"] "Checkout Sessions" {
        parent: under(Self::CHECKOUT_SESSIONS, "session"), takes_created: false, time: None, amount: Some("amount_total"),
        texts: &["currency"], announced: ByParent }
    PAYMENT_LINKS "payment_links" "payment_links" ["payment_link"] "Payment Links" {
        passes: ACTIVE_OR_NOT, takes_created: false, time: None, texts: &["currency"], events: &["payment_link."] }
    PAYMENT_LINK_LINE_ITEMS "payment_link_line_items" "payment_links/{}/line_items" ["item"] "Payment Links" {
        parent: under(Self::PAYMENT_LINKS, "payment_link"), takes_created: false, time: None, amount: Some("amount_total"),
        texts: &["currency"], announced: ByParent }

    SUBSCRIPTIONS "subscriptions" "subscriptions" ["subscription"] "Subscriptions" {
        passes: ANY_STATUS, texts: ALL_THREE, events: &["customer.subscription."], details: &["discounts", "items.data.discounts"] }
    SUBSCRIPTION_ITEMS "subscription_items" "subscription_items" ["subscription_item"] "Subscriptions" {
        parent: inside(Self::SUBSCRIPTIONS, "subscription", "items"), takes_created: false, absence: Deleted, announced: ByParent,
        details: &["discounts"] }
    SUBSCRIPTION_SCHEDULES "subscription_schedules" "subscription_schedules" ["subscription_schedule"] "Subscriptions" {
        texts: &["status", "customer"], events: &["subscription_schedule."] }
    INVOICES "invoices" "invoices" ["invoice"] "Invoices" {
        amount: Some("total"), texts: ALL_THREE, volatile: &["hosted_invoice_url", "invoice_pdf"], absence: Deleted,
        events: &["invoice."], reread: open(&["draft"], 35), details: &["discounts", "total_discount_amounts.discount"] }
    INVOICE_LINES "invoice_lines" "invoices/{}/lines" ["line_item"] "Invoices" {
        parent: inside(Self::INVOICES, "invoice", "lines"), takes_created: false, time: None, amount: AMOUNT, texts: &["currency"],
        absence: Deleted, announced: ByParent }
    INVOICE_PAYMENTS "invoice_payments" "invoice_payments" ["invoice_payment"] "Invoices" {
        amount: Some("amount_paid"), texts: CURRENCY_STATUS, announced: Partly, events: &["invoice_payment."],
        reread: open(&["open"], 35), has_silent_edits: true, is_optional: true }
    INVOICEITEMS "invoiceitems" "invoiceitems" ["invoiceitem"] "Invoices" {
        time: Some("date"), amount: AMOUNT, texts: &["currency", "customer"], absence: Deleted, events: &["invoiceitem."],
        reread: Recent { days: 35 } }
    CREDIT_NOTES "credit_notes" "credit_notes" ["credit_note"] "Credit notes" {
        amount: Some("total"), texts: ALL_THREE, volatile: &["pdf"], events: &["credit_note."] }
    CREDIT_NOTE_LINES "credit_note_lines" "credit_notes/{}/lines" ["credit_note_line_item"] "Credit notes" {
        parent: inside(Self::CREDIT_NOTES, "credit_note", "lines"), takes_created: false, time: None, amount: AMOUNT,
        texts: &["currency"], announced: ByParent }
    QUOTES "quotes" "quotes" ["quote"] "Quotes" {
        takes_created: false, amount: Some("amount_total"), texts: ALL_THREE, events: &["quote."], reread: Daily, is_optional: true }
    QUOTE_LINE_ITEMS "quote_line_items" "quotes/{}/line_items" ["item"] "Quotes" {
        parent: under(Self::QUOTES, "quote"), takes_created: false, time: None, amount: Some("amount_total"), texts: &["currency"],
        absence: Deleted, announced: ByParent }

    PRODUCTS "products" "products" ["product"] "Products" {
        passes: ACTIVE_OR_NOT, absence: Deleted, events: &["product."] }
    PRICES "prices" "prices" ["price"] "Prices" {
        passes: ACTIVE_OR_NOT, amount: Some("unit_amount"), fractional_amount: Some("unit_amount_decimal"),
        texts: &["currency"], absence: Unlisted, events: &["price."], details: &[TIERS] }
    PLANS "plans" "plans" ["plan"] "Prices" {
        passes: ACTIVE_OR_NOT, amount: AMOUNT, fractional_amount: Some("amount_decimal"),
        texts: &["currency"], absence: Deleted, events: &["plan."], details: &[TIERS] }
    COUPONS "coupons" "coupons" ["coupon"] "Coupons" {
        amount: Some("amount_off"), texts: &["currency"], absence: Deleted, events: &["coupon."], reread: Daily }
    PROMOTION_CODES "promotion_codes" "promotion_codes" ["promotion_code"] "Promotion Codes" {
        passes: ACTIVE_OR_NOT, texts: &["customer"], events: &["promotion_code."] }
    TAX_RATES "tax_rates" "tax_rates" ["tax_rate"] "Tax Rates" {
        passes: ACTIVE_OR_NOT, events: &["tax_rate."] }
    SHIPPING_RATES "shipping_rates" "shipping_rates" ["shipping_rate"] "Shipping Rates" {
        passes: ACTIVE_OR_NOT, announced: Never, reread: Daily }
    BILLING_METERS "billing_meters" "billing/meters" ["billing.meter"] "Meters" {
        takes_created: false, texts: &["status"], events: &["billing.meter."], is_optional: true }
    BILLING_CREDIT_GRANTS "billing_credit_grants" "billing/credit_grants" ["billing.credit_grant"] "Credit Grants" {
        takes_created: false, texts: &["customer"], events: &["billing.credit_grant."], is_optional: true }

    REVIEWS "reviews" "reviews" ["review"] "Reviews" {
        absence: Unlisted, events: &["review."], is_optional: true }
    RADAR_EARLY_FRAUD_WARNINGS "radar_early_fraud_warnings" "radar/early_fraud_warnings" ["radar.early_fraud_warning"] "Charges" {
        events: &["radar.early_fraud_warning."], is_optional: true }
    FILES "files" "files" ["file"] "Files" {
        volatile: &["links"], events: &["file."] }
    FILE_LINKS "file_links" "file_links" ["file_link"] "Files" {
        announced: Never, reread: Daily }

    // An account can lack `created`, so no range of it is sure to hold them all.
    ACCOUNTS "accounts" "accounts" ["account"] "Accounts" {
        takes_created: false, absence: Deleted, announced: Never, reread: Daily, is_optional: true }
    ACCOUNT_EXTERNAL_ACCOUNTS "account_external_accounts" "accounts/{}/external_accounts" ["bank_account", "card"] "Accounts" {
        parent: inside(Self::ACCOUNTS, "account", "external_accounts"), takes_created: false, time: None, texts: CURRENCY_STATUS,
        absence: Deleted, announced: ByParent }
    ACCOUNT_PERSONS "account_persons" "accounts/{}/persons" ["person"] "Accounts" {
        parent: under(Self::ACCOUNTS, "account"), takes_created: false, absence: Deleted, announced: ByParent }
    APPLICATION_FEES "application_fees" "application_fees" ["application_fee"] "Application Fees" {
        amount: AMOUNT, texts: &["currency"], events: &["application_fee."], is_optional: true }
    APPLICATION_FEE_REFUNDS "application_fee_refunds" "application_fees/{}/refunds" ["fee_refund"] "Application Fees" {
        parent: inside(Self::APPLICATION_FEES, "fee", "refunds"), takes_created: false, amount: AMOUNT, texts: &["currency"],
        announced: Partly, events: &["application_fee.refund."] }
    TRANSFERS "transfers" "transfers" ["transfer"] "Transfers" {
        amount: AMOUNT, texts: &["currency"], events: &["transfer."], is_optional: true }
    TRANSFER_REVERSALS "transfer_reversals" "transfers/{}/reversals" ["transfer_reversal"] "Transfers" {
        parent: inside(Self::TRANSFERS, "transfer", "reversals"), takes_created: false, amount: AMOUNT, texts: &["currency"],
        announced: ByParent }

    ISSUING_AUTHORIZATIONS "issuing_authorizations" "issuing/authorizations" ["issuing.authorization"] "Issuing Authorizations" {
        amount: AMOUNT, texts: CURRENCY_STATUS, events: &["issuing_authorization."], is_optional: true }
    ISSUING_CARDHOLDERS "issuing_cardholders" "issuing/cardholders" ["issuing.cardholder"] "Issuing Cardholders" {
        texts: &["status"], events: &["issuing_cardholder."], is_optional: true }
    ISSUING_CARDS "issuing_cards" "issuing/cards" ["issuing.card"] "Issuing Cards" {
        texts: CURRENCY_STATUS, events: &["issuing_card."], is_optional: true }
    ISSUING_TRANSACTIONS "issuing_transactions" "issuing/transactions" ["issuing.transaction"] "Issuing Transactions" {
        amount: AMOUNT, texts: &["currency"], events: &["issuing_transaction."], is_optional: true }
    ISSUING_DISPUTES "issuing_disputes" "issuing/disputes" ["issuing.dispute"] "Issuing Disputes" {
        amount: AMOUNT, texts: CURRENCY_STATUS, events: &["issuing_dispute."], is_optional: true }
    IDENTITY_VERIFICATION_SESSIONS "identity_verification_sessions" "identity/verification_sessions" ["identity.verification_session"] "Identity Verification Sessions" {
        texts: &["status"], volatile: &["url", "client_secret"], events: &["identity.verification_session."],
        has_silent_edits: true, is_optional: true }

    // Stripe does not say whether this list's own filters of time include their ends.
    PAYMENT_RECORDS "payment_records" "payment_records" ["payment_record"] "Payment Records" {
        takes_created: false, announced: Never, is_optional: true }
    BILLING_CREDIT_BALANCE_TRANSACTIONS "billing_credit_balance_transactions" "billing/credit_balance_transactions"
        ["billing.credit_balance_transaction"] "Credit Balance Transactions" {
        takes_created: false, events: &["billing.credit_balance_transaction."], is_optional: true }
    TAX_REGISTRATIONS "tax_registrations" "tax/registrations" ["tax.registration"] "Tax Registrations" {
        passes: ANY_STATUS, takes_created: false, texts: &["status"], announced: Never, reread: Daily, is_optional: true }
}

impl Resource {
    /// A table that is no list, and so not among [`Self::ALL`]. Its objects come from
    /// [`Object::take_discounts`](crate::Object::take_discounts).
    pub const DISCOUNTS: Self = Self(&Spec {
        name: "discounts",
        // Stripe has no such list, and says so to whoever asks for it.
        path: "/v1/discounts",
        objects: &["discount"],
        time: Some("start"),
        texts: &["customer"],
        absence: Deleted,
        announced: ByParent,
        ..USUAL
    });

    /// All the lists, and the discounts.
    pub fn with_tables() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().chain([Self::DISCOUNTS])
    }
}
