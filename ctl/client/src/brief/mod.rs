//! A brief: Markdown, with the `enqueue` flags in optional YAML front matter.

pub mod batch;
mod front_matter;
mod lenient;
mod settings;
#[cfg(test)]
mod tests;
mod written;

use std::path::Path;

use longshore_proto::v1::{Contract, EnqueueRequest, Json};
use longshore_runtime::{digest, problem::Problem};
pub use settings::Settings;
pub use written::document;

use crate::{
    Result, input, link,
    values::{self, Limit, Pair},
};

#[derive(Debug, PartialEq)]
pub struct Brief {
    pub settings: Settings,
    /// Without the front matter, and without blank lines before or after.
    pub text: String,
    /// SHA-256 of the whole document.
    pub digest: String,
}

impl Brief {
    /// `flags` win over the front matter.
    pub fn parse(document: &str, flags: Settings) -> Result<Self> {
        Self::parse_in(Path::new(""), document, flags)
    }

    /// As [`Brief::parse`], for a file in `folder`, from where the paths in its front matter start.
    pub fn parse_in(folder: &Path, document: &str, flags: Settings) -> Result<Self> {
        let (mut written, body) = front_matter::split(document)?;
        written.workflow_file = written.workflow_file.map(|path| folder.join(path));
        let blank: usize = body.split_inclusive('\n').take_while(|line| line.trim().is_empty()).map(str::len).sum();
        let text = body[blank..].trim_end();
        if text.is_empty() {
            return Err(Problem::invalid("the brief is empty").hint("say what the agent should do"));
        }
        Ok(Self { settings: flags.over(written), text: text.to_owned(), digest: digest::sha256(document.as_bytes()) })
    }

    /// It reads the workflow file, if there is one.
    pub fn request(self) -> Result<EnqueueRequest> {
        let Self { settings, text, digest } = self;
        let Settings { criteria, frozen, outputs, checks, evidence, research, .. } = settings;
        let research = research.map(|research| Json { text: research.to_string() });
        let checks = Some(Json { text: serde_json::Value::from(checks).to_string() });
        Ok(EnqueueRequest {
            idempotency_key: settings.idempotency_key.unwrap_or_else(link::idempotency_key),
            repo: settings.repo.unwrap_or_default(),
            brief: text,
            brief_digest: Some(digest),
            title: settings.title,
            draft: settings.draft,
            supervised: settings.supervised,
            workflow: settings.workflow,
            workflow_file: settings.workflow_file.map(|path| input::named("workflow", &path)).transpose()?,
            agent: settings.agent,
            reviewer: settings.reviewer,
            model: settings.model,
            reviewer_model: settings.reviewer_model,
            planner: settings.planner,
            planner_model: settings.planner_model,
            advisor: settings.advisor,
            advisor_model: settings.advisor_model,
            crew: settings.crew,
            budgets: settings.budget.into_iter().map(|Limit(name, limit)| (name, limit)).collect(),
            contract: Some(Contract { criteria, frozen, outputs, checks, evidence, research }),
            base_branch: settings.base_branch,
            base_commit: settings.base_commit,
            priority: settings.priority.unwrap_or_default(),
            tags: settings.tag,
            after: settings.after,
            not_before: settings.not_before.map(values::in_this_time_zone),
            parent: settings.parent,
            worker_labels: settings.worker_label.into_iter().map(|Pair(key, value)| (key, value)).collect(),
            max_retries: settings.max_retries,
            max_repairs: settings.max_repairs,
            max_time: settings.max_time.map(values::wire_duration),
            max_idle: settings.max_idle.map(values::wire_duration),
            max_tokens: settings.max_tokens,
            max_cost: settings.max_cost,
            author_name: None,
            author_email: None,
        })
    }
}
