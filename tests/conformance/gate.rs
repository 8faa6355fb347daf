//! Holds a run in the middle of its read.

use std::fs;

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy, split},
    sync::watch,
};

use super::target::{Kind, Rows, Target};
use crate::support::Running;

const PAGES_LET_THROUGH: u64 = 3;
const ROWS_LET_THROUGH: usize = 300;

/// Stands between a run and the simulator. Unlike a stalled request, it can be opened again.
pub(super) struct Gate {
    is_open: watch::Sender<bool>,
}

impl Gate {
    /// Starts a load of the new rows, and returns once it waits for its fourth page.
    pub(super) fn hold_a_load(target: &Target) -> (Running, Self) {
        let (sandbox, (is_open, watched)) = (&target.sandbox, watch::channel(false));
        let (sim, last) = (sandbox.sim.clone(), sandbox.requests() + PAGES_LET_THROUGH);
        let port = sandbox.serve(move |mut client| {
            let (sim, mut watched) = (sim.clone(), watched.clone());
            async move {
                let (mut requests, mut to_client) = client.split();
                let (replies, mut to_sim) = split(sim.connect());
                let mut replies = BufReader::new(replies);
                let reply = async {
                    while !replies.fill_buf().await?.is_empty() {
                        if sim.stats().requests() > last {
                            let _ = watched.wait_for(|&is_open| is_open).await;
                        }
                        let sent = to_client.write(replies.buffer()).await?;
                        replies.consume(sent);
                    }
                    Ok(())
                };
                tokio::try_join!(copy(&mut requests, &mut to_sim), reply).map(drop)
            }
        });

        let url = format!("http://127.0.0.1:{port}");
        let mut run = target.load_from(&url, Rows::New).spawn();
        run.reaches("the gate", || sandbox.requests() > last);
        if target.kind == Kind::StandardOutput {
            run.reaches("the first rows are printed", || {
                let bytes = fs::read(sandbox.path("out/printed")).unwrap();
                bytes.iter().filter(|&&byte| byte == b'\n').count() == ROWS_LET_THROUGH
            });
        }
        (run, Self { is_open })
    }

    pub(super) fn open(&self) {
        self.is_open.send_replace(true);
    }
}
