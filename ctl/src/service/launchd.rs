//! A launchd job. Its variables are in its property list, which is therefore private.

use std::{fs, path::PathBuf};

use longshore_client::Result;
use longshore_runtime::{
    files::{self, cannot},
    problem::Problem,
};

use super::{
    Launch, daemon,
    unit::{MARK, STOP_LIMIT, STOP_SECONDS, State, Unit, control, in_home},
};
use crate::up::poll;

pub fn text(unit: &Unit, launch: &Launch) -> Result<String> {
    let (label, log) = (unit.label(), xml(&daemon::text("the log's path", log(unit)?.as_os_str())?));
    let word = |word: &String| format!("    <string>{}</string>\n", xml(word));
    let words: String = [&launch.program].into_iter().chain(&launch.arguments).map(word).collect();
    let variable =
        |(name, value): (&String, &String)| format!("    <key>{name}</key><string>{}</string>\n", xml(value));
    let variables: String = launch.variables.iter().map(variable).collect();
    Ok(format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {MARK}, which replaces it. -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{label}</string>
  <key>ProgramArguments</key>
  <array>
{words}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>{STOP_SECONDS}</integer>
  <key>StandardOutPath</key><string>{log}</string>
  <key>StandardErrorPath</key><string>{log}</string>
</dict>
</plist>
"#
    ))
}

/// A bare carriage return would be read back as a line feed.
fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#13;")
}

fn logs(unit: &Unit) -> Result<PathBuf> {
    if unit.is_system { Ok("/Library/Logs".into()) } else { in_home("Library/Logs") }
}

fn log(unit: &Unit) -> Result<PathBuf> {
    Ok(logs(unit)?.join(unit.label()).with_extension("log"))
}

pub fn write(unit: &Unit, launch: &Launch) -> Result<()> {
    if !unit.is_system {
        let logs = logs(unit)?;
        fs::create_dir_all(&logs).map_err(|error| cannot("make", &logs, &error))?;
    }
    files::write_private(&unit.path(), text(unit, launch)?.as_bytes())
        .map_err(|error| cannot("write", &unit.path(), &error))
}

fn domain(unit: &Unit) -> String {
    if unit.is_system { "system".to_owned() } else { format!("gui/{}", rustix::process::geteuid().as_raw()) }
}

fn target(unit: &Unit) -> String {
    format!("{}/{}", domain(unit), unit.label())
}

/// `None` unless launchd has the job.
async fn print(unit: &Unit) -> Option<String> {
    control("launchctl", &["print", &target(unit)]).await.ok()
}

pub async fn check(unit: &Unit) -> Result<()> {
    control("launchctl", &["print", &domain(unit)]).await.map(drop).map_err(|problem| {
        problem
            .hint("this needs launchd, and for a user who is not root, a login at the desktop; --print shows the job")
    })
}

pub async fn start(unit: &Unit) -> Result<()> {
    stop(unit).await?;
    control("launchctl", &["enable", &target(unit)]).await?;
    control("launchctl", &["bootstrap", &domain(unit), &unit.path().to_string_lossy()]).await.map(drop)
}

pub async fn stop(unit: &Unit) -> Result<()> {
    if print(unit).await.is_none() {
        return Ok(());
    }
    // It may return, with or without an error, while the job is still ending.
    let asked = control("launchctl", &["bootout", &target(unit)]).await;
    let gone = poll::until(STOP_LIMIT, async || Ok(print(unit).await.is_none().then_some(()))).await?;
    gone.ok_or_else(|| asked.err().unwrap_or_else(|| Problem::failed(format!("{} does not end", target(unit)))))
}

pub async fn state(unit: &Unit) -> State {
    let shown = print(unit).await.unwrap_or_default();
    let value = |key| shown.lines().find_map(|line| line.trim().strip_prefix(key));
    let words = value("state = ").unwrap_or("not loaded");
    State {
        running: words == "running",
        words: words.to_owned(),
        pid: value("pid = ").and_then(|pid| pid.parse().ok()),
    }
}

pub fn advice(unit: &Unit) -> String {
    let life = if unit.is_system { "" } else { ". It runs only while you are logged in" };
    format!("Its log is {}{life}", log(unit).unwrap_or_default().display())
}
