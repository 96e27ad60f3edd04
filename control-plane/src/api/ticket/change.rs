//! What members do to a ticket.

use longshore_proto::v1 as wire;
use longshore_rules::{text, ticket::Snapshot, tracker::Ticket};
use longshore_runtime::problem::Problem;

use super::{announce, board::check_state, boards, view};
use crate::{
    api::{Api, Caller},
    engine::{Job, Refresh},
    error::Result,
    signals::Topic,
    store::{self, request::Deed},
    tickets::{Board, Desk},
};

pub async fn accept(api: &Api, caller: Caller, request: wire::ChangeTicketRequest) -> Result<wire::Ticket> {
    let (board, mut ticket, deed) = open(api, &caller, &request).await?;
    let tracker = Desk::open(api, &board).await?.tracker;
    // A repeat must not vouch for words that were changed since.
    let mut client = api.store.get().await?;
    let (db, origin, wording) = (client.transaction().await?, board.origin(&ticket), Snapshot::wording(&ticket));
    store::request::once(&db, deed, store::intake::accept(&db, &board.project, &origin, &wording)).await?;
    db.commit().await?;
    drop(client);
    if tracker.triage(&board.key).await?.iter().any(|waiting| waiting.key == ticket.key) {
        ticket.state = tracker.accept(&ticket.key, request.state.as_deref().unwrap_or("Backlog")).await?;
    } else if let Some(state) = &request.state {
        ticket.state = tracker.move_to(&ticket.key, state).await?;
    }
    heed(api, &board, &ticket, "it is accepted as it is worded now".into()).await
}

pub async fn shift(api: &Api, caller: Caller, request: wire::ChangeTicketRequest) -> Result<wire::Ticket> {
    let state = request.state.as_deref().ok_or_else(|| Problem::invalid("no state was named"))?;
    let (board, mut ticket, deed) = open(api, &caller, &request).await?;
    announce(api, deed.detail(format!("to {state}"))).await?;
    let note = format!("it was in {}", ticket.state.name);
    ticket.state = Desk::open(api, &board).await?.tracker.move_to(&ticket.key, state).await?;
    heed(api, &board, &ticket, note).await
}

pub async fn refresh(api: &Api, caller: Caller, request: wire::ChangeTicketRequest) -> Result<wire::Ticket> {
    let (board, ticket, deed) = open(api, &caller, &request).await?;
    let desk = Desk::open(api, &board).await?;
    let Some(before) = desk.task_of(&ticket.key).await?.filter(|record| record.finished_at.is_none()) else {
        announce(api, deed).await?;
        return heed(api, &board, &ticket, "it has no unfinished task, so intake judges it anew".into()).await;
    };
    let number = before.machine.number;
    caller.check_project(before.settings.repo.project(), &number.to_string())?;
    let refresh = Box::new(Refresh { title: ticket.title.clone(), brief: desk.snapshot(&ticket).await??.brief });
    let after = api.engine.submit(Job::Refresh { task: before.id, actor: caller.name.clone(), refresh }, deed).await?;
    let what = if after.brief_digest == before.brief_digest { "has its text already" } else { "has its new text" };
    heed(api, &board, &ticket, format!("{number} {what}")).await
}

async fn open(api: &Api, caller: &Caller, request: &wire::ChangeTicketRequest) -> Result<(Board, Ticket, Deed)> {
    let deed = caller.deed(&request.idempotency_key, request)?;
    request.state.iter().try_for_each(|state| text::check_value("state", state, 100))?;
    let boards = boards(api, caller, request.project.as_deref(), None).await?;
    let (board, key) = Board::locate(&boards, &request.ticket)?;
    let desk = Desk::open(api, board).await?;
    let ticket = desk.tracker.ticket(&key).await?;
    check_state(&desk, request.state.as_deref()).await?;
    Ok((board.clone(), ticket, deed.on(format!("ticket {key}"))))
}

/// Has the card looked at and the board read now, and not at the next poll.
async fn heed(api: &Api, board: &Board, ticket: &Ticket, note: String) -> Result<wire::Ticket> {
    let (db, id) = (api.store.get().await?, board.id(&ticket.key));
    store::card::mark_due(&db, std::slice::from_ref(&id)).await?;
    store::intake::hasten(&db, &board.project, &id).await?;
    api.signals.send(Topic::Tickets);
    Ok(wire::Ticket { note: Some(note), ..view(board, ticket, &store::intake::known(&db, &id).await?) })
}
