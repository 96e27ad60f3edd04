//! From a connection's certificate to a principal.

use std::{collections::HashMap, sync::Arc, time::Duration};

use longshore_proto::v1::Principal;
use longshore_rules::text;
use longshore_runtime::{
    certificate::Facts,
    problem::{Kind, Problem},
};
use tokio::{sync::RwLock, time::Instant};
use tonic::{Request, Status};

use super::{Pools, connection::Peer, pools};
use crate::{
    error::Result,
    store::{self, Shared, Store, audit::Entry, principal::Standing},
};

/// How long a principal is trusted before it is looked up again.
const FRESH: Duration = Duration::from_secs(1);

/// What a verified certificate says.
#[derive(Clone)]
pub struct Claim {
    pub name: String,
    facts: Arc<Facts>,
    outside_ca: bool,
}

pub struct Callers {
    store: Store,
    standings: Shared<String, Standing>,
    pools: Arc<Pools>,
    known: RwLock<HashMap<String, (Standing, Instant)>>,
}

impl Claim {
    pub fn of<T>(request: &Request<T>) -> Result<Self, Problem> {
        match request.extensions().get::<Peer>() {
            Some(Peer { facts: Some(facts), outside_ca, .. }) => Self::new(facts.clone(), *outside_ca),
            _ => Err(unauthenticated("the call came without a client certificate".into())),
        }
    }

    pub(super) fn new(facts: Arc<Facts>, outside_ca: bool) -> Result<Self, Problem> {
        let name = facts.name.clone().ok_or_else(|| unauthenticated("the certificate names no principal".into()))?;
        text::check_name("name", &name).map_err(|refusal| {
            Problem::new(Kind::NotAuthenticated, format!("the certificate names no principal: {}", refusal.message))
                .hint("have it issued with the URI longshore:principal/NAME")
        })?;
        Ok(Self { name, facts, outside_ca })
    }

    fn predates_revocation(&self, standing: &Standing) -> bool {
        standing.revoked_at.is_some_and(|at| self.facts.begins <= at)
    }

    /// The principal, if the certificate is that of the name's present holder.
    pub(super) fn check(&self, standing: &Standing) -> Result<Principal, Problem> {
        let Self { name, facts, outside_ca } = self;
        let refuse = |message, hint: String| Err(Problem::new(Kind::NotAuthenticated, message).hint(hint));
        let (revoked, unknown) =
            (format!("this certificate of {name} was revoked"), format!("this deployment does not know {name}"));
        match (&standing.holder, outside_ca) {
            (Some(holder), false) if facts.id == Some(holder.id.to_string()) => Ok(holder.principal.clone()),
            (_, false) => Err(unauthenticated(if standing.revoked_at.is_some() { revoked } else { unknown })),
            _ if self.predates_revocation(standing) => {
                refuse(revoked, "it takes `longshore user add`, and one that is valid only from after that".into())
            }
            (Some(holder), true) if holder.outside_ca => Ok(holder.principal.clone()),
            (_, true) => refuse(unknown, format!("an admin registers it with `longshore user add {name} --role ROLE`")),
        }
    }
}

impl Callers {
    pub fn new(store: Store, pools: Arc<Pools>) -> Self {
        let standings = Shared::new(&store, |db, names| async move { store::principal::standings(&*db, &names).await });
        Self { store, standings, pools, known: RwLock::default() }
    }

    /// Called for each call, and every two seconds for as long as one lasts. Only the database refuses, so that a
    /// name which has just joined again on another replica is let in at once.
    pub async fn identify(&self, claim: &Claim) -> Result<Principal> {
        if let Some((known, _)) = self.known.read().await.get(&claim.name).filter(|(_, read)| read.elapsed() < FRESH)
            && let Ok(principal) = claim.check(known)
        {
            return Ok(principal);
        }
        let read = Instant::now();
        let mut standing = self.standings.ask(claim.name.clone()).await?;
        if claim.outside_ca
            && !claim.predates_revocation(&standing)
            && standing.holder.as_ref().is_none_or(|holder| !holder.outside_ca)
            && let Some(pool) = self.pools.of(&claim.name)
        {
            let mut client = self.store.get().await?;
            let db = client.transaction().await?;
            standing.holder = Some(pools::admit(&db, pool, &claim.name, true, Entry::default()).await?);
            db.commit().await?;
        }
        let principal = claim.check(&standing)?;
        self.known.write().await.insert(claim.name.clone(), (standing, read));
        Ok(principal)
    }

    /// The address that an admin has recorded. A caller's own is at hand, since it has just been identified.
    pub async fn email(&self, name: &str) -> Result<Option<String>> {
        if let Some((known, _)) = self.known.read().await.get(name).filter(|(_, read)| read.elapsed() < FRESH) {
            return Ok(known.email.clone());
        }
        let read = Instant::now();
        let standing = self.standings.ask(name.to_owned()).await?;
        let email = standing.email.clone();
        self.known.write().await.insert(name.to_owned(), (standing, read));
        Ok(email)
    }

    pub async fn forget(&self, name: &str) {
        self.known.write().await.remove(name);
    }
}

/// An interceptor for the services that need a certificate but no role, and so no database.
pub fn require_certificate(request: Request<()>) -> Result<Request<()>, Status> {
    Claim::of(&request)?;
    Ok(request)
}

pub(super) fn unauthenticated(message: String) -> Problem {
    Problem::new(Kind::NotAuthenticated, message)
        .hint("get a token from an admin, for `longshore login TOKEN` or `longshore worker run --join TOKEN`")
}
