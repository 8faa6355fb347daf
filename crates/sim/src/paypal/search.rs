//! `GET /v1/reporting/transactions`.

use std::ops::{Range, RangeInclusive};

use serde_json::{Value, json};

use super::error::Refusal;
use super::row::Sections;
use super::{PayPal, time};
use crate::calendar::DAY;
use crate::exchange::{Call, Form};
use crate::simulator::lock;

const MAX_WINDOW_SECONDS: i64 = 31 * DAY;
const ROW_BYTES: usize = 1_536;

/// Real parameters that are refused, since ignoring them would return the wrong rows.
const FILTERS: [&str; 8] = [
    "transaction_id",
    "transaction_type",
    "transaction_status",
    "transaction_currency",
    "transaction_amount",
    "payment_instrument_type",
    "store_id",
    "terminal_id",
];

struct Search {
    start: i64,
    end: i64,
    sections: Sections,
    balance_affecting_only: bool,
    page_size: usize,
    page: usize,
}

impl Search {
    fn parse(query: &Form) -> Result<Self, Refusal> {
        let refuse = |field, issue| Refusal::Parameter {
            field,
            value: query.get(field).unwrap_or_default().into(),
            issue,
        };
        let date = |field| {
            query
                .get(field)
                .and_then(time::parse)
                .ok_or_else(|| refuse(field, "Invalid date passed"))
        };
        let number = |field, default, allowed: RangeInclusive<usize>| match query.parsed(field) {
            Ok(None) => Ok(default),
            Ok(Some(number)) if allowed.contains(&number) => Ok(number),
            _ => Err(refuse(field, "Value is out of range")),
        };
        if let Some(filter) = FILTERS.into_iter().find(|name| query.get(name).is_some()) {
            return Err(refuse(filter, "The simulator does not have this filter"));
        }
        let (start, end) = (date("start_date")?, date("end_date")?);
        if start > end {
            return Err(refuse("start_date", "Start date is later than end date"));
        }
        if end - start > MAX_WINDOW_SECONDS {
            return Err(refuse("end_date", "Date range is greater than 31 days"));
        }
        Ok(Self {
            start,
            end,
            sections: Sections::parse(query.get("fields").unwrap_or("transaction_info"))
                .ok_or_else(|| refuse("fields", "Unknown field"))?,
            balance_affecting_only: match query.get("balance_affecting_records_only") {
                None | Some("Y") => true,
                Some("N") => false,
                Some(_) => return Err(refuse("balance_affecting_records_only", "Use Y or N")),
            },
            page_size: number("page_size", 100, 1..=500)?,
            page: number("page", 1, 1..=i32::MAX as usize)?,
        })
    }
}

pub(super) fn page(paypal: &PayPal, call: &Call) -> Result<String, Refusal> {
    let (scenario, query) = (&paypal.scenario, call.query());
    let search = Search::parse(&query)?;
    let horizon = paypal.horizon(call.now);
    if search.start > horizon || time::is_forgotten(search.start, call.now) {
        let status = if scenario.not_available_as_404 {
            404
        } else {
            400
        };
        return Err(Refusal::NotAvailable { status });
    }
    let end = search.end.min(horizon);

    let statement = paypal.snapshot();
    let first = search.start + i64::from(!scenario.reading.start_inclusive);
    let matches = statement
        .within(first..end + i64::from(scenario.reading.end_inclusive))
        .iter()
        .filter(|&&entry| statement.has_surfaced(entry, call.now))
        .filter(|&&entry| !search.balance_affecting_only || statement.moves_balance(entry));
    let omitted = omitted(paypal, matches.clone().map(|it| it.time(statement.clock)));
    let matches = matches.filter(|entry| !omitted.contains(&entry.time(statement.clock)));
    let balances = paypal.shows_balances(search.balance_affecting_only);
    let (total, cap) = (matches.clone().count(), scenario.result_cap);
    if total > cap {
        return Err(Refusal::TooLarge { total, cap });
    }

    let mut body = String::with_capacity(1_024 + total.min(search.page_size) * ROW_BYTES);
    body.push('{');
    if total > 0 || scenario.empty_details {
        body.push_str("\"transaction_details\":[");
        let skipped = (search.page - 1).saturating_mul(search.page_size);
        let mut separator = "";
        for &entry in matches.skip(skipped).take(search.page_size) {
            body.push_str(separator);
            paypal
                .renderer
                .render(&statement, entry, search.sections, balances, &mut body);
            separator = ",";
        }
        body.push_str("],");
    }
    let horizon = horizon.saturating_add(std::mem::take(&mut *lock(&paypal.horizon_error)));
    let [start, end, horizon] =
        [search.start, end, horizon].map(|second| scenario.time_spelling.outside_rows(second));
    let (page, pages) = (search.page, total.div_ceil(search.page_size));
    let account = json!(scenario.account_number);
    let links = links(&query, page, pages);
    body.push_str(&format!(
        "\"account_number\":{account},\"start_date\":\"{start}\",\"end_date\":\"{end}\",\
         \"last_refreshed_datetime\":\"{horizon}\",\"page\":{page},\"total_items\":{total},\
         \"total_pages\":{pages},\"links\":{links}}}"
    ));
    Ok(body)
}

/// The seconds whose rows this answer leaves out, given the times of all that it should have.
fn omitted(paypal: &PayPal, mut times: impl Iterator<Item = i64>) -> Range<i64> {
    let (seconds, answers) = &mut *lock(&paypal.omission);
    if *answers == 0 || !times.any(|time| seconds.contains(&time)) {
        return 0..0;
    }
    *answers -= 1;
    seconds.clone()
}

/// Like PayPal's, these name another host than the one asked; unlike them, one that cannot exist.
fn links(query: &Form, page: usize, pages: usize) -> Value {
    let links = [
        ("first", 1, page > 1),
        ("prev", page - 1, page > 1),
        ("last", pages, page < pages),
        ("next", page + 1, page < pages),
        ("self", page, true),
    ];
    links
        .into_iter()
        .filter(|&(_, _, present)| present)
        .map(|(relation, page, _)| {
            let query = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(query.0.iter().filter(|(name, _)| name != "page"))
                .append_pair("page", &page.to_string())
                .finish();
            let href = format!("https://api.paypal.invalid/v1/reporting/transactions?{query}");
            json!({ "href": href, "rel": relation, "method": "GET" })
        })
        .collect()
}
