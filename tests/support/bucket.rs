//! A scratch bucket, read with plain HTTP.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::{Call, Sandbox, from_xtask};

pub(crate) struct Bucket {
    pub(crate) name: String,
    pub(crate) endpoint: String,
}

impl Bucket {
    pub(crate) fn new(sandbox: &Sandbox) -> Self {
        let bucket = Self {
            name: sandbox.name(),
            endpoint: from_xtask("PAYSLUICE_TEST_S3_ENDPOINT"),
        };
        bucket.request("PUT", "");
        bucket
    }

    /// Gives a run the server's address and credentials, and the bucket's name as `BUCKET`.
    pub(crate) fn open_to(&self, call: Call) -> Call {
        call.env("AWS_ENDPOINT_URL", &self.endpoint)
            .env("AWS_ACCESS_KEY_ID", "test-id")
            .env("AWS_SECRET_ACCESS_KEY", "test-key")
            .env("BUCKET", &self.name)
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        self.keys_in("?list-type=2")
    }

    /// The keys of uploads that were neither completed nor aborted.
    pub(crate) fn unfinished_uploads(&self) -> Vec<String> {
        self.keys_in("?uploads")
    }

    pub(crate) fn get(&self, key: &str) -> Vec<u8> {
        self.request("GET", &format!("/{}", key.replace('%', "%25")))
    }

    pub(crate) fn put_empty(&self, key: &str) {
        self.request("PUT", &format!("/{key}"));
    }

    /// Copies each object to the file that its key names, and returns the keys.
    pub(crate) fn download_into(&self, sandbox: &Sandbox) -> Vec<String> {
        let keys = self.keys();
        for key in &keys {
            sandbox.write(key, self.get(key));
        }
        keys
    }

    fn keys_in(&self, query: &str) -> Vec<String> {
        let listing = String::from_utf8(self.request("GET", query)).unwrap();
        let key = |rest: &str| rest.split_once("</Key>").unwrap().0.to_owned();
        listing.split("<Key>").skip(1).map(key).collect()
    }

    /// The test server wants a signature, and does not check it.
    fn request(&self, method: &str, rest: &str) -> Vec<u8> {
        let (host, name) = (self.endpoint.trim_start_matches("http://"), &self.name);
        let mut stream = TcpStream::connect(host).unwrap();
        let request = format!(
            "{method} /{name}{rest} HTTP/1.0\r\nHost: {host}\r\nAuthorization: AWS4-HMAC-SHA256 \
             Credential=test-id/20260101/us-east-1/s3/aws4_request, Signature=0\r\n\r\n"
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = Vec::new();
        stream.read_to_end(&mut response).unwrap();
        let head = response.windows(4).position(|it| it == b"\r\n\r\n");
        let body = response.split_off(head.unwrap() + 4);
        let head = String::from_utf8_lossy(&response);
        assert_eq!(head.split(' ').nth(1), Some("200"), "{head}");
        body
    }
}
