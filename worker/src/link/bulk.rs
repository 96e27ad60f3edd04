//! Logs and artifacts travel on a connection of their own, so that they cannot starve heartbeats.

use std::{fs::File, io, path::Path, sync::Arc, time::Duration};

use backon::Retryable;
use futures::{Stream, StreamExt, stream};
use longshore_proto::v1::{
    AppendLogRequest, ArtifactKind, GetLeaseBlobRequest, LogChunk, RenewLeaseRequest, UploadArtifactRequest,
    UploadHeader, artifact_service_client::ArtifactServiceClient, lease_service_client::LeaseServiceClient,
    log_service_client::LogServiceClient,
};
use longshore_runtime::{
    credentials::Credentials,
    digest::{Hasher, MAX_PART_BYTES},
    problem::{Kind, Problem},
    tls::Connection,
};
use tokio::{io::AsyncWriteExt, sync::Mutex, time::timeout};
use tracing::debug;

use super::backoff;
use crate::disk::{blocking, read_part};

const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// How often a call is repeated after an error that the server does not call passing.
const MAX_UNEXPLAINED_FAILURES: u32 = 5;

/// Each call outlasts an outage: it is repeated until the server answers, or until its caller gives up.
pub struct Bulk {
    credentials: Credentials,
    connection: Mutex<Option<Connection>>,
}

impl Bulk {
    pub fn new(credentials: Credentials) -> Self {
        Self { credentials, connection: Mutex::default() }
    }

    pub async fn renew(&self, attempt_id: &str) -> Result<(), Problem> {
        self.call(CALL_TIMEOUT, |connection| async move {
            let request = RenewLeaseRequest { attempt_id: attempt_id.to_owned() };
            LeaseServiceClient::new(connection).renew_lease(request).await?;
            Ok(())
        })
        .await
    }

    pub(super) async fn append_log(&self, attempt_id: &str, chunks: Vec<LogChunk>) -> Result<(), Problem> {
        let request = &AppendLogRequest { attempt_id: attempt_id.to_owned(), chunks };
        self.call(CALL_TIMEOUT, |connection| async move {
            LogServiceClient::new(connection).append_log(request.clone()).await?;
            Ok(())
        })
        .await
    }

    /// Answers with the file's SHA-256.
    pub async fn upload(
        &self,
        attempt_id: &str,
        kind: ArtifactKind,
        name: &str,
        file: File,
    ) -> Result<String, Problem> {
        let file = Arc::new(file);
        let measured = file.clone();
        let (size, sha256) = blocking(move || measure(&measured)).await.map_err(disk_problem)?;
        let header = UploadHeader {
            attempt_id: attempt_id.to_owned(),
            kind: kind.into(),
            name: name.to_owned(),
            size,
            sha256,
            ..UploadHeader::default()
        };
        self.call(TRANSFER_TIMEOUT, |connection| {
            let parts = parts(header.clone(), file.clone());
            async move { Ok(ArtifactServiceClient::new(connection).upload_artifact(parts).await?) }
        })
        .await?;
        Ok(header.sha256)
    }

    pub async fn download_bundle(&self, attempt_id: &str, sha256: &str, to: &Path) -> Result<(), Problem> {
        self.call(TRANSFER_TIMEOUT, |connection| async move {
            let request = GetLeaseBlobRequest { attempt_id: attempt_id.to_owned(), sha256: sha256.to_owned() };
            let mut parts = ArtifactServiceClient::new(connection).get_lease_blob(request).await?.into_inner();
            let mut file = tokio::fs::File::create(to).await.map_err(disk_problem)?;
            let mut hasher = Hasher::default();
            while let Some(part) = parts.message().await? {
                hasher.update(&part.data);
                file.write_all(&part.data).await.map_err(disk_problem)?;
            }
            file.flush().await.map_err(disk_problem)?;
            if hasher.finish() == sha256 { Ok(()) } else { Err(Problem::failed("the task's bundle arrived damaged")) }
        })
        .await
    }

    async fn call<T, Call>(&self, limit: Duration, call: impl Fn(Connection) -> Call) -> Result<T, Problem>
    where
        Call: Future<Output = Result<T, Problem>>,
    {
        let once = || async {
            let late = |_| Err(Problem::new(Kind::CannotConnect, "the server did not answer in time"));
            let outcome = timeout(limit, call(self.connection().await?)).await.unwrap_or_else(late);
            if outcome.as_ref().is_err_and(|problem| problem.kind.is_transient()) {
                // A new dial may find another replica.
                self.connection.lock().await.take();
            }
            outcome
        };
        let mut unexplained = 0;
        once.retry(backoff())
            .when(|problem| {
                unexplained += u32::from(problem.kind == Kind::Failed);
                problem.kind.is_transient() || (problem.kind == Kind::Failed && unexplained <= MAX_UNEXPLAINED_FAILURES)
            })
            .notify(|problem, _| debug!("repeating a call: {problem}"))
            .await
    }

    async fn connection(&self) -> Result<Connection, Problem> {
        let mut connection = self.connection.lock().await;
        match &*connection {
            Some(open) => Ok(open.clone()),
            None => Ok(connection.insert(self.credentials.connect().await?).clone()),
        }
    }
}

fn offsets(size: u64) -> impl Iterator<Item = u64> {
    (0..size).step_by(MAX_PART_BYTES)
}

fn measure(file: &File) -> io::Result<(u64, String)> {
    let size = file.metadata()?.len();
    let mut hasher = Hasher::default();
    for offset in offsets(size) {
        hasher.update(&read_part(file, offset, size)?);
    }
    Ok((size, hasher.finish()))
}

/// A part that cannot be read is left out, and the server then refuses the whole for its hash.
fn parts(header: UploadHeader, file: Arc<File>) -> impl Stream<Item = UploadArtifactRequest> + Send + 'static {
    let size = header.size;
    let data = stream::iter(offsets(size)).then(move |offset| {
        let file = file.clone();
        blocking(move || UploadArtifactRequest {
            header: None,
            data: read_part(&file, offset, size).unwrap_or_default(),
        })
    });
    stream::iter([UploadArtifactRequest { header: Some(header), ..UploadArtifactRequest::default() }]).chain(data)
}

fn disk_problem(error: io::Error) -> Problem {
    Problem::failed(format!("the worker cannot use its files: {error}"))
}
