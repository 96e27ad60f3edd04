//! Appending to logs and following them. Neither passes through the engine.

use longshore_proto::v1::{
    AppendLogRequest, AppendLogResponse, LogPart, LogPosition, Principal, ReadLogRequest,
    log_service_server::LogService,
};
use longshore_rules::{
    ids::{AttemptId, TaskId},
    resource::AgentKind,
    task::State,
};
use longshore_runtime::{
    digest::{MAX_ARTIFACT_BYTES, MAX_PART_BYTES},
    problem::Problem,
};
use tonic::Request;

use super::{Answer, Api, Feed, Sink, claimed_lease, lease_is_over};
use crate::{
    error::Result,
    identity::Access,
    signals::Topic,
    store::{self, blob::Packed, log::Chunk},
};

/// Workers cut a log to the size of an artifact. This stops one that does not.
const MAX_LOG_BYTES: u64 = 2 * MAX_ARTIFACT_BYTES;

#[tonic::async_trait]
impl LogService for Api {
    type ReadLogStream = Feed<LogPart>;

    async fn read_log(&self, request: Request<ReadLogRequest>) -> Answer<Feed<LogPart>> {
        self.call(Access::Read, request, |_, request| async move {
            let record = self.find(&request.task).await?;
            let attempts = record.machine.attempt_count();
            if let Some(index) = request.attempt.filter(|index| !(1..=attempts).contains(index)) {
                let number = record.machine.number;
                let hint = format!("`longshore task get {number}` lists its attempts");
                return Err(Problem::not_found(format!("{number} has no attempt {index}")).hint(hint).into());
            }
            Ok(self.feed(|api, sink| read(api, sink, record.id, request)))
        })
        .await
    }

    async fn append_log(&self, request: Request<AppendLogRequest>) -> Answer<AppendLogResponse> {
        self.call(Access::Worker, request, |caller, request| append(self, caller, request)).await
    }
}

async fn append(api: &Api, caller: Principal, request: AppendLogRequest) -> Result<AppendLogResponse> {
    let lease = claimed_lease(&caller.name, &request.attempt_id)?;
    if request.chunks.iter().any(|chunk| chunk.data.len() > MAX_PART_BYTES || chunk.offset > MAX_LOG_BYTES) {
        return Err(Problem::invalid("a chunk is over 1 MiB, or lies beyond the size of a log").into());
    }
    let chunks = request.chunks.iter().filter(|chunk| !chunk.data.is_empty());
    let chunks =
        chunks.map(|chunk| Ok(Chunk { raw: chunk.raw, offset: chunk.offset, data: Packed::new(&chunk.data)? }));
    let chunks = chunks.collect::<Result<Vec<_>>>()?;
    let task = store::log::append(&api.store.get().await?, &lease, &chunks).await?.ok_or_else(lease_is_over)?;
    api.signals.send(Topic::Log(task));
    Ok(AppendLogResponse {})
}

async fn read(api: Api, sink: Sink<LogPart>, task: TaskId, request: ReadLogRequest) -> Result<()> {
    let mut changes = api.signals.subscribe(Topic::Log(task));
    let mut at = request.from.unwrap_or(LogPosition { attempt: request.attempt.unwrap_or(1), offset: 0 });
    let mut introduced = 0;
    loop {
        // The state is read before the chunks, and a log is whole before its attempt ends, so the end is never cut off.
        let (record, attempts) = {
            let db = api.store.get().await?;
            (store::task::get(&db, task).await?, store::attempt::list(&db, &[task], at.attempt).await?)
        };
        let wants_raw = request.raw && record.settings.agent.kind != AgentKind::Command;
        for store::attempt::Listed { id, attempt, .. } in attempts {
            let (ended, raw) = (attempt.ended_at.is_some(), wants_raw && attempt.agent.is_some());
            // Other stages' text would spoil a stream of JSON lines.
            if wants_raw && !raw && request.attempt.is_none() {
                at = LogPosition { attempt: attempt.index + 1, offset: 0 };
                continue;
            }
            let heading = LogPart {
                attempt: attempt.index,
                stage: attempt.stage,
                worker: attempt.worker,
                offset: at.offset,
                ..LogPart::default()
            };
            if std::mem::replace(&mut introduced, attempt.index) != attempt.index {
                sink.send(heading.clone()).await;
            }
            at.offset = send_chunks(&api, &sink, id, raw, heading).await?;
            match (ended, request.attempt) {
                (false, _) => break,
                (true, Some(_)) => return Ok(()),
                (true, None) => at = LogPosition { attempt: attempt.index + 1, offset: 0 },
            }
        }
        if !request.follow || matches!(record.machine.state(), State::Finished | State::NeedsInput | State::PrOpen) {
            return Ok(());
        }
        changes.changed().await;
    }
}

/// Sends all that there is from `heading.offset` on, and returns the offset after it.
async fn send_chunks(api: &Api, sink: &Sink<LogPart>, attempt: AttemptId, raw: bool, heading: LogPart) -> Result<u64> {
    let mut offset = heading.offset;
    loop {
        let before = offset;
        let chunks = store::log::read(&api.store.get().await?, attempt, raw, offset).await?;
        for chunk in chunks {
            let (start, data) = chunk?;
            let end = start + data.len() as u64;
            if end > offset {
                let data = data.slice(offset.saturating_sub(start) as usize..);
                sink.send(LogPart { offset: offset.max(start), data, ..heading.clone() }).await;
                offset = end;
            }
        }
        if offset == before {
            return Ok(offset);
        }
    }
}
