//! What people and CI do on a real Gitea, through its API.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use super::{Change, Ci, Gitea, Protection, Said, Seen, TestForge, User, Verdict, gitea_server::until};
use crate::tracker::text;

const VERDICTS: [(Verdict, &str); 3] =
    [(Verdict::Approve, "APPROVED"), (Verdict::RequestChanges, "REQUEST_CHANGES"), (Verdict::Comment, "COMMENT")];

impl Gitea {
    async fn post(&self, by: User, path: &str, body: Value) -> Value {
        self.api(by, Method::POST, path, body).await
    }

    async fn patch(&self, path: &str, body: Value) {
        self.api(User::Owner, Method::PATCH, path, body).await;
    }

    pub(crate) async fn list(&self, path: &str) -> Vec<Value> {
        let (mut all, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1.. {
            let listed = self.api(User::Owner, Method::GET, &format!("{path}{joint}page={page}"), Value::Null).await;
            let listed = listed.as_array().cloned().unwrap_or_default();
            // Some lists ignore paging.
            if listed.is_empty() || all.first().is_some_and(|first: &Value| first["id"] == listed[0]["id"]) {
                break;
            }
            all.extend(listed);
        }
        all
    }
}

#[async_trait]
impl TestForge for Gitea {
    fn kind(&self) -> &'static str {
        "gitea"
    }

    fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    fn token(&self, user: User) -> String {
        self.tokens[&user].clone()
    }

    fn keeps_logs(&self) -> bool {
        false
    }

    async fn create_repo(&self, name: &str) -> String {
        let new = json!({"name": name, "auto_init": true, "default_branch": "main", "private": true});
        let repo = text(&self.post(User::Owner, "user/repos", new).await["full_name"]);
        for (user, permission) in [(User::Longshore, "write"), (User::Writer, "write"), (User::Outsider, "read")] {
            let path = format!("repos/{repo}/collaborators/{}", user.login());
            self.api(User::Owner, Method::PUT, &path, json!({"permission": permission})).await;
        }
        repo
    }

    async fn fork(&self, repo: &str, by: User) -> String {
        text(&self.post(by, &format!("repos/{repo}/forks"), json!({})).await["full_name"])
    }

    async fn protect(&self, repo: &str, branch: &str, Protection { checks, approvals, up_to_date }: Protection) {
        let rule = json!({
            "rule_name": branch, "enable_push": true, "required_approvals": approvals,
            "enable_status_check": !checks.is_empty(), "status_check_contexts": checks,
            "block_on_outdated_branch": up_to_date,
        });
        self.post(User::Owner, &format!("repos/{repo}/branch_protections"), rule).await;
    }

    async fn allow_only_squash(&self, repo: &str) {
        let settings = json!({
            "has_pull_requests": true, "allow_merge_commits": false, "allow_rebase": false,
            "allow_rebase_explicit": false, "allow_squash_merge": true, "default_merge_style": "squash",
        });
        self.patch(&format!("repos/{repo}"), settings).await;
    }

    async fn add_webhook(&self, repo: &str, url: &str, secret: &str) {
        // Gitea signs the two differently.
        for content_type in ["json", "form"] {
            let hook = json!({
                "type": "gitea", "active": true, "config": {"url": url, "content_type": content_type, "secret": secret},
                "events": ["push", "delete", "pull_request", "pull_request_review", "issue_comment", "status"],
            });
            self.post(User::Owner, &format!("repos/{repo}/hooks"), hook).await;
        }
    }

    async fn open_pull(&self, repo: &str, by: User, from: &str, branch: &str) -> u64 {
        let owner = from.split('/').next().unwrap();
        let head = if from == repo { branch.to_owned() } else { format!("{owner}:{branch}") };
        let new = json!({"head": head, "base": "main", "title": format!("Merge {branch}")});
        self.post(by, &format!("repos/{repo}/pulls"), new).await["number"].as_u64().unwrap()
    }

