//! Logs and artifacts travel on a connection of their own, so that they cannot starve heartbeats.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use backon::Retryable;
use futures::{Stream, StreamExt, stream};
use longshore_proto::v1::{
    Allowance, AppendLogRequest, Checkpoint, Failure, Fingerprints, GetLeaseBlobRequest, GetLeaseFingerprintsRequest,
    GetLeaseSecretsRequest, LeaseSecrets, LogChunk, RenewLeaseRequest, ReportRefusalRequest, ReportUsageRequest,
    SecretPurpose, UploadArtifactRequest, UploadHeader, artifact_service_client::ArtifactServiceClient,
    lease_service_client::LeaseServiceClient, log_service_client::LogServiceClient,
};
use longshore_runtime::{
    digest::{Hasher, MAX_PART_BYTES},
    problem::{Kind, Problem},
    replicas::Replicas,
    tls::Connection,
};
use tokio::{io::AsyncWriteExt, sync::Notify, time::timeout};
use tracing::debug;

use super::{backoff, broken};
use crate::disk::blocking;

const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_FINGERPRINT_BYTES: usize = 64 << 20;

/// How often a call is repeated after an error that the server does not call passing.
const MAX_UNEXPLAINED_FAILURES: u32 = 5;

pub struct Bulk {
    replicas: Replicas,
    moved: Notify,
    moves: AtomicU64,
}

impl Bulk {
    pub fn new(replicas: Replicas) -> Self {
        Self { replicas, moved: Notify::new(), moves: AtomicU64::new(0) }
    }

    /// Fails the calls in flight, whose next try looks for another replica. Heartbeats show a frozen one first.
    pub(super) fn move_on(&self) {
        self.replicas.move_on();
        self.moves.fetch_add(1, Ordering::Relaxed);
        self.moved.notify_waiters();
    }

    /// One more connection, to the same replica.
    pub fn sibling(&self) -> Replicas {
        self.replicas.sibling()
    }

    /// Changes whenever a session is lost, after which the database may be a restored one.
    pub(super) fn era(&self) -> u64 {
        self.moves.load(Ordering::Relaxed)
    }

    /// Outlasts an outage.
    pub async fn renew(&self, attempt_id: &str) -> Result<(), Problem> {
        let renew = |connection| async move {
            let request = RenewLeaseRequest { attempt_id: attempt_id.to_owned() };
            LeaseServiceClient::new(connection).renew_lease(request).await?;
            Ok(())
        };
        persist(|| self.call(CALL_TIMEOUT, renew)).await
    }

    /// Outlasts an outage.
    pub async fn secrets(&self, attempt_id: &str, purpose: SecretPurpose) -> Result<LeaseSecrets, Problem> {
        let get = |connection| async move {
            let request = GetLeaseSecretsRequest { attempt_id: attempt_id.to_owned(), purpose: purpose.into() };
            Ok(LeaseServiceClient::new(connection).get_lease_secrets(request).await?.into_inner())
        };
        persist(|| self.call(CALL_TIMEOUT, get)).await
    }

    /// Outlasts an outage.
    pub async fn fingerprints(&self, attempt_id: &str) -> Result<Fingerprints, Problem> {
        let get = |connection| async move {
            let request = GetLeaseFingerprintsRequest { attempt_id: attempt_id.to_owned() };
            let mut client = LeaseServiceClient::new(connection).max_decoding_message_size(MAX_FINGERPRINT_BYTES);
            Ok(client.get_lease_fingerprints(request).await?.into_inner())
        };
        persist(|| self.call(CALL_TIMEOUT, get)).await
    }

    /// Outlasts an outage.
    pub async fn download(&self, attempt_id: &str, sha256: &str, to: &Path) -> Result<(), Problem> {
        let download = |connection| async move {
            let request = GetLeaseBlobRequest { attempt_id: attempt_id.to_owned(), sha256: sha256.to_owned() };
            let mut parts = ArtifactServiceClient::new(connection).get_lease_blob(request).await?.into_inner();
            let mut file = tokio::fs::File::create(to).await.map_err(disk_problem)?;
            let mut hasher = Hasher::default();
            while let Some(part) = parts.message().await? {
                hasher.update(&part.data);
                file.write_all(&part.data).await.map_err(disk_problem)?;
            }
            file.flush().await.map_err(disk_problem)?;
            if hasher.finish() == sha256 { Ok(()) } else { Err(Problem::failed("the task's work arrived damaged")) }
        };
        persist(|| self.call(TRANSFER_TIMEOUT, download)).await
    }

