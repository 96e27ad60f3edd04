//! From a ticket, its blockers and its children to the tasks that are to be made.

use std::collections::BTreeSet;

use longshore_rules::{
    enqueue::Request,
    refusal::Refusal,
    settings::Choices,
    text,
    ticket::Snapshot,
    tracker::{Related, Relations, Ticket, TicketKey},
};

use super::Desk;
use crate::{
    api::Item,
    error::{Error, Result},
    store::{self, request::Key},
};

const MOST_CHILDREN: usize = 100;

/// How a ticket is to be taken.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub flags: &'a Request,
    /// The tickets that are enqueued together with it.
    pub peers: &'a BTreeSet<TicketKey>,
    /// Without a member's word, each ticket needs that of somebody who speaks for the project.
    pub by_a_member: bool,
}

pub struct Order {
    pub key: TicketKey,
    pub request: Request,
    /// Tasks, or the keys of peers.
    pub after: Vec<String>,
    /// The tracker cannot tell, and the project has it start all the same.
    pub blockers_unknown: bool,
    pub children: Vec<Order>,
}

pub enum Hindrance {
    Faults(Vec<Refusal>),
    /// By tickets that are unfinished, and that no task is seeing to, or for all that the tracker tells.
    Blocked(Refusal),
}

type Judged<T> = Result<Result<T, Hindrance>>;

impl Hindrance {
    pub fn faults(self) -> Vec<Refusal> {
        match self {
            Self::Faults(faults) => faults,
            Self::Blocked(cause) => vec![cause],
        }
    }
}

impl From<Refusal> for Hindrance {
    fn from(fault: Refusal) -> Self {
        Self::Faults(vec![fault])
    }
}

impl From<Hindrance> for Error {
    fn from(hindrance: Hindrance) -> Self {
        let both = |first: Refusal, next: Refusal| Refusal { message: format!("{first}; {next}"), ..first };
        hindrance.faults().into_iter().reduce(both).unwrap_or_else(|| Refusal::invalid("it cannot start")).into()
    }
}

impl Order {
    /// Its own, and then its children's. The same `occasion` gives the same tasks again.
    pub fn items(self, occasion: &str) -> Result<Vec<Item>> {
        let Self { key, request, after, children, .. } = self;
        let parent = key.to_string();
        let children = children.into_iter().map(|it| (it.key, it.request, it.after, Some(parent.clone())));
        let item = |(key, request, after, parent): (TicketKey, Request, _, _)| {
            let once = Self::key(&request.submitter, occasion, &key)?;
            Ok(Item { name: Some(key.to_string()), key: once, after, parent, ..Item::new(request) })
        };
        [(key, request, after, None)].into_iter().chain(children).map(item).collect()
    }

    pub fn key(submitter: &str, occasion: &str, ticket: &TicketKey) -> Result<Option<Key>> {
        let key = format!("ticket:{}", text::digest(&format!("{occasion} {ticket}")));
        Some(occasion).filter(|it| !it.is_empty()).map(|_| Key::own(submitter, &key)).transpose()
    }
}

