//! New credentials for a mirror that keeps its lock.

use super::{Client, Mirror};

impl Mirror {
    /// The next sync uses this client of the same provider, once it has checked the account.
    pub(crate) fn renew(&mut self, client: Client) {
        self.client = client;
    }
}
