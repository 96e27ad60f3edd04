//! The flags of `agent`.

use clap::Args;

use super::{Document, Kind};
use crate::Result;

#[derive(Args)]
pub struct Agent {
    /// The program that it is; the field `type` of its document
    #[arg(long, value_parser = ["claude", "codex", "command"], ignore_case = true)]
    kind: Option<String>,
    /// For the kind `command`: a shell command that runs in the worktree, with the prompt on stdin
    #[arg(long)]
    command: Option<String>,
    /// The model that it uses [default: the program's own]
    #[arg(long)]
    model: Option<String>,
    /// Where it calls its model [default: the vendor]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
}

impl Kind for Agent {
    const NAME: &str = "agent";
    const GIST: &str = "RUNS";
    const REQUIRED: (&str, &str) = ("type", "--kind");

    fn document(self) -> Result<Document> {
        let mut document = Document::default();
        // In a document, `kind` says that it is an agent.
        document.put(&["type"], self.kind.map(|kind| kind.to_lowercase()));
        document.put(&["command"], self.command);
        document.put(&["model"], self.model);
        document.put(&["base_url"], self.base_url);
        Ok(document)
    }

    fn gist(document: &Document) -> String {
        let program = document.text("type").unwrap_or_default();
        match document.text("command").or(document.text("model")).and_then(|detail| detail.trim().lines().next()) {
            Some(detail) => format!("{program}: {detail}"),
            None => program.to_owned(),
        }
    }
}
