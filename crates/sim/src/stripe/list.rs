//! The parameters and the envelope that all of Stripe's lists share.

use super::collection::{Collection, Index, Layout};
use super::error::Refusal;
use crate::exchange::Form;

const OBJECT_BYTES: usize = 4_096;

pub(super) fn page(collection: &Collection, path: &str, query: &Form) -> Result<String, Refusal> {
    let index = collection.snapshot();
    let (serials, has_more) = select(collection, &index, query)?;

    let mut body = String::with_capacity(128 + serials.len() * OBJECT_BYTES);
    body.push_str("{\n  \"object\": \"list\",\n  \"data\": [");
    let mut separator = "\n    ";
    for &serial in serials.iter().rev() {
        body.push_str(separator);
        let created = index.created[serial as usize];
        collection
            .resource
            .render(serial, created, Layout::Listed, &mut body);
        separator = ",\n    ";
    }
    if !serials.is_empty() {
        body.push_str("\n  ");
    }
    body.push_str(&format!(
        "],\n  \"has_more\": {has_more},\n  \"url\": \"{path}\"\n}}\n"
    ));
    Ok(body)
}

/// The page's serial numbers, oldest first, and whether more lie in the direction of the walk.
fn select<'a>(
    collection: &Collection,
    index: &'a Index,
    query: &Form,
) -> Result<(&'a [u32], bool), Refusal> {
    let backwards = query.get("ending_before").is_some();
    if backwards && query.get("starting_after").is_some() {
        let message =
            "You may only specify one of these parameters: ending_before, starting_after.";
        return Err(Refusal::parameter(
            "ending_before",
            "parameters_exclusive",
            message.into(),
        ));
    }
    let mut limit = 10;
    let (mut from, mut to) = (0, index.order.len());
    for (name, value) in &query.0 {
        let refuse = |code, message| Refusal::parameter(name, code, message);
        let not_integer = |message| refuse("parameter_invalid_integer", message);
        let integer = || {
            value
                .parse::<i64>()
                .map_err(|_| not_integer(format!("Invalid integer: {value}")))
        };
        let before = || integer().map(|bound| index.count_while(|created| created < bound));
        let through = || integer().map(|bound| index.count_while(|created| created <= bound));
        let cursor = || {
            let serial = collection.resource.ids().serial(value);
            let position = serial.and_then(|serial| index.position(serial));
            position.ok_or_else(|| refuse("resource_missing", format!("No such object: '{value}'")))
        };
        match name.as_str() {
            "limit" => match integer()? {
                size @ 1..=100 => limit = size as usize,
                _ => return Err(not_integer("The limit must be from 1 to 100.".into())),
            },
            "created" => (from, to) = (from.max(before()?), to.min(through()?)),
            "created[gte]" => from = from.max(before()?),
            "created[gt]" => from = from.max(through()?),
            "created[lt]" => to = to.min(before()?),
            "created[lte]" => to = to.min(through()?),
            "starting_after" => to = to.min(cursor()?),
            "ending_before" => from = from.max(cursor()? + 1),
            _ => {
                return Err(refuse(
                    "parameter_unknown",
                    format!("Received unknown parameter: {name}"),
                ));
            }
        }
    }
    let matches = index.order.get(from..to).unwrap_or_default();
    let size = limit.min(matches.len());
    let skipped = if backwards { 0 } else { matches.len() - size };
    Ok((&matches[skipped..skipped + size], size < matches.len()))
}
