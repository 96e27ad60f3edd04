//! What set-up, agents and checks can reach, among servers that the test starts.

use longshore_harness::{Fleet, Site};

use crate::delivery::attempts;

/// Once as a plain request, and once through a tunnel.
fn reaches(site: &Site) -> String {
    format!(r#"for how in -s -p; do test "$(curl -sf $how {})" = '{}'; done"#, site.url(), Site::GREETING)
}

fn is_refused(site: &Site) -> String {
    format!("for how in -s -p; do if curl -sf $how {}; then exit 1; fi; done", site.url())
}

#[tokio::test]
async fn a_refused_host_is_shown_once_with_the_command_that_allows_it() {
    let (fleet, site) = (Fleet::start().await, Site::start().await);
    let refused = fleet.enqueue(&format!("{0}\n{0}\ntouch work", is_refused(&site))).await;
    fleet.delivered(&refused).await;
    let log = fleet.logs(&refused).await;
    let notes: Vec<_> = log.lines().filter(|line| line.starts_with("longshore: refused")).collect();
    assert_eq!((notes.len(), site.visits().len()), (1, 0), "{log}");

    let command: Vec<_> = notes[0].split('`').nth(1).unwrap().split(' ').collect();
    fleet.cli.ok(&command[1..]).await;
    let other = Site::at((site.address.ip(), 0).into()).await;
    let script = format!("set -e; {}; {}", reaches(&site), is_refused(&other));
    fleet.set_repo(&["--setup", &script, "--check", &format!("reaches={script}")]).await;
    let task = fleet.finished(&fleet.enqueue(&format!("{script}\ntouch work")).await, "delivered").await;
    assert_eq!(attempts(&task), ["author: done", "check: passed", "publish: pushed"]);
    assert!(other.visits().is_empty());
}

#[tokio::test]
async fn a_set_up_has_the_wider_rules_only_on_the_base_and_a_new_worker_learns_its_hosts() {
    let (mut fleet, site) = (Fleet::start().await, Site::start().await);
    let setup = format!("set -e; ls; {}", is_refused(&site));
    fleet.set_repo(&["--setup", &setup, "--check", "passes=true"]).await;
    let (task, address) = (fleet.enqueue_across_workers("touch edited").await, site.address);
    fleet.delivered(&task).await;

    let log = fleet.logs(&task).await;
    let (on_base, on_change) = log.rsplit_once("running set-up").unwrap();
    assert!(on_base.contains("the base is set up first") && !on_base.contains("edited\n"), "{log}");
    assert_eq!(on_base.matches(&format!("refused {address}, whose address is not public")).count(), 2, "{log}");
    assert!(on_change.contains("edited\n") && on_change.contains(&format!("refused {address}; allow")), "{log}");
    assert!(site.visits().is_empty());
}

#[tokio::test]
async fn the_checks_of_one_attempt_share_a_network_that_its_set_up_does_not() {
    let fleet = Fleet::start().await;
    let net = "$(readlink /proc/self/ns/net)";
    let first = format!("first=test {net} != $(cat ~/set-ups) && echo {net} > ~/checks");
    let second = format!("second=test {net} = $(cat ~/checks)");
    fleet.set_repo(&["--setup", &format!("echo {net} > ~/set-ups"), "--check", &first, "--check", &second]).await;
    fleet.delivered(&fleet.enqueue("touch work").await).await;
}

#[tokio::test]
async fn the_workers_own_proxy_is_used_and_its_password_stays_outside() {
    let mut fleet = Fleet::start().workers(0).await;
    let [proxy, far, near] = [Site::start().await, Site::start().await, Site::at(([127, 0, 0, 2], 0).into()).await];
    let url = format!("http://worker:hunter2@{}", proxy.address);
    let worker = fleet.worker("w1").env("HTTP_PROXY", &url).env("https_proxy", &url).env("ALL_PROXY", &url);
    worker.env("NO_PROXY", near.address.ip().to_string()).join().await;
    fleet.set_repo(&["--allow-host", &far.address.to_string(), "--allow-host", &near.address.to_string()]).await;
    fleet.cli.ok(&["agent", "set", "script", "--base-url", &far.url()]).await;

    let script = format!(
        r#"test -z "$(env | grep 'hunte[r]2')"; {}
        curl -sf {far}/plain; curl -sf -H "x-api-key: $LONGSHORE_MODEL_TOKEN" $LONGSHORE_MODEL_URL/v1/models
        curl -sp -m 5 {far}/tunnel || true; touch work"#,
        reaches(&near),
        far = far.url(),
    );
    fleet.delivered(&fleet.enqueue(&script).await).await;
    let asked = ["plain", "v1/models"].map(|path| format!("GET {}/{path}", far.url()));
    assert_eq!(proxy.request_lines(), [&*asked[0], &asked[1], &format!("CONNECT {}", far.address)]);
    assert!(proxy.visits().iter().all(|visit| visit.headers["proxy-authorization"] == "Basic d29ya2VyOmh1bnRlcjI="));
    assert_eq!((near.visits().len(), far.visits().len()), (2, 0));
}
