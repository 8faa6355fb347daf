//! The SQL in `examples/queries` and in the dbt example, against the simulator's own objects.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    time::Duration,
};

use jiff::Timestamp;
use paysluice_sim::{Change, STRIPE_SECRET_KEY, Scenario, Shop, StripeAccount};
use serde_json::{Value, json};

use crate::support::{Database, Sandbox, json, second};

const QUERIES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/queries");
const MODEL: &str = include_str!("../examples/dbt/models/invoices.sql");
const ACCOUNTS: [&str; 2] = ["acct_1SimulatedShop00", "acct_twin"];
const HOUR: Duration = Duration::from_hours(1);
/// The queries round to three decimals, and the expected figures are not rounded.
const ROUNDING: f64 = 0.000_501;

/// The figures of each row, by the labels before them.
type Figures = BTreeMap<String, Vec<f64>>;

#[test]
fn the_queries_give_the_right_figures_in_sqlite() {
    check_queries(Database::sqlite, "sqlite");
}

#[test]
fn the_queries_give_the_right_figures_in_postgres() {
    check_queries(Database::postgres, "postgres");
}

fn check_queries(database: fn(&Sandbox) -> Database, dialect: &str) {
    let shop = Shop {
        sales: 150,
        days: 130,
    };
    let sandbox = Sandbox::new(Scenario {
        shop: Some(shop),
        ..Scenario::default()
    });
    let (database, stripe) = (database(&sandbox), sandbox.sim.stripe());
    let mut removals = add_invoices(&stripe);
    removals.extend(add_subscriptions(&stripe));
    add_payments(&stripe);

    // Only what an earlier sync has stored can be marked as deleted.
    sync(&sandbox, &database, "");
    let products = stripe.objects("products").unwrap();
    let coupons = stripe.objects("coupons").unwrap();
    for (resource, id, change) in removals {
        match change {
            Some(change) => stripe.update(resource, &id, change).unwrap(),
            None => stripe.delete(resource, &id, Change::new()).unwrap(),
        };
    }
    sync(&sandbox, &database, "");
    add_twin_account(&database);

    let expected = BTreeMap::from([
        ("net-revenue", revenue(&stripe, &products)),
        ("refund-rates", rates(&stripe)),
        ("failed-payments", failures(&stripe)),
        ("mrr", recurring_revenue(&sandbox, &coupons)),
    ]);
    let queries = queries(dialect);
    assert_eq!(queries.len(), expected.len());
    for (name, sql) in queries {
        assert_figures(&database.query(&sql), &expected[name.as_str()]);
    }
}

/// The name and the text of each `NAME.sql` and `NAME.DIALECT.sql`.
fn queries(dialect: &str) -> Vec<(String, String)> {
    let mut queries = Vec::new();
    for entry in fs::read_dir(QUERIES).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let (name, ending) = file.split_once('.').unwrap();
        if ending == "sql" || ending == format!("{dialect}.sql") {
            let sql = fs::read_to_string(Path::new(QUERIES).join(&file)).unwrap();
            queries.push((name.to_owned(), sql));
        }
    }
    queries
}

#[test]
fn the_dbt_model_takes_every_row_at_first_and_then_only_changes() {
    let sandbox = Sandbox::new(Scenario::default());
    let (database, stripe) = (Database::postgres(&sandbox), sandbox.sim.stripe());
    let draft = || create(&stripe, "invoices", json!({ "status": "draft" }));
    let [kept, paid, deleted] = [draft(), draft(), draft()];
    sync(&sandbox, &database, "--resources invoices");

    let (config, model) = MODEL.split_once('\n').unwrap();
    assert!(config.contains("unique_key=['id', 'account_id']"));
    let model = model
        .replace("{{ source('paysluice', '", "")
        .replace("') }}", "")
        .replace("{{ this }}", "invoices");
    let (full, filter) = model.split_once("{% if is_incremental() %}").unwrap();
    let incremental = format!("{full}{}", filter.replace("{% endif %}", ""));
    let rows = |sql: &str| {
        BTreeSet::from_iter(database.query(&format!("SELECT id, status, deleted FROM ({sql}) m")))
    };

    let drafts = BTreeSet::from([&kept, &paid, &deleted].map(|id| format!("{id}|draft|f")));
    assert_eq!(rows(full), drafts);
    database.execute(&format!("CREATE TABLE invoices AS {full} WITH NO DATA"));
    assert_eq!(rows(&incremental), drafts);
    database.execute(&format!("INSERT INTO invoices {full}"));
    assert_eq!(rows(&incremental), BTreeSet::new());

    let payment = Change::new().set("status", "paid");
    stripe.update("invoices", &paid, payment).unwrap();
    stripe.delete("invoices", &deleted, Change::new()).unwrap();
    let new = draft();
    sync(&sandbox, &database, "--resources invoices");
    let changes = [
        format!("{paid}|paid|f"),
        format!("{deleted}|draft|t"),
        format!("{new}|draft|f"),
    ];
    assert_eq!(rows(&incremental), changes.into());
}

