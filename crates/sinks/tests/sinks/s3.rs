use httpmock::{Method, Mock, MockServer};
use paysluice_flow::{ErrorKind, Sink};
use paysluice_sinks::{FileSink, FormatOptions, Location};

use crate::{ids, stage};

fn location(server: &MockServer, url: &str) -> Location {
    let variable = |name: &str| match name {
        "AWS_ENDPOINT_URL" => Some(server.base_url()),
        "AWS_ACCESS_KEY_ID" => Some("hush-id".to_owned()),
        "AWS_SECRET_ACCESS_KEY" => Some("hush-key".to_owned()),
        _ => None,
    };
    Location::parse(url, variable).unwrap()
}

fn sink(server: &MockServer, url: &str) -> FileSink {
    let format = FormatOptions::for_file_name(url).unwrap();
    FileSink::file(location(server, url), &format, ids(&[]).schema()).unwrap()
}

/// The four steps of a multipart upload: begin, part, complete and abort.
fn upload_steps<'a>(server: &'a MockServer, path: &str) -> [Mock<'a>; 4] {
    let step = |method: Method, parameter: &str, answer: &str| {
        server.mock(|when, then| {
            when.method(method).path(path).query_param_exists(parameter);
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
    let shown = format!("{error:?} {:?}", location(&server, "s3://books/b.csv"));
    assert!(!shown.contains("hush"));
}
