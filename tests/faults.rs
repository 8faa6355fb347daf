//! Every fault against every command and provider: a run ends complete, or says why and loses nothing.

use std::thread;

use paysluice_sim::Fault;
use tokio::{
    io::{AsyncReadExt, copy},
    net::TcpStream,
};

use crate::support::{Call, Database, Outcome, Sandbox, assert_same, json, json_lines, sorted};

const MEMORY: u64 = 512 << 20;
/// Records of each provider: few are quick, and many fill a disk or a connection.
const FEW: usize = 10;
const MANY: usize = 200;
const EARLIER: &str = "an earlier export\n";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Provider {
    Stripe,
    PayPal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Command {
    Run,
    Export,
    Sync,
    RunIntoDatabase,
    ExportToDatabase,
}

const COMMANDS: [Command; 3] = [Command::Run, Command::Export, Command::Sync];

/// One command that reads three pages of one provider.
struct Cell {
    provider: Provider,
    command: Command,
    page_size: usize,
    db: Database,
    sandbox: Sandbox,
}

/// How long a run waits for an answer, and how often it asks again.
#[derive(Clone, Copy)]
struct Patience {
    milliseconds: u32,
    retries: u32,
}

const PATIENT: Patience = Patience {
    milliseconds: 60_000,
    retries: 5,
};

impl Cell {
    fn new(provider: Provider, command: Command, records: usize) -> Self {
        let sandbox = Sandbox::march(records, records);
        if command == Command::Export {
            sandbox.write("out/march.jsonl", EARLIER);
        }
        Self {
            provider,
            command,
            page_size: records * 2 / 5,
            db: Database::sqlite(&sandbox),
            sandbox,
        }
    }

    /// The number of a request that comes after the first page and before the last.
    fn midway(&self) -> u64 {
        match (self.provider, self.command) {
            (Provider::Stripe, Command::Sync | Command::ExportToDatabase) => 4,
            (Provider::PayPal, Command::Sync | Command::ExportToDatabase) => 9,
            (Provider::Stripe, _) => 2,
            (Provider::PayPal, _) => 3,
        }
    }

    fn call(&self, patience: Patience) -> Call {
        self.call_into(&self.db.address(), patience)
    }

    fn call_into(&self, db: &str, patience: Patience) -> Call {
        let (time, retries) = (patience.milliseconds, patience.retries);
        let (name, block, resources, options) = match self.provider {
            Provider::Stripe => (
                "stripe",
                "Stripe { secret_key = ${STRIPE_SECRET_KEY}",
                "--resources payment_intents",
                format!(
                    "connect_timeout_ms={time} socket_timeout_ms={time} retry={retries} \
                     retry_backoff_multiplier_ms=1 rate_limit_max_retries={retries} rate_limit_backoff_ms=1"
                ),
            ),
            Provider::PayPal => (
                "paypal",
                r#"PayPal { client_id = ${PAYPAL_CLIENT_ID}, client_secret = ${PAYPAL_CLIENT_SECRET}
                mock_mode = true, start_date = "2026-03-01T00:00:00Z", end_date = "2026-04-01T00:00:00Z""#,
                "",
                format!(
                    "request_timeout_ms={} max_retries={retries} retry_delay_ms=1",
                    2 * time
                ),
            ),
        };
        let options = format!("{options} page_size={}", self.page_size);
        let settings = options.replace(' ', &format!(" --set {name}."));
        let reading = |command: &str| {
            self.sandbox
                .reading(command)
                .args(&format!("--set {name}.{settings}"))
        };
        let run = |sink: &str| {
            let options = options.replace(' ', ", ");
            let source = format!("{block}, api_base_url = ${{SIM}}, {options} }}");
            let job = format!("source {{ {source} }}\nsink {{ {sink} }}");
            self.sandbox.write("job.conf", job);
            self.sandbox.paysluice("run job.conf")
        };
        let export = |out: &str| reading(&format!("export {name} --month 2026-03 --out {out}"));
        let call = match self.command {
            Command::Run => run("LocalFile { path = out, file_format_type = json }"),
            Command::RunIntoDatabase => run(&format!(
                r#"Jdbc {{ url = "jdbc:{db}", generate_sink_sql = true, table = loaded }}"#
            )),
            Command::Export => export("out/march.jsonl"),
            Command::ExportToDatabase => export(db),
            Command::Sync => reading(&format!(
                "sync {name} --since 2026-03-01 {resources} --out {db}"
            )),
        };
        call.memory_ends_at(MEMORY)
    }

    /// The records at the destination, with keys and rows in a fixed order.
    fn found(&self) -> Vec<String> {
        let records = match (self.command, self.provider) {
            (Command::Run | Command::Export, _) => {
                let files = self.sandbox.tree("out").into_iter();
                let rows = files.flat_map(|file| json_lines(&self.sandbox.read(&file)));
                let content = |row: serde_json::Value| match row["content"].as_str() {
                    Some(text) => text.to_owned(),
                    None => row["content"].to_string(),
                };
                rows.map(content).collect()
            }
            (Command::RunIntoDatabase, _) => self.stored("loaded"),
            (_, Provider::Stripe) => self.stored("stripe_payment_intents"),
            (_, Provider::PayPal) => self.stored("paypal_transactions"),
        };
        comparable(records)
    }

    fn stored(&self, table: &str) -> Vec<String> {
        if self.db.tables().iter().any(|name| name == table) {
            self.db.query(&format!("SELECT content FROM {table}"))
        } else {
            Vec::new()
        }
    }

    fn expected(&self) -> Vec<String> {
        comparable(match self.provider {
            Provider::Stripe => self.sandbox.stripe_objects(),
            Provider::PayPal => self.sandbox.paypal_rows(),
        })
    }

    #[track_caller]
    fn assert_complete(&self, outcome: Outcome) {
        outcome.exited(0);
        assert_same(&self.found(), &self.expected());
    }

    /// Files are as they were. A database holds only true rows, and the next sync completes it.
    #[track_caller]
    fn assert_nothing_lost(&self) {
        match self.command {
            Command::Run => assert_eq!(self.sandbox.tree("out"), [""; 0]),
            Command::Export => {
                assert_eq!(self.sandbox.tree("out"), ["out/march.jsonl"]);
                assert_eq!(self.sandbox.read("out/march.jsonl"), EARLIER);
            }
            Command::RunIntoDatabase => {
                assert_eq!(self.db.tables(), [""; 0]);
                self.assert_complete(self.call(PATIENT).run());
            }
            Command::Sync | Command::ExportToDatabase => {
                let mut expected = self.expected().into_iter();
                let is_true = |row: &String| expected.any(|it| it == *row);
                assert!(
                    self.found().iter().all(is_true),
                    "a row is wrong or doubled"
                );
                self.sandbox.sim.recover();
                self.assert_complete(self.call(PATIENT).run());
            }
        }
    }

    /// The fault hits so many requests in a row, and the run gets over it.
    #[track_caller]
    fn survives(&self, fault: Fault, times: u64, patience: Patience) {
        let last = self.midway() + times - 1;
        (self.midway()..=last).for_each(|number| self.sandbox.sim.fail(number, fault));
        self.assert_complete(self.call(patience).run());
        assert!(self.sandbox.requests() > last, "the fault never came");
    }

    /// The fault lasts, and the run ends with this exit code and this word.
    #[track_caller]
    fn gives_up(&self, fault: Fault, patience: Patience, code: i32, word: &str) {
        self.sandbox.sim.fail_from(self.midway(), fault);
        self.call(patience).run().exited(code).said(word);
        self.assert_nothing_lost();
    }
}

/// Commands blank `client_secret`, also where `next_action` repeats it.
fn comparable(records: Vec<String>) -> Vec<String> {
    sorted(records.into_iter().map(|text| {
        let mut record = json(text);
        let fields = record.as_object_mut().unwrap();
        fields.retain(|name, _| name != "client_secret" && name != "next_action");
        record.sort_all_objects();
        record.to_string()
    }))
}

/// Checks the cells side by side, each in a thread that bears its name.
fn in_cells(commands: &[Command], records: usize, check: impl Fn(Cell) + Sync) {
    thread::scope(|scope| {
        for provider in [Provider::Stripe, Provider::PayPal] {
            for &command in commands {
                let test = thread::current().name().unwrap_or_default().to_owned();
                let thread =
                    thread::Builder::new().name(format!("{test}: {provider:?} {command:?}"));
                let check = &check;
                let work = move || check(Cell::new(provider, command, records));
                thread.spawn_scoped(scope, work).unwrap();
            }
        }
    });
}

fn in_every_cell(check: impl Fn(Cell) + Sync) {
    in_cells(&COMMANDS, FEW, check);
}

/// Once, it is retried. If it lasts, the run is to be tried later.
fn assert_passing(fault: Fault, milliseconds: u32, word: &str) {
    let patience = |retries| Patience {
        milliseconds,
        retries,
    };
    in_every_cell(|cell| cell.survives(fault, 1, patience(5)));
    in_every_cell(|cell| cell.gives_up(fault, patience(0), 75, word));
}

fn assert_fatal(fault: Fault, word: &str) {
    in_every_cell(|cell| cell.gives_up(fault, PATIENT, 1, word));
}

const fn status(code: u16, retry_after: Option<u64>, html: bool) -> Fault {
    Fault::Status {
        code,
        retry_after,
        should_retry: None,
        html,
    }
}

#[test]
fn a_reset_is_retried_and_is_75_if_it_lasts() {
    assert_passing(Fault::Reset, PATIENT.milliseconds, "broke off");
}

#[test]
fn a_cut_body_is_retried_and_is_75_if_it_lasts() {
    assert_passing(Fault::CutBody, PATIENT.milliseconds, "broke off");
}

#[test]
fn a_stall_is_retried_and_is_75_if_it_lasts() {
    assert_passing(Fault::Stall, 300, "later");
}

#[test]
fn a_drip_is_retried_and_is_75_if_it_lasts() {
    assert_passing(Fault::Drip, 300, "later");
}

#[test]
fn a_gateways_html_error_is_retried_and_is_75_if_it_lasts() {
    assert_passing(status(502, None, true), PATIENT.milliseconds, "502");
}

#[test]
fn a_proxys_login_page_is_1() {
    assert_fatal(Fault::LoginPage, "JSON");
}

#[test]
fn an_encoding_that_was_not_offered_is_1() {
    assert_fatal(Fault::WrongEncoding, "encoding");
}

#[test]
fn a_body_that_is_not_utf_8_is_1() {
    assert_fatal(Fault::Latin1, "cannot be trusted");
}

#[test]
fn an_endless_body_is_1_within_the_cap_on_memory() {
    assert_fatal(Fault::Endless, "max_response_bytes");
}

#[test]
fn a_deeply_nested_body_is_1() {
    assert_fatal(Fault::Nested, "cannot be trusted");
}

#[test]
fn a_storm_of_429_is_waited_out_and_is_75_if_the_wait_is_too_long() {
    in_every_cell(|cell| cell.survives(Fault::status(429), 4, PATIENT));
    in_every_cell(|cell| cell.gives_up(status(429, Some(3_600), false), PATIENT, 75, "429"));
}

#[test]
fn an_expired_token_is_replaced_once_and_credentials_that_stay_refused_are_1() {
    in_every_cell(|cell| {
        if cell.provider == Provider::PayPal {
            cell.survives(Fault::TokenExpiry, 1, PATIENT);
            assert_eq!(cell.sandbox.sim.stats().token_requests, 2);
        }
    });
    assert_fatal(Fault::status(401), "401");
}

#[test]
fn a_full_disk_is_1() {
    in_cells(&COMMANDS, MANY, |cell| {
        // Room for a database's empty tables, but not for all the rows.
        let room = if cell.command == Command::Sync {
            200
        } else {
            50
        };
        cell.call(PATIENT).disk_full_at(room << 10).fails(1, &[]);
        cell.assert_nothing_lost();
    });
}

#[test]
fn a_database_that_goes_away_at_the_start_or_midway_is_75() {
    let commands = [
        Command::RunIntoDatabase,
        Command::ExportToDatabase,
        Command::Sync,
    ];
    for bytes in [0, 3_000, 100_000] {
        in_cells(&commands, MANY, |mut cell| {
            cell.db = Database::postgres(&cell.sandbox);
            let url = cell.db.address();
            let server = url
                .split(['@', '/'])
                .find(|it| it.starts_with("127.0.0.1:"));
            let server = server.unwrap().to_owned();
            let port = relay_that_breaks_after(&cell.sandbox, server.clone(), bytes);
            let relayed = url.replace(&server, &format!("127.0.0.1:{port}"));
            cell.call_into(&relayed, PATIENT).fails(75, &["the server"]);
            cell.assert_nothing_lost();
        });
    }
}

/// Hangs up on both sides once a client has sent so many bytes.
fn relay_that_breaks_after(sandbox: &Sandbox, server: String, bytes: u64) -> u16 {
    sandbox.serve(move |mut client| {
        let server = server.clone();
        async move {
            let mut server = TcpStream::connect(server).await?;
            client.set_nodelay(true).and(server.set_nodelay(true))?;
            let ((asked, mut reply), (mut answered, mut ask)) = (client.split(), server.split());
            let mut asked = asked.take(bytes);
            tokio::select! {
                sent = copy(&mut asked, &mut ask) => sent.map(drop),
                received = copy(&mut answered, &mut reply) => received.map(drop),
            }
        }
    })
}
