//! Registering, changing and revoking people and workers.

use futures::future::try_join_all;
use longshore_proto::v1::{AddUserRequest, Principal, RevokeUserRequest, UpdateUserRequest, User};
use longshore_rules::task::Lease;
use longshore_runtime::word::Word;

use super::{Api, Caller};
use crate::{
    engine::Job,
    error::Result,
    identity::users,
    signals::Topic,
    store::{self, request},
};

pub async fn add(api: &Api, caller: Caller, request: AddUserRequest) -> Result<User> {
    let deed = caller.deed(&request.idempotency_key, &request)?.on(format!("user {}", request.name));
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let wanted = Principal { name: request.name, role: request.role, projects: request.projects };
    let wanted = users::vet(&db, wanted).await?;
    let deed = deed.detail(format!("with {}", users::describe(wanted.role(), &wanted.projects)));
    let user = request::once(&db, deed, users::add(&db, wanted)).await?;
    db.commit().await?;
    Ok(user)
}

pub async fn update(api: &Api, caller: Caller, request: UpdateUserRequest) -> Result<User> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let deed = deed.on(format!("user {}", request.name)).detail(changes(&request));
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let user = request::once(&db, deed, users::update(&db, request)).await?;
    let leases = store::lease::outside(&db, &user.name, &user.projects).await?;
    db.commit().await?;
    drop(client);
    api.dismiss(&user.name, leases, format!("{} took the project from worker {}", caller.name, user.name)).await?;
    api.reconsider().await;
    Ok(user)
}

pub async fn revoke(api: &Api, caller: Caller, request: RevokeUserRequest) -> Result<User> {
    let name = &request.name;
    let deed = caller.deed(&request.idempotency_key, &request)?.on(format!("user {name}"));
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let mut leases = vec![];
    let user = request::once(&db, deed, async {
        let user = users::revoke(&db, name).await?;
        leases = store::lease::of_worker(&db, name).await?;
        Ok(user)
    });
    let user = user.await?;
    db.commit().await?;
    drop(client);
    api.dismiss(name, leases, format!("{} revoked worker {name}", caller.name)).await?;
    Ok(user)
}

impl Api {
    /// Call it after the commit that revokes a name or narrows its access, with the leases that it loses.
    pub(super) async fn dismiss(&self, name: &str, leases: Vec<Lease>, cause: String) -> Result<()> {
        self.callers.forget(name).await;
        self.roster.forget().await;
        self.signals.send(Topic::Worker(name.into()));
        // If this fails, the leases run out.
        let revoke = |lease| self.engine.offer(Job::Revoke { lease, cause: cause.clone() });
        try_join_all(leases.into_iter().map(revoke)).await.map(drop)
    }
}

fn changes(request: &UpdateUserRequest) -> String {
    let projects = Some(request.projects.join(",")).filter(|projects| !projects.is_empty());
    let fields = [
        ("role", request.role.map(|_| request.role().word())),
        ("projects", projects.or(request.all_projects.then(|| "(all)".into()))),
        ("email", request.email.clone()),
        ("forge_login", request.forge_login.clone()),
        ("chat_id", request.chat_id.clone()),
    ];
    let set: Vec<_> = fields.into_iter().filter_map(|(field, value)| Some(format!("{field}={}", value?))).collect();
    set.join(" ")
}
