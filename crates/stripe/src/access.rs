//! What a key may read.

use futures_util::future::join_all;
use paysluice_flow::Layout;
use paysluice_http::Request;

use crate::{
    Client, Error, Query, Resource,
    error::{Cause, Target},
    exchange::Endpoint,
    page::Page,
    query::Span,
};

impl Client {
    /// Asks each list that is not nested for one object, and tells how that went.
    pub async fn try_lists(&self) -> Vec<(Resource, Result<(), Error>)> {
        let lists = Resource::ALL.iter().filter(|it| it.parent().is_none());
        join_all(lists.map(|&list| async move { (list, self.try_list(list).await) })).await
    }

    /// Asks one list that is not nested for one object.
    ///
    /// # Errors
    /// If Stripe refuses, its answer cannot be trusted, or the list is a nested one.
    pub async fn try_list(&self, list: Resource) -> Result<(), Error> {
        if list.parent().is_some() {
            return Err(Error::new(Cause::Nested(list), None));
        }
        let endpoint = Endpoint::new(self, list.0.path, Target::list(list));
        let request = Request::get(list.0.path).query("limit", 1);
        let response = endpoint.get(request).await?;
        let mut query = Query::new(list);
        query.skips_columns = true;
        let options = self.read_options(&query, Layout::Typed);
        endpoint.parse(&response, |body| {
            Page::read(body, Span::default(), &options).map(drop)
        })
    }
}
