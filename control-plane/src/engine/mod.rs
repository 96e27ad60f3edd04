//! The only writer of task state, but for the purge of a finished task.
//!
//! Callers send jobs. The writer takes all that are waiting, folds them through the rules, fills free slots, and
//! commits the lot in one transaction. Only then does it answer callers and send leases. So an idle engine
//! commits at once, and a busy one shares each commit among all that arrived during the last.

mod batch;
mod changes;
mod create;
mod cycles;
mod desk;
mod dispatch;
mod edit;
mod fleet;
mod fronts;
mod grant;
mod known;
mod lanes;
mod metrics;
mod notices;
mod refresh;
mod writer;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

pub use batch::out_of_reach;
pub use edit::Edit;
pub use fleet::Link;
use longshore_rules::{
    enqueue::Admitted,
    ids::TaskId,
    resource::Agent,
    settings::Limits,
    task::{AttemptReport, Checkpoint, Fault, FaultKind, Input, Lease},
};
use longshore_runtime::problem::Kind;
pub use refresh::Refresh;
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use crate::{
    error::{Error, Result},
    signals::Signals,
    store::{
        Store, audit,
        request::{Deed, Key, Wish},
        settings::Frozen,
        task::Record,
    },
};

/// The actor of events that no person or worker caused.
pub const SYSTEM: &str = "longshore";

/// How many transactions it may have under way.
pub const DESKS: usize = 2;

/// Callers wait for room beyond this many.
const MAILBOX: usize = 1024;

/// A caller hears within this time, even from an engine that a frozen Postgres holds up.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Engine(mpsc::Sender<Message>);

pub enum Job {
    Create {
        admitted: Box<Admitted>,
        settings: Arc<Frozen>,
        traceparent: Option<String>,
        predecessor: Option<Predecessor>,
        /// Of the resources that it was admitted on, where nobody has checked that they still stand.
        edition: Option<Uuid>,
    },
    Change {
        task: TaskId,
        actor: String,
        input: Input,
        /// In place of the task's own, if the input is taken.
        limits: Option<Box<Limits>>,
    },
    Start {
        task: TaskId,
        actor: String,
        /// Only if its brief has this one.
        digest: Option<String>,
    },
    Edit {
        task: TaskId,
        actor: String,
        edit: Box<Edit>,
    },
    Refresh {
        task: TaskId,
        actor: String,
        refresh: Box<Refresh>,
    },
    /// Its agents reach their models as these do.
    RenewAccess {
        task: TaskId,
        agents: Arc<BTreeMap<String, Agent>>,
    },
    Checkpoint {
        lease: Lease,
        checkpoint: Box<Checkpoint>,
    },
    /// The worker's own word, which also frees its slot.
    Report {
        lease: Lease,
        report: Box<AttemptReport>,
    },
    /// The lease is taken from a worker that has not been heard from.
    Revoke {
        lease: Lease,
        cause: String,
    },
}

/// The task that a new one retries or retargets.
#[derive(Clone, Copy)]
pub struct Predecessor {
    pub task: TaskId,
    pub retargeted: bool,
}

/// A task as a job has left it.
pub struct Made {
    pub record: Arc<Record>,
    /// The task was there before.
    pub repeated: bool,
}

/// Jobs that share a transaction, and that each succeed or fail on their own in it.
struct Submission {
    asks: Vec<Ask>,
    reply: oneshot::Sender<Result<Vec<Result<Made>>>>,
}

struct Ask {
    job: Job,
    /// For a job that a person asked for.
    entry: Option<audit::Entry>,
    key: Option<Key>,
}

enum Message {
    Job(Submission),
    Join { link: Arc<Link>, joined: oneshot::Sender<bool> },
    Leave(Arc<Link>),
}

impl Engine {
    /// The handle, and the writer, which runs until every handle is dropped.
    pub fn new(
        store: Store,
        signals: Arc<Signals>,
        retry_delay: Duration,
        lease_time: Duration,
    ) -> (Self, impl Future<Output = ()>) {
        let (sender, mailbox) = mpsc::channel(MAILBOX);
        (Self(sender), writer::Writer::new(store, signals, retry_delay, lease_time).run(mailbox))
    }