fn sync(sandbox: &Sandbox, database: &Database, flags: &str) {
    sandbox.sim.advance(HOUR);
    let command = format!("sync stripe {flags} --out {}", database.address());
    sandbox.reading(&command).succeeds();
}

/// Copies every row to a second account, so that a join without `account_id` repeats rows.
fn add_twin_account(database: &Database) {
    let tables = database.tables().into_iter();
    let copies = tables.filter(|it| it.starts_with("stripe_")).map(|table| {
        format!(
            "CREATE TEMP TABLE twin AS SELECT * FROM {table}; UPDATE twin SET account_id = '{}';
             INSERT INTO {table} SELECT * FROM twin; DROP TABLE twin;",
            ACCOUNTS[1]
        )
    });
    database.execute(&format!("BEGIN; {} COMMIT;", String::from_iter(copies)));
}

#[track_caller]
fn assert_figures(rows: &[String], expected: &Figures) {
    for account in ACCOUNTS {
        for (labels, figures) in expected {
            let start = format!("{account}|{labels}|");
            let row = rows.iter().find_map(|row| row.strip_prefix(&start));
            let row = row.unwrap_or_else(|| panic!("no row starts with {start}: {rows:#?}"));
            // SQLite's floats are shown as `Real(1.5)`.
            let cells = row
                .split('|')
                .map(|it| it.trim_matches(['R', 'e', 'a', 'l', '(', ')']));
            let found: Vec<f64> = cells.map(|cell| cell.parse().unwrap()).collect();
            let mut pairs = found.iter().zip(figures);
            assert!(
                found.len() == figures.len() && pairs.all(|(a, b)| (a - b).abs() < ROUNDING),
                "{start} has {found:?}, not {figures:?}"
            );
        }
    }
    assert_eq!(rows.len(), ACCOUNTS.len() * expected.len(), "{rows:#?}");
}

