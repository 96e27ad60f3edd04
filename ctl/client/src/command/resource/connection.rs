//! The flags of `connection`.

use clap::Args;

use super::{Document, Kind};
use crate::Result;

#[derive(Args)]
pub struct Connection {
    /// What it connects to, with gitea also for Forgejo; the field `type` of its document
    #[arg(long, value_parser = ["github", "gitlab", "gitea", "jira", "linear", "plane", "slack", "webhook"], ignore_case = true)]
    kind: Option<String>,
    /// The front page, on Linear and Plane a workspace's, or a webhook's URL [default: that of GitHub, GitLab or Slack]
    #[arg(long, value_name = "SITE_URL")]
    url: Option<String>,
    /// The secret that holds an access token, or the key that signs a webhook
    #[arg(long, value_name = "SECRET")]
    token_secret: Option<String>,
    /// On Jira, the address of the account whose token it is
    #[arg(long, value_name = "ADDRESS")]
    email: Option<String>,
    /// In place of a token, a GitHub App's id
    #[arg(long, value_name = "N")]
    app_id: Option<u64>,
    /// The secret that holds that App's private key
    #[arg(long, value_name = "SECRET")]
    app_key_secret: Option<String>,
    /// The secret with which the forge signs its webhooks [default: none is accepted]
    #[arg(long, value_name = "SECRET")]
    webhook_secret: Option<String>,
    /// How many requests all replicas together may send it [default: 4000 on GitHub, 2000 on Linear, 2880 on Plane, 3600 a channel on Slack, and 60000 elsewhere]
    #[arg(long, value_name = "N")]
    requests_per_hour: Option<u32>,
}

impl Kind for Connection {
    const NAME: &str = "connection";
    const GIST: &str = "SERVICE";
    const REQUIRED: Option<(&str, &str)> = Some(("type", "--kind"));

    fn document(self) -> Result<Document> {
        let mut document = Document::default();
        document.put(&["type"], self.kind.map(|kind| kind.to_lowercase()));
        document.put(&["url"], self.url);
        document.put(&["token_secret"], self.token_secret);
        document.put(&["email"], self.email);
        document.put(&["app_id"], self.app_id);
        document.put(&["app_key_secret"], self.app_key_secret);
        document.put(&["webhook_secret"], self.webhook_secret);
        document.put(&["requests_per_hour"], self.requests_per_hour);
        Ok(document)
    }

    fn gist(document: &Document) -> String {
        let kind = document.text("type").unwrap_or_default();
        document.text("url").map_or_else(|| kind.to_owned(), |url| format!("{kind}: {url}"))
    }
}
