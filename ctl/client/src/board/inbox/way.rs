//! The control plane lists the commands that end an item. Each becomes a button, which does what the command would.

use axum::extract::State;
use axum_extra::extract::Form;
use longshore_proto::v1::{
    AnswerTaskRequest, ApproveTaskRequest, CancelTaskRequest, ChangeOutboxItemRequest, ChangeTaskRequest,
    DismissTaskRequest, Fence, ReplyToItemRequest, ResumeAgentRequest, ResumeTaskRequest, RunScheduleRequest,
    agent_service_client::AgentServiceClient, fence::Pass, inbox_service_client::InboxServiceClient,
    outbox_service_client::OutboxServiceClient, schedule_service_client::ScheduleServiceClient,
    task_service_client::TaskServiceClient,
};
use longshore_runtime::problem::Problem;
use serde::Deserialize;

use crate::{
    board::{Back, Board, Result},
    command::resource::schedule_standing,
    input,
    link::Link,
    rpc,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Answer,
    Reply,
    Approve,
    Reject,
    Cancel,
    Finish,
    Resume,
    Retry,
    Dismiss,
    EndCooldown,
    Resend,
    Drop,
    Run,
    Disable,
}

const VERBS: [(&str, Verb); 14] = [
    ("answer", Verb::Answer),
    ("inbox reply", Verb::Reply),
    ("approve", Verb::Approve),
    ("reject", Verb::Reject),
    ("task cancel", Verb::Cancel),
    ("task finish", Verb::Finish),
    ("task resume", Verb::Resume),
    ("task retry", Verb::Retry),
    ("inbox dismiss", Verb::Dismiss),
    ("agent resume", Verb::EndCooldown),
    ("outbox retry", Verb::Resend),
    ("outbox drop", Verb::Drop),
    ("schedule run", Verb::Run),
    ("schedule disable", Verb::Disable),
];

impl Verb {
    pub fn needs_an_admin(self) -> bool {
        matches!(self, Self::Resend | Self::Drop | Self::Disable)
    }
}

pub struct Way {
    pub command: String,
    pub verb: Verb,
    /// The last word of the verb.
    pub word: String,
    /// A task, an agent, an item of the outbox or a schedule.
    pub subject: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Decision {
    key: String,
    command: String,
    text: String,
    force: bool,
}

pub async fn take(State(board): State<Board>, back: Back, Form(decision): Form<Decision>) -> Result<Back> {
    let Decision { key, command, text, force } = decision;
    let way = Way::parse(&command).ok_or_else(|| Problem::invalid("that command ends no item of the inbox"))?;
    let text = input::plain(&text);
    if matches!(way.verb, Verb::Approve | Verb::Finish | Verb::Retry) && !text.trim().is_empty() {
        let message = format!("no agent would read your text after `{}`", way.word);
        return Err(Problem::invalid(message).hint("clear it, or send it with another button").into());
    }
    way.follow(&board.link, key, text, Some(Fence { pass: force.then_some(Pass::Force(true)) })).await?;
    Ok(back)
}

impl Way {
    pub fn parse(command: &str) -> Option<Self> {
        let words = command.strip_prefix("longshore ")?;
        VERBS.into_iter().find_map(|(name, verb)| {
            let subject = words.strip_prefix(name)?.strip_prefix(' ')?.split(' ').next()?;
            Some(Self { command: command.into(), verb, word: name.rsplit(' ').next()?.into(), subject: subject.into() })
        })
    }

    /// The word after a flag.
    pub fn option(&self, flag: &str) -> Option<String> {
        self.command.split(' ').skip_while(|word| *word != flag).nth(1).map(str::to_owned)
    }

    async fn follow(
        self,
        link: &Link,
        idempotency_key: String,
        text: String,
        fence: Option<Fence>,
    ) -> crate::Result<()> {
        let task = self.subject.clone();
        match self.verb {
            Verb::Answer => {
                let request = AnswerTaskRequest { idempotency_key, task, text, fence, supervised: false };
                link.call(rpc!(TaskServiceClient::answer_task, request)).await.map(drop)
            }
            Verb::Reply => {
                let request = ReplyToItemRequest { idempotency_key, task, text, author: None, claim: None };
                link.call(rpc!(InboxServiceClient::reply_to_item, request)).await.map(drop)
            }
            Verb::Approve => {
                let request = ApproveTaskRequest { idempotency_key, task, commit: self.option("--commit"), fence };
                link.call(rpc!(TaskServiceClient::approve_task, request)).await.map(drop)
            }
            Verb::Reject => {
                let request = AnswerTaskRequest { idempotency_key, task, text, fence, supervised: false };
                link.call(rpc!(TaskServiceClient::reject_task, request)).await.map(drop)
            }
            Verb::Cancel => {
                let request = CancelTaskRequest { idempotency_key, task, close_pr: false };
                link.call(rpc!(TaskServiceClient::cancel_task, request)).await.map(drop)
            }
            Verb::Finish => {
                let request = ChangeTaskRequest { idempotency_key, task };
                link.call(rpc!(TaskServiceClient::finish_task, request)).await.map(drop)
            }
            Verb::Resume => {
                let request = ResumeTaskRequest { idempotency_key, task, ..self.resumption(text) };
                link.call(rpc!(TaskServiceClient::resume_task, request)).await.map(drop)
            }
            Verb::Retry => {
                let request = ChangeTaskRequest { idempotency_key, task };
                link.call(rpc!(TaskServiceClient::retry_task, request)).await.map(drop)
            }
            Verb::Dismiss => {
                let request = DismissTaskRequest { idempotency_key, task, fence };
                link.call(rpc!(TaskServiceClient::dismiss_task, request)).await.map(drop)
            }
            Verb::EndCooldown => {
                let request =
                    ResumeAgentRequest { idempotency_key, worker: self.option("--worker"), name: self.subject };
                link.call(rpc!(AgentServiceClient::resume_agent, request)).await.map(drop)
            }
            Verb::Resend => {
                let request = self.letter(idempotency_key)?;
                link.call(rpc!(OutboxServiceClient::retry_outbox_item, request)).await.map(drop)
            }
            Verb::Drop => {
                let request = self.letter(idempotency_key)?;
                link.call(rpc!(OutboxServiceClient::drop_outbox_item, request)).await.map(drop)
            }
            Verb::Run => {
                let request = RunScheduleRequest { idempotency_key, name: self.subject };
                link.call(rpc!(ScheduleServiceClient::run_schedule, request)).await.map(drop)
            }
            Verb::Disable => schedule_standing::set_enabled(link, self.subject, false).await.map(drop),
        }
    }

    /// The text is the new cap where the command asks for one, and otherwise a message.
    fn resumption(&self, text: String) -> ResumeTaskRequest {
        let mut text = Some(text).filter(|text| !text.trim().is_empty());
        let max_cost = self.option("--max-cost").and_then(|_| text.take());
        let max_tokens = self.option("--max-tokens").and_then(|_| text.take());
        ResumeTaskRequest { max_cost, max_tokens, message: text, ..Default::default() }
    }

    fn letter(&self, idempotency_key: String) -> crate::Result<ChangeOutboxItemRequest> {
        let id = self.subject.parse().map_err(|_| Problem::invalid("an item of the outbox is named by its number"))?;
        Ok(ChangeOutboxItemRequest { idempotency_key, id })
    }
}
