//! A request and its reply as the providers see them: whole, with no I/O.

use std::str::FromStr;

use bytes::Bytes;
use hyper::header::AUTHORIZATION;
use hyper::http::request::Parts;
use jiff::Timestamp;

use crate::random::Random;

pub(crate) struct Call {
    pub(crate) head: Parts,
    pub(crate) body: Bytes,
    /// When it arrived.
    pub(crate) now: Timestamp,
    /// This request's own generator, for its id and its jitter.
    pub(crate) random: Random,
}

impl Call {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn credentials(&self, scheme: &str) -> Option<&str> {
        let (sent, credentials) = self.header(AUTHORIZATION.as_str())?.split_once(' ')?;
        sent.eq_ignore_ascii_case(scheme).then_some(credentials)
    }

    pub(crate) fn query(&self) -> Form {
        Form::parse(self.head.uri.query().unwrap_or_default().as_bytes())
    }
}

/// The decoded parameters of a query or a form.
pub(crate) struct Form(pub(crate) Vec<(String, String)>);

impl Form {
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().rfind(|(key, _)| key == name)?;
        Some(value)
    }

    /// The values of `name[]`, or of `name[0]` and so on.
    pub(crate) fn array(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(move |(key, value)| {
            key.strip_prefix(name)?.starts_with('[').then_some(&**value)
        })
    }

    pub(crate) fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>, T::Err> {
        self.get(name).map(str::parse).transpose()
    }
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) content_type: &'static str,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: String,
}

impl Reply {
    pub(crate) fn json(status: u16, body: String) -> Self {
        Self {
            status,
            content_type: "application/json",
            headers: Vec::new(),
            body,
        }
    }

    pub(crate) fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}
