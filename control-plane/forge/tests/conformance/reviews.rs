//! Reading and writing reviews.

use std::collections::BTreeSet;

use longshore_harness::forge::{Change, User, Verdict};
use longshore_rules::pull::view::{LineComment, Login, NewReview, Place, PullNumber, ReviewState, ReviewVerdict};

use crate::scene::{Scene, login};

pub async fn reviews_and_comments_come_with_their_authors_and_lines(scene: &Scene<'_>) {
    let (Scene { forge, repo, client, .. }, pull) = (scene, scene.open("work").await);
    let (number, writer) = (pull.number, login(User::Writer));
    assert_eq!(client.discussion(number).await, Ok(Default::default()));
    let owed = async || BTreeSet::from_iter(client.pull(number).await.unwrap().requested_reviewers);
    for user in [User::Writer, User::Owner] {
        forge.change(repo, number.0, Change::RequestReview(user)).await;
    }
    assert_eq!(client.open_pulls().await.unwrap()[0].requested_reviewers.len(), 2);

    let on = [("notes.txt", 2, "Spell it out.")];
    forge.review(repo, number.0, User::Writer, Verdict::RequestChanges, "Not yet.", &on).await;
    for text in ["1st", "2nd", "3rd", "4th"] {
        forge.comment(repo, number.0, User::Outsider, text).await;
    }
    client.comment(number, "Noted.").await.unwrap();

    let said = client.discussion(number).await.unwrap();
    let [review] = &said.reviews[..] else { panic!("{said:#?}") };
    assert_eq!((&review.author, review.state), (&writer, ReviewState::ChangesRequested));
    assert!(review.commit.iter().all(|commit| *commit == pull.head));
    assert!(review.body == "Not yet." || said.comments.iter().any(|it| it.body == "Not yet." && it.author == writer));
    let written =
        |body: &str| said.comments.iter().find(|it| it.body == body).map(|it| (it.author.clone(), it.place.clone()));
    assert_eq!(
        written("Spell it out."),
        Some((writer.clone(), Some(Place { path: "notes.txt".into(), line: Some(2) })))
    );
    assert_eq!(written("4th"), Some((login(User::Outsider), None)));
    assert_eq!(written("Noted."), Some((login(User::Longshore), None)));
    assert_eq!(BTreeSet::from_iter(said.comments.iter().map(|it| &it.id)).len(), said.comments.len());
    assert_eq!(client.discussion(number).await.as_ref(), Ok(&said));

    assert_eq!(owed().await, [login(User::Owner)].into());
    for _ in 0..2 {
        client.request_review(number, std::slice::from_ref(&writer)).await.unwrap();
        assert_eq!(owed().await, [login(User::Owner), writer.clone()].into());
    }
    forge.review(repo, number.0, User::Writer, Verdict::Approve, "Good.", &[]).await;
    assert_eq!(client.discussion(number).await.unwrap().reviews.pop().unwrap().state, ReviewState::Approved);

    let people =
        [(login(User::Owner), true), (writer, true), (login(User::Outsider), false), (Login::new("nobody"), false)];
    for (who, writes) in people.into_iter().chain([(Login::unknown(), false)]) {
        assert_eq!(client.can_write(&who).await, Ok(writes), "{who}");
    }
}

pub async fn a_posted_review_loses_nothing(scene: &Scene<'_>) {
    let (Scene { forge, repo, client, .. }, own) = (scene, scene.open("own").await);
    let head = scene.push("theirs", "notes.txt", "one\ntwo\n").await;
    let theirs = PullNumber(forge.open_pull(repo, User::Writer, repo, "theirs").await);
    let on = |path: &str, line, body: &str| LineComment { path: path.into(), line, body: body.into() };
    let review = |commit, verdict, comments| NewReview { commit, verdict, body: "The marker.".into(), comments };

    let findings = vec![on("notes.txt", 2, "On its line.")];
    client.post_review(theirs, &review(head.clone(), ReviewVerdict::RequestChanges, findings)).await.unwrap();
    let said = forge.said(repo, theirs.0).await;
    assert!(said.iter().any(|it| it.body == "On its line." && it.place == Some(("notes.txt".into(), 2))), "{said:#?}");
    assert!(said.iter().any(|it| it.verdict == Some(Verdict::RequestChanges) && it.by == User::Longshore), "{said:#?}");
    client.post_review(theirs, &review(head, ReviewVerdict::Approve, vec![])).await.unwrap();
    assert_eq!(client.discussion(theirs).await.unwrap().reviews.pop().unwrap().state, ReviewState::Approved);

    let astray =
        vec![on("notes.txt", 1, "Fine."), on("notes.txt", 99, "Past the end."), on("absent.txt", 1, "Nowhere.")];
    client.post_review(own.number, &review(own.head, ReviewVerdict::Approve, astray)).await.unwrap();
    let said = client.discussion(own.number).await.unwrap();
    let all: String = said.reviews.iter().map(|it| &*it.body).chain(said.comments.iter().map(|it| &*it.body)).collect();
    assert_eq!(
        ["The marker.", "Fine.", "Past the end.", "Nowhere."].map(|text| all.matches(text).count()),
        [1; 4],
        "{all}"
    );
}