    async fn change(&self, repo: &str, number: u64, change: Change<'_>) {
        let (pull, by) = (format!("repos/{repo}/pulls/{number}"), User::Owner);
        match change {
            Change::Close => self.patch(&pull, json!({"state": "closed"})).await,
            Change::Reopen => self.patch(&pull, json!({"state": "open"})).await,
            Change::Base(branch) => self.patch(&pull, json!({"base": branch})).await,
            Change::Merge => {
                let (path, order) = (format!("{pull}/merge"), json!({"Do": "merge", "force_merge": true}));
                until("Gitea to merge", || self.try_api(by, Method::POST, &path, order.clone())).await;
            }
            Change::Label(name) => {
                let label =
                    self.post(by, &format!("repos/{repo}/labels"), json!({"name": name, "color": "#00aabb"})).await;
                self.post(by, &format!("repos/{repo}/issues/{number}/labels"), json!({"labels": [label["id"]]})).await;
            }
            Change::RequestReview(of) => {
                self.post(by, &format!("{pull}/requested_reviewers"), json!({"reviewers": [of.login()]})).await;
            }
        }
    }

    async fn review(&self, repo: &str, number: u64, by: User, verdict: Verdict, body: &str, on: &[(&str, u32, &str)]) {
        let path = format!("repos/{repo}/pulls/{number}");
        let head = self.api(by, Method::GET, &path, Value::Null).await["head"]["sha"].take();
        let event = VERDICTS.iter().find(|(known, _)| *known == verdict).unwrap().1;
        let on: Vec<_> =
            on.iter().map(|(path, line, body)| json!({"path": path, "new_position": line, "body": body})).collect();
        self.post(
            by,
            &format!("{path}/reviews"),
            json!({"event": event, "body": body, "commit_id": head, "comments": on}),
        )
        .await;
    }

    async fn comment(&self, repo: &str, number: u64, by: User, body: &str) {
        self.post(by, &format!("repos/{repo}/issues/{number}/comments"), json!({"body": body})).await;
    }

    async fn report(&self, repo: &str, commit: &str, name: &str, state: Ci, _log: &str) {
        let state = match state {
            Ci::Pending => "pending",
            Ci::Passed => "success",
            Ci::Failed => "failure",
        };
        self.post(User::Owner, &format!("repos/{repo}/statuses/{commit}"), json!({"context": name, "state": state}))
            .await;
    }

    async fn pulls(&self, repo: &str) -> Vec<Seen> {
        let mut seen = Vec::new();
        for pull in self.list(&format!("repos/{repo}/pulls?state=all&sort=oldest")).await {
            let reviews = self.list(&format!("repos/{repo}/pulls/{}/reviews", pull["number"])).await;
            seen.push(Seen {
                number: pull["number"].as_u64().unwrap(),
                url: text(&pull["html_url"]),
                title: text(&pull["title"]).trim_start_matches("WIP: ").to_owned(),
                body: text(&pull["body"]),
                open: pull["state"] == "open",
                merged: pull["merged"] == true,
                draft: pull["draft"] == true,
                head: text(&pull["head"]["sha"]),
                head_branch: text(&pull["head"]["label"]),
                base_branch: text(&pull["base"]["label"]),
                requested_reviewers: reviews.iter().filter(|it| it["state"] == "REQUEST_REVIEW").map(author).collect(),
            });
        }
        seen.sort_by_key(|pull| pull.number);
        seen
    }

    async fn said(&self, repo: &str, number: u64) -> Vec<Said> {
        let said = |it: &Value| Said { by: author(it), body: text(&it["body"]), verdict: None, place: None };
        let mut all = Vec::new();
        for review in self.list(&format!("repos/{repo}/pulls/{number}/reviews")).await {
            let Some((verdict, _)) = VERDICTS.iter().find(|(_, state)| review["state"] == *state) else { continue };
            all.push(Said { verdict: Some(*verdict), ..said(&review) });
            for comment in self.list(&format!("repos/{repo}/pulls/{number}/reviews/{}/comments", review["id"])).await {
                let line = comment["position"].as_u64().unwrap().try_into().unwrap();
                all.push(Said { place: Some((text(&comment["path"]), line)), ..said(&comment) });
            }
        }
        all.extend(self.list(&format!("repos/{repo}/issues/{number}/comments")).await.iter().map(said));
        all
    }

    async fn set_down(&self, down: bool) {
        if down { self.stop().await } else { self.serve().await }
    }
}

fn author(written: &Value) -> User {
    User::ALL.into_iter().find(|user| written["user"]["login"] == user.login()).unwrap()
}
