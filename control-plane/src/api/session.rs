//! One worker's stream, from its hello to its end. The end of a stream ends no lease.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::try_join_all, stream::FuturesUnordered};
use longshore_proto::{
    PROTOCOL_VERSION,
    v1::{
        AttemptResult, Collected, Disk, Heartbeat, HeartbeatAck, Hello, ResultAck, ServerMessage, Welcome,
        WorkerMessage, server_message::Body as Out, worker_message::Body as In,
    },
};
use longshore_rules::{
    dispatch::Machine,
    enqueue::check_labels,
    task::{Fault, FaultKind, Lease},
    text,
};
use longshore_runtime::{problem::Problem, shutdown::CancellationToken};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};
use tonic::Streaming;
use uuid::Uuid;

use super::{Api, Caller, Feed, claimed_lease, evidence, ledger, orders, refusal};
use crate::{
    engine::{Job, Link},
    error::{Error, Result},
    signals::Topic,
    store::{self, worker::Beat},
};

const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_SLOTS: usize = 4096;

struct Session {
    api: Api,
    worker: String,
    link: Arc<Link>,
}

pub async fn open(api: &Api, caller: Caller, mut inbound: Streaming<WorkerMessage>) -> Result<Feed<ServerMessage>> {
    let (worker, projects) = (caller.name.clone(), caller.projects.clone());
    let Ok(Ok(Some(first))) = timeout(HELLO_TIMEOUT, inbound.message()).await else {
        return Err(Error::not_ready("the worker's hello did not arrive"));
    };
    let Some(In::Hello(hello)) = first.body else {
        return Err(Problem::invalid("a worker's stream must begin with its hello").into());
    };
    check(&hello)?;
    // Room for a lease, a halt, a stop and an acknowledgement for each attempt, and for people's messages.
    let room = 4 * (hello.slots as usize + hello.held.len()) + 256;
    let (messages, feed) = mpsc::channel(room);
    let Hello { agents, labels, sandboxed, docker, slots, started, dial, .. } = hello.clone();
    let machine = Machine {
        name: worker.clone(),
        agents,
        labels,
        sandboxed,
        projects,
        docker,
        free_slots: slots as usize,
        ..Machine::default()
    };
    let link = Link {
        session: Uuid::new_v4(),
        dial: (started, dial),
        machine,
        open: AtomicBool::new(false),
        held: Mutex::new(leases(&worker, &hello.held)?.iter().map(|lease| lease.attempt).collect()),
        messages,
        ended: CancellationToken::new(),
    };
    let session = Session { api: api.clone(), worker, link: Arc::new(link) };
    api.streams.spawn(async move {
        let Session { api, worker, link } = &session;
        let changes = api.signals.subscribe(session.topic());
        let run = async {
            session.greet(&hello).await?;
            tokio::select! {
                ended = session.converse(inbound, room) => ended,
                ended = orders::relay(api, link, changes) => ended,
            }
        };
        // A session that is over must act no more, since what it knows of the worker is out of date.
        let ended = tokio::select! {
            biased;
            () = api.shutdown.cancelled() => Err(Error::stopping()),
            () = link.ended.cancelled() => Ok(()),
            () = link.messages.closed() => Ok(()),
            lapse = api.lapse_of(&caller) => Err(lapse),
            ended = run => ended,
        };
        if let Err(error) = ended {
            tracing::info!(worker, "its session ended: {error}");
            link.end(error.into());
        }
        session.close().await;
    });
    Ok(feed.into())
}

fn check(hello: &Hello) -> Result<()> {
    if hello.protocol_version != PROTOCOL_VERSION {
        let message =
            format!("the worker speaks protocol {}, and the server {PROTOCOL_VERSION}", hello.protocol_version);
        return Err(Problem::invalid(message).hint("upgrade the older of the two").into());
    }
    if (hello.slots as usize).max(hello.held.len() / 2).max(hello.agents.len()) > MOST_SLOTS {
        return Err(Problem::invalid(format!("a worker may have at most {MOST_SLOTS} slots")).into());
    }
    text::check_value("version", &hello.version, 100)?;
    for (kind, version) in &hello.agent_versions {
        text::check_name("kind of agent", kind)?;
        text::check_value("agent's version", version, 100)?;
    }
    hello.agents.iter().try_for_each(|kind| text::check_name("kind of agent", kind))?;
    Ok(check_labels(&hello.labels)?)
}

impl Session {
    fn topic(&self) -> Topic {
        Topic::Worker(self.worker.clone())
    }

