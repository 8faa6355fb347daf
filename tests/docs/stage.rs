//! Runs a documented command with the real binary, on loopback and in a scratch folder.
//!
//! No shell is involved, and no program but paysluice is started. A command cannot reach another host:
//! each address in it is replaced by a test server's or fails the test, it cannot set a variable that
//! names one, and the sandbox sends all HTTPS, which the default hosts need, to the simulator as its proxy.

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    path::Path,
};

use jiff::{SignedDuration, Timestamp};
use paysluice_sim::{PAYPAL_CLIENT_ID, PAYPAL_CLIENT_SECRET, STRIPE_SECRET_KEY, Scenario, Shop};
use rustix::process::Signal;

use super::{pages::ROOT, script::Line};
use crate::support::{Bucket, Call, Database, Sandbox, json};

const CREDENTIALS: [(&str, &str); 4] = [
    ("PAYSLUICE_HASH_KEY", "pepper-and-nutmeg"),
    ("STRIPE_SECRET_KEY", STRIPE_SECRET_KEY),
    ("PAYPAL_CLIENT_ID", PAYPAL_CLIENT_ID),
    ("PAYPAL_CLIENT_SECRET", PAYPAL_CLIENT_SECRET),
];
/// Where the docs have the simulator.
const DOCUMENTED_SIMULATOR: &str = "http://127.0.0.1:9000";
const SHOP_DAYS: u16 = 160;
const TERMINATED: i32 = 143;

/// A small shop that has traded through the months that the docs name.
pub(super) fn shop() -> Scenario {
    Scenario {
        shop: Some(Shop {
            sales: 50,
            days: SHOP_DAYS,
        }),
        ..Scenario::default()
    }
}

/// Runs a line's commands, which `&&` may join, and demands that each works.
pub(super) fn run(line: &Line, takes_set: impl Fn(&[String]) -> bool) {
    let stage = Stage::new(line);
    for (index, command) in line.words.split(|word| word == "&&").enumerate() {
        let (program, words) = command.split_first().unwrap();
        assert!(
            Path::new(program).ends_with("paysluice"),
            "cannot run {program}"
        );
        let mut words: Vec<_> = words.iter().map(|word| stage.translate(word)).collect();
        if index == 0 {
            stage.sync_what_is_read(&words);
        }
        stage.point_at_the_simulator(&mut words, &takes_set);
        if words[0] == "sim" {
            stage.serve_and_stop(words);
        } else if value_of("--every", &words).is_some() {
            stage.sync_once_and_stop(words);
        } else {
            stage.call(&words).succeeds();
        }
    }
}

struct Stage<'a> {
    sandbox: Sandbox,
    shop_opened: Timestamp,
    variables: &'a BTreeMap<String, String>,
    bucket: OnceCell<Bucket>,
    postgres: OnceCell<Database>,
}

impl<'a> Stage<'a> {
    fn new(line: &'a Line) -> Self {
        let mut scenario = shop();
        // An age counts from the real clock. Dates get a fixed one, so that PayPal never forgets them.
        let is_age = |time: &str| !time.contains('-');
        if value_of("--since", &line.words).is_some_and(is_age) {
            scenario.now = Timestamp::now();
        }
        // The month before the real one must be over for long enough to be closed.
        if value_of("--month", &line.words) == Some("last") {
            scenario.now = Timestamp::now() + SignedDuration::from_hours(48);
        }
        let shop_opened = scenario.now - SignedDuration::from_hours(24) * SHOP_DAYS.into();
        let sandbox = Sandbox::new(scenario);
        for example in fs::read_dir(Path::new(ROOT).join("examples")).unwrap() {
            let example = example.unwrap();
            if example.path().is_dir() {
                continue;
            }
            let name = format!("examples/{}", example.file_name().display());
            sandbox.write(&name, fs::read(example.path()).unwrap());
        }
        sandbox.write("nightly.conf", sandbox.read("examples/stripe-columns.conf"));
        Self {
            sandbox,
            shop_opened,
            variables: &line.variables,
            bucket: OnceCell::new(),
            postgres: OnceCell::new(),
        }
    }

    /// The word, with a server, a folder or a payout that it names replaced by the test's own.
    fn translate(&self, word: &str) -> String {
        assert!(!word.contains(['$', '`', '{']), "cannot expand {word}");
        if word.starts_with("postgres://") || word.starts_with("postgresql://") {
            let database = self
                .postgres
                .get_or_init(|| Database::postgres(&self.sandbox));
            database.address()
        } else if let Some(location) = word.strip_prefix("s3://") {
            let bucket = self.bucket.get_or_init(|| Bucket::new(&self.sandbox));
            let (_, key) = location.split_once('/').unwrap();
            format!("s3://{}/{key}", bucket.name)
        } else if let Some(option) = word.strip_suffix(DOCUMENTED_SIMULATOR) {
            format!("{option}{}", self.sandbox.url)
        } else if word.starts_with("po_") {
            let payouts = self.sandbox.sim.stripe().payouts_by_transaction();
            payouts.into_values().next().unwrap()
        } else if word.starts_with(['/', '~']) {
            let path = self.sandbox.path(word.trim_start_matches(['/', '~']));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            path.display().to_string()
        } else {
            assert!(!word.contains("://"), "no test server stands in for {word}");
            word.to_owned()
        }
    }

