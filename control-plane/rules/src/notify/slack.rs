//! A notice as a Slack message. What people and agents wrote goes in `plain_text`, where Slack reads no markup.

use serde_json::{Value, json};

use super::{AnyNotice, Notice, Occasion, ScheduleNotice};
use crate::{ids::TaskNumber, text};

/// Slack refuses a section of more than 3,000 characters.
const MAX_SECTION_BYTES: usize = 2900;

pub struct Post<'a> {
    pub notice: &'a AnyNotice,
    /// By which the message is known again.
    pub key: &'a str,
    pub channel: &'a str,
    /// Of the task's first message, if there has been one.
    pub thread: Option<&'a str>,
    /// The submitter's, or the schedule's owner's.
    pub chat_id: Option<&'a str>,
}

/// What a message says. Only `headline` is markup.
struct Wording<'a> {
    event: Occasion,
    headline: String,
    /// What a notification shows after the headline.
    gist: &'a str,
    about: String,
    message: &'a str,
    pull_request: Option<&'a str>,
    commands: &'a [String],
}

impl<'a> Wording<'a> {
    fn of_task(notice: &'a Notice) -> Self {
        let question = notice.question.as_deref().filter(|_| notice.event == Occasion::NeedsInput);
        Self {
            event: notice.event,
            headline: format!(
                "{} {}",
                TaskNumber(notice.number),
                what_happened(notice.event, notice.outcome.as_deref())
            ),
            gist: &notice.title,
            about: format!("{}\n{}, for {}", notice.title, notice.repo, notice.submitter),
            message: question.unwrap_or(&notice.message),
            pull_request: notice.pull_request.as_deref(),
            commands: &notice.commands,
        }
    }

    fn of_schedule(notice: &'a ScheduleNotice) -> Self {
        Self {
            event: notice.event,
            headline: format!("The schedule `{}` {}", escape(&notice.schedule), what_happened(notice.event, None)),
            gist: &notice.message,
            about: format!("{}, for {}", notice.repo, notice.owner),
            message: &notice.message,
            pull_request: None,
            commands: &notice.commands,
        }
    }
}

impl Post<'_> {
    /// The arguments of `chat.postMessage`.
    pub fn arguments(&self) -> Value {
        let Wording { event, headline, gist, about, message, pull_request, commands } = match self.notice {
            AnyNotice::Task(notice) => Wording::of_task(notice),
            AnyNotice::Schedule(notice) => Wording::of_schedule(notice),
        };
        let headline = format!("{headline}{}", self.mention(event));
        let plain =
            |text: &str| json!({"type": "plain_text", "text": text::clip(text, MAX_SECTION_BYTES), "emoji": false});
        let markup = |text: &str| json!({"type": "mrkdwn", "text": text, "verbatim": true});
        let mut blocks = vec![json!({"type": "section", "block_id": self.key, "text": markup(&headline)})];
        let words = [self.thread.is_none().then_some(about.as_str()), Some(message)];
        let words = words.into_iter().flatten().filter(|it| !it.trim().is_empty());
        blocks.extend(words.map(|it| json!({"type": "section", "text": plain(it)})));
        let link = pull_request.filter(|url| is_linkable(url));
        let link = link.map(|url| markup(&format!("<{}|Pull request>", escape(url))));
        // Slack refuses a context of more than ten elements, and each failed blocker brings two commands.
        let commands = (!commands.is_empty()).then(|| plain(&commands.join("\n")));
        let footer: Vec<_> = link.into_iter().chain(commands).collect();
        blocks.extend((!footer.is_empty()).then(|| json!({"type": "context", "elements": footer})));
        let mut arguments = json!({
            "channel": self.channel,
            // What a notification shows.
            "text": format!("{headline}: {}", escape(gist)),
            "blocks": blocks,
            "parse": "none",
            "unfurl_links": false,
            "unfurl_media": false,
        });
        if let Some(thread) = self.thread {
            arguments["thread_ts"] = thread.into();
        }
        arguments
    }

    /// Nobody is called for what they have just done themselves.
    fn mention(&self, event: Occasion) -> String {
        use Occasion::{Escalated, Failed, NeedsInput, PrOpen, ScheduleRefused, Succeeded};
        let calls = matches!(event, NeedsInput | Escalated | PrOpen | Succeeded | Failed | ScheduleRefused);
        self.chat_id.filter(|id| calls && is_id(id)).map(|id| format!(" <@{id}>")).unwrap_or_default()
    }
}

/// Whether a message that Slack lists is the post with this key.
pub fn has_key(message: &Value, key: &str) -> bool {
    message["blocks"][0]["block_id"] == key
}

pub(super) fn is_id(id: &str) -> bool {
    (3..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

fn what_happened(event: Occasion, outcome: Option<&str>) -> String {
    match event {
        Occasion::Enqueued => "is enqueued".into(),
        Occasion::Started => "has started".into(),
        Occasion::NeedsInput => "*needs input*".into(),
        Occasion::Escalated => "*is escalated*".into(),
        Occasion::Replied => "has a reply".into(),
        Occasion::PrOpen => "has a pull request".into(),
        Occasion::Succeeded | Occasion::Failed | Occasion::Cancelled | Occasion::Finished => {
            format!("ended as *{}*", outcome.unwrap_or_default().replace('_', " "))
        }
        Occasion::ScheduleRefused => "*started nothing*".into(),
    }
}

fn is_linkable(url: &str) -> bool {
    url.starts_with("http") && !url.contains(['|', ' '])
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
