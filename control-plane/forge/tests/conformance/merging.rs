//! How a pull request stands to its base, and merging it.

use longshore_forge::{Error, Merged};
use longshore_harness::{
    eventually,
    forge::{Change, Ci, Protection, User, Verdict},
};
use longshore_rules::{
    ids::Commit,
    pull::view::{MergeMessage, MergeMethod, PullState},
};

use crate::scene::{Scene, login};

pub async fn behind_and_conflict_follow_the_tip_of_the_base(scene: &Scene<'_>) {
    let (client, number) = (&scene.client, scene.open("work").await.number);
    let comes_to = async |tip: Commit, behind, conflict| {
        eventually(&format!("behind: {behind}, conflict: {conflict}"), async || {
            let state = client.merge_state(&client.pull(number).await.unwrap()).await.unwrap();
            ((&state.base_tip, state.behind, state.conflict) == (&tip, behind, Some(conflict))).then_some(())
        })
        .await;
    };
    comes_to(client.branch_tip("main").await.unwrap().unwrap(), false, false).await;
    comes_to(scene.push("main", "other.txt", "x\n").await, true, false).await;
    let tip = scene.push("main", "notes.txt", "different\n").await;
    comes_to(tip.clone(), true, true).await;
    scene.clone.force_push("work", &[("notes.txt", "both\n")]).await;
    comes_to(tip, false, false).await;

    scene.forge.change(&scene.repo, number.0, Change::Merge).await;
    let merged = PullState::Merged { by: Some(login(User::Owner)), commit: client.branch_tip("main").await.unwrap() };
    assert_eq!(client.pull(number).await.unwrap().state, merged);
    client.close(number).await.unwrap();
    assert!(matches!(client.pulls_from("work").await.unwrap()[0].state, PullState::Merged { .. }));
}

pub async fn only_the_exact_head_is_merged_and_only_as_the_repo_allows(scene: &Scene<'_>) {
    let (Scene { forge, repo, client, .. }, first) = (scene, scene.open("work").await);
    assert!(client.merge_policy("main").await.unwrap().methods.contains(&MergeMethod::Merge));
    forge.allow_only_squash(repo).await;
    forge.protect(repo, "main", Protection { checks: vec!["ci"], approvals: 1, up_to_date: false }).await;
    let policy = client.merge_policy("main").await.unwrap();
    assert_eq!((policy.methods, policy.queue), (vec![MergeMethod::Squash], false));
    // GitLab asks for a passing pipeline, and not for jobs by name.
    assert!(policy.required_checks == ["ci"] || forge.kind() == "gitlab", "{:?}", policy.required_checks);

    let (number, head) = (first.number, scene.push("work", "notes.txt", "final\n").await);
    let pull = scene.pull_when(number, |pull| pull.head == head).await;
    let message = MergeMessage { title: "Add the notes".into(), body: "Because.".into() };
    let merge = async |head: &Commit| {
        let settled = |result: &Result<_, _>| !matches!(result, Err(Error::Transient(_)));
        let ask = async || Some(client.merge(number, head, MergeMethod::Squash, &message).await).filter(settled);
        eventually("an answer to a merge", ask).await
    };
    forge.report(repo, head.as_str(), "ci", Ci::Passed, "").await;
    assert!(matches!(merge(&head).await, Err(Error::Blocked(_))));
    eventually("a reason", async || client.merge_state(&pull).await.unwrap().blocked).await;

    forge.review(repo, number.0, User::Writer, Verdict::Approve, "Good.", &[]).await;
    eventually("no reason", async || client.merge_state(&pull).await.unwrap().blocked.is_none().then_some(())).await;
    assert_eq!(merge(&first.head).await, Err(Error::StaleHead));
    assert_eq!(client.pull(number).await.unwrap().state, PullState::Open);

    assert_eq!(merge(&head).await, Ok(Merged::Now));
    assert_eq!(scene.clone.read("main", "notes.txt").await, "final");
    let (log, state) =
        (scene.clone.git(&["log", "--format=%s", "origin/main"]).await, client.pull(number).await.unwrap().state);
    assert!(log.starts_with("Add the notes") && log.lines().count() == 2, "{log}");
    assert!(matches!(state, PullState::Merged { by: Some(by), .. } if by == login(User::Longshore)));
}
