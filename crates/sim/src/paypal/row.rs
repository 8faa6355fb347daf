//! What a row of a report looks like.

use super::TimeSpelling;
use super::statement::{Entry, Kind, Statement};
use crate::order::Order;
use crate::random::{BASE36, DIGITS, Random};
use crate::template::{Fill, Template, compact, push_number};

const SECTIONS: [&str; 7] = [
    "transaction_info",
    "payer_info",
    "shipping_info",
    "cart_info",
    "store_info",
    "auction_info",
    "incentive_info",
];

const SALE: &str = r#"{
  "paypal_account_id": "<payer>", "transaction_id": "<id>", "transaction_event_code": "T0006",
  "transaction_initiation_date": "<initiated>", "transaction_updated_date": "<updated>",
  "transaction_amount": <amount>, "fee_amount": <minus_fee>, "transaction_status": "S",
  "transaction_subject": "<goods>", "invoice_id": "INV-<order>", "protection_eligibility": "01",
  "instrument_type": "PayPal"
}"#;

const REFUND: &str = r#"{
  "paypal_account_id": "<payer>", "transaction_id": "<id>", "paypal_reference_id": "<reference>",
  "paypal_reference_id_type": "TXN", "transaction_event_code": "T1107",
  "transaction_initiation_date": "<initiated>", "transaction_updated_date": "<updated>",
  "transaction_amount": <minus_amount>, "fee_amount": <fee>, "transaction_status": "S",
  "transaction_note": "<goods>", "protection_eligibility": "02"
}"#;

const WITHDRAWAL: &str = r#"{
  "transaction_id": "<id>", "transaction_event_code": "T0400",
  "transaction_initiation_date": "<initiated>", "transaction_updated_date": "<updated>",
  "transaction_amount": <minus_amount>, "transaction_status": "S", "protection_eligibility": "02"
}"#;

const AUTHORIZATION: &str = r#"{
  "paypal_account_id": "<payer>", "transaction_id": "<id>", "transaction_event_code": "T1300",
  "transaction_initiation_date": "<initiated>", "transaction_updated_date": "<updated>",
  "transaction_amount": <amount>, "transaction_status": "P", "invoice_id": "INV-<order>",
  "protection_eligibility": "01"
}"#;

const PAYER: &str = r#"{
  "account_id": "<payer>", "email_address": "<email>", "address_status": "Y", "payer_status": "Y",
  "payer_name": {
    "given_name": "<given_name>", "surname": "<surname>",
    "alternate_full_name": "<given_name> <surname>"
  },
  "country_code": "<country>"
}"#;

const NO_PAYER: &str = r#"{ "address_status": "N", "payer_name": {} }"#;

const SHIPPING: &str = r#"{
  "name": "<given_name>, <surname>",
  "address": {
    "line1": "<street>", "city": "<city>", "country_code": "<country>",
    "postal_code": "<postal_code>"
  }
}"#;

const CART: &str = r#"{
  "item_details": [{ "item_name": "<goods>", "item_quantity": "1", "item_amount": <amount> }]
}"#;

/// Codes with their decimals; the common ones come more than once.
#[rustfmt::skip]
const CURRENCIES: [(&str, u32); 8] = [
    ("USD", 2), ("USD", 2), ("USD", 2), ("EUR", 2), ("EUR", 2), ("GBP", 2), ("JPY", 0), ("TND", 3),
];

/// Which of [`SECTIONS`] a request asks for.
#[derive(Clone, Copy)]
pub(super) struct Sections([bool; 7]);

impl Sections {
    pub(super) const ALL: Self = Self([true; 7]);

    pub(super) fn parse(fields: &str) -> Option<Self> {
        if fields == "all" {
            return Some(Self::ALL);
        }
        let mut wanted = [false; 7];
        for field in fields.split(',') {
            wanted[SECTIONS.iter().position(|&name| name == field.trim())?] = true;
        }
        Some(Self(wanted))
    }
}

struct Row {
    entry: Entry,
    spelling: TimeSpelling,
    currency: &'static str,
    decimals: u32,
    order: Order,
    numeric_id: bool,
    random: Random,
}

impl Row {
    fn fee(&self) -> u64 {
        self.order.amount * 29 / 1_000 + 30
    }

    fn push_money(&self, sign: &str, minor_units: u64, out: &mut String) {
        let unit = 10_u64.pow(self.decimals);
        out.extend([
            r#"{"currency_code":""#,
            self.currency,
            r#"","value":""#,
            sign,
        ]);
        push_number(minor_units / unit, out);
        if self.decimals > 0 {
            // Adding the unit keeps the fraction's leading zeros, behind a 1 that is cut off.
            let mut digits = itoa::Buffer::new();
            out.extend([".", &digits.format(unit + minor_units % unit)[1..]]);
        }
        out.push_str("\"}");
    }
}

