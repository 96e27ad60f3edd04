//! `enqueue --ticket` and `--query`, and `ticket validate`.

use std::path::PathBuf;

use clap::Args;
use longshore_proto::v1::{
    BatchResult, EnqueueRequest, Rejection, Task, TicketOrder, TicketValidation,
    ticket_service_client::TicketServiceClient,
};
use longshore_runtime::problem::{Kind, Problem};

use super::SLOW;
use crate::{
    Result,
    brief::Settings,
    checkout,
    command::{Exit, Session, batch, enqueue},
    input,
    link::Link,
    output::{self, ticket as show},
    rpc,
};

/// Tickets in place of a brief.
#[derive(Args)]
pub struct Source {
    /// Tickets to take as briefs: keys such as ENG-12 or acme/api#12, or URLs
    #[arg(long, value_name = "KEY_OR_URL", num_args = 1.., conflicts_with_all = ["brief", "brief_file", "expect_digest", "batch"])]
    ticket: Vec<String>,
    /// Take the unfinished tickets that this finds, in the tracker's own terms, such as JQL
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["ticket", "brief", "brief_file", "expect_digest", "batch"])]
    query: Option<String>,
    /// The project whose board has the tickets, where several could
    #[arg(long, value_name = "NAME", conflicts_with_all = ["brief", "brief_file", "batch"])]
    project: Option<String>,
}

#[derive(Args)]
pub struct Validate {
    /// A key such as ENG-12 or acme/api#12, or a URL
    #[arg(value_name = "TICKET", required_unless_present = "body_file", conflicts_with_all = ["body_file", "label"])]
    tickets: Vec<String>,
    /// The body of a ticket that is not filed yet, or `-` for stdin
    #[arg(long, value_name = "FILE")]
    body_file: Option<PathBuf>,
    /// A label that it would have; may be repeated
    #[arg(long)]
    label: Vec<String>,
    /// The project, where several could have it
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// The repo to work on [default: the one that the ticket or its board names]
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
}

impl Source {
    pub fn is_given(&self) -> bool {
        !self.ticket.is_empty() || self.query.is_some()
    }

    pub fn one(ticket: String, project: Option<String>) -> Self {
        Self { ticket: vec![ticket], query: None, project }
    }

    /// The task of the first ticket, which is the umbrella of any children.
    pub async fn submit(self, link: &Link, settings: Settings) -> Result<Task> {
        let order = self.order(enqueue::beside(settings, String::new(), checkout::author().await)?);
        let results = link.call_slow(SLOW, rpc!(TicketServiceClient::enqueue_tickets, order)).await?.results;
        let BatchResult { task, rejection, .. } = results.into_iter().next().unwrap_or_default();
        task.ok_or_else(|| rejection.as_ref().map_or_else(|| Problem::failed("the server made no task"), problem_of))
    }

    fn order(self, request: EnqueueRequest) -> TicketOrder {
        let Self { ticket: tickets, query, project } = self;
        TicketOrder { tickets, query, project, request: Some(request), ..Default::default() }
    }

    pub async fn enqueue(self, session: &Session, settings: Settings, dry_run: bool) -> Result<Exit> {
        let (author, link) = tokio::join!(biased; checkout::author(), session.connect());
        let is_one = self.ticket.len() == 1;
        let (order, link) = (self.order(enqueue::beside(settings, String::new(), author)?), link?);
        if dry_run {
            let exit = validate(session, &link, order, show::preview).await?;
            session.output.note("Nothing was enqueued");
            return Ok(exit);
        }
        let results = link.call_slow(SLOW, rpc!(TicketServiceClient::enqueue_tickets, order)).await?.results;
        match &results[..] {
            [BatchResult { task: Some(task), .. }] if is_one => session.output.show(task, output::task::summary)?,
            [BatchResult { rejection: Some(rejection), .. }] if is_one => return Err(problem_of(rejection)),
            _ => batch::report(session, results)?,
        }
        Ok(Exit::SUCCESS)
    }
}

pub fn problem_of(Rejection { error, message, hint }: &Rejection) -> Problem {
    Problem { kind: Kind::named(error), message: message.clone(), hint: hint.clone() }
}

impl Validate {
    pub async fn run(self, session: &Session, link: &Link) -> Result<Exit> {
        let Self { tickets, body_file, label, project, repo } = self;
        let body = body_file.map(|file| input::read("body", &file)).transpose()?;
        let request = Some(EnqueueRequest { repo: repo.unwrap_or_default(), ..Default::default() });
        let order = TicketOrder { tickets, query: None, project, request, body, labels: label };
        validate(session, link, order, show::validation).await
    }
}

async fn validate(
    session: &Session,
    link: &Link,
    order: TicketOrder,
    human: fn(&TicketValidation) -> String,
) -> Result<Exit> {
    let tickets = link.call_slow(SLOW, rpc!(TicketServiceClient::validate_tickets, order)).await?.tickets;
    session.output.list(&tickets, "No tickets", |tickets| tickets.iter().map(human).collect::<Vec<_>>().join("\n"))?;
    Ok(if tickets.iter().all(|ticket| ticket.valid) { Exit::SUCCESS } else { Exit::USAGE })
}
