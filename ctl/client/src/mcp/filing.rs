//! The tools that make tasks.

use clap::{ArgAction, Args};
use longshore_proto::v1::{
    EnqueueRequest, ListResourcesRequest, StartTaskRequest, TaskState, resource_service_client::ResourceServiceClient,
    task_service_client::TaskServiceClient,
};
use longshore_runtime::problem::Problem;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    bound::{self, MAX_BYTES},
    tool::{self, Arguments, Call, Effect, Reply, Tool},
};
use crate::{
    Result,
    brief::{Brief, Settings},
    checkout,
    command::{
        Exit, enqueue, rehearse,
        resource::{Document, trial},
        task::wait::{Watch, within},
    },
    input,
    link::BRIEFLY,
    rpc,
};

/// The settings that a model is shown. It may give the others too.
const SHOWN: [&str; 12] = [
    "repo",
    "title",
    "workflow",
    "agent",
    "model",
    "reviewer",
    "base_branch",
    "priority",
    "tag",
    "after",
    "max_time",
    "max_cost",
];

pub fn tools() -> Vec<Tool> {
    let choices = Tool::new(
        "list_choices",
        Effect::Reads,
        "List the repos, agents and workflows that a task can name.",
        list_choices,
    );
    let rehearse = Tool::new(
        "rehearse",
        Effect::Tries,
        "Find what is weak in a brief before you enqueue it, with no model and no task: its findings, the ways in which \
         it could end, and its worst case. Put right each finding of the level `problem`.",
        rehearse,
    );
    let enqueue = Tool::new(
        "enqueue",
        Effect::Starts,
        "File a task, and return at once. Its agent starts from the repo's pushed base branch and sees only the brief: \
         not this conversation, and no local edits. The same call again gives the same task, so it is safe to retry.",
        enqueue,
    );
    let start = Tool::new("start", Effect::Starts, "Queue a draft, once the user has agreed to it.", start);
    vec![choices, with_settings(rehearse, &[]), with_settings(enqueue, &["draft", "idempotency_key"]), start]
}

/// They are described by the help of their flags.
fn with_settings(mut tool: Tool, more: &[&str]) -> Tool {
    let flags = Settings::augment_args(clap::Command::new("enqueue"));
    for flag in flags.get_arguments().filter(|flag| SHOWN.iter().chain(more).any(|name| flag.get_id() == name)) {
        let (name, help) = (flag.get_id().as_str(), flag.get_help().map(ToString::to_string).unwrap_or_default());
        let help = help.trim_end_matches("; may be repeated");
        tool.schema["properties"][name] = match flag.get_action() {
            ArgAction::Append => json!({"type": "array", "items": {"type": "string"}, "description": help}),
            ArgAction::SetTrue => json!({"type": "boolean", "description": help}),
            _ if name == "priority" => json!({"type": "integer", "description": help}),
            _ => json!({"type": "string", "description": help}),
        };
    }
    tool
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    /// Markdown: a title, what is wrong and what should be, the files that matter, what is out of scope, and a list
    /// under "## Acceptance criteria". YAML front matter may add `checks` (name: command), `frozen` and `outputs`
    /// (lists of paths), and any flag of `longshore enqueue`.
    brief: String,
    #[serde(flatten)]
    #[schemars(skip)]
    settings: Arguments,
}

