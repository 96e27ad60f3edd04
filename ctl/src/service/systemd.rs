//! A systemd unit, and beside it a private file of its variables: any user can read a unit's own through systemd.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use longshore_client::Result;
use longshore_runtime::{
    files::{self, cannot, remove_if_there},
    problem::Problem,
};

use super::{
    Launch,
    unit::{MARK, STOP_SECONDS, State, Unit, control},
};

pub fn text(unit: &Unit, launch: &Launch) -> Result<String> {
    let (network, target) = match unit.is_system {
        true => ("Wants=network-online.target\nAfter=network-online.target\n", "multi-user.target"),
        false => ("", "default.target"),
    };
    let (name, command, variables) = (&unit.name, command_line(launch), path_setting(&variables_file(unit))?);
    Ok(format!(
        "# {MARK}, which replaces it. `systemctl edit` makes changes that last.
[Unit]
Description=Longshore ({name})
{network}StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart={command}
EnvironmentFile={variables}
Restart=on-failure
RestartSec=5
# Only the main process gets SIGTERM, so that it can hand its work over before the others end.
KillMode=mixed
TimeoutStopSec={STOP_SECONDS}
# An agent that runs out of memory does not take the service with it.
OOMPolicy=continue
# A worker caps each attempt in a cgroup of its own.
Delegate=memory pids
TasksMax=infinity

[Install]
WantedBy={target}
"
    ))
}

fn command_line(Launch { program, arguments, .. }: &Launch) -> String {
    // Systemd refuses a program whose path has a quote or a backslash, and reads `$` there in two ways.
    let is_odd = program.contains(|it: char| it.is_control() || "\"'\\$".contains(it));
    let shell = if is_odd { &["/bin/sh", "-c", r#"exec "$0" "$@""#][..] } else { &[] };
    let words = shell.iter().copied().chain([program].into_iter().chain(arguments).map(String::as_str));
    words.map(word).collect::<Vec<_>>().join(" ")
}

/// One argument, by systemd.syntax(7) and the command lines of systemd.service(5).
fn word(text: &str) -> String {
    if text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./:=".contains(it)) {
        return text.to_owned();
    }
    let escape = |it: char| match it {
        '%' | '$' => format!("{it}{it}"),
        '\\' | '"' | '\n' | '\r' | '\t' => it.escape_default().to_string(),
        _ => it.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// `EnvironmentFile` takes no quotes, and is a wildcard expression.
fn path_setting(path: &Path) -> Result<String> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control)).ok_or_else(|| {
        Problem::invalid(format!("systemd cannot name the file {path:?}")).hint("choose a folder with --unit-dir")
    })?;
    Ok(backslashed(text, r"\*?[]{}").replace('%', "%%"))
}

fn backslashed(text: &str, special: &str) -> String {
    text.chars().flat_map(|it| special.contains(it).then_some('\\').into_iter().chain([it])).collect()
}

fn variables_file(unit: &Unit) -> PathBuf {
    unit.path().with_extension("env")
}

pub fn write(unit: &Unit, launch: &Launch) -> Result<()> {
    let line = |(name, value): (&String, &String)| format!("{name}=\"{}\"\n", backslashed(value, "\\\"`$"));
    let (path, variables, text) = (unit.path(), variables_file(unit), text(unit, launch)?);
    files::write_private(&variables, launch.variables.iter().map(line).collect::<String>().as_bytes())
        .map_err(|error| cannot("write", &variables, &error))?;
    files::write_private(&path, text.as_bytes())
        .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o644)))
        .map_err(|error| cannot("write", &path, &error))
}

async fn systemctl(unit: &Unit, arguments: &[&str]) -> Result<String> {
    control("systemctl", &[if unit.is_system { &[][..] } else { &["--user"] }, arguments].concat()).await
}

fn service(unit: &Unit) -> String {
    format!("{}.service", unit.label())
}

pub async fn check(unit: &Unit) -> Result<()> {
    systemctl(unit, &["show-environment"]).await.map(drop).map_err(|problem| {
        problem.hint("this needs systemd, and a login of this user's own rather than `su`; --print shows the unit")
    })
}

pub async fn start(unit: &Unit) -> Result<()> {
    // By its path, which also links a unit from a folder where systemd does not look.
    systemctl(unit, &["enable", &unit.path().to_string_lossy()]).await?;
    systemctl(unit, &["daemon-reload"]).await?;
    systemctl(unit, &["restart", &service(unit)]).await.map(drop).map_err(|problem| problem.hint(advice(unit)))
}

pub async fn stop(unit: &Unit) -> Result<()> {
    // Somebody may have disabled it by hand, which unlinks a unit from another folder.
    if systemctl(unit, &["show", "--property=LoadState", &service(unit)]).await?.trim() == "LoadState=not-found" {
        return Ok(());
    }
    // In two steps, since a linked unit is unknown once it is disabled.
    systemctl(unit, &["stop", &service(unit)]).await?;
    systemctl(unit, &["disable", &service(unit)]).await.map(drop)
}

pub async fn remove(unit: &Unit) -> Result<()> {
    remove_if_there(&variables_file(unit))?;
    remove_if_there(&unit.path())?;
    systemctl(unit, &["daemon-reload"]).await.map(drop)
}

pub async fn state(unit: &Unit) -> Result<State> {
    let shown = systemctl(unit, &["show", "--property=ActiveState,SubState,MainPID", &service(unit)]).await?;
    let value = |key| shown.lines().find_map(|line| line.strip_prefix(key)).unwrap_or("unknown");
    Ok(State {
        running: value("ActiveState=") == "active",
        words: format!("{} ({})", value("ActiveState="), value("SubState=")),
        pid: value("MainPID=").parse().ok().filter(|&pid| pid > 0),
    })
}

pub fn advice(unit: &Unit) -> String {
    let label = unit.label();
    match unit.is_system {
        true => format!("`journalctl -u {label}` shows its log"),
        false => format!(
            "`journalctl --user -u {label}` shows its log. It runs only while you are logged in, \
             unless you run `loginctl enable-linger`"
        ),
    }
}
