use std::fmt;

use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    Method,
    header::{self, HeaderValue},
};
use secrecy::{ExposeSecret, SecretString};
use url::form_urlencoded;

use crate::{BaseUrl, Error};

/// A request for JSON, relative to a client's base URL. `Debug` shows its method and path.
#[derive(Clone)]
pub struct Request {
    method: Method,
    path: String,
    query: String,
    headers: Vec<(&'static str, SecretString)>,
    body: Bytes,
}

impl Request {
    /// A GET of `path`, which starts with a slash.
    pub fn get(path: impl Into<String>) -> Self {
        Self {
            method: Method::GET,
            path: path.into(),
            query: String::new(),
            headers: Vec::new(),
            body: Bytes::new(),
        }
    }

    /// A POST of a form that is already encoded.
    pub fn post_form(path: impl Into<String>, form: &'static str) -> Self {
        Self {
            method: Method::POST,
            body: form.into(),
            ..Self::get(path)
        }
        .header("content-type", "application/x-www-form-urlencoded")
    }

    /// Adds a query parameter, percent-encoded.
    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        form_urlencoded::Serializer::new(&mut self.query).append_pair(name, &value.to_string());
        self
    }

    /// Adds a header. Every value is treated as a secret.
    pub fn header(mut self, name: &'static str, value: impl Into<SecretString>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Adds an `Authorization` header with a bearer token.
    pub fn bearer(self, token: &SecretString) -> Self {
        self.header("authorization", format!("Bearer {}", token.expose_secret()))
    }

    pub(crate) fn to_hyper(&self, base: &BaseUrl) -> Result<hyper::Request<Full<Bytes>>, Error> {
        let separator = if self.query.is_empty() { "" } else { "?" };
        let mut builder = hyper::Request::builder()
            .method(&self.method)
            .uri(base.join(&format!("{}{separator}{}", self.path, self.query)))
            .header(header::ACCEPT, "application/json")
            .header(header::ACCEPT_ENCODING, "gzip")
            .header(
                header::USER_AGENT,
                concat!("paysluice/", env!("CARGO_PKG_VERSION")),
            );
        for (name, value) in &self.headers {
            let mut value = HeaderValue::from_str(value.expose_secret()).map_err(|_| {
                Error::Setup(format!("the {name} header holds a control character"))
            })?;
            value.set_sensitive(true);
            builder = builder.header(*name, value);
        }
        builder
            .body(Full::new(self.body.clone()))
            .map_err(|error| Error::Setup(format!("the request cannot be built: {error}")))
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}
