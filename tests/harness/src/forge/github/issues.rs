//! Issues, with their labels, comments, sub-issues and dependencies.

use serde_json::{Value, json};

use super::{
    Api, Call, Outcome, invalid, not_found,
    shapes::{self, Fields, LONG_AGO},
};
use crate::{
    hosting::{Host, Note, Reply, Request, Ticket},
    tracker::{Desk, strings, text},
};

impl Desk for Api {
    const SCOPE: Option<&'static str> = Some(": ");

    fn page(ticket: &Ticket) -> String {
        format!("{}/issues/{}", ticket.board, ticket.number)
    }
}

/// It knows the qualifiers `repo:` and `label:`, passes over `is:`, and looks for the other words.
pub(super) fn search(host: &Host, request: &Request, is_slow: bool) -> Reply {
    const MOST_HITS: usize = 1000;
    let (query, mut is_quoted) = (request.query("q").unwrap(), false);
    let words = query.split(|letter| {
        is_quoted ^= letter == '"';
        letter == ' ' && !is_quoted
    });
    let words: Vec<_> = words.collect();
    let holds = |ticket: &Ticket, word: &str| match word.split_once(':') {
        Some(("repo", repo)) => ticket.board.eq_ignore_ascii_case(repo),
        Some(("label", name)) => ticket.labels.iter().any(|label| label == name.trim_matches('"')),
        Some(("is", _)) => ticket.state == "open",
        _ => ticket.mentions(word),
    };
    let mut hits: Vec<_> = host.tickets().filter(|it| words.iter().all(|word| holds(it, word))).collect();
    if [request.query("sort"), request.query("order")] != ["created", "asc"].map(|it| Some(it.to_owned())) {
        hits.reverse();
    }
    let page = request.page(hits.iter().take(if is_slow { 1 } else { MOST_HITS }), 30);
    if (page.number - 1) * page.size >= MOST_HITS {
        return super::refusal(422, "Only the first 1000 search results are available");
    }
    let items: Vec<_> = page.items.into_iter().map(|ticket| issue(host, ticket).each("score", 1)).collect();
    let found =
        json!({"total_count": hits.len(), "incomplete_results": is_slow, "search_type": "lexical", "items": items});
    Reply::json(200, &found).linked(page.link)
}

