//! The one way in which requests become tasks, one or many, for a caller or from inside the control plane.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use longshore_proto::v1 as wire;
use longshore_rules::{
    enqueue::{self, Admitted, Link, Links, Request},
    ids::TaskId,
    task::State,
    text,
    workflow::builtin,
};
use longshore_runtime::{problem::Problem, telemetry};

use super::{
    Api, Caller,
    admission::Admission,
    enqueue::{earlier, read, repeated},
    preview, task_edit,
    web::Web,
};
use crate::{
    engine::{Job, Made},
    error::{Error, Result},
    store::{
        request::{Deed, Key},
        task::Record,
    },
};

/// Other work gets its turn at the engine between these.
const AT_ONCE: usize = 250;

#[derive(Clone)]
pub struct Item {
    /// What other items, and messages, call it.
    pub name: Option<String>,
    pub key: Option<Key>,
    /// Its key stands for its content, which includes the keys of the items that it names.
    pub is_keyed_by_content: bool,
    pub request: Result<Request>,
    /// Each is another item's name, or else a task as people name it.
    pub after: Vec<String>,
    pub parent: Option<String>,
    /// The task of the manager whose limit it counts against, unless that is the caller.
    pub manager: Option<TaskId>,
}

impl Item {
    pub fn new(request: Request) -> Self {
        Self::of(Ok(request))
    }

    pub fn of(request: Result<Request>) -> Self {
        Self { name: None, key: None, is_keyed_by_content: false, request, after: vec![], parent: None, manager: None }
    }

    pub fn read(caller: &Caller, mut request: wire::EnqueueRequest) -> Self {
        // Who is credited depends on the machine that asks, and a repeat may come from another.
        let (author_name, author_email) = (request.author_name.take(), request.author_email.take());
        let key = caller.deed(&request.idempotency_key, &request).map(|deed| deed.key);
        let (after, parent) = (std::mem::take(&mut request.after), request.parent.take());
        let request = read(caller, wire::EnqueueRequest { author_name, author_email, ..request });
        Self { after, parent, key: key.clone().ok().flatten(), ..Self::of(key.and(request)) }
    }

    /// The first cause stands.
    pub(super) fn refuse(&mut self, error: Error) {
        if self.request.is_ok() {
            self.request = Err(error);
        }
    }

    pub(super) fn called(&self) -> String {
        self.name.as_ref().map_or("the new task".into(), |name| text::line(name, 120))
    }
}

struct Batch<'a> {
    api: &'a Api,
    caller: &'a Caller,
    items: Vec<Item>,
    web: Web,
    admission: Admission,
    results: HashMap<usize, Result<Made>>,
    /// Of the items that are on their way to the engine: each one's place there, and its repo.
    pending: HashMap<usize, (usize, String)>,
}

/// What becomes of an item that is not refused.
pub enum Fate {
    Made(Made),
    /// On paper only.
    Foreseen(Box<wire::Preview>),
}

impl Api {
    /// As [`Self::enqueue_all`], on paper.
    pub async fn foresee_all(&self, caller: &Caller, items: Vec<Item>) -> Result<Vec<Result<Fate>>> {
        let (count, mut previews) = (items.len(), HashMap::new());
        let mut batch = Batch::of(self, caller, items, None).await?;
        for index in batch.web.order.clone() {
            let key = batch.items[index].key.clone();
            let made = match batch.foresee(index).await {
                Ok(preview) => repeated(self, key.as_ref()).await.transpose().ok_or(preview),
                Err(error) => Ok(earlier(self, key.as_ref(), error).await),
            };
            match made {
                Ok(Err(error)) if error.is_transient() => return Err(error),
                Ok(made) => drop(batch.results.insert(index, made)),
                Err(preview) => drop(previews.insert(index, preview)),
            }
        }
        let result = |index| match previews.remove(&index) {
            Some(preview) => Ok(Fate::Foreseen(Box::new(preview))),
            None => batch.take(index).map(Fate::Made),
        };
        Ok((0..count).map(result).collect())
    }

