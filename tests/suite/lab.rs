//! A fleet whose workers have the real Claude Code and Codex, and a scripted model for them.

use std::{env, fs, os::unix::fs::symlink, path::PathBuf};

use longshore_harness::{
    Fleet,
    model::{self, Model, Reply, Request},
};
use serde_json::Value;

pub const AGENTS: [&str; 2] = ["claude", "codex"];
pub const KEYS: [(&str, &str); 2] =
    [("ANTHROPIC_API_KEY", "dummy-key-for-claude"), ("OPENAI_API_KEY", "dummy-key-for-codex")];
pub const PRESETS: [&str; 2] = ["gemini", "opencode"];
pub const GEMINI_KEY: (&str, &str) = ("GEMINI_API_KEY", "dummy-key-for-gemini");

pub struct Lab {
    pub fleet: Fleet,
    pub model: Model,
}

impl Lab {
    /// With the worker `w1`, which has `variables`.
    pub async fn start(variables: &[(&str, &str)]) -> Self {
        let mut lab = Self::without_workers(Fleet::start().workers(0).await).await;
        lab.join("w1", variables, &[]).await;
        lab
    }

    pub async fn without_workers(fleet: Fleet) -> Self {
        // Most tests are about one agent's conversation, so they do without a review.
        fleet.set_repo(&["--workflow", "quick"]).await;
        let model = Model::start().await;
        let links = fleet.dir().join("bin");
        fs::create_dir(&links).unwrap();
        symlink(which::which("node").unwrap(), links.join("node")).unwrap();
        for agent in AGENTS {
            symlink(model::agent_programs().join(agent), links.join(agent)).unwrap();
        }
        Self { fleet, model }
    }

    /// With the worker `w1`, which also has Gemini CLI and OpenCode, and a key for every vendor.
    pub async fn with_all_programs(args: &[&str]) -> Self {
        let mut lab = Self::without_workers(Fleet::start().workers(0).await).await;
        for agent in PRESETS {
            symlink(model::acp_programs().join(agent), lab.fleet.dir().join("bin").join(agent)).unwrap();
        }
        lab.join("w1", &[KEYS[0], KEYS[1], GEMINI_KEY], args).await;
        lab
    }

    /// Adds a worker that finds the programs through links, and whose keys are for the scripted model.
    pub async fn join(&mut self, name: &str, variables: &[(&str, &str)], args: &[&str]) {
        let path = env::join_paths([self.fleet.dir().join("bin"), "/usr/bin".into(), "/bin".into()]).unwrap();
        let slots: &[_] = if args.contains(&"--slots") { &[] } else { &["--slots", "8"] };
        let worker = self.fleet.worker(name).env("PATH", path).args(slots).args(args);
        let worker = worker.env("ANTHROPIC_BASE_URL", self.model.url()).env("OPENAI_BASE_URL", self.model.url());
        let worker = worker.env("GOOGLE_GEMINI_BASE_URL", self.model.url());
        variables.iter().fold(worker, |worker, (name, value)| worker.env(name, value)).join().await;
    }

    /// A task whose model gives these replies. Returns its number and its brief, which is no other task's.
    pub async fn enqueue(&self, agent: &str, replies: impl IntoIterator<Item = Reply>) -> (String, String) {
        self.enqueue_with(agent, replies, &[]).await
    }

    pub async fn enqueue_with(
        &self,
        agent: &str,
        replies: impl IntoIterator<Item = Reply>,
        flags: &[&str],
    ) -> (String, String) {
        let brief = format!("Do job {}", uuid::Uuid::new_v4());
        self.model.script(&brief, replies);
        let task = self
            .fleet
            .cli
            .json(&[&["enqueue", "--agent", agent, "--max-repairs", "1", "--brief", &brief], flags].concat())
            .await;
        (task["number"].to_string(), brief)
    }

    pub fn requests(&self, brief: &str) -> Vec<Request> {
        self.model.requests().into_iter().filter(|request| request.text.contains(brief)).collect()
    }

    /// The first request of each of a task's conversations.
    pub fn openings(&self, brief: &str) -> Vec<Request> {
        self.model.openings().into_iter().filter(|request| request.text.contains(brief)).collect()
    }

    pub async fn first_attempt(&self, number: &str) -> Value {
        self.fleet.task_when(number, |task| task["attempts"][0]["result"].is_string()).await["attempts"][0].take()
    }

    pub fn worker_home(&self) -> PathBuf {
        self.fleet.dir().join("w1-home")
    }
}

pub fn does(command: &str) -> [Reply; 2] {
    [Reply::shell(command), Reply::say("That is done.")]
}

pub fn assert_billed(usage: &Value, replies: u64) {
    let billed = model::usage_of(replies);
    assert_eq!(
        ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"].map(|name| usage[name].as_u64()),
        [billed.input_tokens, billed.output_tokens, billed.cache_read_tokens, billed.cache_write_tokens].map(Some),
    );
}
