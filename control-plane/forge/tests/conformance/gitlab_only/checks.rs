//! GitLab's pipelines, limits and signed webhooks, on the fake.

use longshore_forge::{
    Error,
    webhook::{hint, is_authentic},
};
use longshore_harness::{
    forge::{Ci, GitLab, TestForge, User},
    hosting::{self, Change, Dialect, Event, Pull},
};
use longshore_rules::{
    forge::{ForgeKind, RepoPath},
    ids::Commit,
    pull::view::{CheckState, PullNumber},
};

use crate::scene::{Scene, connection, new_pull};

/// Each as `name: state`, and then its log.
async fn checks(scene: &Scene<'_>, commit: &Commit) -> Vec<String> {
    let mut lines = Vec::new();
    for check in scene.client.checks(commit).await.unwrap() {
        let log = scene.client.log_tail(&check, 100).await.unwrap().unwrap_or_default();
        lines.push(format!("{}: {:?} {log}", check.name, check.state).trim_end().to_owned());
    }
    lines
}

#[tokio::test]
async fn jobs_that_may_fail_child_pipelines_and_outside_statuses_are_told_apart() {
    let gitlab = GitLab::start().await;
    let scene = Scene::on(&gitlab).await;
    let head = scene.open("work").await.head;
    gitlab.with(|host, api| {
        api.may_fail.insert("lint".into());
        api.in_child.insert("unit".into());
        for (name, log) in [("lint", Some("untidy")), ("unit", Some("wrong")), ("jenkins", None)] {
            host.report(&scene.repo, head.as_str(), name, hosting::CheckState::Failed, log);
        }
    });
    let expected = ["child: Failed", "child / unit: Failed wrong", "jenkins: Failed", "lint: Skipped untidy"];
    assert_eq!(checks(&scene, &head).await, expected);

    let broken = scene.push("work", ".gitlab-ci.yml", "{").await;
    gitlab.with(|_, api| api.invalid.insert(broken.as_str().into()));
    assert_eq!(checks(&scene, &broken).await, ["pipeline: Failed"]);
}

#[tokio::test]
async fn a_merged_results_pipeline_counts_for_the_head_that_it_merged_and_no_later_one() {
    let gitlab = GitLab::start().await;
    let scene = Scene::on(&gitlab).await;
    let pull = scene.open("work").await;
    let merged = gitlab.with(|host, api| api.merge_for_pipeline(host, &scene.repo, pull.number.0));
    gitlab.report(&scene.repo, &merged, "test", Ci::Passed, "fine").await;
    assert_eq!(checks(&scene, &pull.head).await, ["test: Passed fine"]);
    assert_eq!(checks(&scene, &scene.push("work", "notes.txt", "new\n").await).await, [""; 0]);
}

#[tokio::test]
async fn a_forks_pipeline_is_found_in_the_fork() {
    let gitlab = GitLab::start().await;
    let scene = Scene::on(&gitlab).await;
    let fork = gitlab.fork(&scene.repo, User::Outsider).await;
    let head = gitlab.checkout(&fork, User::Outsider).await.push("work", &[("a", "x\n")]).await;
    gitlab.open_pull(&scene.repo, User::Outsider, &fork, "work").await;
    gitlab.report(&fork, &head, "test", Ci::Failed, "wrong").await;
    assert_eq!(checks(&scene, &Commit::parse(&head).unwrap()).await, ["test: Failed wrong"]);
}

#[tokio::test]
async fn long_lists_in_a_subgroup_are_read_whole_and_quiet_ones_cheaply() {
    let (gitlab, repo) = (GitLab::start().await, "acme/platform/api");
    let head = gitlab.with(|host, api| {
        api.checking = true;
        host.add_repo(repo);
        host.commit("acme", repo, "work", &[("a", "x\n")])
    });
    let client = connection(&gitlab, &gitlab.token(User::Owner)).repo(&RepoPath::parse(repo).unwrap());
    let first = client.create(&new_pull("work")).await.unwrap();
    gitlab.with(|host, _| {
        for number in 2..=250 {
            let copy = Pull { number, head: format!("{number:040}"), ..host.pull(repo, 1).clone() };
            host.repo(repo).pulls.insert(number, copy);
            host.comment("acme", repo, 1, "Hello.", None);
            host.report(repo, &head, &format!("job {number}"), hosting::CheckState::Passed, Some(""));
        }
    });
    assert_eq!(client.discussion(first.number).await.unwrap().comments.len(), 249);
    let checks = client.checks(&first.head).await.unwrap();
    assert_eq!(checks.iter().filter(|check| check.state == CheckState::Passed).count(), 249);
    assert_eq!(client.merge_state(&first).await.unwrap().conflict, None);

    let (all, sent) = (Vec::from_iter((1..=250).map(PullNumber)), gitlab.exchanges().len());
    let before = client.pulses(&all).await.unwrap();
    assert_eq!((before.len(), gitlab.exchanges().len() - sent), (250, 8));
    gitlab.report(repo, &format!("{:040}", 250), "test", Ci::Failed, "").await;
    let after = client.pulses(&all).await.unwrap();
    assert!(after[..249] == before[..249] && after[249].own != before[249].own);
}

#[tokio::test]
async fn a_throttled_request_says_how_long_to_wait() {
    let gitlab = GitLab::start().await;
    let scene = Scene::on(&gitlab).await;
    let head = scene.open("work").await.head;
    gitlab.with(|_, api| api.requests_left = Some(1));
    assert!(matches!(scene.client.checks(&head).await, Err(Error::RateLimited { wait }) if wait.as_secs() == 60));
}

#[tokio::test]
async fn a_signing_token_vouches_for_the_body() {
    let (gitlab, secret) = (GitLab::start().await, "whsec_YSBkdW1teSBrZXkgb2YgdGhpcnR5LXR3byBieXRlcy4=");
    let scene = Scene::on(&gitlab).await;
    let number = scene.open("work").await.number;
    let event = Event { by: "acme".into(), repo: scene.repo.clone(), change: Change::Edited(number.0) };
    let sent = gitlab.with(|host, api| api.announce(host, &event, secret)).unwrap();
    let headers = sent.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let authentic =
        |secret: &str, body: &str| is_authentic(ForgeKind::GitLab, secret.as_bytes(), &headers, body.as_bytes());
    assert!(authentic(secret, &sent.body));
    assert!(!authentic(secret, "{}") && !authentic("whsec_b3RoZXI=", &sent.body) && !authentic("whsec_", &sent.body));
    assert_eq!(hint(ForgeKind::GitLab, sent.body.as_bytes()).unwrap().pull, Some(number));
}
