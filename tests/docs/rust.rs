//! The manual's Rust, which is repeated here so that it compiles. What needs no account also runs.

use super::pages::code;

#[test]
fn every_block_of_rust_in_the_manual_is_in_this_file() {
    let without_spaces = |text: &str| text.split_whitespace().collect::<String>();
    let this_file = without_spaces(include_str!("rust.rs"));
    for block in code("rust") {
        assert!(
            this_file.contains(&without_spaces(&block)),
            "add this to the file:\n{block}"
        );
    }
}

#[expect(dead_code, reason = "it would read a real account")]
#[rustfmt::skip]
async fn readme() -> Result<(), Box<dyn std::error::Error>> {
    use paysluice_stripe::{Client, Config, Query, Resource, TryStreamExt};

    let client = Client::new(Config::new(std::env::var("STRIPE_SECRET_KEY")?)?);
    let mut payments = client.list(Query::new(Resource::PAYMENT_INTENTS));
    while let Some(payment) = payments.try_next().await? {
        println!("{} {:?}", payment.id, payment.money());
    }
    Ok(())
}

#[expect(dead_code, reason = "`main` would read a real account")]
#[rustfmt::skip]
mod stripe {
    use paysluice_stripe::{Client, Config, Query, Resource, Timestamp, TryStreamExt};

    #[tokio::main]
    async fn main() -> Result<(), Box<dyn std::error::Error>> {
        let config = Config::new(std::env::var("STRIPE_SECRET_KEY")?)?;
        print_charges(&Client::new(config)).await
    }

    async fn print_charges(client: &Client) -> Result<(), Box<dyn std::error::Error>> {
        let start: Timestamp = "2026-01-01T00:00:00Z".parse()?;
        let query = Query::new(Resource::CHARGES).within(start..)?;
        let mut charges = client.list(query);
        while let Some(charge) = charges.try_next().await? {
            println!("{} {:?}", charge.id, charge.money());
        }
        Ok(())
    }

    #[tokio::test]
    async fn the_example_reads_the_simulator() {
        let sim = paysluice_sim::Simulator::new(crate::docs::stage::shop());
        let server = sim.listen(0).await.unwrap();
        let config = Config::new(paysluice_sim::STRIPE_SECRET_KEY).unwrap().api_base_url(&server.url()).unwrap();
        print_charges(&Client::new(config)).await.unwrap();
        assert!(sim.stats().requests() > 0);
    }
}

#[expect(dead_code, reason = "`main` would read a real account")]
#[rustfmt::skip]
mod paypal {
    use paysluice_paypal::{Client, Config, Query, TryStreamExt};

    #[tokio::main]
    async fn main() -> Result<(), Box<dyn std::error::Error>> {
        let id = std::env::var("PAYPAL_CLIENT_ID")?;
        let secret = std::env::var("PAYPAL_CLIENT_SECRET")?;
        print_transactions(&Client::new(Config::new(id, secret)?)).await
    }

    async fn print_transactions(client: &Client) -> Result<(), Box<dyn std::error::Error>> {
        let query = Query::split("2026-01-01T00:00:00Z".parse()?, None)?;
        let mut transactions = client.transactions(query);
        while let Some(transaction) = transactions.try_next().await? {
            println!("{:?} {:?}", transaction.id, transaction.amount);
        }
        Ok(())
    }

    #[tokio::test]
    async fn the_example_reads_the_simulator() {
        let sim = paysluice_sim::Simulator::new(crate::docs::stage::shop());
        let server = sim.listen(0).await.unwrap();
        let config = Config::new("mock-client", "mock-secret").unwrap().api_base_url(&server.url()).unwrap();
        print_transactions(&Client::new(config)).await.unwrap();
        assert!(sim.stats().requests() > 0);
    }
}

#[rustfmt::skip]
mod fragments {
    use std::{collections::HashMap, error::Error, time::Duration};