    /// Outlasts an outage.
    pub(super) async fn append_log(&self, attempt_id: &str, chunks: Vec<LogChunk>) -> Result<(), Problem> {
        let request = &AppendLogRequest { attempt_id: attempt_id.to_owned(), chunks };
        let append = |connection| async move {
            LogServiceClient::new(connection).append_log(request.clone()).await?;
            Ok(())
        };
        persist(|| self.call(CALL_TIMEOUT, append)).await
    }

    /// Makes one try.
    pub(super) async fn upload(&self, header: UploadHeader, path: PathBuf) -> Result<(), Problem> {
        self.call(TRANSFER_TIMEOUT, |connection| async move {
            let file = blocking(|| File::open(path)).await.map_err(disk_problem)?;
            ArtifactServiceClient::new(connection).upload_artifact(parts(header, Arc::new(file))).await?;
            Ok(())
        })
        .await
    }

    /// Makes one try.
    pub(super) async fn save_checkpoint(&self, checkpoint: Checkpoint) -> Result<(), Problem> {
        self.call(CALL_TIMEOUT, |connection| async move {
            LeaseServiceClient::new(connection).save_checkpoint(checkpoint).await?;
            Ok(())
        })
        .await
    }

    /// Makes one try.
    pub async fn report_refusal(&self, attempt_id: &str, failure: Failure) -> Result<(), Problem> {
        let request = ReportRefusalRequest { attempt_id: attempt_id.to_owned(), failure: Some(failure) };
        self.call(CALL_TIMEOUT, |connection| async move {
            LeaseServiceClient::new(connection).report_refusal(request).await?;
            Ok(())
        })
        .await
    }

    /// Makes one try.
    pub(super) async fn report_usage(&self, report: ReportUsageRequest) -> Result<Allowance, Problem> {
        self.call(CALL_TIMEOUT, |connection| async move {
            Ok(LeaseServiceClient::new(connection).report_usage(report).await?.into_inner())
        })
        .await
    }

    async fn call<T, F>(&self, limit: Duration, call: impl FnOnce(Connection) -> F) -> Result<T, Problem>
    where
        F: Future<Output = Result<T, Problem>>,
    {
        let bounded = |connection| async move {
            let late = |_| Err(broken("the server did not answer in time"));
            timeout(limit, call(connection)).await.unwrap_or_else(late)
        };
        tokio::select! {
            outcome = self.replicas.call(bounded) => outcome,
            () = self.moved.notified() => Err(broken("the session was lost")),
        }
    }
}

/// Repeats `once` until the server has answered for good, or until the caller gives up.
pub(super) async fn persist<T, F: Future<Output = Result<T, Problem>>>(once: impl FnMut() -> F) -> Result<T, Problem> {
    let mut unexplained = 0;
    let may_pass = |problem: &Problem| match problem.kind {
        Kind::Failed => {
            unexplained += 1;
            unexplained <= MAX_UNEXPLAINED_FAILURES
        }
        // The session ends a worker that is turned away, and its spool is still whole when it has joined again.
        kind => kind.is_transient() || matches!(kind, Kind::NotAuthenticated | Kind::NotAllowed),
    };
    once.retry(backoff()).when(may_pass).notify(|problem, _| debug!("repeating a call: {problem}")).await
}

/// A part that cannot be read is left out, and the server then refuses the whole for its hash.
fn parts(header: UploadHeader, file: Arc<File>) -> impl Stream<Item = UploadArtifactRequest> + Send + 'static {
    let size = header.size;
    let data = stream::iter((0..size).step_by(MAX_PART_BYTES)).then(move |offset| {
        // Allocated here, since mimalloc lets a hundred parts pile up for each blocking thread that makes them.
        let (file, mut part) = (file.clone(), vec![0; (size - offset).min(MAX_PART_BYTES as u64) as usize]);
        blocking(move || UploadArtifactRequest {
            header: None,
            data: file.read_exact_at(&mut part, offset).map(|()| part.into()).unwrap_or_default(),
        })
    });
    stream::iter([UploadArtifactRequest { header: Some(header), ..UploadArtifactRequest::default() }]).chain(data)
}

fn disk_problem(error: io::Error) -> Problem {
    Problem::failed(format!("the worker cannot use its files: {error}"))
}
