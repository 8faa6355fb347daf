//! A scratch folder and a simulator for one test.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use paysluice_sim::{
    Fault, History, PAYPAL_CLIENT_ID, PAYPAL_CLIENT_SECRET, STRIPE_SECRET_KEY, Scenario, Server,
    Shape, Simulator,
};
use tempfile::TempDir;
use tokio::{
    net::{TcpListener, TcpStream},
    runtime::{Builder, Runtime},
};

use super::{Call, second, sorted};

pub(crate) struct Sandbox {
    pub(crate) sim: Simulator,
    /// The origin of both providers.
    pub(crate) url: String,
    /// Runs the simulator, and any other server of the test.
    pub(crate) runtime: Runtime,
    folder: TempDir,
    _server: Server,
}

impl Sandbox {
    pub(crate) fn new(scenario: Scenario) -> Self {
        let mut runtime = Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let (sim, server) = runtime.block_on(async {
            let sim = Simulator::new(scenario);
            let server = sim.listen(0).await.unwrap();
            (sim, server)
        });
        let folder = TempDir::with_prefix("paysluice-test-").unwrap();
        fs::create_dir(folder.path().join("tmp")).unwrap();
        Self {
            sim,
            url: server.url(),
            runtime,
            folder,
            _server: server,
        }
    }

    /// So many PaymentIntents and PayPal rows, all well inside March 2026.
    pub(crate) fn march(stripe: usize, paypal: usize) -> Self {
        let days = second("2026-03-02T00:00:00Z")..second("2026-03-20T00:00:00Z");
        let mut scenario = Scenario::default();
        scenario.stripe.history = History::spread(stripe, days.clone(), Shape::Even);
        scenario.paypal.history = History::spread(paypal, days, Shape::Even);
        Self::new(scenario)
    }

    /// The binary with these space-separated arguments, in the scratch folder, with no variable
    /// but the simulator's credentials, and `SIM` for its URL.
    pub(crate) fn paysluice(&self, arguments: &str) -> Call {
        Call::new(self.folder.path())
            .args(arguments)
            .env("HOME", self.folder.path())
            .env("TMPDIR", self.path("tmp"))
            .env("SIM", &self.url)
            .env("STRIPE_SECRET_KEY", STRIPE_SECRET_KEY)
            .env("PAYPAL_CLIENT_ID", PAYPAL_CLIENT_ID)
            .env("PAYPAL_CLIENT_SECRET", PAYPAL_CLIENT_SECRET)
            // Even a test that forgets a URL stays on loopback.
            .env("HTTPS_PROXY", &self.url)
            .env("AWS_EC2_METADATA_DISABLED", "true")
    }

    /// A command that takes `--set`, pointed at the simulator and not paced. A later `--set` wins.
    pub(crate) fn reading(&self, arguments: &str) -> Call {
        let url = &self.url;
        self.paysluice(arguments).args(&format!(
            "--set stripe.api_base_url={url} --set stripe.max_requests_per_second=10000 \
             --set paypal.api_base_url={url} --set paypal.mock_mode=true"
        ))
    }

    pub(crate) fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// Serves each connection to a new loopback port with `handle`, and returns that port.
    pub(crate) fn serve<F: Future<Output = io::Result<()>> + Send + 'static>(
        &self,
        handle: impl Fn(TcpStream) -> F + Send + 'static,
    ) -> u16 {
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0"));
        let listener = listener.unwrap();
        let port = listener.local_addr().unwrap().port();
        self.runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(handle(stream));
            }
        });
        port
    }

    /// Makes the `nth` request from now go wrong, and returns its number.
    pub(crate) fn fail_next(&self, nth: u64, fault: Fault) -> u64 {
        let number = self.requests() + nth;
        self.sim.fail(number, fault);
        number
    }

    pub(crate) fn requests(&self) -> u64 {
        self.sim.stats().requests()
    }

    /// Every PaymentIntent, newest first.
    pub(crate) fn stripe_objects(&self) -> Vec<String> {
        self.sim.stripe_objects(None, None).collect()
    }

    /// Every PayPal row, oldest first.
    pub(crate) fn paypal_rows(&self) -> Vec<String> {
        self.sim.paypal_rows(i64::MIN, i64::MAX).collect()
    }

    /// A name that no other test has.
    pub(crate) fn name(&self) -> String {
        let name = self.folder.path().file_name().unwrap();
        name.display().to_string().to_lowercase()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The files and empty folders below a folder, hidden ones too, as paths from the scratch folder.
    pub(crate) fn tree(&self, folder: &str) -> Vec<String> {
        let name = |path: PathBuf| {
            let name = path.strip_prefix(self.folder.path()).unwrap();
            name.display().to_string()
        };
        sorted(leaves(&self.path(folder)).into_iter().map(name))
    }
}

fn leaves(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let below = |path: PathBuf| match leaves(&path) {
        none if none.is_empty() => vec![path],
        some => some,
    };
    entries.map(|entry| entry.path()).flat_map(below).collect()
}
