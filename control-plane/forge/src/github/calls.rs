//! Sending a request about a repo, by REST or GraphQL, with a token that is good at that moment.

use longshore_rules::text;
use reqwest::Method;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Identity, Repo, app::Purpose};
use crate::{
    Error, GitCredential, Result,
    http::{Request, unreadable},
};

/// GraphQL answers what it can, and lists what it could not.
pub(super) struct Partial {
    pub data: Value,
    pub error: Option<Error>,
}

#[derive(Deserialize)]
struct Fault {
    #[serde(rename = "type")]
    kind: Option<String>,
    message: String,
}

impl Repo {
    pub(super) fn request<'a>(&'a self, method: Method, path: impl IntoIterator<Item = &'a str>) -> Request<'a> {
        self.connection.http.request(method, ["repos"].into_iter().chain(self.path.segments()).chain(path))
    }

    pub(super) fn get<'a>(&'a self, path: impl IntoIterator<Item = &'a str>) -> Request<'a> {
        self.request(Method::GET, path)
    }

    pub(super) fn owner(&self) -> &str {
        self.path.segments().next().unwrap_or_default()
    }

    /// Gives `request` its token and has `send` send it.
    pub(super) async fn call<'a, T, F>(&self, request: Request<'a>, send: impl Fn(Request<'a>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let app = match &self.connection.identity {
            Identity::Token(token) => return send(request.bearer(token)).await,
            Identity::App(app) => app,
        };
        let token = |refused| app.token(&self.connection.http, &self.path, Purpose::Api, refused);
        let first = token(None).await?.secret;
        match send(request.clone().bearer(&first)).await {
            // A token can be revoked before its time. Nothing was done, so even a write is safe to repeat.
            Err(Error::BadCredentials(_)) => {}
            answered => return answered,
        }
        let second = token(Some(&first)).await?.secret;
        send(request.bearer(&second)).await
    }

    pub(super) async fn write(&self, method: Method, path: &[&str], body: Value) -> Result<()> {
        self.call(self.request(method, path.iter().copied()).json(body), Request::send).await.map(drop)
    }

    pub(super) async fn credential(&self) -> Result<GitCredential> {
        let (password, lasts) = match &self.connection.identity {
            Identity::Token(token) => (token.clone(), None),
            Identity::App(app) => {
                let token = app.token(&self.connection.http, &self.path, Purpose::Git, None).await?;
                (token.secret.clone(), Some(token.lasts()))
            }
        };
        Ok(GitCredential { username: "x-access-token".into(), password, lasts })
    }

    /// What lies at `pointer` in the `repository` of a query's answer, which must have no error at all.
    pub(super) async fn query<T: DeserializeOwned>(&self, query: &str, variables: Value, pointer: &str) -> Result<T> {
        let Partial { mut data, error } = self.partial_query(query, variables).await?;
        error.map_or(Ok(()), Err)?;
        serde_json::from_value(data.pointer_mut(pointer).map(Value::take).unwrap_or_default()).map_err(unreadable)
    }

    /// The query takes `$owner` and `$name` beside `variables`. The data is its `repository`.
    pub(super) async fn partial_query(&self, query: &str, mut variables: Value) -> Result<Partial> {
        variables["owner"] = self.owner().into();
        variables["name"] = self.path.segments().last().into();
        let Partial { mut data, error } = self.graphql(query, variables).await?;
        match data.get_mut("repository").map(Value::take).filter(Value::is_object) {
            Some(data) => Ok(Partial { data, error }),
            None => Err(error.unwrap_or_else(|| unreadable("it names no repository"))),
        }
    }

    pub(super) async fn graphql(&self, query: &str, variables: Value) -> Result<Partial> {
        #[derive(Deserialize)]
        struct Envelope {
            #[serde(default)]
            data: Value,
            errors: Option<Vec<Fault>>,
        }
        let http = &self.connection.http;
        let request = http.request_at(Method::POST, self.connection.graphql.clone());
        let answer = self.call(request.json(json!({"query": query, "variables": variables})), Request::send).await?;
        let Envelope { data, errors } = answer.json()?;
        let faults = errors.unwrap_or_default();
        if faults.iter().any(Fault::is_rate_limit) {
            return Err(http.pause(answer.pause_when_limited()).await);
        }
        Ok(Partial { data, error: faults.first().map(Fault::error) })
    }
}

impl Fault {
    fn error(&self) -> Error {
        let message = text::line(&self.message, 500);
        match self.kind.as_deref() {
            Some("NOT_FOUND") => {
                Error::NotFound(message.trim_start_matches("Could not resolve to a ").trim_end_matches('.').into())
            }
            Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => Error::Refused { status: 403, message },
            Some("UNPROCESSABLE") => Error::Refused { status: 422, message },
            // Timeouts and internal errors have no type of their own.
            _ => Error::Transient(message),
        }
    }

    fn is_rate_limit(&self) -> bool {
        self.kind.as_deref().is_some_and(|kind| kind.starts_with("RATE_LIMIT"))
            || self.message.contains("secondary rate limit")
    }
}
