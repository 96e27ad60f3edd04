//! What Longshore asks of a tracker.

use async_trait::async_trait;
use jiff::Timestamp;
use longshore_rules::tracker::{
    BoardKey, Comment, Layout, NewTicket, Person, Query, Relations, State, Ticket, TicketKey,
};

use crate::Result;

/// Every write but [`Self::create`] may be repeated: it changes nothing the second time.
///
/// A ticket that is deleted, moved, hidden, or archived unfinished is [`crate::Error::NotFound`]. A state that
/// the board does not have is [`crate::Error::Refused`], with the names of those that it has.
#[async_trait]
pub trait Tracker: Send + Sync {
    /// Asks every time, so it shows whether the credentials are good.
    async fn whoami(&self) -> Result<Person>;

    async fn ticket(&self, key: &TicketKey) -> Result<Ticket>;

    async fn relations(&self, key: &TicketKey) -> Result<Relations>;

    /// Unfinished tickets, the most urgent first and then the oldest. One without a priority counts as medium.
    async fn search(&self, board: &BoardKey, query: &Query) -> Result<Vec<Ticket>>;

    /// The tickets, in any state, whose `updated_at` is `since` or later. On a quiet board it is one request, which
    /// on GitHub is free while `since` stays the same. A deleted ticket does not show, and Jira shows a change some
    /// seconds late.
    async fn changed(&self, board: &BoardKey, since: Timestamp) -> Result<Vec<Ticket>>;

    /// Oldest first, without what the tracker notes there by itself.
    async fn comments(&self, key: &TicketKey) -> Result<Vec<Comment>>;

    /// Whether a person may steer the board's work: a writer of the repo, or a member of the project or workspace.
    /// Where it cannot be known, it is an error.
    async fn may_steer(&self, board: &BoardKey, person: &Person) -> Result<bool>;

    /// Who last gave the ticket the label or the state of this name. Only forges tell, and only there does it
    /// matter: an issue template labels a stranger's issue in the stranger's name.
    ///
    /// Nobody, if it may have been reworded between then and `seen`, an `updated_at` at which the caller read it.
    async fn placed_by(&self, _key: &TicketKey, _name: &str, _seen: Timestamp) -> Result<Option<Person>> {
        Ok(None)
    }

    /// Posts Markdown, unless Longshore has posted under `mark` on this ticket. Either way it returns that comment.
    /// A mark has no white space and no backtick. The body goes as it is, so quote an agent's words first.
    async fn comment(&self, key: &TicketKey, mark: &str, body: &str) -> Result<Comment>;

    /// Returns the state as [`Self::ticket`] will give it. On a forge `Done` and `Cancelled` close the issue,
    /// `Open` is an open issue without a status label, and any other name is such a label.
    async fn move_to(&self, key: &TicketKey, state: &str) -> Result<State>;

    /// Leaves other labels alone, and makes those that the board lacks.
    async fn label(&self, key: &TicketKey, add: &[String], remove: &[String]) -> Result<()>;

    /// Shows a pull request among the ticket's links. A forge has no such list, so there it is a marked comment.
    async fn link(&self, key: &TicketKey, url: &str, title: &str) -> Result<()>;

    async fn create(&self, board: &BoardKey, new: &NewTicket) -> Result<Ticket>;

    /// What waits to be accepted: Linear's triage, Plane's intake, and elsewhere the state `Triage`.
    async fn triage(&self, board: &BoardKey) -> Result<Vec<Ticket>> {
        self.search(board, &Query { states: vec!["Triage".into()], ..Query::default() }).await
    }

    /// Takes a ticket out of [`Self::triage`], into `state`.
    async fn accept(&self, key: &TicketKey, state: &str) -> Result<State> {
        self.move_to(key, state).await
    }

    async fn layout(&self, board: &BoardKey) -> Result<Layout>;

    /// Those of its board that this ticket can be in.
    async fn states(&self, key: &TicketKey) -> Result<Vec<State>> {
        Ok(self.layout(&key.board).await?.states)
    }

    /// Makes what the board lacks of `wanted`, and returns that. It renames and removes nothing.
    /// Jira's states belong to a workflow, so there a missing one is refused by name.
    async fn ensure(&self, board: &BoardKey, wanted: &Layout) -> Result<Layout>;
}
