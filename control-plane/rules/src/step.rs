//! A ready stage, resolved into all that a worker needs to carry it out.

use std::time::Duration;

use crate::{
    ids::Commit,
    refusal::Refusal,
    resource::{Kind, PromptInput},
    settings::{DEFAULT_TIME_LIMIT, Settings},
    task::Task,
    workflow::{Action, AgentAction, Commands, Git, Stage},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Agent { prompt: String, writes: bool },
    Commands(Vec<Command>),
    Push { branch: String, expected_tip: Option<Commit> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub name: String,
    pub command: String,
    pub timeout: Duration,
}

/// What the submitter wrote.
#[derive(Clone, Copy)]
pub struct Brief<'a> {
    pub title: &'a str,
    pub text: &'a str,
}

impl Step {
    pub fn resolve(task: &Task, settings: &Settings, brief: Brief<'_>) -> Result<Self, Refusal> {
        let stage = task.cursor.stage().and_then(|name| task.stage(&settings.workflow, name));
        let stage = stage.ok_or_else(|| Refusal::wrong_state("the task is at no stage"))?;
        match &stage.action {
            Action::Agent(agent) if !agent.terminal => {
                Ok(Self::Agent { prompt: prompt(task, settings, brief, stage, agent)?, writes: agent.writes })
            }
            Action::Command(which) => Ok(Self::Commands(commands(settings, *which))),
            Action::Git(Git::Push) => {
                Ok(Self::Push { branch: task.target.branch.clone(), expected_tip: task.target.tip.clone() })
            }
            _ => Err(Refusal::invalid("workers have no step for its action")),
        }
    }

    /// The task's own limit is for agents. The others have an hour for fetching and set-up, beside their commands'.
    pub fn time_limit(&self, settings: &Settings) -> Duration {
        match self {
            Self::Agent { .. } => settings.time_limit,
            Self::Commands(commands) => DEFAULT_TIME_LIMIT + commands.iter().map(|command| command.timeout).sum(),
            Self::Push { .. } => DEFAULT_TIME_LIMIT,
        }
    }
}

pub fn commands(settings: &Settings, which: Commands) -> Vec<Command> {
    let command = |name: &str, command: &String, timeout: Option<Duration>| Command {
        name: name.to_owned(),
        command: command.clone(),
        timeout: timeout.unwrap_or(DEFAULT_TIME_LIMIT),
    };
    let research = settings.research.iter();
    match which {
        Commands::Checks | Commands::Trial => {
            settings.repo.checks.iter().map(|(name, it)| command(name, &it.command, it.timeout)).collect()
        }
        Commands::Measure => research.map(|research| command("measure", &research.measure, None)).collect(),
        Commands::Confirm => {
            research.flat_map(|it| &it.confirm).map(|confirm| command("confirm", confirm, None)).collect()
        }
    }
}

fn prompt(
    task: &Task,
    settings: &Settings,
    brief: Brief<'_>,
    stage: &Stage,
    agent: &AgentAction,
) -> Result<String, Refusal> {
    let template = settings.prompts.get(&agent.prompt).ok_or_else(|| Kind::Prompt.unknown(&agent.prompt))?;
    let rendered = template.render(&PromptInput {
        task: task.number.to_string(),
        title: brief.title,
        brief: brief.text,
        repo: &settings.repo_name,
        stage: &stage.name.0,
        instructions: agent.instructions.as_deref(),
        checks: settings.repo.checks.values().map(|check| check.command.as_str()).collect(),
        has_work: task.head.is_some(),
        summary: task.notes.summary.as_deref(),
        feedback: task.notes.feedback.as_deref(),
        failure: task.notes.failure.as_deref(),
        answers: &task.notes.answers,
    })?;
    Ok(rendered + &postscript(task, settings, stage))
}

const RESUMED: &str = "
## If you remember working on this task

You are now in a new checkout, perhaps on another machine. Your saved edits are in its commits. Ignored
files and running processes are gone, and your very last edits may be too, so look before you go on.
";

/// What every agent must be told, whatever its template leaves out.
fn postscript(task: &Task, settings: &Settings, stage: &Stage) -> String {
    let instructions = settings.repo.layer.instructions.iter();
    let mut text: String = instructions.map(|it| format!("\n## Instructions for this repo\n\n{it}\n")).collect();
    text += task.conversation().map_or("", |_| RESUMED);
    if stage.action.writes() && !task.saved.not_saved.is_empty() {
        text += "\n## What earlier attempts made that could not be saved\n\n";
        text.extend(task.saved.not_saved.iter().map(|it| format!("- {:?}: {}\n", it.path, it.reason)));
    }
    for message in task.mail.messages.iter().filter(|_| stage.listens()) {
        let age = if task.mail.is_new(message) { "A new" } else { "An earlier" };
        text += &format!("\n## {age} message from {}\n\n{}\n", message.from, message.text);
    }
    text
}
