//! S3, and the sources of its credentials, as servers on loopback.

use std::{fs, sync::Arc, time::Duration};

use httpmock::{Method, Mock, MockServer};
use paysluice_flow::{ErrorKind, InvalidOption, Sink};
use paysluice_sinks::{FileSink, FormatOptions, Location};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::{NamedTempFile, tempdir};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::mpsc,
    time::Instant,
};
use tokio_rustls::{TlsAcceptor, rustls};

use crate::{ids, run, stage};

const KEYS: [(&str, &str); 2] = [
    ("AWS_ACCESS_KEY_ID", "hush-id"),
    ("AWS_SECRET_ACCESS_KEY", "hush-key"),
];

/// `variables` are all of the environment, beside the endpoint.
fn locate(
    endpoint: &str,
    url: &str,
    variables: &[(&str, &str)],
) -> Result<Location, InvalidOption> {
    let all = [&[("AWS_ENDPOINT_URL", endpoint)], variables].concat();
    Location::parse(url, |name| {
        let (_, value) = all.iter().find(|(own, _)| *own == name)?;
        Some((*value).to_owned())
    })
}

fn sink_with(endpoint: &str, url: &str, variables: &[(&str, &str)]) -> FileSink {
    let format = FormatOptions::for_file_name(url).unwrap();
    let location = locate(endpoint, url, variables).unwrap();
    FileSink::file(location, &format, ids(&[]).schema()).unwrap()
}

fn sink(server: &MockServer, url: &str) -> FileSink {
    sink_with(&server.base_url(), url, &KEYS)
}

fn file_with(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

/// The four steps of a multipart upload: begin, part, complete and abort.
fn upload_steps<'a>(server: &'a MockServer, path: &str) -> [Mock<'a>; 4] {
    upload_steps_for("hush-id", server, path)
}

/// They answer only requests that are signed with this key.
fn upload_steps_for<'a>(key_id: &str, server: &'a MockServer, path: &str) -> [Mock<'a>; 4] {
    let step = |method: Method, parameter: &str, answer: &str| {
        server.mock(|when, then| {
            when.method(method)
                .path(path)
                .query_param_exists(parameter)
                .header_includes("authorization", format!("Credential={key_id}/"));
            then.header("etag", "e").body(answer);
        })
    };
    [
        step(Method::POST, "uploads", "<R><UploadId>u</UploadId></R>"),
        step(Method::PUT, "partNumber", ""),
        step(Method::POST, "uploadId", "<R><ETag>e</ETag></R>"),
        step(Method::DELETE, "uploadId", ""),
    ]
}

#[tokio::test]
async fn an_upload_is_completed_by_a_commit_and_by_nothing_else() {
    let server = MockServer::start_async().await;
    let steps = upload_steps(&server, "/books/a.csv");
    let calls = || steps.each_ref().map(Mock::calls);

    let mut failing = sink(&server, "s3://books/a.csv");
    stage(&mut failing, &ids(&["a"])).await.unwrap();
    // Opening began and aborted one upload as its check.
    assert_eq!(calls(), [2, 1, 0, 1]);
    failing.abort().await;
    assert_eq!(calls(), [2, 1, 0, 2]);

    let mut sink = sink(&server, "s3://books/a.csv");
    stage(&mut sink, &ids(&["a"])).await.unwrap();
    sink.commit().await.unwrap();
    assert_eq!(calls(), [4, 2, 1, 3]);
}

#[tokio::test]
async fn a_refusal_comes_on_opening_and_quotes_no_body_or_credential() {
    let server = MockServer::start_async().await;
    server.mock(|_, then| {
        let body = "<Error><Code>InvalidAccessKeyId</Code><Key>hush-id</Key></Error>";
        then.status(403).header("x-amz-request-id", "R1").body(body);
    });
    let error = sink(&server, "s3://books/b.csv").open().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert_eq!(
        error.to_string(),
        "cannot write s3://books/b.csv: S3 answered HTTP 403 InvalidAccessKeyId (request R1); \
         check the credentials and what they may do in the bucket"
    );
    let location = locate(&server.base_url(), "s3://books/b.csv", &KEYS);
    assert!(!format!("{error:?} {location:?}").contains("hush"));
}

