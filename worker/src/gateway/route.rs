//! Where an agent's model calls go, and with which credentials.

use anyhow::{Context, ensure};
use hyper::{
    HeaderMap, Method, Uri,
    header::{HeaderName, HeaderValue},
};
use url::Url;

use super::Target;

/// It carries the attempt's token for a program whose `Authorization` is its own login.
pub const OWN_LOGIN_HEADER: &str = "x-longshore-token";

/// A shorter word, such as `Bearer` or a team's name, is no secret, and hiding it would mangle an error.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    OpenAi,
    Gemini,
    /// For a program that may speak any of them.
    Any,
}

impl Api {
    /// Calls that only ask a model. A key can also read files, batches and stored replies, which are not the task's.
    fn has(self, method: &Method, endpoint: &str) -> bool {
        let is_model = |name: &str| {
            !name.starts_with('.') && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
        };
        let speaks = |api| self == api || self == Self::Any;
        let is_gemini_call = |(model, call)| {
            is_model(model) && matches!(call, "generateContent" | "streamGenerateContent" | "countTokens")
        };
        match (method.as_str(), endpoint) {
            ("POST", "messages" | "messages/count_tokens") => speaks(Self::Anthropic),
            ("POST", "responses" | "responses/compact" | "chat/completions" | "embeddings") => speaks(Self::OpenAi),
            ("POST", _) => {
                let call = endpoint.strip_prefix("models/").and_then(|rest| rest.rsplit_once(':'));
                speaks(Self::Gemini) && call.is_some_and(is_gemini_call)
            }
            ("GET", "models") => true,
            ("GET", _) => endpoint.strip_prefix("models/").is_some_and(is_model),
            _ => false,
        }
    }
}

#[derive(Clone)]
pub struct Route {
    api: Api,
    /// What `/v1` at the gateway stands for.
    base: Url,
    pub(super) headers: HeaderMap,
    /// Set for a program that has a login of its own: its `Authorization` is passed on, and it may reach this host.
    pub(super) login_host: Option<Target>,
}

impl Route {
    pub fn new(api: Api, base: &str) -> anyhow::Result<Self> {
        let base = Url::parse(base).context("the model's base URL is no URL")?;
        ensure!(matches!(base.scheme(), "http" | "https"), "the model's base URL must start with https:// or http://");
        ensure!(base.query().is_none() && base.fragment().is_none(), "the model's base URL must end with its path");
        Ok(Self { api, base, headers: HeaderMap::new(), login_host: None })
    }

    /// Adds a header to every call, in place of any earlier one of that name.
    pub fn set(&mut self, name: &str, value: &str) -> anyhow::Result<()> {
        let header = HeaderName::try_from(name).with_context(|| format!("{name:?} is no name for a header"))?;
        let value = HeaderValue::from_str(value.trim()).ok().filter(|value| !value.is_empty());
        let mut value = value.with_context(|| format!("the value for the header {name} is not one line of text"))?;
        value.set_sensitive(true);
        self.headers.insert(header, value);
        Ok(())
    }

    pub fn renew_login_at(&mut self, host: &str) {
        self.login_host = Target::new(host, 443);
    }

    /// The server, without any password in its URL.
    pub(super) fn server(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// Unset for what is no model call.
    pub(super) fn url_for(&self, method: &Method, asked: &Uri) -> Option<Url> {
        let (stage, endpoint) = asked.path().strip_prefix("/v1")?.split_once('/')?;
        // Gemini's API is at `/v1beta`.
        let is_known = stage.is_empty() || stage == "beta" && matches!(self.api, Api::Gemini | Api::Any);
        if !is_known || !self.api.has(method, endpoint) {
            return None;
        }
        let mut url = self.base.clone();
        url.set_path(&format!("{}{stage}/{endpoint}", self.base.path().trim_end_matches('/')));
        url.set_query(asked.query());
        Some(url)
    }

    /// What the program must not learn from an answer, the longest first.
    pub(super) fn secrets(&self) -> Vec<&[u8]> {
        let words = self.headers.values().flat_map(|value| value.as_bytes().split(u8::is_ascii_whitespace));
        let mut secrets: Vec<_> = words.filter(|word| word.len() >= SHORTEST_SECRET).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }
}

#[cfg(test)]
impl Route {
    /// The URL of a call for the list of models, and the headers as lines.
    pub fn describe(&self) -> (String, Vec<String>) {
        let url = self.url_for(&Method::GET, &Uri::from_static("/v1/models")).unwrap().into();
        (url, self.headers.iter().map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())).collect())
    }
}
