//! `inbox`.

use std::time::Duration;

use clap::{Args, Subcommand};
use longshore_proto::v1::{
    ClaimItemRequest, DismissTaskRequest, EscalateItemRequest, InboxItem, InboxKind, ListInboxRequest,
    ReleaseItemRequest, ReplyToItemRequest, inbox_service_client::InboxServiceClient,
    task_service_client::TaskServiceClient,
};
use longshore_runtime::problem::Problem;

use super::{
    Exit, Session,
    decide::Pass,
    task::{Several, Which},
};
use crate::{
    Result, input,
    link::idempotency_key,
    output::{inbox as show, task},
    pages, rpc, values,
};

#[derive(Args)]
pub struct Inbox {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// Everything in your projects, and not only your tasks and what is escalated
    #[arg(long)]
    all: bool,
    /// Only items of this kind; may be repeated
    #[arg(long, value_parser = values::one_of::<InboxKind>(), ignore_case = true, value_delimiter = ',')]
    kind: Vec<InboxKind>,
    /// The most items to list [default: 50, and all with --json]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

#[derive(Subcommand)]
enum Verb {
    /// Take unsuccessful outcomes out of the inbox; the tasks keep their work
    Dismiss {
        #[command(flatten)]
        which: Several,
        #[command(flatten)]
        pass: Pass,
    },
    /// Take an item, so that no other orchestrator works on it, or renew a claim; exits 3 if none is free
    Claim {
        /// `42`, `ls-42`, or a UUID or its unambiguous prefix [default: the item that has been free for longest]
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        task: Option<String>,
        /// Only an item of this kind; may be repeated
        #[arg(long, value_parser = values::some_of(|kind: &InboxKind| !matches!(kind, InboxKind::Account | InboxKind::DeadLetter | InboxKind::Schedule)))]
        #[arg(ignore_case = true, value_delimiter = ',', conflicts_with = "task")]
        kind: Vec<InboxKind>,
        /// How long the claim lasts, at most a day [default: 30m, or for a renewal the same again]
        #[arg(long, value_name = "DURATION", value_parser = values::duration)]
        ttl: Option<Duration>,
        /// Renew this claim
        #[arg(long, value_name = "ID", requires = "task")]
        claim: Option<String>,
    },
    /// Give a claim up; the item goes behind those that are free
    Release {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        pass: Pass,
    },
    /// Put an item to everyone in its project; its claim stands still until one of them replies
    Escalate {
        #[command(flatten)]
        which: Which,
        /// What to ask, or `-` to read it from stdin [default: the item's own question]
        question: Option<String>,
        #[command(flatten)]
        pass: Pass,
    },
    /// Reply to an escalated item, for the orchestrator that then answers the task
    Reply {
        #[command(flatten)]
        which: Which,
        /// The reply, or `-` to read it from stdin
        #[arg(allow_negative_numbers = true)]
        text: String,
        /// Whose words they are, if you pass them on
        #[arg(long, value_name = "NAME")]
        author: Option<String>,
        /// Only while this claim holds
        #[arg(long, value_name = "ID")]
        claim: Option<String>,
    },
}

impl Inbox {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        match self.verb {
            Some(_) if self.all || self.limit.is_some() || !self.kind.is_empty() => {
                Err(Problem::invalid("the flags before the verb are for listing the inbox")
                    .hint("put a verb's own flags after it"))
            }
            Some(verb) => verb.run(session).await,
            None => self.list(session).await.map(|()| Exit::SUCCESS),
        }
    }

    async fn list(self, session: &Session) -> Result<()> {
        let (link, output) = (session.connect().await?, &session.output);
        let page = async |limit, last: Option<&InboxItem>| {
            let kinds = self.kind.iter().copied().map(Into::into).collect();
            let request = ListInboxRequest { all: self.all, kinds, limit, after: last.cloned() };
            Ok(link.call(rpc!(InboxServiceClient::list_inbox, request)).await?.items)
        };
        let (items, more) = pages::newest(output, self.limit, page).await?;
        let nothing = if self.all { "Nothing needs a person" } else { "Nothing needs you; --all looks at everyone's" };
        output.list(&items, nothing, show::list)?;
        if more {
            output.note("There are more; --limit N or --kind KIND shows them");
        }
        Ok(())
    }
}

impl Verb {
    async fn run(self, session: &Session) -> Result<Exit> {
        let connect = || session.connect();
        let item = match self {
            Self::Dismiss { which, pass } => return dismiss(session, &which.tasks, &pass).await,
            Self::Claim { task, kind, ttl, claim } => {
                let (kinds, ttl) = (kind.into_iter().map(Into::into).collect(), ttl.map(values::wire_duration));
                let task = task.unwrap_or_default();
                let request = ClaimItemRequest { idempotency_key: idempotency_key(), task, kinds, ttl, claim };
                connect().await?.call(rpc!(InboxServiceClient::claim_item, request)).await?
            }
            Self::Release { which: Which { task }, pass } => {
                let request = ReleaseItemRequest { idempotency_key: idempotency_key(), task, fence: pass.fence() };
                connect().await?.call(rpc!(InboxServiceClient::release_item, request)).await?
            }
            Self::Escalate { which: Which { task }, question, pass } => {
                let question = question.map(|text| input::Short::Kib16.argument("question", &text)).transpose()?;
                let request =
                    EscalateItemRequest { idempotency_key: idempotency_key(), task, question, fence: pass.fence() };
                connect().await?.call(rpc!(InboxServiceClient::escalate_item, request)).await?
            }
            Self::Reply { which: Which { task }, text, author, claim } => {
                let text = input::Short::Kib16.argument("reply", &text)?;
                let request = ReplyToItemRequest { idempotency_key: idempotency_key(), task, text, author, claim };
                connect().await?.call(rpc!(InboxServiceClient::reply_to_item, request)).await?
            }
        };
        session.output.show(&item, show::item).map(|()| Exit::SUCCESS)
    }
}

async fn dismiss(session: &Session, tasks: &[String], pass: &Pass) -> Result<Exit> {
    let link = session.connect().await?;
    let dismiss = async |task: &String| {
        let request =
            DismissTaskRequest { idempotency_key: idempotency_key(), task: task.clone(), fence: pass.fence() };
        link.call(rpc!(TaskServiceClient::dismiss_task, request)).await
    };
    session.change_each(tasks, dismiss, |it| format!("{} is out of the inbox", task::name(it.number))).await
}
