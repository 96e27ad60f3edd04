//! The makers of models whose plain API keys the presets use.

use longshore_proto::v1::{AgentStep, Failure};

use crate::{
    adapter::{
        Doorway,
        access::{Choice, Payer, bearer, unusable},
        host::Host,
    },
    gateway::{Api, Route},
};

pub struct Vendor {
    /// As OpenCode has it before a model's name.
    pub name: &'static str,
    pub api: Api,
    root: &'static str,
    /// The worker's variables for its key, the first of which counts.
    pub keys: &'static [&'static str],
    /// The worker's variable for the server that its key is for.
    pub server: &'static str,
}

pub const ANTHROPIC: Vendor = Vendor {
    name: "anthropic",
    api: Api::Anthropic,
    root: "https://api.anthropic.com",
    keys: &["ANTHROPIC_API_KEY"],
    server: "ANTHROPIC_BASE_URL",
};

pub const OPENAI: Vendor = Vendor {
    name: "openai",
    api: Api::OpenAi,
    root: "https://api.openai.com",
    keys: &["OPENAI_API_KEY"],
    server: "OPENAI_BASE_URL",
};

pub const GOOGLE: Vendor = Vendor {
    name: "google",
    api: Api::Gemini,
    root: "https://generativelanguage.googleapis.com",
    keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    server: "GOOGLE_GEMINI_BASE_URL",
};

/// Any server with OpenAI's chat completions. Only an agent can name it, and the worker has no key for it.
pub const COMPATIBLE: Vendor = Vendor { name: "", api: Api::OpenAi, root: "", keys: &[], server: "" };

impl Vendor {
    pub fn key<'a>(&self, host: &'a Host) -> Option<&'a str> {
        self.keys.iter().find_map(|name| host.variable(name))
    }

    /// With a notice for the log, where no key is sent.
    pub fn route(&self, step: &AgentStep, doorway: &Doorway, host: &Host) -> Result<(Route, Option<String>), Failure> {
        let choice = Choice::new(step, doorway, host.variable(self.server), self.root)?;
        let key = match choice.payer {
            Payer::Nobody => None,
            Payer::Secret(key) => Some(key),
            Payer::Worker => Some(self.key(host).ok_or_else(|| self.no_key(step))?),
        };
        let credentials = key.map(|key| match self.api {
            Api::Anthropic => choice.anthropic_key(key),
            Api::Gemini => choice.key_in("x-goog-api-key", key),
            Api::OpenAi | Api::Any => vec![bearer(key)],
        });
        let route = choice.route(self.api, &format!("{}/v1", self.root), &credentials.unwrap_or_default())?;
        Ok((route, choice.notice()))
    }

    fn no_key(&self, step: &AgentStep) -> Failure {
        let workers = self.keys.first().map(|name| format!(", or the worker {name}")).unwrap_or_default();
        let hint = format!("give the agent a `--key-secret`{workers}");
        unusable(format!("the worker has no API key for {}", step.kind), &hint)
    }
}