    use paysluice_sim::{Fault, STRIPE_SECRET_KEY, Simulator};
    use paysluice_stripe::{Client, Config, Decimal, Object, Reason, Resource, RetryConfig};

    use crate::docs::stage::shop;

    #[test]
    fn a_record_gives_its_fields() -> Result<(), Box<dyn Error>> {
        let json = r#"{"id":"ch_1","currency":"eur","amount_refunded":250,"metadata":{"order":"17"}}"#;
        let charge = Object::parse(Resource::CHARGES, json)?;

        #[derive(serde::Deserialize)]
        struct Charge {
            metadata: HashMap<String, String>,
        }

        let refunded: Option<Decimal> = charge.get("amount_refunded")?;
        let Charge { metadata } = charge.deserialize()?;

        assert_eq!((refunded, &*metadata["order"]), (Some("2.5".parse()?), "17"));
        Ok(())
    }

    #[tokio::test]
    async fn a_configured_client_retries_and_then_tells_the_reason() -> Result<(), Box<dyn Error>> {
        let sim = Simulator::new(Default::default());
        (1..=4).for_each(|request| sim.fail(request, Fault::status(503)));
        sim.fail(5, Fault::status(401));
        let (server, key) = (sim.listen(0).await?, STRIPE_SECRET_KEY);

        let config = Config::new(key)?
            .read_timeout(Duration::from_secs(20))
            .retry(RetryConfig { max_retries: 8, ..Config::DEFAULT_RETRY })
            .max_requests_per_second(10.0)?;

        let error = Client::new(config.api_base_url(&server.url())?).balance().await.unwrap_err();

        let action = match error.reason() {
            Reason::BadCredentials => "replace the key",
            Reason::MissingPermission => "let the key read this list",
            Reason::BadRecord => "look at the record that the message names",
            _ if error.is_retryable() => "try again later",
            _ => "report it",
        };

        assert_eq!(action, "replace the key");
        Ok(())
    }

    #[tokio::test]
    async fn a_sync_fills_the_tables_of_both_providers() -> Result<(), Box<dyn Error>> {
        let server = Simulator::new(shop()).listen(0).await?;
        let stripe = Config::new(STRIPE_SECRET_KEY)?.api_base_url(&server.url())?;
        let stripe = Client::new(stripe.max_requests_per_second(1000.0)?);
        let paypal = paysluice_paypal::Config::new("mock-client", "mock-secret")?;
        let paypal = paysluice_paypal::Client::new(paypal.api_base_url(&server.url())?);
        let folder = tempfile::tempdir()?;
        let path = &folder.path().join("shop.db");

        use paysluice_mirror::{Database, SyncOptions, sync};

        let round = sync(Database::file(path), [stripe.into(), paypal.into()], SyncOptions::default()).await?;
        println!("rows synced: {:?}", round.written);

        assert!(round.written["stripe_charges"] > 0 && round.written["paypal_transactions"] > 0);
        let sql = "SELECT max(content ->> 'client_secret') FROM stripe_payment_intents";
        let secret: String = rusqlite::Connection::open(path)?.query_row(sql, [], |row| row.get(0))?;
        assert_eq!(secret, "");
        Ok(())
    }
}

#[tokio::test]
#[rustfmt::skip]
async fn the_simulators_example_runs() -> std::io::Result<()> {
    use paysluice_sim::{Fault, History, Scenario, Simulator};

    let mut scenario = Scenario::default(); // no records, latency or limits
    scenario.stripe.history = History::at([1_767_225_600; 250]);
    let sim = Simulator::new(scenario);
    sim.fail(2, Fault::status(503));
    let server = sim.listen(0).await?;
    // Read from server.url(), then compare with:
    let expected: Vec<String> = sim.stripe_objects(None, None).collect();

    assert!(server.url().starts_with("http://127.0.0.1:"));
    assert_eq!(expected.len(), 250);
    Ok(())
}
