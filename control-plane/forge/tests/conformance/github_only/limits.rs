//! What polling costs, and what happens at GitHub's limits.

use std::time::Duration;

use longshore_forge::{Error, Result};
use longshore_harness::forge::GitHub;
use longshore_rules::pull::view::PullNumber;

use crate::scene::Scene;

fn wait<T: std::fmt::Debug>(result: Result<T>) -> Duration {
    let Err(Error::RateLimited { wait }) = result else { panic!("{result:?}") };
    wait
}

#[tokio::test]
async fn each_limit_gives_the_wait_that_github_asks_for() {
    let github = GitHub::start().await;
    let scene = Scene::on(&github).await;
    let (client, numbers) = (&scene.client, [scene.open("work").await.number]);

    for (retry_after, seconds) in [(Some(7), 7), (None, 60)] {
        github.with(|_, api| api.limits.secondary = Some(retry_after));
        assert_eq!(
            [wait(client.open_pulls().await), wait(client.pulses(&numbers).await)],
            [Duration::from_secs(seconds); 2]
        );
    }
    github.with(|_, api| (api.limits.secondary, api.limits.hourly) = (None, 0));
    for wait in [wait(client.open_pulls().await), wait(client.pulses(&numbers).await)] {
        assert!(wait > Duration::from_mins(30), "{wait:?}");
    }
}

#[tokio::test]
async fn fifty_pulses_cost_one_request_and_an_unchanged_listing_none() {
    let github = GitHub::start().await;
    let scene = Scene::on(&github).await;
    let first = scene.open("work").await.number;
    github.with(|host, _| {
        let pull = host.pull(&scene.repo, first.0).clone();
        let copies = (2..=120).map(|number| (number, longshore_harness::hosting::Pull { number, ..pull.clone() }));
        host.repo(&scene.repo).pulls.extend(copies);
        host.close("acme", &scene.repo, 7);
    });
    let used = |resource| github.with(|_, api| api.limits.used[resource]);

    // The last does not exist, which GitHub answers with a null and an error beside the others.
    let numbers = Vec::from_iter((1..=121).map(PullNumber));
    let pulses = scene.client.pulses(&numbers).await.unwrap();
    assert_eq!((pulses.len(), used("graphql")), (119, 3));

    scene.push("main", "other.txt", "x\n").await;
    github.with(|_, api| api.computing = true);
    let after = scene.client.pulses(&numbers).await.unwrap();
    assert!(pulses.iter().zip(&after).all(|(before, after)| before.own == after.own && before.base != after.base));

    let (listed, before) = (scene.client.open_pulls().await.unwrap(), used("core"));
    assert_eq!((listed.len(), scene.client.open_pulls().await, used("core")), (119, Ok(listed), before));
}
