use paysluice_paypal::{Client, Error, Reason};

use crate::Finding;

/// Whether the credentials work, how far the report reaches, and whether balances can be read.
pub async fn paypal(client: &Client) -> Vec<Finding> {
    let mode = if client.is_live() { "live" } else { "test" };
    let accepted = format!("The credentials work, for {mode} data");
    let report = match client.report().await {
        Ok(report) => report,
        // Only a request that had a token can fail in these ways.
        Err(error) if matches!(error.reason(), Reason::NotReady | Reason::MissingPermission) => {
            return vec![
                Finding::Works(accepted + "."),
                Finding::Failed(error.into()),
            ];
        }
        Err(error) => return vec![refusal(client, error)],
    };
    let minutes = report.now.duration_since(report.horizon).as_mins().max(0);
    let balances = match client.balances(report.readable_until).await {
        Ok(_) => Finding::Works("They may read balances.".into()),
        Err(error) => Finding::from_error("balances: ", error, ""),
    };
    vec![
        Finding::Works(format!(
            "{accepted} of the account {}.",
            report.account_number.escape_debug()
        )),
        Finding::Works(format!(
            "They may read transactions. The report reaches {}, {} h {} min behind PayPal's clock.",
            report.horizon,
            minutes / 60,
            minutes % 60
        )),
        balances,
    ]
}

fn refusal(client: &Client, error: Error) -> Finding {
    let step = match (error.status(), client.is_live()) {
        (Some(401), true) => {
            " Copy both from the Live tab of Apps & Credentials in PayPal's developer dashboard; with those of the Sandbox tab, add --sandbox."
        }
        (Some(401), false) => {
            " Copy both from the Sandbox tab of Apps & Credentials in PayPal's developer dashboard; with those of the Live tab, leave out --sandbox."
        }
        _ => "",
    };
    Finding::from_error("", error, step)
}
