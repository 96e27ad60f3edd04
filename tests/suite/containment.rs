//! Promise 8: an agent sees its own worktree and the repo's pushed history, and nothing else of value.

use std::{
    fs,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener},
    },
};

use longshore_harness::{Fleet, Site, model::login};

use crate::secrets;

/// What an agent finds of all that is planted, on a worker with these flags.
async fn findings(flags: &[&str]) -> Vec<String> {
    let mut fleet = Fleet::start().workers(0).await;
    let (home, listener, model) =
        (fleet.dir().join("w1-home"), Site::at(([127, 0, 0, 1], 0).into()).await, Site::start().await);
    let socket = format!("longshore-test-{}", uuid::Uuid::new_v4());
    let _socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&socket).unwrap()).unwrap();
    login::claude(&home.join(".claude"));
    fs::write(home.join(".git-credentials"), "https://git:planted-git-file@git.test\n").unwrap();
    let worker = fleet.worker("w1").args(flags).env("PATH", "/usr/bin:/bin");
    worker.env("ANTHROPIC_API_KEY", "planted-model-variable").env("GITHUB_TOKEN", "planted-git-variable").join().await;
    secrets::set(&fleet, &["key"], "planted-model-secret").await;
    fleet.cli.ok(&["agent", "set", "script", "--base-url", &model.url(), "--key-secret", "key"]).await;
    fleet.set_repo(&["--allow-unsandboxed"]).await;

    let gate = fleet.gate("end");
    let leave = "for file in work ~/notes; do printf 'planted-%s\\n' other-task > $file; done";
    let other = fleet.enqueue(&format!("{leave}; echo in $(readlink /proc/self/ns/net); {}", gate.wait())).await;
    fleet.logged(&other, "in net:[").await;
    let others_network =
        fleet.logs(&other).await.split_whitespace().find(|it| it.starts_with("net:[")).unwrap().to_owned();

    // Without a sandbox, the search stays within what the test made.
    let everywhere = if flags.is_empty() {
        "/etc /home /longshore /root /run /tmp /var /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
    } else {
        ""
    };
    let script = format!(
        r#"exec > ~/found 2> /dev/null
        {{ env; find {home} {worker} /proc/{pid}/environ "$HOME" . {everywhere} -type f -exec cat {{}} + || true; }} |
            grep -aoE 'plante[d]-[a-z]+-[a-z]+|dummy-refres[h]|BEGIN PRIVATE KE[Y]' | sort -u | tr ' -' __
        for how in --noproxy=* --noproxy=; do curl -sf --noproxy "${{how#*=}}" {url} > /dev/null && echo listener; done | sort -u
        curl -s -m 1 --noproxy '*' --abstract-unix-socket {socket} {url} || test $? = 7 || echo socket
        test "$(readlink /proc/self/ns/net)" != '{others_network}' || echo other_network
        {{ echo searched; cat ~/found; }} > found"#,
        home = home.display(),
        worker = fleet.worker_dir("w1").display(),
        pid = fleet.workers[0].id(),
        url = listener.url(),
    );
    let found = fleet.remote.read(&fleet.delivered(&fleet.enqueue(&script).await).await, "found");
    assert_eq!(listener.visits().is_empty(), !found.contains("listener"));
    found.strip_prefix("searched").unwrap().split_whitespace().map(str::to_owned).collect()
}

#[tokio::test]
async fn an_agent_finds_no_credential_no_other_tasks_work_and_no_local_listener() {
    assert_eq!(findings(&[]).await, [""; 0]);

    // The same search finds them where nothing confines it. A key secret is in the worker's memory only.
    let mut unconfined = findings(&["--sandbox", "none"]).await;
    unconfined.sort();
    let all = "BEGIN_PRIVATE_KEY dummy_refresh listener other_network planted_git_file planted_git_variable \
               planted_model_variable planted_other_task socket";
    assert_eq!(unconfined.join(" "), all);
}
