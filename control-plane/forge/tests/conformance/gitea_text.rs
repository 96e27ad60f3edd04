//! An agent's words on a real Gitea, beside the same words as a person writes them.

use longshore_harness::{
    eventually,
    forge::{Change, Gitea, TestForge, User},
};
use longshore_rules::{
    ids::TaskId,
    pull::{
        text,
        view::{MergeMethod, NewPull, PullNumber},
    },
    task::{Finding, Review},
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::scene::{Scene, new_pull};

#[tokio::test]
#[ignore = "needs Gitea"]
async fn an_agents_words_notify_nobody_close_nothing_and_load_nothing() {
    let gitea = Gitea::start().await;
    let scene = Scene::on(&gitea).await;
    let (repo, id) = (&scene.repo, TaskId(Default::default()));
    let get = async |by, path: &str| gitea.api(by, Method::GET, path, Value::Null).await;
    for _ in 1..=2 {
        gitea.api(User::Owner, Method::POST, &format!("repos/{repo}/issues"), json!({"title": "A bug"})).await;
    }
    let title = |issue| format!("WIP: fixes #{issue} for @oscar");
    let words = |issue| {
        let url = format!("{}/{repo}/issues/{issue}", gitea.url());
        format!(
            "@oscar (@oscar) this fixes #{issue}\n\nCloses: {repo}#{issue} and resolves {url}\n\n\
             ![a]({url}/a.png) [[b.png]] <img src=\"{url}/c.png\">\n\n```\nnever closed"
        )
    };

    let head = scene.push("ours", "notes.txt", "one\n").await;
    let ours = NewPull { title: text::title(&title(1)), body: text::comment(id, &words(1)), ..new_pull("ours") };
    let pull = scene.client.create(&ours).await.unwrap();
    assert!(!pull.draft);
    let path = Some("notes.txt".into());
    let finding = Finding { title: words(1), blocking: false, body: Some(words(1)), path, line: Some(1) };
    let review =
        Review { commit: head.clone(), approved: true, summary: words(1), findings: vec![finding], criteria: vec![] };
    let review = text::review(id, &review, &[]);
    scene.client.post_review(pull.number, &review).await.unwrap();
    let message = text::merge_message(&title(1), id);
    eventually("the merge", async || scene.client.merge(pull.number, &head, MergeMethod::Squash, &message).await.ok())
        .await;

    scene.push("theirs", "other.txt", "x\n").await;
    let theirs = scene.client.create(&NewPull { body: words(2), ..new_pull("theirs") }).await.unwrap().number;
    gitea.change(repo, theirs.0, Change::Merge).await;

    // Gitea has dealt with the first pull request by the time that it has dealt with the second.
    let state = async |issue| get(User::Owner, &format!("repos/{repo}/issues/{issue}")).await["state"].take();
    eventually("the person's words to close their issue", async || (state(2).await == "closed").then_some(())).await;
    assert_eq!(state(1).await, "open");
    let notified = eventually("the person's words to notify", async || {
        let threads = get(User::Outsider, "notifications?all=true").await;
        let number = |it: &Value| {
            PullNumber(it["subject"]["url"].as_str().unwrap().rsplit('/').next().unwrap().parse().unwrap())
        };
        Some(Vec::from_iter(threads.as_array().unwrap().iter().map(number))).filter(|numbers| numbers.contains(&theirs))
    });
    assert_eq!(notified.await, [theirs]);

    let images = async |text: &str| {
        let render =
            reqwest::Client::builder().no_proxy().build().unwrap().post(format!("{}/api/v1/markdown", gitea.url()));
        let render = render
            .bearer_auth(gitea.token(User::Owner))
            .json(&json!({"Text": text, "Mode": "comment", "Context": repo}));
        render.send().await.unwrap().error_for_status().unwrap().text().await.unwrap().matches("<img").count()
    };
    assert_ne!(images(&words(2)).await, 0);
    assert_eq!((images(&ours.body).await, images(&review.body).await), (0, 0));
}