    /// A request is mostly admitted on resources that have not changed since the last. Any refusal may be due to one that has.
    pub async fn enqueue_one(&self, caller: &Caller, item: Item) -> Result<Made> {
        if let Some(admission) = Admission::hopeful(self).filter(|_| item.parent.is_none() && item.after.is_empty()) {
            let mut batch = Batch::of(self, caller, vec![item.clone()], Some(admission)).await?;
            match batch.make(&[0]).await.and_then(|()| batch.take(0)) {
                Err(error) if !error.is_transient() => {}
                made => return made,
            }
        }
        Box::pin(self.enqueue_all(caller, vec![item])).await?.pop().ok_or_else(crate::engine::out_of_reach)?
    }

    /// A result for each item, in their order. After a transient error some may be made, and their keys tell which.
    pub async fn enqueue_all(&self, caller: &Caller, items: Vec<Item>) -> Result<Vec<Result<Made>>> {
        let mut batch = Batch::of(self, caller, items, None).await?;
        let mut groups: VecDeque<_> = batch.web.order.chunks(AT_ONCE).map(<[usize]>::to_vec).collect();
        while let Some(group) = groups.pop_front() {
            match batch.make(&group).await {
                Ok(()) => {}
                Err(error) if error.is_transient() => return Err(error),
                Err(error) if group.len() == 1 => drop(batch.results.insert(group[0], Err(error))),
                // One bad item fails alone.
                Err(_) => group.into_iter().rev().for_each(|index| groups.push_front(vec![index])),
            }
        }
        Ok((0..batch.items.len()).map(|index| batch.take(index)).collect())
    }
}

impl<'a> Batch<'a> {
    async fn of(api: &'a Api, caller: &'a Caller, mut items: Vec<Item>, admission: Option<Admission>) -> Result<Self> {
        enqueue::check_batch_size(items.len())?;
        let web = Web::of(api, caller, &mut items, None).await?;
        for &index in &web.order {
            let node = &web.nodes[index];
            let named = node.after.iter().chain(&node.parent).filter_map(|node| items.get(*node)?.key.as_ref());
            let key = items[index].key.as_ref().filter(|_| items[index].is_keyed_by_content).map(|key| key.with(named));
            items[index].key = key.or(items[index].key.take());
        }
        let admission = match admission {
            Some(admission) => admission,
            None => Admission::begin(api).await?,
        };
        let (results, pending) = Default::default();
        Ok(Self { api, caller, items, web, admission, results, pending })
    }

    fn take(&mut self, index: usize) -> Result<Made> {
        self.results.remove(&index).unwrap_or_else(|| Err(Problem::failed("the item was passed over").into()))
    }

    /// In one transaction.
    async fn make(&mut self, group: &[usize]) -> Result<()> {
        self.pending.clear();
        let (mut jobs, mut sent) = (Vec::new(), Vec::new());
        for &index in group {
            let key = self.items[index].key.clone();
            match self.job(index, sent.len()).await {
                Ok(job) => {
                    jobs.push((job, Deed { entry: self.caller.entry(), key }));
                    sent.push(index);
                }
                Err(error) => match earlier(self.api, key.as_ref(), error).await {
                    Err(error) if error.is_transient() => return Err(error),
                    made => drop(self.results.insert(index, made)),
                },
            }
        }
        let made = if jobs.is_empty() { vec![] } else { self.api.engine.submit_all(jobs).await? };
        for (index, made) in sent.into_iter().zip(made) {
            let made = made.map_err(|own| self.refused_tie(index).unwrap_or(own));
            self.results.insert(index, made);
        }
        Ok(())
    }

    async fn admit(&mut self, index: usize) -> Result<Admitted> {
        let mut request = self.items[index].request.clone()?;
        self.refused_tie(index).map_or(Ok(()), Err)?;
        if let Some(parent) = self.web.nodes[index].parent.filter(|_| request.repo.is_none()) {
            let stored = || Some(self.record(parent)?.settings.repo_name.clone());
            request.repo = self.pending.get(&parent).map(|(_, repo)| repo.clone()).or_else(stored);
        }
        let chosen = &mut request.chosen;
        if self.web.children[index] > 0 && chosen.workflow.is_none() && chosen.workflow_file.is_none() {
            chosen.make_a_parent();
        }
        self.admission.admit(self.api, self.caller, request).await
    }

