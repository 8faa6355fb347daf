//! Writes `docs/stripe-resources.md` from the table of resources.

use std::collections::BTreeSet;

use crate::{
    Resource,
    sync::{
        Absence, Announced, Reread,
        effects::{ADDITIONS, EFFECTS},
    },
};

const PAGE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../docs/stripe-resources.md"
);

const INTRODUCTION: &str = "\
# Stripe's resources

<!-- Generated from crates/stripe/src/table.rs by `UPDATE_DOCS=1 cargo test -p paysluice-stripe --lib`. -->

These are the values of `resource` in a job file, of RESOURCE in `export stripe`, and of `--resources`
in `sync`. The lists follow Stripe's documentation and were not read from a live account.

A resource's table is `stripe_` plus its name. It starts with the columns `id` and `created`, those named
below, and `content`; [the others](columns.md) follow. `amount` is in currency units, and null in an object that
has no currency; where it comes from another field, that is in brackets. A price with a fraction of a cent has
its exact `amount`, unless that needs over nine decimal places; then it is only in `content`.

Not read: usage records, objects of test clocks, and closed reviews unless an event names them. A sync fetches
inline prices and test customers that [its rows name](sync.md#related-objects).
";

const LISTS: &str = "\
A range costs the whole list where Stripe has no filter. Objects without a time are in every range.
An optional list is one that some accounts or API versions lack.";

const NESTED: &str = "\
Each table also has `parent_id`. Ids can repeat across parents, so the key is `parent_id` and `id`.
Rows come parent by parent, newest parent first, and `expand` names fields of the nested object.

A row without a time of its own has its parent's as `created`. For a row with one, a range lists every
parent, since a child can be younger or older than its parent by any time.

In API versions before 2019-12-03, two lines of one invoice can share an id. Both are kept. A database
gives the second the `id` with `#2` after it; `content` keeps Stripe's.

Stripe serves no nested lists for an account that the platform does not control, nor the line items of
some old Checkout sessions. Such a parent gives no rows, and that is no error.

A list that comes with its parent costs a request only when it has over ten entries, or with `expand`.
`sync` takes the others only when `--resources` names them.";

const CHANGES: &str = "\
[`sync`](sync.md) learns of changes from events, and reads again what changes without one. Ages count
from an object's creation. `verify` ignores the volatile fields, which can differ on every read.";

const OTHERS: &str = "\
An event names one object, but the action behind it can touch others. When an object of the first kind
changes, `sync` also reads the objects that it names in these lists.";

fn page() -> String {
    let all = || Resource::ALL.iter().copied();
    let lists = all().filter(|it| it.parent().is_none()).map(|it| {
        let filter = if it.takes_created() { "yes" } else { "no" };
        let optional = if it.0.is_optional { "yes" } else { "" };
        [description(it), vec![filter.into(), optional.into()]].concat()
    });
    let nested = all().filter_map(|it| {
        let comes = if it.needs_request_per_parent() {
            "no"
        } else {
            "yes"
        };
        Some([description(it), vec![code([it.parent()?]), comes.into()]].concat())
    });
    let common = "Resource | `GET` | `object` | Time | Columns";
    [
        INTRODUCTION.into(),
        section(
            "Lists",
            LISTS,
            &format!("{common} | Filter | Optional"),
            lists,
        ),
        section(
            "Nested lists",
            NESTED,
            &format!("{common} | Parent | Comes with it"),
            nested,
        ),
        section(
            "Changes",
            CHANGES,
            "Resource | Events | Read again | Leaves its list | Volatile",
            all().map(changes),
        ),
        section(
            "Objects that change together",
            OTHERS,
            "`object`, or type of event | Changes | Brings about",
            others(),
        ),
    ]
    .join("\n")
}

fn section(title: &str, text: &str, head: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rule = "---|".repeat(head.split('|').count());
    let rows: Vec<_> = rows.map(|row| row.join(" | ")).collect();
    let rows = rows.join(" |\n| ");
    format!("## {title}\n\n{text}\n\n| {head} |\n|{rule}\n| {rows} |\n")
}

fn description(resource: Resource) -> Vec<String> {
    let spec = resource.0;
    let path = match spec.parent {
        Some(_) if spec.path.contains("{}") => spec.path.replace("{}", "ID"),
        Some(parent) => format!("{}?{}=ID", spec.path, parent.key),
        None => spec.path.into(),
    };
    let parameters = spec.passes.iter().copied().flatten();
    let request = match code(parameters.map(|(name, value)| format!("{name}={value}"))) {
        passes if passes.is_empty() => code([path]),
        passes => format!("`{path}` with {}", passes.replace(", ", ", then ")),
    };
    let amount = spec.amount.map(|field| match field {
        "amount" => code([field]),
        _ => format!("`amount` (`{field}`)"),
    });
    let texts = spec.texts.iter().map(|name| code([name]));
    let columns: Vec<_> = amount.into_iter().chain(texts).collect();
    vec![
        code([resource]),
        request,
        code(spec.objects),
        code(spec.time),
        columns.join(", "),
    ]
}

fn changes(resource: Resource) -> Vec<String> {
    let prefixes = code(resource.0.events.iter().map(|it| format!("{it}*")));
    let events = match resource.announced() {
        Announced::Always => prefixes,
        Announced::Partly => format!("{prefixes}, but not for every new object"),
        Announced::Never => "none".into(),
        Announced::ByParent => "its parent's".into(),
    };
    let reread = match resource.reread() {
        Reread::Nothing => String::new(),
        Reread::Open { statuses, days } => format!("{}, for {days} days", code(statuses)),
        Reread::Recent { days } => format!("all, for {days} days"),
        Reread::Daily => "the whole list, daily".into(),
    };
    let recent = resource
        .has_silent_edits()
        .then(|| "all, for 7 days".into());
    let reread = match resource.reread() {
        Reread::Open { days, .. } if days > 7 => [recent, Some(reread)],
        _ => [recent.or(Some(reread)), None],
    };
    let reread = Vec::from_iter(reread.into_iter().flatten()).join("; ");
    let absence = match resource.absence() {
        Absence::Never => "",
        Absence::Deleted => "when deleted",
        Absence::Unlisted => "even while it exists",
        Absence::Expired => "after 30 days",
    };
    vec![
        code([resource]),
        events,
        reread,
        absence.into(),
        code(resource.0.volatile),
    ]
}

fn others() -> impl Iterator<Item = Vec<String>> {
    let lists = |references: &[(&str, Resource)]| {
        code(BTreeSet::from_iter(references.iter().map(|(_, list)| list)))
    };
    let objects = EFFECTS.iter();
    let objects =
        objects.map(move |it| vec![code([it.kind]), lists(it.changes), lists(it.brings_about)]);
    let events = ADDITIONS.iter();
    objects.chain(events.map(|(kind, list)| vec![code([kind]), String::new(), code([list])]))
}

fn code(names: impl IntoIterator<Item: std::fmt::Display>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    names.join(", ")
}

#[test]
fn the_page_of_resources_is_current() {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).unwrap() == page(),
        "docs/stripe-resources.md is stale; run this test again with UPDATE_DOCS=1"
    );
}
