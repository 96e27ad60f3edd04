//! Where a queued task stands: its place in the queue, and the limits that it needs room in.

use longshore_proto::v1 as wire;
use longshore_rules::dispatch::{Lane, Place};

use super::{Api, roster::Roster};
use crate::{
    error::Result,
    store::{self, task::Record},
};

pub async fn explain(api: &Api, record: &Record, roster: &Roster, explanation: &mut wire::Explanation) -> Result<()> {
    let Some(mut lane) = record.lane() else { return Ok(()) };
    let in_effect = |lane: &mut Lane| lane.needs = lane.needs.clone().in_effect(&roster.machines, &roster.policy);
    in_effect(&mut lane);
    let db = api.store.get().await?;
    let mut tallies = store::queue::tallies(&db, record.priority, record.machine.number).await?;
    tallies.iter_mut().for_each(|tally| in_effect(&mut tally.lane));
    let shares = store::queue::shares(&db, tallies.iter().map(|it| it.lane.submitter.as_str()).collect(), &[]).await?;
    let Place { position, of } = lane.place(&tallies, &shares, &roster.machines, &roster.policy);
    explanation.place = Some(wire::Place { position, of });
    let limits = lane.needs.rooms(&roster.policy.rooms);
    explanation.limits = limits
        .map(|(limit, room)| wire::LimitInUse { name: limit.to_string(), taken: room.held, limit: room.most })
        .collect();
    Ok(())
}
