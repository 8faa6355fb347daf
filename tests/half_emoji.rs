//! Text that is valid JSON and that no database column can hold: half a surrogate pair, and NUL.

use paysluice_sim::{Change, Movement};
use serde_json::json;
use tokio::{
    io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::support::{Database, Sandbox, second};

/// The simulator's objects cannot hold half a pair, so a relay swaps it for this text of its length.
const STAND_IN: &str = "<half>";
const HALF: &str = r"\ud83d";
/// As the providers send it. The second `u0000` is plain text after a backslash.
const SENT: &str = r#""\u0000 \\u0000 \ud83d""#;

/// Gives the relay's URL.
fn relay(sandbox: &Sandbox) -> String {
    let origin = sandbox.url.trim_start_matches("http://").to_owned();
    let port = sandbox.serve(move |near| swap_in_replies(near, origin.clone()));
    format!("http://127.0.0.1:{port}")
}

async fn swap_in_replies(mut near: TcpStream, origin: String) -> io::Result<()> {
    let mut far = TcpStream::connect(origin).await?;
    let ((mut requests, mut client), (replies, mut server)) = (near.split(), far.split());
    let swapping = async {
        let mut replies = BufReader::new(replies);
        loop {
            let mut reply = String::new();
            while !reply.ends_with("\r\n\r\n") {
                if replies.read_line(&mut reply).await? == 0 {
                    return Ok(());
                }
            }
            let length = reply
                .lines()
                .find_map(|it| it.strip_prefix("content-length: "));
            let mut body = (&mut replies).take(length.unwrap().parse().unwrap());
            body.read_to_string(&mut reply).await?;
            client
                .write_all(reply.replace(STAND_IN, HALF).as_bytes())
                .await?;
        }
    };
    tokio::try_join!(io::copy(&mut requests, &mut server), swapping).map(drop)
}

#[test]
fn half_an_emoji_and_nul_stop_nothing_and_are_no_difference() {
    let sandbox = Sandbox::march(0, 0);
    let time = second("2026-03-05T12:00:00Z");
    let text = format!("\0 \\u0000 {STAND_IN}");
    let change = Change::new().at(time).set("description", &*text);
    let stripe = sandbox.sim.stripe();
    let metadata = json!({ &text: text, "\0": 1, STAND_IN: 2 });
    stripe
        .create("charges", change.clone().set("metadata", metadata))
        .unwrap();
    stripe.create("balance_transactions", change).unwrap();
    let sale = Movement::new("T0006", "USD", 500).at(time);
    sandbox
        .sim
        .paypal()
        .add(sale.raw("transaction_subject", SENT));
    let url = relay(&sandbox);
    let run = |command: &str| {
        let relayed = format!("--set stripe.api_base_url={url}");
        sandbox.reading(command).args(&relayed).succeeds()
    };

    for (db, stored) in [
        (Database::sqlite(&sandbox), "\0 \\u0000 \u{fffd}"),
        (Database::postgres(&sandbox), "\u{fffd} \\u0000 \u{fffd}"),
    ] {
        let place = db.address();
        run(&format!(
            "sync --since 2026-03-01 --resources charges,balance_transactions --out {place}"
        ));
        run(&format!("verify {place}"));
        let described = db.query("SELECT provider, description FROM ledger");
        for provider in ["paypal", "stripe"] {
            assert!(
                described.contains(&format!("{provider}|{stored}")),
                "{described:?}"
            );
        }
        for format in ["csv", "xlsx", "parquet"] {
            let name = format!("ledger-{}.{format}", stored.len());
            let export = format!("export ledger {place} --month 2026-03 --out {name}");
            sandbox.paysluice(&export).succeeds();
        }
    }
    for (name, source) in [("a.csv", "paypal"), ("b.csv", "stripe charges")] {
        run(&format!("export {source} --month 2026-03 --out {name}"));
        assert!(sandbox.read(name).contains(SENT), "{name}");
    }
}
