//! A project's `intake`: where its tickets are, which of them start by themselves, and within what limits.

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Allowed, Statuses, Template};
use crate::{
    duration,
    refusal::{At, Refusal},
    resource::{Connection, Kind, Reference},
    text,
    tracker::{BoardKey, Query, TrackerKind},
};

const MAX_IN_PROGRESS: u32 = 5;
const DAY: Duration = Duration::from_secs(24 * 3600);

/// Where a project's tickets are. With a `state`, a `label` or a `query`, those that fit start by themselves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Intake {
    /// The connection to the tracker.
    pub connection: String,
    /// What its tickets' keys begin with, or `OWNER/NAME`. Default on a forge: each of the project's repos there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub board: Option<String>,
    /// The repo of tickets that name none. Default: the one whose issues they are, or the project's only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// Starts the tickets in this state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// Starts the tickets with this label, which is taken off when the task ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Starts the tickets that this finds, in the tracker's own terms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// No ticket starts while this many have a task that is waiting, queued or running. Default: 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_in_progress: Option<NonZeroU32>,
    /// No ticket starts while this many have a pull request open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_in_review: Option<NonZeroU32>,
    /// Starts a ticket although the tracker does not tell what blocks it. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_unknown_blockers: Option<bool>,
    /// The state of a card for each phase of its task, or `none` to leave it where it is.
    #[serde(skip_serializing_if = "is_default")]
    pub statuses: Statuses,
    /// The logins or account ids of those who may start and answer. Default: whoever may write to the board.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub people: Vec<String>,
    /// What a ticket's settings block may choose.
    #[serde(skip_serializing_if = "is_default")]
    pub allow: Allowed,
    /// How long a question waits before a reminder, or `never`. Default: `1d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remind_of_questions: Option<String>,
    /// How long a pull request or an approval waits before a reminder, or `never`. Default: `3d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remind_of_reviews: Option<String>,
    /// For `ticket new`, beside the built-in ones or in their place.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub templates: BTreeMap<String, Template>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Intake {
    pub(crate) fn validate(&self) -> Result<(), Refusal> {
        if self.connection.is_empty() {
            return Err(Refusal::invalid("the intake names no connection").hint("give one with --tracker"));
        }
        self.board.as_deref().map(BoardKey::parse).transpose().at(["board"])?;
        for (field, value, most) in
            [("state", &self.state, 100), ("label", &self.label, 100), ("query", &self.query, 2000)]
        {
            value.iter().try_for_each(|value| text::check_value(field, value, most)).at([field])?;
        }
        self.people.iter().try_for_each(|it| text::check_value("login", it, 200)).at(["people"])?;
        self.statuses.validate().at(["statuses"])?;
        self.allow.validate().at(["allow"])?;
        period(self.remind_of_questions.as_deref(), DAY).at(["remind_of_questions"])?;
        period(self.remind_of_reviews.as_deref(), DAY).at(["remind_of_reviews"])?;
        self.templates.iter().try_for_each(|(name, it)| it.validate(name).at(["templates", name]))
    }

    /// Its repo is no reference, since that names the project and neither could then be added first.
    pub(crate) fn reference(&self) -> Reference {
        Reference::resource(Kind::Connection, &self.connection, ["intake", "connection"])
    }

    /// Refuses a board that its connection cannot have, which would otherwise be watched in silence.
    pub fn check_against(&self, connection: &Connection) -> Result<(), Refusal> {
        let site = connection.tracker_site().at(["intake", "connection"])?;
        let fits = match &self.board {
            Some(board) => site.fits(&BoardKey::parse(board)?),
            None => matches!(site.kind, TrackerKind::Forge(_)),
        };
        let refusal =
            Refusal::invalid(format!("the intake names no board that connection {} can have", self.connection)).hint(
                "give --board with what its tickets' keys begin with, such as ENG, or on a forge with OWNER/NAME",
            );
        if fits { Ok(()) } else { Err(refusal).at(["intake", "board"]) }
    }

    /// `None` where no ticket starts by itself.
    pub fn watch(&self) -> Option<Query> {
        let (states, labels) = (self.state.iter().cloned().collect(), self.label.iter().cloned().collect());
        Some(Query { states, labels, native: self.query.clone() }).filter(|query| *query != Query::default())
    }

    /// How many more tickets may start.
    pub fn room(&self, in_progress: u32, in_review: u32) -> u32 {
        if self.max_in_review.is_some_and(|most| in_review >= most.get()) {
            return 0;
        }
        self.max_in_progress.map_or(MAX_IN_PROGRESS, NonZeroU32::get).saturating_sub(in_progress)
    }

    pub(super) fn patience_for_questions(&self) -> Option<Duration> {
        period(self.remind_of_questions.as_deref(), DAY).ok().flatten()
    }

    pub(super) fn patience_for_reviews(&self) -> Option<Duration> {
        period(self.remind_of_reviews.as_deref(), 3 * DAY).ok().flatten()
    }
}

fn period(written: Option<&str>, default: Duration) -> Result<Option<Duration>, Refusal> {
    let Some(written) = written.map(str::trim) else { return Ok(Some(default)) };
    match duration::parse(written) {
        _ if written.eq_ignore_ascii_case("never") => Ok(None),
        Ok(period) if !period.is_zero() => Ok(Some(period)),
        _ => Err(Refusal::invalid(format!("{:?} is not a time to wait", text::line(written, 120)))
            .hint("write a duration such as 4h or 2d, or never")),
    }
}
