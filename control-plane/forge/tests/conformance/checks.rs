//! What CI reports, and noticing that something has happened.

use longshore_harness::{
    eventually,
    forge::{Change, Ci, User, Verdict},
};
use longshore_rules::pull::view::{CheckState, Pulse};

use crate::scene::Scene;

pub async fn checks_are_the_latest_of_each_name_with_their_logs(scene: &Scene<'_>) {
    let (Scene { forge, repo, client, .. }, head) = (scene, scene.open("work").await.head);
    assert_eq!(client.checks(&head).await, Ok(vec![]));

    let log = format!("{}the end: é\n", "a long line\n".repeat(10_000));
    for (name, state) in
        [("a", Ci::Passed), ("b", Ci::Failed), ("c", Ci::Pending), ("d", Ci::Failed), ("d", Ci::Passed)]
    {
        forge.report(repo, head.as_str(), name, state, &log).await;
    }
    let mut checks = client.checks(&head).await.unwrap();
    checks.sort_by_key(|check| check.name.clone());
    assert_eq!(
        Vec::from_iter(checks.iter().map(|check| (&*check.name, check.state))),
        [("a", CheckState::Passed), ("b", CheckState::Failed), ("c", CheckState::Pending), ("d", CheckState::Passed)]
    );
    let tail = client.log_tail(&checks[1], 100).await.unwrap();
    assert_eq!(tail.is_some(), forge.keeps_logs());
    assert!(tail.iter().all(|tail| tail.len() <= 100 && tail.trim_end().ends_with("the end: é")), "{tail:?}");

    forge.report(repo, head.as_str(), "b", Ci::Failed, "again").await;
    let again = client.checks(&head).await.unwrap();
    assert_ne!(again.iter().find(|check| check.name == "b").unwrap().id, checks[1].id);
    assert_eq!(client.checks(&scene.push("work", "notes.txt", "new\n").await).await, Ok(vec![]));
}

pub async fn a_pulse_changes_with_what_happens_and_only_then(scene: &Scene<'_>) {
    let (Scene { forge, repo, client, .. }, pull) = (scene, scene.open("work").await);
    let (number, head) = (pull.number.0, pull.head.as_str());
    let pulse = async || client.pulses(&[pull.number]).await.unwrap().remove(0);
    let differs = async |what: &str, before: Pulse, part: fn(&Pulse) -> &String| {
        eventually(what, async || Some(pulse().await).filter(|now| part(now) != part(&before))).await
    };
    let mut last = eventually("a steady pulse", async || {
        let first = pulse().await;
        (first == pulse().await).then_some(first)
    })
    .await;
    let base = last.base.clone();

    for state in [Ci::Pending, Ci::Failed, Ci::Passed] {
        forge.report(repo, head, "ci", state, "").await;
        last = differs("a check's result", last, |pulse| &pulse.own).await;
    }
    for verdict in [Verdict::RequestChanges, Verdict::Approve] {
        forge.review(repo, number, User::Writer, verdict, "So.", &[]).await;
        last = differs("a review", last, |pulse| &pulse.own).await;
    }
    forge.comment(repo, number, User::Writer, "Hello.").await;
    last = differs("a comment", last, |pulse| &pulse.own).await;
    forge.change(repo, number, Change::Label("ship")).await;
    last = differs("a label", last, |pulse| &pulse.own).await;
    scene.push("work", "notes.txt", "new\n").await;
    last = differs("a push", last, |pulse| &pulse.own).await;
    assert_eq!(last.base, base);

    let tip = scene.push("main", "other.txt", "x\n").await;
    last = differs("the base's tip", last, |pulse| &pulse.base).await;
    forge.report(repo, tip.as_str(), "ci", Ci::Failed, "").await;
    differs("the base's checks", last, |pulse| &pulse.base).await;
}
