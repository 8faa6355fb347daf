use std::{fmt, str::FromStr};

use paysluice_flow::InvalidOption;

/// One of Stripe's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    name: &'static str,
    pub(crate) path: &'static str,
    /// What the Dashboard calls the permission that a restricted key needs.
    pub(crate) permission: &'static str,
}

impl Resource {
    /// PaymentIntents, the list of the SeaTunnel contract.
    pub const PAYMENT_INTENTS: Self = Self {
        name: "payment_intents",
        path: "/v1/payment_intents",
        permission: "PaymentIntents",
    };

    /// Every list that can be read.
    pub const ALL: &[Self] = &[Self::PAYMENT_INTENTS];
}

impl FromStr for Resource {
    type Err = InvalidOption;

    fn from_str(name: &str) -> Result<Self, InvalidOption> {
        let found = Self::ALL
            .iter()
            .find(|resource| resource.name.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|resource| resource.name).collect();
            InvalidOption::new("resource", format!("must be one of: {}", names.join(", ")))
        })
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
