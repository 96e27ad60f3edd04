//! The commands that talk to a server, one module a noun.

mod api;
mod artifact;
mod audit;
pub mod batch;
mod budget;
pub mod config;
mod context;
mod decide;
pub mod enqueue;
mod events;
pub mod follow;
pub mod identity;
mod inbox;
mod manager;
mod outbox;
pub(crate) mod pr;
pub(crate) mod queue;
pub(crate) mod rehearse;
pub mod resource;
mod scorecard;
pub(crate) mod secret;
mod session;
mod skills;
mod status;
pub mod task;
pub mod ticket;
pub mod token;
mod transfer;
mod ui;
mod user;
mod version;
pub mod worker;

use clap::Subcommand;
use serde_json::json;
pub use session::{Exit, Globals, Session};

use crate::Result;

const GUIDE: &str = include_str!("../../agents/guide.md");

#[derive(Subcommand)]
pub enum Command {
    /// Hand a brief or tickets to the queue
    Enqueue(Box<enqueue::Enqueue>),
    /// Find what is weak in a brief, the paths that its task could take and its worst case, with no model
    Rehearse(Box<rehearse::Rehearse>),
    /// Look at tasks, wait for them, fetch their work, and steer, pause, resume or end them
    #[command(subcommand)]
    Task(task::TaskCommand),
    /// Pull requests: list them, review or adopt those of others, and have one repaired or merged now
    #[command(subcommand)]
    Pr(pr::PrCommand),
    /// Tickets on trackers: list, file, check, accept and move them, and set their boards up
    #[command(subcommand)]
    Ticket(Box<ticket::TicketCommand>),
    /// What needs you: questions, approvals, faults, refused accounts, unsuccessful outcomes and dead letters
    Inbox(inbox::Inbox),
    /// Answer the question that a task is waiting on, or send work that waits for approval back to its agent
    Answer(decide::Answer),
    /// Let tasks that wait for approval go on
    Approve(decide::Approve),
    /// Refuse tasks that wait for approval; they keep their work
    Reject(decide::Reject),
    /// What a task has kept: its brief, prompts, reports, diff, bundle and files
    #[command(subcommand)]
    Artifact(artifact::ArtifactCommand),
    /// Serve the board on this machine, and open it in a browser
    Ui(ui::Ui),
    /// Count the tasks, the inbox, the workers and the deliveries that are owed
    Status(status::Status),
    /// The events of all tasks in your projects, one a line
    Events(events::Events),
    /// Hold work back, and let it go on
    #[command(subcommand)]
    Queue(queue::QueueCommand),
    /// Settings of the deployment, a project or a repo: defaults for tasks, and retention
    #[command(subcommand)]
    Config(config::ConfigCommand),
    /// What each project has used a day, in tokens and money
    Usage(budget::Usage),
    /// Which agents, models and prompts ship work that lasts, and what it costs
    Scorecard(scorecard::Scorecard),
    /// Prices: what models charge, for estimates and for caps on cost
    #[command(subcommand)]
    Price(budget::PriceCommand),
    /// Projects: groups of repos, to which people, workers and secrets can be confined
    #[command(subcommand)]
    Project(Box<resource::Verb<resource::Project>>),
    /// Repos: where the code is, how it is set up and how it is checked
    #[command(subcommand)]
    Repo(resource::RepoCommand),
    /// Agents: the programs that do the work
    #[command(subcommand)]
    Agent(resource::AgentCommand),
    /// Prompts: the templates of what agents are told
    #[command(subcommand)]
    Prompt(resource::Verb<resource::Prompt>),
    /// Workflows: the stages that tasks go through
    #[command(subcommand)]
    Workflow(resource::Verb<resource::Workflow>),
    /// Connections: forges, trackers, Slack and webhooks
    #[command(subcommand)]
    Connection(resource::Verb<resource::Connection>),
    /// Schedules: briefs that are enqueued at set times
    #[command(subcommand)]
    Schedule(resource::ScheduleCommand),
    /// Secrets: tokens and keys that repos and agents name, and that nobody can read back
    #[command(subcommand)]
    Secret(secret::SecretCommand),
    /// Add and change resources from YAML files, all or nothing
    Apply(resource::Apply),
    /// Print resources as `apply` reads them
    Export(resource::Export),
    /// What is owed to the outside world, and claims for programs that deliver notices
    #[command(subcommand)]
    Outbox(outbox::OutboxCommand),
    /// Talk to an agent on a build machine that files and steers tasks for you
    Manager(manager::Manager),
    /// Serve Longshore's tools to an agent, over MCP on stdin and stdout
    Mcp(crate::mcp::Mcp),
    /// Skills for Claude Code and Codex
    #[command(subcommand)]
    Skills(skills::SkillsCommand),
    /// Print the guide for agents
    Docs,
    /// Join a server with a token
    Login(identity::Login),
    /// Forget the current context and its key
    Logout,
    /// Show who the server takes you for
    Whoami,
    /// The servers that you have logged in to
    #[command(subcommand)]
    Context(context::ContextCommand),
    /// Tokens, with which people and workers join
    #[command(subcommand)]
    Token(token::TokenCommand),
    /// The people and workers who have joined, with their roles and projects
    #[command(subcommand)]
    User(user::UserCommand),
    /// Who changed what, which secrets were used, and what was refused
    Audit(audit::Audit),
    /// Call any method of the protocol with JSON, or list and describe them
    Api(api::Api),
    /// Compare the versions of this client, the server and the workers
    Version,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        match self {
            Self::Enqueue(command) if command.tickets.is_given() => return command.run_tickets(session).await,
            Self::Enqueue(command) => command.run(session).await?,
            Self::Ticket(command) => return command.run(session).await,
            Self::Rehearse(command) => return command.run(session).await,
            Self::Task(command) => return command.run(session).await,
            Self::Pr(command) => command.run(session).await?,
            Self::Answer(command) => command.run(session).await?,
            Self::Inbox(command) => return command.run(session).await,
            Self::Approve(command) => return command.run(session).await,
            Self::Reject(command) => return command.run(session).await,
            Self::Artifact(command) => command.run(session).await?,
            Self::Ui(command) => command.run(session).await?,
            Self::Status(command) => command.run(session).await?,
            Self::Events(command) => command.run(session).await?,
            Self::Queue(command) => command.run(session).await?,
            Self::Audit(command) => command.run(session).await?,
            Self::Api(command) => command.run(session).await?,
            Self::Config(command) => command.run(session).await?,
            Self::Usage(command) => command.run(session).await?,
            Self::Scorecard(command) => command.run(session).await?,
            Self::Price(command) => command.run(session).await?,
            Self::Project(command) => command.run(session).await?,
            Self::Repo(command) => return command.run(session).await,
            Self::Apply(command) => command.run(session).await?,
            Self::Export(command) => command.run(session).await?,
            Self::Agent(command) => command.run(session).await?,
            Self::Prompt(command) => command.run(session).await?,
            Self::Workflow(command) => command.run(session).await?,
            Self::Connection(command) => command.run(session).await?,
            Self::Schedule(command) => command.run(session).await?,
            Self::Secret(command) => command.run(session).await?,
            Self::Outbox(command) => return command.run(session).await,
            Self::Manager(command) => command.run(session).await?,
            Self::Mcp(command) => command.run(session).await?,
            Self::Skills(command) => return command.run(session).await,
            Self::Docs => session.output.either(|| Ok(json!({"text": GUIDE})), || GUIDE.trim_end().to_owned())?,
            Self::Login(command) => command.run(session).await?,
            Self::Logout => identity::logout(session)?,
            Self::User(command) => command.run(session).await?,
            Self::Whoami => identity::whoami(session).await?,
            Self::Context(command) => command.run(session).await?,
            Self::Token(command) => command.run(session).await?,
            Self::Version => return version::run(session).await,
        }
        Ok(Exit::SUCCESS)
    }
}
