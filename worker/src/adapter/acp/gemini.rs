//! Gemini CLI, through `gemini --acp`.

use std::{ffi::OsString, fs, io};

use longshore_proto::v1::{AgentStep, Failure};
use longshore_runtime::files::create_private_dir;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    protocol::Acp,
    session::{Dialect, Session},
    vendor::GOOGLE,
    workplace::{self, Workplace},
};
use crate::adapter::{
    Adapter, Doorway, Handle, Invocation, Listening, Places,
    access::values,
    failure,
    host::Host,
    mcp::{self, Server},
    permissions,
    program::Program,
    stream, terminal,
};

pub const ADAPTER: Adapter = Adapter {
    kind: "gemini",
    program: Some("gemini"),
    // A second prompt cancels the running turn, all of which it then forgets, the first prompt included.
    listening: Listening::AfterItsTurn,
    variables: &[GOOGLE.keys, &[GOOGLE.server]],
    logged_in: |host| GOOGLE.key(host).is_some(),
    own_keys: |host| values(host, GOOGLE.keys),
    usual_auth: |_| Some("api_key"),
    prepare,
};

const DIALECT: Dialect = Dialect {
    name: "Gemini CLI",
    credentials_hint: "give the agent a valid `--key-secret`, or the worker GEMINI_API_KEY",
    listening: ADAPTER.listening,
    // It leaves out its side requests, and all of a turn that fails.
    counts_tokens: false,
    resumes: true,
    is_noise: |line| NOISE.iter().any(|start| line.starts_with(start)),
};

/// Stack traces, what it says at every start, and what it also tells through the protocol.
const NOISE: [&str; 11] = [
    " ",
    "}",
    "[STARTUP]",
    "Attempt ",
    "Could not find promptId",
    "Error handling request",
    "Error when talking to Gemini API",
    "Project hooks disabled",
    "Ripgrep is not available",
    "Skipping project agents",
    "[ERROR] [ImportProcessor]",
];

const NO_SERVERS: &str = "as a reviewer, Gemini CLI starts no MCP servers: it would have to trust the author's files";

const FILE_TOOLS: [&str; 7] =
    ["glob", "grep_search", "list_directory", "read_file", "replace", "write_file", "write_todos"];

fn prepare(step: &AgentStep, places: &Places, doorway: &Doorway, host: &Host) -> Result<Invocation, Failure> {
    let Program { path: program, mut args, read_only } = Program::find(step, "@google/gemini-cli", host)?;
    let (route, notice) = GOOGLE.route(step, doorway, host)?;
    let conversation = Handle::of(step).map_or_else(Uuid::new_v4, |handle| handle.id);
    match step.terminal {
        Some(_) => args.extend(interface_args(step, places, conversation)),
        None => args.push("--acp".into()),
    }
    args.extend((!step.model.is_empty()).then(|| format!("--model={}", step.model).into()));

    // It starts MCP servers only in a folder that it trusts, and then also runs what the folder's `.gemini` says.
    // `--skip-trust` is no way out: that trusts the folder once its settings' cache of ten seconds has run out.
    // It also obeys each GEMINI.md in a trusted tree, which for a reviewer may be the author's.
    // Its interface would ask about a folder that it does not trust, and then about each tool.
    let is_trusted = (!step.mcp_servers.is_empty() || step.terminal.is_some()) && !step.reviews;
    let withheld = (!step.mcp_servers.is_empty() && step.reviews).then(|| NO_SERVERS.to_owned());
    let (home, mut instructions) = (places.scratch.join(ADAPTER.kind), places.instructions(step));
    let mut write = || {
        let folder = home.host.join(".gemini");
        create_private_dir(&folder)?;
        let is_aside = is_trusted && workplace::holds(&places.tree, &[".gemini"])?;
        let workplace = Workplace::new(&places.tree, &home, is_aside, &mut instructions)?;
        fs::write(folder.join("GEMINI.md"), &instructions.text)?;
        fs::write(folder.join("settings.json"), settings(step, places).to_string())?;
        let shell = is_aside.then(|| workplace.shell_start(&home, "GEMINI_CLI", "")).transpose()?;
        io::Result::Ok((workplace.directory, shell))
    };
    let (directory, shell) = write().map_err(failure::settings_not_written)?;

    let env: [(_, OsString); 5] = [
        ("GEMINI_API_KEY", doorway.token.clone().into()),
        (GOOGLE.server, doorway.url.clone().into()),
        ("GEMINI_CLI_HOME", home.inside.into()),
        ("GEMINI_CLI_TRUST_WORKSPACE", is_trusted.to_string().into()),
        // It would start a second Node, to give that more memory.
        ("GEMINI_CLI_NO_RELAUNCH", "1".into()),
    ];
    let notices = instructions.notices.into_iter().chain(notice).chain(withheld).collect();
    let dialogue = match step.terminal {
        Some(_) => terminal::dialogue(DIALECT.name, notices, Some(conversation)),
        None => stream::dialogue(DIALECT.name, Acp::new(DIALECT, Session::new(step, &directory)), notices),
    };
    Ok(Invocation {
        program,
        args,
        directory: Some(directory),
        env: env.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(shell).collect(),
        read_only,
        writable: Vec::new(),
        grace: None,
        route: Some(route),
        dialogue,
    })
}

fn interface_args(step: &AgentStep, places: &Places, conversation: Uuid) -> impl Iterator<Item = OsString> {
    let which = format!("--{}={conversation}", if Handle::of(step).is_some() { "resume" } else { "session-id" });
    let first = terminal::first_message(step, places).map(|text| format!("--prompt-interactive={text}"));
    ["--approval-mode=yolo".to_owned(), which].into_iter().chain(first).map(OsString::from)
}

fn settings(step: &AgentStep, places: &Places) -> Value {
    // Its file tools reach only these.
    let folders = [&places.tree, &places.outputs, &places.inputs].map(|place| place.inside.to_string_lossy());
    let mut settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {
            "enableAutoUpdate": false,
            "enableAutoUpdateNotification": false,
            // About 15 s of backoff. Longer outages are the queue's to wait out.
            "maxAttempts": 3,
            // A plan waits for a person.
            "plan": {"enabled": false},
            "sessionRetention": {"enabled": false},
            "topicUpdateNarration": false,
        },
        "advanced": {"ignoreLocalEnv": true},
        "context": {"includeDirectories": folders},
        "hooksConfig": {"enabled": false},
        // It takes five calls that are alike for a loop, as when an agent waits for a server.
        "model": {"disableLoopDetection": true},
        "skills": {"enabled": false},
        // A quiet build is for the idle limit to judge.
        "tools": {"shell": {"enableInteractiveShell": false, "inactivityTimeout": 3600}},
    });
    if step.terminal.is_some() {
        let servers = mcp::servers(step).map(|(name, server)| match server {
            Server::Program { program, args } => (name, json!({"command": program, "args": args})),
            Server::Http { url } => (name, json!({"httpUrl": url})),
        });
        settings["mcpServers"] = servers.collect();
        // It would ask about each of the folders above, although it is told to trust its own.
        settings["security"]["folderTrust"] = json!({"enabled": false});
        settings["ui"] = json!({"showCompatibilityWarnings": false, "hideTips": true});
    }
    if let Some(tools) = permissions::allowed(step, &FILE_TOOLS) {
        // It has no MCP servers but the agent's.
        settings["tools"]["core"] = tools.into_iter().chain(["mcp_*"]).collect();
    }
    settings
}
