//! Join tokens, and trading one for a certificate.

use std::time::Duration;

use longshore_proto::v1::{EnrollRequest, EnrollResponse, JoinToken, Principal, Role};
use longshore_rules::text;
use longshore_runtime::{
    digest::sha256,
    problem::{Kind, Problem},
    word::Word,
};
use rcgen::{CertificateSigningRequestParams, PublicKeyData};
use ring::hmac;
use uuid::Uuid;

use super::ServerDir;
use crate::{
    error::{Error, Result},
    store::{
        Db, Store, principal,
        token::{self, Token},
    },
};

const DEFAULT_TTL: Duration = Duration::from_secs(24 * 3600);
const LONGEST_TTL: Duration = Duration::from_secs(3650 * 24 * 3600);
const MOST_USES: u32 = 1_000_000;

pub async fn create(
    db: &impl Db,
    dir: &ServerDir,
    mut holder: Principal,
    uses: Option<u32>,
    ttl: Option<Duration>,
) -> Result<Token> {
    let (name, role) = (&holder.name, holder.role());
    check_principal_name(name)?;
    let (uses, ttl) = (uses.unwrap_or(1), ttl.unwrap_or(DEFAULT_TTL));
    if role == Role::Unspecified {
        return Err(Problem::invalid("a token needs a role").hint("choose viewer, member, admin or worker").into());
    }
    if !(1..=MOST_USES).contains(&uses) || ttl.is_zero() || ttl > LONGEST_TTL {
        return Err(Problem::invalid("a token needs 1 to 1,000,000 uses, and a life of up to 10 years").into());
    }
    check_role(name, principal::role(db, name).await?, role)?;
    holder.projects.sort();
    holder.projects.dedup();
    for project in &holder.projects {
        text::check_name("project", project)?;
        if role == Role::Admin {
            return Err(Problem::invalid("an admin has every project").hint("leave out --project").into());
        }
        if !principal::project_exists(db, project).await? {
            return Err(Problem::not_found(format!("there is no project named {project:?}")).into());
        }
    }
    let id = Uuid::new_v4();
    token::insert(db, id, &sha256(secret(dir, id).as_ref()), &holder, uses, ttl).await
}

/// The token as people see it.
pub fn text(dir: &ServerDir, id: Uuid) -> String {
    longshore_runtime::token::encode(&JoinToken {
        servers: dir.urls(),
        ca_certificate: dir.authority.certificate.to_vec().into(),
        secret: secret(dir, id).as_ref().to_vec().into(),
    })
}

/// Derived, so that a repeated request gets the same token although the database never holds it.
fn secret(dir: &ServerDir, id: Uuid) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, dir.authority.key_bytes()), id.as_bytes())
}

pub async fn enrol(store: &Store, dir: &ServerDir, request: EnrollRequest) -> Result<EnrollResponse> {
    let refuse = |why: &str| -> Error {
        let hint = "ask an admin for a new one from `longshore token create`";
        Problem::new(Kind::NotAuthenticated, format!("the token {why}")).hint(hint).into()
    };
    let key = CertificateSigningRequestParams::from_pem(&request.certificate_request)
        .map_err(|error| Problem::invalid(format!("the certificate request is invalid: {error}")))?
        .public_key;
    let key_hash = sha256(key.der_bytes());

    let mut client = store.get().await?;
    let db = client.transaction().await?;
    let token =
        token::lock(&db, &sha256(&request.secret)).await?.ok_or_else(|| refuse("is not one of this deployment's"))?;
    check_sort(&token, request.worker)?;
    let name = match token::enrolled_as(&db, token.id, &key_hash).await? {
        _ if token.expired => return Err(refuse("has expired")),
        Some(name) => name,
        None if token.used >= token.uses => return Err(refuse("has been used up")),
        None => {
            let name = admit(&db, &token, request.name).await?;
            token::record_use(&db, token.id, &key_hash, &name).await?;
            name
        }
    };
    let certificate =
        dir.authority.certify_principal(&name, &key).map_err(|error| Error::internal("cannot sign", error))?;
    db.commit().await?;
    tracing::info!(principal = name, "enrolled");
    Ok(EnrollResponse {
        principal: Some(Principal { name, role: token.role.into(), projects: token.projects }),
        certificate: certificate.pem(),
    })
}

/// Only a name that the admin wrote on the token may be one that exists, so no worker can take another's.
async fn admit(db: &impl Db, token: &Token, chosen: Option<String>) -> Result<String> {
    let shared = token.role == Role::Worker && token.uses > 1;
    match chosen.filter(|name| token.role == Role::Worker && (shared || *name != token.name)) {
        Some(name) => {
            check_principal_name(&name)?;
            if principal::insert(db, &name, token.role, &token.projects).await? {
                return Ok(name);
            }
            Err(Problem::wrong_state(format!("the name {name} is taken"))
                .hint(format!("choose another, or join with a token from `token create --role worker --name {name}`"))
                .into())
        }
        None if shared => {
            let mut number = token.used + 1;
            while !principal::insert(db, &format!("{}-{number}", token.name), token.role, &token.projects).await? {
                number += 1;
            }
            Ok(format!("{}-{number}", token.name))
        }
        None => {
            principal::insert(db, &token.name, token.role, &token.projects).await?;
            check_role(&token.name, principal::role(db, &token.name).await?, token.role)?;
            Ok(token.name.clone())
        }
    }
}

fn check_principal_name(name: &str) -> Result<()> {
    text::check_name("name", name)?;
    if name == crate::engine::SYSTEM {
        return Err(Problem::invalid(format!("the name {name} stands for the system itself in events")).into());
    }
    Ok(())
}

fn check_sort(token: &Token, worker: bool) -> Result<(), Problem> {
    match (token.role == Role::Worker, worker) {
        (true, false) => Err(Problem::new(Kind::NotAllowed, "the token is for a worker")
            .hint("use it with `longshore worker run --join TOKEN`")),
        (false, true) => Err(Problem::new(Kind::NotAllowed, "the token is for a person")
            .hint("make a worker's with `longshore token create --role worker --name NAME`")),
        _ => Ok(()),
    }
}

fn check_role(name: &str, existing: Option<Role>, wanted: Role) -> Result<(), Problem> {
    match existing.filter(|role| *role != wanted) {
        Some(role) => {
            Err(Problem::wrong_state(format!("{name} already has the role {}", role.word()))
                .hint("choose another name"))
        }
        None => Ok(()),
    }
}