/// An object to change between the two syncs, or to delete if there is no change.
type Removal = (&'static str, String, Option<Change>);

fn change(fields: Value) -> Change {
    let fields = fields.as_object().unwrap().iter();
    fields.fold(Change::new(), |all, (name, it)| all.set(name, it.clone()))
}

fn create(stripe: &StripeAccount, resource: &str, fields: Value) -> String {
    stripe.create(resource, change(fields)).unwrap()
}

fn with_list(mut change: Change, list: &str, entries: &[Value]) -> Change {
    change = change.items(list, entries.len());
    for (index, entry) in entries.iter().enumerate() {
        for (name, value) in entry.as_object().unwrap() {
            change = change.set_item(list, index, name, value.clone());
        }
    }
    change
}

/// Adds the invoices and credit notes that the shop lacks.
fn add_invoices(stripe: &StripeAccount) -> Vec<Removal> {
    let [tea, mugs] = ["Tea", "Mugs"].map(|it| create(stripe, "products", json!({ "name": it })));
    let line = |product: &str, amount: i64| json!({ "amount": amount, "pricing": { "price_details": { "product": product } } });
    let invoice = |status: &str, currency: &str, net: i64, lines: &[Value]| {
        let fields = json!({
            "status": status, "currency": currency, "total_excluding_tax": net, "total": net * 2,
            "status_transitions": { "paid_at": second("2026-03-31T23:30:00Z") },
        });
        let invoice = with_list(change(fields), "lines", lines);
        stripe.create("invoices", invoice).unwrap()
    };
    let no_product = json!({ "amount": 500, "pricing": null });
    let lines = [line(&tea, 1000), line(&mugs, 2000), no_product];
    let discounted = invoice("paid", "jpy", 3000, &lines);
    invoice("paid", "kwd", 1255, &[line(&tea, 1255)]);
    let mut reduced = line(&tea, 800);
    reduced["discount_amounts"] = json!([{ "amount": 300 }, { "amount": 100 }]);
    invoice("paid", "gbp", 1000, &[reduced, line(&mugs, 600)]);
    invoice("open", "usd", 700, &[line(&tea, 700)]);
    // As floats, these three do not quite add up to zero.
    let prorations = [line(&tea, 10), line(&tea, 20), line(&mugs, -30)];
    invoice("paid", "eur", 0, &prorations);
    let shortened = invoice("paid", "usd", 900, &[line(&tea, 900), line(&mugs, 400)]);

    let lines = stripe.item_ids("invoices", &discounted, "lines").unwrap();
    for (status, net) in [("issued", 540), ("issued", 600), ("void", 600)] {
        let fields = json!({
            "invoice": discounted, "status": status, "currency": "jpy",
            "total_excluding_tax": net, "total": net * 2,
        });
        let credits = [
            json!({ "amount": 400, "invoice_line_item": lines[1] }),
            json!({ "amount": 200 }),
        ];
        let note = with_list(change(fields), "lines", &credits);
        stripe.create("credit_notes", note).unwrap();
    }
    let one_line = Change::new().remove_item("lines", 1);
    vec![
        ("products", mugs, None),
        ("invoices", shortened, Some(one_line)),
    ]
}

/// Adds a charge for each way in which a refund, a dispute or a failure can be miscounted.
fn add_payments(stripe: &StripeAccount) {
    let charge = |billing: Option<&str>, card: Option<&str>, captured: bool| {
        let fields = json!({
            "status": "succeeded", "captured": captured,
            "billing_details": { "address": { "country": billing } },
            "payment_method_details": { "type": "card", "card": { "country": card } },
        });
        create(stripe, "charges", fields)
    };
    let claims: [(&[&str], &[&str]); 4] = [
        (&["succeeded", "succeeded"], &["won", "lost"]),
        (&["pending"], &["warning_closed"]),
        (&["failed", "canceled"], &[]),
        (&[], &["needs_response"]),
    ];
    for (refunds, disputes) in claims {
        let charge = charge(Some("NZ"), Some("AU"), true);
        for (resource, statuses) in [("refunds", refunds), ("disputes", disputes)] {
            for status in statuses {
                create(
                    stripe,
                    resource,
                    json!({ "charge": charge, "status": status }),
                );
            }
        }
    }
    charge(Some("NZ"), None, false);
    charge(None, Some("AU"), true);
    charge(None, None, true);

    let [lost, recovered] = ["canceled", "succeeded"]
        .map(|status| create(stripe, "payment_intents", json!({ "status": status })));
    for (intent, code, reason) in [
        (Some(&lost), Some("card_declined"), Some("lost_card")),
        (Some(&recovered), Some("card_declined"), Some("lost_card")),
        (Some(&recovered), Some("card_declined"), Some("lost_card")),
        (None, Some("account_closed"), None),
        (None, None, None),
    ] {
        let fields = json!({
            "status": "failed", "payment_intent": intent, "failure_code": code,
            "outcome": { "reason": reason },
        });
        create(stripe, "charges", fields);
    }
}

/// Adds a subscription for each kind of price, status and discount.
fn add_subscriptions(stripe: &StripeAccount) -> Vec<Removal> {
    let price = |currency: &str, (count, interval): (u8, &str), usage: &str, terms: Value| {
        let recurring =
            json!({ "interval": interval, "interval_count": count, "usage_type": usage });
        let price = change(terms)
            .set("currency", currency)
            .set("recurring", recurring);
        stripe.create("prices", price).unwrap()
    };
    let each = |minor_units: &str| json!({ "unit_amount_decimal": minor_units });
    let monthly = |currency, terms| price(currency, (1, "month"), "licensed", terms);
    let subscribe = |status: &str, currency: &str, items: &[(&String, i64)]| {
        let items = items
            .iter()
            .map(|it| json!({ "price": it.0, "quantity": it.1 }));
        let fields = change(json!({ "status": status, "currency": currency }));
        let subscription = with_list(fields, "items", &Vec::from_iter(items));
        stripe.create("subscriptions", subscription).unwrap()
    };
    let active = |currency, price: &String, count| subscribe("active", currency, &[(price, count)]);

    let tiers = json!([
        { "up_to": 5, "unit_amount_decimal": null, "flat_amount_decimal": "2000" },
        { "up_to": 10, "unit_amount_decimal": "300", "flat_amount_decimal": "150" },
        { "up_to": null, "unit_amount_decimal": "120.5", "flat_amount_decimal": null },
    ]);
    for (currency, mode) in [("jpy", "graduated"), ("kwd", "volume"), ("eur", "volume")] {
        let tiered = monthly(currency, json!({ "tiers": tiers, "tiers_mode": mode }));
        for quantity in [0, 5, 6, 10, 14] {
            active(currency, &tiered, quantity);
        }
    }
    for round in ["up", "down"] {
        let mut terms = each(if round == "up" { "700" } else { "1100" });
        terms["transform_quantity"] = json!({ "divide_by": 10, "round": round });
        active("usd", &monthly("usd", terms), 25);
    }
    for interval in [(3, "month"), (2, "week"), (10, "day")] {
        active("usd", &price("usd", interval, "licensed", each("1000")), 1);
    }
    active("usd", &monthly("usd", each("0.25")), 1001);
    let flat = monthly("usd", each("3000"));
    let yearly = price("usd", (1, "year"), "licensed", each("25000"));
    let metered = price("usd", (1, "month"), "metered", each("900"));
    for status in ["active", "past_due", "trialing", "canceled", "unpaid"] {
        subscribe(status, "usd", &[(&flat, 2), (&metered, 1)]);
    }
    active("eur", &flat, 1);

    let coupon = |duration: &str, percent: Option<f64>, cents: Option<i64>| {
        let fields = json!({
            "duration": duration, "percent_off": percent, "amount_off": cents,
            "currency": cents.map(|_| "usd"),
        });
        create(stripe, "coupons", fields)
    };
    let [small, large] = [7.5, 20.0].map(|percent| coupon("forever", Some(percent), None));
    let [amount, excess] = [1200, 99_000].map(|cents| coupon("forever", None, Some(cents)));
    let once = coupon("once", Some(50.0), None);
    let repeating = coupon("repeating", Some(30.0), None);
    // The coupons of the first list go on the first item, and the others on the subscription.
    let discounted = |price: &String, lists: [&[&String]; 2], times: Value| {
        let id = subscribe("active", "usd", &[(price, 1), (price, 2)]);
        let item = stripe
            .item_ids("subscriptions", &id, "items")
            .unwrap()
            .remove(0);
        let grant = |coupon: &String, item: Option<&String>| {
            let discount = change(times.clone())
                .set("source", json!({ "coupon": coupon, "type": "coupon" }))
                .set("subscription", &*id)
                .set("subscription_item", json!(item));
            stripe.create("discounts", discount).unwrap()
        };
        let of_item = Vec::from_iter(lists[0].iter().map(|it| grant(it, Some(&item))));
        let own = Vec::from_iter(lists[1].iter().map(|it| grant(it, None)));
        let both = Change::new().set_item("items", 0, "discounts", of_item);
        let both = both.set("discounts", own.clone());
        stripe.update("subscriptions", &id, both).unwrap();
        (id, own)
    };
    // The queries read the real clock, so these times are far from it.
    let [past, future] = ["2020-01-01T00:00:00Z", "2200-01-01T00:00:00Z"].map(second);
    let running = json!({ "start": past });
    discounted(&flat, [&[&large], &[&amount]], running.clone());
    discounted(
        &yearly,
        [&[&amount], &[&small, &large, &amount]],
        running.clone(),
    );
    discounted(&flat, [&[&excess], &[&once]], running.clone());
    discounted(&flat, [&[], &[&excess]], running.clone());
    for (start, end) in [(past, future), (past, past + 1), (future, future + 1)] {
        discounted(
            &flat,
            [&[], &[&repeating]],
            json!({ "start": start, "end": end }),
        );
    }
    let (reduced, mut ended) = discounted(&flat, [&[], &[&large]], running);
    let less = change(json!({ "discounts": [] })).remove_item("items", 1);
    vec![
        ("discounts", ended.remove(0), None),
        ("subscriptions", reduced, Some(less)),
        ("coupons", small, None),
    ]
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// A JSON number or a decimal string, and zero for null.
fn number(value: &Value) -> f64 {
    let decimal = value.as_str().map(|it| it.parse().unwrap());
    decimal.or(value.as_f64()).unwrap_or_default()
}

/// The first of these that is set.
fn label<'a>(values: &[&'a Value], otherwise: &'a str) -> &'a str {
    values
        .iter()
        .find_map(|it| it.as_str())
        .unwrap_or(otherwise)
}

fn find<'a>(objects: &'a [Value], id: &Value) -> Option<&'a Value> {
    objects.iter().find(|it| it["id"] == *id)
}

