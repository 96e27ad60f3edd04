//! A task on paper only.

use std::time::Duration;

use longshore_proto::v1 as wire;
use longshore_rules::{
    dispatch::Needs,
    enqueue::Admitted,
    ids::TaskNumber,
    settings::Settings,
    spend,
    step::{Brief, Step},
    task::{self, Facts, State, Task},
    workflow::{Action, Git, Stage},
};

use super::{Api, contract, task_view};
use crate::{
    error::Result,
    store::{self, task::Record},
};

pub async fn of(api: &Api, admitted: Admitted) -> Result<wire::Preview> {
    let (settings, task) = (&admitted.settings, unnumbered(&admitted));
    let (is_queued, brief) = (task.state() == State::Queued, Brief { title: &admitted.title, text: &admitted.brief });
    let mut step = is_queued.then(|| Step::resolve(&task, settings, brief)).transpose()?;
    let peers = store::campaign::peers(&api.store.get().await?, settings.repo.project(), &admitted.tags, None).await?;
    step.iter_mut().for_each(|step| step.recall(peers.iter().map(Record::as_peer)));
    let prompt = match step {
        Some(Step::Agent { prompt, .. }) => Some(prompt.replacen(&task.number.to_string(), "ls-N", 1)),
        _ => None,
    };
    let roster = api.roster(Duration::ZERO).await?;
    let standing = task.standing(settings, &roster.machines, &roster.policy);
    Ok(wire::Preview {
        prompt,
        reason: standing.reason,
        hint: standing.hint.filter(|_| is_queued),
        workers: task_view::fits(&Needs::of(&task, settings), &roster),
        ..outline(&admitted)
    })
}

fn unnumbered(admitted: &Admitted) -> Task {
    let (settings, number) = (&admitted.settings, TaskNumber(0));
    let facts = Facts { settings, retry_delay: Duration::ZERO, now: Default::default() };
    task::start(number, admitted.target(number), &settings.workflow, facts).task
}

/// What follows from the request and the settings alone.
pub fn outline(admitted: &Admitted) -> wire::Preview {
    let (settings, task) = (&admitted.settings, unnumbered(admitted));
    // The number is where the branches of two tasks differ.
    let next = admitted.target(TaskNumber(1)).branch;
    let branch =
        task.target.branch.chars().zip(next.chars()).map(|(own, next)| if own == next { own } else { 'N' }).collect();
    wire::Preview {
        repo: settings.repo_name.clone(),
        base_branch: task.target.base_branch.clone(),
        base_commit: task.target.base.as_ref().map(|base| base.as_str().to_owned()),
        branch,
        workflow: settings.workflow.name.clone(),
        agent: settings.agent_name.clone(),
        model: settings.agent.model.clone(),
        checks: settings.repo.checks.keys().chain(settings.contract.checks.keys()).cloned().collect(),
        budgets: task_view::budgets(&task, settings),
        max_time: settings.time_limit.try_into().ok(),
        max_idle: settings.idle_limit.try_into().ok(),
        max_tokens: settings.caps.tokens.limit(),
        max_cost_usd: settings.caps.cost.limit().map(spend::dollars),
        stages: stages(settings),
        contract: Some(contract::wire(&settings.contract)),
        brief_digest: admitted.digest.clone(),
        title: admitted.title.clone(),
        ..wire::Preview::default()
    }
}

/// Without the parts that a preset brings with it, which are named after their stage.
fn stages(settings: &Settings) -> Vec<wire::PreviewStage> {
    let all = &settings.workflow.stages;
    let is_part = |stage: &Stage| {
        let mut publishers = all.iter().filter(|it| it.action == Action::Git(Git::Push));
        publishers.any(|owner| stage.name.0.starts_with(&format!("{}.", owner.name)))
    };
    let describe = |stage: &Stage| {
        let performer = stage.action.agent().map(|action| settings.performer(action));
        wire::PreviewStage {
            name: stage.name.to_string(),
            action: stage.action.word().into(),
            agent: performer.map(|it| it.name.into()),
            model: performer.and_then(|it| it.model).map(Into::into),
            prompt: stage.action.agent().map(|action| action.prompt.clone()),
        }
    };
    all.iter().filter(|stage| !is_part(stage)).map(describe).collect()
}
