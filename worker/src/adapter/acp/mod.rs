//! Any program that speaks the Agent Client Protocol, and Gemini CLI and OpenCode as presets of it.

mod failure;
pub mod gemini;
pub mod opencode;
mod protocol;
mod session;
mod updates;
mod vendor;
mod workplace;

use agent_client_protocol::{schema::ProtocolVersion, v1::schema};
use longshore_proto::v1::{AgentStep, Failure, FailureKind};
use serde_json::json;

use self::{
    protocol::Acp,
    session::{Dialect, Session},
};
use super::{Adapter, Doorway, Invocation, Listening, Places, command, host::Host, stream};

pub const ADAPTER: Adapter = Adapter {
    kind: "acp",
    program: None,
    listening: Listening::AfterItsTurn,
    variables: &[],
    logged_in: |_| true,
    own_keys: |_| Vec::new(),
    usual_auth: |_| Some("api_key"),
    prepare,
};

const DIALECT: Dialect = Dialect {
    name: "The ACP agent",
    credentials_hint: "give the agent a valid `--key-secret`, and a `--base-url` unless the key names its vendor",
    listening: ADAPTER.listening,
    counts_tokens: true,
    resumes: false,
    is_noise: |_| false,
};

fn prepare(step: &AgentStep, places: &Places, doorway: &Doorway, _: &Host) -> Result<Invocation, Failure> {
    command::check(step)?;
    if step.terminal.is_some() {
        let hint =
            "use `longshore task switch-agent`, with an agent of the type command that starts the program's interface";
        return Err(super::failure::new(FailureKind::ProgramMissing, "an ACP agent has no terminal interface", hint));
    }
    let route = command::route(step, doorway)?;
    let instructions = places.instructions(step);
    let session = Session {
        // The protocol has no settled place for a system prompt.
        prompt: format!("{}\n{}", instructions.text, step.prompt),
        chooses_model: !step.model.is_empty(),
        // Claude's own ACP agent would otherwise run the repo's hooks and MCP servers.
        meta: json!({"claudeCode": {"options": {"settingSources": []}}}).as_object().cloned(),
        ..Session::new(step, &places.tree.inside)
    };
    Ok(Invocation {
        program: "/bin/sh".into(),
        args: ["-c", "--", &step.command].map(Into::into).into(),
        directory: None,
        env: route.iter().flat_map(|_| command::variables(doorway)).collect(),
        read_only: Vec::new(),
        writable: Vec::new(),
        grace: None,
        route,
        dialogue: stream::dialogue(DIALECT.name, Acp::new(DIALECT, session), instructions.notices),
    })
}
