//! The I/O of one pass over one list.

use std::sync::Arc;

use jiff::Timestamp;
use paysluice_flow::merge;
use paysluice_http::{Request, Response};

use crate::{
    Chunks, Error, Query,
    details::Details,
    error::{self, Target},
    exchange::{Endpoint, Slot, segment},
    lane::Recovery,
    object::ReadOptions,
    page::{Page, PageRequest},
    plan::{ListPlan, Order, Reply},
    query::Span,
    resource::Parameters,
    settling,
    sync::Absence,
};

#[derive(Clone)]
struct Walk {
    endpoint: Endpoint,
    /// What the requests for all pages share.
    request: Arc<Request>,
    options: Arc<ReadOptions>,
    ready_at: Option<Timestamp>,
}

impl crate::Client {
    /// Every object that one pass gives. It keeps to the query's range only if Stripe can.
    pub(crate) fn walk(
        &self,
        query: &Query,
        pass: Parameters,
        options: ReadOptions,
        order: Order,
    ) -> Chunks {
        let (spec, config) = (query.resource.0, &self.config);
        let mut request = list_request(query, &options).query("limit", config.page_size);
        for (name, value) in pass {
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
            endpoint: Endpoint::new(self, spec.path, Target::list(query.resource))
                .asking_for(Details::of(query, "data.")),
            request: Arc::new(request),
            options: Arc::new(options),
            ready_at: query.ready_at,
        };
        merge::run(plan, walk, config.concurrency)
    }
}

/// The request for a list, less its paging and its range.
pub(crate) fn list_request(query: &Query, options: &ReadOptions) -> Request {
    let spec = query.resource.0;
    let mut request = match spec.parent.zip(options.parent.as_ref()) {
        Some((_, parent)) if spec.path.contains("{}") => {
            Request::get(spec.path.replace("{}", &segment(&parent.id)))
        }
        Some((link, parent)) => Request::get(spec.path).query(link.key, &parent.id),
        None => Request::get(spec.path),
    };
    if let Some(payout) = &query.payout {
        request = request.query("payout", payout);
    }
    for field in &query.expand {
        request = request.query("expand[]", format!("data.{field}"));
    }
    request
}

impl Walk {
    /// Asks again if Stripe answered before the range was complete, and that is only moments away.
    async fn send(&self, request: Request, slot: Slot) -> Result<Response, Error> {
        let Some(ready_at) = self.ready_at else {
            return self.endpoint.send(request, slot).await;
        };
        let too_early = |response: &Response| {
            let now = response.date();
            let now = now.unwrap_or_else(|| self.endpoint.client.http.now());
            (response.status() == 200 && now < ready_at).then_some(now)
        };
        let response = self.endpoint.send(request.clone(), slot).await?;
        let Some(now) = too_early(&response) else {
            return Ok(response);
        };
        settling::wait_until(ready_at, now).await?;
        let response = self.endpoint.get(request).await?;
        match too_early(&response) {
            None => Ok(response),
            Some(_) => Err(settling::not_ready(ready_at)),
        }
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
        let response = self.send(http, slot).await?;
        let read = |body: paysluice_json::Value<'_>| Page::read(body, asked, &self.options);
        let mut page = self.endpoint.parse(&response, read);
        // How Stripe refuses a cursor that has expired is not documented.
        if self.options.resource.absence() == Absence::Expired && request.starting_after.is_some() {
            page = page.map_err(Error::blaming_the_cursor);
        }
        Ok(Reply {
            page,
            request,
            request_id: error::request_id(&response),
        })
    }

    fn lost() -> Error {
        Error::lost()
    }
}
