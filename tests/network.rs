//! TLS and proxies, all on loopback.

use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::TcpStream,
};
use tokio_rustls::{TlsAcceptor, rustls};

use crate::support::{Call, Sandbox, json_lines};

/// Makes an authority, and writes its certificate to `file`.
fn authority(sandbox: &Sandbox, file: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, file);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    sandbox.write(file, authority.pem());
    authority
}

/// Puts the simulator behind TLS, with a certificate for `name` that `ca.pem` signs.
#[allow(deprecated, reason = "ring has no post-quantum key exchange")]
fn serve_tls(sandbox: &Sandbox, name: &str) -> u16 {
    let key = KeyPair::generate().unwrap();
    let params = CertificateParams::new([name.to_owned()]).unwrap();
    let certificate = params
        .signed_by(&key, &authority(sandbox, "ca.pem"))
        .unwrap();
    let key = key.serialize_der().try_into().unwrap();
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|it| {
            it.with_no_client_auth()
                .with_single_cert(vec![certificate.into()], key)
        });
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let sim = sandbox.sim.clone();
    sandbox.serve(move |client| {
        let (handshake, mut sim) = (acceptor.accept(client), sim.connect());
        async move {
            copy_bidirectional(&mut handshake.await?, &mut sim)
                .await
                .map(drop)
        }
    })
}

/// A proxy that tunnels to `port` whatever it is asked, and keeps the head of each request.
fn serve_proxy(sandbox: &Sandbox, port: u16) -> (u16, Arc<Mutex<Vec<String>>>) {
    let heads = Arc::<Mutex<Vec<String>>>::default();
    let log = heads.clone();
    let own_port = sandbox.serve(move |client| {
        let log = log.clone();
        async move {
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while client.read_line(&mut head).await? > "\r\n".len() {}
            log.lock().unwrap().push(head);
            let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            copy_bidirectional(&mut client, &mut server).await.map(drop)
        }
    });
    (own_port, heads)
}

/// An export from each provider over HTTPS, with no proxy, that trusts `ca.pem`.
fn exports(sandbox: &Sandbox, port: u16) -> [Call; 2] {
    ["stripe", "paypal"].map(|provider| {
        let call = sandbox.reading(&format!("export {provider} --month 2026-03"));
        call.args(&format!(
            "--set {provider}.api_base_url=https://127.0.0.1:{port}"
        ))
        .env("SSL_CERT_FILE", "ca.pem")
        .without_env("HTTPS_PROXY")
    })
}

#[track_caller]
fn assert_reads_all(call: Call) {
    assert_eq!(json_lines(&call.succeeds().stdout).len(), 5);
}

#[test]
fn a_server_is_read_once_its_authority_is_trusted_and_gets_no_credential_before() {
    let sandbox = Sandbox::march(5, 5);
    let port = serve_tls(&sandbox, "127.0.0.1");
    authority(&sandbox, "other.pem");
    for call in exports(&sandbox, port) {
        call.env("SSL_CERT_FILE", "other.pem")
            .fails(1, &["TLS failed", "SSL_CERT_FILE"]);
    }
    assert_eq!(sandbox.requests(), 0);
    exports(&sandbox, port)
        .into_iter()
        .for_each(assert_reads_all);
}

#[test]
fn a_trusted_certificate_for_another_name_is_refused() {
    let sandbox = Sandbox::march(5, 5);
    for call in exports(&sandbox, serve_tls(&sandbox, "other.test")) {
        call.fails(1, &["TLS failed", "name"]);
    }
    assert_eq!(sandbox.requests(), 0);
}

#[test]
fn https_goes_through_the_proxy_which_sees_only_its_own_login() {
    let sandbox = Sandbox::march(5, 5);
    let port = serve_tls(&sandbox, "127.0.0.1");
    let (proxy, heads) = serve_proxy(&sandbox, port);
    for call in exports(&sandbox, port) {
        assert_reads_all(call.env("HTTPS_PROXY", format!("http://ann:pass@127.0.0.1:{proxy}")));
        let heads = std::mem::take(&mut *heads.lock().unwrap());
        assert!(!heads.is_empty());
        for head in heads {
            assert!(
                head.starts_with(&format!("CONNECT 127.0.0.1:{port} ")),
                "{head}"
            );
            assert!(head.contains("Basic YW5uOnBhc3M="), "{head}");
            assert_eq!(head.to_lowercase().matches("authorization").count(), 1);
        }
    }
}

#[test]
fn no_proxy_and_plain_http_bypass_the_proxy() {
    let sandbox = Sandbox::march(5, 5);
    let port = serve_tls(&sandbox, "127.0.0.1");
    let (proxy, heads) = serve_proxy(&sandbox, port);
    let proxy = format!("http://127.0.0.1:{proxy}");
    for call in exports(&sandbox, port) {
        assert_reads_all(
            call.env("HTTPS_PROXY", &proxy)
                .env("NO_PROXY", "other.test, 127.0.0.1"),
        );
    }
    let plain = sandbox.reading("export stripe");
    assert_reads_all(plain.env("HTTP_PROXY", &proxy).env("HTTPS_PROXY", &proxy));
    assert_eq!(*heads.lock().unwrap(), [""; 0]);
}
