//! The flags of `project`, and those that `repo` shares with it.

use std::{num::NonZeroU32, path::PathBuf};

use clap::Args;

use super::{Document, Kind, notify::Notify};
use crate::{Result, input, values::Pair};

#[derive(Args)]
pub struct Project {
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The most tokens that its tasks may use in a day, by UTC, such as 500M, or none
    #[arg(long, value_name = "N")]
    max_daily_tokens: Option<String>,
    /// The most that its tasks may cost in a day, by UTC, or none
    #[arg(long, value_name = "USD")]
    max_daily_cost: Option<String>,
    #[command(flatten)]
    notices: Notify,
    #[command(flatten)]
    layer: Layer,
    #[command(flatten)]
    intake: super::intake::Intake,
}

#[derive(Args)]
pub struct Layer {
    /// A variable for set-up, services, agents and checks, which viewers can read; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<Pair>,
    /// What agents and checks may reach: HOST, *.DOMAIN or an address, perhaps with :PORT; may be repeated, and adds to
    /// the list
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// A label that a worker must have; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    worker_label: Vec<Pair>,
    /// The most of its tasks that run at once [default: no limit]
    #[arg(long, value_name = "N")]
    max_running: Option<NonZeroU32>,
    /// What a change to these paths takes: allow, approve or block, such as 'migrations/**=block'; may be repeated
    #[arg(long, value_name = "PATTERN=RULE")]
    protect: Vec<Pair>,
    /// The values of a namespace of tags, such as area=api,ui or 'customer=*'; may be repeated
    #[arg(long, value_name = "NAMESPACE=VALUES")]
    tag_values: Vec<Pair>,
    /// A namespace of which every task needs a tag; may be repeated
    #[arg(long, value_name = "NAMESPACE")]
    require_tag: Vec<String>,
    /// Text that is added to every agent's prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "instructions_file")]
    instructions: Option<String>,
    /// A file that holds those instructions, or `-` for stdin
    #[arg(long, value_name = "FILE")]
    instructions_file: Option<PathBuf>,
    /// The name of a task's branch, such as 'ai/{{ number }}-{{ slug }}'
    #[arg(long, value_name = "TEMPLATE")]
    branch_template: Option<String>,
    /// The agent of tasks that name none
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The reviewer of tasks that name none [default: the author's agent]
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// The planner or leader of tasks that name none [default: the author's agent]
    #[arg(long, value_name = "NAME")]
    planner: Option<String>,
    /// The author's model, for tasks that name neither an agent nor a model
    #[arg(long)]
    model: Option<String>,
    /// The reviewer's model, for tasks that name neither a reviewer nor its model
    #[arg(long, value_name = "MODEL")]
    reviewer_model: Option<String>,
    /// The planner's model, for tasks that name neither a planner nor its model
    #[arg(long, value_name = "MODEL")]
    planner_model: Option<String>,
    /// The workflow of tasks that name none
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
}

impl Kind for Project {
    const NAME: &str = "project";
    const GIST: &str = "DESCRIPTION";
    const REQUIRED: Option<(&str, &str)> = None;

    fn document(self) -> Result<Document> {
        let mut document = self.layer.document()?;
        self.notices.put_in(&mut document);
        document.put(&["description"], self.description);
        document.put(&["max_daily_tokens"], self.max_daily_tokens);
        document.put(&["max_daily_cost"], self.max_daily_cost);
        self.intake.add_to(&mut document);
        Ok(document)
    }

    fn gist(document: &Document) -> String {
        document.text("description").unwrap_or_default().to_owned()
    }
}

impl Layer {
    pub fn document(self) -> Result<Document> {
        let mut document = Document::default();
        document.put_each("env", None, self.env);
        self.allow_host.iter().for_each(|host| document.put(&["allow_hosts", host], Some(true)));
        document.put_each("worker_labels", None, self.worker_label);
        document.put(&["max_running"], self.max_running.map(NonZeroU32::get));
        document.put_each("protected_paths", None, self.protect);
        for Pair(name, values) in &self.tag_values {
            let values: Vec<_> = values.split(',').map(str::trim).filter(|value| !value.is_empty()).collect();
            document.put(&["tags", name, "values"], Some(values));
        }
        self.require_tag.iter().for_each(|name| document.put(&["tags", name, "required"], Some(true)));
        let from_file =
            self.instructions_file.map(|file| input::Short::Kib64.read("instructions", &file)).transpose()?;
        document.put(&["instructions"], from_file.or(self.instructions));
        document.put(&["branch_template"], self.branch_template);
        document.put(&["agent"], self.agent);
        document.put(&["reviewer"], self.reviewer);
        document.put(&["planner"], self.planner);
        document.put(&["model"], self.model);
        document.put(&["reviewer_model"], self.reviewer_model);
        document.put(&["planner_model"], self.planner_model);
        document.put(&["workflow"], self.workflow);
        Ok(document)
    }
}
