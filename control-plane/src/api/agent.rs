//! Agents as they stand in the fleet, and what people do about one that cannot go on.

use std::time::Duration;

use longshore_proto::v1::{self as wire, agent_service_server::AgentService};
use longshore_rules::{
    account::Account,
    dispatch::Cooldown,
    resource::{Agent, Document, Kind},
    task::{Input, Switch},
    text,
};
use longshore_runtime::problem::Problem;
use tonic::Request;

use super::{Access, Answer, Api, Caller, ledger, resource, roster::Roster, storable, task_change::change};
use crate::{
    error::Result,
    loops::accounts,
    store::{self, Db, request, wire_time},
};

#[tonic::async_trait]
impl AgentService for Api {
    async fn list_agent_standings(&self, request: Request<()>) -> Answer<wire::AgentStandings> {
        self.call(Access::Read, request, |caller, ()| standings(self, caller)).await
    }

    async fn resume_agent(&self, request: Request<wire::ResumeAgentRequest>) -> Answer<wire::Cooldowns> {
        self.call(Access::Tasks, request, |caller, request| resume(self, caller, request)).await
    }
}

async fn standings(api: &Api, caller: Caller) -> Result<wire::AgentStandings> {
    let roster = api.roster(Duration::ZERO).await?;
    let db = api.store.get().await?;
    let workers = store::worker::list(&db, api.lease_time, caller.scope()).await?;
    let mut standings = wire::AgentStandings::default();
    for stored in resource::with_builtins(&db, Kind::Agent).await? {
        let agent = Agent::from_json(&stored.document)?;
        let kind = agent.needed_kind().as_str();
        let able = workers.iter().filter(|worker| worker.connected && worker.agents.iter().any(|has| has == kind));
        let able =
            able.map(|it| wire::AgentWorker { name: it.name.clone(), version: it.agent_versions.get(kind).cloned() });
        let cooldowns =
            cooldowns(&roster, &caller, &workers, &stored.name, Some(&agent)).into_iter().map(view).collect();
        standings.agents.insert(stored.name, wire::AgentStanding { workers: able.collect(), cooldowns });
    }
    Ok(standings)
}

async fn resume(api: &Api, caller: Caller, request: wire::ResumeAgentRequest) -> Result<wire::Cooldowns> {
    let name = storable("the agent's name", &request.name)?;
    let deed = caller.deed(&request.idempotency_key, &request)?.on(format!("agent {}", text::line(name, 100)));
    let roster = api.roster(Duration::ZERO).await?;
    accounts::follow_agents(&api.store, &api.engine).await?;
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let ended = request::once(&db, deed, async {
        let workers = store::worker::list(&db, api.lease_time, caller.scope()).await?;
        if let Some(worker) = request.worker.as_ref().filter(|name| workers.iter().all(|it| it.name != **name)) {
            let unknown = format!("there is no worker {:?}", text::line(worker, 100));
            return Err(Problem::not_found(unknown).hint("`longshore worker list` shows them").into());
        }
        // Tasks outlast the agent that they were enqueued with, and so may its cooldown.
        let agent = named(&db, &caller, name).await;
        let mut found = cooldowns(&roster, &caller, &workers, name, agent.as_ref().ok());
        if found.is_empty() {
            agent?;
        }
        found.retain(|cooldown| request.worker.is_none() || cooldown.worker == request.worker);
        store::cooldown::end(&db, &found.iter().map(|cooldown| cooldown.id).collect::<Vec<_>>()).await?;
        Ok(wire::Cooldowns { cooldowns: found.into_iter().map(view).collect() })
    });
    let ended = ended.await?;
    db.commit().await?;
    drop(client);
    api.reconsider().await;
    Ok(ended)
}

pub async fn switch(api: &Api, caller: Caller, request: wire::SwitchAgentRequest) -> Result<wire::Task> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let wire::SwitchAgentRequest { task, agent: name, note, .. } = request;
    let db = api.store.get().await?;
    let (agent, mut fallbacks) = (named(&db, &caller, &name).await?, Vec::new());
    for fallback in &agent.fallback {
        fallbacks.push((fallback.clone(), named(&db, &caller, fallback).await?));
    }
    drop(db);
    let deed = deed.detail(format!("to agent {name}"));
    let switch = Switch { by: caller.name.clone(), agent: (name, agent), fallbacks, note };
    let record = api.find(&caller, &task).await?;
    ledger::check_switch(api, &record, &switch).await?;
    change(api, caller, deed, &task, Input::Switch(Box::new(switch))).await
}

async fn named(db: &impl Db, caller: &Caller, name: &str) -> Result<Agent> {
    Ok(Agent::from_json(&resource::existing(db, caller, Kind::Agent, name).await?.document)?)
}

/// Those of its account, and those that it met as it was set up before, as far as they bear on the caller's projects.
fn cooldowns<'a>(
    roster: &'a Roster,
    caller: &Caller,
    workers: &[wire::Worker],
    name: &str,
    agent: Option<&Agent>,
) -> Vec<&'a Cooldown> {
    let account = agent.and_then(|it| Account::of(it, it.model.as_deref())).map(|account| account.id());
    let is_its = |it: &&Cooldown| it.agent == name || account.as_ref().is_some_and(|id| it.accounts.contains(id));
    let is_seen = |it: &&Cooldown| {
        caller.scope().is_none_or(|projects| projects.iter().any(|project| it.reaches(project)))
            && it.worker.as_ref().is_none_or(|name| workers.iter().any(|worker| worker.name == *name))
    };
    let mut found: Vec<_> = roster.policy.cooldowns().filter(is_its).filter(is_seen).collect();
    found.sort_by_key(|cooldown| cooldown.since);
    found
}

fn view(cooldown: &Cooldown) -> wire::Cooldown {
    let Cooldown { cause, worker, project, agent, message, since, until, .. } = cooldown.clone();
    let (cause, since, until) = (text::variant_name(&cause), Some(wire_time(since)), until.map(wire_time));
    wire::Cooldown { cause, worker, project, agent, message, since, until }
}
