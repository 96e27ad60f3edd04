//! The agent that a newcomer has on this machine.

use longshore_client::Result;
use longshore_runtime::problem::Problem;
use longshore_worker::adapter;

/// The agents that exist without being added, in the order of choice, with how to install and log in to each.
pub const BUILT_IN: [(&str, &str, &str); 4] = [
    ("claude", "npm install -g @anthropic-ai/claude-code", "run `claude auth login`, or set ANTHROPIC_API_KEY"),
    ("codex", "npm install -g @openai/codex", "run `codex login`, or set OPENAI_API_KEY"),
    ("gemini", "npm install -g @google/gemini-cli", "set GEMINI_API_KEY; its Google login is not used"),
    (
        "opencode",
        "npm install -g opencode-ai",
        "set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY; its own logins are not used",
    ),
];

/// The first that is installed and logged in.
pub fn choose() -> Result<String> {
    let installed = adapter::installed();
    let present: Vec<_> = BUILT_IN.iter().filter(|(name, ..)| installed.iter().any(|kind| kind == name)).collect();
    if let Some((name, ..)) = present.iter().find(|(name, ..)| adapter::logged_in(name)) {
        return Ok((*name).to_owned());
    }
    Err(match present.first() {
        Some((name, _, log_in)) => Problem::failed(format!("{name} is installed but not logged in")).hint(*log_in),
        None => Problem::failed("no coding agent is installed: none of claude, codex, gemini and opencode is on PATH")
            .hint(format!(
                "run `{}` or `{}`; for any other program, see `longshore agent add --help`",
                BUILT_IN[0].1, BUILT_IN[1].1
            )),
    })
}

/// For a deployment that does not exist yet, and so has the built-in agents only.
pub fn check_usable(wanted: &str) -> Result<()> {
    match BUILT_IN.iter().find(|(name, ..)| *name == wanted) {
        Some(_) if adapter::installed().iter().any(|kind| kind == wanted) => Ok(()),
        Some((_, install, _)) => {
            Err(Problem::failed(format!("{wanted} is not on PATH")).hint(format!("run `{install}`")))
        }
        None => Err(Problem::not_found(format!("there is no agent named {wanted:?}")).hint(
            "use claude, codex, gemini or opencode, or add one with `longshore up --detach` and `longshore agent add`",
        )),
    }
}
