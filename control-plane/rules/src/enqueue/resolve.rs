//! The settings that a request comes to, from its own choices and those of its repo, project and deployment.

use std::sync::Arc;

use super::{
    Catalogue, Request,
    catalogue::{document, find, only_repo},
    check_labels, demands, roles, stages,
};
use crate::{
    branch,
    config::{self, Config, Deployment},
    pull::Role,
    refusal::Refusal,
    research::Research,
    resource::{Agent, AgentKind, Document, Kind, Project, Repo},
    settings::{Credit, Settings},
    spend,
};

pub(super) type Resolved = (Arc<Settings>, branch::Template);

pub(super) fn resolve(request: &Request, brief: &str, catalogue: &Catalogue) -> Result<Resolved, Refusal> {
    let repo_name = request.repo.clone().map_or_else(|| only_repo(catalogue), Ok)?;
    let own = document(catalogue, Kind::Repo, &repo_name)?;
    let mut repo = Repo::from_json(&own)?;
    let project = document(catalogue, Kind::Project, repo.project())?;
    let inherited = Project::from_json(&project)?;
    let daily = inherited.daily_caps()?;
    repo.layer.inherit(inherited.layer);
    let deployment = document(catalogue, Kind::Config, config::DEPLOYMENT)?;
    let layers = [&*own, &*project, &*deployment];
    let mut config = Config::resolve(&layers)?;
    // A review has no author, so its own agent is the reviewer.
    let reviews = request.theirs.as_ref().is_some_and(|theirs| theirs.role == Role::Review);
    config.agent = config.reviewer.take_if(|_| reviews).unwrap_or(config.agent);
    let mut chosen = request.chosen.clone();
    let agent_name = chosen.agent.clone().unwrap_or_else(|| config.agent.clone());
    let stored: Agent = find(catalogue, &agent_name)?;
    if request.inherits_reviewer
        && !roles::has_review(&mut stages::workflow(&chosen, &stored, &config, &layers, catalogue)?.0)
    {
        (chosen.reviewer, chosen.reviewer_model) = (None, None);
    }
    let chosen = &chosen;
    let (model, reviewer_model) = roles::models(chosen, &layers, reviews);
    let agent = Agent { model: model.or_else(|| stored.model.clone()), ..stored.clone() };
    agent.validate()?;
    stored.check_model(agent.model.as_deref())?;
    let stages::Stages { workflow, reviewer, others, prompts } =
        stages::resolve(chosen, &agent, reviewer_model, &config, &layers, catalogue)?;
    for (name, required) in &repo.layer.worker_labels {
        if let Some(asked) = request.worker_labels.get(name).filter(|asked| *asked != required) {
            let message = format!(
                "the repo {repo_name} requires the worker label {name}={required}, so a task cannot ask for {asked:?}"
            );
            return Err(Refusal::invalid(message).hint("leave that label out"));
        }
    }
    let mut settings = Settings {
        repo_name,
        repo,
        agent_name,
        agent,
        reviewer,
        others,
        workflow,
        prompts,
        worker_labels: request.worker_labels.clone(),
        time_limit: config.max_time,
        idle_limit: config.max_idle,
        wrap_up: config.wrap_up,
        terminal: config.terminal,
        caps: config.caps,
        contract: demands::contract(brief, &chosen.contract),
        credit: Credit::of(&request.submitter, request.author_name.as_deref(), request.author_email.as_deref()),
        chosen: chosen.clone(),
    };
    check_labels(&settings.labels())?;
    for performer in settings.workflow.agent_actions().map(|action| settings.performer(action)) {
        performer.agent.check_model(performer.model)?;
    }
    let driven = settings.workflow.agent_actions().filter(|action| action.terminal);
    if let Some(acp) = driven.map(|action| settings.performer(action)).find(|it| it.agent.kind == AgentKind::Acp) {
        return Err(Refusal::invalid(format!("the agent {} speaks ACP, and has no terminal interface", acp.name))
            .hint("add an agent of the kind command that starts its program's own interface"));
    }
    demands::check(&settings)?;
    settings.workflow.budgets.extend(settings.contract.research.iter().flat_map(Research::budgets));
    let settings = settings.limited(chosen.limits)?;
    if settings.caps.cost.limit().or(daily.cost.limit()).is_some() {
        let line_ups: Vec<_> = settings.workflow.agent_actions().map(|it| settings.usual_line_up(it)).collect();
        spend::check_costs_are_known(&settings, &line_ups, daily, &Deployment::from_json(&deployment)?.prices)?;
    }
    Ok((settings.into(), config.branch_template))
}
