//! Linear's GraphQL API: sending an operation, its errors, its paging, and its filters.

use std::sync::Arc;

use longshore_rules::{
    text,
    tracker::{BoardKey, Group, Person, Query, State, Ticket, TicketKey, Urgency},
};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use super::operations;
use crate::{
    Budget, Error, Result,
    error::found,
    http::{self, Dialect, Http, unreadable},
    tracker::{
        list,
        names::{self, COLOUR, Column, Label},
        string, time,
    },
};

const DIALECT: Dialect = Dialect { headers: &[], page: ("first", 50), free_revalidation: false };
/// The types of state. A group's first is the one that Longshore makes.
pub(super) const TYPES: [(&str, Group); 7] = [
    ("triage", Group::Triage),
    ("backlog", Group::Backlog),
    ("unstarted", Group::Unstarted),
    ("started", Group::Started),
    ("completed", Group::Done),
    ("canceled", Group::Cancelled),
    ("duplicate", Group::Cancelled),
];
/// Linear numbers them from 1.
pub(super) const PRIORITIES: [Urgency; 4] = [Urgency::Urgent, Urgency::High, Urgency::Medium, Urgency::Low];

pub struct Linear {
    http: Http,
    token: String,
    pub(super) me: OnceCell<Person>,
}

impl Linear {
    pub fn new(site: &Url, token: String, budget: Arc<dyn Budget>) -> Result<Self> {
        let root = site.join(if site.host_str() == Some("linear.app") { "https://api.linear.app" } else { "/" });
        Ok(Self { http: Http::new(root.map_err(unreadable)?, DIALECT, budget)?, token, me: OnceCell::new() })
    }

    /// What lies at `pointer` in the data. An answer with any error is not used: what it leaves out would read as absent.
    pub(super) async fn ask(&self, operation: &str, variables: Value, pointer: &str) -> Result<Value> {
        // An API key goes bare.
        let prefix = if self.token.starts_with("lin_api_") { "" } else { "Bearer " };
        let request = self.http.request(Method::POST, ["graphql"]).token(("authorization", prefix), &self.token);
        let request = request.json(json!({"query": operation, "variables": variables}));
        let answer = request.expecting(StatusCode::BAD_REQUEST).send().await?;
        let body: Value = answer.json()?;
        let Some(fault) = list(&body["errors"]).first() else {
            if body["data"]["done"]["success"] == false {
                return Err(Error::Transient("it did not make the change".into()));
            }
            let absent = || Error::NotFound(variables["id"].as_str().unwrap_or("such thing").to_owned());
            return body["data"].pointer(pointer).filter(|found| !found.is_null()).cloned().ok_or_else(absent);
        };
        let (cause, more) = (string(&fault["message"]), string(&fault["extensions"]["userPresentableMessage"]));
        let message = text::line(format!("{cause} {more}").replace(&self.token, "***").trim(), 500);
        // Linear's docs go by the code, and its SDK by the type.
        let (code, kind) = (string(&fault["extensions"]["code"]), string(&fault["extensions"]["type"]));
        Err(match (code.as_str(), kind.as_str()) {
            // Its bucket fills steadily, so there is no need to wait until it is full.
            ("RATELIMITED", _) | (_, "ratelimited") => self.http.pause(answer.pause_when_limited()).await,
            ("AUTHENTICATION_ERROR", _) | (_, "authentication error") => Error::BadCredentials(message),
            _ if cause.starts_with("Entity not found") => {
                Error::NotFound(variables["id"].as_str().map_or(message, Into::into))
            }
            ("FORBIDDEN", _) | (_, "forbidden" | "feature not accessible" | "usage limit exceeded") => {
                Error::Refused { status: 403, message }
            }
            (_, "lock timeout" | "internal error" | "network error") => Error::Transient(message),
            (_, "invalid input" | "user error") => Error::Refused { status: 400, message },
            _ if answer.status == StatusCode::BAD_REQUEST || fault["extensions"]["userError"] == true => {
                Error::Refused { status: 400, message }
            }
            _ => Error::Transient(message),
        })
    }

    /// Every node of the connection at `pointer`.
    pub(super) async fn nodes(&self, operation: &str, variables: Value, pointer: &str) -> Result<Vec<Value>> {
        http::nodes(|after| {
            let mut variables = variables.clone();
            variables["after"] = after.into();
            self.ask(operation, variables, pointer)
        })
        .await
    }

    /// It also answers for an issue that has moved to another team, or to the trash.
    pub(super) async fn issue(&self, key: &TicketKey) -> Result<Value> {
        let issue = self.ask(operations::ISSUE, json!({"id": key}), "/issue").await?;
        let is_it = self::key(&issue)? == *key && !is_gone(&issue);
        if is_it { Ok(issue) } else { Err(Error::NotFound(key.to_string())) }
    }

