//! A project's `notify`: where its notices go.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Occasion;
use crate::{
    refusal::{At, Refusal},
    resource::{Connection, ConnectionKind, Kind, Reference},
    text,
};

/// Each one is a row more in the transaction that ends a task.
const MOST_DESTINATIONS: usize = 20;
const USUAL: [Occasion; 6] = [
    Occasion::NeedsInput,
    Occasion::Escalated,
    Occasion::Replied,
    Occasion::PrOpen,
    Occasion::Finished,
    Occasion::ScheduleRefused,
];

pub type Destinations = BTreeMap<String, Destination>;

/// A Slack channel, a webhook, or a program that claims from the outbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    /// A connection of the kind `slack` or `webhook`. Default: the one with the destination's own name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    /// On Slack, the channel's id, such as `C0123ABCDEF`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channel: Option<String>,
    /// A program of yours delivers its notices, with `longshore outbox claim`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    /// Default: all but `enqueued` and `started`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub events: Option<Vec<Occasion>>,
}

/// How a notice travels. It is the kind of its item in the outbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Medium {
    Slack,
    Webhook,
    Outside,
}

impl Destination {
    pub fn wants(&self, occasion: Occasion) -> bool {
        let is_an_end = matches!(occasion, Occasion::Succeeded | Occasion::Failed | Occasion::Cancelled);
        let chosen = self.events.as_deref().unwrap_or(&USUAL);
        chosen.contains(&occasion) || is_an_end && chosen.contains(&Occasion::Finished)
    }

    pub fn medium(&self) -> Medium {
        match (self.outside, &self.channel) {
            (true, _) => Medium::Outside,
            (false, Some(_)) => Medium::Slack,
            (false, None) => Medium::Webhook,
        }
    }

    /// `None` where a program delivers. `name` is the destination's.
    pub fn connection<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        (!self.outside).then(|| self.connection.as_deref().unwrap_or(name))
    }

    /// The same for all that share a limit on their rate, in whichever project. No connection has such a name.
    pub fn lane(&self, name: &str) -> String {
        format!("{} #{}", self.connection(name).unwrap_or(name), self.channel.as_deref().unwrap_or_default())
    }

    /// Refuses a connection that cannot carry its notices.
    pub fn check_connection(&self, name: &str, connection: &Connection) -> Result<(), Refusal> {
        let (fault, hint) = match (connection.kind, &self.channel) {
            (ConnectionKind::Slack, Some(_)) | (ConnectionKind::Webhook, None) => return Ok(()),
            (ConnectionKind::Slack, None) => {
                ("is on Slack, and names no channel", format!("give its id with --notify-channel {name}=ID"))
            }
            (ConnectionKind::Webhook, Some(_)) => ("is a webhook, which has no channel", "leave that out".into()),
            _ => ("has a connection that takes no notices", "name one of the kind slack or webhook".into()),
        };
        Err(Refusal::invalid(format!("the destination {name} {fault}")).hint(hint)).at(["notify", name])
    }

    fn validate(&self, name: &str) -> Result<(), Refusal> {
        text::check_name("name of a destination", name)?;
        if self.outside && (self.connection.is_some() || self.channel.is_some()) {
            return Err(Refusal::invalid(format!("a program delivers to {name}, so it has no connection or channel")));
        }
        if self.events.as_ref().is_some_and(Vec::is_empty) {
            return Err(Refusal::invalid(format!("the destination {name} chooses no event"))
                .hint("leave `events` out for the usual ones, or remove the destination"))
            .at(["events"]);
        }
        // Slack posts to a name too, but reads history only by id, and that is what keeps a post from being repeated.
        let is_id = |id: &str| id.starts_with(['C', 'G', 'D']) && super::slack::is_id(id);
        match self.channel.as_deref().filter(|channel| !is_id(channel)) {
            Some(channel) => {
                Err(Refusal::invalid(format!("{:?} is not the id of a Slack channel", text::line(channel, 120)))
                    .hint("it reads like C0123ABCDEF, and Slack shows it at the foot of the channel's details"))
                .at(["channel"])
            }
            None => Ok(()),
        }
    }
}

pub fn validate(all: &Destinations) -> Result<(), Refusal> {
    if all.len() > MOST_DESTINATIONS {
        return Err(Refusal::invalid(format!("a project notifies at most {MOST_DESTINATIONS} destinations")))
            .at(["notify"]);
    }
    all.iter().try_for_each(|(name, destination)| destination.validate(name).at(["notify", name]))
}

pub fn references(all: &Destinations) -> impl Iterator<Item = Reference> {
    all.iter().filter_map(|(name, it)| {
        Some(Reference::resource(Kind::Connection, it.connection(name)?, ["notify", name.as_str()]))
    })
}
