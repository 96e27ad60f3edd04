//! `service`, with stand-ins for `systemctl` and `launchctl`. The units are read by systemd's own parser and by plistlib.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use longshore_harness::{Fleet, Laptop, Process, eventually, is_root};
use serde_json::{Value, json};

const ODD: &str = r#"a b%h $HOME ${X} "q" 's' \n ; <&> é"#;
const PASSWORD: &str = r#"postgres://u:hunter2 $x"`\'%h@db.invalid/q"#;

/// As systemctl(1) has it: a unit must be enabled from its file before it can start, and `show` knows every name.
const SYSTEMCTL: &str = r#"echo "$@" >> "$HOME/calls"
[ "$1" = --user ] && shift
[ -e "$HOME/refuse-$1" ] && { echo "Failed to connect to bus: No medium found" >&2; exit 1; }
case $1 in
  enable) [ -f "$2" ] && touch "$HOME/enabled-${2##*/}" ;;
  restart) [ -e "$HOME/enabled-$2" ] && touch "$HOME/active-$2" ;;
  stop) rm -f "$HOME/active-$2" ;;
  disable) rm "$HOME/enabled-$2" ;;
  show) if [ -e "$HOME/active-$3" ]; then printf 'MainPID=41\nActiveState=active\nSubState=running\n'
        else printf 'MainPID=0\nActiveState=inactive\nSubState=dead\n'; fi ;;
  daemon-reload|show-environment) ;;
  *) exit 1 ;;
esac"#;

/// As launchctl(1) has it: a job that is loaded cannot be bootstrapped again, and an unknown one cannot be printed.
const LAUNCHCTL: &str = r#"case $1:$2 in
  print:*/longshore-*) [ -e "$HOME/loaded" ] || exit 113; printf '%s = {\n\tstate = running\n\tpid = 41\n}\n' "$2" ;;
  print:*|enable:*/longshore-*) ;;
  bootstrap:*) [ -f "$3" ] && [ ! -e "$HOME/loaded" ] || exit 5; touch "$HOME/loaded" ;;
  bootout:*/longshore-*) rm "$HOME/loaded" || exit 3 ;;
  *) exit 64 ;;
esac"#;

