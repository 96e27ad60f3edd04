//! Projects, layered settings, and resources as files.

mod editing;
mod files;
mod projects;
mod schemas;
mod settings;
mod trials;

use longshore_harness::{Cli, Output};
use serde_json::Value;

async fn apply(cli: &Cli, yaml: &str, flags: &[&str]) -> Output {
    cli.run_with_input(&[&["--json", "apply", "-f", "-"], flags].concat(), yaml.as_bytes()).await
}

/// One field of each item, joined by spaces.
fn each(items: &Value, field: &str) -> String {
    let text = |item: &Value| item[field].as_str().map_or_else(|| item[field].to_string(), str::to_owned);
    items.as_array().unwrap().iter().map(text).collect::<Vec<_>>().join(" ")
}
