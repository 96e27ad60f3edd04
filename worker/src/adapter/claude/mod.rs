//! Claude Code, driven by `stream-json` in both directions.

mod interface;
mod login;
mod meter;
mod protocol;
mod tools;

use std::{ffi::OsString, fs, time::Duration};

use longshore_proto::v1::{AgentStep, Failure};
use longshore_runtime::files::create_private_dir;
use uuid::Uuid;

use self::login::{API_KEY, Access, KEYS, LOGIN_FILE, Login, OAUTH_TOKEN, RENEWAL_HOST};
use super::{
    Adapter, Doorway, Handle, Invocation, Listening, Place, Places,
    access::{Auth, Choice, Payer, bearer},
    failure,
    host::Host,
    program::Program,
    stream, terminal,
};
use crate::gateway::{Api, OWN_LOGIN_HEADER};

pub const ADAPTER: Adapter = Adapter {
    kind: "claude",
    program: Some("claude"),
    listening: Listening::WithinItsTurn,
    variables: &[&KEYS, &["ANTHROPIC_BASE_URL", "CLAUDE_CONFIG_DIR"]],
    logged_in: |host| Access::find(host, Auth::Any).is_some(),
    own_keys: login::own_keys,
    usual_auth,
    prepare,
};

const NAME: &str = "Claude Code";
const CREDENTIALS_HINT: &str = "give the agent a valid `--key-secret`, or the worker ANTHROPIC_API_KEY or \
                                CLAUDE_CODE_OAUTH_TOKEN (from `claude setup-token`), or run `claude auth login` as the \
                                worker's user";
const VENDOR: &str = "https://api.anthropic.com";
pub const VENDOR_API: &str = "https://api.anthropic.com/v1";
/// Claude Code writes its conversation a tenth of a second late, and takes about as long to exit.
const GRACE: Duration = Duration::from_millis(750);

/// The repo's hooks, `apiKeyHelper` and MCP servers would run unasked.
const ARGS: [&str; 2] = ["--setting-sources=", "--strict-mcp-config"];

const UNATTENDED_ARGS: [&str; 7] = [
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    // Only these events carry a reply's output count before the turn ends.
    "--include-partial-messages",
    // The echo tells when a message has been taken in.
    "--replay-user-messages",
    // These move the work out of the tree, or wait for a person or a later time.
    "--disallowed-tools=EnterWorktree,EnterPlanMode,AskUserQuestion,CronCreate,ScheduleWakeup,Monitor",
];

const SETTINGS: [(&str, &str); 2] = [("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"), ("DISABLE_AUTOUPDATER", "1")];