    /// Fills the database of a command that expects a synced one.
    fn sync_what_is_read(&self, words: &[String]) {
        let command = words.join(" ");
        let readers = [
            "status ",
            "verify ",
            "report ",
            "export ledger ",
            "close ",
            "erase ",
            "publish ",
        ];
        if !readers.iter().any(|reader| command.starts_with(reader)) {
            return;
        }
        let is_database = |word: &&String| word.ends_with(".db") || word.starts_with("postgres");
        let database = words.iter().find(is_database).unwrap();
        let since = self.shop_opened;
        let sync = format!("sync --resources charges,balance_transactions --since {since}");
        let mut sync = self.sandbox.reading(&sync).arg("--out").arg(database);
        for flag in ["--schema", "--prefix"] {
            if let Some(value) = value_of(flag, words) {
                sync = sync.arg(flag).arg(value);
            }
        }
        sync.succeeds();
    }

    fn point_at_the_simulator(
        &self,
        words: &mut Vec<String>,
        takes_set: impl Fn(&[String]) -> bool,
    ) {
        let url = &self.sandbox.url;
        let more = if takes_set(words) {
            format!(
                "--set stripe.api_base_url={url} --set stripe.max_requests_per_second=10000 \
                 --set paypal.api_base_url={url} --set paypal.mock_mode=true"
            )
        } else if words.iter().any(|word| word.ends_with(".conf")) {
            format!("-i stripe_url={url} -i paypal_url={url} -i paypal_mock=true")
        } else {
            return;
        };
        words.extend(more.split(' ').map(Into::into));
    }

    fn call(&self, words: &[String]) -> Call {
        let mut call = self.sandbox.paysluice("");
        let mut words = words.iter();
        while let Some(word) = words.next() {
            call = if word == ">" {
                let path = self.sandbox.path(words.next().unwrap());
                call.stdout(File::create(path).unwrap())
            } else {
                call.arg(word)
            };
        }
        for name in self.variables.keys() {
            call = self.set_credential(call, name);
        }
        match self.bucket.get() {
            Some(bucket) => bucket.open_to(call),
            // Not even a job with an S3 sink goes looking for Amazon.
            None => call
                .env("AWS_ENDPOINT_URL", &self.sandbox.url)
                .env("AWS_ACCESS_KEY_ID", "test-id")
                .env("AWS_SECRET_ACCESS_KEY", "test-key"),
        }
    }

    /// Gives the simulator's credential in the way that the docs give the user's.
    fn set_credential(&self, call: Call, name: &str) -> Call {
        let plain_name = name.trim_end_matches("_FILE");
        let Some((_, value)) = CREDENTIALS.iter().find(|(known, _)| *known == plain_name) else {
            panic!("cannot set {name}, which is no provider's credential");
        };
        if name == plain_name {
            return call.env(name, value);
        }
        self.sandbox.write(name, format!("{value}\n"));
        call.without_env(plain_name)
            .env(name, self.sandbox.path(name))
    }

    fn serve_and_stop(&self, mut words: Vec<String>) {
        if let Some(flag) = words.iter().position(|word| word == "--port") {
            words[flag + 1] = "0".into();
        }
        words.extend([">".into(), "url".into()]);
        let mut running = self.call(&words).spawn();
        running.reaches("it prints its URL", || {
            self.sandbox.read("url").ends_with('\n')
        });

        let url = self.sandbox.read("url");
        let port = url.trim().strip_prefix("http://127.0.0.1:").unwrap();
        let mut stream = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
        stream
            .write_all(b"GET /_sim/stats HTTP/1.0\r\n\r\n")
            .unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.contains("stripe_requests"), "{reply}");

        running.signal(Signal::TERM);
        running.wait().exited(TERMINATED);
    }

    fn sync_once_and_stop(&self, mut words: Vec<String>) {
        const SUMMARY: &str = "round.json";
        words.extend(["--summary".into(), SUMMARY.into()]);
        let mut running = self.call(&words).spawn();
        running.reaches("a round ends", || self.sandbox.path(SUMMARY).exists());

        let round = json(self.sandbox.read(SUMMARY));
        assert_eq!(round["exit_code"], 0, "{round}");
        assert!(!round["tables"].as_array().unwrap().is_empty());

        running.signal(Signal::TERM);
        running.wait().exited(0);
    }
}

fn value_of<'a>(flag: &str, words: &'a [String]) -> Option<&'a str> {
    let pair = words.windows(2).find(|pair| pair[0] == flag)?;
    Some(&pair[1])
}
