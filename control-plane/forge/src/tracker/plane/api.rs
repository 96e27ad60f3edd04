//! Plane's REST API: requests, its paging, and the ids behind a project's and a work item's keys.

use std::sync::{Arc, Mutex, PoisonError};

use longshore_rules::tracker::{BoardKey, Group, Person, State, Ticket, TicketKey, Urgency};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use crate::{
    Budget, Error, Result,
    http::{Dialect, Http, Request, beneath, by_cursor, unreadable},
    tracker::{
        list,
        names::{self, COLOUR, Column, Label},
        rich, string, time,
    },
};

const DIALECT: Dialect =
    Dialect { headers: &[("accept", "application/json")], page: ("per_page", 100), free_revalidation: false };
/// With these, a work item needs no further request.
pub(super) const EXPAND: &str = "state,labels,created_by";
pub(super) const GROUPS: [(&str, Group); 6] = [
    ("triage", Group::Triage),
    ("backlog", Group::Backlog),
    ("unstarted", Group::Unstarted),
    ("started", Group::Started),
    ("completed", Group::Done),
    ("cancelled", Group::Cancelled),
];

pub struct Plane {
    http: Http,
    site: Url,
    token: String,
    /// Each with its id.
    projects: Mutex<Vec<(BoardKey, String)>>,
    pub(super) me: OnceCell<Person>,
}

impl Plane {
    pub fn new(site: &Url, token: String, budget: Arc<dyn Budget>) -> Result<Self> {
        let hosted = site.host_str() == Some("app.plane.so");
        let root = site.join(if hosted { "https://api.plane.so/api/v1" } else { "/api/v1" }).map_err(unreadable)?;
        let http = Http::new(root, DIALECT, budget)?;
        Ok(Self { http, site: site.clone(), token, projects: Mutex::default(), me: OnceCell::new() })
    }

