//! Every fake holds its traffic to GitHub's descriptions when it is dropped. This shows that it can object.

use longshore_harness::{
    forge::{GitHub, GitHubApi},
    hosting::{Dialect, Exchange},
};

use crate::scene::Scene;

#[tokio::test]
#[ignore = "needs GitHub's descriptions, which scripts/test --all installs"]
async fn traffic_that_github_does_not_describe_is_caught() {
    let github = GitHub::start().await;
    let scene = Scene::on(&github).await;
    scene.client.merge_state(&scene.open("work").await).await.unwrap();
    let [create, query, compare] = &github.exchanges()[..] else { panic!("{:#?}", github.exchanges()) };

    let spoil = |exchange: &Exchange, from: &str, to: &str| {
        let mut spoiled = exchange.clone();
        spoiled.request.url = exchange.request.url.as_str().replace(from, to).parse().unwrap();
        spoiled.request.body = exchange.request.body.to_string().replace(from, to).parse().unwrap();
        spoiled
    };
    let misreport = |exchange: &Exchange, from: &str, to: &str| {
        let mut spoiled = exchange.clone();
        spoiled.reply.body = exchange.reply.body.replace(from, to);
        spoiled
    };
    let (spoiled, objections): (Vec<_>, Vec<_>) = [
        (spoil(create, "/pulls", "/pull"), "has no such operation"),
        (spoil(create, "\"head\"", "\"from\""), "required property 'head'"),
        (spoil(create, "\"draft\"", "\"is_draft\""), "additional properties"),
        (spoil(compare, "per_page", "limit"), "has no parameter limit"),
        (spoil(query, "isDraft", "draft"), "Cannot query field \"draft\""),
        (misreport(create, "\"locked\":false", "\"locked\":0"), "reply/locked must be boolean"),
        (misreport(compare, "behind_by", "behind"), "required property 'behind_by'"),
        (misreport(query, "\"CLEAN\"", "\"TIDY\""), "cannot represent value: \"TIDY\""),
        (misreport(query, "\"reviewDecision\"", "\"decision\""), "not what was asked for"),
    ]
    .into_iter()
    .unzip();
    let violations = GitHubApi::violations(&spoiled).join("\n");
    for objection in objections {
        assert!(violations.contains(objection), "{objection}\n{violations}");
    }
}