/// Root's units are the machine's, so a test that may run as root names a folder for them.
fn machine(laptop: Laptop) -> (Laptop, PathBuf) {
    laptop.install("systemctl", SYSTEMCTL);
    laptop.install("launchctl", LAUNCHCTL);
    let home = laptop.dir().join("home");
    (laptop, home)
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn files_with(folder: &Path, text: &str) -> Vec<PathBuf> {
    let found = Command::new("grep").args(["-rlF", "--", text]).arg(folder).output().unwrap();
    String::from_utf8(found.stdout).unwrap().lines().map(PathBuf::from).collect()
}

/// What systemd makes of a unit that it has no complaint about.
fn as_systemd_reads(unit: &Path) -> String {
    let verify = |level| {
        let mut command = Command::new("systemd-analyze");
        let said = command.env("SYSTEMD_LOG_LEVEL", level).args(["verify", "--man=no"]).arg(unit).output();
        let said = said.expect("systemd-analyze is not installed; scripts/test installs it");
        assert!(said.status.success(), "{said:?}");
        String::from_utf8_lossy(&[said.stdout, said.stderr].concat()).into_owned()
    };
    assert!(!verify("info").contains("longshore-"), "{}", verify("info"));
    verify("debug")
}

/// The program and its arguments, once systemd has turned `$$` into `$`, as it does at the start.
fn command_line(dump: &str) -> Vec<String> {
    let line = dump.lines().find_map(|line| line.trim().strip_prefix("Command Line: ")).unwrap();
    let split = Command::new("sh").args(["-c", &format!(r"printf '%s\0' {line}")]).output().unwrap();
    let words = String::from_utf8(split.stdout).unwrap();
    assert!(!words.replace("$$", "").contains('$'), "systemd would put a variable into {words:?}");
    words.split_terminator('\0').map(|word| word.replace("$$", "$")).collect()
}

/// Within double quotes, an `EnvironmentFile` reads as a shell script does.
fn with_variables(file: &Path, words: &[String]) -> Command {
    let mut command = Command::new("/bin/sh");
    command.env_clear().current_dir("/").args(["-ac", r#". "$0"; exec "$@""#]).arg(file).args(words);
    command
}

#[tokio::test]
async fn a_systemd_unit_keeps_arguments_as_text_and_secrets_private() {
    let (laptop, home) = machine(Laptop::open_unprivileged());
    let cli = laptop.cli.clone().env("LONGSHORE_SERVER_LEASE_TIME", "45s").env("UNRELATED", "x");
    let install = ["service", "install", "server", "run", "--database-url", PASSWORD, "--dir", ODD];
    let printed = cli.ok(&[&install[..], &["--print"]].concat()).await;
    assert!(!printed.contains("hunter2") && !home.join(".config").exists() && !home.join("calls").exists());

    let installed = cli.json(&install).await;
    let unit = home.join(".config/systemd/user/longshore-server.service");
    assert_eq!((&installed["path"], &installed["running"]), (&json!(unit), &json!(true)));
    assert_eq!(installed["variables"], json!(["HOME", "LONGSHORE_SERVER_DATABASE_URL", "PATH"]));
    assert_eq!(fs::read_to_string(&unit).unwrap(), printed);
    let dump = as_systemd_reads(&unit);
    let words = command_line(&dump);
    assert_eq!(words[1..4], ["server", "run", &format!("--dir={}/{ODD}", home.display())]);
    assert!(words.contains(&"--lease-time=45s".to_owned()), "{words:?}");
    for setting in ["KillMode: mixed", "KillSignal: SIGTERM", "Restart: on-failure", "TimeoutStopSec: 2min 30s"] {
        assert!(dump.contains(setting), "{setting} in {dump}");
    }

    let variables = unit.with_extension("env");
    assert!(dump.contains(&format!("EnvironmentFile: {}", variables.display())));
    assert_eq!((files_with(&home, "hunter2"), mode(&variables), mode(&unit)), (vec![variables.clone()], 0o600, 0o644));
    let url =
        with_variables(&variables, &["printenv".into(), "LONGSHORE_SERVER_DATABASE_URL".into()]).output().unwrap();
    assert_eq!(String::from_utf8(url.stdout).unwrap().trim_end(), PASSWORD);

    assert_eq!(cli.json(&["service", "status"]).await[0]["pid"], 41);
    assert_eq!(cli.json(&["service", "uninstall"]).await, json!({"removed": "server"}));
    assert!(files_with(&home, "hunter2").is_empty() && !home.join("active-longshore-server.service").exists());
    assert!(fs::read_to_string(home.join("calls")).unwrap().lines().all(|call| call.starts_with("--user ")));
    assert_eq!(cli.json(&["service", "status"]).await, json!([]));
    assert_eq!(cli.json(&["service", "uninstall"]).await, json!({"removed": null}));
}

#[tokio::test]
async fn a_worker_joins_at_the_install_so_that_its_token_is_kept_nowhere() {
    let fleet = Fleet::start().workers(0).await;
    let (laptop, home) = machine(Laptop::open());
    let (token, units) = (fleet.token("worker", "built").await, home.join("units"));
    // A program's own path may be odd too.
    let program = laptop.dir().join(r#"it's $a "b" 100%"#);
    assert!(Command::new("cp").arg(longshore_harness::binary()).arg(&program).status().unwrap().success());
    let cli = laptop.cli.clone().env("LONGSHORE_SERVICE_UNIT_DIR", &units).env("ANTHROPIC_API_KEY", "dummy");
    let install =
        ["service", "install", "worker", "run", "--dir", "w", "--label", &format!("k={ODD}"), "--join", &token];

    // With no systemd to run it, the token is not spent.
    fs::write(home.join("refuse-show-environment"), "").unwrap();
    cli.refused(&install, 1, "Failed to connect to bus").await;
    assert!(!units.exists() && !home.join("w").exists());
    fs::remove_file(home.join("refuse-show-environment")).unwrap();
    let usual = cli.command(&install);
    let mut odd = Command::new(&program);
    odd.env_clear().envs(usual.get_envs().map(|(name, value)| (name, value.unwrap()))).current_dir(&home);
    let installed = odd.args(install).output().unwrap();
    assert!(installed.status.success(), "{installed:?}");
    assert_eq!(files_with(&home, &token), [] as [PathBuf; 0]);

    let unit = units.join("longshore-worker.service");
    let dump = as_systemd_reads(&unit);
    assert_eq!(fs::read_to_string(&unit).unwrap().contains("WantedBy=multi-user.target"), is_root());
    assert_eq!(files_with(&home, "ANTHROPIC_API_KEY"), [unit.with_extension("env")]);
    let mut service = with_variables(&unit.with_extension("env"), &command_line(&dump));
    let mut service = Process::spawn(&mut service, &laptop.dir().join("service.log"));
    let worker = eventually("the service to connect", async || {
        service.assert_running();
        Some(fleet.cli.json(&["worker", "list"]).await[0].clone()).filter(|worker| worker["connected"] == true)
    })
    .await;
    assert_eq!((&worker["name"], &worker["labels"]["k"]), (&json!("built"), &json!(ODD)));
    assert!(service.terminate().await.success());
}

#[tokio::test]
async fn a_launchd_job_is_private_and_is_replaced_by_a_second_install() {
    let (laptop, home) = machine(Laptop::open_unprivileged());
    let cli = laptop.cli.clone().env("LONGSHORE_SERVICE_INIT", "launchd").env("EXTRA", "one\r\ntwo");
    cli.ok(&["service", "install"]).await;
    let label = format!("k={ODD}");
    let install = ["service", "install", "up", "--label", &label, "--database-url", PASSWORD, "--env", "EXTRA"];
    assert!(!cli.ok(&[&install[..], &["--print"]].concat()).await.contains("hunter2"));
    assert_eq!(cli.json(&install).await["pid"], 41);

    let path = home.join("Library/LaunchAgents/longshore-up.plist");
    let read = "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";
    let job = Command::new("python3").args(["-c", read]).arg(&path).output().unwrap();
    let job: Value = serde_json::from_slice(&job.stdout).unwrap_or_else(|_| panic!("{job:?}"));
    let (words, variables) = (job["ProgramArguments"].as_array().unwrap(), &job["EnvironmentVariables"]);
    assert_eq!((&words[1], words.last().unwrap()), (&json!("up"), &json!(format!("--label={label}"))));
    assert_eq!(
        (&variables["LONGSHORE_SERVER_DATABASE_URL"], &variables["EXTRA"]),
        (&json!(PASSWORD), &json!("one\r\ntwo"))
    );
    assert_eq!(variables["LONGSHORE_HOME"], json!(home.join("longshore")));
    assert_eq!((&job["KeepAlive"], &job["ExitTimeOut"]), (&json!({"SuccessfulExit": false}), &json!(150)));
    assert!(mode(&path) == 0o600 && !job["ProgramArguments"].to_string().contains("hunter2"));

    cli.ok(&["service", "uninstall", "up"]).await;
    assert!(!path.exists() && !home.join("loaded").exists());
}

#[tokio::test]
async fn what_cannot_work_is_refused_and_leaves_nothing() {
    let (laptop, home) = machine(Laptop::open_unprivileged());
    let (cli, units) = (&laptop.cli, home.join(".config/systemd/user"));
    cli.refused(&["service", "install", "--unit", "../x"], 2, "cannot be a service's name").await;
    cli.refused(&["service", "install", "--env", "UNSET"], 2, "not a variable").await;
    cli.refused(&["service", "install", "up", "--label", "a=\x07"], 2, "control character").await;
    cli.refused(
        &["service", "install", "worker", "run", "--dir", "w", "--sandbox", "none"],
        5,
        "no worker certificate",
    )
    .await;
    cli.refused(&["service", "status", "worker"], 3, "no service").await;
    fs::write(home.join("refuse-restart"), "").unwrap();
    cli.refused(&["service", "install", "up", "--database-url", PASSWORD], 1, "restart").await;
    assert_eq!(fs::read_dir(&units).unwrap().count(), 0);
    fs::remove_file(home.join("refuse-restart")).unwrap();

    let theirs = units.join("longshore-mine.service");
    fs::write(&theirs, "[Service]\n").unwrap();
    cli.refused(&["service", "install", "--unit", "mine"], 6, "did not write it").await;
    cli.refused(&["service", "uninstall", "mine"], 3, "no service").await;
    cli.ok(&["service", "install", "--unit", "one"]).await;
    cli.ok(&["service", "install", "--unit", "two"]).await;
    cli.refused(&["service", "uninstall"], 2, "one, two").await;
    assert_eq!(fs::read_to_string(theirs).unwrap(), "[Service]\n");

    cli.ok(&["up", "--detach", "--slots", "0"]).await;
    cli.refused(&["service", "install"], 6, "already up").await;
}
