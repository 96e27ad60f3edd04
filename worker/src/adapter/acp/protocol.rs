//! The client's side of the Agent Client Protocol: one session, and a turn for the prompt and for later messages.
//!
//! The messages are the protocol's official types. The connection is the exchange that all agents share, which
//! bounds lines, keeps the raw log and owns no task.

use std::mem;

use longshore_proto::v1::Failure;
use serde_json::{Value, from_value, json};
use uuid::Uuid;

use super::{
    ProtocolVersion, failure,
    schema::{
        AGENT_METHOD_NAMES as AGENTS, CLIENT_METHOD_NAMES as CLIENTS, ClientRequest, Error, Implementation,
        InitializeRequest, InitializeResponse, LoadSessionRequest, McpServer, NewSessionRequest, NewSessionResponse,
        PermissionOptionKind, PromptRequest, PromptResponse, RequestPermissionOutcome, RequestPermissionRequest,
        RequestPermissionResponse, SelectedPermissionOutcome, SessionConfigKind, SessionConfigOptionCategory,
        SessionId, SessionNotification, SetSessionConfigOptionRequest,
    },
    session::{Dialect, Session},
    updates::Updates,
};
use crate::adapter::{
    Listening,
    event::{Event, text},
    stream::{Protocol, Talk},
};

pub struct Acp {
    dialect: Dialect,
    session: Session,
    id: SessionId,
    /// How many are unanswered. What a program says before the first is the history of a session that it loads.
    prompts: usize,
    /// The ids and texts of the messages for the next turn.
    waiting: Vec<(String, String)>,
    /// The ids of the messages that were sent into a running turn.
    joined: Vec<String>,
    updates: Updates,
}

impl Protocol for Acp {
    fn open(&mut self, talk: &mut Talk) {
        let client = Implementation::new("longshore", env!("CARGO_PKG_VERSION"));
        request(
            ClientRequest::InitializeRequest(InitializeRequest::new(ProtocolVersion::V1).client_info(client)),
            talk,
        );
    }

    fn steer(&mut self, id: &str, text: &str, talk: &mut Talk) -> bool {
        self.waiting.push((id.to_owned(), text.to_owned()));
        self.join_turn(talk);
        true
    }

    // The protocol does not say when an agent exits, and Gemini CLI stays for as long as its MCP servers do.
    fn exits(&self) -> bool {
        false
    }

    fn is_noise(&self, line: &str) -> bool {
        (self.dialect.is_noise)(line)
    }

    fn hear(&mut self, message: &Value, talk: &mut Talk) {
        let params = || message["params"].clone();
        match (message["method"].as_str(), message.get("id")) {
            // Programs add kinds of updates, and one that is not understood is in the raw log.
            (Some(method), None) if method == CLIENTS.session_update && self.prompts > 0 => {
                if let Ok(SessionNotification { update, .. }) = from_value(params()) {
                    self.updates.hear(update, talk);
                    self.join_turn(talk);
                }
            }
            (Some(method), Some(id)) => match from_value(params()) {
                Ok(asked) if method == CLIENTS.session_request_permission => {
                    let outcome = RequestPermissionResponse::new(self.permit(asked, talk));
                    talk.send(&json!({"jsonrpc": "2.0", "id": id, "result": outcome}));
                }
                _ => {
                    talk.emit(Event::Notice(format!("declined {method}: nobody attends this agent")));
                    talk.send(&json!({"jsonrpc": "2.0", "id": id, "error": Error::method_not_found()}));
                }
            },
            (None, Some(id)) => {
                self.updates.flush(talk);
                let method = text(id).split(' ').next().unwrap_or_default();
                let answered = match message.get("error").filter(|error| !error.is_null()) {
                    Some(error) => Err(failure::of_error(error, &self.dialect)),
                    None => self.answer(method, message["result"].clone(), talk),
                };
                if let Err(failure) = answered {
                    talk.emit(Event::Ended(Err(failure)));
                }
            }
            (_, None) => {}
        }
    }
}

impl Acp {
    pub fn new(dialect: Dialect, session: Session) -> Self {
        let (id, waiting, joined) = (SessionId::new(""), Vec::new(), Vec::new());
        Self { dialect, session, id, prompts: 0, waiting, joined, updates: Updates::default() }
    }

    fn answer(&mut self, method: &str, result: Value, talk: &mut Talk) -> Result<(), Failure> {
        let invalid = |error| failure::broken(&self.dialect, &format!("its answer to {method} is not valid: {error}"));
        if method == AGENTS.initialize {
            let agent = from_value(result).map_err(invalid)?;
            self.open_session(agent, talk)?;
        } else if method == AGENTS.session_new {
            let opened = from_value(result).map_err(invalid)?;
            self.choose_model(opened, talk)?;
        } else if method == AGENTS.session_prompt {
            let turn = from_value(result).map_err(invalid)?;
            self.end_turn(turn, talk)?;
        } else if method == AGENTS.session_load || method == AGENTS.session_set_config_option {
            self.begin(talk);
        }
        Ok(())
    }

