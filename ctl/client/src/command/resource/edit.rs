//! Editing a resource in the person's own editor.

use std::path::Path;

use longshore_proto::v1::{
    ExportResourcesRequest, Resource, ResourceFile, resource_service_client::ResourceServiceClient,
};

use super::file;
use crate::{Result, command::Session, editor::Editor, link::Link, rpc};

const EDITOR: Editor<'_> = Editor {
    what: "resource file",
    suffix: ".yaml",
    command: "longshore apply -f",
    otherwise: "change a file from `longshore export` and `longshore apply` it",
};

pub async fn edit(session: &Session, link: &Link, resource: Resource) -> Result<()> {
    let (kind, name) = (Some(resource.kind.clone()), Some(resource.name.clone()));
    let request = ExportResourcesRequest { kind, name, without_revisions: false };
    let original = link.call(rpc!(ResourceServiceClient::export_resources, request)).await?.yaml;
    let submit = async |path: &Path, text| {
        let (file, only) =
            (ResourceFile { name: path.display().to_string(), text }, Resource { document: None, ..resource });
        // The editor may have been open for longer than a connection lasts.
        Ok(file::apply(&session.connect().await?, vec![file], false, Some(only)).await?.pop())
    };
    match EDITOR.run(&original, submit).await?.flatten() {
        Some(change) => session.output.show(&change, |change| file::describe(std::slice::from_ref(change))),
        None => session.output.either(|| Ok(serde_json::Value::Null), || "Nothing was changed".into()),
    }
}
