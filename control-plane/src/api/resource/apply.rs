//! Applying files of resources, all or nothing.

use longshore_proto::v1::{ApplyResourcesRequest, ApplyResourcesResponse, ChangeKind, Resource, ResourceChange};
use longshore_rules::{
    refusal::Refusal,
    resource::{
        Kind,
        file::{self, Entry, Faults},
    },
    text,
};
use longshore_runtime::{problem::Problem, word::Word};

use super::{
    history,
    read::built_in,
    write::{absent, dangling},
};
use crate::{
    api::{Api, Caller},
    error::{Error, Result},
    store::{
        Db, audit, request,
        resource::{self, Stored, Write},
    },
};

/// How many documents one statement reads or writes.
const AT_ONCE: usize = 500;

pub async fn apply(api: &Api, caller: Caller, request: ApplyResourcesRequest) -> Result<ApplyResourcesResponse> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let ApplyResourcesRequest { files, dry_run, only, .. } = request;
    let deed = deed.on(text::list(files.iter().map(|file| &file.name)));
    let parse = move || file::parse(files.iter().map(|file| (file.name.as_str(), file.text.as_str())));
    let parsed = tokio::task::spawn_blocking(parse).await;
    let (mut entries, mut faults) = parsed.map_err(|error| Error::internal("cannot read the files", error))?;
    if let Some(only) = only {
        if entries.is_empty() {
            faults.check()?;
        }
        confine(&mut entries, &only)?;
    }
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let applied = request::once(&db, deed, write_all(&db, &caller, &entries, faults)).await?;
    // A dry run is the real thing, undone.
    if dry_run {
        db.rollback().await?;
        return Ok(applied);
    }
    db.commit().await?;
    drop(client);
    api.reconsider().await;
    Ok(applied)
}

fn confine(entries: &mut [Entry], Resource { kind, name, revision, .. }: &Resource) -> Result<()> {
    match entries {
        [entry] if (entry.kind.as_str(), &entry.name) == (kind, name) => {
            entry.revision.get_or_insert(*revision);
            Ok(())
        }
        _ => {
            Err(Problem::invalid(format!("an edit must leave the {kind} {name} in its file, and nothing else")).into())
        }
    }
}

async fn write_all(
    db: &impl Db,
    caller: &Caller,
    entries: &[Entry],
    mut faults: Faults,
) -> Result<ApplyResourcesResponse> {
    resource::lock(db).await?;
    let mut changes = Vec::new();
    for entries in entries.chunks(AT_ONCE) {
        changes.extend(write(db, caller, entries, &mut faults).await?);
    }
    // Only now, so that a document may name one that comes after it.
    let changed: Vec<_> = entries.iter().zip(&changes).filter(|(_, it)| it.change() != ChangeKind::Unchanged).collect();
    for changed in changed.chunks(AT_ONCE) {
        let documents: Vec<_> = changed.iter().map(|(entry, _)| &entry.valid).collect();
        let absent = absent(db, &documents).await?;
        for (entry, _) in changed {
            for refusal in dangling(db, entry.kind, &entry.name, &entry.valid, &absent).await? {
                faults.add_dangling(entry, refusal);
            }
        }
    }
    faults.check()?;
    let mut audited = Vec::new();
    for (entry, change) in changed {
        let detail = Some(format!("{}, revision {}", change.change().word(), change.revision));
        audited.push(audit::Entry { target: format!("{} {}", entry.kind, entry.name), detail, ..caller.entry() });
    }
    audit::insert(db, &audited).await?;
    Ok(ApplyResourcesResponse { changes })
}

async fn write(db: &impl Db, caller: &Caller, entries: &[Entry], faults: &mut Faults) -> Result<Vec<ResourceChange>> {
    let names: Vec<_> = entries.iter().map(|entry| (entry.kind, entry.name.as_str())).collect();
    let (mut befores, mut writes) = (Vec::new(), Vec::new());
    for (entry, stored) in entries.iter().zip(resource::named(db, &names).await?) {
        let Entry { kind, name, valid, revision, .. } = entry;
        let before = stored.or_else(|| built_in(*kind, name));
        let is_unchanged = before.as_ref().is_some_and(|before| valid.equals(&before.document));
        if !is_unchanged {
            check_revision(db, entry, before.as_ref(), faults).await?;
            writes.push(Write {
                kind: *kind,
                name,
                document: Some(&valid.document),
                first: revision.unwrap_or(1).max(1),
            });
        }
        befores.push((before, is_unchanged));
    }
    let mut written = resource::write(db, &writes, &caller.name).await?.into_iter();
    let change = |((kind, name), before): ((Kind, &str), (Option<Stored>, bool))| match before {
        (Some(Stored { name, revision, updated_by, updated_at, .. }), true) => {
            let (kind, change) = (kind.to_string(), ChangeKind::Unchanged.into());
            Some(Ok(ResourceChange { kind, name, revision, change, diff: String::new(), updated_by, updated_at }))
        }
        (before, _) => written.next().map(|it| history::change(kind, name, before.map(|it| it.document).as_ref(), &it)),
    };
    names.into_iter().zip(befores).filter_map(change).collect()
}

async fn check_revision(db: &impl Db, entry: &Entry, before: Option<&Stored>, faults: &mut Faults) -> Result<()> {
    let Entry { kind, name, .. } = entry;
    // A resource with no past here comes from another deployment, and goes on from the revision that it had there.
    if let Some(expected) = entry.revision.filter(|it| *it != before.map_or(0, |stored| stored.revision))
        && let Some(last) = resource::revisions(db, *kind, name, 1).await?.pop()
    {
        let now =
            if last.document.is_some() { format!("is at revision {}", last.number) } else { "was removed".into() };
        let stale = Refusal::wrong_state(format!(
            "revision {expected} is stale: the {kind} {name} {now}, by {}",
            last.updated_by
        ))
        .hint(format!(
            "`longshore {kind} history` shows the change; take it in, then correct or delete the line `revision`"
        ));
        faults.add(entry, Refusal { field: vec!["revision".into()], ..stale });
    }
    Ok(())
}
