//! Jira Cloud's REST API, version 3: requests, its two ways of paging, and JQL.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use longshore_rules::tracker::{BoardKey, Group, Person, Query, State, Ticket, TicketKey, Urgency};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use crate::{
    Budget, Error, Result,
    error::found,
    http::{Dialect, Http, Request, beneath, by_cursor, unreadable},
    tracker::{
        list,
        names::{self, Column, Label},
        rich, string, time,
    },
};

const DIALECT: Dialect =
    Dialect { headers: &[("accept", "application/json")], page: ("maxResults", 100), free_revalidation: false };
pub(super) const FIELDS: &str = "summary,description,status,labels,priority,creator,updated";

pub struct Jira {
    http: Http,
    site: Url,
    login: String,
    pub(super) me: OnceCell<Person>,
}

impl Jira {
    pub fn new(site: &Url, email: &str, token: &str, budget: Arc<dyn Budget>) -> Result<Self> {
        let http = Http::new(beneath(site, ["rest", "api", "3"]), DIALECT, budget)?;
        let login = BASE64_STANDARD.encode(format!("{email}:{token}"));
        Ok(Self { http, site: site.clone(), login, me: OnceCell::new() })
    }

    pub(super) fn request(&self, method: Method, path: &[&str]) -> Request<'_> {
        self.http.request(method, path).token(("authorization", "Basic "), &self.login)
    }

    pub(super) fn on(&self, method: Method, key: &TicketKey, path: &[&str]) -> Request<'_> {
        self.request(method, &[&["issue", &key.to_string()], path].concat())
    }

    /// Jira answers a token that it does not know as it answers a stranger: with nothing found.
    pub(super) async fn unless_signed_out<T>(&self, result: Result<T>) -> Result<T> {
        if matches!(result, Err(Error::NotFound(_) | Error::Refused { status: 400, .. })) {
            self.request(Method::GET, &["myself"]).send().await?;
        }
        result
    }

    /// It also answers for an issue that has moved to another project, under the new key.
    pub(super) async fn issue(&self, key: &TicketKey, fields: &str) -> Result<Value> {
        let issue = self.on(Method::GET, key, &[]).query("fields", fields).one::<Value>().await;
        match found(self.unless_signed_out(issue).await)? {
            Some(issue) if self::key(&issue)? == *key => Ok(issue),
            _ => Err(Error::NotFound(format!("issue {key}"))),
        }
    }

    /// The list under `name` in each page, where pages are counted by `startAt`.
    pub(super) async fn counted(&self, request: Request<'_>, name: &str) -> Result<Vec<Value>> {
        let request = &request.query(DIALECT.page.0, DIALECT.page.1);
        by_cursor(|start| async move {
            let mut page: Value = request.clone().query("startAt", start.as_deref().unwrap_or("0")).one().await?;
            let (start, count) = (page["startAt"].as_u64().unwrap_or_default(), list(&page[name]).len() as u64);
            let more = count > 0 && Some(start + count) < page["total"].as_u64();
            Ok((page.get_mut(name).map(Value::take).unwrap_or_default(), more.then(|| (start + count).to_string())))
        })
        .await
    }

    pub(super) async fn find(&self, jql: &str) -> Result<Vec<Ticket>> {
        let issues = by_cursor(|token| async move {
            let fields: Vec<_> = FIELDS.split(',').collect();
            let mut search =
                json!({"jql": format!("{jql} ORDER BY key"), "fields": fields, "maxResults": DIALECT.page.1});
            if let Some(token) = token {
                search["nextPageToken"] = token.into();
            }
            let answer = self.request(Method::POST, &["search", "jql"]).json(search).send().await?;
            if answer.header("x-seraph-loginreason").is_some_and(|reason| reason.contains("FAILED")) {
                return Err(Error::BadCredentials("the address or the token is wrong".into()));
            }
            let page: Value = answer.json()?;
            Ok((page["issues"].clone(), page["nextPageToken"].as_str().map(Into::into)))
        });
        self.unless_signed_out(issues.await).await?.iter().map(|issue| self.read(issue)).collect()
    }

    pub(super) fn read(&self, issue: &Value) -> Result<Ticket> {
        let (key, fields) = (key(issue)?, &issue["fields"]);
        Ok(Ticket {
            url: beneath(&self.site, ["browse", &key.to_string()]).into(),
            key,
            title: string(&fields["summary"]),
            body: rich::from_adf(&fields["description"])?,
            state: state(&fields["status"]),
            labels: names::of(&Label::all(&fields["labels"])),
            priority: Urgency::named(&string(&fields["priority"]["name"])),
            // The reporter is whoever the creator names.
            author: person(&fields["creator"]),
            updated_at: time(&fields["updated"])?,
        })
    }

    /// The project's types of issue, each with its statuses.
    pub(super) async fn types(&self, board: &BoardKey) -> Result<Vec<Value>> {
        self.unless_signed_out(self.request(Method::GET, &["project", board.as_str(), "statuses"]).one().await).await
    }
}

