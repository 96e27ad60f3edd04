//! Adding, changing and removing one resource.

use std::collections::BTreeSet;

use longshore_proto::v1::{Resource, WriteResourceRequest};
use longshore_rules::{
    refusal::Refusal,
    resource::{
        Document, Kind, Project, Referent, Repo, Valid,
        file::{self, Entry},
        patch,
    },
    text,
};
use longshore_runtime::problem::Problem;
use serde_json::Value;

use super::read::{current, existing, missing, project_of, wire};
use crate::{
    api::{Api, Caller},
    error::{Error, Result},
    forges,
    store::{
        Db, request,
        resource::{self, Stored, Write},
        secret,
    },
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Add,
    Set,
    Remove,
}

pub async fn write(api: &Api, caller: Caller, verb: Verb, request: WriteResourceRequest) -> Result<Resource> {
    let (kind, name): (Kind, _) = (request.kind.parse()?, &request.name);
    let mut deed = caller.deed(&request.idempotency_key, &request)?.on(format!("{kind} {name}"));
    let given = request.document.as_ref().map(|json| serde_json::from_str(&json.text)).transpose();
    let given: Value =
        given.map_err(|error| Problem::invalid(format!("the {kind} is not JSON: {error}")))?.unwrap_or_default();
    if let Some(fields) = given.as_object().filter(|fields| !fields.is_empty()) {
        let named =
            fields.iter().map(|(key, value)| if value.is_null() { format!("unset {key}") } else { key.clone() });
        deed = deed.detail(text::list(named));
    }
    let whole = match request.file.clone() {
        Some(given) => {
            let name = name.clone();
            let read = tokio::task::spawn_blocking(move || file::single(kind, &name, &given.name, &given.text)).await;
            Some(read.map_err(|error| Error::internal("cannot read the file", error))??)
        }
        None => None,
    };
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let written = request::once(&db, deed, async {
        resource::lock(&db).await?;
        let stored = match verb {
            Verb::Remove => remove(&db, &caller, kind, name).await?,
            Verb::Add | Verb::Set => put(&db, &caller, kind, name, verb, whole.as_ref(), given).await?,
        };
        Ok(wire(kind, stored))
    });
    let written = written.await?;
    db.commit().await?;
    drop(client);
    api.reconsider().await;
    Ok(written)
}

/// `given` is a patch of `whole`, or else of what is stored.
async fn put(
    db: &impl Db,
    caller: &Caller,
    kind: Kind,
    name: &str,
    verb: Verb,
    whole: Option<&Entry>,
    given: Value,
) -> Result<Stored> {
    let (mut document, before) = match (verb, current(db, kind, name).await?) {
        // A built-in that nobody has changed gives way to one that is added.
        (Verb::Add, Some(stored)) if stored.revision > 0 => {
            let hint = format!("change it with `longshore {kind} set {name}`");
            return Err(Problem::wrong_state(format!("there is already a {kind} named {name}")).hint(hint).into());
        }
        (Verb::Add, _) if kind == Kind::Repo => {
            let archived = resource::archived(db, Some(name)).await?.pop().map(|stored| stored.document);
            (archived.filter(|document| document["url"] == given["url"]).unwrap_or_default(), None)
        }
        (Verb::Add, _) => (Value::Null, None),
        (_, Some(stored)) => (stored.document.clone(), Some(stored)),
        (_, None) => return Err(missing(db, caller, kind, name).await?),
    };
    if let Some(whole) = whole {
        document.clone_from(&whole.valid.document);
    }
    if !given.is_null() {
        patch::apply(&mut document, given);
    }
    let valid = kind.admit(name, &document)?;
    if let Some(unchanged) = before.filter(|before| valid.equals(&before.document)) {
        return Ok(unchanged);
    }
    let locate = |refusal: Refusal| whole.map_or(refusal.clone(), |whole| whole.locate(refusal));
    let absent = absent(db, &[&valid]).await?;
    Refusal::of_all(dangling(db, kind, name, &valid, &absent).await?.into_iter().map(locate).collect())?;
    resource::write(db, &[Write { kind, name, document: Some(&valid.document), first: 1 }], &caller.name).await?;
    existing(db, caller, kind, name).await
}

