//! The flags of `agent`.

use std::num::NonZeroU32;

use clap::Args;
use longshore_runtime::problem::Problem;

use super::{Document, Kind};
use crate::{Result, values::Pair};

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
    /// The secret that holds the model's key or token [default: the worker's own key]
    #[arg(long, value_name = "SECRET")]
    key_secret: Option<String>,
    /// How it signs in to its model [default: whichever way the worker has]
    #[arg(long, value_parser = ["api-key", "oauth-token", "login"], ignore_case = true)]
    auth: Option<String>,
    /// A header for every request to the model's server, which viewers can read; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    header: Vec<Pair>,
    /// Such a header, whose value a secret holds; may be repeated
    #[arg(long, value_name = "NAME=SECRET")]
    header_secret: Vec<Pair>,
    /// An agent that takes its work over while its account is at a limit or refused; may be repeated, in order
    #[arg(long, value_name = "AGENT")]
    fallback: Vec<String>,
    /// What it has the tools for, which a brief may ask of it
    #[arg(long, value_parser = ["screenshots"], ignore_case = true)]
    capability: Option<String>,
    /// The most tasks that it works on at once, on all workers together [default: no limit]
    #[arg(long, value_name = "N")]
    max_concurrent: Option<NonZeroU32>,
}

impl Kind for Agent {
    const NAME: &str = "agent";
    const GIST: &str = "RUNS";
    const REQUIRED: Option<(&str, &str)> = Some(("type", "--kind"));

    fn document(self) -> Result<Document> {
        let mut document = Document::default();
        // In a document, `kind` says that it is an agent.
        document.put(&["type"], self.kind.map(|kind| kind.to_lowercase()));
        document.put(&["command"], self.command);
        document.put(&["model"], self.model);
        document.put(&["base_url"], self.base_url);
        document.put(&["key_secret"], self.key_secret);
        document.put(&["auth"], self.auth.map(|auth| auth.to_lowercase()));
        document.put(&["fallback"], Some(self.fallback).filter(|names| !names.is_empty()));
        document.put(&["capabilities"], self.capability.map(|capability| vec![capability.to_lowercase()]));
        document.put(&["max_concurrent"], self.max_concurrent.map(NonZeroU32::get));
        document.put_each("headers", Some("secret"), self.header_secret);
        if let Some(Pair(name, _)) = self.header.iter().find(|Pair(name, _)| !document.get("headers")[name].is_null()) {
            return Err(Problem::invalid(format!("the header {name} has both a value and a secret")).hint("give one"));
        }
        document.put_each("headers", None, self.header);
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
