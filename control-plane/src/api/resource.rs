//! The verbs that all kinds of resource share.

use longshore_proto::v1::{
    GetResourceRequest, Json, ListResourcesRequest, ListResourcesResponse, RemoveResourceRequest, Resource, Role,
    WriteResourceRequest, resource_service_server::ResourceService,
};
use longshore_rules::{
    refusal::Refusal,
    resource::{Kind, Referent, Valid},
    text,
};
use longshore_runtime::problem::Problem;
use serde_json::Value;
use tonic::Request;

use super::{Access, Answer, Api, Caller, storable};
use crate::{
    error::Result,
    store::{
        Db, request,
        resource::{self, Stored},
    },
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Add,
    Set,
    Remove,
}

#[tonic::async_trait]
impl ResourceService for Api {
    async fn list_resources(&self, request: Request<ListResourcesRequest>) -> Answer<ListResourcesResponse> {
        self.call(Access::Read, request, |caller, request| async move {
            let kind = request.kind.parse()?;
            let db = self.store.get().await?;
            let mut all = with_builtins(&db, kind, None).await?;
            if request.archived && kind == Kind::Repo {
                all.extend(resource::archived(&db, None).await?);
            }
            Ok(ListResourcesResponse {
                resources: all.into_iter().map(|stored| wire(kind, for_reader(&caller, stored))).collect(),
            })
        })
        .await
    }

    async fn get_resource(&self, request: Request<GetResourceRequest>) -> Answer<Resource> {
        self.call(Access::Read, request, |caller, request| async move {
            let kind = request.kind.parse()?;
            Ok(wire(kind, for_reader(&caller, existing(&self.store.get().await?, kind, &request.name).await?)))
        })
        .await
    }

    async fn add_resource(&self, request: Request<WriteResourceRequest>) -> Answer<Resource> {
        self.call(Access::Admin, request, |caller, request| write(self, caller, Verb::Add, request)).await
    }

    async fn set_resource(&self, request: Request<WriteResourceRequest>) -> Answer<Resource> {
        self.call(Access::Admin, request, |caller, request| write(self, caller, Verb::Set, request)).await
    }

    async fn remove_resource(&self, request: Request<RemoveResourceRequest>) -> Answer<Resource> {
        self.call(Access::Admin, request, |caller, RemoveResourceRequest { idempotency_key, kind, name }| {
            write(self, caller, Verb::Remove, WriteResourceRequest { idempotency_key, kind, name, document: None })
        })
        .await
    }
}

pub async fn write(api: &Api, caller: Caller, verb: Verb, request: WriteResourceRequest) -> Result<Resource> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let deed = deed.on(format!("{} {}", request.kind, request.name));
    let (kind, name): (Kind, _) = (request.kind.parse()?, &request.name);
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let written = request::once(&db, deed, async {
        resource::lock(&db).await?;
        let stored = match verb {
            Verb::Remove => remove(&db, kind, name, &caller.name).await?,
            Verb::Add | Verb::Set => {
                put(&db, kind, name, verb, request.document.unwrap_or_default(), &caller.name).await?
            }
        };
        Ok(wire(kind, stored))
    });
    let written = written.await?;
    db.commit().await?;
    drop(client);
    api.reconsider().await;
    Ok(written)
}

async fn put(db: &impl Db, kind: Kind, name: &str, verb: Verb, given: Json, by: &str) -> Result<Stored> {
    let given: Value = serde_json::from_str(&given.text)
        .map_err(|error| Problem::invalid(format!("the {kind} is not JSON: {error}")))?;
    let (mut document, before) = match (verb, with_builtins(db, kind, Some(name)).await?.pop()) {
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
        (_, None) => return Err(missing(db, kind, name).await?.into()),
    };
    json_patch::merge(&mut document, &given);
    let Valid { document, references } = kind.admit(name, &document)?;
    if let Some(unchanged) = before.filter(|before| before.document == document) {
        return Ok(unchanged);
    }
    for reference in references {
        if let Referent::Resource(kind) = reference.to {
            resource::check_exists(db, kind, &reference.name).await?;
        }
    }
    resource::write(db, kind, name, Some(&document), by).await?;
    existing(db, kind, name).await
}

/// Removing a changed built-in brings the original back.
async fn remove(db: &impl Db, kind: Kind, name: &str, by: &str) -> Result<Stored> {
    let stored = existing(db, kind, name).await?;
    if stored.revision == 0 {
        return Err(Problem::wrong_state(format!("the {kind} {name} is built in, and cannot be removed")).into());
    }
    if kind.builtin(name).is_none() {
        let users = resource::referring_to(db, kind, name).await?;
        if !users.is_empty() {
            return Err(Problem::wrong_state(format!("the {kind} {name} is in use by {}", text::list(users)))
                .hint(format!("give each another {kind} first, as with `longshore repo set NAME --{kind} OTHER`"))
                .into());
        }
    }
    resource::write(db, kind, name, None, by).await?;
    Ok(Stored { archived: kind == Kind::Repo, ..stored })
}

pub async fn existing(db: &impl Db, kind: Kind, name: &str) -> Result<Stored> {
    match with_builtins(db, kind, Some(name)).await?.pop() {
        Some(stored) => Ok(stored),
        None => Err(missing(db, kind, name).await?.into()),
    }
}

/// Why there is no such resource.
pub async fn missing(db: &impl Db, kind: Kind, name: &str) -> Result<Refusal> {
    let archived = if kind == Kind::Repo { resource::archived(db, Some(name)).await?.pop() } else { None };
    Ok(archived.map_or_else(
        || kind.unknown(name),
        |Stored { document, .. }| {
            let url = document["url"].as_str().unwrap_or_default();
            Refusal::unknown(format!("the repo {name} is archived"))
                .hint(format!("`longshore repo add {name} --url {url}` brings it back with its settings"))
        },
    ))
}

/// By name.
async fn with_builtins(db: &impl Db, kind: Kind, only: Option<&str>) -> Result<Vec<Stored>> {
    let mut all = resource::list(db, kind, only.map(|name| storable("the name", name)).transpose()?).await?;
    for (name, document) in kind.builtins() {
        if only.is_none_or(|only| only == name) && all.iter().all(|stored| stored.name != name) {
            all.push(Stored {
                name: name.into(),
                revision: 0,
                document,
                updated_by: None,
                updated_at: None,
                archived: false,
            });
        }
    }
    all.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(all)
}

/// A webhook's URL is often all that it takes to post to it, so only those who may set it see its path.
fn for_reader(caller: &Caller, mut stored: Stored) -> Stored {
    if let Some(webhook) = stored.document.get_mut("webhook").filter(|_| caller.role() != Role::Admin) {
        let url = webhook.as_str().and_then(|url| reqwest::Url::parse(url).ok());
        *webhook = url.map(|url| url.origin().ascii_serialization() + "/…").into();
    }
    stored
}

fn wire(kind: Kind, Stored { name, revision, document, updated_by, updated_at, archived }: Stored) -> Resource {
    Resource {
        kind: kind.to_string(),
        name,
        revision,
        document: Some(Json { text: document.to_string() }),
        updated_by,
        updated_at,
        archived,
    }
}