/// The entries of a nested list, none of which is too long for its parent here.
fn entries(list: &Value) -> &[Value] {
    assert_eq!(list["has_more"], false);
    list["data"].as_array().unwrap()
}

/// The object's currency in capitals, and how many minor units make one unit of it.
fn currency(object: &Value) -> (String, f64) {
    let code = text(&object["currency"]);
    let minor_units = match code {
        "jpy" => 1.0,
        "kwd" => 1000.0,
        _ => 100.0,
    };
    (code.to_uppercase(), minor_units)
}

fn add<const N: usize>(figures: &mut Figures, labels: String, more: [f64; N]) {
    let sums = figures.entry(labels).or_insert_with(|| vec![0.0; N]);
    for (sum, more) in sums.iter_mut().zip(more) {
        *sum += more;
    }
}

/// A line's amount less its discounts.
fn discounted(line: &Value) -> f64 {
    let discounts = line["discount_amounts"].as_array().into_iter().flatten();
    number(&line["amount"]) - discounts.map(|it| number(&it["amount"])).sum::<f64>()
}

fn revenue(stripe: &StripeAccount, products: &[Value]) -> Figures {
    let mut figures = Figures::new();
    let notes = stripe.objects("credit_notes").unwrap();
    let invoices = stripe.objects("invoices").unwrap();
    for invoice in invoices.iter().filter(|it| it["status"] == "paid") {
        let paid_at = invoice["status_transitions"]["paid_at"].as_i64().unwrap();
        let month = Timestamp::from_second(paid_at).unwrap().strftime("%Y-%m");
        let ((code, minor_units), lines) = (currency(invoice), entries(&invoice["lines"]));
        let labels = |line: Option<&Value>| {
            let id = &line.unwrap_or(&Value::Null)["pricing"]["price_details"]["product"];
            let name = find(products, id).map_or("unknown", |it| text(&it["name"]));
            format!("{month}|{code}|{}|{name}", label(&[id], "none"))
        };
        let share = |line: &Value, document: &Value| {
            let amounts = entries(&document["lines"]).iter().map(discounted);
            let all = amounts.sum::<f64>();
            let net = number(&document["total_excluding_tax"]);
            discounted(line) / minor_units * if all == 0.0 { 1.0 } else { net / all }
        };
        for line in lines {
            let net = share(line, invoice);
            add(&mut figures, labels(Some(line)), [net, 0.0, net]);
        }
        let is_credit = |it: &&Value| it["invoice"] == invoice["id"] && it["status"] != "void";
        for note in notes.iter().filter(is_credit) {
            for credit in entries(&note["lines"]) {
                let line = find(lines, &credit["invoice_line_item"]);
                let net = share(credit, note);
                add(&mut figures, labels(line), [0.0, net, -net]);
            }
        }
    }
    figures
}

