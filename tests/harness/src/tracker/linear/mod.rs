//! Linear, as Vercel's emulate plays it, and what people do on it.

mod complexity;
mod front;

use async_trait::async_trait;
pub use front::Front;
use reqwest::Client;
use serde_json::{Value, json};

use super::{Card, TestTracker, text};
use crate::{Emulate, forge::User, hosting::Hosting};

/// It makes no team once it runs, so these are the names that a board can have.
const TEAMS: [&str; 3] = ["APP", "WEB", "OPS"];
const STATES: [(&str, &str); 8] = [
    ("Triage", "triage"),
    ("Backlog", "backlog"),
    ("Todo", "unstarted"),
    ("In Progress", "started"),
    ("Needs Input", "started"),
    ("In Review", "started"),
    ("Done", "completed"),
    ("Cancelled", "canceled"),
];
const UPDATE: &str =
    "mutation($id: String, $input: IssueUpdateInput!) { issueUpdate(id: $id, input: $input) { success } }";

pub struct Linear {
    /// Where Longshore connects.
    pub front: Hosting<Front>,
    emulate: Emulate,
}

impl Linear {
    pub async fn start() -> Self {
        let users = User::ALL.map(|it| json!({"id": it.login(), "email": format!("{}@example.test", it.login())}));
        let tokens = User::ALL.map(|it| json!({"token": key_of(it), "user": it.login()}));
        let states = STATES.map(|(name, kind)| json!({"name": name, "type": kind}));
        let teams = TEAMS.map(|key| json!({"key": key, "name": key, "states": states}));
        let emulate =
            Emulate::start("linear", json!({"linear": {"users": users, "tokens": tokens, "teams": teams}})).await;
        let front = Hosting::<Front>::start().await;
        front.with(|_, front| front.emulate = emulate.url());
        Self { front, emulate }
    }

    async fn act(&self, by: User, query: &str, variables: Value) -> Value {
        send(&self.emulate.url(), by, query, &variables).await.unwrap()
    }

    async fn update(&self, key: &str, input: Value) {
        self.act(User::Owner, UPDATE, json!({"id": key, "input": input})).await;
    }
}

fn key_of(user: User) -> String {
    format!("lin_api_dummy_{}", user.login())
}

/// The answer's data, or its errors.
async fn send(emulate: &str, by: User, query: &str, variables: &Value) -> Result<Value, Value> {
    let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = client.post(format!("{emulate}/graphql")).header("authorization", key_of(by));
    let response = request.json(&json!({"query": query, "variables": variables})).send().await.unwrap();
    let mut answer: Value = response.json().await.unwrap();
    if answer["errors"].is_null() { Ok(answer["data"].take()) } else { Err(answer["errors"].take()) }
}

#[async_trait]
impl TestTracker for Linear {
    fn connection(&self) -> (&'static str, String, String) {
        ("linear", self.front.origin.clone(), key_of(User::Longshore))
    }

    async fn create_board(&self, name: &str) -> String {
        assert!(TEAMS.contains(&name.to_uppercase().as_str()), "a board on Linear is one of {TEAMS:?}");
        name.to_uppercase()
    }

    async fn file(&self, board: &str, by: User, title: &str, body: &str) -> String {
        let query = "mutation($input: IssueCreateInput!) { issueCreate(input: $input) { issue { identifier } } }";
        let input = json!({"teamId": board, "title": title, "description": body, "stateId": "Backlog"});
        text(&self.act(by, query, json!({"input": input})).await["issueCreate"]["issue"]["identifier"])
    }

    async fn rewrite(&self, key: &str, body: &str) {
        self.update(key, json!({"description": body})).await;
    }

    async fn drag(&self, key: &str, state: &str) {
        self.update(key, json!({"stateId": state})).await;
    }

    async fn add_label(&self, key: &str, label: &str) {
        let add = "mutation($id: String!, $label: String!) { issueAddLabel(id: $id, labelId: $label) { success } }";
        let which = json!({"id": key, "label": label});
        if send(&self.emulate.url(), User::Owner, add, &which).await.is_err() {
            let make = "mutation($input: IssueLabelCreateInput!) { issueLabelCreate(input: $input) { success } }";
            self.act(User::Owner, make, json!({"input": {"name": label}})).await;
            self.act(User::Owner, add, which).await;
        }
    }

    async fn prioritise(&self, key: &str, priority: &str) {
        let number = ["none", "urgent", "high", "medium", "low"].iter().position(|it| *it == priority).unwrap();
        self.update(key, json!({"priority": number})).await;
    }

    async fn block(&self, key: &str, blocker: &str) {
        self.front.with(|_, front| front.blocks.push((key.into(), blocker.into())));
    }

    async fn adopt(&self, parent: &str, child: &str) {
        self.front.with(|_, front| front.adoptions.push((parent.into(), child.into())));
    }

    async fn reply(&self, key: &str, by: User, body: &str) {
        let query = "mutation($input: CommentCreateInput!) { commentCreate(input: $input) { success } }";
        self.act(by, query, json!({"input": {"issueId": key, "body": body}})).await;
        self.update(key, json!({})).await;
    }

    async fn card(&self, key: &str) -> Card {
        let query = "query($id: String!) { issue(id: $id) {
            title state { name type } labels { nodes { name } } comments(first: 250) { nodes { body user { id } } } } }";
        let issue = self.act(User::Owner, query, json!({"id": key})).await["issue"].take();
        let nodes = |name: &str| issue[name]["nodes"].as_array().unwrap().iter();
        let said =
            |it: &Value| Some((User::ALL.into_iter().find(|by| it["user"]["id"] == by.login())?, text(&it["body"])));
        Card {
            url: format!("{}/issue/{key}", self.front.origin),
            title: text(&issue["title"]),
            state: text(&issue["state"]["name"]),
            open: issue["state"]["type"] != "completed" && issue["state"]["type"] != "canceled",
            labels: nodes("labels").map(|label| text(&label["name"])).collect(),
            comments: nodes("comments").filter_map(said).collect(),
        }
    }
}
