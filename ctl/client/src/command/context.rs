//! `context`.

use clap::Subcommand;
use serde_json::{Value, json};

use super::Session;
use crate::{
    Result,
    contexts::Contexts,
    output::{
        table::{Cell, table},
        text,
    },
};

#[derive(Subcommand)]
pub enum ContextCommand {
    /// List the contexts
    List,
    /// Make a context the current one
    Use {
        /// As `context list` shows it
        name: String,
    },
}

impl ContextCommand {
    pub fn run(self, session: &Session) -> Result<()> {
        let contexts = Contexts::open()?;
        match self {
            Self::List => {
                let current = session.context()?;
                let mut documents = Vec::new();
                let mut rows = Vec::new();
                for name in contexts.names()? {
                    let loaded = contexts.load(&name).inspect_err(|problem| {
                        session.output.warn(&problem.message, problem.hint.as_deref());
                    });
                    let (user, servers) = loaded.map(|it| (Some(it.name), it.servers)).unwrap_or_default();
                    let is_current = current.as_ref() == Some(&name);
                    let mark = if is_current { "*" } else { "" };
                    rows.push(
                        [mark, &name, user.as_deref().unwrap_or("(unreadable)"), &servers.join(", ")].map(Cell::from),
                    );
                    documents.push(json!({"name": name, "current": is_current, "user": user, "servers": servers}));
                }
                session.output.either(|| Ok(Value::from(documents)), || table(["", "CONTEXT", "USER", "SERVERS"], rows))
            }
            Self::Use { name } => {
                contexts.load(&name)?;
                contexts.make_current(&name)?;
                let human = || format!("Commands now go to {}", text::line(&name));
                session.output.either(|| Ok(json!({"name": name, "current": true})), human)
            }
        }
    }
}
