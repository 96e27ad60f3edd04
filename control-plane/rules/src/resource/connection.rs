//! A forge, and the account that Longshore has on it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Document, Kind, Reference, Repo};
use crate::{
    forge::{ForgeKind, RepoPath, Site},
    refusal::{At, Refusal},
    text,
};

/// With fewer, reading one pull request would not fit between two pauses.
const LEAST_REQUESTS: u32 = 240;

/// A forge, and the account that Longshore has on it. Its secrets are the deployment's, not a project's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Connection {
    #[serde(rename = "type")]
    pub kind: ForgeKind,
    /// The forge's front page. Default: `https://github.com` or `https://gitlab.com`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The secret that holds an access token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_secret: Option<String>,
    /// In place of a token, a GitHub App's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app_id: Option<u64>,
    /// The secret that holds that App's private key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app_key_secret: Option<String>,
    /// The secret with which the forge signs its webhooks. Without one, none is accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook_secret: Option<String>,
    /// For all replicas together. Default: 4000 on GitHub, and 60000 elsewhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = LEAST_REQUESTS))]
    pub requests_per_hour: Option<u32>,
}

impl Connection {
    pub fn site(&self) -> Result<Site, Refusal> {
        let given = match (&self.url, self.kind) {
            (Some(url), _) => url,
            (None, ForgeKind::GitHub) => "https://github.com",
            (None, ForgeKind::GitLab) => "https://gitlab.com",
            (None, ForgeKind::Gitea) => {
                return Err(Refusal::invalid("a connection to Gitea needs its URL").hint("give it with --url"));
            }
        };
        // It is not quoted, since it may hold a token.
        let refuse = |fault: &str| {
            Err(Refusal::invalid(format!("the connection's URL {fault}"))
                .hint("give the forge's front page, such as https://git.example.com, and a token with --token-secret"))
        };
        let is_api = |url: &Url| {
            let path = url.path().trim_end_matches('/');
            url.host_str() == Some("api.github.com")
                || ["/api/v1", "/api/v3", "/api/v4"].iter().any(|it| path.ends_with(it))
        };
        match Url::parse(given).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
            None => refuse("is not an http or https URL"),
            Some(url) if !url.username().is_empty() || url.password().is_some() => refuse("holds credentials"),
            Some(url) if url.query().is_some() || url.fragment().is_some() => refuse("has a query or a fragment"),
            Some(url) if is_api(&url) => refuse("is that of the API"),
            Some(url) if self.kind == ForgeKind::GitHub && url.path() != "/" => refuse("has a path, as no GitHub does"),
            Some(url) => Ok(Site { kind: self.kind, url }),
        }
    }

    /// A burst adds a quarter, which with GitHub's default comes to its limit of 5,000.
    pub fn requests_per_hour(&self) -> u32 {
        self.requests_per_hour.unwrap_or(if self.kind == ForgeKind::GitHub { 4000 } else { 60_000 })
    }

    /// The secret that holds the token or the App's key.
    pub fn credentials_secret(&self) -> &str {
        self.token_secret.as_deref().or(self.app_key_secret.as_deref()).unwrap_or_default()
    }

    /// Where `repo` is on this forge.
    pub fn path_of(&self, repo: &Repo) -> Result<RepoPath, Refusal> {
        let site = self.site()?;
        match &repo.forge_path {
            Some(path) => site
                .path(path)
                .ok_or_else(|| {
                    Refusal::invalid(format!("{path:?} is not the path of a repo on {}", site.url))
                        .hint("write it as OWNER/NAME")
                })
                .at(["forge_path"]),
            None => site
                .repo(&repo.url)
                .ok_or_else(|| {
                    Refusal::invalid(format!("{} is not the URL of a repo on {}", repo.url, site.url))
                        .hint("correct the URL or the connection, or name the repo with --forge-path OWNER/NAME")
                })
                .at(["url"]),
        }
    }
}

impl Document for Connection {
    const KIND: Kind = Kind::Connection;

    fn validate(&self) -> Result<(), Refusal> {
        self.url.iter().try_for_each(|it| text::check_value("connection's URL", it, 2048)).at(["url"])?;
        self.site().at(["url"])?;
        if self.requests_per_hour() < LEAST_REQUESTS {
            return Err(Refusal::invalid(format!("a connection needs at least {LEAST_REQUESTS} requests an hour")))
                .at(["requests_per_hour"]);
        }
        let (fault, hint) = match (&self.token_secret, self.app_id, &self.app_key_secret) {
            (Some(_), None, None) => return Ok(()),
            (None, None, None) => {
                ("has no token", "keep one with `longshore secret set`, and name it with --token-secret")
            }
            _ if self.kind != ForgeKind::GitHub => ("names an App, which only GitHub has", "use --token-secret alone"),
            (None, Some(_), Some(_)) => return Ok(()),
            (Some(_), ..) => ("has both a token and an App", "keep one, and remove the other with --unset"),
            (None, ..) => ("has half of an App", "give both --app-id and --app-key-secret"),
        };
        Err(Refusal::invalid(format!("the connection {fault}")).hint(hint))
    }

    fn references(&self) -> Vec<Reference> {
        let named = [
            ("token_secret", &self.token_secret),
            ("app_key_secret", &self.app_key_secret),
            ("webhook_secret", &self.webhook_secret),
        ];
        named.into_iter().filter_map(|(field, name)| Some(Reference::secret(name.as_ref()?, [field]))).collect()
    }
}
