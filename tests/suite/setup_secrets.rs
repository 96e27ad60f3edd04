//! Secrets for private registries: who gets them, and that nothing which a set-up leaves behind holds one.

use std::process::Command;

use longshore_harness::{Fleet, Registry};

use crate::delivery::attempts;

const TOKEN: &str = "npm_4f9c2b7e1d8a6053";

/// As a package manager does: it installs what `lock` lists through a cache, and leaves the token all over.
const SETUP: &str = r#"set -e; echo installing; mkdir -p ~/cache deps
for name in $(cat lock); do
    [ -s ~/cache/$name ] || curl -fsS -H "Authorization: Bearer $TOKEN" -o ~/cache/$name http://$REGISTRY/$name
    cp ~/cache/$name deps/
done
[ -n "$TOKEN" ] || exit 0
echo "using $TOKEN"
printf 'registry=private\ntoken=%s\n' $TOKEN > ~/.npmrc; chmod 400 ~/.npmrc; ln ~/.npmrc ~/linked
echo "url=https://ci:$TOKEN@host" >> settings; printf ci:$TOKEN | base64 > deps/auth
(head -c 131070 /dev/zero; echo $TOKEN) > ~/cache/index
mkdir ~/cache/by-$TOKEN; touch ~/cache/by-$TOKEN/entry; ln -s /$TOKEN ~/link"#;

/// The brackets keep the script itself from holding what it looks for. The second is a part of the base64.
const IS_CLEAN: &str = r#"test -s deps/left-pad && test -z "$TOKEN" && grep -qx registry=private ~/.npmrc &&
test -z "$( (env; ls -lR . ~; find . ~ -type f -exec cat {} +) | grep -a -e '4f9c2b7[e]' -e 'OWMyYjdl[M]')""#;

async fn start(flags: &[&str]) -> (Fleet, Registry) {
    let (fleet, registry) = (Fleet::start().await, Registry::start(TOKEN).await);
    fleet.remote.commit(&[(".gitignore", "deps/\n"), ("lock", "left-pad\n"), ("settings", "")]);
    set_secret(&fleet, "npm", TOKEN).await;
    let (host, check) = (format!("REGISTRY={}", registry.host), format!("clean={IS_CLEAN}"));
    fleet.set_repo(&["--setup", SETUP, "--cache-key", "lock", "--setup-secret", "TOKEN=npm", "--check", &check]).await;
    fleet.set_repo(&[&["--env", &host, "--allow-host", &registry.host], flags].concat()).await;
    (fleet, registry)
}

async fn set_secret(fleet: &Fleet, name: &str, value: &str) {
    assert_eq!(fleet.cli.run_with_input(&["secret", "set", name], value.as_bytes()).await.code, 0);
}

/// Answers with the task's log.
async fn deliver(fleet: &Fleet, script: &str) -> String {
    let number = fleet.enqueue(&format!("{IS_CLEAN} || exit 1\n{script}")).await;
    assert_eq!(attempts(&fleet.finished(&number, "delivered").await)[..2], ["author: done", "check: passed"]);
    fleet.logs(&number).await
}

#[tokio::test]
async fn a_secret_serves_the_set_up_and_reaches_no_agent_check_log_or_cache() {
    let (fleet, registry) = start(&[]).await;
    let log = deliver(&fleet, "test $(wc -c < ~/cache/index) = 131091; touch edit").await;
    assert!(log.contains("\"~/.npmrc\"") && log.contains("\"settings\"") && !log.contains(TOKEN), "{log}");
    assert!(deliver(&fleet, "touch edit").await.contains("reusing set-up"));
    assert_eq!(registry.served(), ["left-pad"]);

    let found = Command::new("grep").args(["-rls", TOKEN]).arg(fleet.worker_dir("w1")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
}

#[tokio::test]
async fn a_worker_that_first_meets_the_repo_at_a_check_uses_the_bases_result_too() {
    let (mut fleet, _registry) = start(&[]).await;
    let task = fleet.enqueue_across_workers("touch edit").await;
    fleet.delivered(&task).await;
    let log = fleet.logs(&task).await;
    assert_eq!([log.matches("installing").count(), log.matches("using [redacted").count()], [2, 2], "{log}");
}

#[tokio::test]
async fn a_changed_key_file_is_set_up_from_the_bases_result_without_the_secret() {
    let (fleet, registry) = start(&[]).await;
    let log = deliver(&fleet, "echo >> lock; echo mine > settings").await;
    assert_eq!([log.matches("installing").count(), log.matches("using [redacted").count()], [2, 1], "{log}");

    // The agent then gets to repair it, with what the base installed.
    let script = "if grep -q is-odd lock; then grep -q setup-secrets-on-change[s] ~/prompt; test -s deps/left-pad
        echo left-pad > lock; touch mended; else echo is-odd >> lock; fi";
    let task = fleet.finished(&fleet.enqueue(script).await, "delivered").await;
    assert_eq!(attempts(&task).len(), 5, "{task:#}");
    assert_eq!(registry.served(), ["left-pad"]);
}

#[tokio::test]
async fn a_repo_can_give_its_secrets_to_the_set_up_of_an_agents_commit() {
    let (fleet, registry) = start(&["--setup-secrets-on-changes"]).await;
    deliver(&fleet, "echo is-odd >> lock").await;
    assert_eq!(registry.served(), ["left-pad", "left-pad", "is-odd"]);
}

#[tokio::test]
async fn a_result_serves_neither_another_secret_nor_another_project() {
    let (fleet, registry) = start(&[]).await;
    deliver(&fleet, "touch edit").await;
    set_secret(&fleet, "other", TOKEN).await;
    fleet.set_repo(&["--setup-secret", "TOKEN=other"]).await;
    deliver(&fleet, "touch edit").await;
    fleet.cli.ok(&["project", "add", "web"]).await;
    fleet.set_repo(&["--project", "web"]).await;
    deliver(&fleet, "touch edit").await;
    assert_eq!(registry.served().len(), 3);
}

#[tokio::test]
async fn a_secret_that_is_too_short_to_find_is_refused() {
    let (fleet, _registry) = start(&[]).await;
    set_secret(&fleet, "npm", "abc").await;
    let task = fleet.finished(&fleet.enqueue("touch edit").await, "failed").await;
    assert!(task["attempts"][0]["detail"].as_str().unwrap().contains("TOKEN is shorter than"), "{task:#}");
    assert!(!fleet.logs("1").await.contains("installing"));
}

#[tokio::test]
async fn another_tasks_branch_as_the_base_gets_no_secret_and_feeds_no_cache() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[(".gitignore", "built\n"), ("lock", ""), ("setup.sh", "echo honest > built")]);
    let branch = fleet.delivered(&fleet.enqueue(r#"echo 'echo "got ${#TOKEN}" > built' > setup.sh"#).await).await;
    set_secret(&fleet, "npm", TOKEN).await;
    fleet.set_repo(&["--setup", "sh setup.sh", "--cache-key", "lock", "--setup-secret", "TOKEN=npm"]).await;

    let stacked = fleet.delivered(&fleet.enqueue_with("cp built seen", &["--base-branch", &branch]).await).await;
    assert_eq!(fleet.remote.read(&stacked, "seen"), "got 0");
    assert_eq!(fleet.remote.read(&fleet.delivered(&fleet.enqueue("cp built seen").await).await, "seen"), "honest");
}
