//! Resources as a caller may see them.

use std::collections::BTreeMap;

use longshore_proto::v1::{
    ExportResourcesRequest, ExportResourcesResponse, Json, ListResourcesRequest, ListResourcesResponse, Resource, Role,
};
use longshore_rules::{
    refusal::Refusal,
    resource::{DEFAULT_PROJECT, HIDDEN_PATH, Kind, file},
};
use longshore_runtime::problem::Problem;
use serde_json::Value;
use tokio_postgres::IsolationLevel;

use crate::{
    api::{Api, Caller, storable},
    error::{Error, Result},
    store::{
        Db,
        resource::{self, Stored},
    },
};

pub async fn list(api: &Api, caller: Caller, request: ListResourcesRequest) -> Result<ListResourcesResponse> {
    let (kind, db) = (request.kind.parse()?, api.store.get().await?);
    let mut all = with_builtins(&db, kind).await?;
    if request.archived && kind == Kind::Repo {
        all.extend(resource::archived(&db, None).await?);
    }
    let reader = Reader::of(&db, &caller, kind, &documents_of(&all)).await?;
    let seen = all.into_iter().filter_map(|stored| reader.see(stored).ok());
    Ok(ListResourcesResponse { resources: seen.map(|stored| wire(kind, stored)).collect() })
}

pub async fn export(api: &Api, caller: Caller, request: ExportResourcesRequest) -> Result<ExportResourcesResponse> {
    let only = request.kind.as_deref().map(str::parse::<Kind>).transpose()?;
    let mut client = api.store.get().await?;
    // One snapshot, so that no reference in it dangles.
    let db = client.build_transaction().isolation_level(IsolationLevel::RepeatableRead).start().await?;
    let mut documents = Vec::new();
    for kind in Kind::ALL.into_iter().filter(|kind| only.is_none_or(|only| only == *kind)) {
        let all = match &request.name {
            Some(name) if only.is_some() => vec![existing(&db, &caller, kind, name).await?],
            Some(_) => return Err(Problem::invalid("a name needs a kind").into()),
            None => {
                let mut stored = with_builtins(&db, kind).await?;
                stored.retain(|it| it.revision > 0);
                let reader = Reader::of(&db, &caller, kind, &documents_of(&stored)).await?;
                stored.into_iter().filter_map(|stored| reader.see(stored).ok()).collect()
            }
        };
        for Stored { name, revision, document, .. } in all {
            documents.push(file::render(kind, &name, (!request.without_revisions).then_some(revision), &document)?);
        }
    }
    Ok(ExportResourcesResponse { yaml: documents.join("---\n") })
}

pub async fn existing(db: &impl Db, caller: &Caller, kind: Kind, name: &str) -> Result<Stored> {
    match current(db, kind, name).await? {
        Some(stored) => {
            let reader = Reader::of(db, caller, kind, &[&stored.document]).await?;
            reader.see(stored)
        }
        None => Err(missing(db, caller, kind, name).await?),
    }
}

pub async fn current(db: &impl Db, kind: Kind, name: &str) -> Result<Option<Stored>> {
    Ok(resource::list(db, kind, Some(storable("the name", name)?)).await?.pop().or_else(|| built_in(kind, name)))
}

pub fn built_in(kind: Kind, name: &str) -> Option<Stored> {
    kind.builtin(name).map(|document| unchanged(name, document))
}

fn unchanged(name: &str, document: Value) -> Stored {
    Stored { name: name.into(), revision: 0, document, updated_by: None, updated_at: None, archived: false }
}