fn rates(stripe: &StripeAccount) -> Figures {
    let mut figures = Figures::new();
    let [charges, refunds, disputes] =
        ["charges", "refunds", "disputes"].map(|it| stripe.objects(it).unwrap());
    let is_taken = |it: &&Value| it["status"] == "succeeded" && it["captured"] == true;
    for charge in charges.iter().filter(is_taken) {
        let has = |claims: &[Value], statuses: &[&str]| {
            let mut own = claims.iter().filter(|it| it["charge"] == charge["id"]);
            f64::from(own.any(|it| statuses.contains(&text(&it["status"]))))
        };
        let countries = [
            &charge["billing_details"]["address"]["country"],
            &charge["payment_method_details"]["card"]["country"],
        ];
        let refunded = has(&refunds, &["succeeded", "pending"]);
        let disputed = has(&disputes, &["needs_response", "won", "lost"]);
        let country = label(&countries, "unknown").into();
        add(&mut figures, country, [1.0, refunded, disputed]);
    }
    for row in figures.values_mut() {
        row.extend([100.0 * row[1] / row[0], 100.0 * row[2] / row[0]]);
    }
    figures
}

fn failures(stripe: &StripeAccount) -> Figures {
    let (mut figures, mut seen) = (Figures::new(), BTreeSet::new());
    let [charges, intents] = ["charges", "payment_intents"].map(|it| stripe.objects(it).unwrap());
    for charge in charges.iter().filter(|it| it["status"] == "failed") {
        let code = label(&[&charge["failure_code"]], "unknown");
        let labels = format!("{code}|{}", label(&[&charge["outcome"]["reason"]], code));
        let intent = &charge["payment_intent"];
        let is_new = seen.insert((labels.clone(), label(&[intent], text(&charge["id"]))));
        let succeeded = find(&intents, intent).is_some_and(|it| it["status"] == "succeeded");
        let counts = [true, is_new, is_new && succeeded];
        add(&mut figures, labels, counts.map(f64::from));
    }
    figures
}

