//! Each kind of destination behind one interface.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
};

use paysluice_sim::{History, Scenario};
use tokio::{
    io::{AsyncWriteExt, copy, copy_bidirectional, sink},
    net::TcpStream,
};

use super::mysql_client::MySql;
use crate::support::{
    Bucket, Call, Database, Sandbox, from_xtask, json, json_lines, second, sorted,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Redirected to a file.
    StandardOutput,
    File,
    /// With partitions and `DROP_DATA`, as is `S3Folder`.
    Folder,
    S3Object,
    S3Folder,
    Sqlite,
    Postgres,
    MySql,
}

/// Which of the simulator's PaymentIntents a run reads.
#[derive(Clone, Copy)]
pub(super) enum Rows {
    /// One page.
    Old,
    /// Five pages, about 1 MB.
    New,
}

impl Rows {
    fn range(self) -> (&'static str, &'static str) {
        match self {
            Self::Old => ("2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z"),
            Self::New => ("2026-02-01T00:00:00Z", "2026-03-01T00:00:00Z"),
        }
    }

    fn seconds(self) -> (i64, i64) {
        (second(self.range().0), second(self.range().1))
    }
}

pub(super) struct Target {
    pub(super) kind: Kind,
    pub(super) sandbox: Sandbox,
    bucket: Option<Bucket>,
    database: Option<Database>,
    mysql: Option<MySql>,
}

const JOB: &str = r#"
source {
  Stripe {
    secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${URL}
    created_gte = ${SINCE}, created_lt = ${UNTIL}
    concurrency = 1, max_requests_per_second = 10000, rate_limit_max_retries = 0
  }
}
transform {
  JsonPath {
    columns = [
      { src_field = content, path = "$.id", dest_field = id }
      { src_field = content, path = "$.currency", dest_field = currency }
    ]
  }
}
"#;
const FOLDER: &str = "path = out/payments, file_format_type = json, partition_by = [currency], \
                      data_save_mode = DROP_DATA";
const TABLE: &str = "generate_sink_sql = true, table = payments, data_save_mode = DROP_DATA";

/// What a server says when it has no room, after it has taken some rows.
const POSTGRES_RUNS_FULL: &str = "
    CREATE SEQUENCE room;
    CREATE FUNCTION run_full() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF nextval('room') > 150 THEN RAISE disk_full; END IF;
        RETURN NEW;
    END $$;
    CREATE TRIGGER run_full BEFORE INSERT ON payments FOR EACH ROW EXECUTE FUNCTION run_full()";
const MYSQL_RUNS_FULL: &str = "
    CREATE TRIGGER run_full BEFORE INSERT ON payments FOR EACH ROW BEGIN
        SET @taken = coalesce(@taken, 0) + 1;
        IF @taken > 150 THEN SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114; END IF;
    END";
/// What the names of MySQL's tables start with until their load commits.
const DRAFT: &str = "_paysluice_";
const S3_IS_FULL: &[u8] = b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\n\r\n\
                            <Error><Code>QuotaExceeded</Code></Error>";

impl Target {
    pub(super) fn new(kind: Kind) -> Self {
        let times = |rows: Rows, count| (0..count).map(move |n| rows.seconds().0 + 60 * n);
        let mut scenario = Scenario::default();
        scenario.stripe.history = History::at(times(Rows::Old, 20).chain(times(Rows::New, 500)));
        let sandbox = Sandbox::new(scenario);
        fs::create_dir(sandbox.path("out")).unwrap();
        let bucket = matches!(kind, Kind::S3Object | Kind::S3Folder).then(|| Bucket::new(&sandbox));
        let database = match kind {
            Kind::Sqlite => Some(Database::Sqlite(sandbox.path("out/books.db"))),
            Kind::Postgres => Some(Database::postgres(&sandbox)),
            _ => None,
        };
        let mysql = (kind == Kind::MySql).then(|| {
            let server = from_xtask("PAYSLUICE_TEST_MYSQL_URL");
            sandbox
                .runtime
                .block_on(MySql::create(&server, &sandbox.name()))
        });
        let jdbc = |wait| {
            let url = match &mysql {
                Some(mysql) => format!("jdbc:{}", mysql.url),
                None => database.as_ref().unwrap().jdbc_url(),
            };
            format!("Jdbc {{ url = \"{url}{wait}\", {TABLE} }}")
        };
        let sink = match kind {
            Kind::Folder => format!("LocalFile {{ {FOLDER} }}"),
            Kind::S3Folder => format!("S3File {{ bucket = ${{BUCKET}}, {FOLDER} }}"),
            Kind::Sqlite => jdbc("?busy_timeout=${LOCK_WAIT_MS:60000}"),
            Kind::Postgres => jdbc("&options=-c%20lock_timeout%3D${LOCK_WAIT_MS:60000}"),
            Kind::MySql => jdbc("?lockTimeout=${LOCK_WAIT_MS:60000}"),
            Kind::StandardOutput | Kind::File | Kind::S3Object => String::new(),
        };
        sandbox.write("job.conf", format!("{JOB} sink {{ {sink} }}"));
        Self {
            kind,
            sandbox,
            bucket,
            database,
            mysql,
        }
    }

    /// A run that replaces the destination's rows.
    pub(super) fn load(&self, rows: Rows) -> Call {
        self.load_from(&self.sandbox.url, rows)
    }

