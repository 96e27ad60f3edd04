//! A brief that is enqueued again and again.

mod timetable;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use timetable::Timetable;

use crate::{
    enqueue::{self, Request},
    refusal::{At, Refusal},
    resource::{Document, Kind, Reference},
    settings::{Choices, Limits},
    spend::{Figure, Unit},
    text,
};

/// A brief that is enqueued at set times. It has exactly one of `every`, `daily_at` and `cron`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub repo: String,
    /// Markdown, without front matter.
    pub brief: String,
    /// An interval of real time, such as `6h`.
    #[serde(default, with = "crate::duration", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub every: Option<Duration>,
    /// A time of day, as `HH:MM`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub daily_at: Option<String>,
    /// With `daily_at`, the days, such as `mon` or `mon-fri`. Default: all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub weekdays: Vec<String>,
    /// Five fields: minute, hour, day of the month, month and day of the week.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    /// The IANA name of a time zone, such as `Europe/Berlin`. Default: `UTC`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tz: Option<String>,
    #[serde(default = "yes")]
    pub enabled: bool,
    /// The submitter of its tasks. Default: whoever last changed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Of its tasks. Default: the brief's first line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_branch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// The most tokens that one of its tasks may use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<Figure>,
    /// The most that one of its tasks may cost, in US dollars.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_cost: Option<Figure>,
}

fn yes() -> bool {
    true
}

pub(crate) const NAMESPACE: &str = "schedule";

/// The tag of a schedule's runs. A retry keeps its tags, and so counts as a run.
pub fn tag(name: &str) -> String {
    format!("{NAMESPACE}:{name}")
}

/// The commands that end a refused schedule's item of the inbox.
pub fn ways_out(name: &str) -> Vec<String> {
    ["run", "disable"].map(|verb| format!("longshore schedule {verb} {name}")).into()
}

/// Refuses a name that its tag would have no room for.
pub(crate) fn check_name(name: &str) -> Result<(), Refusal> {
    text::check_value("name of the schedule", name, 90).at(["name"])
}

impl Schedule {
    /// One run of the schedule of that name.
    pub fn request(&self, name: &str, submitter: &str) -> Result<Request, Refusal> {
        let Self { repo, brief, title, workflow, agent, model, reviewer, base_branch, priority, tags, .. } =
            self.clone();
        let limits = self.limits()?;
        Ok(Request {
            submitter: submitter.into(),
            repo: Some(repo),
            digest: text::digest(&brief),
            brief,
            title,
            chosen: Choices { workflow, agent, model, reviewer, base_branch, limits, ..Choices::default() },
            priority: priority.unwrap_or_default(),
            tags: tags.into_iter().chain([tag(name)]).collect(),
            ..Request::default()
        })
    }

    fn limits(&self) -> Result<Limits, Refusal> {
        let cap = |figure: &Option<Figure>, unit| figure.as_ref().map(|figure| figure.cap(unit)).transpose();
        Ok(Limits {
            tokens: cap(&self.max_tokens, Unit::Tokens).at(["max_tokens"])?,
            cost: cap(&self.max_cost, Unit::Cost).at(["max_cost"])?,
            ..Limits::default()
        })
    }
}

impl Document for Schedule {
    const KIND: Kind = Kind::Schedule;

    fn validate(&self) -> Result<(), Refusal> {
        if enqueue::clean_brief(&self.brief).at(["brief"])?.lines().next().is_some_and(|line| line.trim() == "---") {
            return Err(Refusal::invalid("the brief begins with front matter, which a schedule does not read")
                .hint("take it out, and give its settings as the schedule's own flags or fields"))
            .at(["brief"]);
        }
        Timetable::of(self)?;
        self.owner.iter().try_for_each(|it| text::check_name("owner", it)).at(["owner"])?;
        self.base_branch.iter().try_for_each(|it| text::check_branch(it)).at(["base_branch"])?;
        enqueue::clean_tags(self.request("", "")?.tags).at(["tags"]).map(drop)
    }

    fn references(&self) -> Vec<Reference> {
        let named = [
            (Kind::Repo, Some(&self.repo), "repo"),
            (Kind::Workflow, self.workflow.as_ref(), "workflow"),
            (Kind::Agent, self.agent.as_ref(), "agent"),
            (Kind::Agent, self.reviewer.as_ref(), "reviewer"),
        ];
        named.into_iter().filter_map(|(kind, name, field)| Some(Reference::resource(kind, name?, [field]))).collect()
    }
}
