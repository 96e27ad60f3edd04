//! Telling a worker what Postgres holds for it, whichever replica put that there.

use std::collections::{HashMap, HashSet};

use longshore_proto::v1::{Halt, Ring, Steer, Stop, server_message::Body};
use longshore_rules::ids::{AttemptId, TaskId};
use longshore_runtime::problem::{Kind, Problem};

use super::Api;
use crate::{
    engine::Link,
    error::{Error, Result},
    signals::Subscription,
    store::{self, Db, crowd::Orders, lease::Standing},
};

/// What this session has told the worker of one attempt. A new session tells it all again.
#[derive(Default)]
struct Told {
    orders: i32,
    /// The number of the last message.
    steered: u32,
    halted: bool,
    stopped: bool,
}

/// Looks once, and then at each wake-up, of which every heartbeat is one. Ends when the session must.
pub async fn relay(api: &Api, link: &Link, mut changes: Subscription) -> Result<()> {
    let worker = &link.machine.name;
    let (mut told, mut asked) = (HashMap::<AttemptId, Told>::new(), HashSet::new());
    let mut rung = Vec::<Ring>::new();
    loop {
        let Orders { current, standings, collections, rings } = api.crowd.orders(worker, link.held()).await?;
        let current = current
            .ok_or_else(|| Problem::new(Kind::NotAuthenticated, format!("an admin has removed worker {worker}")))?;
        if current.session != Some(link.session) {
            link.give_way(current.started);
            return Ok(());
        }
        if current.projects != link.machine.projects {
            api.callers.forget(worker).await;
            return Err(Error::not_ready(format!("the projects of {worker} have changed")));
        }
        let mut before = std::mem::take(&mut told);
        for (attempt, standing) in standings {
            let entry = told.entry(attempt).or_insert(before.remove(&attempt).unwrap_or_default());
            entry.update(api, link, attempt, standing).await?;
        }
        for collect in collections.into_iter().filter(|collect| asked.insert(collect.id.clone())) {
            link.send(Body::Collect(collect));
        }
        for ring in rings.iter().filter(|ring| !rung.contains(*ring)) {
            link.send(Body::Ring(ring.clone()));
        }
        rung = rings;
        changes.woken().await;
    }
}

impl Told {
    async fn update(&mut self, api: &Api, link: &Link, attempt: AttemptId, standing: Standing) -> Result<()> {
        let attempt_id = attempt.0.to_string();
        match standing {
            Standing::Over { reason } => {
                if !std::mem::replace(&mut self.stopped, true) {
                    link.send(Body::Stop(Stop { attempt_id, reason: reason.unwrap_or("its lease is over".into()) }));
                }
            }
            Standing::Current { task, orders, mut halt } => {
                if std::mem::replace(&mut self.orders, orders) != orders {
                    halt = self.pass_on(&api.store.get().await?, link, attempt, task).await?.or(halt);
                }
                if let Some(reason) = halt.filter(|_| !self.halted) {
                    self.halted = true;
                    link.send(Body::Halt(Halt { attempt_id, reason }));
                }
            }
        }
        Ok(())
    }

    /// Sends the task's new messages, and returns its own reason for a halt.
    async fn pass_on(&mut self, db: &impl Db, link: &Link, attempt: AttemptId, task: TaskId) -> Result<Option<String>> {
        let record = store::task::get(db, task).await?;
        let task = &record.machine;
        if task.cursor.lease().is_none_or(|lease| lease.attempt != attempt) {
            return Ok(None);
        }
        for message in task.steering(&record.settings.workflow) {
            if message.number > self.steered {
                self.steered = message.number;
                let text = format!("A message from {}:\n\n{}", message.from, message.text);
                link.send(Body::Steer(Steer { attempt_id: attempt.0.to_string(), number: message.number, text }));
            }
        }
        Ok(task.halt())
    }
}
