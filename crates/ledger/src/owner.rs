use crate::Provider;

/// The account that a part of a statement is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    /// Its id at the provider, if that is known.
    pub id: Option<String>,
    /// Whether its money is real, if that is known. If not, it is test data.
    pub is_live: Option<bool>,
    /// Whether the ledger holds other accounts of the provider, so that this one must be named.
    pub is_one_of_several: bool,
    /// Whether it has left its platform, so that no more of its rows will come.
    pub has_left: bool,
    /// Whether it is the one account that the statement is about.
    pub is_asked_for: bool,
}

impl Owner {
    /// The account as a message names it: `Stripe`, or `Stripe acct_123` if there are several.
    pub fn name(&self, provider: Provider) -> String {
        match self.shown_id() {
            Some(id) => format!("{provider} {id}"),
            None => provider.to_string(),
        }
    }

    pub(crate) fn shown_id(&self) -> Option<String> {
        let id = self.id.as_ref().filter(|_| self.is_one_of_several)?;
        Some(id.escape_debug().to_string())
    }
}
