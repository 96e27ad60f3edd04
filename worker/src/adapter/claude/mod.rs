//! Claude Code, driven by `stream-json` in both directions.

mod meter;
mod protocol;

use std::{
    ffi::OsString,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use longshore_proto::v1::{AgentStep, Failure, FailureKind};
use longshore_runtime::files::create_private_dir;
use serde_json::Value;

use super::{
    Adapter, Handle, Invocation, Place, Places, event::text, failure, host::Host, instructions, program::Program,
    stream,
};

pub const ADAPTER: Adapter = Adapter {
    kind: "claude",
    program: Some("claude"),
    variables: &[&KEYS, &["ANTHROPIC_BASE_URL", "CLAUDE_CONFIG_DIR"]],
    logged_in: |host| Access::find(host).is_some(),
    prepare,
};

const NAME: &str = "Claude Code";
const CREDENTIALS_HINT: &str = "give the worker a valid ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN (from `claude \
                                setup-token`), or run `claude auth login` as the worker's user";
const KEYS: [&str; 3] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];
const LOGIN_FILE: &str = ".credentials.json";
/// Claude Code writes its conversation a tenth of a second late, and takes about as long to exit.
const GRACE: Duration = Duration::from_millis(750);

const ARGS: [&str; 9] = [
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    // Only these events carry a reply's output count before the turn ends.
    "--include-partial-messages",
    // The echo tells when a message has been taken in.
    "--replay-user-messages",
    // The repo's hooks, `apiKeyHelper` and MCP servers would run unasked.
    "--setting-sources=",
    "--strict-mcp-config",
    // These move the work out of the tree, or wait for a person or a later time.
    "--disallowed-tools=EnterWorktree,EnterPlanMode,AskUserQuestion,CronCreate,ScheduleWakeup,Monitor",
];

/// Claude Code refuses root a blanket permission, so root names the tools.
const ROOT_PERMISSIONS: [&str; 2] = [
    "--permission-mode=dontAsk",
    "--allowed-tools=Agent,Bash,Edit,Glob,Grep,NotebookEdit,Read,Skill,WebFetch,WebSearch,Write",
];

const SETTINGS: [(&str, &str); 7] = [
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
    // About 20 s of backoff. Longer outages are the queue's to wait out, without holding a slot.
    ("CLAUDE_CODE_MAX_RETRIES", "5"),
    // With some models an overload gets just two retries, which the default backoff spends in under 2 s.
    ("CLAUDE_CODE_OVERLOADED_RETRY_BASE_DELAY_MS", "4000"),
    ("CLAUDE_CODE_OVERLOADED_RETRY_MAX_DELAY_MS", "8000"),
    // Claude Code does not exit while a background task runs, and a dev server runs for ever.
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    // So a long build runs in the foreground, where the default allows it only ten minutes.
    ("BASH_MAX_TIMEOUT_MS", "3600000"),
];

fn prepare(step: &AgentStep, places: &Places, host: &Host) -> Result<Invocation, Failure> {
    let Program { path: program, mut args, read_only } = Program::find("claude", "@anthropic-ai/claude-code", host)?;
    let config = places.scratch.join(ADAPTER.kind);
    let access = Access::find(host).ok_or_else(|| failure::no_credentials(NAME, CREDENTIALS_HINT))?;

    let instructions = instructions::read(&places.tree.host);
    let instructions_file = config.join("instructions.md");
    create_private_dir(&config.host)
        .and_then(|()| fs::write(&instructions_file.host, instructions.text))
        .map_err(failure::settings_not_written)?;

    args.extend(ARGS.map(OsString::from));
    args.extend(["--append-system-prompt-file".into(), instructions_file.inside.into()]);
    if !places.sandboxed && rustix::process::getuid().is_root() {
        args.extend(ROOT_PERMISSIONS.map(OsString::from));
    } else {
        args.push("--permission-mode=bypassPermissions".into());
    }
    if !step.model.is_empty() {
        args.push(format!("--model={}", step.model).into());
    }

    let resumed = Handle::of(step);
    args.extend(resumed.as_ref().map(|handle| format!("--resume={}", handle.id).into()));

    let mut env: Vec<(&str, OsString)> = SETTINGS.map(|(name, value)| (name, value.into())).into();
    env.push(("CLAUDE_CONFIG_DIR", config.inside.clone().into()));
    env.extend(host.server_root(step, "ANTHROPIC_BASE_URL").map(|root| ("ANTHROPIC_BASE_URL", root.into())));
    let (secrets, mut writable) = (access.secrets(), Vec::new());
    // The refresh token rotates, so Claude Code must write to the person's own file. It renames a new file over
    // the old one, which would replace a link. On a mount point it writes in place instead.
    match access {
        Access::Keys(keys) => env.extend(keys.into_iter().map(|(name, key)| (name, key.into()))),
        Access::Login { file, .. } if places.sandboxed => {
            writable.push(Place { host: file, inside: config.inside.join(LOGIN_FILE) });
        }
        Access::Login { folder, .. } => env.push(("CLAUDE_SECURESTORAGE_CONFIG_DIR", folder.into())),
    }
    let env = env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();

    let login = writable.first().map(|bind| BoundLogin { file: bind.host.clone(), inode: inode(&bind.host) });
    let protocol = protocol::Claude::new(step.prompt.clone(), login, resumed.is_some());
    let dialogue = stream::dialogue(NAME, protocol, instructions.notices, secrets);
    Ok(Invocation { program, args, env, read_only, writable, grace: Some(GRACE), dialogue })
}

enum Access {
    /// Variables and their values.
    Keys(Vec<(&'static str, String)>),
    Login {
        folder: PathBuf,
        file: PathBuf,
        tokens: Value,
    },
}

impl Access {
    /// Keys come before a login, as they do for Claude Code itself.
    fn find(host: &Host) -> Option<Self> {
        let keys: Vec<_> = KEYS.iter().filter_map(|&name| Some((name, host.variable(name)?.to_owned()))).collect();
        if !keys.is_empty() {
            return Some(Self::Keys(keys));
        }
        let folder = host.folder("CLAUDE_CONFIG_DIR", ".claude")?;
        let file = folder.join(LOGIN_FILE).canonicalize().ok()?;
        let login: Value = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
        Some(Self::Login { folder, file, tokens: login.get("claudeAiOauth")?.clone() })
    }

    fn secrets(&self) -> Vec<String> {
        match self {
            Self::Keys(keys) => keys.iter().map(|(_, key)| key.clone()).collect(),
            Self::Login { tokens, .. } => ["accessToken", "refreshToken"].map(|name| text(&tokens[name]).into()).into(),
        }
    }
}

/// A sandbox goes on seeing the old file when the person's own Claude Code renews the login.
struct BoundLogin {
    file: PathBuf,
    inode: Option<u64>,
}

impl BoundLogin {
    /// A fresh attempt gets the new file, so this failure needs no person.
    fn failure_if_replaced(&self) -> Option<Failure> {
        let message = "the Claude Code login was renewed outside the attempt";
        let replaced = inode(&self.file).is_some_and(|now| Some(now) != self.inode);
        replaced.then(|| failure::new(FailureKind::ModelUnavailable, message, ""))
    }
}

fn inode(file: &Path) -> Option<u64> {
    Some(file.metadata().ok()?.ino())
}
