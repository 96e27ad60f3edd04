//! OpenCode, through `opencode acp`.

use std::{ffi::OsString, fs, io, path::Path};

use longshore_proto::v1::{AgentStep, Failure};
use longshore_runtime::files::create_private_dir;
use serde_json::{Value, json};

use super::{
    protocol::Acp,
    session::{Dialect, Session},
    vendor::{ANTHROPIC, COMPATIBLE, GOOGLE, OPENAI, Vendor},
    workplace::{self, Workplace},
};
use crate::{
    adapter::{
        Adapter, Doorway, Invocation, Listening, Places,
        access::{unusable, values},
        failure,
        host::Host,
        mcp::{self, Server},
        permissions,
        program::Program,
        stream, terminal,
    },
    gateway::Api,
};

const VENDORS: [&Vendor; 3] = [&ANTHROPIC, &OPENAI, &GOOGLE];

pub const ADAPTER: Adapter = Adapter {
    kind: "opencode",
    program: Some("opencode"),
    // A second prompt joins the running turn.
    listening: Listening::WithinItsTurn,
    variables: &[ANTHROPIC.keys, OPENAI.keys, GOOGLE.keys, &[ANTHROPIC.server, OPENAI.server, GOOGLE.server]],
    logged_in: |host| VENDORS.iter().any(|vendor| vendor.key(host).is_some()),
    own_keys: |host| VENDORS.iter().flat_map(|vendor| values(host, vendor.keys)).collect(),
    usual_auth: |_| Some("api_key"),
    prepare,
};

const DIALECT: Dialect = Dialect {
    name: "OpenCode",
    credentials_hint: "give the agent a valid `--key-secret`, or the worker the key of its model's vendor",
    listening: ADAPTER.listening,
    // It counts only a turn's last request.
    counts_tokens: false,
    // Its conversations are rows in a database.
    resumes: false,
    is_noise: |line| [" ", "}", "Error handling request"].iter().any(|start| line.starts_with(start)),
};

/// It runs the plugins that these hold or name, even where it is told to read no settings of a project.
const RUNS_CODE: [&str; 3] = [".opencode", "opencode.json", "opencode.jsonc"];

const SETTINGS: [(&str, &str); 9] = [
    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
    ("OPENCODE_DISABLE_CLAUDE_CODE", "1"),
    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
    ("OPENCODE_DISABLE_EXTERNAL_SKILLS", "1"),
    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
    ("OPENCODE_DISABLE_PROJECT_CONFIG", "1"),
    ("OPENCODE_DB", ":memory:"),
    // The default ends a build after two minutes.
    ("OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS", "3600000"),
];

const FILE_TOOLS: [&str; 6] = ["edit", "glob", "grep", "list", "read", "todowrite"];

fn prepare(step: &AgentStep, places: &Places, doorway: &Doorway, host: &Host) -> Result<Invocation, Failure> {
    let Program { path: program, mut args, read_only } = Program::find(step, "opencode-ai", host)?;
    match step.terminal {
        Some(_) => args.extend(terminal::first_message(step, places).map(|text| format!("--prompt={text}").into())),
        None => args.push("acp".into()),
    }
    let vendor = vendor(step, doorway, host)?;
    let (route, notice) = vendor.route(step, doorway, host)?;

    let (own, mut instructions) = (places.scratch.join(ADAPTER.kind), places.instructions(step));
    let (config, instructions_file) = (own.join("config"), own.join("instructions.md"));
    let mut write = || {
        write_config_folder(&config.host.join("opencode"))?;
        // With a file of its session's folder, it hands its model each AGENTS.md above it, which may be the author's.
        let is_aside = step.reviews || workplace::holds(&places.tree, &RUNS_CODE)?;
        let workplace = Workplace::new(&places.tree, &own, is_aside, &mut instructions)?;
        fs::write(&instructions_file.host, &instructions.text)?;
        io::Result::Ok((workplace.shell_start(&own, "OPENCODE", "XDG_CONFIG_HOME")?, workplace.directory))
    };
    let (shell, directory) = write().map_err(failure::settings_not_written)?;

    let env: [(_, OsString); 3] = [
        ("OPENCODE_CONFIG_CONTENT", settings(step, vendor, doorway, &instructions_file.inside).to_string().into()),
        ("XDG_CONFIG_HOME", config.inside.into()),
        // It serves its whole API on a port, which without a sandbox is the machine's.
        ("OPENCODE_SERVER_PASSWORD", doorway.token.clone().into()),
    ];
    let env = SETTINGS.map(|(name, value)| (name, value.into())).into_iter().chain(env);
    let notices = instructions.notices.into_iter().chain(notice).collect();
    let dialogue = match step.terminal {
        Some(_) => terminal::dialogue(DIALECT.name, notices, None),
        None => stream::dialogue(DIALECT.name, Acp::new(DIALECT, Session::new(step, &directory)), notices),
    };
    Ok(Invocation {
        program,
        args,
        directory: Some(directory),
        env: env.map(|(name, value)| (name.to_owned(), value)).chain([shell]).collect(),
        read_only,
        writable: Vec::new(),
        grace: None,
        route: Some(route),
        dialogue,
    })
}

