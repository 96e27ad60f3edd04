//! The flags of `workflow`.

use std::path::PathBuf;

use clap::Args;
use longshore_proto::v1::ResourceFile;

use super::{Document, Kind};
use crate::{Result, input};

#[derive(Args)]
pub struct Workflow {
    /// A YAML file with its `stages`, or `-` for stdin. It takes the place of the whole workflow
    #[arg(long, short)]
    file: Option<PathBuf>,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

impl Kind for Workflow {
    const NAME: &str = "workflow";
    const GIST: &str = "STAGES";
    const REQUIRED: Option<(&str, &str)> = Some(("stages", "--file"));

    fn file(&self) -> Result<Option<ResourceFile>> {
        self.file.as_deref().map(|path| input::named("workflow", path)).transpose()
    }

    fn document(self) -> Result<Document> {
        let mut document = Document::default();
        document.put(&["description"], self.description);
        Ok(document)
    }

    fn gist(document: &Document) -> String {
        let stages = document.get("stages").as_array().into_iter().flatten();
        stages.filter_map(|stage| stage["name"].as_str().or(stage["use"].as_str())).collect::<Vec<_>>().join(", ")
    }
}
