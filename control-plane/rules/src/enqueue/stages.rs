//! A task's workflow, and the agents and prompts of its stages.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    Catalogue,
    catalogue::{document, find},
    roles, supervision,
};
use crate::{
    config::{Config, Key},
    refusal::Refusal,
    resource::{Agent, AgentKind, Document, Kind, Prompt, Referent, file},
    settings::{Choices, WorkflowFile},
    task::budget,
    text,
    workflow::{Workflow, WorkflowDocument, builtin},
};

pub struct Stages {
    pub workflow: Workflow,
    pub reviewer: Option<String>,
    pub others: BTreeMap<String, Agent>,
    pub prompts: BTreeMap<String, Prompt>,
}

/// `layers` are the documents that `config` came from.
pub fn resolve(
    chosen: &Choices,
    author: &Agent,
    reviewer_model: Option<String>,
    config: &Config,
    layers: &[&Value],
    catalogue: &Catalogue,
) -> Result<Stages, Refusal> {
    let (mut workflow, own_budgets) = workflow(chosen, author, config, layers, catalogue)?;
    if chosen.supervised {
        supervision::check(chosen, &workflow, &named(&config.workflow, catalogue)?.0)?;
    }
    workflow.budgets.insert(budget::RETRIES.into(), config.max_retries);
    workflow.budgets.insert(budget::REPAIRS.into(), config.max_repairs);
    workflow.budgets.extend(own_budgets);

    let reviewer = roles::cast(&mut workflow, chosen, reviewer_model, config, layers, catalogue)?;
    if let Some(name) = chosen.budgets.keys().find(|name| !workflow.spends(name)) {
        let known = text::list(workflow.budgets.keys().filter(|name| workflow.spends(name)));
        let message = format!("the workflow {} has no budget {:?}", workflow.name, text::line(name, 120));
        return Err(Refusal::invalid(message).hint(format!("its budgets are {known}")));
    }
    workflow.budgets.extend(chosen.budgets.clone());
    let mut others: BTreeMap<_, Agent> =
        all(workflow.agent_actions().flat_map(|action| &action.name).chain(&reviewer), catalogue)?;
    let fallbacks: BTreeMap<_, _> = all(others.values().chain([author]).flat_map(|agent| &agent.fallback), catalogue)?;
    others.extend(fallbacks);
    let prompts = all(workflow.agent_actions().map(|action| &action.prompt), catalogue)?;
    Ok(Stages { workflow, reviewer, others, prompts })
}

/// A workflow, and the limits that its document sets itself.
type Compiled = (Workflow, BTreeMap<String, u32>);

pub fn workflow(
    chosen: &Choices,
    author: &Agent,
    config: &Config,
    layers: &[&Value],
    catalogue: &Catalogue,
) -> Result<Compiled, Refusal> {
    let reviewer = chosen.reviewer.as_ref().or(config.reviewer.as_ref());
    let key = Key::named("workflow")?;
    let is_configured = layers.iter().any(|layer| key.value_in(layer).is_some());
    match (&chosen.workflow, &chosen.workflow_file) {
        (Some(_), Some(_)) => Err(Refusal::invalid("both a workflow and a workflow file are given")),
        (Some(name), None) => named(name, catalogue),
        (None, Some(file)) => from_file(file, catalogue),
        _ if chosen.contract.research.is_some() => named(builtin::RESEARCH, catalogue),
        _ if author.kind == AgentKind::Command && reviewer.is_none() && !is_configured => {
            named(builtin::UNREVIEWED, catalogue)
        }
        _ => named(&config.workflow, catalogue),
    }
}

fn named(name: &str, catalogue: &Catalogue) -> Result<Compiled, Refusal> {
    if catalogue.iter().all(|(kind, stored, _)| *kind != Kind::Workflow || stored != name) {
        return Ok((builtin::runnable(name)?.clone(), BTreeMap::new()));
    }
    compile(name, find(catalogue, name)?)
}

fn from_file(WorkflowFile { name, text }: &WorkflowFile, catalogue: &Catalogue) -> Result<Compiled, Refusal> {
    if text.contains('\0') {
        return Err(Refusal::invalid("the workflow file holds a NUL character").hint("save it as UTF-8"));
    }
    let stem = slug::slugify(std::path::Path::new(name).file_stem().unwrap_or_default().to_string_lossy());
    let entry = file::single(Kind::Workflow, if (1..=100).contains(&stem.len()) { &stem } else { "own" }, name, text)?;
    for reference in &entry.valid.references {
        if let Referent::Resource(kind) = reference.to {
            let missing = |refusal| entry.locate(Refusal { field: reference.field.clone(), ..refusal });
            document(catalogue, kind, &reference.name).map_err(missing)?;
        }
    }
    compile(&entry.name, WorkflowDocument::from_json(&entry.valid.document)?)
}

fn compile(name: &str, document: WorkflowDocument) -> Result<Compiled, Refusal> {
    Ok((document.compile(name)?, document.budgets))
}

fn all<'a, D: Document>(
    names: impl Iterator<Item = &'a String>,
    catalogue: &Catalogue,
) -> Result<BTreeMap<String, D>, Refusal> {
    names.map(|name| Ok((name.clone(), find(catalogue, name)?))).collect()
}
