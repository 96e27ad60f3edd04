//! One worker's stream, from its hello to its end. The end of a stream ends no lease.

use std::time::Duration;

use futures::{FutureExt, StreamExt, future::try_join_all, stream::FuturesUnordered};
use longshore_proto::{
    PROTOCOL_VERSION,
    v1::{
        AttemptResult, HeartbeatAck, Hello, ResultAck, ServerMessage, Welcome, WorkerMessage,
        server_message::Body as Out, worker_message::Body as In,
    },
};
use longshore_rules::{
    dispatch::Machine,
    enqueue::check_labels,
    ids::AttemptId,
    task::{Fault, FaultKind},
    text,
};
use longshore_runtime::{problem::Problem, shutdown::CancellationToken};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};
use tonic::Streaming;
use uuid::Uuid;

use super::{Api, Feed, claimed_lease, evidence};
use crate::{
    engine::{self, Job, Link, Outbound},
    error::{Error, Result},
    store,
};

const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_SLOTS: usize = 4096;

struct Session {
    api: Api,
    id: Uuid,
    worker: String,
    outbound: Outbound,
}

pub async fn open(api: &Api, worker: String, mut inbound: Streaming<WorkerMessage>) -> Result<Feed<ServerMessage>> {
    let Ok(Ok(Some(first))) = timeout(HELLO_TIMEOUT, inbound.message()).await else {
        return Err(Error::not_ready("the worker's hello did not arrive"));
    };
    let Some(In::Hello(hello)) = first.body else {
        return Err(Problem::invalid("a worker's stream must begin with its hello").into());
    };
    check(&hello)?;
    // Room for a lease, a stop and an acknowledgement for each attempt.
    let room = 3 * (hello.slots as usize + hello.held.len()) + 64;
    let (messages, feed) = mpsc::channel(room);
    let session = Session {
        api: api.clone(),
        id: Uuid::new_v4(),
        worker,
        outbound: Outbound { messages, ended: CancellationToken::new() },
    };
    api.streams.spawn(async move {
        let run = async { session.greet(hello).await.map(|()| session.converse(inbound, room))?.await };
        // A session that is over must act no more, since what it knows of the worker is out of date.
        let ended = tokio::select! {
            biased;
            () = session.api.shutdown.cancelled() => Err(Error::stopping()),
            () = session.outbound.ended.cancelled() => Ok(()),
            () = session.outbound.messages.closed() => Ok(()),
            ended = run => ended,
        };
        if let Err(error) = ended {
            tracing::info!(worker = session.worker, "its session ended: {error}");
            session.outbound.end(error.into());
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
    hello.agents.iter().try_for_each(|kind| text::check_name("kind of agent", kind))?;
    Ok(check_labels(&hello.labels)?)
}

impl Session {
    /// Squares the leases that the worker holds with those on record, and then offers its slots.
    async fn greet(&self, hello: Hello) -> Result<()> {
        let Self { api, worker, .. } = self;
        let held = attempts(worker, &hello.held)?;
        let Hello { agents, labels, sandboxed, slots, started, dial, .. } = hello.clone();
        let link = Link {
            session: self.id,
            dial: (started.to_string(), dial),
            open: false,
            machine: Machine { name: worker.clone(), agents, labels, sandboxed, free_slots: slots as usize },
            held: held.iter().copied().collect(),
            outbound: self.outbound.clone(),
        };
        if !api.engine.join(link).await? {
            return Err(Error::not_ready("the worker has dialled again since this hello"));
        }
        let forgotten = {
            let db = api.store.get().await?;
            store::worker::connect(&db, worker, self.id, &hello).await?;
            store::lease::not_held(&db, worker, &held).await?
        };
        let cause = format!("worker {worker} came back without the attempt");
        try_join_all(forgotten.into_iter().map(|lease| api.engine.offer(Job::Revoke { lease, cause: cause.clone() })))
            .await?;

        self.outbound.send(Out::Welcome(Welcome { lease_time: api.lease_time.try_into().ok() }));
        self.renew(&held).await?;
        self.set_open(true).await;
        api.roster.forget().await;
        tracing::info!(worker, slots, "connected");
        Ok(())
    }

    /// Results wait for their commit side by side, and hold up no heartbeat.
    async fn converse(&self, mut inbound: Streaming<WorkerMessage>, room: usize) -> Result<()> {
        // A silent worker loses its session before its leases, so that they are not given straight back to it.
        let silence = self.api.lease_time * 2 / 3;
        let mut heard = Instant::now();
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
                Some(In::Heartbeat(beat)) => pending.push(self.heartbeat(beat.held).boxed()),
                Some(In::Result(result)) => pending.push(self.result(result).boxed()),
                Some(In::Goodbye(_)) => self.set_open(false).await,
                Some(In::Hello(_) | In::Collected(_)) | None => {}
            }
        }
        self.set_open(false).await;
        while pending.next().await.transpose()?.is_some() {}
        Ok(())
    }

    async fn set_open(&self, open: bool) {
        self.api.engine.set_open(self.worker.clone(), self.id, open).await;
    }

    async fn heartbeat(&self, held: Vec<String>) -> Result<()> {
        self.renew(&attempts(&self.worker, &held)?).await?;
        self.outbound.send(Out::HeartbeatAck(HeartbeatAck {}));
        Ok(())
    }

    async fn renew(&self, held: &[AttemptId]) -> Result<()> {
        for over in store::lease::renew(&self.api.store.get().await?, &self.worker, self.id, held).await? {
            self.outbound.send(engine::stop(over, "its lease is over"));
        }
        Ok(())
    }

    /// A transient failure ends the session unacknowledged, and the worker sends the result again.
    async fn result(&self, result: AttemptResult) -> Result<()> {
        let attempt_id = result.attempt_id.clone();
        let lease = claimed_lease(&self.worker, &attempt_id)?;
        let report = |report| self.api.engine.offer(Job::Report { lease: lease.clone(), report: Box::new(report) });
        let accepted = match async { report(evidence::read(&self.api.store, lease.attempt, result).await?).await }.await
        {
            // Sending it again would fail again, so the attempt ends as the worker's fault.
            Err(error) if !error.is_transient() => {
                tracing::warn!(worker = self.worker, "a result is unusable: {error}");
                report(Fault::new(FaultKind::WorkerFault, format!("the worker's result is unusable: {error}")).into())
                    .await?;
                false
            }
            accepted => accepted?,
        };
        self.outbound.send(Out::ResultAck(ResultAck { attempt_id, accepted }));
        Ok(())
    }

    async fn close(self) {
        let Self { api, worker, id, outbound } = self;
        drop(outbound);
        api.engine.leave(worker.clone(), id).await;
        if let Ok(db) = api.store.get().await {
            // If this fails, the worker counts as gone once its last heartbeat is old.
            let _ = store::worker::disconnect(&db, &worker, id).await;
        }
        api.roster.forget().await;
        tracing::info!(worker, "disconnected");
    }
}

fn attempts(worker: &str, ids: &[String]) -> Result<Vec<AttemptId>> {
    ids.iter().map(|id| Ok(claimed_lease(worker, id)?.attempt)).collect()
}
