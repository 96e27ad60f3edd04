//! Issues. They have dependencies, unless a repo turns those off, and no children.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use longshore_rules::{
    forge::RepoPath,
    tracker::{Group, TicketKey},
};
use reqwest::Method;
use serde_json::{Value, json};

use super::{DIALECT, Gitea, Repo};
use crate::{
    Result,
    error::{found, if_shown},
    http::by_cursor,
    tracker::{
        forges::issues::{Family, HasIssues, Issues, Listing, author, labelled, narrowed},
        list,
        names::Label,
        string, time,
    },
};

/// An event and its issue are stamped one after the other, in whole seconds.
const BLUR: SignedDuration = SignedDuration::from_secs(1);

impl HasIssues for Gitea {
    const SCOPE: &'static str = "/";

    fn issues(&self, path: &RepoPath) -> Box<dyn Issues> {
        Box::new(Repo { gitea: self.clone(), path: path.clone() })
    }
}

impl Repo {
    /// For a list that does not tell its length, and whose pages may be shorter than was asked.
    async fn until_empty(&self, path: &[&str]) -> Result<Vec<Value>> {
        by_cursor(|page| async move {
            let page = page.and_then(|page| page.parse().ok()).unwrap_or(1_u32);
            let items: Value = self.get(path).query(DIALECT.page.0, DIALECT.page.1).query("page", page).one().await?;
            let items = list(&items).to_vec();
            let next = (!items.is_empty()).then(|| (page + 1).to_string());
            Ok((items.into(), next))
        })
        .await
    }
}

fn ids(labels: &[Label]) -> Vec<&Value> {
    labels.iter().map(|label| &label.id).collect()
}

#[async_trait]
impl Issues for Repo {
    async fn issue(&self, number: &str) -> Result<Value> {
        self.get(&["issues", number]).one().await
    }

    async fn issues(&self, listing: Listing<'_>) -> Result<Vec<Value>> {
        let request = self.get(&["issues"]).query("type", "issues");
        let request = match listing {
            Listing::Open { labels, native } => narrowed(labelled(request.query("state", "open"), labels), "q", native),
            Listing::Since(since) => request.query("state", "all").query("since", since),
        };
        request.all().await
    }

    async fn family(&self, number: &str) -> Result<Family> {
        let blocker = |issue: Value| {
            let key = format!("{}#{}", string(&issue["repository"]["full_name"]), issue["number"]);
            Some((TicketKey::parse(&key)?, issue))
        };
        let blockers = found(self.until_empty(&["issues", number, "dependencies"]).await)?;
        Ok(Family { blockers: blockers.and_then(|all| all.into_iter().map(blocker).collect()), ..Family::default() })
    }

    async fn file(&self, title: &str, body: &str, labels: &[Label]) -> Result<Value> {
        let new = json!({"title": title, "body": body, "labels": ids(labels)});
        self.request(Method::POST, &["issues"]).json(new).one().await
    }

    async fn settle(&self, number: &str, group: Group) -> Result<()> {
        let change = json!({"state": if group.is_finished() { "closed" } else { "open" }});
        self.request(Method::PATCH, &["issues", number]).json(change).send().await.map(drop)
    }

    async fn notes(&self, number: &str) -> Result<Vec<Value>> {
        self.get(&["issues", number, "comments"]).all().await
    }

    async fn note(&self, number: &str, body: &str) -> Result<Value> {
        self.request(Method::POST, &["issues", number, "comments"]).json(json!({"body": body})).one().await
    }

    /// The repo's own, and those of its organisation if it has one.
    async fn labels(&self) -> Result<Vec<Label>> {
        let own: Vec<Value> = self.get(&["labels"]).all().await?;
        let owner = self.path.segments().next().unwrap_or_default();
        let shared: Option<Vec<Value>> = if_shown(self.gitea.get(&["orgs", owner, "labels"]).all().await)?;
        Ok(own.iter().chain(shared.iter().flatten()).map(Label::read).collect())
    }

    /// Choosing an exclusive label takes the others of its scope off, as dragging a card would.
    async fn make_label(&self, name: String, colour: &str) -> Result<Value> {
        let exclusive = name.starts_with("status/") || name.starts_with("priority/");
        let new = json!({"name": name, "color": colour, "exclusive": exclusive});
        self.request(Method::POST, &["labels"]).json(new).one().await
    }

    async fn add_labels(&self, number: &str, labels: &[Label]) -> Result<()> {
        let request = self.request(Method::POST, &["issues", number, "labels"]);
        request.json(json!({"labels": ids(labels)})).send().await.map(drop)
    }

    async fn remove_label(&self, number: &str, label: &Label) -> Result<()> {
        self.request(Method::DELETE, &["issues", number, "labels", &label.id.to_string()]).send().await.map(drop)
    }

    async fn labellings(&self, number: &str) -> Result<Vec<Value>> {
        let mut events = self.until_empty(&["issues", number, "timeline"]).await?;
        // The body of a removal is empty.
        events.retain(|event| event["type"] == "label" && event["body"] == "1");
        Ok(events)
    }

    /// No API tells of a new body, so any change counts that the timeline does not show to be the labeller's own.
    async fn is_reworded(&self, number: &str, labelling: &Value, seen: Timestamp) -> Result<bool> {
        let (labelled, labeller) = (time(&labelling["created_at"])?, author(labelling));
        if seen.duration_since(labelled) <= BLUR {
            return Ok(false);
        }
        let mut is_explained = false;
        for event in self.until_empty(&["issues", number, "timeline"]).await? {
            let at = time(&event["created_at"])?;
            is_explained |= author(&event) == labeller && at <= seen && seen.duration_since(at) <= BLUR;
        }
        Ok(!is_explained)
    }
}