    /// The task once the job is committed. A job whose key was used before is not done again.
    pub async fn submit(&self, job: Job, Deed { entry, key }: Deed) -> Result<Arc<Record>> {
        self.run(job, Some(entry), key).await
    }

    async fn run(&self, job: Job, entry: Option<audit::Entry>, key: Option<Key>) -> Result<Arc<Record>> {
        Ok(self.run_all(vec![Ask { job, entry, key }]).await?.pop().ok_or_else(out_of_reach)??.record)
    }

    /// As [`Self::submit`], in one transaction. A task may be tied to one that an earlier job makes.
    pub async fn submit_all(&self, jobs: Vec<(Job, Deed)>) -> Result<Vec<Result<Made>>> {
        let ask = |(job, Deed { entry, key }): (Job, Deed)| Ask { job, entry: Some(entry), key };
        self.run_all(jobs.into_iter().map(ask).collect()).await
    }

    async fn run_all(&self, asks: Vec<Ask>) -> Result<Vec<Result<Made>>> {
        let (reply, answer) = oneshot::channel();
        self.ask(Message::Job(Submission { asks, reply }), answer).await?
    }

    /// The task once a job of the system's own is committed.
    pub async fn perform(&self, job: Job) -> Result<Arc<Record>> {
        self.run(job, None, None).await
    }

    /// For the system's own jobs, which may find that the task has moved on. False if it has.
    pub async fn offer(&self, job: Job) -> Result<bool> {
        match self.run(job, None, None).await {
            Ok(_) => Ok(true),
            Err(error) if error.0.kind == Kind::WrongState => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Once it returns true, no lease can go to an earlier session of that worker.
    pub async fn join(&self, link: Arc<Link>) -> Result<bool> {
        let (joined, answer) = oneshot::channel();
        self.ask(Message::Join { link, joined }, answer).await
    }

    pub async fn leave(&self, link: Arc<Link>) {
        self.tell(Message::Leave(link)).await;
    }

    /// Fails only when the writer is gone, and the process with it.
    async fn tell(&self, message: Message) {
        let _ = self.0.send(message).await;
    }

    async fn ask<T>(&self, message: Message, answer: oneshot::Receiver<T>) -> Result<T> {
        let exchange = async {
            self.tell(message).await;
            answer.await.map_err(|_| Error::stopping())
        };
        tokio::time::timeout(PATIENCE, exchange).await.map_err(|_| Error::not_ready("Postgres is not keeping up"))?
    }
}

impl Job {
    /// Those that it must have locked, beside the holder of its lease.
    fn tasks(&self) -> Vec<TaskId> {
        match self {
            Self::Create { admitted, predecessor, .. } => {
                create::linked_tasks(admitted).chain(predecessor.map(|it| it.task)).collect()
            }
            Self::Edit { task, edit, .. } => {
                edit.anew.iter().flat_map(|(admitted, _)| create::linked_tasks(admitted)).chain([*task]).collect()
            }
            Self::Change { task, .. }
            | Self::Start { task, .. }
            | Self::Refresh { task, .. }
            | Self::RenewAccess { task, .. } => vec![*task],
            Self::Checkpoint { .. } | Self::Report { .. } | Self::Revoke { .. } => vec![],
        }
    }

    fn wish(&self) -> Wish {
        match self {
            Self::Create { edition, .. } => Wish::Number(*edition),
            _ => Wish::Nothing,
        }
    }

    fn lease(&self) -> Option<&Lease> {
        match self {
            Self::Report { lease, .. } | Self::Revoke { lease, .. } | Self::Checkpoint { lease, .. } => Some(lease),
            Self::Create { .. }
            | Self::Change { .. }
            | Self::Start { .. }
            | Self::Edit { .. }
            | Self::Refresh { .. }
            | Self::RenewAccess { .. } => None,
        }
    }
}

fn lost(cause: &str) -> Box<AttemptReport> {
    Box::new(Fault::new(FaultKind::LeaseLost, cause).into())
}
