//! Takes what one attempt has spooled to the server: its checkpoints, then the files of its result.

use std::{collections::HashMap, convert::Infallible, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use longshore_proto::v1::{ArtifactKind, AttemptResult, FailureKind, UploadHeader, attempt_result::Evidence};
use longshore_runtime::problem::{Kind, Problem};
use parking_lot::Mutex;
use tracing::{info, warn};

use super::{
    bulk::persist,
    spool::{Packed, Record, Spool},
};
use crate::{
    attempt::{Limit, Worker},
    fault::Fault,
};

const UPLOADS_AT_ONCE: usize = 4;

pub struct Courier<'a> {
    worker: &'a Worker,
    spool: &'a Spool,
    limit: &'a Limit,
    /// What the server took for this attempt, and in which of the link's eras. An earlier one proves nothing.
    uploaded: Mutex<HashMap<UploadHeader, u64>>,
}

/// Where an attempt's edits are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edits {
    /// With the result, which may yet be refused.
    Offered,
    /// There are none, or they are salvaged or kept.
    Safe,
    /// In the spool alone, which must stay for the next start to try again.
    Stranded,
}

impl<'a> Courier<'a> {
    pub fn new(worker: &'a Worker, spool: &'a Spool, limit: &'a Limit) -> Self {
        Self { worker, spool, limit, uploaded: Mutex::default() }
    }

    /// A checkpoint that is on its way is finished, or a slow link would never get one through. After a
    /// failure the newest is taken, so an outage leaves no backlog.
    pub async fn send_checkpoints(&self) -> Infallible {
        let send = async {
            let (mut checkpoints, mut refused) = (self.spool.checkpoints(), None);
            while checkpoints.changed().await.is_ok() {
                let unsaved = refused.take().unwrap_or_else(|| self.worker.metrics.unsaved());
                let sent = persist(|| self.send_checkpoint(checkpoints.borrow_and_update().clone())).await;
                refused = sent.is_err().then_some(unsaved);
                match sent {
                    Err(problem) if ends_lease(&problem) => self.limit.revoke("its lease is over"),
                    Err(problem) => warn!("the server refuses a checkpoint: {problem}"),
                    Ok(()) => {}
                }
            }
        };
        let sweep = async {
            let mut checkpoints = self.spool.checkpoints();
            while checkpoints.changed().await.is_ok() {
                self.spool.sweep().await;
            }
        };
        tokio::join!(send, sweep);
        std::future::pending().await
    }

    async fn send_checkpoint(&self, newest: Option<Arc<Packed>>) -> Result<(), Problem> {
        let Some(Packed { record, .. }) = newest.as_deref() else { return Ok(()) };
        let uploads = record.files.iter().map(|file| self.upload(file, record.checkpoint)).collect::<Vec<_>>();
        stream::iter(uploads).buffer_unordered(UPLOADS_AT_ONCE).try_collect::<()>().await?;
        // The server drops what this one does not name, even if its answer is lost.
        self.uploaded.lock().retain(|file, _| record.files.contains(file));
        self.worker.bulk.save_checkpoint(record.to_checkpoint()).await
    }

    /// Uploads the result's files, and answers with a result that names only what the server has.
    pub async fn send_files(&self, record: &Record) -> (AttemptResult, Edits) {
        let uploads = record.files.iter().map(|file| self.send_file(file)).collect::<Vec<_>>();
        let all = stream::iter(uploads).buffer_unordered(UPLOADS_AT_ONCE).try_collect::<Vec<_>>();
        let mut result = record.result.clone();
        let (refused, edits) = match self.limit.while_leased(all).await {
            Ok(refused) => (refused.into_iter().flatten().collect(), Edits::Offered),
            Err(problem) if ends_lease(&problem) => {
                result.failure.get_or_insert_with(|| Fault::new(FailureKind::Interrupted, problem.message).0);
                (Vec::<UploadHeader>::new(), self.salvage(record).await)
            }
            Err(problem) => {
                let why = format!("the server refused the attempt's edits: {problem}");
                let fault = Fault::new(FailureKind::WorkerFault, &why);
                result.failure = Some(fault.hint("they are under kept/ in the worker's folder").0);
                (Vec::new(), self.keep(record, &why).await)
            }
        };
        // Without evidence of its own, the task goes on from the last checkpoint that the server took.
        result.evidence.take_if(|_| edits != Edits::Offered);
        if let Some(Evidence::Agent(agent)) = &mut result.evidence {
            agent.conversation.take_if(|_| refused.iter().any(|file| file.kind() == ArtifactKind::Conversation));
            agent.images.retain(|image| refused.iter().all(|file| file.sha256 != image.sha256));
        }
        (result, edits)
    }

    /// Answers with it if it is refused and the result can do without it.
    async fn send_file(&self, file: &UploadHeader) -> Result<Option<UploadHeader>, Problem> {
        let dispensable = matches!(file.kind(), ArtifactKind::File | ArtifactKind::Conversation);
        match persist(|| self.upload(file, 0)).await {
            Err(problem) if dispensable && !ends_lease(&problem) => {
                warn!("the server refuses an attempt's file, and its result goes without: {problem}");
                Ok(Some(file.clone()))
            }
            sent => sent.map(|()| None),
        }
    }

    /// For an attempt whose lease is over.
    pub async fn salvage(&self, record: &Record) -> Edits {
        let Some(diff) = record.diff().filter(|diff| diff.size > 0) else { return Edits::Safe };
        let salvage = UploadHeader { kind: ArtifactKind::Salvage.into(), ..diff.clone() };
        match persist(|| self.upload(&salvage, 0)).await {
            Ok(()) if record.files.iter().any(|file| file.kind() == ArtifactKind::Lfs) => {
                self.keep(record, "the salvaged diff lacks the contents of the edits' LFS files").await
            }
            Ok(()) => {
                info!(attempt.id = self.spool.attempt_id(), "salvaged the edits of an attempt whose lease is over");
                Edits::Safe
            }
            Err(problem) => self.keep(record, &format!("the server did not take the edits: {problem}")).await,
        }
    }

    async fn keep(&self, record: &Record, why: &str) -> Edits {
        match self.spool.keep(record, why, &self.worker.kept).await {
            Ok(folder) => {
                warn!("an attempt's edits are kept in {}: {why}", folder.display());
                Edits::Safe
            }
            Err(error) => {
                warn!(
                    "an attempt's edits stay in {}: {why}, and moving them fails: {error}",
                    self.spool.folder().display()
                );
                Edits::Stranded
            }
        }
    }

    async fn upload(&self, file: &UploadHeader, checkpoint: u32) -> Result<(), Problem> {
        let era = self.worker.bulk.era();
        if self.uploaded.lock().get(file) != Some(&era) {
            let header = UploadHeader { attempt_id: self.spool.attempt_id().to_owned(), checkpoint, ..file.clone() };
            self.worker.bulk.upload(header, self.spool.path_of(file)).await?;
            self.uploaded.lock().insert(file.clone(), era);
        }
        Ok(())
    }
}

pub(super) fn ends_lease(problem: &Problem) -> bool {
    matches!(problem.kind, Kind::WrongState | Kind::NotFound)
}
