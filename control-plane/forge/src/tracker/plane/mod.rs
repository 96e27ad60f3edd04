//! Plane, hosted or a team's own. A board is a project of the connection's workspace.

mod api;

pub(super) use api::Plane;
use async_trait::async_trait;
use jiff::Timestamp;
use longshore_rules::{
    text,
    tracker::{
        BoardKey, Comment, Group, Layout, NewTicket, Person, Query, Related, Relations, State, Ticket, TicketKey,
    },
};
use reqwest::Method;
use serde_json::{Value, json};

use self::api::{GROUPS, person, state};
use super::{
    Tracker, list,
    mark::{self, SHOWN},
    names::{self, COLOUR, Label},
    ranked, rich, string, time,
};
use crate::{Error, Result, error::found};

/// The lowest role above a guest's.
const MEMBER: u64 = 15;
const ACCEPTED: i64 = 1;

impl Plane {
    async fn me(&self) -> Result<&Person> {
        self.me.get_or_try_init(|| self.whoami()).await
    }

    fn read_all(&self, board: &BoardKey, items: &[Value]) -> Result<Vec<Ticket>> {
        items.iter().map(|item| self.read(board, item)).collect()
    }

    /// Older versions do not tell. Some give a blocker's id alone, which finds it only in the same project.
    async fn blockers(&self, item: &Value) -> Result<Option<Vec<Related>>> {
        let Some(relations) = found(self.on(Method::GET, item, &["relations"]).one::<Value>().await)? else {
            return Ok(None);
        };
        let mut blockers = Vec::new();
        for link in list(&relations["blocked_by"]) {
            let project = string(link.get("project_id").unwrap_or(&item["project"]));
            // One that is archived is not found, and the others still count.
            let blocker = self.by_id(&project, &string(link.get("issue_id").unwrap_or(link))).await;
            match found(blocker) {
                // It is in a project that the account is no member of, and may be unfinished.
                Err(Error::Refused { status: 403, .. }) => return Ok(None),
                blocker => blockers.extend(blocker?.map(related)),
            }
        }
        Ok(Some(blockers))
    }
}

fn related(ticket: Ticket) -> Related {
    Related { key: ticket.key, group: ticket.state.group }
}

fn comment(me: &Person, it: &Value) -> Result<Comment> {
    let body = rich::from_html(&string(&it["comment_html"]))?;
    SHOWN.comment(me, &it["id"], person(&it["actor"]), &it["created_at"], &body)
}

#[async_trait]
impl Tracker for Plane {
    async fn whoami(&self) -> Result<Person> {
        Ok(person(&self.request(Method::GET, &["users", "me"]).one().await?))
    }

    async fn ticket(&self, key: &TicketKey) -> Result<Ticket> {
        self.read(&key.board, &self.item(key).await?)
    }

    async fn relations(&self, key: &TicketKey) -> Result<Relations> {
        let item = self.item(key).await?;
        let mut children = self.items(&key.board, |_| false).await?;
        let parent = children.iter().find(|it| it["id"] == item["parent"]);
        let parent = parent.and_then(|it| Some(key.board.ticket(it["sequence_id"].as_u64()?)));
        children.retain(|it| it["parent"] == item["id"]);
        children.sort_by_key(|it| it["sequence_id"].as_u64());
        let children = self.read_all(&key.board, &children)?.into_iter().map(related).collect();
        Ok(Relations { blockers: self.blockers(&item).await?, parent, children })
    }

    /// A native query is words to find.
    async fn search(&self, board: &BoardKey, query: &Query) -> Result<Vec<Ticket>> {
        let words = query.native.as_deref().unwrap_or_default().trim().to_lowercase();
        let has_words = |it: &Ticket| [&it.title, &it.body].iter().any(|text| text.to_lowercase().contains(&words));
        let tickets = self.read_all(board, &self.items(board, |_| false).await?)?;
        Ok(ranked(tickets, |ticket| query.admits(ticket) && has_words(ticket)))
    }

    async fn changed(&self, board: &BoardKey, since: Timestamp) -> Result<Vec<Ticket>> {
        let is_older = |item: &Value| time(&item["updated_at"]).is_ok_and(|at| at < since);
        let mut items = self.items(board, is_older).await?;
        items.retain(|item| !is_older(item));
        Ok(ranked(self.read_all(board, &items)?, |_| true))
    }

    async fn comments(&self, key: &TicketKey) -> Result<Vec<Comment>> {
        let request = self.on(Method::GET, &self.item(key).await?, &["comments"]);
        let (all, me) = (self.all(request.query("expand", "actor")).await?, self.me().await?);
        let mut comments = all.iter().map(|it| comment(me, it)).collect::<Result<Vec<_>>>()?;
        comments.sort_by_key(|comment| comment.at);
        Ok(comments)
    }