    async fn foresee(&mut self, index: usize) -> Result<wire::Preview> {
        let admitted = self.admit(index).await?;
        let parent = self.web.nodes[index].parent.and_then(|node| self.record(node));
        if let Some(parent) = parent.filter(|parent| !is_undecided(parent)) {
            parent.machine.check_takes_child(&parent.settings, admitted.settings.repo.project())?;
        }
        self.pending.insert(index, (index, admitted.settings.repo_name.clone()));
        Ok(preview::outline(&admitted))
    }

    async fn job(&mut self, index: usize, place: usize) -> Result<Job> {
        let mut admitted = Box::new(self.admit(index).await?);
        let (node, children) = (self.web.nodes[index].clone(), self.web.children[index]);
        let link = |node: &usize| match self.pending.get(node) {
            Some((place, _)) => Ok(Link::Earlier(*place)),
            None => self.record(*node).map(|record| Link::Task(record.id)).ok_or_else(crate::engine::out_of_reach),
        };
        let after = node.after.iter().map(link).collect::<Result<_>>()?;
        let manager = self.caller.manager().map(|manager| manager.id).or(self.items[index].manager);
        admitted.links = Links { after, parent: node.parent.as_ref().map(link).transpose()?, children, manager };
        if let Some(parent) = node.parent {
            admitted.check_as_child(self.record(parent).map(|it| (it.machine.number, &it.settings.chosen)))?;
            self.make_a_parent_of_draft(parent).await?;
        }
        let settings = self.admission.freeze(&admitted.settings)?;
        self.pending.insert(index, (place, settings.repo_name.clone()));
        // One trace of thousands of tasks could be neither read nor sampled, so each begins its own.
        let traceparent = telemetry::traceparent(&tracing::Span::current()).filter(|_| self.items.len() == 1);
        Ok(Job::Create { admitted, settings, traceparent, predecessor: None, edition: self.admission.unchecked })
    }

    fn record(&self, node: usize) -> Option<&Record> {
        let made = || Some(&self.results.get(&node)?.as_ref().ok()?.record);
        self.web.named.get(&node).or_else(made).map(|record| &**record)
    }

    fn refused_tie(&self, index: usize) -> Option<Error> {
        let node = &self.web.nodes[index];
        let is_refused = |node: &usize| match self.results.get(node) {
            Some(result) => result.is_err(),
            None => self.items.get(*node).is_some_and(|item| item.request.is_err()),
        };
        let mut ties =
            node.parent.map(|it| ("parent", it)).into_iter().chain(node.after.iter().map(|it| ("blocker", *it)));
        let (what, refused) = ties.find(|(_, node)| is_refused(node))?;
        Some(Problem::invalid(format!("its {what} {} was refused", self.items[refused].called())).into())
    }

    /// A draft that has chosen no workflow gets the one for parents, as an item of the batch would.
    async fn make_a_parent_of_draft(&mut self, node: usize) -> Result<()> {
        let Some(draft) = self.web.named.get(&node).filter(|record| is_undecided(record)) else { return Ok(()) };
        let task = draft.id.0.to_string();
        task_edit::choose_workflow(self.api, self.caller, &task, builtin::PARENT).await?;
        self.web.named.insert(node, Arc::new(self.api.find(self.caller, &task).await?));
        Ok(())
    }
}

/// A draft that has chosen no workflow, and whose default takes no children.
fn is_undecided(Record { machine, settings, .. }: &Record) -> bool {
    let has_chosen = settings.chosen.workflow.is_some() || settings.chosen.workflow_file.is_some();
    machine.state() == State::Draft && !has_chosen && !settings.workflow.waits_for_children()
}
