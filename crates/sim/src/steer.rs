//! `POST /_sim/…`: time and changes, for tests in another process.

use std::error::Error;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::business::Business;
use crate::exchange::Form;
use crate::{Change, ExpansionRefusal, Movement, Simulator};

const MAX_COUNT: u32 = 1_000_000;
const MAX_ITEMS: u32 = 1_000;
/// Ten years.
const MAX_SECONDS: u32 = 3_653 * 86_400;
const PARAMETERS: [&str; 14] = [
    "connected",
    "count",
    "customers",
    "events",
    "field",
    "idle",
    "items",
    "list",
    "long",
    "payouts",
    "resource",
    "seconds",
    "silent",
    "status",
];
/// A business keeps all its objects apart, at about 10 KB for each invoice.
const MAX_INVOICES: usize = 300_000;
const MAX_LONG_INVOICE_LINES: usize = 2_000_000;

/// Carries out a command, and says what came of it.
pub(crate) fn run_command(
    sim: &Simulator,
    command: &str,
    query: &Form,
    body: &[u8],
) -> Result<Value, Box<dyn Error>> {
    let mut names = query.0.iter().map(|(name, _)| name.as_str());
    if let Some(name) = names.find(|name| !PARAMETERS.contains(name)) {
        return Err(format!("{name} is not one of {}", PARAMETERS.join(", ")).into());
    }
    let count = number(query, "count", MAX_COUNT)?.unwrap_or(1);
    let seconds = number(query, "seconds", MAX_SECONDS)?.unwrap_or(0);
    let resource = query.get("resource").unwrap_or("payment_intents");
    let (stripe, change) = (sim.stripe(), change(query, body)?);
    let now = sim.catch_up().as_second();
    let since = now - i64::from(seconds);
    let changed = match command {
        "advance" => {
            sim.advance(Duration::from_secs(seconds.into()));
            0
        }
        "stripe/create" => stripe
            .create_many(resource, count, since..now, change)?
            .len(),
        "stripe/inline_price" => {
            for _ in 0..count {
                stripe.create_inline_price(Change::new(), change.clone())?;
            }
            count as usize
        }
        "stripe/update" => {
            let ids = spread(stripe.ids(resource)?, count);
            stripe.update_many(resource, &ids, change)?;
            ids.len()
        }
        "stripe/delete" => {
            let ids = spread(stripe.ids(resource)?, count);
            for id in &ids {
                stripe.delete(resource, id, change.clone())?;
            }
            ids.len()
        }
        "stripe/business" => {
            let accounts = match flag(query, "connected")? {
                true => sim.stripe_sellers()?,
                false => vec![stripe],
            };
            let business = business(query, count, seconds, accounts.len())?;
            for account in &accounts {
                business.record(account, now)?;
            }
            accounts.len() * count as usize
        }
        "stripe/forbid" | "stripe/allow" => {
            sim.forbid_stripe(resource, command == "stripe/forbid");
            0
        }
        "stripe/refuse_expansion" => {
            sim.refuse_stripe_expansion(field(query)?, expansion_refusal(query)?);
            0
        }
        "stripe/allow_expansion" => {
            sim.allow_stripe_expansion(field(query)?);
            0
        }
        "paypal/create" => {
            for index in 0..i64::from(count) {
                let second = since + i64::from(seconds) * index / i64::from(count);
                let sale = Movement::new("T0006", "USD", 1_999).fee(-100);
                sim.paypal().add(sale.at(second));
            }
            count as usize
        }
        _ => {
            let known = "advance, paypal/create or stripe/ with create, inline_price, update, delete, business, forbid, allow, refuse_expansion or allow_expansion";
            return Err(format!("after /_sim/, post to {known}").into());
        }
    };
    Ok(json!({ "changed": changed, "now": sim.now().as_second() }))
}

fn number(query: &Form, name: &str, most: u32) -> Result<Option<u32>, String> {
    let number = query.parsed(name).ok();
    let number = number.filter(|number| *number <= Some(most));
    number.ok_or_else(|| format!("{name} is a whole number from 0 to {most}"))
}

fn change(query: &Form, body: &[u8]) -> Result<Change, String> {
    let fields: Map<String, Value> = match body {
        [] => Map::new(),
        _ => serde_json::from_slice(body).map_err(|_| "the body is a JSON object of fields")?,
    };
    let set = |change: Change, (name, value): (String, Value)| change.set(&name, value);
    let mut change = fields.into_iter().fold(Change::new(), set);
    if let Some(count) = number(query, "items", MAX_ITEMS)? {
        change = change.items(query.get("list").unwrap_or("lines"), count as usize);
    }
    Ok(match flag(query, "silent")? {
        true => change.silent(),
        false => change,
    })
}

fn flag(query: &Form, name: &str) -> Result<bool, String> {
    let flag = query.parsed(name).map(Option::unwrap_or_default);
    flag.map_err(|_| format!("{name} is true or false"))
}

fn field(query: &Form) -> Result<&str, &'static str> {
    query
        .get("field")
        .ok_or("field names what is expanded, such as discounts")
}

fn expansion_refusal(query: &Form) -> Result<ExpansionRefusal, &'static str> {
    match query.get("status") {
        None | Some("400") => Ok(ExpansionRefusal::Invalid),
        Some("403") => Ok(ExpansionRefusal::Forbidden),
        Some(_) => Err("status is 400 or 403"),
    }
}

/// The business that each of so many accounts gets.
fn business(
    query: &Form,
    invoices: u32,
    seconds: u32,
    accounts: usize,
) -> Result<Business, String> {
    let at_most = |name, most| number(query, name, most).map(Option::unwrap_or_default);
    let business = Business {
        invoices,
        long_invoices: at_most("long", invoices)?,
        long_invoice_lines: number(query, "items", MAX_ITEMS)?.unwrap_or(25),
        customers: at_most("customers", invoices)?,
        payouts: at_most("payouts", invoices)?,
        events: at_most("events", invoices)?,
        seconds,
        idle_seconds: at_most("idle", MAX_SECONDS)?,
    };
    let lines = business.long_invoices as usize * business.long_invoice_lines as usize;
    if accounts * invoices as usize > MAX_INVOICES || accounts * lines > MAX_LONG_INVOICE_LINES {
        return Err(format!(
            "a business has at most {MAX_INVOICES} invoices, and {MAX_LONG_INVOICE_LINES} lines in the long ones, over all accounts"
        ));
    }
    Ok(business)
}

/// At most `count` of the ids, from all over the list.
fn spread(ids: Vec<String>, count: u32) -> Vec<String> {
    let step = ids.len().checked_div(count as usize).unwrap_or(0).max(1);
    ids.into_iter().step_by(step).take(count as usize).collect()
}