const UNATTENDED_SETTINGS: [(&str, &str); 5] = [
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

/// Each is a way in which the work under review would reach the model as if Claude Code or a person had said it.
const FOR_REVIEWER: [&str; 3] = [
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS",
    // An `@path` in the diff.
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS",
    // They quote the last commits' subjects.
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS",
];

fn prepare(step: &AgentStep, places: &Places, doorway: &Doorway, host: &Host) -> Result<Invocation, Failure> {
    let Program { path: program, mut args, read_only } = Program::find(step, "@anthropic-ai/claude-code", host)?;
    let config = places.scratch.join(ADAPTER.kind);
    let choice = Choice::new(step, doorway, host.variable("ANTHROPIC_BASE_URL"), VENDOR)?;
    let credentials = Credentials::choose(&choice, host, doorway.time_limit)?;

    let instructions = places.instructions(step);
    let instructions_file = config.join("instructions.md");
    create_private_dir(&config.host)
        .and_then(|()| fs::write(&instructions_file.host, instructions.text))
        .map_err(failure::settings_not_written)?;

    let is_unattended = step.terminal.is_none();
    args.extend(UNATTENDED_ARGS.into_iter().filter(|_| is_unattended).chain(ARGS).map(OsString::from));
    args.extend(["--append-system-prompt-file".into(), instructions_file.inside.into()]);
    args.extend(tools::args(step, places).into_iter().map(OsString::from));
    if !step.model.is_empty() {
        args.push(format!("--model={}", step.model).into());
    }

    let resumed = Handle::of(step);
    args.extend(resumed.as_ref().map(|handle| format!("--resume={}", handle.id).into()));

    let mut env: Vec<(&str, OsString)> = SETTINGS.map(|(name, value)| (name, value.into())).into();
    env.extend(UNATTENDED_SETTINGS.into_iter().filter(|_| is_unattended).map(|(name, value)| (name, value.into())));
    env.extend(FOR_REVIEWER.into_iter().filter(|_| step.reviews).map(|name| (name, "1".into())));
    // The model would otherwise not see a server's tools until it searches for them.
    env.extend(step.mcp_servers.first().map(|_| ("ENABLE_TOOL_SEARCH", "false".into())));
    env.push(("CLAUDE_CONFIG_DIR", config.inside.clone().into()));
    env.push(("ANTHROPIC_BASE_URL", doorway.url.clone().into()));
    let mut route = choice.route(Api::Anthropic, VENDOR_API, &credentials.headers)?;
    let mut notices: Vec<_> = instructions.notices.into_iter().chain(choice.notice()).collect();
    let mut writable = Vec::new();
    match credentials.login.as_ref().filter(|_| credentials.headers.is_empty()) {
        None => env.push((credentials.variable, doorway.token.clone().into())),
        Some(login) => {
            route.renew_login_at(RENEWAL_HOST);
            env.push(("ANTHROPIC_CUSTOM_HEADERS", format!("{OWN_LOGIN_HEADER}: {}", doorway.token).into()));
            notices.push("the login may need renewing during this attempt, so the agent can read it".to_owned());
            // The refresh token rotates, so Claude Code must write to the person's own file. It renames a new file
            // over the old one, which would replace a link. On a mount point it writes in place instead.
            if places.sandboxed {
                writable.push(Place { host: login.file.clone(), inside: config.inside.join(LOGIN_FILE) });
            } else {
                env.push(("CLAUDE_SECURESTORAGE_CONFIG_DIR", login.folder.clone().into()));
            }
        }
    }
    let mut env: Vec<(String, OsString)> = env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();

    let dialogue = if is_unattended {
        stream::dialogue(
            NAME,
            protocol::Claude::new(step.prompt.clone(), credentials.login, resumed.is_some()),
            notices,
        )
    } else {
        interface::configure(&config.host, places, doorway).map_err(failure::settings_not_written)?;
        args.extend(interface::args(step, places));
        // It would ask the model for a title, which reaches nobody.
        env.push(("CLAUDE_CODE_DISABLE_TERMINAL_TITLE".into(), "1".into()));
        terminal::dialogue(NAME, notices, Some(Uuid::nil()))
    };
    Ok(Invocation {
        program,
        args,
        directory: None,
        env,
        read_only,
        writable,
        grace: Some(GRACE),
        route: Some(route),
        dialogue,
    })
}

fn usual_auth(host: &Host) -> Option<&'static str> {
    Access::find(host, Auth::Any).map(|access| match access {
        Access::Key { .. } => "api_key",
        Access::OauthToken(_) => "oauth_token",
        Access::Login(_) => "login",
    })
}

struct Credentials {
    /// Where Claude Code gets the attempt's token. It words its requests for that kind of credential.
    variable: &'static str,
    /// What the gateway adds. None with a login means that Claude Code sends its own.
    headers: Vec<(&'static str, String)>,
    login: Option<Login>,
}

impl Credentials {
    fn choose(choice: &Choice, host: &Host, time_limit: Duration) -> Result<Self, Failure> {
        let (variable, headers, login) = match choice.payer {
            Payer::Nobody => (API_KEY, Vec::new(), None),
            Payer::Secret(token) if choice.auth == Auth::OauthToken => (OAUTH_TOKEN, vec![bearer(token)], None),
            Payer::Secret(key) => (API_KEY, choice.anthropic_key(key), None),
            Payer::Worker => match Access::find(host, choice.auth) {
                Some(Access::Key { key, bearer: token }) => {
                    let key = key.map(|key| ("x-api-key", key));
                    (API_KEY, key.into_iter().chain(token.as_deref().map(bearer)).collect(), None)
                }
                Some(Access::OauthToken(token)) => (OAUTH_TOKEN, vec![bearer(&token)], None),
                Some(Access::Login(login)) => {
                    (OAUTH_TOKEN, login.token_lasting(time_limit).map(bearer).into_iter().collect(), Some(login))
                }
                None => return Err(choice.not_found(NAME, CREDENTIALS_HINT)),
            },
        };
        Ok(Self { variable, headers, login })
    }
}
