//! What this build has, against what the tables time.

use longshore_harness::{Cli, McpClient};

use super::{
    table::{Action, Line},
    team::ALL_TOOLS,
};
use crate::figures::Figures;

/// The commands, routes and tools that no line times.
pub async fn untimed(lines: &[&Line], figures: &Figures) -> Vec<String> {
    let home = tempfile::tempdir().unwrap();
    let cli = Cli::new(home.path());
    let (mut commands, mut routes, mut tools) = (commands(&cli).await, routes(), tools(&cli).await);
    for (what, all) in [("commands", &commands), ("routes of the board", &routes), ("MCP tools", &tools)] {
        assert!(!all.is_empty(), "found no {what}");
        figures.show(what, all.len() as f64, "");
    }
    let mut timed = Vec::new();
    for Line { action, words, .. } in lines.iter().filter(|line| line.most.is_some()) {
        let found = match action {
            Action::Command(_) => commands.iter().filter(|it| begins(words, it)).max_by_key(|it| it.len()),
            Action::Tool => tools.iter().find(|tool| **tool == words[0]),
            // As in the router, a segment that is spelt out goes before a parameter.
            _ => routes.iter().filter(|it| serves(it, &words[0])).min_by_key(|it| it.matches('{').count()),
        };
        timed.extend(found.map(|name| (matches!(action, Action::Tool), name.clone())));
    }
    commands.append(&mut routes);
    commands.retain(|name| !timed.contains(&(false, name.clone())));
    tools.retain(|name| !timed.contains(&(true, name.clone())));
    commands.into_iter().chain(tools.iter().map(|name| format!("the tool {name}"))).collect()
}

/// Those that can be run with no further command.
async fn commands(cli: &Cli) -> Vec<String> {
    let is_group = |help: &str| help.lines().any(|line| line.starts_with("Usage:") && line.ends_with("<COMMAND>"));
    cli.helps().await.into_iter().filter(|(_, help)| !is_group(help)).map(|(command, _)| command).collect()
}

/// A router tells its paths only through `Debug`, before those of its fallback.
fn routes() -> Vec<String> {
    let shown = format!("{:?}", longshore_client::board::routes());
    let own = shown.split("fallback_router").next().unwrap();
    own.split('"').filter(|text| text.starts_with('/')).map(str::to_owned).collect()
}

async fn tools(cli: &Cli) -> Vec<String> {
    let tools = McpClient::start(cli, &ALL_TOOLS).await.tools().await;
    tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

fn begins(words: &[String], command: &str) -> bool {
    command.split(' ').eq(words.iter().take(command.split(' ').count()))
}

fn serves(route: &str, path: &str) -> bool {
    let mut segments = path.split('?').next().unwrap().split('/');
    route.split('/').all(|wanted| segments.next().is_some_and(|it| wanted == it || wanted.starts_with('{')))
        && segments.next().is_none()
}
