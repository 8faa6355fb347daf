//! The objects that are nested in one parent.

use futures_util::TryStreamExt;
use paysluice_flow::{Chunk, Layout};
use paysluice_http::Request;

use crate::{
    Client, Error, Object, Query, Reason, Resource,
    error::{BadPage, Cause, Target},
    exchange::Endpoint,
    object::{ParentFields, ReadOptions},
    page::Page,
    plan::Order,
    query::Span,
    walk::list_request,
};

/// Invoice lines have had ids of their own, which start like this, since API version 2019-12-03.
const UNIQUE_LINE_ID: &str = "il_";
const LARGEST_PAGE: u32 = 100;
/// How often the lines of an invoice are read from the start, if they keep changing.
const ATTEMPTS: u32 = 3;

impl Client {
    /// All the objects of `child` that are nested in `parent`, which was read as `child.parent()`.
    ///
    /// It sends nothing if the parent carries them all. A parent that is gone by now has none, and
    /// so has one whose children Stripe does not serve.
    ///
    /// # Errors
    /// If Stripe refuses, its answer cannot be trusted, or `child` is not a nested resource.
    pub async fn children(&self, child: Resource, parent: &Object) -> Result<Vec<Object>, Error> {
        let served = self.served_children(&Query::new(child), parent).await?;
        Ok(served.unwrap_or_default())
    }

    /// As [`Self::children`], but `None` if Stripe does not serve this parent's, as with the line
    /// items of an old Checkout session or the persons of an account that the platform does not control.
    ///
    /// # Errors
    /// As [`Self::children`].
    pub async fn served_children(
        &self,
        query: &Query,
        parent: &Object,
    ) -> Result<Option<Vec<Object>>, Error> {
        self.nested(query, Layout::Typed, parent).await
    }

    pub(crate) async fn nested(
        &self,
        query: &Query,
        layout: Layout,
        parent: &Object,
    ) -> Result<Option<Vec<Object>>, Error> {
        let Some(link) = query.resource.0.parent else {
            return Err(Error::new(Cause::NotNested(query.resource), None));
        };
        let options = ReadOptions {
            parent: Some(ParentFields::from(parent)),
            ..self.read_options(query, layout)
        };
        let mut is_known_to_have_some = false;
        if let Some(field) = link.embedded {
            let embedded = self.parse(parent.content.as_bytes(), |parent| {
                let [list] = parent.fields([field])?;
                let read = |list| Page::read(list, Span::default(), &options);
                list.optional().map(read).transpose()
            });
            // A longer list is read from its start, since its tenth entry may be gone by now.
            match embedded? {
                Some(page) if !page.has_more && query.expand.is_empty() => {
                    return Ok(Some(page.objects));
                }
                Some(page) => is_known_to_have_some = !page.objects.is_empty(),
                None => {}
            }
        }
        let children = if query.resource == Resource::INVOICE_LINES {
            self.invoice_lines(query, &options, &parent.id).await
        } else {
            let chunks = self.walk(query, &[], options, Order::NewestFirst);
            Chunk::rows(chunks).try_collect().await
        };
        match children {
            Ok(children) => Ok(Some(children)),
            Err(error) if error.reason() == Reason::NotFound => Ok(Some(Vec::new())),
            Err(error) if !is_known_to_have_some && is_not_served(&error, link.resource) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// In old API versions two lines can share an id, and as a cursor that may mean either line.
    async fn invoice_lines(
        &self,
        query: &Query,
        options: &ReadOptions,
        invoice: &str,
    ) -> Result<Vec<Object>, Error> {
        let endpoint = Endpoint::new(self, query.resource.0.path, Target::list(query.resource));
        let request = list_request(query, options);
        let read = async |limit: u32, cursor: Option<&Object>| {
            let mut request = Request::clone(&request).query("limit", limit);
            if let Some(line) = cursor {
                request = request.query("starting_after", &line.id);
            }
            let response = endpoint.get(request).await?;
            endpoint.parse(&response, |body| Page::read(body, Span::default(), options))
        };

        let (mut lines, mut limit, mut attempts) = (Vec::new(), self.config.page_size, 1);
        loop {
            let kept = lines_before_next_page(&lines);
            let (before, overlap) = lines.split_at(kept);
            let page = match read(limit, before.last()).await {
                Err(error) if error.is_lost_cursor() && attempts < ATTEMPTS => {
                    (lines, attempts) = (Vec::new(), attempts + 1);
                    continue;
                }
                page => page?,
            };
            let ids = |lines: &[Object]| Vec::from_iter(lines.iter().map(|it| it.id.clone()));
            let goes_on = ids(&page.objects).starts_with(&ids(overlap))
                && (page.objects.len() > overlap.len() || !page.has_more);
            if goes_on {
                lines.truncate(kept);
                lines.extend(page.objects);
                if !page.has_more {
                    return Ok(lines);
                }
            } else if attempts < ATTEMPTS {
                // Pages that end elsewhere need other cursors.
                limit = LARGEST_PAGE - 10 * (attempts - 1);
                (lines, attempts) = (Vec::new(), attempts + 1);
            } else {
                return Err(BadPage::LinesRepeat(invoice.to_owned()).into());
            }
        }
    }
}

/// How many of these lines to keep. The last of them is the cursor, and the rest must come again.
fn lines_before_next_page(lines: &[Object]) -> usize {
    let is_unique = |line: &Object| lines.iter().filter(|it| it.id == line.id).count() == 1;
    match lines.split_last() {
        Some((last, _)) if last.id.starts_with(UNIQUE_LINE_ID) && is_unique(last) => lines.len(),
        // The cursor may have a twin further on. The line after it shows which of the two Stripe took.
        Some((_, earlier)) => earlier.iter().rposition(is_unique).map_or(0, |at| at + 1),
        None => 0,
    }
}

/// Whether the refusal is about this one parent. An account's nested lists need no permission but
/// that to list accounts, so a 403 there is not about the key.
fn is_not_served(error: &Error, parents: Resource) -> bool {
    match error.status() {
        Some(403) => parents == Resource::ACCOUNTS,
        Some(404) => !error.is_lost_cursor(),
        _ => false,
    }
}