impl AsRef<Order> for Row {
    fn as_ref(&self) -> &Order {
        &self.order
    }
}

const HOLES: &[(&str, Fill<Row>)] = &[
    ("id", |row, out| {
        if row.numeric_id {
            row.random.push_text(DIGITS, 14, out);
            out.push_str("E12");
        } else {
            row.random.push_text(BASE36, 17, out);
        }
    }),
    ("payer", |row, out| {
        // A person has one account, whatever they buy.
        let own = row.order.person.map(|it| Random::new(it.number.into()));
        own.unwrap_or(row.random).fork(1).push_text(BASE36, 13, out)
    }),
    ("reference", |row, out| {
        row.random.fork(2).push_text(BASE36, 17, out)
    }),
    ("initiated", |row, out| {
        row.spelling.push(row.entry.initiated, out)
    }),
    ("updated", |row, out| {
        row.spelling.push(row.entry.updated, out)
    }),
    ("amount", |row, out| {
        row.push_money("", row.order.amount, out)
    }),
    ("minus_amount", |row, out| {
        row.push_money("-", row.order.amount, out)
    }),
    ("fee", |row, out| row.push_money("", row.fee(), out)),
    ("minus_fee", |row, out| row.push_money("-", row.fee(), out)),
    ("order", |row, out| {
        push_number(u64::from(row.entry.serial) + 100_000, out)
    }),
];

/// A template for each of [`SECTIONS`].
type Variant = [Template<Row>; 7];

fn variant(filled: &[&str]) -> Variant {
    std::array::from_fn(|index| {
        let object = compact(filled.get(index).unwrap_or(&"{}"));
        Template::new(&format!("\"{}\":{object}", SECTIONS[index]), HOLES)
    })
}

pub(super) struct Renderer {
    spelling: TimeSpelling,
    random: Random,
    sale: Variant,
    shipment: Variant,
    refund: Variant,
    withdrawal: Variant,
    authorization: Variant,
}

impl Renderer {
    pub(super) fn new(spelling: TimeSpelling, random: Random) -> Self {
        Self {
            spelling,
            random,
            sale: variant(&[SALE, PAYER, SHIPPING, CART]),
            shipment: variant(&[SALE, PAYER, SHIPPING]),
            refund: variant(&[REFUND, PAYER]),
            withdrawal: variant(&[WITHDRAWAL, NO_PAYER]),
            authorization: variant(&[AUTHORIZATION, PAYER, SHIPPING, CART]),
        }
    }

    /// What a drawn row adds to the balance of its currency, in minor units.
    pub(super) fn net(&self, entry: Entry) -> (&'static str, i64) {
        let row = self.draw(entry);
        let (amount, fee) = (row.order.amount as i64, row.fee() as i64);
        let net = match entry.kind {
            Kind::Sale => amount - fee,
            Kind::Refund => fee - amount,
            Kind::Withdrawal => -amount,
            Kind::Authorization | Kind::Added => 0,
        };
        (row.currency, net)
    }

    fn draw(&self, entry: Entry) -> Row {
        let mut random = self.random.fork(entry.serial.into());
        let &(currency, decimals) = random.pick(&CURRENCIES);
        Row {
            entry,
            spelling: self.spelling,
            currency,
            decimals,
            order: Order::draw(&mut random, decimals),
            numeric_id: random.one_in(25),
            random,
        }
    }

    pub(super) fn render(
        &self,
        statement: &Statement,
        entry: Entry,
        sections: Sections,
        balances: bool,
        out: &mut String,
    ) {
        let added = statement.added(entry);
        let serial = added.map_or(entry.serial, |it| it.payer);
        let mut row = self.draw(Entry { serial, ..entry });
        row.order = row.order.by(added.and_then(|it| it.person));
        let variant = match entry.kind {
            Kind::Sale => &self.sale,
            Kind::Refund => &self.refund,
            Kind::Authorization => &self.authorization,
            Kind::Added if added.is_some_and(|it| it.movement.is_shipped()) => &self.shipment,
            Kind::Added if added.is_some_and(|it| it.movement.has_payer()) => &self.refund,
            Kind::Added | Kind::Withdrawal => &self.withdrawal,
        };
        let mut separator = '{';
        for section in (0..SECTIONS.len()).filter(|&section| sections.0[section]) {
            out.push(separator);
            match added {
                Some(it) if section == 0 => {
                    let balance = statement.balance_after(self, it).filter(|_| balances);
                    let info = it.movement.info(&it.id, entry, balance, self.spelling);
                    out.push_str(&format!("\"{}\":{info}", SECTIONS[section]));
                }
                _ => variant[section].render(&row, out),
            }
            separator = ',';
        }
        out.push('}');
    }
}
