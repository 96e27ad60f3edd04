//! Who changed a resource, when and how.

use std::time::Duration;

use longshore_proto::v1::{ChangeKind, ListRevisionsRequest, ListRevisionsResponse, ResourceChange};
use longshore_rules::resource::{Kind, file};
use serde_json::Value;
use similar::TextDiff;

use super::read::{Reader, existing};
use crate::{
    api::{Api, Caller, page_size, storable},
    error::Result,
    store::resource::{self, Revision},
};

/// After this the diff is still right, but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_millis(100);

pub async fn list(api: &Api, caller: Caller, request: ListRevisionsRequest) -> Result<ListRevisionsResponse> {
    let (kind, name, limit) = (request.kind.parse()?, storable("the name", &request.name)?, page_size(request.limit)?);
    let db = api.store.get().await?;
    // One more, for the oldest to be compared with.
    let all = resource::revisions(&db, kind, name, limit + 1).await?;
    let documents: Vec<_> = all.iter().filter_map(|revision| revision.document.as_ref()).collect();
    let reader = Reader::of(&db, &caller, kind, &documents).await?;
    match all.iter().find_map(|revision| revision.document.clone()) {
        Some(last) => drop(reader.read(name, last)?),
        None => drop(existing(&db, &caller, kind, name).await?),
    }
    drop(db);
    let (mut before, mut revisions) = (kind.builtin(name), Vec::new());
    for (age, revision) in all.into_iter().enumerate().rev() {
        // What a repo was in a project that is not the caller's stays unseen.
        let document = match revision.document.map(|document| reader.read(name, document)).transpose() {
            Ok(document) if document.is_some() || before.is_some() => document,
            _ => continue,
        };
        let revision = Revision { document, ..revision };
        if age < limit as usize {
            revisions.push(change(kind, name, before.as_ref(), &revision)?);
        }
        before = revision.document.or_else(|| kind.builtin(name));
    }
    revisions.reverse();
    Ok(ListRevisionsResponse { revisions })
}

pub fn change(kind: Kind, name: &str, before: Option<&Value>, revision: &Revision) -> Result<ResourceChange> {
    let change = match (before, &revision.document) {
        (_, None) => ChangeKind::Removed,
        (None, _) => ChangeKind::Added,
        _ => ChangeKind::Changed,
    };
    let yaml = |document: Option<&Value>| document.map_or(Ok(String::new()), |it| file::render(kind, name, None, it));
    let after = revision.document.clone().or_else(|| kind.builtin(name));
    let (old, new) = (yaml(before)?, yaml(after.as_ref())?);
    Ok(ResourceChange {
        kind: kind.to_string(),
        name: name.to_owned(),
        revision: revision.number,
        change: change.into(),
        diff: TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new).unified_diff().to_string(),
        updated_by: Some(revision.updated_by.clone()),
        updated_at: revision.updated_at,
    })
}