    /// Every path ends in a slash.
    pub(super) fn request(&self, method: Method, path: &[&str]) -> Request<'_> {
        self.http.request(method, [path, &[""]].concat()).token(("x-api-key", ""), &self.token)
    }

    pub(super) fn workspace(&self, method: Method, path: &[&str]) -> Request<'_> {
        self.request(method, &[&["workspaces", self.site.path().trim_matches('/')], path].concat())
    }

    pub(super) fn within(&self, method: Method, project: &str, path: &[&str]) -> Request<'_> {
        self.workspace(method, &[&["projects", project], path].concat())
    }

    /// Beneath a work item, as the API shows one.
    pub(super) fn on(&self, method: Method, item: &Value, path: &[&str]) -> Request<'_> {
        self.within(method, &string(&item["project"]), &[&["work-items", &string(&item["id"])], path].concat())
    }

    /// The pages of a list, up to the first that ends with an item that is `enough`.
    pub(super) async fn until(
        &self,
        request: Request<'_>,
        enough: impl Fn(&Value) -> bool + Sync,
    ) -> Result<Vec<Value>> {
        let (request, enough) = (&request.query(DIALECT.page.0, DIALECT.page.1), &enough);
        by_cursor(|cursor| async move {
            let page: Value = cursor.iter().fold(request.clone(), |it, at| it.query("cursor", at)).one().await?;
            let more = page["next_page_results"] == true && !list(&page["results"]).last().is_some_and(enough);
            Ok((page["results"].clone(), more.then(|| string(&page["next_cursor"]))))
        })
        .await
    }

    pub(super) async fn all(&self, request: Request<'_>) -> Result<Vec<Value>> {
        self.until(request, |_| false).await
    }

    async fn project_where(&self, is_it: impl Fn(&(BoardKey, String)) -> bool) -> Result<Option<(BoardKey, String)>> {
        let known = || self.projects.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known().iter().find(|it| is_it(it)).cloned();
        if found.is_some() {
            return Ok(found);
        }
        let pair = |it: &Value| Some((BoardKey::parse(&string(&it["identifier"])).ok()?, string(&it["id"])));
        let all: Vec<_> = self.all(self.workspace(Method::GET, &["projects"])).await?.iter().filter_map(pair).collect();
        known().clone_from(&all);
        Ok(all.into_iter().find(is_it))
    }

    pub(super) async fn project(&self, board: &BoardKey) -> Result<String> {
        let found = self.project_where(|(key, _)| key == board).await?;
        found.map(|(_, id)| id).ok_or_else(|| Error::NotFound(format!("project {board}")))
    }

    pub(super) async fn item(&self, key: &TicketKey) -> Result<Value> {
        self.workspace(Method::GET, &["work-items", &key.to_string()]).query("expand", EXPAND).one().await
    }

    pub(super) async fn by_id(&self, project: &str, id: &str) -> Result<Ticket> {
        let item = self.within(Method::GET, project, &["work-items", id]).query("expand", EXPAND).one().await?;
        let board = self.project_where(|(_, id)| id == project).await?;
        self.read(&board.ok_or_else(|| Error::NotFound(format!("project {project}")))?.0, &item)
    }

    /// The last changed first. The list has no filter.
    pub(super) async fn items(&self, board: &BoardKey, enough: impl Fn(&Value) -> bool + Sync) -> Result<Vec<Value>> {
        let request = self.within(Method::GET, &self.project(board).await?, &["work-items"]);
        self.until(request.query("expand", EXPAND).query("order_by", "-updated_at"), enough).await
    }

    pub(super) fn read(&self, board: &BoardKey, item: &Value) -> Result<Ticket> {
        let key = board.ticket(item["sequence_id"].as_u64().ok_or_else(|| unreadable("a work item has no number"))?);
        Ok(Ticket {
            url: beneath(&self.site, ["browse", &key.to_string(), ""]).into(),
            key,
            title: string(&item["name"]),
            body: rich::from_html(&string(&item["description_html"]))?,
            state: state(&item["state"]),
            labels: names::of(&Label::all(&item["labels"])),
            priority: Urgency::named(&string(&item["priority"])),
            author: person(&item["created_by"]),
            updated_at: time(&item["updated_at"])?,
        })
    }

    pub(super) async fn columns(&self, project: &str) -> Result<Vec<Column>> {
        let states = self.all(self.within(Method::GET, project, &["states"])).await?;
        Ok(states.iter().map(|it| Column { id: it["id"].clone(), state: state(it) }).collect())
    }

    pub(super) async fn labels(&self, project: &str) -> Result<Vec<Label>> {
        Ok(self.all(self.within(Method::GET, project, &["labels"])).await?.iter().map(Label::read).collect())
    }

    /// The ids of the labels of these names, which are made where the project lacks them.
    pub(super) async fn provide(&self, project: &str, wanted: &[String]) -> Result<Vec<Value>> {
        let known = if wanted.is_empty() { Vec::new() } else { self.labels(project).await? };
        let make = |name: String| {
            self.within(Method::POST, project, &["labels"]).json(json!({"name": name, "color": COLOUR})).one()
        };
        Ok(names::provide(wanted, known, make).await?.into_iter().map(|label| label.id).collect())
    }

    /// The work items that wait in the project's intake, where no other request shows them.
    pub(super) async fn pending(&self, board: &BoardKey) -> Result<Vec<Value>> {
        const PENDING: i64 = -2;
        let project = self.project(board).await?;
        let entries = self.all(self.within(Method::GET, &project, &["intake-issues"])).await?;
        let pending = entries.iter().filter(|it| it["status"] == PENDING && it["issue_detail"].is_object());
        let mut items: Vec<_> = pending.map(|it| it["issue_detail"].clone()).collect();
        // Here a label is its id, whatever `expand` says.
        if items.iter().any(|item| !list(&item["labels"]).is_empty()) {
            let known = self.labels(&project).await?;
            let whole = |label: &Value| {
                let known = known.iter().find(|it| it.id == *label.get("id").unwrap_or(label))?;
                Some(json!({"id": known.id, "name": known.name}))
            };
            for item in &mut items {
                item["labels"] = list(&item["labels"]).iter().filter_map(whole).collect();
            }
        }
        Ok(items)
    }
}

/// From an object, or from a bare id.
pub(super) fn person(user: &Value) -> Person {
    let id = string(user.get("id").unwrap_or(user));
    Person { name: user["display_name"].as_str().unwrap_or(&id).to_owned(), id }
}

pub(super) fn state(state: &Value) -> State {
    let group = GROUPS.iter().find(|(name, _)| state["group"] == *name).map_or(Group::Backlog, |(_, group)| *group);
    State { name: string(&state["name"]), group }
}
