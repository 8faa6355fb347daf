//! The I/O of one pass over one list.

use std::sync::Arc;

use paysluice_flow::merge;
use paysluice_http::Request;

use crate::{
    Absence, Chunks, Error, Query,
    error::{self, Target},
    exchange::{Endpoint, Slot, segment},
    lane::Recovery,
    object::Reading,
    page::{Page, PageRequest},
    plan::{ListPlan, Order, Reply},
    query::Span,
    resource::Parameters,
};

#[derive(Clone)]
struct Walk {
    endpoint: Endpoint,
    /// What the requests for all pages share.
    request: Arc<Request>,
    reading: Arc<Reading>,
}

impl crate::Client {
    /// Every object that one pass gives. It keeps to the query's range only if Stripe can.
    pub(crate) fn walk(
        &self,
        query: &Query,
        pass: Parameters,
        reading: Reading,
        order: Order,
    ) -> Chunks {
        let (spec, config) = (query.resource.0, &self.config);
        let mut request = match spec.parent.zip(reading.parent.as_ref()) {
            Some((_, parent)) if spec.path.contains("{}") => {
                Request::get(spec.path.replace("{}", &segment(&parent.id)))
            }
            Some((link, parent)) => Request::get(spec.path).query(link.key, &parent.id),
            None => Request::get(spec.path),
        }
        .query("limit", config.page_size);
        let payout = query.payout.iter().map(|id| ("payout", id.as_str()));
        let expansions = query.expand.iter().map(|it| ("expand[]", it.as_str()));
        for (name, value) in pass.iter().copied().chain(payout).chain(expansions) {
            request = request.query(name, value);
        }

        let (span, recovery) = if spec.takes_created {
            (query.created, Recovery::FromSecond)
        } else {
            (Span::default(), Recovery::FromStart)
        };
        // A pass for one state loses an object that changes state, as if it were deleted.
        let can_lose_cursor = spec.absence != Absence::Never || spec.passes.len() > 1;
        let plan = ListPlan::new(
            span,
            config.page_size,
            spec.takes_created && config.concurrency > 1,
        )
        .leaving_in(order)
        .recovering(can_lose_cursor.then_some(recovery))
        .sharing(self.shared.held_bytes.clone());
        let walk = Walk {
            endpoint: Endpoint::new(self, spec.path, Target::list(query.resource)),
            request: Arc::new(request),
            reading: Arc::new(reading),
        };
        merge::run(plan, walk, config.concurrency)
    }
}

impl merge::Fetch<ListPlan> for Walk {
    type Turn = Slot;

    async fn turn(self) -> Result<Slot, Error> {
        self.endpoint.slot().await
    }

    async fn fetch(self, request: PageRequest, slot: Slot) -> Result<Reply, Error> {
        let (mut http, asked) = (Request::clone(&self.request), request.asked());
        let parameters = [
            ("created[gte]", asked.gte.map(|it| it.to_string())),
            ("created[lt]", asked.lt.map(|it| it.to_string())),
            ("starting_after", request.starting_after.clone()),
        ];
        for (name, value) in parameters {
            if let Some(value) = value {
                http = http.query(name, value);
            }
        }
        let response = self.endpoint.send(http, slot).await?;
        let read = |body: paysluice_json::Value<'_>| Page::read(body, asked, &self.reading);
        Ok(Reply {
            page: self.endpoint.parse(&response, read),
            request,
            request_id: error::request_id(&response),
        })
    }

    fn lost() -> Error {
        Error::lost()
    }
}
