//! Who pays for an agent's model calls. A provider's limits are an account's, so agents that share one share them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    resource::{Agent, AgentKind, Auth, Header},
    settings::Settings,
    text,
};

/// Short enough for a lane's key. The same id is another account on another worker, if it is a worker's own, and
/// in a project that has its own secret of the same name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AccountId(pub String);

#[derive(Clone, Debug, Serialize)]
pub struct Account<'a> {
    /// The key's and the headers'.
    pub secrets: BTreeSet<&'a str>,
    /// A base URL or a vendor. A key that one server refuses may be good at another.
    server: Option<&'a str>,
    own: Option<Own<'a>>,
}

/// A key or a login that a worker has for a program.
#[derive(Clone, Copy, Debug, Serialize)]
struct Own<'a> {
    kind: AgentKind,
    /// OpenCode uses another of the worker's keys for each.
    vendor: Option<&'a str>,
    auth: Option<&'a str>,
}

impl<'a> Account<'a> {
    /// With the `model` of its stage, which may not be its own. `None` for a command that calls no model.
    pub fn of(agent: &'a Agent, model: Option<&'a str>) -> Option<Self> {
        let in_headers = agent.headers.values().filter_map(|header| match header {
            Header::Secret { secret } => Some(secret),
            Header::Literal(_) => None,
        });
        let secrets: BTreeSet<_> = agent.key_secret.iter().chain(in_headers).map(String::as_str).collect();
        let server = agent.base_url.as_deref().map(|url| url.trim_end_matches('/').trim_end_matches("/v1"));
        let headers_pay = server.is_some() && agent.auth.is_none() && !secrets.is_empty();
        let workers = agent.key_secret.is_none() && !agent.kind.runs_a_command() && !headers_pay;
        let vendor = agent.vendor(model);
        let own = Own { kind: agent.kind, vendor, auth: agent.auth.map(Auth::as_str) };
        (workers || agent.key_secret.is_some() || server.is_some()).then_some(Self {
            secrets,
            server: server.or(vendor),
            own: workers.then_some(own),
        })
    }

    pub fn id(&self) -> AccountId {
        AccountId(text::digest(&serde_json::json!(self).to_string()).chars().take(16).collect())
    }

    pub fn is_workers(&self) -> bool {
        self.own.is_some()
    }

    /// All its ids on a worker where an agent that names no `auth` gets `usual`. The first is the same for all.
    pub fn ids(&self, usual: Option<&str>) -> Vec<AccountId> {
        let id_with = |own, auth| Account { own: Some(Own { auth, ..own }), ..self.clone() }.id();
        match self.own {
            Some(own) if usual.is_some() && own.auth.or(usual) == usual => {
                vec![id_with(own, usual), id_with(own, None)]
            }
            _ => vec![self.id()],
        }
    }
}

impl Settings {
    /// With the servers, credentials and fallbacks that its agents have `today`, if any of those has changed.
    pub fn with_access_of(&self, today: &BTreeMap<String, Agent>) -> Option<Self> {
        let mut renewed = self.clone();
        let Self { agent_name, agent, others, .. } = &mut renewed;
        let mut missing = BTreeMap::new();
        for (name, own) in others.iter_mut().chain([(&*agent_name, agent)]) {
            // The task keeps its model, which must not take a new key to the old vendor.
            let fits = |new: &&Agent| new.kind == own.kind && new.check_model(own.model.as_deref()).is_ok();
            let Some(new) = today.get(name).filter(fits) else { continue };
            if own.fallback != new.fallback {
                missing.extend(new.fallback.iter().filter_map(|name| today.get_key_value(name)));
            }
            let Agent { base_url, key_secret, auth, headers, fallback, .. } = new.clone();
            *own = Agent { base_url, key_secret, auth, headers, fallback, ..own.clone() };
        }
        for (name, agent) in missing {
            others.entry(name.clone()).or_insert_with(|| agent.clone());
        }
        Some(renewed).filter(|renewed| renewed != self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        enqueue::{Request, admit},
        resource::Kind,
    };

    fn ids(document: Value, usual: Option<&str>) -> Vec<AccountId> {
        let agent: Agent = serde_json::from_value(document).unwrap();
        Account::of(&agent, agent.model.as_deref()).map(|account| account.ids(usual)).unwrap_or_default()
    }

    #[test]
    fn a_secret_at_a_server_is_one_account_whatever_the_program_or_model() {
        let at = |kind, url| ids(json!({"type": kind, "model": kind, "key_secret": "key", "base_url": url}), None);
        assert_eq!(at("claude", "https://llm.example"), at("codex", "https://llm.example/v1/"));
        assert_ne!(at("claude", "https://llm.example"), at("claude", "https://other.example"));
        assert_eq!(ids(json!({"type": "command", "command": "make"}), None), []);
    }

    #[test]
    fn a_held_task_takes_no_key_of_another_vendor_than_its_models() {
        let keyed = |model: &str, key: &str| json!({"type": "opencode", "model": model, "key_secret": key});
        let catalogue = [
            (Kind::Repo, "api".to_owned(), json!({"url": "https://git.example/api"})),
            (Kind::Agent, "claude".to_owned(), keyed("anthropic/large", "old")),
        ];
        let settings = admit(Request { brief: "Work".into(), ..Request::default() }, &catalogue).unwrap().settings;
        let key_after = |model: &str| {
            let today: Agent = serde_json::from_value(keyed(model, "new")).unwrap();
            settings.with_access_of(&BTreeMap::from([("claude".to_owned(), today)])).and_then(|it| it.agent.key_secret)
        };
        assert_eq!(key_after("anthropic/small").as_deref(), Some("new"));
        assert_eq!(key_after("openai/small"), None);
    }

    #[test]
    fn a_secret_is_another_account_at_each_vendor() {
        let of = |kind: &str, model: &str| ids(json!({"type": kind, "model": model, "key_secret": "key"}), None);
        assert_eq!(of("claude", "large"), of("opencode", "anthropic/small"));
        assert_ne!(of("claude", "large"), of("codex", "large"));
        assert_ne!(of("claude", "large"), of("command", "large"));
    }

    #[test]
    fn a_stages_own_model_chooses_among_the_workers_keys_for_opencode() {
        let agent: Agent = serde_json::from_value(json!({"type": "opencode", "model": "anthropic/large"})).unwrap();
        let id = |model: &str| Account::of(&agent, Some(model)).unwrap().id();
        assert_eq!(id("anthropic/large"), id("anthropic/small"));
        assert_ne!(id("anthropic/large"), id("openai/small"));
    }

    #[test]
    fn a_workers_key_and_its_login_are_two_accounts_and_one_is_the_usual() {
        let with = |auth: Option<&str>| ids(json!({"type": "claude", "auth": auth}), Some("login"));
        assert_eq!(with(None), with(Some("login")));
        assert!(with(Some("api-key")).iter().all(|id| !with(None).contains(id)));
    }
}
