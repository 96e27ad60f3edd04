//! A provider refuses an attempt: its account begins to rest, before the task or its slot can go anywhere else.

use std::time::Duration;

use longshore_proto::v1::Failure;
use longshore_rules::{
    account::Account,
    dispatch::Needs,
    task::{FaultKind, Lease, Rest},
};

use super::{Api, evidence};
use crate::{
    error::Result,
    store::{self, task::Record},
};

/// Begins the cooldown that a failure calls for, if any, and returns the task if there is one. It may be repeated.
pub async fn pause_account(api: &Api, lease: &Lease, failure: &Failure) -> Result<Option<Record>> {
    use FaultKind::{BadCredentials, NoCredit, RateLimit, UsageLimit};
    let fault = evidence::fault(failure.clone());
    if !failure.of_account.unwrap_or(matches!(fault.kind, BadCredentials | NoCredit | RateLimit | UsageLimit)) {
        return Ok(None);
    }
    let db = api.store.get().await?;
    let Some((task, _)) = store::lease::current(&db, lease).await? else { return Ok(None) };
    let record = store::task::get(&db, task).await?;
    let performer = record.settings.performer_now(&record.machine);
    let performer = performer.filter(|_| record.machine.cursor.lease() == Some(lease));
    let Some((agent, account)) = performer.and_then(|it| Some((it.name, Account::of(it.agent, it.model)?))) else {
        return Ok(None);
    };
    let new = store::cooldown::New {
        accounts: account.ids(failure.usual_auth.as_deref()),
        secrets: account.secrets.iter().copied().collect(),
        is_workers: account.is_workers(),
        lease,
        agent,
        fault: &fault,
        length: record.machine.cooldown_after(&fault, api.retry_delay),
    };
    store::cooldown::begin(&db, new).await?;
    drop(db);
    api.reconsider().await;
    Ok(Some(record))
}

/// As [`pause_account`], for an attempt that has ended. It says where the task is to wait.
pub async fn rest(api: &Api, lease: &Lease, failure: &Failure) -> Result<Option<Rest>> {
    let Some(record) = pause_account(api, lease, failure).await? else { return Ok(None) };
    let roster = api.roster(Duration::ZERO).await?;
    let (machines, policy) = (&roster.machines, &roster.policy);
    let needs = Needs::of(&record.machine, &record.settings);
    let its =
        policy.cooldowns().find(|it| it.covers(&needs) && it.worker.as_ref().is_none_or(|own| *own == lease.worker));
    let is_stranded = !needs.in_effect(machines, policy).has_a_worker(machines, policy);
    Ok(Some(match its.filter(|cooldown| cooldown.until.is_none() && is_stranded) {
        Some(it) if store::cooldown::appoint(&api.store.get().await?, it.id, record.id).await? => Rest::InInbox(it.id),
        _ => Rest::InQueue,
    }))
}