    /// A project's list of members does not tell a guest from the others.
    async fn may_steer(&self, _: &BoardKey, person: &Person) -> Result<bool> {
        let members: Vec<Value> = self.workspace(Method::GET, &["members"]).one().await?;
        Ok(members
            .iter()
            .any(|it| it["id"] == person.id && it["role"].as_u64() >= Some(MEMBER) && it["is_active"] != false))
    }

    async fn comment(&self, key: &TicketKey, mark: &str, body: &str) -> Result<Comment> {
        let post = async {
            let new = json!({"comment_html": rich::to_html(body) + &rich::to_html(&SHOWN.line(mark))});
            let posted = self.on(Method::POST, &self.item(key).await?, &["comments"]).json(new).one().await?;
            let me = self.me().await?;
            Ok(Comment { author: me.clone(), ..comment(me, &posted)? })
        };
        mark::once(self, key, mark, post).await
    }

    async fn move_to(&self, key: &TicketKey, name: &str) -> Result<State> {
        let item = self.item(key).await?;
        if state(&item["state"]).is(name) {
            return Ok(state(&item["state"]));
        }
        let to = names::column(&key.board, self.columns(&string(&item["project"])).await?, name)?;
        self.on(Method::PATCH, &item, &[]).json(json!({"state": to.id})).send().await?;
        Ok(to.state)
    }

    async fn label(&self, key: &TicketKey, add: &[String], remove: &[String]) -> Result<()> {
        let item = self.item(key).await?;
        let present = Label::all(&item["labels"]);
        let mut ids = self.provide(&string(&item["project"]), &names::lacking(add, &present)).await?;
        if !ids.is_empty() || present.iter().any(|label| label.is_among(remove)) {
            ids.extend(present.into_iter().filter(|label| !label.is_among(remove)).map(|label| label.id));
            self.on(Method::PATCH, &item, &[]).json(json!({"labels": ids})).send().await?;
        }
        Ok(())
    }

    async fn link(&self, key: &TicketKey, url: &str, title: &str) -> Result<()> {
        let item = self.item(key).await?;
        if !self.all(self.on(Method::GET, &item, &["links"])).await?.iter().any(|link| link["url"] == url) {
            let new = json!({"url": url, "title": text::line(title, 250)});
            self.on(Method::POST, &item, &["links"]).json(new).send().await?;
        }
        Ok(())
    }

    async fn create(&self, board: &BoardKey, new: &NewTicket) -> Result<Ticket> {
        let project = self.project(board).await?;
        let priority = new.priority.as_ref().map_or("none".into(), text::variant_name);
        let mut item = json!({"name": new.title, "priority": priority});
        if !new.body.trim().is_empty() {
            item["description_html"] = rich::to_html(&new.body).into();
        }
        if let Some(name) = &new.state {
            item["state"] = names::column(board, self.columns(&project).await?, name)?.id;
        }
        item["labels"] = self.provide(&project, &new.labels).await?.into();
        let made: Value = self.within(Method::POST, &project, &["work-items"]).json(item).one().await?;
        self.by_id(&project, &string(&made["id"])).await.map_err(|error| Error::Refused {
            status: 422,
            message: format!("{board}-{} is made, but then {error}", made["sequence_id"]),
        })
    }

    async fn triage(&self, board: &BoardKey) -> Result<Vec<Ticket>> {
        let tickets = self.read_all(board, &self.pending(board).await?)?.into_iter();
        Ok(ranked(tickets.map(|it| Ticket { state: State::new("Triage", Group::Triage), ..it }).collect(), |_| true))
    }

    async fn accept(&self, key: &TicketKey, name: &str) -> Result<State> {
        let project = self.project(&key.board).await?;
        names::column(&key.board, self.columns(&project).await?, name)?;
        let pending = self.pending(&key.board).await?.into_iter().find(|item| item["sequence_id"] == key.number);
        if let Some(item) = pending {
            let request = self.within(Method::PATCH, &project, &["intake-issues", &string(&item["id"])]);
            // For any other role it answers with success, and changes nothing.
            if request.json(json!({"status": ACCEPTED})).one::<Value>().await?["status"] != ACCEPTED {
                let message = format!("only an admin of {} may accept from its intake", key.board);
                return Err(Error::Refused { status: 403, message });
            }
        }
        self.move_to(key, name).await
    }

    async fn layout(&self, board: &BoardKey) -> Result<Layout> {
        let project = self.project(board).await?;
        Ok(names::layout(self.columns(&project).await?, &self.labels(&project).await?))
    }

    async fn ensure(&self, board: &BoardKey, wanted: &Layout) -> Result<Layout> {
        let project = self.project(board).await?;
        let missing = names::missing(wanted, &self.columns(&project).await?, &self.labels(&project).await?);
        for State { name, group } in &missing.states {
            let group = GROUPS.iter().find(|(_, it)| it == group).map(|(name, _)| name);
            let new = json!({"name": name, "color": COLOUR, "group": group});
            self.within(Method::POST, &project, &["states"]).json(new).send().await?;
        }
        self.provide(&project, &missing.labels).await?;
        Ok(missing)
    }
}
