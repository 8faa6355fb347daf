//! `paysluice demo`.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use paysluice_flow::Error;
use paysluice_job::{Export, Job, Provider, Variables};
use paysluice_sim::{self as sim, History, Scenario, Shape, Simulator};

use crate::{Context, drive::drive, invalid};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to write to.
    #[arg(short, long, value_name = "DIR", default_value = "paysluice-demo")]
    out: PathBuf,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let now = Timestamp::now();
    let since =
        Timestamp::from_second((now - SignedDuration::from_hours(90 * 24)).as_second()).ok();
    let seconds = since.unwrap_or(now).as_second()..now.as_second();
    let mut scenario = Scenario {
        now,
        ..Scenario::default()
    };
    scenario.stripe.history = History::spread(2000, seconds.clone(), Shape::Seasonal);
    scenario.paypal.history = History::spread(1000, seconds, Shape::Seasonal);
    let server = Simulator::new(scenario)
        .listen(0)
        .await
        .map_err(Error::failed)?;

    // Not the process's variables: real credentials never go to the simulator.
    let variables = Variables::from_map([
        ("STRIPE_SECRET_KEY", sim::STRIPE_SECRET_KEY),
        ("PAYPAL_CLIENT_ID", sim::PAYPAL_CLIENT_ID),
        ("PAYPAL_CLIENT_SECRET", sim::PAYPAL_CLIENT_SECRET),
    ]);
    let settings = vec![
        format!("stripe.api_base_url={}", server.url()),
        format!("paypal.api_base_url={}", server.url()),
        "paypal.mock_mode=true".into(),
    ];
    let stripe = Provider::Stripe {
        resource: "payment_intents".into(),
    };
    for (provider, file) in [(Provider::PayPal, "paypal.jsonl"), (stripe, "stripe.jsonl")] {
        let out = args.out.join(file).to_string_lossy().into_owned();
        let settings = settings.clone();
        let export = Export {
            provider,
            since,
            until: None,
            settings,
            out,
            timezone: TimeZone::UTC,
        };
        drive(
            Job::export(export, &variables)
                .map_err(invalid)?
                .into_pipeline(),
            context,
        )
        .await?;
    }
    Ok(())
}
