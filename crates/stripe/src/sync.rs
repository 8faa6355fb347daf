//! What `paysluice-mirror` needs to keep a database equal to Stripe. A program that only reads
//! lists needs none of it, and it may change in any release.
//!
//! The module also gives [`Client`](crate::Client), [`Resource`](crate::Resource) and
//! [`Object`](crate::Object) further methods, which their documentation leaves out. They are here,
//! and not in `paysluice-mirror`, because they read the table of resources or the client's own state.

mod changes;
mod client;
mod compare;
pub(crate) mod effects;
mod event;
mod references;
mod stored;

pub use changes::{Absence, Announced, Reread};
pub use effects::Effect;
pub use event::{Event, Subject};

pub use crate::settling::wait_until;