    pub(super) fn load_from(&self, url: &str, rows: Rows) -> Call {
        let export = |out: &str| {
            let (since, until) = rows.range();
            let command = format!("export stripe --since {since} --until {until} --out {out}");
            self.sandbox.reading(&command).args(&format!(
                "--set stripe.api_base_url={url} --set stripe.concurrency=1 \
                 --set stripe.rate_limit_max_retries=0"
            ))
        };
        let call = match (self.kind, &self.bucket) {
            (Kind::StandardOutput, _) => {
                export("-").stdout(File::create(self.sandbox.path("out/printed")).unwrap())
            }
            (Kind::File, _) => export("out/2026/payments.jsonl"),
            (Kind::S3Object, Some(bucket)) => export(&format!("s3://{}/a.jsonl", bucket.name)),
            _ => {
                let (since, until) = rows.seconds();
                let command = format!("run job.conf -i URL={url},SINCE={since},UNTIL={until}");
                self.sandbox.paysluice(&command)
            }
        };
        match &self.bucket {
            Some(bucket) => bucket.open_to(call),
            None => call,
        }
    }

    /// Runs that have too little room for the new rows, each with words of its message.
    pub(super) fn loads_without_room(&self) -> Vec<(Call, &'static str)> {
        let load = || self.load(Rows::New);
        let on_a_full_disk = |words| (load().disk_full_at(100_000), words);
        match (self.kind, &self.bucket, &self.database) {
            (Kind::Postgres, _, Some(database)) => {
                database.execute(POSTGRES_RUNS_FULL);
                vec![(load(), "disk is full")]
            }
            (Kind::MySql, ..) => {
                self.mysql_rows(MYSQL_RUNS_FULL);
                vec![(load(), "disk is full")]
            }
            (_, Some(bucket), _) => vec![
                on_a_full_disk("free some space"),
                (
                    load().env("AWS_ENDPOINT_URL", self.refusing_parts(bucket)),
                    "QuotaExceeded",
                ),
            ],
            _ => vec![on_a_full_disk("free some space")],
        }
    }

    /// An endpoint that passes on all requests but those that carry data.
    fn refusing_parts(&self, bucket: &Bucket) -> String {
        let server = bucket.endpoint.replace("http://", "");
        let port = self.sandbox.serve(move |mut client| {
            let server = server.clone();
            async move {
                // The server closes each connection after one request.
                let mut method = [0; 3];
                client.peek(&mut method).await?;
                if method == *b"PUT" {
                    client.write_all(S3_IS_FULL).await?;
                    client.shutdown().await?;
                    return copy(&mut client, &mut sink()).await.map(drop);
                }
                let mut server = TcpStream::connect(server).await?;
                copy_bidirectional(&mut client, &mut server).await.map(drop)
            }
        });
        format!("http://127.0.0.1:{port}")
    }

    /// The ids that a complete run delivers, in its order.
    pub(super) fn ids(&self, rows: Rows) -> Vec<String> {
        let (since, until) = rows.seconds();
        let objects = self.sandbox.sim.stripe_objects(Some(since), Some(until));
        objects.map(|object| id(&json(object))).collect()
    }

    /// The ids that a reader finds, or `None` if there is no file, object or table.
    pub(super) fn visible(&self) -> Option<Vec<String>> {
        if self.kind == Kind::MySql {
            let has_table = self
                .mysql_tables()
                .iter()
                .any(|name| !name.starts_with(DRAFT));
            return has_table.then(|| self.mysql_rows("SELECT id FROM payments"));
        }
        if let Some(database) = &self.database {
            let has_table = !database.tables().is_empty();
            return has_table.then(|| database.query("SELECT id FROM payments"));
        }
        let files: Vec<_> = match &self.bucket {
            Some(bucket) => bucket.keys().iter().map(|key| bucket.get(key)).collect(),
            None => self
                .published()
                .iter()
                .map(|name| fs::read(self.sandbox.path(name)).unwrap())
                .collect(),
        };
        let rows = files
            .iter()
            .flat_map(|file| json_lines(str::from_utf8(file).unwrap()));
        (!files.is_empty()).then(|| rows.map(|row| id(&row)).collect())
    }

    #[track_caller]
    pub(super) fn assert_holds(&self, rows: Rows) {
        assert_eq!(self.visible().map(sorted), Some(sorted(self.ids(rows))));
    }

    /// Everything local that the runs made under a name that readers see.
    pub(super) fn published(&self) -> Vec<String> {
        let mut names = self.local_names();
        names.retain(|name| !name.contains("/."));
        names
    }

    /// Hidden local names, unfinished uploads and drafts of tables.
    pub(super) fn work_in_progress(&self) -> Vec<String> {
        let mut names = self.local_names();
        names.retain(|name| name.contains("/."));
        names.extend(self.bucket.iter().flat_map(Bucket::unfinished_uploads));
        names.extend(
            self.mysql_tables()
                .into_iter()
                .filter(|name| name.starts_with(DRAFT)),
        );
        names
    }

    fn mysql_rows(&self, sql: &str) -> Vec<String> {
        let mysql = self.mysql.as_ref().unwrap();
        self.sandbox.runtime.block_on(mysql.rows(sql))
    }

    fn mysql_tables(&self) -> Vec<String> {
        let tables = |mysql: &MySql| self.sandbox.runtime.block_on(mysql.tables());
        self.mysql.iter().flat_map(tables).collect()
    }

    fn local_names(&self) -> Vec<String> {
        [self.sandbox.tree("out"), self.sandbox.tree("tmp")].concat()
    }

    pub(super) fn mode(&self, name: &str) -> u32 {
        let metadata = fs::metadata(self.sandbox.path(name)).unwrap();
        metadata.permissions().mode() & 0o777
    }
}

fn id(row: &serde_json::Value) -> String {
    row["id"].as_str().unwrap().to_owned()
}
