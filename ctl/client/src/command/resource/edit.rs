//! Editing a resource in the person's own editor.

use std::{env, ffi::OsString, io::Write, path::Path};

use longshore_proto::v1::{
    ExportResourcesRequest, Resource, ResourceChange, ResourceFile, resource_service_client::ResourceServiceClient,
};
use longshore_runtime::problem::Problem;
use tokio::process::Command;

use super::file;
use crate::{Result, command::Session, input, link::Link, rpc, values};

pub async fn edit(session: &Session, link: &Link, resource: Resource) -> Result<()> {
    let (kind, name) = (Some(resource.kind.clone()), Some(resource.name.clone()));
    let request = ExportResourcesRequest { kind, name, without_revisions: false };
    let original = link.call(rpc!(ResourceServiceClient::export_resources, request)).await?.yaml;

    let failed = |error| Problem::failed(format!("cannot write a file to edit: {error}"));
    let mut draft = tempfile::Builder::new().prefix("longshore-").suffix(".yaml").tempfile().map_err(failed)?;
    draft.write_all(original.as_bytes()).map_err(failed)?;
    let mut draft = draft.into_temp_path();

    match submit(session, &draft, resource, &original).await {
        Ok(Some(change)) => session.output.show(&change, |change| file::describe(std::slice::from_ref(change))),
        Ok(None) => session.output.either(|| Ok(serde_json::Value::Null), || "Nothing was changed".into()),
        Err(problem) if std::fs::read(&draft).is_ok_and(|now| now != original.as_bytes()) => {
            draft.disable_cleanup(true);
            let path = values::shell_word(&draft.to_string_lossy());
            let advice = problem.hint.as_ref().map(|hint| format!("{hint}\n")).unwrap_or_default();
            Err(problem.hint(format!("{advice}your edit is kept; once it is right, run `longshore apply -f {path}`")))
        }
        Err(problem) => Err(problem),
    }
}

async fn submit(session: &Session, draft: &Path, resource: Resource, original: &str) -> Result<Option<ResourceChange>> {
    let chosen = ["VISUAL", "EDITOR"].into_iter().filter_map(env::var_os).find(|editor| !editor.is_empty());
    if chosen.is_none() && !std::io::IsTerminal::is_terminal(&std::io::stdin()) {
        return Err(Problem::invalid("there is no terminal for an editor")
            .hint("set VISUAL or EDITOR, or change a file from `longshore export` and `longshore apply` it"));
    }
    let editor = chosen.unwrap_or_else(|| OsString::from("vi"));
    // As for git, the variable is a shell command, such as `code --wait`.
    let mut script = editor.clone();
    script.push(r#" "$1""#);
    let status = Command::new("/bin/sh").arg("-c").arg(script).arg("sh").arg(draft).status().await;
    let status = status.map_err(|error| Problem::failed(format!("cannot start the editor: {error}")))?;
    if !status.success() {
        return Err(Problem::failed(format!("the editor {editor:?} failed ({status}), so nothing was changed"))
            .hint("VISUAL or EDITOR chooses the editor"));
    }
    let file = ResourceFile { name: draft.display().to_string(), text: input::read("resource file", draft)? };
    if file.text == original {
        return Ok(None);
    }
    // The editor may have been open for longer than a connection lasts.
    let only = Resource { document: None, ..resource };
    Ok(file::apply(&session.connect().await?, vec![file], false, Some(only)).await?.pop())
}
