//! One list of a platform and of its connected accounts, as one table.

use std::{iter, ops::Range, sync::Arc};

use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use jiff::Timestamp;
use paysluice_flow::{Chunk, Error, Event, Events, InvalidOption, Mark, Source, Traffic};
use paysluice_schema::{Batch, Column, Field, Schema, ShapeError, Type};

use crate::{
    Client, Connected, Object, Query,
    read_ahead::{self, AccountRead},
    settling::wait_until,
};

impl Client {
    /// The typed table of the platform, and then that of each chosen account in the order of their
    /// ids. A column `account_id`, after `content`, says whose a row is. For the platform's rows it is empty if
    /// the key may not read the platform's own id.
    ///
    /// Several accounts are read at once, within this client's `concurrency` and rate limits. With
    /// [`Connected::All`], an account that leaves the platform during the read is named in a warning.
    /// Any other failure names its account and ends the read. The only mark comes at the end.
    ///
    /// # Errors
    /// If this client has a `stripe_account`, and so is not the platform's.
    pub fn connected_source(
        &self,
        query: Query,
        chosen: Connected,
    ) -> Result<Box<dyn Source>, InvalidOption> {
        if self.config.account.is_some() {
            let requirement = "must not be set when connected accounts are chosen";
            return Err(InvalidOption::new("stripe_account", requirement));
        }
        let mut fields = query.resource.schema().fields().to_vec();
        let account_at = fields.len() - query.resource.columns().definitions().len();
        fields.insert(account_at, Field::required("account_id", Type::Text));
        Ok(Box::new(ConnectedSource(Arc::new(Table {
            platform: self.clone(),
            query: query.once_ready(),
            chosen,
            schema: Schema::new(fields),
            account_at,
        }))))
    }
}

struct ConnectedSource(Arc<Table>);

impl Source for ConnectedSource {
    fn name(&self) -> String {
        format!("Stripe {}", self.0.query.resource)
    }

    fn schema(&self) -> &Schema {
        &self.0.schema
    }

    fn read(&self) -> Events {
        self.0.clone().start().try_flatten_stream().boxed()
    }

    fn traffic(&self) -> Traffic {
        self.0.platform.traffic()
    }
}

/// What the reads of all accounts share.
struct Table {
    platform: Client,
    query: Query,
    chosen: Connected,
    schema: Schema,
    account_at: usize,
}

impl Table {
    async fn start(self: Arc<Self>) -> Result<Events, Error> {
        let identity = self.platform.identity().await?;
        // Each account's read would wait too, and each would say so.
        if let Some(ready_at) = self.query.ready_at {
            wait_until(ready_at, identity.now).await?;
        }
        let listed = self.platform.connected_ids(&self.chosen).await;
        let mut ids = listed.map_err(|error| about("the list of connected accounts", error))?;
        let own_id = identity.account.unwrap_or_default();
        // Stripe lets a platform name itself, which would give its rows twice.
        ids.remove(&own_id);

        // With no end to the range, the accounts that are read first lack what is created later.
        let latest_end = match self.query.created.lt {
            Some(_) => Timestamp::MAX,
            None => self.platform.clock().unwrap_or(identity.now),
        };
        let at_once = self.platform.config.concurrency;
        let own = self.read_platform(own_id);
        let connected = ids.into_iter().map(move |id| self.read_connected(id));
        let events = read_ahead::in_order(iter::once(Ok(own)).chain(connected), at_once);
        Ok(with_one_mark(events, latest_end))
    }

    fn read_platform(self: &Arc<Self>, id: String) -> AccountRead {
        let table = self.clone();
        AccountRead::new(&self.platform, |client| {
            let chunks = client.chunks(self.query.clone());
            let chunks = chunks.map_err(|error| about("the platform's own account", error));
            Chunk::events(chunks, move |objects| table.batch(objects, &id))
        })
    }

    fn read_connected(self: &Arc<Self>, id: String) -> Result<AccountRead, Error> {
        let client = self.platform.connected_account(&id).map_err(|_| {
            Error::failed("Stripe lists a connected account whose id is not printable text")
        })?;
        let unless_departed = {
            let (table, id) = (self.clone(), id.clone());
            move |chunk| {
                let (table, id) = (table.clone(), id.clone());
                async move {
                    match chunk {
                        Ok(chunk) => Some(Ok(chunk)),
                        Err(error) => table.failure(&id, error).await.map(Err),
                    }
                }
            }
        };
        let table = self.clone();
        Ok(AccountRead::new(&client, |client| {
            let chunks = client.chunks(self.query.clone());
            let chunks = chunks.filter_map(unless_departed);
            Chunk::events(chunks, move |objects| table.batch(objects, &id))
        }))
    }

    /// What an account's error means for the whole read. An account that has left is no failure.
    async fn failure(&self, id: &str, error: crate::Error) -> Option<Error> {
        let account = format!("the connected account {id}");
        if self.chosen != Connected::All || !error.is_account_invalid() {
            return Some(about(&account, error));
        }
        match self.platform.is_connected_to(id).await {
            Ok(true) => Some(about(&account, error)),
            Ok(false) => {
                tracing::warn!(
                    "{account} has left the platform since it was listed, so some or all of its \
                     rows are missing"
                );
                None
            }
            Err(unanswered) => Some(about(&account, unanswered)),
        }
    }

    fn batch(&self, objects: Vec<Object>, account: &str) -> Result<Batch, ShapeError> {
        let rows = self.query.resource.batch(objects)?;
        let accounts = Column::Text(vec![Some(account.to_owned()); rows.len()]);
        let mut columns = rows.columns().to_vec();
        columns.insert(self.account_at, Arc::new(accounts));
        Batch::new(self.schema.clone(), columns)
    }
}

/// The same failure, with what could not be read.
fn about(subject: &str, error: crate::Error) -> Error {
    let (kind, subject) = (Error::from(error.clone()).kind(), subject.to_owned());
    Error::new(kind, CannotRead { subject, error })
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {subject}: {error}")]
struct CannotRead {
    subject: String,
    #[source]
    error: crate::Error,
}

/// Replaces the accounts' marks with one at the end, since no time is complete before the last
/// account is. It spans them all, up to `latest_end`.
fn with_one_mark(events: Events, latest_end: Timestamp) -> Events {
    let start = Some((events, None::<Range<Timestamp>>));
    stream::try_unfold(start, move |state| async move {
        let Some((mut events, mut span)) = state else {
            return Ok(None);
        };
        while let Some(event) = events.try_next().await? {
            let Event::Mark(Mark { covered, .. }) = event else {
                return Ok(Some((event, Some((events, span)))));
            };
            let so_far = span.unwrap_or_else(|| covered.clone());
            span = Some(so_far.start.min(covered.start)..so_far.end.max(covered.end));
        }
        let covered = span.map(|span| span.start..span.end.min(latest_end));
        let mark = covered.filter(|it| !it.is_empty()).map(|covered| Mark {
            whole: Some(covered.clone()),
            covered,
        });
        Ok(mark.map(|mark| (Event::Mark(mark), None)))
    })
    .boxed()
}
