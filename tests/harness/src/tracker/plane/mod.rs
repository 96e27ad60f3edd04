//! Plane, as its docs and the source of its API describe it. It has one workspace, `acme`.

mod shapes;

use std::cmp::Reverse;

use serde_json::{Value, json};

use self::shapes::page;
use super::{Desk, strings, text};
use crate::hosting::{Dialect, Host, Hosting, Reply, Request, Ticket};

pub type Plane = Hosting<Api>;

/// The state of what waits in the intake. No list of states has it.
const TRIAGE: &str = "Triage";

#[derive(Default)]
pub struct Api {
    /// Every request is over the limit.
    pub throttled: bool,
    /// It is of a version that does not tell of relations.
    pub without_relations: bool,
    /// Longshore's account is a project's member, and no admin.
    pub mere_member: bool,
    /// Relations still name these items.
    pub archived: Vec<u64>,
    /// These are in projects that Longshore's account is no member of.
    pub foreign: Vec<u64>,
}

/// The error is the reply that refuses.
type Outcome<T = Reply> = Result<T, Reply>;

struct Call<'a> {
    api: &'a Api,
    host: &'a mut Host,
    request: &'a Request,
    by: String,
    expand: String,
}

impl Desk for Api {
    const SITE: &'static str = "/acme";
    const STATES: &'static [(&'static str, &'static str)] = &[
        ("Backlog", "backlog"),
        ("Todo", "unstarted"),
        ("In Progress", "started"),
        ("Needs Input", "started"),
        ("In Review", "started"),
        ("Done", "completed"),
        ("Cancelled", "cancelled"),
    ];

    fn page(ticket: &Ticket) -> String {
        format!("acme/browse/{}/", ticket.key())
    }

    fn typed(markdown: &str) -> Value {
        shapes::typed(markdown).into()
    }
}

impl Dialect for Api {
    const KIND: &'static str = "plane";

    fn answer(&mut self, host: &mut Host, request: &Request) -> Reply {
        let Some(by) = request.header("x-api-key").and_then(|key| host.user_with_token(key)).map(|it| it.login.clone())
        else {
            return Reply::json(403, &json!({"detail": "Given API token is not valid"}));
        };
        if self.throttled {
            let refusal = json!({"error_code": 5900, "error_message": "RATE_LIMIT_EXCEEDED"});
            return Reply::json(429, &refusal).header("retry-after", 40);
        }
        let (path, expand) = (request.path(), request.query("expand").unwrap_or_default());
        let ["api", "v1", path @ .., ""] = &path[..] else { return absent() };
        Call { api: self, host, request, by, expand }.route(&request.method, path).unwrap_or_else(|refusal| refusal)
    }
}

