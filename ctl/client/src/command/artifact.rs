//! `artifact`.

use std::path::PathBuf;

use clap::Subcommand;
use indicatif::HumanBytes;
use longshore_proto::v1::{
    Artifact, ArtifactKind, GetArtifactRequest, ListArtifactsRequest, PurgeArtifactsRequest,
    artifact_service_client::ArtifactServiceClient, purge_artifacts_request::Only,
};
use longshore_runtime::{files::cannot, word::Word};

use super::{Session, task::Which, transfer::download};
use crate::{
    Result,
    link::idempotency_key,
    output::{
        table::{Cell, table},
        task as show, text,
    },
    rpc, values,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum ArtifactCommand {
    /// List a task's artifacts
    List(Which),
    /// Print an artifact; byte for byte, unless it goes to a terminal
    Get {
        #[command(flatten)]
        which: Which,
        /// Which sort of artifact
        #[arg(value_parser = values::some_of(|kind: &ArtifactKind| !matches!(kind, ArtifactKind::Conversation | ArtifactKind::Tests)), ignore_case = true)]
        kind: ArtifactKind,
        /// For a file, its name, and for an LFS object, its id, where the task has several
        name: Option<String>,
        /// That of the attempt with this `index` in the task (the ATTEMPT column), not its `number` in its stage
        /// [default: the latest, and for a diff or a bundle the accepted one]
        #[arg(long, value_name = "N")]
        attempt: Option<u32>,
        /// Write it to this file instead
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Delete a finished task's artifacts and logs for good, even if it is kept
    Purge {
        #[command(flatten)]
        which: Which,
        /// Only this sort [default: all but the brief]
        #[arg(value_parser = ["log", "prompt", "report", "diff", "bundle", "file", "lfs", "salvage"], ignore_case = true)]
        kind: Option<String>,
        /// Only those of the attempt with this `index` in the task
        #[arg(long, value_name = "N")]
        attempt: Option<u32>,
    },
}

impl ArtifactCommand {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (link, output) = (&session.connect().await?, &session.output);
        match self {
            Self::List(Which { task }) => {
                let response =
                    link.call(rpc!(ArtifactServiceClient::list_artifacts, ListArtifactsRequest { task })).await?;
                output.list(&response.artifacts, "No artifacts", list)
            }
            Self::Purge { which: Which { task }, kind, attempt } => {
                let kind = kind.map(|kind| kind.to_lowercase());
                let what = kind.as_ref().map_or("all artifacts and logs".to_owned(), |kind| format!("every {kind}"));
                let of = attempt.map(|index| format!("attempt {index} of ")).unwrap_or_default();
                session.confirm(&format!("delete for good {what} of {of}task {task}"))?;
                let only =
                    kind.map(|kind| ArtifactKind::from_word(&kind).map_or(Only::Logs(()), |it| Only::Kind(it.into())));
                let request = PurgeArtifactsRequest { idempotency_key: idempotency_key(), task, only, attempt };
                let purged = link.call(rpc!(ArtifactServiceClient::purge_artifacts, request)).await?;
                output.show(&purged, |purged| text::line(&format!("{}: {}", show::name(purged.task), purged.message)))
            }
            Self::Get { which: Which { task }, kind, name, attempt, output: file } => {
                let request = GetArtifactRequest { task, kind: kind.into(), name: name.unwrap_or_default(), attempt };
                let download = download(output, link, request).await?;
                match file {
                    None => download.print(output),
                    Some(file) if file.as_os_str() == "-" => output.bytes(&download.bytes),
                    Some(file) => {
                        std::fs::write(&file, &download.bytes).map_err(|error| cannot("write", &file, &error))?;
                        let said = format!("Wrote {} to {}", HumanBytes(download.artifact.size), file.display());
                        output.show(&download.artifact, |_| text::line(&said))
                    }
                }
            }
        }
    }
}

fn list(artifacts: &[Artifact]) -> String {
    let row = |artifact: &Artifact| {
        let attempt = artifact.attempt.map(|attempt| attempt.to_string()).unwrap_or_default();
        let size = HumanBytes(artifact.size).to_string();
        [&artifact.kind().word(), &attempt, &size, &text::ago(artifact.created_at), &artifact.name].map(Cell::from)
    };
    table(["KIND", "ATTEMPT", "SIZE", "CREATED", "NAME"], artifacts.iter().map(row))
}
