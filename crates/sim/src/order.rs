//! The made-up merchant's buyers and goods. All text here is already escaped for JSON.

use crate::random::Random;
use crate::template::push_number;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Buyer {
    pub(crate) given_name: &'static str,
    pub(crate) surname: &'static str,
    email: &'static str,
    pub(crate) street: &'static str,
    pub(crate) city: &'static str,
    pub(crate) postal_code: &'static str,
    pub(crate) country: &'static str,
}

const fn buyer(
    [
        given_name,
        surname,
        email,
        street,
        city,
        postal_code,
        country,
    ]: [&'static str; 7],
) -> Buyer {
    Buyer {
        given_name,
        surname,
        email,
        street,
        city,
        postal_code,
        country,
    }
}

#[rustfmt::skip]
static BUYERS: [Buyer; 8] = [
    buyer(["Maya", "Lindqvist", "maya@example.com", "48 Alder Street", "Portland", "97205", "US"]),
    buyer(["Jürgen", "Weiß", "j.weiss@example.org", "Gärtnerstraße 7", "München", "80992", "DE"]),
    buyer(["さくら", "田中", "sakura@example.net", "桜丘町 3-1", "渋谷区", "150-0031", "JP"]),
    buyer(["Siobhán", "O'Neill", "s.oneill@example.com", "2 Quay Lane, Apt 5", "Cork", "T12 X70A", "IE"]),
    buyer(["ليلى", "بن علي", "leila@example.org", "14 Rue de Marseille", "Tunis", "1000", "TN"]),
    buyer([r"Ren\u00e9e", "Dubois", "renee+shop@example.net", "9 Rue des Lilas", "Lyon", "69003", "FR"]),
    buyer([r#"Tom \"TJ\""#, "Baker", "tj@example.com", "Flat 3/2, Mill Road", "Leeds", "LS1 4AP", "GB"]),
    buyer(["Noah", "Okafor", "noah@example.org", "310 King Street", "Toronto", "M5V 1J5", "CA"]),
];

static GOODS: [&str; 12] = [
    "Subscription renewal",
    "Enamel mug, blue",
    "Linen apron",
    "Gift card",
    "Pour-over kettle",
    "Café crème, 1 kg ☕",
    "抹茶セット 🍵",
    r#"Poster 24\" x 36\", \"Harbour\""#,
    r"Engraving:\n\tfor M. \\ with love \ud83d\udc9b",
    r"Filters {size: [2, 4]}  1\/2 price",
    "=SUM(A1:A9)",
    "-20% spring offer",
];

/// Card brands; the common ones come more than once.
const BRANDS: [&str; 7] = [
    "visa",
    "mastercard",
    "visa",
    "amex",
    "visa",
    "mastercard",
    "discover",
];

/// One of a shop's many buyers, who has one of the few names but an email and a card of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Person {
    buyer: &'static Buyer,
    pub(crate) number: u32,
}

impl Person {
    pub(crate) fn new(number: u32) -> Self {
        Self::named_as(&BUYERS[number as usize % BUYERS.len()], number)
    }

    /// A person with this buyer's name and address.
    pub(crate) fn named_as(buyer: &'static Buyer, number: u32) -> Self {
        Self { buyer, number }
    }
}

/// What both providers know of one purchase.
#[derive(Clone)]
pub(crate) struct Order {
    pub(crate) buyer: &'static Buyer,
    pub(crate) goods: &'static str,
    /// In minor units; always a multiple of ten if the currency has three decimals.
    pub(crate) amount: u64,
    pub(crate) person: Option<Person>,
}

impl Order {
    pub(crate) fn draw(random: &mut Random, decimals: u32) -> Self {
        let amount = if random.one_in(200) {
            (1 << 32) + random.below(1 << 32)
        } else {
            100 + random.below(25_000)
        };
        Self {
            buyer: random.pick(&BUYERS),
            goods: random.pick::<&str, _>(&GOODS),
            amount: if decimals == 3 { amount * 10 } else { amount },
            person: None,
        }
    }

    /// The same purchase by this person, if there is one.
    pub(crate) fn by(mut self, person: Option<Person>) -> Self {
        self.buyer = person.map_or(self.buyer, |person| person.buyer);
        Self { person, ..self }
    }

    pub(crate) fn push_email(&self, out: &mut String) {
        match (self.person, self.buyer.email.split_once('@')) {
            (Some(person), Some((name, host))) => {
                out.push_str(name);
                push_number(person.number, out);
                out.extend(["@", host]);
            }
            _ => out.push_str(self.buyer.email),
        }
    }

    pub(crate) fn card_brand(&self) -> &'static str {
        BRANDS[self.person.map_or(0, |person| person.number as usize) % BRANDS.len()]
    }
}
