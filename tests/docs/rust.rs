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
        let mut config = Config::new(paysluice_sim::STRIPE_SECRET_KEY).unwrap();
        config.api_base_url(&server.url()).unwrap();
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
        let mut config = Config::new("mock-client", "mock-secret").unwrap();
        config.mock_mode(true).unwrap().api_base_url(&server.url()).unwrap();
        print_transactions(&Client::new(config)).await.unwrap();
        assert!(sim.stats().requests() > 0);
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