impl Call<'_> {
    fn route(&mut self, method: &str, path: &[&str]) -> Outcome {
        let found = match (method, path) {
            ("GET", ["users", "me"]) => shapes::user(&self.by),
            ("GET", ["workspaces", "acme", "members"]) => self.host.users.keys().map(|it| shapes::user(it)).collect(),
            ("GET", ["workspaces", "acme", "projects"]) => {
                page(self.request, self.host.boards.keys().map(|it| json!({"id": shapes::id(it), "identifier": it})))
            }
            ("GET", ["workspaces", "acme", "work-items", key]) => {
                self.item(self.host.ticket_named(key).filter(|it| it.state != TRIAGE).ok_or_else(absent)?.id)
            }
            (_, ["workspaces", "acme", "projects", id, rest @ ..]) => {
                let board = shapes::name(id).filter(|name| self.host.boards.contains_key(name)).ok_or_else(absent)?;
                self.route_project(method, &board, rest)?
            }
            _ => return Err(absent()),
        };
        Ok(Reply::json(if method == "POST" { 201 } else { 200 }, &found))
    }

    fn route_project(&mut self, method: &str, name: &str, path: &[&str]) -> Outcome<Value> {
        let (board, request) = (&self.host.boards[name], self.request);
        let (sent, tickets) = (&request.body, board.tickets.values());
        let with_id = |id: &str| board.tickets.values().find(|it| it.id.to_string() == id).cloned().ok_or_else(absent);
        Ok(match (method, path) {
            ("GET", ["states"]) => page(request, board.states.iter().map(|(it, _)| shapes::state(self.host, name, it))),
            ("GET", ["labels"]) => page(request, board.labels.iter().map(|it| shapes::label(it))),
            ("POST", ["states" | "labels"]) => {
                let (new, board) = (text(&sent["name"]), self.host.board(name));
                match sent["group"].as_str() {
                    Some(group) if board.states.iter().all(|it| it.0 != new) => {
                        board.states.push((new.clone(), group.into()));
                    }
                    None if !board.labels.contains(&new) => board.labels.push(new.clone()),
                    _ => return Err(Reply::json(409, &json!({"error": "The name already exists in the project"}))),
                }
                shapes::label(&new)
            }
            ("GET", ["work-items"]) => {
                let mut listed: Vec<_> = tickets.rev().filter(|it| it.state != TRIAGE).collect();
                if request.query("order_by").is_some_and(|order| order == "-updated_at") {
                    listed.sort_by_key(|ticket| Reverse(ticket.updated));
                }
                page(request, listed.into_iter().map(|it| shapes::item(self.host, it, &self.expand)))
            }
            ("POST", ["work-items"]) if text(&sent["name"]).is_empty() => {
                return Err(Reply::json(400, &json!({"name": ["This field may not be blank."]})));
            }
            ("POST", ["work-items"]) => {
                let id = self.host.file(&self.by, name, &text(&sent["name"]), sent["description_html"].clone());
                self.update(id)
            }
            ("GET", ["intake-issues"]) => {
                let entry = |it: &Ticket| json!({"status": -2, "issue_detail": shapes::item(self.host, it, "state")});
                page(request, tickets.filter(|it| it.state == TRIAGE).map(entry))
            }
            ("PATCH", ["intake-issues", _]) if self.api.mere_member => json!({"status": -2}),
            ("PATCH", ["intake-issues", id]) => {
                let id = with_id(id)?.id;
                self.host.amend(id, |it| it.state = "Backlog".into());
                json!({"status": sent["status"]})
            }
            (_, ["work-items", id, rest @ ..]) => {
                let ticket = with_id(id)?;
                self.route_item(method, &ticket, rest)?
            }
            _ => return Err(absent()),
        })
    }

    fn route_item(&mut self, method: &str, ticket: &Ticket, path: &[&str]) -> Outcome<Value> {
        let (request, sent) = (self.request, &self.request.body);
        Ok(match (method, path) {
            ("GET", []) if self.api.archived.contains(&ticket.id) => return Err(absent()),
            ("GET", []) if self.api.foreign.contains(&ticket.id) => {
                return Err(Reply::json(403, &json!({"detail": "You do not have permission to perform this action."})));
            }
            ("GET", []) => self.item(ticket.id),
            ("PATCH", []) => self.update(ticket.id),
            ("GET", ["comments"]) => {
                page(request, ticket.notes.iter().rev().map(|it| shapes::comment(it, &self.expand)))
            }
            ("POST", ["comments"]) => {
                shapes::comment(&self.host.note(&self.by, ticket.id, sent["comment_html"].clone()), "")
            }
            ("GET", ["links"]) => page(request, ticket.links.iter().map(|(url, _)| json!({"url": url}))),
            ("POST", ["links"]) if ticket.links.iter().any(|(url, _)| sent["url"] == *url) => {
                return Err(Reply::json(400, &json!({"error": "URL already exists for this Issue"})));
            }
            ("POST", ["links"]) => {
                self.host.amend(ticket.id, |it| it.links.push((text(&sent["url"]), String::new())));
                sent.clone()
            }
            ("GET", ["relations"]) if !self.api.without_relations => {
                let link = |id: &u64| json!({"project_id": shapes::id(&self.host.ticket(*id).board), "issue_id": id.to_string()});
                json!({"blocking": [], "blocked_by": ticket.blockers.iter().map(link).collect::<Value>()})
            }
            _ => return Err(absent()),
        })
    }

    fn update(&mut self, id: u64) -> Value {
        let sent = &self.request.body;
        self.host.amend(id, |ticket| {
            if let Some(state) = sent["state"].as_str() {
                ticket.state = shapes::name(state).unwrap();
            }
            if sent["labels"].is_array() {
                ticket.labels = strings(&sent["labels"]).iter().map(|id| shapes::name(id).unwrap()).collect();
            }
            if let Some(priority) = sent["priority"].as_str() {
                ticket.priority = Some(priority.into());
            }
        });
        self.item(id)
    }

    fn item(&self, id: u64) -> Value {
        shapes::item(self.host, self.host.ticket(id), &self.expand)
    }
}

fn absent() -> Reply {
    Reply::json(404, &json!({"error": "The requested resource does not exist."}))
}
