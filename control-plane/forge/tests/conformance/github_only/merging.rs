//! Both sorts of protection, and the merge queue.

use longshore_forge::{Error, Merged, Result};
use longshore_harness::forge::{Ci, GitHub, Protection, TestForge, User};
use longshore_rules::{
    forge::RepoPath,
    pull::view::{MergeMessage, MergeMethod, MergePolicy, Pull, PullState},
};

use crate::scene::{Scene, connection};

pub async fn merge(scene: &Scene<'_>, pull: &Pull) -> Result<Merged> {
    let message = MergeMessage { title: "Add the notes".into(), body: String::new() };
    scene.client.merge(pull.number, &pull.head, MergeMethod::Rebase, &message).await
}

async fn protected(github: &GitHub, up_to_date: bool) -> (Scene<'_>, Pull) {
    let scene = Scene::on(github).await;
    github.protect(&scene.repo, "main", Protection { checks: vec!["ci"], approvals: 0, up_to_date }).await;
    let pull = scene.open("work").await;
    (scene, pull)
}

#[tokio::test]
async fn the_policy_joins_the_settings_with_rulesets_or_classic_protection() {
    let github = GitHub::start().await;
    let (Scene { client, .. }, _) = protected(&github, true).await;
    let policy = |methods: &[MergeMethod], up_to_date| {
        Ok(MergePolicy { methods: methods.into(), required_checks: vec!["ci".into()], up_to_date, queue: false })
    };
    github.with(|_, api| (api.ruleset_methods, api.linear_history) = (Some(vec!["merge", "rebase"]), true));
    assert_eq!(client.merge_policy("main").await, policy(&[MergeMethod::Rebase], true));

    github.with(|_, api| (api.classic_protection, api.free_plan) = (true, true));
    assert_eq!(client.merge_policy("main").await, policy(&[MergeMethod::Squash, MergeMethod::Rebase], false));
}

#[tokio::test]
async fn an_admins_token_does_not_pass_over_protection() {
    let github = GitHub::start().await;
    let (scene, pull) = protected(&github, true).await;
    let client = connection(&github, &github.token(User::Owner)).repo(&RepoPath::parse(&scene.repo).unwrap());
    let scene = Scene { client, ..scene };
    github.with(|_, api| api.classic_protection = true);
    assert!(matches!(merge(&scene, &pull).await, Err(Error::Blocked(_))));

    github.with(|_, api| api.computing = true);
    assert!(matches!(merge(&scene, &pull).await, Err(Error::Transient(_))));
    scene.push("main", "other.txt", "x\n").await;
    assert_eq!(scene.client.merge_state(&pull).await.unwrap().conflict, None);

    github.with(|_, api| api.computing = false);
    github.report(&scene.repo, pull.head.as_str(), "ci", Ci::Passed, "").await;
    let state = scene.client.merge_state(&pull).await.unwrap();
    assert_eq!((state.behind, state.must_update, state.blocked), (true, true, None));
    assert_eq!(merge(&scene, &pull).await, Err(Error::Blocked("it must be up to date with its base".into())));
    assert!(github.pulls(&scene.repo).await[0].open);
}

#[tokio::test]
async fn a_push_between_the_look_and_the_merge_is_not_merged() {
    let github = GitHub::start().await;
    let scene = Scene::on(&github).await;
    for (branch, queue) in [("direct", false), ("queued", true)] {
        github.with(|host, _| host.repo(&scene.repo).protections.entry("main".into()).or_default().queue = queue);
        let (pull, hold) = (scene.open(branch).await, github.hold("POST", "/graphql"));
        let push = async {
            hold.reached().await;
            scene.push(branch, "late.txt", "x\n").await;
            drop(hold);
        };
        assert_eq!(tokio::join!(merge(&scene, &pull), push).0, Err(Error::StaleHead), "{branch}");
    }
}

#[tokio::test]
async fn a_queue_takes_the_pull_request_once_and_merges_it_on_top_of_the_base() {
    let github = GitHub::start().await;
    let (scene, pull) = protected(&github, true).await;
    let Scene { client, repo, .. } = &scene;
    github.with(|host, _| host.repo(repo).protections.get_mut("main").unwrap().queue = true);
    scene.push("main", "other.txt", "x\n").await;
    let policy = client.merge_policy("main").await.unwrap();
    assert_eq!((policy.queue, policy.up_to_date), (true, false));
    assert_eq!(merge(&scene, &pull).await, Err(Error::Blocked("Required status check \"ci\" is expected.".into())));

    github.report(repo, pull.head.as_str(), "ci", Ci::Passed, "").await;
    let outside = client.pulses(&[pull.number]).await;
    for _ in 0..2 {
        assert_eq!(merge(&scene, &pull).await, Ok(Merged::Queued));
    }
    assert!(client.merge_state(&pull).await.unwrap().queued && client.pulses(&[pull.number]).await != outside);

    github.with(|host, _| host.run_queue("github-merge-queue[bot]", repo));
    let PullState::Merged { by, .. } = client.pull(pull.number).await.unwrap().state else {
        panic!("it is not merged")
    };
    assert!(by.unwrap().is_bot());
    assert_eq!(scene.clone.git(&["ls-remote", "origin", "refs/pull/1/head"]).await[..40], *pull.head.as_str());
    assert_eq!(
        [scene.clone.read("main", "other.txt").await, scene.clone.read("main", "notes.txt").await],
        ["x", "one\ntwo\nthree"]
    );
}