impl Call<'_> {
    pub(super) fn stored_issue(&self, number: &str) -> Option<Ticket> {
        self.host.ticket_named(&format!("{}#{number}", self.repo)).cloned()
    }

    /// Pull requests are listed as issues too.
    pub(super) fn list_issues(&self) -> Reply {
        let (labels, since) = (self.request.query("labels"), self.request.query("since").map(|it| it.parse().unwrap()));
        let all = self.request.query("state").is_some_and(|state| state == "all");
        let has =
            |it: &Ticket| labels.iter().flat_map(|it| it.split(',')).all(|name| it.labels.iter().any(|it| it == name));
        let listed =
            |it: &&Ticket| it.board == self.repo && (all || it.state == "open") && Some(it.updated) >= since && has(it);
        let issues = self.host.tickets().rev().filter(listed).map(|ticket| issue(self.host, ticket));
        let pulls = self.stored().pulls.keys().filter(|_| labels.is_none()).map(|number| self.pull_as_issue(*number));
        self.list(pulls.chain(issues))
    }

    pub(super) fn pull_as_issue(&self, number: u64) -> Value {
        let pull = &self.stored().pulls[&number];
        let (board, author, title) = (self.repo.clone(), pull.author.clone(), pull.title.clone());
        let ticket = Ticket { id: number, board, number, author, title, state: "open".into(), ..Ticket::default() };
        let url = self.url(&format!("pulls/{number}"));
        issue(self.host, &ticket).each("pull_request", json!({"url": url}).links(&url, "diff html patch"))
    }

    pub(super) fn create_issue(&mut self) -> Outcome {
        let new = &self.request.body;
        let id = self.host.file(&self.by, &self.repo, &text(&new["title"]), new["body"].clone());
        self.add_labels(id);
        Ok(Reply::json(201, &issue(self.host, self.host.ticket(id))))
    }

    pub(super) fn list_labels(&mut self) -> Reply {
        let names = self.host.board(&self.repo).labels.clone();
        self.list(names.iter().map(|name| label(self.host, name)))
    }

    pub(super) fn create_label(&mut self) -> Outcome {
        self.must_write()?;
        let (name, known) = (text(&self.request.body["name"]), &mut self.host.board(&self.repo).labels);
        if known.iter().any(|other| other.eq_ignore_ascii_case(&name)) {
            return Err(invalid(&json!({"resource": "Label", "code": "already_exists", "field": "name"})));
        }
        known.push(name.clone());
        Ok(Reply::json(201, &label(self.host, &name)))
    }

    pub(super) fn route_issue(&mut self, method: &str, ticket: &Ticket, path: &[&str]) -> Outcome {
        let (id, sent) = (ticket.id, &self.request.body);
        let show = |host: &Host, id: u64| issue(host, host.ticket(id));
        let labels = |host: &Host| host.ticket(id).labels.iter().map(|name| label(host, name)).collect::<Value>();
        Ok(match (method, path) {
            ("GET", []) => Reply::json(200, &show(self.host, id)),
            ("GET", ["comments"]) => self.list(ticket.notes.iter().map(|note| self.note(note))),
            ("POST", ["comments"]) => {
                let note = self.host.note(&self.by, id, sent["body"].clone());
                Reply::json(201, &self.note(&note))
            }
            ("GET", ["events"]) => self.list(ticket.labellings.iter().map(|note| self.labelling(note))),
            ("GET", ["parent" | "sub_issues" | "dependencies", ..]) if self.api.flat_issues => return Err(not_found()),
            ("GET", ["parent"]) => Reply::json(200, &show(self.host, ticket.parent.ok_or_else(not_found)?)),
            ("GET", ["sub_issues"]) => {
                self.list(self.host.tickets().filter(|it| it.parent == Some(id)).map(|it| show(self.host, it.id)))
            }
            ("GET", ["dependencies", "blocked_by"]) => self.list(ticket.blockers.iter().map(|id| show(self.host, *id))),
            ("PATCH", []) => {
                self.must_write()?;
                // A reason counts only with a change of state.
                if (sent["state"] == "open") != (ticket.state == "open") {
                    let closed = sent["state_reason"].as_str().unwrap_or("completed");
                    self.host.amend(id, |it| it.state = if sent["state"] == "open" { "open" } else { closed }.into());
                }
                Reply::json(200, &show(self.host, id))
            }
            ("POST", ["labels"]) => {
                self.must_write()?;
                self.add_labels(id);
                Reply::json(200, &labels(self.host))
            }
            ("DELETE", ["labels", name]) if ticket.labels.iter().any(|label| label == name) => {
                self.must_write()?;
                self.host.amend(id, |it| it.labels.retain(|label| label != name));
                Reply::json(200, &labels(self.host))
            }
            _ => return Err(not_found()),
        })
    }

    fn add_labels(&mut self, id: u64) {
        for name in strings(&self.request.body["labels"]) {
            self.host.label(&self.by, id, &name);
        }
    }

    fn note(&self, note: &Note) -> Value {
        let url = self.url(&format!("issues/comments/{}", note.id));
        shapes::node("IC", note.id, &url)
            .and(json!({"user": shapes::user(self.host, &note.by), "body": note.body}))
            .each("created_at updated_at", note.at.to_string())
            .links(&url, "html issue")
    }

    fn labelling(&self, note: &Note) -> Value {
        shapes::node("LE", note.id, &self.url("issues/events"))
            .and(json!({"event": "labeled", "actor": shapes::user(self.host, &note.by), "created_at": note.at}))
            .and(json!({"label": {"name": note.body, "color": "ededed"}}))
            .each("commit_id commit_url performed_via_github_app", ())
    }
}

fn label(host: &Host, name: &str) -> Value {
    shapes::node("LA", 1, &shapes::address(host, "labels"))
        .and(json!({"name": name, "color": "ededed", "default": false}))
        .each("description archived_at archived_by", ())
}

fn issue(host: &Host, ticket: &Ticket) -> Value {
    let repo = shapes::address(host, &format!("api/v3/repos/{}", ticket.board));
    let (url, open) = (format!("{repo}/issues/{}", ticket.number), ticket.state == "open");
    let labels: Vec<_> = ticket.labels.iter().map(|name| label(host, name)).collect();
    shapes::node("I", ticket.id, &url)
        .and(json!({"number": ticket.number, "title": ticket.title, "labels": labels, "repository_url": repo}))
        .and(json!({"body": ticket.body.as_str().unwrap_or_default(), "user": shapes::user(host, &ticket.author)}))
        .and(json!({"state": if open { "open" } else { "closed" }, "state_reason": (!open).then_some(&ticket.state)}))
        .and(json!({"html_url": shapes::address(host, &Api::page(ticket)), "author_association": "NONE"}))
        .and(json!({"comments": ticket.notes.len(), "locked": false, "created_at": LONG_AGO, "updated_at": ticket.updated}))
        .each("assignee milestone closed_at", ())
        .links(&url, "comments events labels")
}
