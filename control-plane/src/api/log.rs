//! Appending to logs and following them. Neither passes through the engine.

use std::ops::Range;

use bytes::Bytes;
use longshore_proto::v1::{
    AppendLogRequest, AppendLogResponse, LogPart, LogPosition, ReadLogRequest, log_service_server::LogService,
};
use longshore_rules::{ids::TaskId, task::State};
use longshore_runtime::{
    digest::{MAX_ARTIFACT_BYTES, MAX_PART_BYTES},
    problem::Problem,
};
use tonic::Request;

use super::{
    Access, Answer, Api, Caller, Feed, Sink, check_attempt, claimed_lease, lease_is_over,
    log_source::{self, Source},
    log_tail,
};
use crate::{
    error::Result,
    signals::Topic,
    store::{
        self,
        blob::Packed,
        log::{Chunk, Piece},
        task::Record,
    },
};

/// Workers cut a log to the size of an artifact. This stops one that does not.
const MAX_LOG_BYTES: u64 = 2 * MAX_ARTIFACT_BYTES;

#[tonic::async_trait]
impl LogService for Api {
    type ReadLogStream = Feed<LogPart>;

    async fn read_log(&self, request: Request<ReadLogRequest>) -> Answer<Feed<LogPart>> {
        self.call(Access::Read, request, |caller, request| async move {
            let record = self.find(&caller, &request.task).await?;
            check_attempt(&record.machine, request.attempt)?;
            refuse_if_removed(self, &record, request.attempt).await?;
            Ok(self.feed(caller, |api, sink| read(api, sink, record.id, request)))
        })
        .await
    }

    async fn append_log(&self, request: Request<AppendLogRequest>) -> Answer<AppendLogResponse> {
        self.call(Access::Worker, request, |caller, request| append(self, caller, request)).await
    }
}

async fn append(api: &Api, caller: Caller, request: AppendLogRequest) -> Result<AppendLogResponse> {
    let lease = claimed_lease(&caller.name, &request.attempt_id)?;
    if request.chunks.iter().any(|chunk| chunk.data.len() > MAX_PART_BYTES || chunk.offset > MAX_LOG_BYTES) {
        return Err(Problem::invalid("a chunk is over 1 MiB, or lies beyond the size of a log").into());
    }
    let chunks = request.chunks.iter().filter(|chunk| !chunk.data.is_empty());
    let chunks =
        chunks.map(|chunk| Ok(Chunk { raw: chunk.raw, offset: chunk.offset, data: Packed::new(&chunk.data)? }));
    let chunks = chunks.collect::<Result<Vec<_>>>()?;
    let task = api.crowd.append(Piece { lease, chunks }).await?.ok_or_else(lease_is_over)?;
    api.signals.send(Topic::Log(task));
    Ok(AppendLogResponse {})
}

/// Where some of what is asked for is left, a line stands in for each log that is not.
async fn refuse_if_removed(api: &Api, record: &Record, attempt: Option<u32>) -> Result<()> {
    let removed = store::log::removed(&api.store.get().await?, record.id, 0).await?;
    let last = record.machine.attempt_count();
    let index = attempt.or(record.finished_at.filter(|_| removed.len() == last as usize).map(|_| last));
    let Some((by, at)) = index.and_then(|index| removed.get(&index)) else { return Ok(()) };
    let message = format!("{by} removed the log of {} on {}", record.machine.number, at.strftime("%F"));
    let hint = match by.as_str() {
        "retention" => "`longshore config get retention.logs` says how long logs are kept".to_owned(),
        _ => format!("`longshore task events {}` says who did that", record.machine.number),
    };
    Err(Problem::not_found(message).hint(hint).into())
}

async fn read(api: Api, sink: Sink<LogPart>, task: TaskId, request: ReadLogRequest) -> Result<()> {
    let mut changes = api.signals.subscribe(Topic::Log(task));
    let mut at = request.from.unwrap_or(LogPosition { attempt: request.attempt.unwrap_or(1), offset: 0 });
    let mut tail = request.tail.filter(|_| request.from.is_none());
    let mut introduced = 0;
    loop {
        let (record, logs) = log_source::chosen(&api, task, &request, at.attempt).await?;
        if let Some(tail) = tail.take() {
            at = log_tail::start(&api, &logs, tail).await?.unwrap_or(at);
        }
        for log in logs {
            if log.index < at.attempt {
                continue;
            }
            if log.index > at.attempt {
                at = LogPosition { attempt: log.index, offset: 0 };
            }
            let size = log.size(&api).await?;
            if std::mem::replace(&mut introduced, log.index) != log.index {
                sink.send(LogPart { size: Some(size), ..log.part(at.offset, Bytes::new()) }).await;
            }
            match &log.removed {
                Some(_) if request.raw => {}
                Some((by, on)) => {
                    let line = format!("longshore: {by} removed this log on {}\n", on.strftime("%F"));
                    let rest = line.get(at.offset as usize..).unwrap_or_default();
                    send(&sink, &log, at.offset, rest.to_owned().into()).await;
                }
                None => at.offset = send_range(&api, &sink, &log, at.offset..size.min(log.until)).await?,
            }
            // It may have gone while it was being sent, which must not pass for its end.
            if record.finished_at.is_some() && log.removed.is_none() {
                refuse_if_removed(&api, &record, Some(log.index)).await?;
            }
            match (log.ended, request.attempt) {
                (false, _) => break,
                (true, Some(_)) => return Ok(()),
                (true, None) => at = LogPosition { attempt: log.index + 1, offset: 0 },
            }
        }
        let rests = matches!(record.machine.state(), State::Finished | State::NeedsInput | State::PrOpen);
        if !request.follow || request.until.is_some() || rests {
            return Ok(());
        }
        changes.changed().await;
    }
}

/// Returns the offset after what it sent.
async fn send_range(api: &Api, sink: &Sink<LogPart>, log: &Source, mut range: Range<u64>) -> Result<u64> {
    while !range.is_empty() {
        let window = range.start..range.end.min(range.start + log_source::WINDOW);
        for (start, data) in log.runs(api, window.clone(), range.clone()).await? {
            range.start = start + data.len() as u64;
            send(sink, log, start, data).await;
        }
        range.start = range.start.max(window.end);
    }
    Ok(range.start)
}

async fn send(sink: &Sink<LogPart>, log: &Source, start: u64, data: Bytes) {
    for within in (0..data.len()).step_by(MAX_PART_BYTES) {
        let data = data.slice(within..data.len().min(within + MAX_PART_BYTES));
        sink.send(log.part(start + within as u64, data)).await;
    }
}