#[tokio::test]
async fn an_error_in_an_answer_of_success_fails_the_commit_and_is_named() {
    let server = MockServer::start_async().await;
    server.mock(|when, then| {
        when.method(Method::POST).query_param_exists("uploadId");
        then.body("<Error><Code>EntityTooSmall</Code></Error>");
    });
    upload_steps(&server, "/books/c.csv");
    let error = run(sink(&server, "s3://books/c.csv"), &ids(&["a"])).await;
    let message = error.unwrap_err().to_string();
    assert!(message.contains("HTTP 200 EntityTooSmall"), "{message}");
}

#[tokio::test]
async fn the_variables_for_encryption_and_payment_reach_the_bucket() {
    let server = MockServer::start_async().await;
    let begin = server.mock(|when, then| {
        when.query_param_exists("uploads")
            .header("x-amz-server-side-encryption", "aws:kms")
            .header("x-amz-server-side-encryption-aws-kms-key-id", "k1")
            .header("x-amz-request-payer", "requester");
        then.body("<R><UploadId>u</UploadId></R>");
    });
    upload_steps(&server, "/books/d.csv");
    let settings = [
        ("AWS_SERVER_SIDE_ENCRYPTION", "aws:kms"),
        ("AWS_SSE_KMS_KEY_ID", "k1"),
        ("AWS_REQUEST_PAYER", "requester"),
    ];
    let variables = [&KEYS[..], &settings].concat();
    let sink = sink_with(&server.base_url(), "s3://books/d.csv", &variables);
    run(sink, &ids(&["a"])).await.unwrap();
    begin.assert_calls(2);
}

#[tokio::test(start_paused = true)]
async fn a_silent_endpoint_is_tried_again_and_given_up_within_minutes() {
    let started = Instant::now();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let mut sink = sink_with(&endpoint, "s3://books/e.csv", &KEYS);
    let mut silent = Vec::new();
    let accept_all = async {
        loop {
            silent.push(listener.accept().await.unwrap());
        }
    };
    let error = tokio::select! {
        opened = sink.open() => opened.unwrap_err(),
        never = accept_all => never,
    };
    assert_eq!(error.kind(), ErrorKind::TryLater);
    assert!(silent.len() > 1 && started.elapsed() < Duration::from_secs(300));
}

#[tokio::test]
async fn a_temporary_folder_that_takes_no_file_is_named_with_its_variable() {
    let server = MockServer::start_async().await;
    upload_steps(&server, "/books/f.csv");
    let root = tempdir().unwrap();
    let missing = root.path().join("missing").display().to_string();
    let variables = [KEYS[0], KEYS[1], ("TMPDIR", &missing)];
    let sink = sink_with(&server.base_url(), "s3://books/f.csv", &variables);
    let message = run(sink, &ids(&["a"])).await.unwrap_err().to_string();
    assert!(
        message.contains(&missing) && message.contains("TMPDIR"),
        "{message}"
    );
}

/// A mock server behind TLS.
struct Secured {
    url: String,
    /// The certificate of the authority that vouches for it.
    authority: NamedTempFile,
    connections: mpsc::UnboundedReceiver<()>,
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange")]
async fn secure(server: &MockServer, name: &str) -> Secured {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "ca");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let params = CertificateParams::new([name.to_owned()]).unwrap();
    let chain = vec![params.signed_by(&key, &authority).unwrap().into()];
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key.serialize_der().try_into().unwrap());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let (connected, connections) = mpsc::unbounded_channel();
    let behind = *server.address();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            connected.send(()).unwrap();
            let handshake = acceptor.accept(client);
            tokio::spawn(async move {
                let mut client = handshake.await?;
                copy_bidirectional(&mut client, &mut TcpStream::connect(behind).await?).await
            });
        }
    });
    Secured {
        url,
        authority: file_with(&authority.pem()),
        connections,
    }
}

#[tokio::test]
async fn an_upload_goes_over_https_to_an_endpoint_that_the_bundle_vouches_for() {
    let server = MockServer::start_async().await;
    let steps = upload_steps(&server, "/books/g.csv");
    let s3 = secure(&server, "127.0.0.1").await;
    let variables = [KEYS[0], KEYS[1], ("AWS_CA_BUNDLE", path(&s3.authority))];
    let sink = sink_with(&s3.url, "s3://books/g.csv", &variables);
    run(sink, &ids(&["a"])).await.unwrap();
    assert_eq!(steps.each_ref().map(Mock::calls), [2, 1, 1, 1]);
}