fn recurring_revenue(sandbox: &Sandbox, coupons: &[Value]) -> Figures {
    let (mut figures, stripe) = (Figures::new(), sandbox.sim.stripe());
    let now = Timestamp::now().as_second();
    // As at Stripe, each discount applies to what the one before it has left.
    let discounted = |amount: f64, owner: &Value| {
        let ids = owner["discounts"].as_array().unwrap().iter();
        ids.fold(amount, |amount, id| {
            let discount = stripe.object("discounts", text(id)).unwrap();
            let coupon = find(coupons, &discount["source"]["coupon"]).unwrap();
            let [start, end] = ["start", "end"].map(|it| discount[it].as_i64().unwrap_or(i64::MAX));
            if coupon["duration"] == "once" || !(start..end).contains(&now) {
                return amount;
            }
            let off = amount * number(&coupon["percent_off"]) / 100.0;
            (amount - off - number(&coupon["amount_off"])).max(0.0)
        })
    };
    let subscriptions = stripe.objects("subscriptions").unwrap();
    let is_billed = |it: &&Value| ["active", "past_due"].contains(&text(&it["status"]));
    for subscription in subscriptions.iter().filter(is_billed) {
        let (mut invoice, mut invoices_a_year, mut unpriced) = (0.0, 0.0, 0.0);
        for item in entries(&subscription["items"]) {
            let (price, recurring) = (&item["price"], &item["price"]["recurring"]);
            if recurring["usage_type"] == "metered" {
                continue;
            }
            if price["currency"] != subscription["currency"] {
                unpriced += 1.0;
                continue;
            }
            let intervals = json!({ "year": 1, "month": 12, "week": 52, "day": 365 });
            let intervals = number(&intervals[text(&recurring["interval"])]);
            invoices_a_year = intervals / number(&recurring["interval_count"]);
            invoice += discounted(cost(sandbox, price, number(&item["quantity"])), item);
        }
        let (code, minor_units) = currency(subscription);
        let monthly = discounted(invoice, subscription) * invoices_a_year / 12.0 / minor_units;
        add(&mut figures, code, [1.0, monthly, unpriced]);
    }
    figures
}

/// What this quantity costs on one invoice, in minor units.
fn cost(sandbox: &Sandbox, price: &Value, quantity: f64) -> f64 {
    let unit = |terms: &Value| number(&terms["unit_amount_decimal"]);
    let flat = |terms: &Value| number(&terms["flat_amount_decimal"]);
    if price["billing_scheme"] == "per_unit" {
        let package = &price["transform_quantity"];
        return unit(price)
            * match package["round"].as_str() {
                Some("up") => (quantity / number(&package["divide_by"])).ceil(),
                Some(_) => (quantity / number(&package["divide_by"])).floor(),
                None => quantity,
            };
    }
    let tiers = tiers(sandbox, text(&price["id"]));
    let tier_of = |nth: f64| {
        let holds = |it: &Value| it["up_to"].as_f64().is_none_or(|last| nth <= last);
        tiers.iter().position(holds).unwrap()
    };
    let last = tier_of(quantity);
    if price["tiers_mode"] == "volume" {
        return flat(&tiers[last]) + unit(&tiers[last]) * quantity;
    }
    let units = (1..=quantity as u32).map(|nth| unit(&tiers[tier_of(nth.into())]));
    units.chain(tiers[..=last].iter().map(flat)).sum()
}

/// The simulator shows tiers only to a request that expands them.
fn tiers(sandbox: &Sandbox, price: &str) -> Vec<Value> {
    let mut stream = TcpStream::connect(sandbox.url.trim_start_matches("http://")).unwrap();
    let request = format!(
        "GET /v1/prices/{price}?expand[]=tiers HTTP/1.0\r\n\
         Authorization: Bearer {STRIPE_SECRET_KEY}\r\n\r\n"
    );
    stream.write_all(request.as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let price = json(reply.split_once("\r\n\r\n").unwrap().1);
    price["tiers"].as_array().unwrap().clone()
}
