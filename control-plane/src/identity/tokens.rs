//! Making join tokens.

use std::time::Duration;

use longshore_proto::v1::{JoinToken, Principal, Token};
use longshore_runtime::{digest::sha256, problem::Problem};
use ring::hmac;
use uuid::Uuid;

use super::{ServerDir, users};
use crate::{
    error::{Error, Result},
    store::{Db, token},
};

const DEFAULT_TTL: Duration = Duration::from_secs(24 * 3600);
const LONGEST_TTL: Duration = Duration::from_secs(3650 * 24 * 3600);
const MOST_USES: u32 = 1_000_000;

pub async fn create(
    db: &impl Db,
    dir: &ServerDir,
    holder: Principal,
    uses: Option<u32>,
    ttl: Option<Duration>,
    by: &str,
) -> Result<Token> {
    let (uses, ttl) = (uses.unwrap_or(1), ttl.unwrap_or(DEFAULT_TTL));
    if !(1..=MOST_USES).contains(&uses) || ttl.is_zero() || ttl > LONGEST_TTL {
        return Err(Problem::invalid("a token needs 1 to 1,000,000 uses, and a life of up to 10 years").into());
    }
    let (holder, id) = (users::vet(db, holder).await?, Uuid::new_v4());
    token::insert(db, id, &sha256(secret(dir, id).as_ref()), &holder, uses, ttl, by).await
}

/// The token as people see it.
pub fn text(dir: &ServerDir, id: &str) -> Result<String> {
    let id = id.parse().map_err(|error: uuid::Error| Error::internal("cannot read a token's id", error))?;
    Ok(longshore_runtime::token::encode(&JoinToken {
        servers: dir.urls(),
        ca_certificate: dir.authority.certificate.to_vec().into(),
        secret: secret(dir, id).as_ref().to_vec().into(),
    }))
}

/// Derived, so that a repeated request gets the same token although the database never holds it.
fn secret(dir: &ServerDir, id: Uuid) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, dir.authority.key_bytes()), id.as_bytes())
}
