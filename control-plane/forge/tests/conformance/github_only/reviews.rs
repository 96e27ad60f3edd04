//! Bots, deleted accounts, threads, and a review of a head that has moved.

use longshore_forge::Error;
use longshore_harness::{
    forge::{GitHub, TestForge, User},
    hosting::{Place, Verdict},
};
use longshore_rules::pull::view::{LineComment, Login, NewReview, PullNumber, ReviewVerdict};

use crate::scene::{Scene, login};

fn at(line: u64) -> Place {
    Place { path: "notes.txt".into(), line }
}

#[tokio::test]
async fn a_bot_has_one_name_and_what_a_deleted_account_left_can_be_read() {
    let github = GitHub::start().await;
    let Scene { repo, client, .. } = &Scene::on(&github).await;
    let fork = github.fork(repo, User::Outsider).await;
    github.checkout(&fork, User::Outsider).await.push("work", &[("notes.txt", "one\n")]).await;
    let number = PullNumber(github.open_pull(repo, User::Outsider, &fork, "work").await);
    github.with(|host, api| {
        host.user("Lint").bot = true;
        for by in ["Lint", "lint[bot]", "oscar"] {
            host.review(by, repo, number.0, Verdict::Comment, "Hm.", &[(at(1), "Here.".into())]);
        }
        api.deleted.insert("oscar".into());
    });

    let (said, authors) =
        (client.discussion(number).await.unwrap(), [Login::bot("lint"), Login::bot("lint"), Login::unknown()]);
    assert_eq!(Vec::from_iter(said.reviews.into_iter().map(|it| it.author)), authors);
    assert_eq!(Vec::from_iter(said.comments.into_iter().map(|it| it.author)), authors);
    assert!(client.open_pulls().await.unwrap()[0].fork);
    assert_eq!(client.can_write(&Login::bot("lint")).await, Ok(false));

    let asked = client.request_review(number, &[Login::bot("lint"), login(User::Outsider), login(User::Writer)]).await;
    assert!(matches!(asked, Err(Error::Refused { .. })));
    assert_eq!(github.pulls(repo).await[0].requested_reviewers, [User::Writer]);
}

#[tokio::test]
async fn a_resolved_thread_is_resolved_with_its_replies_and_an_outdated_comment_keeps_its_line() {
    let github = GitHub::start().await;
    let scene = Scene::on(&github).await;
    let number = scene.open("work").await.number;
    github.with(|host, api| {
        let inline = Vec::from_iter((1..=105).map(|line| (at(line), format!("On {line}."))));
        host.review("Wanda", &scene.repo, number.0, Verdict::RequestChanges, "Many.", &inline);
        api.resolved.insert(host.pull(&scene.repo, number.0).comments[103].id);
        host.comment("acme", &scene.repo, number.0, "Agreed.", Some(at(104)));
    });
    scene.push("work", "notes.txt", "changed\n").await;

    let comments = scene.client.discussion(number).await.unwrap().comments;
    let resolved = comments.iter().filter(|it| it.resolved).map(|it| (&*it.body, it.place.as_ref().unwrap().line));
    assert_eq!((comments.len(), Vec::from_iter(resolved)), (106, vec![("On 104.", Some(104)), ("Agreed.", Some(104))]));
}

#[tokio::test]
async fn findings_go_on_their_lines_where_the_diff_has_them_and_else_into_the_body() {
    let github = GitHub::start().await;
    let scene = Scene::on(&github).await;
    let pull = scene.open("work").await;
    let post = async |lines: &[u32]| {
        let comments = lines.iter().map(|&line| LineComment { path: "notes.txt".into(), line, body: "Look.".into() });
        let review = NewReview {
            commit: pull.head.clone(),
            verdict: ReviewVerdict::Comment,
            body: "So.".into(),
            comments: comments.collect(),
        };
        scene.client.post_review(pull.number, &review).await.unwrap();
        let mut said = scene.client.discussion(pull.number).await.unwrap();
        (said.reviews.pop().unwrap().body, said.reviews.len(), said.comments.len())
    };
    assert_eq!(post(&[3, 4]).await, ("So.\n\n`notes.txt:4`: Look.".into(), 0, 1));
    scene.push("work", "notes.txt", &"longer\n".repeat(9)).await;
    assert_eq!(post(&[9]).await, ("So.\n\n`notes.txt:9`: Look.".into(), 1, 1));
}
