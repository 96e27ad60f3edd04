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
                    let credentials = contexts.load(&name)?;
                    let is_current = current.as_ref() == Some(&name);
                    let mark = if is_current { "*" } else { "" };
                    rows.push([mark, &name, &credentials.name, &credentials.servers.join(", ")].map(Cell::from));
                    documents.push(json!({
                        "name": name, "current": is_current, "user": credentials.name, "servers": credentials.servers,
                    }));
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
