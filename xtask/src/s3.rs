//! A throw-away S3 server: moto, which takes any credentials and keeps objects in memory.

use std::{
    net::{Ipv4Addr, TcpStream},
    path::Path,
    process::Command,
};

use anyhow::Result;

use crate::servers::{Server, ask, free_port};

/// It exists from the start.
const BUCKET: &str = "bench";

pub(crate) struct S3 {
    pub(crate) endpoint: String,
    _server: Server,
}

impl S3 {
    /// `python` must have moto.
    pub(crate) fn start(python: &Path) -> Result<Self> {
        let port = free_port()?;
        let mut moto = Command::new(python);
        moto.args(["-m", "moto.server", "--host", "127.0.0.1", "--port"]);
        moto.arg(port.to_string());
        let folder = tempfile::TempDir::with_prefix("paysluice-s3-")?;
        let server = Server::start(&moto, folder, None, "TERM")?;
        server.wait_until(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok())?;
        let s3 = Self {
            endpoint: format!("http://127.0.0.1:{port}"),
            _server: server,
        };
        // moto sets itself up on its first request, and can fail one that arrives meanwhile.
        ask(&s3.endpoint, "PUT", &format!("/{BUCKET}"), "")?;
        Ok(s3)
    }
}
