//! What can be said about a task, by flags or by front matter.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::lenient::{checks, duration, pairs, sentences, words};
use crate::values::{self, Limit, Pair};

#[derive(Args, Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The repo to work on [default: the one that this checkout is a clone of, or the only one]
    #[arg(long, value_name = "NAME")]
    pub repo: Option<String>,
    /// The task's title [default: the brief's first line]
    #[arg(long, allow_hyphen_values = true)]
    pub title: Option<String>,
    /// The stages that the task goes through [default: reviewed; quick for a command agent with no reviewer]
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// A YAML file that holds a workflow for this task alone
    #[arg(long, value_name = "FILE", conflicts_with = "workflow")]
    pub workflow_file: Option<PathBuf>,
    /// The agent that writes the change [default: the repo's]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// The model that the agent uses [default: the agent's]
    #[arg(long)]
    pub model: Option<String>,
    /// The agent that reviews the change, in a conversation of its own [default: the repo's, or else the author's]
    #[arg(long, value_name = "NAME")]
    pub reviewer: Option<String>,
    /// The model that the reviewer uses [default: its agent's]
    #[arg(long, value_name = "MODEL")]
    pub reviewer_model: Option<String>,
    /// The agent that plans or leads, in the workflows planned and team [default: the repo's, or else the author's]
    #[arg(long, value_name = "NAME")]
    pub planner: Option<String>,
    /// The model that the planner uses [default: its agent's]
    #[arg(long, value_name = "MODEL")]
    pub planner_model: Option<String>,
    /// One more agent that the planner may give work to; may be repeated
    #[arg(long, value_name = "NAME")]
    #[serde(deserialize_with = "words")]
    pub crew: Vec<String>,
    /// An agent that reads the work after each of an author's turns, and can send it back or stop it
    #[arg(long, value_name = "NAME")]
    pub advisor: Option<String>,
    /// The model that the advisor uses [default: its agent's]
    #[arg(long, value_name = "MODEL")]
    pub advisor_model: Option<String>,
    /// Ask the author for `screenshots`; with `screenshots=required`, its work does not count without one
    #[arg(long, value_name = "KIND")]
    #[serde(deserialize_with = "pairs")]
    pub evidence: Vec<String>,
    /// The branch to start from [default: the repo's]
    #[arg(long, value_name = "BRANCH")]
    pub base_branch: Option<String>,
    /// Start from this full commit id instead of the branch's tip
    #[arg(long, value_name = "COMMIT")]
    pub base_commit: Option<String>,
    /// Higher runs first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub priority: Option<i32>,
    /// A word to find the task by; may be repeated
    #[arg(long)]
    #[serde(alias = "tags", deserialize_with = "words")]
    pub tag: Vec<String>,
    /// Start once this task has succeeded, and from its work; may be repeated
    #[arg(long, value_name = "TASK")]
    #[serde(deserialize_with = "words")]
    pub after: Vec<String>,
    /// Start no earlier than this, such as 22:00, 2030-01-31 22:00, a time in RFC 3339, or 2h from now
    #[arg(long, value_name = "TIME")]
    pub not_before: Option<String>,
    /// Be a child of this umbrella or draft: start from its branch, and be merged into that
    #[arg(long, value_name = "TASK")]
    pub parent: Option<String>,
    /// Run only on a worker with this label; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    #[serde(alias = "worker_labels", deserialize_with = "pairs")]
    pub worker_label: Vec<Pair>,
    /// How often a failed agent is started again
    #[arg(long, value_name = "N")]
    pub max_retries: Option<u32>,
    /// How often failed checks or a reviewer send the work back to its author
    #[arg(long, value_name = "N")]
    pub max_repairs: Option<u32>,
    /// Another limit for one of the workflow's budgets, such as turns=500; may be repeated
    #[arg(long, value_name = "NAME=N")]
    #[serde(alias = "budgets", deserialize_with = "pairs")]
    pub budget: Vec<Limit>,
    /// The longest that one attempt may take, such as 20m
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    #[serde(deserialize_with = "duration")]
    pub max_time: Option<Duration>,
    /// The longest that an agent may go without output, a file change or use of the CPU, such as 5m
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    #[serde(deserialize_with = "duration")]
    pub max_idle: Option<Duration>,
    /// The most tokens that all its attempts may use, the cache's included, such as 2M, or none
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<String>,
    /// The most that all its attempts may cost, or none
    #[arg(long, value_name = "USD")]
    pub max_cost: Option<String>,
    /// Make a draft, which does nothing until `task start`
    #[arg(long)]
    pub draft: bool,
    /// Keep people's say: the repo's auto-merge does not apply, and no approval of its workflow may be left out
    #[arg(long)]
    pub supervised: bool,
    /// Repeating the command with this key gives the same task instead of a second one
    #[arg(long, value_name = "KEY")]
    pub idempotency_key: Option<String>,
    // Only a document can say the rest.
    #[arg(skip)]
    #[serde(deserialize_with = "sentences")]
    pub criteria: Vec<String>,
    #[arg(skip)]
    #[serde(deserialize_with = "words")]
    pub frozen: Vec<String>,
    #[arg(skip)]
    #[serde(deserialize_with = "words")]
    pub outputs: Vec<String>,
    #[arg(skip)]
    #[serde(deserialize_with = "checks")]
    pub checks: Map<String, Value>,
    #[arg(skip)]
    pub research: Option<Value>,
}

