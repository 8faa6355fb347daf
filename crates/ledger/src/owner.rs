use std::fmt;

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

/// What follows the provider's name in a sentence: nothing, or a space and the id.
impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id.as_ref().filter(|_| self.is_one_of_several) {
            Some(id) => write!(f, " {}", id.escape_debug()),
            None => Ok(()),
        }
    }
}
