//! Codex, driven through `codex app-server`.

mod interface;
mod item;
mod login;
mod meter;
mod protocol;
mod reset;

use std::{fs, io, path::Path};

use longshore_proto::v1::{AgentStep, Failure};
use longshore_runtime::files::create_private_dir;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use self::login::Access;
use super::{
    Adapter, Doorway, Handle, Invocation, Listening, Places,
    access::{Auth, Choice, Payer, bearer, unusable},
    failure,
    host::Host,
    mcp::{self, Server},
    program::Program,
    stream, terminal,
};
use crate::{
    disk,
    gateway::{Api, Route},
};

pub const ADAPTER: Adapter = Adapter {
    kind: "codex",
    program: Some("codex"),
    listening: Listening::WithinItsTurn,
    variables: &[&login::KEYS, &["CODEX_HOME", "OPENAI_BASE_URL"]],
    logged_in: |host| Access::stored(host, Auth::Any).is_some(),
    own_keys: login::own_keys,
    usual_auth,
    prepare,
};

const NAME: &str = "Codex";
const CREDENTIALS_HINT: &str =
    "give the agent a valid `--key-secret`, or the worker OPENAI_API_KEY, or run `codex login` as the worker's user";
const VENDOR: &str = "https://api.openai.com";
pub const VENDOR_API: &str = "https://api.openai.com/v1";
/// Where a ChatGPT plan's tokens are good.
const PLAN_API: &str = "https://chatgpt.com/backend-api/codex";

const SETTINGS: &str = r#"
model_provider = "longshore"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
# The instructions come with the thread.
project_doc_max_bytes = 0
# A login shell resets PATH, and so loses the worker's toolchains.
allow_login_shell = false
# A repo's variables reach commands, also those with KEY or TOKEN in their names.
shell_environment_policy = { inherit = "all", ignore_default_excludes = true }
features = { apps = false, hooks = false, plugins = false, unbounded_connection_retries = false }

[model_providers.longshore]
name = "Longshore"
wire_api = "responses"
requires_openai_auth = true
# About 13 s of backoff for each of four tries. Longer outages are the queue's to wait out.
request_max_retries = 6
stream_max_retries = 3
"#;

const WITHHELD: &str = "The folders .agents and .codex are taken out of your worktree, which is no part of the change \
                        under review. Read their files with `git show HEAD:PATH`.";

fn prepare(step: &AgentStep, places: &Places, doorway: &Doorway, host: &Host) -> Result<Invocation, Failure> {
    let mut program = Program::find(step, "@openai/codex", host)?;
    program.args.push("app-server".into());
    let choice = Choice::new(step, doorway, host.variable("OPENAI_BASE_URL"), VENDOR)?;
    let route = route(&choice, host, &program)?;

    let home = places.scratch.join(ADAPTER.kind);
    write_config(&home.host, &places.tree.inside, Some(&doorway.url), "ephemeral")
        .map_err(failure::settings_not_written)?;

    let mut instructions = places.instructions(step);
    if step.reviews && !step.writes && withhold_skills(&places.tree.host).map_err(failure::settings_not_written)? {
        instructions.add(WITHHELD);
    }
    let mut thread = json!({
        "model": Some(&step.model).filter(|model| !model.is_empty()),
        // Codex falls back to its defaults when it can't load its settings. Naming the provider makes that an error.
        "modelProvider": "longshore",
        "developerInstructions": instructions.text,
        "approvalPolicy": "never",
        // The worker's sandbox confines it. Codex's own would keep it from committing.
        "sandbox": "danger-full-access",
        "config": {"mcp_servers": mcp_servers(step)},
    });
    let thread = match Handle::of(step) {
        Some(handle) => {
            thread["threadId"] = handle.id.to_string().into();
            // Commands would run where the thread began. The settings keep Codex from trusting a folder that is named.
            thread["cwd"] = places.tree.inside.to_string_lossy().into();
            thread["excludeTurns"] = true.into();
            protocol::request("thread/resume", thread)
        }
        None => {
            // These tell a response's tokens without waiting for its tools.
            thread["experimentalRawEvents"] = true.into();
            protocol::request("thread/start", thread)
        }
    };
    let protocol = protocol::Codex::new(doorway.token.clone(), thread, step.prompt.clone());
    let notices = instructions.notices.into_iter().chain(choice.notice()).collect();
    let dialogue = match step.terminal {
        Some(_) => {
            interface::configure(&home.host, step, places, doorway, &instructions.text)
                .map_err(failure::settings_not_written)?;
            // Only the renewal of a login needed `app-server`.
            program.args.pop();
            program.args.extend(interface::args(step, places));
            terminal::dialogue(NAME, notices, Some(Uuid::nil()))
        }
        None => stream::dialogue(NAME, protocol, notices),
    };
    Ok(Invocation {
        program: program.path,
        args: program.args,
        directory: None,
        env: vec![("CODEX_HOME".to_owned(), home.inside.into())],
        read_only: program.read_only,
        writable: Vec::new(),
        grace: None,
        route: Some(route),
        dialogue,
    })
}

