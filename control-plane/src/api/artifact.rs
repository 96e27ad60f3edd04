//! Listing and fetching artifacts.

use std::collections::BTreeSet;

use jiff::Timestamp;
use longshore_proto::v1::{
    Artifact, ArtifactKind, ArtifactPart, GetArtifactRequest, GetLeaseBlobRequest, ListArtifactsRequest,
    ListArtifactsResponse, PurgeArtifactsRequest, Purged, UploadArtifactRequest,
    artifact_service_server::ArtifactService,
};
use longshore_rules::text;
use longshore_runtime::{digest::sha256, problem::Problem, word::Word};
use tonic::{Request, Streaming};

use super::{Access, Answer, Api, Caller, Feed, claimed_lease, lease_is_over, purge, upload};
use crate::{
    error::Result,
    store::{self, task::Record},
};

#[tonic::async_trait]
impl ArtifactService for Api {
    type GetArtifactStream = Feed<ArtifactPart>;
    type GetLeaseBlobStream = Feed<ArtifactPart>;

    async fn list_artifacts(&self, request: Request<ListArtifactsRequest>) -> Answer<ListArtifactsResponse> {
        self.call(Access::Read, request, |caller, request| async move {
            let record = self.find(&caller, &request.task).await?;
            let mut artifacts = store::artifact::list(&self.store.get().await?, &record).await?;
            artifacts.splice(..0, brief(self, &record).await?.artifact);
            Ok(ListArtifactsResponse { artifacts })
        })
        .await
    }

    async fn get_artifact(&self, request: Request<GetArtifactRequest>) -> Answer<Feed<ArtifactPart>> {
        self.call(Access::Read, request, |caller, request| async move {
            let record = self.find(&caller, &request.task).await?;
            get(self, caller, record, request).await
        })
        .await
    }

    async fn upload_artifact(&self, request: Request<Streaming<UploadArtifactRequest>>) -> Answer<Artifact> {
        self.call(Access::Upload, request, |caller, messages| upload::receive(self, caller, messages)).await
    }

    async fn get_lease_blob(&self, request: Request<GetLeaseBlobRequest>) -> Answer<Feed<ArtifactPart>> {
        self.call(Access::Worker, request, |caller, request| lease_blob(self, caller, request)).await
    }

    async fn purge_artifacts(&self, request: Request<PurgeArtifactsRequest>) -> Answer<Purged> {
        self.call(Access::Admin, request, |caller, request| purge::purge(self, caller, request)).await
    }
}

async fn lease_blob(api: &Api, caller: Caller, request: GetLeaseBlobRequest) -> Result<Feed<ArtifactPart>> {
    let lease = claimed_lease(&caller.name, &request.attempt_id)?;
    let db = api.store.get().await?;
    let (task, _) = store::lease::current(&db, &lease).await?.ok_or_else(lease_is_over)?;
    let record = store::task::get(&db, task).await?;
    let exhibits = record.machine.exhibits.values().map(String::as_str);
    if !record.machine.artifacts().chain(exhibits).any(|named| named == request.sha256) {
        return Err(Problem::not_found("the lease names no such artifact").into());
    }
    Ok(stream(api, caller, request.sha256, None))
}

async fn get(api: &Api, caller: Caller, record: Record, request: GetArtifactRequest) -> Result<Feed<ArtifactPart>> {
    if request.kind() == ArtifactKind::Brief {
        return Ok(whole(api, caller, brief(api, &record).await?));
    }
    let db = api.store.get().await?;
    let artifacts = store::artifact::list(&db, &record).await?;
    let artifact = choose(&record, artifacts, &request, store::retention::artifacts_removed(&db, record.id).await?)?;
    Ok(match store::artifact::inline(&db, record.id, &artifact).await? {
        Some(packed) => whole(api, caller, ArtifactPart { artifact: Some(artifact), data: packed.unpack()? }),
        None => stream(api, caller, artifact.sha256.clone(), Some(artifact)),
    })
}

fn whole(api: &Api, caller: Caller, part: ArtifactPart) -> Feed<ArtifactPart> {
    api.feed(caller, |_, sink| async move {
        sink.send(part).await;
        Ok(())
    })
}

fn stream(api: &Api, caller: Caller, sha256: String, mut artifact: Option<Artifact>) -> Feed<ArtifactPart> {
    api.feed(caller, |api, sink| async move {
        api.objects.read_blob(&sha256, |data| sink.send(ArtifactPart { artifact: artifact.take(), data })).await
    })
}

fn choose(
    record: &Record,
    mut artifacts: Vec<Artifact>,
    request: &GetArtifactRequest,
    removed: Option<(String, Timestamp)>,
) -> Result<Artifact> {
    let (number, kind, head) = (record.machine.number, request.kind(), record.machine.head.as_ref());
    let newest = record.machine.checkpoint().and_then(|checkpoint| checkpoint.state.work.as_ref()).or(head);
    artifacts.retain(|artifact| {
        let wanted = match (request.attempt, kind) {
            (Some(_), _) => artifact.attempt == request.attempt,
            // The latest upload may be of a result that was refused.
            (None, ArtifactKind::Bundle) => head.is_some_and(|work| work.bundle == artifact.sha256),
            (None, ArtifactKind::Diff) => newest.is_some_and(|work| work.diff == artifact.sha256),
            (None, _) => true,
        };
        wanted && artifact.kind() == kind && (request.name.is_empty() || artifact.name == request.name)
    });
    let hint = format!("`longshore artifact list {number}` shows what it has");
    let names: BTreeSet<_> = artifacts.iter().map(|artifact| &artifact.name).collect();
    if names.len() > 1 {
        return Err(Problem::invalid(format!("{number} has {}; name one", text::count(names.len(), "file")))
            .hint(hint)
            .into());
    }
    artifacts.pop().ok_or_else(|| {
        let named = if request.name.is_empty() { String::new() } else { format!(" named {:?}", request.name) };
        let from = request.attempt.map(|index| format!(" from attempt {index}")).unwrap_or_default();
        let why = removed
            .map(|(by, at)| format!("; {by} removed its artifacts on {}", at.strftime("%F")))
            .unwrap_or_default();
        Problem::not_found(format!("{number} has no {}{named}{from}{why}", kind.word())).hint(hint).into()
    })
}

async fn brief(api: &Api, record: &Record) -> Result<ArtifactPart> {
    let text = api.brief_of(record).await? + "\n";
    let artifact = Artifact {
        kind: ArtifactKind::Brief.into(),
        size: text.len() as u64,
        sha256: sha256(text.as_bytes()),
        created_at: Some(store::wire_time(record.created_at)),
        ..Artifact::default()
    };
    Ok(ArtifactPart { artifact: Some(artifact), data: text.into() })
}