    fn open_session(&mut self, agent: InitializeResponse, talk: &mut Talk) -> Result<(), Failure> {
        let (directory, servers) = (self.session.directory.clone(), mem::take(&mut self.session.servers));
        if agent.protocol_version != ProtocolVersion::V1 {
            let words = format!("it speaks version {} of the protocol, and Longshore 1", agent.protocol_version);
            return Err(failure::broken(&self.dialect, &words));
        }
        let by_url = servers.iter().any(|server| matches!(server, McpServer::Http(_)));
        if by_url && !agent.agent_capabilities.mcp_capabilities.http {
            return Err(failure::broken(&self.dialect, "it takes no MCP server by URL"));
        }
        match &self.session.resumed {
            Some(handle) => {
                self.id = SessionId::new(handle.id.to_string());
                let load = LoadSessionRequest::new(self.id.clone(), directory).mcp_servers(servers);
                request(ClientRequest::LoadSessionRequest(load), talk);
            }
            None => {
                let new = NewSessionRequest::new(directory).mcp_servers(servers).meta(self.session.meta.take());
                request(ClientRequest::NewSessionRequest(new), talk);
            }
        }
        Ok(())
    }

    fn choose_model(&mut self, opened: NewSessionResponse, talk: &mut Talk) -> Result<(), Failure> {
        self.id = opened.session_id;
        let mut options = opened.config_options.into_iter().flatten();
        let option = options.find(|option| option.category == Some(SessionConfigOptionCategory::Model));
        if self.session.chooses_model {
            let option = option.ok_or_else(|| failure::broken(&self.dialect, "it offers no choice of model"))?;
            let choice = SetSessionConfigOptionRequest::new(self.id.clone(), option.id, self.session.model.as_str());
            request(ClientRequest::SetSessionConfigOptionRequest(choice), talk);
            return Ok(());
        }
        if let Some(SessionConfigKind::Select(choice)) = option.map(|option| option.kind) {
            self.session.model = choice.current_value.to_string();
        }
        self.begin(talk);
        Ok(())
    }

    fn begin(&mut self, talk: &mut Talk) {
        let model = Some(mem::take(&mut self.session.model)).filter(|model| !model.is_empty());
        let conversation = if self.dialect.resumes { self.id.to_string() } else { String::new() };
        talk.emit(Event::Started { model: model.unwrap_or_else(|| "its default model".to_owned()), conversation });
        let prompt = mem::take(&mut self.session.prompt);
        self.prompt(Some(prompt), talk);
    }

    /// The messages that wait go with it.
    fn prompt(&mut self, first: Option<String>, talk: &mut Talk) {
        let (ids, messages): (Vec<_>, Vec<_>) = self.waiting.drain(..).unzip();
        match self.prompts {
            0 => ids.iter().for_each(|id| talk.inbox.taken(id)),
            _ => self.joined.extend(ids),
        }
        let mut text = first.into_iter().chain(messages).collect::<Vec<_>>().join("\n\n");
        // The programs would take it for a command of their own.
        if text.trim_start().starts_with(['/', '$']) {
            text.insert_str(0, "Message:\n\n");
        }
        self.prompts += 1;
        request(ClientRequest::PromptRequest(PromptRequest::new(self.id.clone(), vec![text.into()])), talk);
    }

    /// The protocol has no way to add to a turn, but some programs take a second prompt so. It waits for the model's
    /// first reply, or it might overtake the first prompt.
    fn join_turn(&mut self, talk: &mut Talk) {
        let may = self.dialect.listening == Listening::WithinItsTurn && self.prompts > 0 && self.updates.has_replied();
        if may && !self.waiting.is_empty() {
            self.prompt(None, talk);
        }
    }

    fn end_turn(&mut self, turn: PromptResponse, talk: &mut Talk) -> Result<(), Failure> {
        self.updates.count(turn.usage.filter(|_| self.dialect.counts_tokens), talk);
        failure::of_stop(turn.stop_reason, &self.dialect)?;
        self.prompts = self.prompts.saturating_sub(1);
        if self.prompts > 0 {
            return Ok(());
        }
        // Only the answers to their prompts show that the model has had these.
        for id in self.joined.drain(..) {
            talk.inbox.taken(&id);
            talk.answered();
        }
        match self.waiting.is_empty() {
            true => talk.emit(Event::Ended(Ok(()))),
            false => self.prompt(None, talk),
        }
        Ok(())
    }

    /// The sandbox confines the agent, and a program's own settings hold it to an allowlist.
    fn permit(&mut self, asked: RequestPermissionRequest, talk: &mut Talk) -> RequestPermissionOutcome {
        self.updates.asked(asked.tool_call, talk);
        let kinds = [PermissionOptionKind::AllowOnce, PermissionOptionKind::AllowAlways];
        let option = kinds.iter().find_map(|kind| asked.options.iter().find(|option| option.kind == *kind));
        match option {
            Some(option) => {
                RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
            }
            None => RequestPermissionOutcome::Cancelled,
        }
    }
}

/// The id begins with the method, which tells how to read the answer.
fn request(request: ClientRequest, talk: &mut Talk) {
    let method = request.method();
    talk.send(
        &json!({"jsonrpc": "2.0", "id": format!("{method} {}", Uuid::new_v4()), "method": method, "params": request}),
    );
}
