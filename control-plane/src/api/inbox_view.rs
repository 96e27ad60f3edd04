//! The inbox as callers see it.

use jiff::Timestamp;
use longshore_proto::v1::{self as wire, InboxKind, Role};
use longshore_rules::{
    dispatch::Cooldown,
    task::{Escalation, Need},
};
use longshore_runtime::{problem::Problem, word::Word};

use super::{Api, Caller, page_size, storable};
use crate::{
    error::Result,
    store::{
        self,
        inbox::{DeadLetter, Reader, RefusedSchedule},
        task::Record,
        wire_time,
    },
};

const KINDS: [(Need, InboxKind); 4] = [
    (Need::Question, InboxKind::Question),
    (Need::Approval, InboxKind::Approval),
    (Need::Fault, InboxKind::Fault),
    (Need::Outcome, InboxKind::Outcome),
];

/// `None` for an account, a dead letter or a schedule, which are no task's need.
pub fn need(kind: InboxKind) -> Option<Need> {
    KINDS.into_iter().find(|(_, it)| *it == kind).map(|(need, _)| need)
}

/// Those of the request in their order, or all where it names none.
pub fn kinds(wanted: &[i32]) -> impl Iterator<Item = InboxKind> {
    InboxKind::all().filter(|kind| wanted.is_empty() || wanted.contains(&(*kind).into()))
}

pub async fn list(api: &Api, caller: Caller, request: wire::ListInboxRequest) -> Result<wire::ListInboxResponse> {
    let (limit, last) = (page_size(request.limit)? as usize, request.after.unwrap_or_default());
    let since = last.since.map(|at| Timestamp::new(at.seconds, at.nanos)).transpose();
    let since = since.map_err(|error| Problem::invalid(format!("the last item's time is invalid: {error}")))?;
    let reader = Reader { projects: caller.scope(), only: (!request.all).then_some(&caller.name) };
    // It takes an admin to replace a key, to send a letter again or to change a schedule.
    let wider = Reader { only: reader.only.filter(|_| caller.role() != Role::Admin), ..reader };
    let mut client = api.store.get().await?;
    let db = store::snapshot(&mut client).await?;
    let (now, mut items) = (store::now(&db).await?, Vec::new());
    for kind in kinds(&request.kinds).filter(|kind| *kind >= last.kind()) {
        let (room, goes_on) = (limit - items.len(), kind == last.kind());
        match need(kind) {
            _ if room == 0 => break,
            Some(need) => {
                let after = since.filter(|_| goes_on).map(|since| (since, last.task));
                let records = store::inbox::page(&db, reader, need, after, room).await?;
                items.extend(records.iter().filter_map(|record| item(record, now)));
            }
            None if kind == InboxKind::Account => {
                for (task, cooldown) in store::cooldown::unattended(&db, wider, since.filter(|_| goes_on), room).await?
                {
                    items.push(account(&cooldown, &store::task::get(&db, task).await?, now));
                }
            }
            None if kind == InboxKind::Schedule => {
                let after = if goes_on { storable("the last item's title", &last.title)? } else { "" };
                let refused = store::inbox::schedules(&db, wider, after, room).await?;
                items.extend(refused.into_iter().map(|it| schedule(it, now)));
            }
            None => {
                let letters = store::inbox::dead_letters(&db, wider, last.outbox_id.unwrap_or(0), room).await?;
                items.extend(letters.into_iter().map(|it| dead_letter(it, now)));
            }
        }
    }
    Ok(wire::ListInboxResponse { items })
}

pub fn item(record: &Record, now: Timestamp) -> Option<wire::InboxItem> {
    let task = &record.machine;
    let item = task.inbox.as_ref()?;
    let (_, kind) = KINDS.into_iter().find(|(need, _)| *need == item.need)?;
    Some(wire::InboxItem {
        question: task.question().into(),
        commit: task.head.as_ref().map(|work| work.commit.as_str().into()),
        outcome: task.cursor.outcome().map(|outcome| outcome.to_string()),
        claim: item.claim_at(now).map(|claim| wire::Claim {
            id: claim.id.0.to_string(),
            holder: claim.holder.clone(),
            expires_at: item.free_at.map(wire_time),
        }),
        escalation: item.escalation.clone().map(|Escalation { by, question, reply }| {
            let (replied_by, reply) = reply.map(|reply| (reply.by, reply.text)).unzip();
            wire::Escalation { by, question, reply, replied_by }
        }),
        commands: task.ways_out(),
        hint: task.hint.clone(),
        ..about(kind, record, item.since, now)
    })
}

fn account(cooldown: &Cooldown, record: &Record, now: Timestamp) -> wire::InboxItem {
    wire::InboxItem {
        question: format!("{}: {}", cooldown.summary(), cooldown.message),
        hint: cooldown.hint.clone(),
        commands: vec![cooldown.way_out()],
        ..about(InboxKind::Account, record, cooldown.since, now)
    }
}

fn dead_letter(letter: DeadLetter, now: Timestamp) -> wire::InboxItem {
    let DeadLetter { id, task, title, project, repo, owner, kind, error, since } = letter;
    wire::InboxItem {
        question: format!("its {kind} item in the outbox was given up: {error}"),
        outbox_id: Some(id),
        commands: ["retry", "drop"].map(|verb| format!("longshore outbox {verb} {id}")).into(),
        task: task.map_or(0, |number| number.0),
        title,
        project,
        repo,
        submitter: owner,
        ..dated(InboxKind::DeadLetter, since, now)
    }
}

fn schedule(refused: RefusedSchedule, now: Timestamp) -> wire::InboxItem {
    let RefusedSchedule { name, project, repo, owner, reason, at } = refused;
    wire::InboxItem {
        question: format!("it started nothing at its last slot: {reason}"),
        commands: longshore_rules::schedule::ways_out(&name),
        title: name,
        project,
        repo,
        submitter: owner,
        ..dated(InboxKind::Schedule, at, now)
    }
}

fn about(kind: InboxKind, record: &Record, since: Timestamp, now: Timestamp) -> wire::InboxItem {
    wire::InboxItem {
        task: record.machine.number.0,
        title: record.title.clone(),
        project: record.settings.repo.project().into(),
        repo: record.settings.repo_name.clone(),
        submitter: record.submitter.clone(),
        ..dated(kind, since, now)
    }
}

fn dated(kind: InboxKind, since: Timestamp, now: Timestamp) -> wire::InboxItem {
    wire::InboxItem {
        kind: kind.into(),
        since: Some(wire_time(since)),
        age_seconds: now.duration_since(since).as_secs().max(0).unsigned_abs(),
        ..wire::InboxItem::default()
    }
}
