//! Trading a certificate for the next.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use longshore_proto::v1::{EnrollResponse, RenewRequest, Role};
use longshore_runtime::{
    certificate::Facts,
    enrolment::renewal_message,
    problem::{Kind, Problem},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::{Claim, ServerDir, callers::unauthenticated, enrolment};
use crate::{
    error::Result,
    store::{
        self, Store,
        audit::{self, Entry},
    },
};

/// How long after its end a worker's certificate can still be renewed.
const GRACE: Duration = Duration::from_hours(30 * 24);
/// A last heartbeat may be written just after its connection has ended, and by another clock.
const SLACK: Duration = Duration::from_secs(300);

pub async fn renew(
    store: &Store,
    dir: &ServerDir,
    life: Duration,
    request: RenewRequest,
    entry: &mut Entry,
) -> Result<EnrollResponse> {
    let key = enrolment::requested_key(&request.certificate_request)?;
    let message = renewal_message(&request.certificate_request);
    let facts = CertificateDer::from_pem_slice(request.certificate.as_bytes())
        .ok()
        .filter(|certificate| dir.authority.proves(certificate, &message, &request.signature))
        .and_then(|certificate| Facts::of(&certificate).map(Arc::new))
        .ok_or_else(|| unauthenticated("the certificate is not this deployment's, or the key not its own".into()))?;
    let claim = Claim::new(facts.clone(), false)?;
    let name = &claim.name;
    (entry.actor, entry.target) = (name.clone(), format!("user {name}"));

    let db = store.get().await?;
    let standing = store::principal::standing(&db, name).await?;
    let role = claim.check(&standing)?.role();
    if facts.has_expired() {
        let heard = store::worker::last_seen(&db, name).await?;
        if role != Role::Worker || !was_cut_off(&facts, heard, SystemTime::now()) {
            return Err(expired(name, role, &facts).into());
        }
        entry.detail = entry.detail.take().map(|from| format!("{from}, after it expired at {}", facts.expiry()));
    }
    let holder = standing.holder.ok_or_else(|| unauthenticated(format!("this deployment does not know {name}")))?;
    let response = enrolment::certify(dir, holder, &key, life)?;
    audit::insert(&db, std::slice::from_ref(entry)).await?;
    Ok(response)
}

/// A worker that was heard after this certificate ended has a later one, which makes this an old copy.
fn was_cut_off(facts: &Facts, last_heard: Option<SystemTime>, now: SystemTime) -> bool {
    now < facts.expires + GRACE && last_heard.is_none_or(|heard| heard < facts.expires + SLACK.min(facts.life()))
}

fn expired(name: &str, role: Role, facts: &Facts) -> Problem {
    let hint = match role {
        Role::Worker => format!("start it with --join and a token from `token create --role worker --name {name}`"),
        Role::Admin => {
            "run `longshore login TOKEN` with a token from an admin, or from `longshore server token`".into()
        }
        _ => "get a new token from an admin, and run `longshore login TOKEN`".into(),
    };
    Problem::new(Kind::NotAuthenticated, format!("the certificate of {name} expired at {}", facts.expiry())).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_workers_last_certificate_is_renewed_late_and_only_for_a_month() {
        let day = |number: u64| SystemTime::UNIX_EPOCH + Duration::from_hours(24 * number);
        let facts = Facts { name: None, id: None, begins: day(0), expires: day(30) };
        let renewed = |heard: Option<u64>, now| was_cut_off(&facts, heard.map(day), day(now));
        assert_eq!([renewed(Some(5), 31), renewed(Some(30), 59), renewed(None, 31)], [true; 3]);
        assert_eq!([renewed(Some(31), 32), renewed(Some(5), 60)], [false; 2]);
    }
}