pub(super) fn key(issue: &Value) -> Result<TicketKey> {
    TicketKey::try_from(string(&issue["key"])).map_err(unreadable)
}

pub(super) fn person(account: &Value) -> Person {
    Person { id: string(&account["accountId"]), name: string(&account["displayName"]) }
}

/// Jira has three categories, so a status's name tells the rest.
pub(super) fn state(status: &Value) -> State {
    let name = string(&status["name"]);
    let group = match (status["statusCategory"]["key"].as_str(), names::group(&name)) {
        (Some("done"), Some(Group::Cancelled)) => Group::Cancelled,
        (Some("done"), _) => Group::Done,
        (Some("indeterminate"), _) => Group::Started,
        (_, Some(group @ (Group::Triage | Group::Backlog))) => group,
        _ => Group::Unstarted,
    };
    State { name, group }
}

pub(super) fn columns(types: &[Value]) -> Vec<Column> {
    let mut columns: Vec<Column> = Vec::new();
    for status in types.iter().flat_map(|kind| list(&kind["statuses"])) {
        if columns.iter().all(|column| column.id != status["id"]) {
            columns.push(Column { id: status["id"].clone(), state: state(status) });
        }
    }
    columns
}

/// JQL's strings are escaped as JSON's are.
pub(super) fn quoted(text: &str) -> String {
    Value::from(text.trim()).to_string()
}

pub(super) fn jql(board: &BoardKey, query: &Query) -> String {
    let mut clauses = vec![format!("project = {}", quoted(board.as_str())), "statusCategory != Done".into()];
    let states: Vec<_> = query.states.iter().map(|name| quoted(name)).collect();
    clauses.extend((!states.is_empty()).then(|| format!("status in ({})", states.join(", "))));
    clauses.extend(query.labels.iter().map(|name| format!("labels = {}", quoted(name))));
    let native = query.native.as_deref().map(unordered).filter(|native| !native.is_empty());
    clauses.extend(native.map(|native| format!("({native})")));
    clauses.join(" AND ")
}

/// A query copied from Jira ends in an order, which cannot stand in brackets.
fn unordered(native: &str) -> &str {
    let (mut quote, mut is_escaped, mut is_within_word) = (None, false, false);
    for (at, character) in native.char_indices() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' | '\'' if quote.is_none() => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            'o' | 'O' if quote.is_none() && !is_within_word && begins_order(&native[at..]) => {
                return native[..at].trim();
            }
            _ => {}
        }
        is_within_word = character.is_alphanumeric() || character == '_';
    }
    native.trim()
}

fn begins_order(text: &str) -> bool {
    let mut words = text.split_whitespace();
    ["order", "by"].iter().all(|wanted| words.next().is_some_and(|word| word.eq_ignore_ascii_case(wanted)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_query_loses_its_order_and_nothing_that_it_quotes(
            texts in prop::collection::vec((r#"( order by |["'\\é ]){0,4}"#, "[\"']"), 0..3),
            order in r#"([ \n](order|ORDER)[ \n]{1,2}(by|BY) (rank|"order by" DESC))? ?"#,
        ) {
            let clause = |(text, quote): &(String, String)| {
                format!("text ~ {quote}{}{quote}", text.replace('\\', r"\\").replace(quote, &format!(r"\{quote}")))
            };
            let query = texts.iter().map(clause).collect::<Vec<_>>().join(" OR ");
            assert_eq!(unordered(&format!("{query}{order}")), query);
        }
    }
}