impl Desk<'_> {
    /// All of an umbrella or none of it, since a final pull request that lacks a part would pass for the whole.
    pub async fn order(&self, ticket: &Ticket, relations: &Relations, terms: Terms<'_>) -> Judged<Order> {
        let (mut children, mut elsewhere) = (BTreeSet::new(), vec![]);
        for Related { key, .. } in relations.children.iter().filter(|child| !child.group.is_finished()) {
            match self.tracked(key).await? {
                Some(task) => elsewhere.push(task),
                None => drop(children.insert(key.clone())),
            }
        }
        if children.len() > MOST_CHILDREN {
            let message = format!("{} has {} children, and the limit is {MOST_CHILDREN}", ticket.key, children.len());
            return Ok(Err(Refusal::invalid(message).into()));
        }
        let mut order = match self.single(ticket, relations, terms, &children).await? {
            Ok(order) => order,
            hindered => return Ok(hindered),
        };
        order.after.extend(elsewhere);
        if children.is_empty() {
            return Ok(Ok(order));
        }
        // A workflow that is chosen is the children's, and their base is the umbrella's branch.
        let own = &mut order.request;
        let (workflow, workflow_file) = (own.chosen.workflow.take(), own.chosen.workflow_file.take());
        let chosen = Choices { workflow, workflow_file, base_branch: None, base_commit: None, ..own.chosen.clone() };
        let flags = Request {
            repo: own.repo.clone(),
            tags: own.tags.clone(),
            title: None,
            draft: false,
            chosen,
            ..terms.flags.clone()
        };
        let (parent, mut faults) = (BTreeSet::from([ticket.key.clone()]), vec![]);
        for key in &children {
            let of_child = |fault: Refusal| Refusal { message: format!("its child {key}: {fault}"), ..fault };
            match self.child(key, Terms { flags: &flags, peers: &children, ..terms }, &parent).await? {
                Ok(child) => order.children.push(child),
                Err(Hindrance::Blocked(cause)) => return Ok(Err(Hindrance::Blocked(of_child(cause)))),
                Err(Hindrance::Faults(own)) => faults.extend(own.into_iter().map(of_child)),
            }
        }
        faults.extend(cycle(&order.children));
        Ok(if faults.is_empty() { Ok(order) } else { Err(Hindrance::Faults(faults)) })
    }

    async fn child(&self, key: &TicketKey, terms: Terms<'_>, parent: &BTreeSet<TicketKey>) -> Judged<Order> {
        if key.board != self.board.key {
            return Ok(Err(Refusal::invalid("it is on another board").hint("enqueue it by itself first").into()));
        }
        let (ticket, relations) = tokio::try_join!(self.tracker.ticket(key), self.tracker.relations(key))?;
        if relations.children.iter().any(|child| !child.group.is_finished()) {
            return Ok(Err(Refusal::invalid("it has unfinished children of its own")
                .hint("enqueue it by itself first")
                .into()));
        }
        self.single(&ticket, &relations, terms, parent).await
    }

    /// An umbrella already puts its `kin` in order, so being blocked by them adds nothing.
    async fn single(
        &self,
        ticket: &Ticket,
        relations: &Relations,
        terms: Terms<'_>,
        kin: &BTreeSet<TicketKey>,
    ) -> Judged<Order> {
        let key = &ticket.key;
        if let Some(record) = self.task_of(key).await?.filter(|record| record.finished_at.is_none()) {
            let number = record.machine.number;
            let hint = format!("`longshore ticket refresh {key}` gives that the ticket's new text");
            return Ok(Err(Refusal::wrong_state(format!("{key} already has the unfinished task {number}"))
                .hint(hint)
                .into()));
        }
        if ticket.state.group.is_finished() {
            let message = format!("{key} is finished: its state is {}", text::line(&ticket.state.name, 100));
            return Ok(Err(Refusal::wrong_state(message).hint("reopen it first").into()));
        }
        let blockers_unknown = relations.blockers.is_none();
        if blockers_unknown && self.board.intake.ignore_unknown_blockers != Some(true) {
            let message = format!("the tracker does not tell what blocks {key}, and ignore_unknown_blockers is off");
            let hint = format!(
                "turn its dependencies on, or run `longshore project set {} --ignore-unknown-blockers`",
                self.board.project
            );
            return Ok(Err(Hindrance::Blocked(Refusal::wrong_state(message).hint(hint))));
        }
        let (mut after, mut untracked) = (vec![], vec![]);
        for Related { key, group } in relations.blockers.iter().flatten() {
            if !group.is_finished() && !kin.contains(key) {
                match self.tracked(key).await? {
                    Some(task) => after.push(task),
                    None if terms.peers.contains(key) => after.push(key.to_string()),
                    None => untracked.push(key.to_string()),
                }
            }
        }
        if !untracked.is_empty() {
            let message = format!(
                "{key} is blocked by {}, which no task is seeing to",
                text::some(&untracked, untracked.len(), 10)
            );
            return Ok(Err(Hindrance::Blocked(
                Refusal::wrong_state(message).hint("enqueue them together, or finish that first"),
            )));
        }
        if !terms.by_a_member
            && let Some(doubt) = self.doubt(ticket).await?
        {
            return Ok(Err(doubt.into()));
        }
        let request = match self.snapshot(ticket).await? {
            Ok(snapshot) => self.request(ticket, snapshot, terms.flags.clone()).await?,
            Err(fault) => Err(fault.into()),
        };
        Ok(request.map(|request| Order { key: key.clone(), request, after, blockers_unknown, children: vec![] }))
    }

    pub async fn request(&self, ticket: &Ticket, snapshot: Snapshot<'_>, mut flags: Request) -> Judged<Request> {
        let (board, allowed) = (self.board, &self.board.intake.allow);
        let repo = match (flags.repo.take(), snapshot.block.repo.clone(), board.repo.clone()) {
            (None, Some(own), Some(usual)) if own != usual => allowed.check_repo(&own).map(|()| own),
            (flag, own, usual) => flag.or(own).or(usual).ok_or_else(|| {
                Refusal::invalid("the ticket names no repo")
                    .hint("put `repo: NAME` in its settings block, or set intake.repo")
            }),
        };
        let (vocabulary, repo) = match repo.and_then(|repo| Ok((board.vocabulary(&repo)?, repo))) {
            Ok(found) => found,
            Err(fault) => return Ok(Err(fault.into())),
        };
        let workflow =
            flags.chosen.workflow.as_ref().or(snapshot.block.workflow.as_ref()).map(|it| text::line(it, 200));
        let db = self.api.store.get().await?;
        let catalogue = store::resource::catalogue(&db, Some(&repo), workflow.as_deref(), None).await?;
        flags.tags.extend(snapshot.tags(vocabulary));
        flags.repo = Some(repo);
        Ok(snapshot.request(flags, board.origin(ticket), allowed, vocabulary, &catalogue).map_err(Hindrance::Faults))
    }

    /// The task that is seeing to an unfinished ticket, or that has.
    async fn tracked(&self, key: &TicketKey) -> Result<Option<String>> {
        let task = self.task_of(key).await?.filter(|record| record.settings.repo.project() == self.board.project);
        let task =
            task.map(|record| record.machine).filter(|task| task.cursor.outcome().is_none_or(|it| it.is_success()));
        Ok(task.map(|task| task.number.to_string()))
    }
}

/// The children that would wait for ever.
fn cycle(children: &[Order]) -> Option<Refusal> {
    let mut waiting: Vec<_> = children.iter().map(|child| (child.key.to_string(), &child.after)).collect();
    while let Some(free) = waiting.iter().position(|(_, after)| waiting.iter().all(|(key, _)| !after.contains(key))) {
        waiting.remove(free);
    }
    let names = text::list(waiting.iter().map(|(key, _)| key));
    (!waiting.is_empty()).then(|| Refusal::invalid(format!("its children {names} block each other in a cycle")))
}