#[tokio::test]
async fn a_certificate_of_an_unknown_issuer_or_for_another_name_fails_at_once() {
    let server = MockServer::start_async().await;
    let anything = server.mock(|_, _| ());
    for (name, is_issuer_known) in [("127.0.0.1", false), ("other.test", true)] {
        let s3 = secure(&server, name).await;
        let mut variables = KEYS.to_vec();
        variables.extend(is_issuer_known.then(|| ("AWS_CA_BUNDLE", path(&s3.authority))));
        let mut sink = sink_with(&s3.url, "s3://books/h.csv", &variables);
        let error = sink.open().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Failed);
        assert!(error.to_string().contains("AWS_CA_BUNDLE"), "{error}");
        assert!(s3.connections.len() <= 1);
    }
    anything.assert_calls(0);
}

#[tokio::test]
async fn a_web_identity_is_traded_once_for_the_keys_that_sign_the_upload() {
    let server = MockServer::start_async().await;
    let trade = server.mock(|when, then| {
        when.path("/sts")
            .query_param("WebIdentityToken", "hush-jwt")
            .query_param("RoleArn", "arn:books");
        then.body(
            "<R><AssumeRoleWithWebIdentityResult><Credentials>\
             <AccessKeyId>role-id</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\
             <SessionToken>t</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>\
             </Credentials></AssumeRoleWithWebIdentityResult></R>",
        );
    });
    upload_steps_for("role-id", &server, "/books/i.csv");
    let (secured, token) = (secure(&server, "127.0.0.1").await, file_with("hush-jwt"));
    let sts = format!("{}/sts", secured.url);
    let variables = [
        ("AWS_ENDPOINT_URL_STS", sts.as_str()),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", path(&token)),
        ("AWS_ROLE_ARN", "arn:books"),
        ("AWS_CA_BUNDLE", path(&secured.authority)),
    ];
    let sink = sink_with(&secured.url, "s3://books/i.csv", &variables);
    run(sink, &ids(&["a"])).await.unwrap();
    trade.assert_calls(1);
}

#[tokio::test]
async fn a_containers_role_signs_the_upload_and_its_refusal_is_told_without_the_token() {
    let server = MockServer::start_async().await;
    server.mock(|when, then| {
        when.path("/role").header("authorization", "hush-good");
        then.body(
            r#"{"AccessKeyId": "role-id", "SecretAccessKey": "s", "Token": "t",
                "Expiration": "2099-01-01T00:00:00Z"}"#,
        );
    });
    server.mock(|when, then| {
        when.path("/role").header("authorization", "hush-bad");
        then.status(403).body("hush-bad has expired");
    });
    upload_steps_for("role-id", &server, "/books/j.csv");
    let export = async |token| {
        let (role, token) = (server.url("/role"), file_with(token));
        let variables = [
            ("AWS_CONTAINER_CREDENTIALS_FULL_URI", role.as_str()),
            ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", path(&token)),
        ];
        let sink = sink_with(&server.base_url(), "s3://books/j.csv", &variables);
        run(sink, &ids(&["a"])).await
    };
    export("hush-good").await.unwrap();
    let message = export("hush-bad").await.unwrap_err().to_string();
    assert!(
        message.contains("container's role") && message.contains("HTTP 403"),
        "{message}"
    );
    assert!(!message.contains("hush"));
}

/// These only check the settings, and send nothing.
#[test]
fn a_role_that_is_half_set_or_would_send_its_token_in_the_clear_is_refused() {
    let (token, role) = (("AWS_WEB_IDENTITY_TOKEN_FILE", "t"), ("AWS_ROLE_ARN", "r"));
    let container = ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1:1");
    let plain_sts = ("AWS_ENDPOINT_URL_STS", "http://sts.test");
    let cases: [(&[_], _); 3] = [
        (&[token], "AWS_ROLE_ARN"),
        (&[container], "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
        (&[token, role, plain_sts], "AWS_ENDPOINT_URL_STS"),
    ];
    for (variables, named) in cases {
        let refusal = locate("s3.amazonaws.com", "s3://books/k.csv", variables).unwrap_err();
        assert!(refusal.to_string().contains(named), "{refusal}");
    }
}
