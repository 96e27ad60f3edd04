//! Requests and replies as a dialect sees them.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::{HeaderMap, request::Parts};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub url: Url,
    /// Of the path, each decoded.
    pub segments: Vec<String>,
    pub headers: HeaderMap,
    /// Null unless it is JSON.
    pub body: Value,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

pub struct Page<T> {
    pub items: Vec<T>,
    /// From 1.
    pub number: usize,
    pub size: usize,
    /// Items on all pages.
    pub total: usize,
    /// The `Link` header, unless this page is the only one.
    pub link: Option<String>,
}

impl Request {
    pub(super) fn new(origin: &str, parts: &Parts, body: &[u8]) -> Self {
        let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
        Self {
            method: parts.method.to_string(),
            url: format!("{origin}{}", parts.uri).parse().unwrap(),
            segments: parts.uri.path().split('/').skip(1).map(decode).collect(),
            headers: parts.headers.clone(),
            body: serde_json::from_slice(body).unwrap_or_default(),
        }
    }

    /// For matching with a slice pattern.
    pub fn path(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// The part of `all` that `page` and `per_page` ask for. A page holds at most 100.
    pub fn page<T>(&self, all: impl IntoIterator<Item = T>, default_size: usize) -> Page<T> {
        let all: Vec<_> = all.into_iter().collect();
        let asked = |name| self.query(name).and_then(|value| value.parse::<usize>().ok()).filter(|value| *value > 0);
        let (number, size) = (asked("page").unwrap_or(1), asked("per_page").unwrap_or(default_size).min(100));
        let (total, last) = (all.len(), all.len().div_ceil(size));
        let link = |(relation, page, _): (&str, usize, bool)| {
            let mut url = self.url.clone();
            let others = self.url.query_pairs().filter(|(key, _)| key != "page");
            url.query_pairs_mut().clear().extend_pairs(others).append_pair("page", &page.to_string());
            format!("<{url}>; rel=\"{relation}\"")
        };
        let (after, before) = (number < last, number > 1);
        let links =
            [("prev", number - 1, before), ("next", number + 1, after), ("last", last, after), ("first", 1, before)];
        let link = links.into_iter().filter(|link| link.2).map(link).reduce(|all, one| format!("{all}, {one}"));
        Page { items: all.into_iter().skip((number - 1) * size).take(size).collect(), number, size, total, link }
    }
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: vec![], body: String::new() }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self { body: body.to_string(), ..Self::empty(status) }.header("content-type", "application/json; charset=utf-8")
    }

    pub fn text(status: u16, body: &str) -> Self {
        Self { body: body.into(), ..Self::empty(status) }.header("content-type", "text/plain; charset=utf-8")
    }

    #[must_use]
    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    #[must_use]
    pub fn linked(mut self, link: Option<String>) -> Self {
        self.headers.extend(link.map(|link| ("link", link)));
        self
    }

    /// Gives a successful GET an ETag, and makes it a bare 304 if the request names that one.
    #[must_use]
    pub fn conditional(self, request: &Request) -> Self {
        if request.method != "GET" || self.status != 200 {
            return self;
        }
        let mut hasher = DefaultHasher::new();
        self.body.hash(&mut hasher);
        let tag = format!("W/\"{:016x}\"", hasher.finish());
        if request.header("if-none-match") == Some(&tag) { Self::empty(304) } else { self }.header("etag", tag)
    }
}