/// The one that the model names, or without a model the first that the worker has a key for.
fn vendor(step: &AgentStep, doorway: &Doorway, host: &Host) -> Result<&'static Vendor, Failure> {
    const HINT: &str = "give it a `--model` such as anthropic/claude-sonnet-4-5";
    match step.model.split_once('/') {
        Some((name, _)) => match VENDORS.into_iter().find(|vendor| vendor.name == name) {
            Some(vendor) => Ok(vendor),
            None if !step.base_url.is_empty() => Ok(&COMPATIBLE),
            None => Err(unusable(format!("the server of {name} is unknown"), "name it with `--base-url`")),
        },
        // A guess would hand the key to a stranger.
        None if !step.model.is_empty() || doorway.key.is_some() || !step.base_url.is_empty() => {
            Err(unusable("OpenCode's model names no vendor", HINT))
        }
        None => Ok(VENDORS.into_iter().find(|vendor| vendor.key(host).is_some()).unwrap_or(&ANTHROPIC)),
    }
}

/// OpenCode would install its kit for plugins here from npm, unless that seems to be done.
fn write_config_folder(folder: &Path) -> io::Result<()> {
    create_private_dir(&folder.join("node_modules"))?;
    let lock = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
    fs::write(folder.join("package-lock.json"), lock.to_string())
}

fn settings(step: &AgentStep, vendor: &Vendor, doorway: &Doorway, instructions: &Path) -> Value {
    let url = format!("{}/{}", doorway.url, if vendor.api == Api::Gemini { "v1beta" } else { "v1" });
    let mut provider = json!({"options": {"baseURL": url, "apiKey": doorway.token}});
    let mut settings = json!({
        "share": "disabled",
        "snapshot": false,
        // These are programs of the repo's, which it would run after an edit.
        "formatter": false,
        "lsp": false,
        "agent": {"title": {"disable": true}},
        "instructions": [instructions.to_string_lossy()],
        "permission": permission(step),
    });
    let mut name = vendor.name;
    if let Some((prefix, model)) = step.model.split_once('/') {
        name = prefix;
        // Its list of models is as old as the program.
        provider["models"] = json!({model: {}});
        settings["model"] = step.model.as_str().into();
    }
    if vendor.name.is_empty() {
        provider["npm"] = "@ai-sdk/openai-compatible".into();
    }
    if step.terminal.is_some() {
        let servers = mcp::servers(step).map(|(name, server)| match server {
            Server::Program { program, args: [flag, end, command] } => {
                (name, json!({"type": "local", "command": [program, flag, end, command]}))
            }
            Server::Http { url } => (name, json!({"type": "remote", "url": url, "oauth": false})),
        });
        settings["mcp"] = servers.collect();
    }
    settings["enabled_providers"] = json!([name]);
    settings["provider"] = json!({name: provider});
    settings
}

/// Of the rules that fit a call, the last one counts. None asks, since a subagent's question would reach nobody.
fn permission(step: &AgentStep) -> Value {
    let Some(tools) = permissions::allowed(step, &FILE_TOOLS) else { return json!({"*": "allow", "question": "deny"}) };
    let mut rules = json!({"*": "deny", "external_directory": "allow"});
    for (name, pattern) in tools.into_iter().map(permissions::split) {
        match pattern {
            None => rules[name] = "allow".into(),
            // All of the tool is allowed already.
            Some(_) if rules[name].is_string() => {}
            Some(pattern) => rules[name][pattern] = "allow".into(),
        }
    }
    step.mcp_servers.iter().for_each(|server| rules[format!("{}_*", server.name)] = "allow".into());
    rules
}