    pub(super) async fn find(&self, board: &BoardKey, mut filters: Vec<Value>) -> Result<Vec<Ticket>> {
        filters.push(json!({"team": {"key": {"eq": board}}}));
        let mut tickets = Vec::new();
        for issue in self.nodes(operations::ISSUES, json!({"filter": {"and": filters}}), "/issues").await? {
            let may_have_more = list(&issue["labels"]["nodes"]).len() >= operations::LISTED_LABELS;
            let whole = if may_have_more { found(self.issue(&key(&issue)?).await)? } else { Some(issue) };
            tickets.extend(whole.as_ref().map(read).transpose()?);
        }
        Ok(tickets)
    }

    /// Its id and its states.
    pub(super) async fn team(&self, board: &BoardKey) -> Result<(Value, Vec<Column>)> {
        let teams = self.ask(operations::TEAM, json!({"filter": {"key": {"eq": board}}}), "/teams/nodes").await?;
        let team = teams.get(0).ok_or_else(|| Error::NotFound(format!("team {board}")))?;
        let column = |it: &Value| Column { id: it["id"].clone(), state: state(it) };
        Ok((team["id"].clone(), list(&team["states"]["nodes"]).iter().map(column).collect()))
    }

    /// The team's own, and the workspace's.
    pub(super) async fn labels(&self, team: &Value) -> Result<Vec<Label>> {
        let all = self.nodes(operations::LABELS, json!({}), "/issueLabels").await?;
        Ok(all.iter().filter(|it| it["team"].is_null() || it["team"]["id"] == *team).map(Label::read).collect())
    }

    pub(super) async fn provide(&self, team: &Value, wanted: &[String], known: Vec<Label>) -> Result<Vec<Label>> {
        names::provide(wanted, known, |name| {
            let input = json!({"input": {"name": name, "color": COLOUR, "teamId": team}});
            self.ask(operations::MAKE_LABEL, input, "/done/issueLabel")
        })
        .await
    }
}

/// Linear archives finished issues by itself. Any other was archived by a person.
pub(super) fn is_gone(issue: &Value) -> bool {
    issue["trashed"] == true || !issue["archivedAt"].is_null() && !state(&issue["state"]).group.is_finished()
}

pub(super) fn key(issue: &Value) -> Result<TicketKey> {
    TicketKey::try_from(string(&issue["identifier"])).map_err(unreadable)
}

pub(super) fn person(user: &Value) -> Person {
    Person { id: string(&user["id"]), name: string(&user["displayName"]) }
}

pub(super) fn state(state: &Value) -> State {
    let group = TYPES.iter().find(|(name, _)| state["type"] == *name).map_or(Group::Started, |(_, group)| *group);
    State { name: string(&state["name"]), group }
}

pub(super) fn read(issue: &Value) -> Result<Ticket> {
    let priority = (1..).zip(PRIORITIES).find(|(number, _)| issue["priority"].as_f64() == Some(f64::from(*number)));
    Ok(Ticket {
        key: key(issue)?,
        url: string(&issue["url"]),
        title: string(&issue["title"]),
        body: text::normalise(&string(&issue["description"])),
        state: state(&issue["state"]),
        labels: names::of(&Label::all(&issue["labels"]["nodes"])),
        priority: priority.map(|(_, urgency)| urgency),
        author: person(&issue["creator"]),
        updated_at: time(&issue["updatedAt"])?,
    })
}

/// A native query is an `IssueFilter` in JSON, or else words to find.
pub(super) fn filters(query: &Query) -> Result<Vec<Value>> {
    let finished: Vec<_> = TYPES.iter().filter(|(_, group)| group.is_finished()).map(|(name, _)| name).collect();
    let named = |name: &String| json!({"name": {"eqIgnoreCase": name.trim()}});
    let mut filters = vec![json!({"state": {"type": {"nin": finished}}})];
    let states: Vec<_> = query.states.iter().map(named).collect();
    filters.extend((!states.is_empty()).then(|| json!({"state": {"or": states}})));
    filters.extend(query.labels.iter().map(|name| json!({"labels": {"some": named(name)}})));
    match query.native.as_deref().map(str::trim) {
        Some(filter) if filter.starts_with('{') => filters.push(serde_json::from_str(filter).map_err(|error| {
            Error::Refused { status: 400, message: format!("the query is not a filter in JSON: {error}") }
        })?),
        Some(words) => {
            let has = json!({"containsIgnoreCase": words});
            filters.push(json!({"or": [{"title": has}, {"description": has}]}));
        }
        None => {}
    }
    Ok(filters)
}
