//! Accounts at their limits or refused, and the agents that take their tasks over.

mod limits;
mod programs;
mod refusals;
mod switching;

use longshore_harness::{
    Fleet, eventually,
    model::{Model, Refusal, Reply},
};
use serde_json::Value;

use crate::secrets;

/// Does half of its work and calls its model, unless `half.txt` is there. The last line says who finished, and what
/// they were told.
const WORK: &str = r#"cat > "$HOME/prompt"; [ -e half.txt ] || echo "$NAME" > half.txt
echo "Half is done"
curl -fsS -o /dev/null -H "x-api-key: $LONGSHORE_MODEL_TOKEN" -H session-id:one -H content-type:application/json \
    -d '{"model": "any"}' "$LONGSHORE_MODEL_URL/v1/messages" || $ON_REFUSAL
echo "$NAME" > rest.txt; cp "$HOME/prompt" prompt.txt"#;

struct Accounts {
    fleet: Fleet,
    model: Model,
}

impl Accounts {
    /// With the secrets `first` and `second`, which hold `first-key` and `second-key`.
    async fn start(fleet: Fleet) -> Self {
        let model = Model::start().await;
        model.script("", [Reply::say("Go on")]);
        for name in ["first", "second"] {
            secrets::set(&fleet, &[name], &format!("{name}-key")).await;
        }
        Self { fleet, model }
    }

    /// A command that runs `on_refusal` if its model call fails.
    async fn add_agent(&self, name: &str, secret: &str, on_refusal: &str, flags: &[&str]) {
        let command = format!("NAME={name} ON_REFUSAL='{on_refusal}'\n{WORK}");
        let add = ["agent", "add", name, "--kind", "command", "--command", &command, "--key-secret", secret];
        self.fleet.cli.ok(&[&add[..], &["--base-url", self.model.url()], flags].concat()).await;
    }

    async fn enqueue(&self, agent: &str) -> String {
        self.fleet.enqueue_with("", &["--repo", "app", "--agent", agent]).await
    }

    /// A task of `agent` that has met this refusal of `first-key`, once its attempt is over.
    async fn refused(&self, agent: &str, refusal: Refusal) -> String {
        self.model.refuse("first-key", Some(refusal));
        let number = self.enqueue(agent).await;
        self.fleet.task_when(&number, |task| task["attempts"][0]["result"].is_string()).await;
        number
    }

    /// Once a later task is through, dispatch has passed over all that it holds back.
    async fn let_dispatch_pass(&self) {
        self.fleet.delivered(&self.fleet.enqueue("touch passed").await).await;
    }
}

fn requests_with(model: &Model, key: &str) -> usize {
    model.requests().iter().filter(|request| request.credential == key).count()
}

/// Each as `AGENT: RESULT`.
fn agents(task: &Value) -> Vec<String> {
    let line = |it: &Value| Some(format!("{}: {}", it["agent"].as_str()?, it["result"].as_str().unwrap_or("running")));
    task["attempts"].as_array().unwrap().iter().filter_map(line).collect()
}

async fn listed(fleet: &Fleet, agent: &str) -> Value {
    let all = fleet.cli.json(&["agent", "list"]).await;
    all.as_array().unwrap().iter().find(|it| it["name"] == agent).unwrap().clone()
}

async fn spent(fleet: &Fleet, task: &str, budget: &str) -> u64 {
    let explanation = fleet.cli.json(&["task", "explain", task]).await;
    let found = explanation["budgets"].as_array().unwrap().iter().find(|it| it["name"] == budget);
    found.map_or(0, |it| it["spent"].as_u64().unwrap())
}

/// The kinds of the inbox's items, once they are these.
async fn inbox_is(fleet: &Fleet, kinds: &[&str]) -> Value {
    eventually(&format!("an inbox of {kinds:?}"), async || {
        let items = fleet.cli.json(&["inbox", "--all"]).await;
        let found: Vec<_> = items.as_array().unwrap().iter().map(|item| item["kind"].as_str().unwrap()).collect();
        (found == kinds).then(|| items.clone())
    })
    .await
}