impl Settings {
    /// These settings, with `other`'s where these say nothing.
    pub fn over(self, other: Self) -> Self {
        let (workflow, workflow_file) = match (self.workflow, self.workflow_file) {
            (None, None) => (other.workflow, other.workflow_file),
            own => own,
        };
        Self {
            repo: self.repo.or(other.repo),
            title: self.title.or(other.title),
            workflow,
            workflow_file,
            agent: self.agent.or(other.agent),
            model: self.model.or(other.model),
            reviewer: self.reviewer.or(other.reviewer),
            reviewer_model: self.reviewer_model.or(other.reviewer_model),
            planner: self.planner.or(other.planner),
            planner_model: self.planner_model.or(other.planner_model),
            crew: if self.crew.is_empty() { other.crew } else { self.crew },
            advisor: self.advisor.or(other.advisor),
            advisor_model: self.advisor_model.or(other.advisor_model),
            budget: [other.budget, self.budget].concat(),
            evidence: if self.evidence.is_empty() { other.evidence } else { self.evidence },
            base_branch: self.base_branch.or(other.base_branch),
            base_commit: self.base_commit.or(other.base_commit),
            priority: self.priority.or(other.priority),
            tag: if self.tag.is_empty() { other.tag } else { self.tag },
            after: if self.after.is_empty() { other.after } else { self.after },
            not_before: self.not_before.or(other.not_before),
            parent: self.parent.or(other.parent),
            // Labels become a map, where the last value of a key stands.
            worker_label: [other.worker_label, self.worker_label].concat(),
            max_retries: self.max_retries.or(other.max_retries),
            max_repairs: self.max_repairs.or(other.max_repairs),
            max_time: self.max_time.or(other.max_time),
            max_idle: self.max_idle.or(other.max_idle),
            max_tokens: self.max_tokens.or(other.max_tokens),
            max_cost: self.max_cost.or(other.max_cost),
            draft: self.draft || other.draft,
            supervised: self.supervised || other.supervised,
            idempotency_key: self.idempotency_key.or(other.idempotency_key),
            criteria: [other.criteria, self.criteria].concat(),
            frozen: [other.frozen, self.frozen].concat(),
            outputs: [other.outputs, self.outputs].concat(),
            checks: other.checks.into_iter().chain(self.checks).collect(),
            research: self.research.or(other.research),
        }
    }
}
