//! From a connection's certificate to a principal, and what its role allows.

use std::{collections::HashMap, time::Duration};

use longshore_proto::v1::{Principal, Role};
use longshore_runtime::problem::{Kind, Problem};
use longshore_runtime::word::Word;
use tokio::{sync::RwLock, time::Instant};
use tonic::{Request, Status};

use super::authority;
use crate::{
    error::Result,
    store::{self, Store},
};

/// How long a role is trusted before it is looked up again.
const FRESH: Duration = Duration::from_secs(1);

/// What a call needs.
#[derive(Clone, Copy)]
pub enum Access {
    Anyone,
    Read,
    Tasks,
    Admin,
    Worker,
    /// A worker for its attempt, or a member for a task.
    Upload,
}

pub struct Callers {
    store: Store,
    roles: RwLock<HashMap<String, (Role, Instant)>>,
}

impl Access {
    fn roles(self) -> &'static [Role] {
        match self {
            Self::Anyone => &[Role::Viewer, Role::Member, Role::Admin, Role::Worker],
            Self::Read => &[Role::Viewer, Role::Member, Role::Admin],
            Self::Tasks => &[Role::Member, Role::Admin],
            Self::Admin => &[Role::Admin],
            Self::Worker => &[Role::Worker],
            Self::Upload => &[Role::Member, Role::Admin, Role::Worker],
        }
    }
}

impl Callers {
    pub fn new(store: Store) -> Self {
        Self { store, roles: RwLock::default() }
    }

    pub async fn authorise(&self, request: &Request<()>, access: Access) -> Result<Principal> {
        let name = name_on_certificate(request)?;
        let role = self.role(&name).await?;
        if !access.roles().contains(&role) {
            let (has, needs) = (role.word(), access.roles()[0].word());
            return Err(Problem::new(Kind::NotAllowed, format!("{name} has the role {has}, and this needs {needs}"))
                .hint(format!("an admin can make a token for that role with `longshore token create --role {needs}`"))
                .into());
        }
        Ok(Principal { name, role: role.into() })
    }

    pub async fn forget(&self, name: &str) {
        self.roles.write().await.remove(name);
    }

    async fn role(&self, name: &str) -> Result<Role> {
        if let Some((role, _)) = self.roles.read().await.get(name).filter(|(_, read)| read.elapsed() < FRESH) {
            return Ok(*role);
        }
        let role = store::principal::role(&self.store.get().await?, name).await?;
        let role = role.ok_or_else(|| unauthenticated(format!("this deployment does not know {name}")))?;
        self.roles.write().await.insert(name.to_owned(), (role, Instant::now()));
        Ok(role)
    }
}

/// An interceptor for the services that need a certificate but no role, and so no database.
pub fn require_certificate(request: Request<()>) -> Result<Request<()>, Status> {
    name_on_certificate(&request)?;
    Ok(request)
}

fn name_on_certificate(request: &Request<()>) -> Result<String, Problem> {
    let chain = request.peer_certs().unwrap_or_default();
    let certificate =
        chain.first().ok_or_else(|| unauthenticated("the call came without a client certificate".into()))?;
    authority::principal_of(certificate).ok_or_else(|| unauthenticated("the certificate names no principal".into()))
}

fn unauthenticated(message: String) -> Problem {
    Problem::new(Kind::NotAuthenticated, message).hint("get a token from an admin, and run `longshore login TOKEN`")
}