    /// Squares the leases that the worker holds with those on record, and then offers its slots.
    async fn greet(&self, hello: &Hello) -> Result<()> {
        let Self { api, worker, link } = self;
        let (held, leases) = (link.held(), leases(worker, &hello.held)?);
        let connect = async || {
            store::worker::connect(&api.store.get().await?, worker, link.session, &api.replica, hello, api.lease_time)
                .await
        };
        if !api.engine.join(link.clone()).await? || !connect().await? {
            return Err(Error::not_ready(format!("a later hello of worker {worker} has a session")));
        }
        // Its last session may be on another replica.
        api.signals.send_to_others(self.topic());
        let db = api.store.get().await?;
        let (forgotten, foreign, ()) = tokio::try_join!(
            store::lease::not_held(&db, worker, link.session, &held),
            store::lease::outside(&db, worker, &link.machine.projects),
            store::lease::renew(&db, &leases)
        )?;
        drop(db);
        let cause = format!("worker {worker} came back without the attempt or its project");
        try_join_all(
            forgotten
                .into_iter()
                .chain(foreign)
                .map(|lease| api.engine.offer(Job::Revoke { lease, cause: cause.clone() })),
        )
        .await?;

        link.send(Out::Welcome(Welcome { lease_time: api.lease_time.try_into().ok() }));
        self.set_open(has_room(hello.disk));
        api.roster.forget().await;
        tracing::info!(worker, slots = hello.slots, "connected");
        Ok(())
    }

    /// Results wait for their commit side by side, and hold up no heartbeat.
    async fn converse(&self, mut inbound: Streaming<WorkerMessage>, room: usize) -> Result<()> {
        // A silent worker loses its session before its leases, so that they are not given straight back to it.
        let silence = self.api.lease_time * 2 / 3;
        let (mut heard, mut leaving) = (Instant::now(), false);
        let mut pending = FuturesUnordered::new();
        loop {
            let message = tokio::select! {
                biased;
                Some(handled) = pending.next() => { handled?; continue }
                message = inbound.message(), if pending.len() < room => message,
                () = sleep_until(heard + silence) => return Err(Error::not_ready("no heartbeat came")),
            };
            heard = Instant::now();
            let Ok(Some(WorkerMessage { body })) = message else { break };
            match body {
                Some(In::Heartbeat(beat)) => {
                    self.set_open(!leaving && has_room(beat.disk));
                    pending.push(self.heartbeat(beat).boxed());
                }
                Some(In::Result(result)) => pending.push(self.result(result).boxed()),
                Some(In::Collected(collected)) => pending.push(self.collected(collected).boxed()),
                Some(In::Goodbye(_)) => {
                    leaving = true;
                    self.set_open(false);
                }
                Some(In::Hello(_)) | None => {}
            }
        }
        self.set_open(false);
        while pending.next().await.transpose()?.is_some() {}
        Ok(())
    }

    fn set_open(&self, open: bool) {
        if !self.link.open.swap(open, Ordering::AcqRel) && open {
            self.api.signals.wake(&Topic::Queue);
        }
    }

    async fn heartbeat(&self, Heartbeat { held, disk }: Heartbeat) -> Result<()> {
        let Self { api, worker, link } = self;
        api.crowd.hear(Beat { worker: worker.clone(), session: link.session, disk }, leases(worker, &held)?).await?;
        link.send(Out::HeartbeatAck(HeartbeatAck {}));
        api.signals.wake(&self.topic());
        Ok(())
    }

    async fn collected(&self, collected: Collected) -> Result<()> {
        store::collection::answer(&self.api.store.get().await?, &self.worker, &collected).await?;
        self.api.signals.send(self.topic());
        Ok(())
    }

    /// A transient failure ends the session unacknowledged, and the worker sends the result again.
    async fn result(&self, result: AttemptResult) -> Result<()> {
        let attempt_id = result.attempt_id.clone();
        let lease = claimed_lease(&self.worker, &attempt_id)?;
        // It goes first, so that the task's next attempt finds this one's allowance free.
        if let Some(reading) = &result.reading {
            match ledger::close(&self.api, &lease, reading).await {
                Err(error) if !error.is_transient() => tracing::warn!(worker = self.worker, "usage is lost: {error}"),
                closed => closed?,
            }
        }
        let report = |report| self.api.engine.offer(Job::Report { lease: lease.clone(), report: Box::new(report) });
        let read = async {
            let failure = result.failure.clone();
            let mut report = evidence::read(&self.api.store, &lease, result).await?;
            if let Some((fault, failure)) = report.fault.as_mut().zip(failure) {
                fault.rest = refusal::rest(&self.api, &lease, &failure).await?;
            }
            Ok::<_, Error>(report)
        };
        let accepted = match async { report(read.await?).await }.await {
            // Sending it again would fail again, so the attempt ends as the worker's fault.
            Err(error) if !error.is_transient() => {
                tracing::warn!(worker = self.worker, "a result is unusable: {error}");
                report(Fault::new(FaultKind::WorkerFault, format!("the worker's result is unusable: {error}")).into())
                    .await?;
                false
            }
            accepted => accepted?,
        };
        self.link.send(Out::ResultAck(ResultAck { attempt_id, accepted }));
        Ok(())
    }

    async fn close(self) {
        let Self { api, worker, link } = self;
        let session = link.session;
        link.ended.cancel();
        api.engine.leave(link).await;
        if let Ok(db) = api.store.get().await {
            // If this fails, the worker counts as gone once its last heartbeat is old.
            let _ = store::worker::disconnect(&db, &worker, session).await;
        }
        api.roster.forget().await;
        tracing::info!(worker, "disconnected");
    }
}

fn has_room(disk: Option<Disk>) -> bool {
    disk.is_none_or(|disk| !disk.low)
}

fn leases(worker: &str, attempts: &[String]) -> Result<Vec<Lease>> {
    attempts.iter().map(|id| claimed_lease(worker, id)).collect()
}