/// Why there is no such resource.
pub async fn missing(db: &impl Db, caller: &Caller, kind: Kind, name: &str) -> Result<Error> {
    let archived = if kind == Kind::Repo { resource::archived(db, Some(name)).await?.pop() } else { None };
    let reader = Reader::of(db, caller, kind, &[]).await?;
    let refusal = archived.and_then(|stored| reader.see(stored).ok()).map_or_else(
        || kind.unknown(name),
        |Stored { document, .. }| {
            let url = document["url"].as_str().unwrap_or_default();
            Refusal::unknown(format!("the repo {name} is archived"))
                .hint(format!("`longshore repo add {name} --url {url}` brings it back with its settings"))
        },
    );
    Ok(refusal.into())
}

/// The project that a document itself names. A schedule is in that of its repo, and other kinds are shared.
pub fn project_of<'a>(kind: Kind, name: &'a str, document: &'a Value) -> Option<&'a str> {
    match kind {
        Kind::Project => Some(name),
        Kind::Repo => Some(document["project"].as_str().unwrap_or(DEFAULT_PROJECT)),
        Kind::Agent | Kind::Prompt | Kind::Workflow | Kind::Connection | Kind::Config | Kind::Schedule => None,
    }
}

/// A caller who reads resources of one kind.
pub struct Reader<'a> {
    caller: &'a Caller,
    kind: Kind,
    /// For schedules, the project of each one's repo.
    projects: BTreeMap<String, String>,
}

impl<'a> Reader<'a> {
    /// One who is to read `documents`.
    pub async fn of(db: &impl Db, caller: &'a Caller, kind: Kind, documents: &[&Value]) -> Result<Self> {
        let mut repos = Vec::new();
        if kind == Kind::Schedule {
            let names: Vec<_> = documents.iter().filter_map(|it| Some((Kind::Repo, it["repo"].as_str()?))).collect();
            repos = resource::named(db, &names).await?;
        }
        let project = |it: &Stored| Some((it.name.clone(), project_of(Kind::Repo, &it.name, &it.document)?.into()));
        Ok(Self { caller, kind, projects: repos.iter().flatten().filter_map(project).collect() })
    }

    /// Refuses one that is outside the caller's projects.
    pub fn read(&self, name: &str, mut document: Value) -> Result<Value> {
        let Self { caller, kind, projects } = self;
        let of_repo = || document["repo"].as_str().and_then(|repo| projects.get(repo)).map_or("", String::as_str);
        if let Some(project) = project_of(*kind, name, &document).or_else(|| (*kind == Kind::Schedule).then(of_repo)) {
            caller.check_project(project, &format!("{kind} {name}"))?;
        }
        // Set-up commands and variables are not for a sandbox of another repo's.
        if let Some(fields) = document.as_object_mut().filter(|_| caller.manager().is_some()) {
            fields.retain(|field, _| ["description", "project", "type"].contains(&field.as_str()));
        }
        // A webhook's URL is often all that it takes to post to it, so only those who may set it see its path.
        if *kind == Kind::Connection && document["type"] == "webhook" && caller.role() != Role::Admin {
            let url = document["url"].as_str().and_then(|url| reqwest::Url::parse(url).ok());
            document["url"] = url.map(|url| url.origin().ascii_serialization() + HIDDEN_PATH).into();
        }
        Ok(document)
    }

    fn see(&self, stored: Stored) -> Result<Stored> {
        Ok(Stored { document: self.read(&stored.name, stored.document)?, ..stored })
    }
}

fn documents_of(all: &[Stored]) -> Vec<&Value> {
    all.iter().map(|stored| &stored.document).collect()
}

/// By name.
pub async fn with_builtins(db: &impl Db, kind: Kind) -> Result<Vec<Stored>> {
    let mut all = resource::list(db, kind, None).await?;
    for (name, document) in kind.builtins() {
        if all.iter().all(|stored| stored.name != name) {
            all.push(unchanged(name, document));
        }
    }
    all.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(all)
}

pub fn wire(kind: Kind, Stored { name, revision, document, updated_by, updated_at, archived }: Stored) -> Resource {
    let document = Some(Json { text: document.to_string() });
    Resource { kind: kind.to_string(), name, revision, document, updated_by, updated_at, archived }
}
