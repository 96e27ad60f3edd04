//! The flags of `prompt`.

use std::path::PathBuf;

use clap::Args;

use super::{Document, Kind};
use crate::{Result, input};

#[derive(Args)]
pub struct Prompt {
    /// The template, in Jinja syntax
    #[arg(long, allow_hyphen_values = true, conflicts_with = "file")]
    text: Option<String>,
    /// A file that holds the template, or `-` for stdin
    #[arg(long)]
    file: Option<PathBuf>,
}

impl Kind for Prompt {
    const NAME: &str = "prompt";
    const GIST: &str = "BEGINS";
    const REQUIRED: Option<(&str, &str)> = Some(("text", "--text or --file"));

    fn document(self) -> Result<Document> {
        let mut document = Document::default();
        document.put(&["text"], self.file.map(|file| input::read("prompt", &file)).transpose()?.or(self.text));
        Ok(document)
    }

    fn gist(document: &Document) -> String {
        document.text("text").unwrap_or_default().trim().lines().next().unwrap_or_default().chars().take(72).collect()
    }
}
