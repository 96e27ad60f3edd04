//! Which server an agent's model calls go to, and whose credentials pay for them.
//!
//! Nothing here falls back: a choice that can't be met is a failure.

use std::{collections::BTreeMap, time::Duration};

use longshore_proto::v1::{AgentStep, Failure, FailureKind};

use super::{failure, host::Host};
use crate::gateway::{Api, Route};

/// The gateway as a program reaches it, and what the lease has for the calls that it passes on.
#[derive(Clone, Default)]
pub struct Doorway {
    pub url: String,
    /// Good for this run of the program only.
    pub token: String,
    /// The agent's key secret.
    pub key: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// The longest that the program may run.
    pub time_limit: Duration,
}

/// An agent's `--auth`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Auth {
    Any,
    ApiKey,
    OauthToken,
    Login,
}

impl Auth {
    pub fn allows(self, kind: Self) -> bool {
        self == Self::Any || self == kind
    }
}

pub enum Payer<'a> {
    /// The agent's key secret.
    Secret(&'a str),
    /// The worker's own key or login.
    Worker,
    /// The server is the agent's own, and nobody has chosen to trust it with the worker's credentials.
    Nobody,
}

pub struct Choice<'a> {
    pub auth: Auth,
    /// The server's root, without `/v1`, unless it is the vendor's.
    pub server: Option<String>,
    pub payer: Payer<'a>,
    headers: &'a BTreeMap<String, String>,
}

impl<'a> Choice<'a> {
    /// `workers` is the server that the worker's own credentials are for, where that is not the `vendor`. It also
    /// counts where the step names none, since a key that was issued for a company's gateway must stay with it.
    pub fn new(step: &AgentStep, doorway: &'a Doorway, workers: Option<&str>, vendor: &str) -> Result<Self, Failure> {
        let auth = match step.auth.as_str() {
            "" => Auth::Any,
            "api_key" => Auth::ApiKey,
            "oauth_token" => Auth::OauthToken,
            "login" => Auth::Login,
            other => return Err(unusable(format!("this worker knows no auth {other:?}"), "upgrade the worker")),
        };
        let (agents, workers) = (root(&step.base_url), workers.and_then(root));
        let is_workers = agents.is_none_or(|agents| agents == workers.unwrap_or(vendor));
        let payer = match doorway.key.as_deref().map(str::trim) {
            Some("") => return Err(unusable("the agent's key secret is empty", "set it with `longshore secret set`")),
            Some(_) if auth == Auth::Login => {
                return Err(unusable("the agent has both a key secret and `--auth login`", "take one of them away"));
            }
            Some(key) => Payer::Secret(key),
            None if is_workers || auth != Auth::Any => Payer::Worker,
            None => Payer::Nobody,
        };
        let server = agents.or(workers).filter(|server| *server != vendor).map(str::to_owned);
        Ok(Self { auth, server, payer, headers: &doorway.headers })
    }

    /// `vendors` is the vendor's URL for these credentials, in full. The agent's headers win over `credentials`.
    pub fn route(&self, api: Api, vendors: &str, credentials: &[(&str, String)]) -> Result<Route, Failure> {
        let build = || {
            let base = self.server.as_ref().map_or_else(|| vendors.to_owned(), |root| format!("{root}/v1"));
            let mut route = Route::new(api, &base)?;
            credentials.iter().try_for_each(|(name, value)| route.set(name, value))?;
            self.headers.iter().try_for_each(|(name, value)| route.set(name, value))?;
            anyhow::Ok(route)
        };
        build().map_err(|error| unusable(format!("{error:#}"), "check the agent's base URL, key and headers"))
    }

    /// Anthropic takes a key in a header of its own. Other servers want that one, or a bearer token.
    pub fn anthropic_key(&self, key: &str) -> Vec<(&'static str, String)> {
        self.key_in("x-api-key", key)
    }

    /// For a vendor that takes its key in this header.
    pub fn key_in(&self, header: &'static str, key: &str) -> Vec<(&'static str, String)> {
        [(header, key.to_owned())].into_iter().chain(self.server.as_ref().map(|_| bearer(key))).collect()
    }

    /// For the log, where a server that wants a key is about to refuse the agent.
    pub fn notice(&self) -> Option<String> {
        let notice = "no key is sent to the agent's base URL; give the agent a `--key-secret`, or `--auth api-key` to \
                      send the worker's own";
        (matches!(self.payer, Payer::Nobody) && self.headers.is_empty()).then(|| notice.to_owned())
    }

    /// The worker has nothing of the kind that the agent asks for.
    pub fn not_found(&self, agent: &str, hint: &str) -> Failure {
        let missing = match self.auth {
            Auth::Any => "neither a key nor a login",
            Auth::ApiKey => "no API key",
            Auth::OauthToken => "no OAuth token",
            Auth::Login => "no login",
        };
        unusable(format!("the worker has {missing} for {agent}"), hint)
    }
}

pub fn bearer(token: &str) -> (&'static str, String) {
    ("authorization", format!("Bearer {token}"))
}

pub fn unusable(cause: impl AsRef<str>, hint: &str) -> Failure {
    failure::new(FailureKind::BadCredentials, cause.as_ref(), hint)
}

/// The values of those of the worker's variables that are set.
pub fn values(host: &Host, names: &[&str]) -> Vec<String> {
    names.iter().filter_map(|name| host.variable(name)).map(str::to_owned).collect()
}

fn root(url: &str) -> Option<&str> {
    let url = url.trim().trim_end_matches('/');
    Some(url.strip_suffix("/v1").or(url.strip_suffix("/v1beta")).unwrap_or(url)).filter(|root| !root.is_empty())
}