fn usual_auth(host: &Host) -> Option<&'static str> {
    Access::stored(host, Auth::Any).map(|access| if let Access::Key(_) = access { "api_key" } else { "login" })
}

/// Codex waits only for a server that is required.
fn mcp_servers(step: &AgentStep) -> Map<String, Value> {
    // It hands a server few of its variables, and without these the server would reach no host.
    const PROXIES: [&str; 6] = ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];
    let settings = |server| match server {
        Server::Program { program, args } => {
            json!({"command": program, "args": args, "env_vars": PROXIES, "required": true})
        }
        Server::Http { url } => json!({"url": url, "required": true}),
    };
    mcp::servers(step).map(|(name, server)| (name.to_owned(), settings(server))).collect()
}

/// Codex loads skills from these folders even in a repo that it does not trust, and no setting stops a `$name` in the
/// diff from calling one up. Answers whether there were any.
fn withhold_skills(tree: &Path) -> io::Result<bool> {
    let folders = [".agents", ".codex"].map(|name| tree.join(name));
    let found = folders.iter().any(|folder| folder.symlink_metadata().is_ok());
    folders.iter().try_for_each(|folder| disk::remove(folder)).map(|()| found)
}

/// Codex takes the attempt's token for an API key, whatever the gateway puts in its place.
fn route(choice: &Choice, host: &Host, program: &Program) -> Result<Route, Failure> {
    let access = match (&choice.payer, choice.auth) {
        (Payer::Nobody, _) => return choice.route(Api::OpenAi, VENDOR_API, &[]),
        (Payer::Secret(token), Auth::OauthToken) => {
            return choice.route(Api::OpenAi, PLAN_API, &login::plan(token, None));
        }
        (Payer::Secret(key), _) => Access::Key((*key).to_owned()),
        (Payer::Worker, Auth::OauthToken) => {
            let hint = "give the agent a `--key-secret` that holds a ChatGPT access token, or use `--auth login`";
            return Err(unusable("the agent has no OAuth token for Codex", hint));
        }
        (Payer::Worker, _) => Access::find(host, program, choice)?,
    };
    match access {
        Access::Key(key) => choice.route(Api::OpenAi, VENDOR_API, &[bearer(&key)]),
        Access::Login { tokens, .. } => {
            let token = tokens["access_token"].as_str().unwrap_or_default();
            choice.route(Api::OpenAi, PLAN_API, &login::plan(token, tokens["account_id"].as_str()))
        }
    }
}

/// Makes `home` a `CODEX_HOME` for work in `tree`, with credentials kept in the named `store`.
fn write_config(home: &Path, tree: &Path, server: Option<&str>, store: &str) -> io::Result<()> {
    create_private_dir(home)?;
    fs::write(home.join("config.toml"), config(tree, "untrusted", server, store))
}

/// A JSON string is a TOML string too.
fn quote(text: &str) -> String {
    json!(text).to_string().replace('\u{7f}', "\\u007f")
}

fn config(tree: &Path, trust: &str, server: Option<&str>, store: &str) -> String {
    let mut config = format!(
        "cli_auth_credentials_store = {}\nprojects.{}.trust_level = \"{trust}\"\n",
        quote(store),
        quote(&tree.to_string_lossy()),
    );
    match server {
        // A login also looks up its account, and that goes to the same server as its other requests.
        Some(root) => {
            let (accounts, models) = (quote(&format!("{root}/backend-api")), quote(&format!("{root}/v1")));
            config.push_str(&format!("chatgpt_base_url = {accounts}{SETTINGS}base_url = {models}\n"));
        }
        None => config.push_str(SETTINGS),
    }
    config
}