impl Order {
    async fn request(self, call: &Call) -> Result<EnqueueRequest> {
        if self.brief.len() as u64 > input::MAX_BYTES {
            return Err(Problem::invalid("the brief is over the limit of 1 MiB")
                .hint("commit long material to the repo, and name it in the brief"));
        }
        let mut brief = Brief::parse(&input::plain(&self.brief), tool::read(self.settings)?)?;
        if brief.settings.workflow_file.is_some() {
            return Err(Problem::invalid("a tool reads no workflow file")
                .hint("name a workflow of those that list_choices gives"));
        }
        brief.settings.supervised |= call.supervised;
        brief.settings.idempotency_key.get_or_insert_with(|| call.key.clone());
        enqueue::default_repo(&call.link, &mut brief.settings).await?;
        enqueue::request(brief, checkout::author().await)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

async fn list_choices(call: Call, _: Nothing) -> Result<Reply> {
    let mut choices = json!({});
    for kind in ["repo", "agent", "workflow"] {
        let request = ListResourcesRequest { kind: kind.into(), ..Default::default() };
        let resources = call.link.call(rpc!(ResourceServiceClient::list_resources, request)).await?.resources;
        let about = resources.iter().map(|resource| {
            let document = Document::of(resource);
            match ["description", "type", "project"].into_iter().find_map(|field| document.text(field)) {
                Some(what) => format!("{} ({what})", resource.name),
                None => resource.name.clone(),
            }
        });
        choices[format!("{kind}s")] = about.collect();
    }
    Ok(bound::fit(choices, MAX_BYTES, "`longshore repo list` and the like have them all").into())
}

#[derive(Deserialize, JsonSchema)]
struct Rehearse {
    #[serde(flatten)]
    order: Order,
    /// Also have a worker run the checks on the base branch, as a task with no agent. It may take minutes.
    #[serde(default)]
    try_commands: bool,
}

async fn rehearse(call: Call, Rehearse { order, try_commands }: Rehearse) -> Result<Reply> {
    let (link, request) = (&*call.link, order.request(&call).await?);
    let (mut answer, mut unfinished) = (rehearse::ask(link, &request, None).await?, None);
    if let Some(task) = answer.trial.take().filter(|_| try_commands) {
        let task = enqueue::submit(link, EnqueueRequest { idempotency_key: call.key.clone(), ..task }).await?;
        let mut watch = Watch::start(link, &task.id, BRIEFLY).await?;
        match within(Some(call.max_wait), watch.until(None, |_| {})).await? {
            Some(exit) => {
                answer = rehearse::ask(link, &request, Some(task.id.clone())).await?;
                if exit == Exit::NEEDS_INPUT {
                    trial::call_off(link, &task).await?;
                }
            }
            None => unfinished = Some(task.number),
        }
    }
    let mut json = bound::lean(&answer.rehearsal.unwrap_or_default())?;
    if let Some(number) = unfinished {
        json["ready"] = Value::Null;
        json["next"] = format!("ls-{number} is still trying the commands; make the same call again").into();
    }
    let json = bound::fit(json, MAX_BYTES, "`longshore rehearse` prints it all");
    Ok(Reply { stands: unfinished.is_some(), ..json.into() })
}

#[derive(Deserialize, JsonSchema)]
struct Enqueue {
    #[serde(flatten)]
    order: Order,
    /// The `brief_digest` of a rehearsal. A brief that differs from the rehearsed one is refused.
    expect_digest: Option<String>,
}

async fn enqueue(call: Call, Enqueue { order, expect_digest }: Enqueue) -> Result<Reply> {
    let request = order.request(&call).await?;
    enqueue::check_digest(request.brief_digest(), expect_digest.as_deref())?;
    let task =
        call.link.call(rpc!(TaskServiceClient::enqueue, request)).await.map_err(|problem| match problem.kind {
            kind if kind.is_transient() => {
                problem.hint("the task may have been made; the same call makes no second one")
            }
            _ => problem,
        })?;
    let mut json = bound::row(&task)?;
    json["next"] = match task.state() {
        TaskState::Draft => format!("it does nothing until `start`, or `longshore task start ls-{}`", task.number),
        _ => "`wait` returns once it has finished, has opened a pull request or needs input".into(),
    }
    .into();
    if call.is_repeat {
        json["repeat"] = "this call was made before; for a second such task, give a new idempotency_key".into();
    }
    Ok(Reply { stands: true, ..json.into() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Start {
    /// Such as ls-42.
    task: String,
    /// Only if the draft still has this `brief_digest`.
    expect_digest: Option<String>,
}

async fn start(call: Call, Start { task, expect_digest }: Start) -> Result<Reply> {
    let request = StartTaskRequest { idempotency_key: call.key, task, expect_digest, supervised: call.supervised };
    Ok(bound::row(&call.link.call(rpc!(TaskServiceClient::start_task, request)).await?)?.into())
}