/// The resources that documents name and that do not exist.
pub async fn absent(db: &impl Db, documents: &[&Valid]) -> Result<BTreeSet<(Kind, String)>> {
    let mut named = BTreeSet::new();
    for valid in documents {
        for reference in &valid.references {
            if let Referent::Resource(kind) = reference.to {
                named.insert((kind, reference.name.as_str()));
            }
        }
    }
    let named = Vec::from_iter(named);
    let stored = resource::named(db, &named).await?;
    let absent =
        named.into_iter().zip(stored).filter(|((kind, name), it)| it.is_none() && kind.builtin(name).is_none());
    Ok(absent.map(|((kind, name), _)| (kind, name.to_owned())).collect())
}

/// What a document names and that does not exist, or does not fit it.
pub async fn dangling(
    db: &impl Db,
    kind: Kind,
    name: &str,
    valid: &Valid,
    absent: &BTreeSet<(Kind, String)>,
) -> Result<Vec<Refusal>> {
    let (project, mut faults) = (project_of(kind, name, &valid.document), Vec::new());
    for reference in &valid.references {
        let name = &reference.name;
        let refusal = match reference.to {
            Referent::Resource(kind) if absent.contains(&(kind, name.clone())) => kind.unknown(name),
            Referent::Secret if kind == Kind::Connection && secret::of_deployment(db, name).await?.is_none() => {
                Refusal::unknown(format!("there is no secret named {:?} outside any project", text::line(name, 120)))
                    .hint("store it first with `longshore secret set NAME`, and no --project: a connection serves them all")
            }
            Referent::Secret if !secret::exists(db, name, project).await? => {
                let scope = project.map(|project| format!(" that project {project} can use")).unwrap_or_default();
                Refusal::unknown(format!("there is no secret named {:?}{scope}", text::line(name, 120)))
                    .hint("`longshore secret list` shows what there is, and `longshore secret set NAME` makes one")
            }
            _ => continue,
        };
        faults.push(Refusal { field: reference.field.clone(), ..refusal });
    }
    if kind == Kind::Project
        && let Some(intake) = Project::from_json(&valid.document)?.intake
        && let Some((_, connection)) = forges::connections(db, Some(&intake.connection)).await?.pop()
        && let Err(refusal) = intake.check_against(&connection)
    {
        faults.push(refusal);
    }
    if let Some(owner) = valid.document["owner"].as_str().filter(|_| kind == Kind::Schedule)
        && crate::store::principal::standing(db, owner).await?.holder.is_none()
    {
        let unknown = Refusal::unknown(format!("there is no user named {owner:?}"));
        faults.push(Refusal { field: vec!["owner".into()], ..unknown.hint("`longshore user list` shows them") });
    }
    if kind == Kind::Project {
        for (name, destination) in &Project::from_json(&valid.document)?.notify {
            if let Some(via) = destination.connection(name)
                && let Some((_, connection)) = forges::connections(db, Some(via)).await?.pop()
                && let Err(refusal) = destination.check_connection(name, &connection)
            {
                faults.push(refusal);
            }
        }
    }
    if let Some(forge) = valid.document["forge"].as_str().filter(|_| kind == Kind::Repo)
        && let Some((_, connection)) = forges::connections(db, Some(forge)).await?.pop()
    {
        faults.extend(connection.path_of(&Repo::from_json(&valid.document)?).err());
    }
    Ok(faults)
}

/// Removing a changed built-in brings the original back.
async fn remove(db: &impl Db, caller: &Caller, kind: Kind, name: &str) -> Result<Stored> {
    let stored = existing(db, caller, kind, name).await?;
    if stored.revision == 0 {
        return Err(Problem::wrong_state(format!("the {kind} {name} is built in, and cannot be removed")).into());
    }
    if kind.builtin(name).is_none() {
        check_unused(db, kind, name).await?;
    }
    resource::write(db, &[Write { kind, name, document: None, first: 1 }], &caller.name).await?;
    Ok(Stored { archived: kind == Kind::Repo, ..stored })
}

async fn check_unused(db: &impl Db, kind: Kind, name: &str) -> Result<()> {
    let mut users = resource::referring_to(db, kind, name).await?;
    if kind == Kind::Project {
        let secrets = secret::list(db).await?.into_iter().filter(|secret| secret.project.as_deref() == Some(name));
        users.extend(secrets.map(|secret| format!("secret {}", secret.name)));
        // Their access would come back with a later project of that name.
        users.extend(crate::store::principal::confined_to(db, name).await?);
    }
    if users.is_empty() {
        return Ok(());
    }
    Err(Problem::wrong_state(format!("the {kind} {name} is in use by {}", text::list(users)))
        .hint(format!("first remove each, or give it another {kind} with `set` or `edit`"))
        .into())
}
