//! Stripe's lists, as data.

/// One of Stripe's top-level lists.
#[derive(Debug)]
pub struct StripeResource {
    /// What follows `/v1/`, such as `checkout/sessions`.
    pub path: &'static str,
    /// Whether its objects can be deleted.
    pub deletable: bool,
    pub(super) object: &'static str,
    pub(super) prefix: &'static str,
    pub(super) time_field: Option<&'static str>,
    pub(super) filters_by_time: bool,
    /// The fields by whose value the list can be narrowed.
    pub(super) filters: &'static [&'static str],
    /// An event prefix, then the verbs for creation, change and deletion. `-` is no event, and
    /// `*` one that is named after a new status.
    pub(super) events: &'static str,
    /// A typical object's own fields, with holes.
    pub(super) fields: &'static str,
}

/// A list that belongs to one object.
#[derive(Debug)]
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
    /// The event that carries the parent after a change to the list.
    pub(super) event: Option<&'static str>,
    pub(super) fields: &'static str,
}

/// When a parent holds the first entries of its list.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Shown {
    Always,
    Expanded,
    Never,
}

impl StripeResource {
    /// Every list but that of events.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        RESOURCES.iter().skip(EVENTS + 1)
    }

    /// The names of the lists that each of its objects has, such as `lines`.
    pub fn lists(&self) -> impl Iterator<Item = &'static str> {
        self.nested().map(|list| list.name)
    }

    pub(super) fn nested(&self) -> impl Iterator<Item = &'static Nested> {
        NESTED.iter().filter(|list| list.parent == self.path)
    }

    const fn deletable(mut self) -> Self {
        self.deletable = true;
        self
    }

    const fn timed_by(mut self, field: Option<&'static str>) -> Self {
        self.time_field = field;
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

/// A resource's place in [`RESOURCES`], by its path, in which `_` may stand for `/`.
pub(super) fn place(name: &str) -> Option<usize> {
    let same = |(ours, theirs)| ours == theirs || (ours, theirs) == (b'/', b'_');
    RESOURCES.iter().position(|resource| {
        resource.path.len() == name.len() && resource.path.bytes().zip(name.bytes()).all(same)
    })
}

const fn list([path, object, prefix, events, fields]: [&'static str; 5]) -> StripeResource {
    StripeResource {
        path,
        deletable: false,
        object,
        prefix,
        time_field: Some("created"),
        filters_by_time: true,
        filters: &[],
        events,
        fields,
    }
}

const fn nested(
    [parent, name, url, object, prefix, event, fields]: [&'static str; 7],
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
        event: if event.is_empty() { None } else { Some(event) },
        fields,
    }
}

pub(super) const EVENTS: usize = 0;
pub(super) const PAYMENT_INTENTS: usize = 1;
pub(super) const BALANCE_TRANSACTIONS: usize = 2;
pub(super) const INVOICES: usize = 3;
pub(super) const REFUNDS: usize = 5;

#[rustfmt::skip]
pub(super) static RESOURCES: &[StripeResource] = &[
    list(["events", "event", "evt_", "", r#""pending_webhooks":0,"request":{"id":null,"idempotency_key":null}"#]),
    list(["payment_intents", "payment_intent", "pi_", "payment_intent created * -", r#""amount":<amount>,"amount_received":0,"client_secret":"<secret>","currency":"usd","customer":null,"description":"<goods>","latest_charge":null,"receipt_email":"<email>","status":"requires_payment_method""#]).by(&["customer"]),
    list(["balance_transactions", "balance_transaction", "txn_", "", r#""balance_type":"payments","description":null,"exchange_rate":null,"reporting_category":"charge","source":null,"type":"charge""#]).by(&["currency", "source", "type"]),
    list(["invoices", "invoice", "in_", "invoice created updated deleted", r#""amount_due":<amount>,"amount_paid":0,"currency":"usd","customer":null,"customer_email":"<email>","hosted_invoice_url":"<link>","invoice_pdf":"<link>/pdf","parent":null,"status":"open","total":<amount>"#]).deletable().by(&["customer", "status"]),
    list(["charges", "charge", "ch_", "charge succeeded updated -", r#""amount":<amount>,"amount_refunded":0,"balance_transaction":null,"billing_details":{"email":"<email>","name":"<name>"},"captured":true,"currency":"usd","customer":null,"description":"<goods>","disputed":false,"paid":true,"payment_intent":null,"receipt_url":"<link>","refunded":false,"status":"succeeded""#]).by(&["customer", "payment_intent"]),
    list(["refunds", "refund", "re_", "refund created updated -", r#""amount":<amount>,"balance_transaction":null,"charge":null,"currency":"usd","payment_intent":null,"reason":null,"status":"succeeded""#]).by(&["charge", "payment_intent"]),
    list(["disputes", "dispute", "dp_", "charge.dispute created updated -", r#""amount":<amount>,"balance_transactions":[],"charge":null,"currency":"usd","payment_intent":null,"reason":"fraudulent","status":"needs_response""#]).by(&["charge", "payment_intent"]),
    list(["payouts", "payout", "po_", "payout created updated -", r#""amount":<amount>,"arrival_date":<later>,"automatic":true,"balance_transaction":null,"currency":"usd","failure_balance_transaction":null,"method":"standard","reconciliation_status":"completed","status":"paid","trace_id":null"#]).by(&["status"]),
    list(["topups", "topup", "tu_", "topup created * -", r#""amount":<amount>,"balance_transaction":null,"currency":"usd","status":"pending""#]).by(&["status"]),
    list(["customers", "customer", "cus_", "customer created updated deleted", r#""balance":0,"currency":"usd","description":null,"email":"<email>","name":"<name>","test_clock":null"#]).deletable().by(&["email", "test_clock"]),
    list(["payment_methods", "payment_method", "pm_", "payment_method attached updated -", r#""card":{"brand":"visa","last4":"4242"},"customer":null,"type":"card""#]).without_time_filter().by(&["customer", "type"]),
    list(["setup_intents", "setup_intent", "seti_", "setup_intent created * -", r#""client_secret":"<secret>","customer":null,"status":"requires_payment_method""#]).by(&["customer"]),
    list(["checkout/sessions", "checkout.session", "cs_", "checkout.session - * -", r#""amount_total":<amount>,"client_secret":null,"currency":"usd","customer":null,"expires_at":<later>,"mode":"payment","payment_intent":null,"payment_status":"unpaid","status":"open","url":"https://checkout.example.com/<id>""#]).by(&["customer", "payment_intent", "status"]),
    list(["payment_links", "payment_link", "plink_", "payment_link created updated -", r#""active":true,"currency":"usd","url":"https://buy.example.com/<id>""#]).timed_by(None).without_time_filter().by(&["active"]),
    list(["subscriptions", "subscription", "sub_", "customer.subscription created updated -", r#""canceled_at":null,"currency":"usd","customer":null,"latest_invoice":null,"status":"active","test_clock":null"#]).by(&["customer", "status", "test_clock"]),
    list(["subscription_schedules", "subscription_schedule", "sub_sched_", "subscription_schedule created updated -", r#""customer":null,"phases":[],"status":"active","subscription":null"#]).by(&["customer"]),
    list(["invoice_payments", "invoice_payment", "inpay_", "invoice_payment - * -", r#""amount_paid":null,"amount_requested":<amount>,"currency":"usd","invoice":null,"payment":{"type":"payment_intent"},"status":"open""#]).by(&["invoice", "status"]),
    list(["invoiceitems", "invoiceitem", "ii_", "invoiceitem created - deleted", r#""amount":<amount>,"currency":"usd","customer":null,"description":"<goods>","invoice":null"#]).timed_by(Some("date")).deletable().by(&["customer", "invoice"]),
    list(["credit_notes", "credit_note", "cn_", "credit_note created updated -", r#""amount":<amount>,"currency":"usd","customer":null,"invoice":null,"pdf":"<link>/pdf","status":"issued","total":<amount>"#]).by(&["customer", "invoice"]),
    list(["quotes", "quote", "qt_", "quote created * -", r#""amount_total":<amount>,"currency":"usd","customer":null,"status":"draft","test_clock":null"#]).without_time_filter().by(&["customer", "status", "test_clock"]),
    list(["products", "product", "prod_", "product created updated deleted", r#""active":true,"default_price":null,"name":"<goods>","updated":<created>"#]).deletable().by(&["active"]),
    list(["prices", "price", "price_", "price created updated deleted", r#""active":true,"currency":"usd","product":null,"type":"one_time","unit_amount":<amount>,"unit_amount_decimal":"<amount>""#]).deletable().by(&["active", "product"]),
    list(["plans", "plan", "plan_", "plan created updated deleted", r#""active":true,"amount":<amount>,"currency":"usd","interval":"month","product":null"#]).deletable().by(&["active", "product"]),
    list(["coupons", "coupon", "co_", "coupon created updated deleted", r#""amount_off":null,"currency":null,"duration":"once","percent_off":12.5,"times_redeemed":0,"valid":true"#]).deletable(),
    list(["promotion_codes", "promotion_code", "promo_", "promotion_code created updated -", r#""active":true,"code":"SPRING<amount>","customer":null,"times_redeemed":0"#]).by(&["active"]),
    list(["tax_rates", "tax_rate", "txr_", "tax_rate created updated -", r#""active":true,"display_name":"VAT","inclusive":false,"percentage":19.0"#]).by(&["active"]),
    list(["shipping_rates", "shipping_rate", "shr_", "", r#""active":true,"display_name":"Ground","fixed_amount":{"amount":500,"currency":"usd"}"#]).by(&["active"]),
    list(["billing/meters", "billing.meter", "mtr_", "billing.meter created updated -", r#""event_name":"api_calls","status":"active","updated":<created>"#]).without_time_filter().by(&["status"]),
    list(["billing/credit_grants", "billing.credit_grant", "credgr_", "billing.credit_grant created updated -", r#""amount":{"monetary":{"currency":"usd","value":<amount>},"type":"monetary"},"category":"paid","customer":null,"updated":<created>"#]).without_time_filter().by(&["customer"]),
    list(["reviews", "review", "prv_", "review opened * -", r#""charge":null,"ip_address":"192.0.2.7","open":true,"payment_intent":null,"reason":"rule""#]),
    list(["radar/early_fraud_warnings", "radar.early_fraud_warning", "issfr_", "radar.early_fraud_warning created updated -", r#""actionable":true,"charge":null,"fraud_type":"misc""#]).by(&["charge"]),
    list(["files", "file", "file_", "file created - -", r#""filename":"evidence.pdf","purpose":"dispute_evidence","size":<amount>,"type":"pdf""#]).by(&["purpose"]),
    list(["file_links", "file_link", "link_", "", r#""expired":false,"expires_at":null,"file":null,"url":"https://files.example.com/<id>""#]).by(&["expired", "file"]),
    list(["accounts", "account", "acct_", "", r#""country":"US","default_currency":"usd","email":"<email>","type":"express""#]).deletable(),
    list(["application_fees", "application_fee", "fee_", "application_fee created - -", r#""account":null,"amount":<amount>,"amount_refunded":0,"charge":null,"currency":"usd""#]).by(&["charge"]),
    list(["transfers", "transfer", "tr_", "transfer created updated -", r#""amount":<amount>,"amount_reversed":0,"balance_transaction":null,"currency":"usd","destination":null"#]).by(&["destination"]),
    list(["issuing/authorizations", "issuing.authorization", "iauth_", "issuing_authorization created updated -", r#""amount":<amount>,"approved":true,"currency":"usd","status":"closed""#]).by(&["status"]),
    list(["issuing/cardholders", "issuing.cardholder", "ich_", "issuing_cardholder created updated -", r#""email":"<email>","name":"<name>","status":"active""#]).by(&["status"]),
    list(["issuing/cards", "issuing.card", "ic_", "issuing_card created updated -", r#""currency":"usd","last4":"0005","status":"active""#]).by(&["status"]),
    list(["issuing/transactions", "issuing.transaction", "ipi_", "issuing_transaction created updated -", r#""amount":-<amount>,"currency":"usd","type":"capture""#]),
    list(["issuing/disputes", "issuing.dispute", "idp_", "issuing_dispute created updated -", r#""amount":<amount>,"currency":"usd","status":"submitted""#]).by(&["status"]),
    list(["identity/verification_sessions", "identity.verification_session", "vs_", "identity.verification_session created * -", r#""client_secret":"<secret>","status":"requires_input","type":"document","url":"https://verify.example.com/<id>""#]).by(&["status"]),
];

const ITEM: &str = r#""amount_subtotal":<amount>,"amount_total":<amount>,"currency":"usd","description":"<goods>","price":null,"quantity":1"#;
const BANK_ACCOUNT: &str = r#""country":"US","currency":"usd","last4":"6789","status":"verified""#;

#[rustfmt::skip]
pub(super) static NESTED: &[Nested] = &[
    nested(["invoices", "lines", "invoices/{}/lines", "line_item", "il_", "invoice.updated", r#""amount":<amount>,"currency":"usd","description":"<goods>","invoice":"<parent>","period":{"end":<later>,"start":<created>},"quantity":1"#], Shown::Always, 1),
    nested(["subscriptions", "items", "subscription_items?subscription={}", "subscription_item", "si_", "customer.subscription.updated", r#""created":<created>,"current_period_end":<later>,"current_period_start":<created>,"price":null,"quantity":1,"subscription":"<parent>""#], Shown::Always, 1),
    nested(["credit_notes", "lines", "credit_notes/{}/lines", "credit_note_line_item", "cnli_", "credit_note.updated", r#""amount":<amount>,"description":"<goods>","quantity":1,"type":"custom_line_item""#], Shown::Always, 1),
    nested(["checkout/sessions", "line_items", "checkout/sessions/{}/line_items", "item", "li_", "", ITEM], Shown::Expanded, 1),
    nested(["payment_links", "line_items", "payment_links/{}/line_items", "item", "li_", "payment_link.updated", ITEM], Shown::Expanded, 1),
    nested(["quotes", "line_items", "quotes/{}/line_items", "item", "li_", "", ITEM], Shown::Expanded, 1),
    nested(["transfers", "reversals", "transfers/{}/reversals", "transfer_reversal", "trr_", "transfer.reversed", r#""amount":<amount>,"created":<created>,"currency":"usd","transfer":"<parent>""#], Shown::Always, 0),
    nested(["application_fees", "refunds", "application_fees/{}/refunds", "fee_refund", "fr_", "application_fee.refunded", r#""amount":<amount>,"created":<created>,"currency":"usd","fee":"<parent>""#], Shown::Always, 0),
    nested(["accounts", "external_accounts", "accounts/{}/external_accounts", "bank_account", "ba_", "", BANK_ACCOUNT], Shown::Always, 1),
    nested(["accounts", "persons", "accounts/{}/persons", "person", "person_", "", r#""account":"<parent>","created":<created>,"email":"<email>""#], Shown::Never, 0),
    nested(["customers", "balance_transactions", "customers/{}/balance_transactions", "customer_balance_transaction", "cbtxn_", "", r#""amount":-<amount>,"created":<created>,"currency":"usd","customer":"<parent>","type":"adjustment""#], Shown::Never, 0),
    nested(["customers", "cash_balance_transactions", "customers/{}/cash_balance_transactions", "customer_cash_balance_transaction", "ccsbtxn_", "", r#""created":<created>,"currency":"usd","customer":"<parent>","net_amount":<amount>,"type":"funded""#], Shown::Never, 0),
    nested(["customers", "payment_methods", "customers/{}/payment_methods", "payment_method", "pm_", "", r#""created":<created>,"customer":"<parent>","type":"card""#], Shown::Never, 0),
    nested(["customers", "sources", "customers/{}/sources", "bank_account", "ba_", "", BANK_ACCOUNT], Shown::Expanded, 0),
    nested(["customers", "tax_ids", "customers/{}/tax_ids", "tax_id", "txi_", "", r#""created":<created>,"customer":"<parent>","type":"eu_vat","value":"DE123456789""#], Shown::Expanded, 0),
    nested(["setup_intents", "setup_attempts", "setup_attempts?setup_intent={}", "setup_attempt", "setatt_", "", r#""created":<created>,"setup_intent":"<parent>","status":"succeeded""#], Shown::Never, 0),
];
