//! Webhooks as the forge sends them.

use std::sync::{Arc, Mutex};

use axum::{Router, body::Bytes, http::HeaderMap};
use longshore_forge::webhook::{Hint, hint, is_authentic};
use longshore_harness::{
    eventually,
    forge::{Change, Ci, User, Verdict},
};
use longshore_rules::forge::RepoPath;

use crate::{
    http::Server,
    scene::{Scene, site},
};

const SECRET: &str = "a dummy secret";

pub async fn webhooks_are_authentic_and_say_what_to_look_at(scene: &Scene<'_>) {
    let (Scene { forge, repo, .. }, pull) = (scene, scene.open("work").await);
    let (kind, received) = (site(*forge).kind, Arc::new(Mutex::new(Vec::<(HeaderMap, Bytes)>::new())));
    let keep = received.clone();
    let receive = move |headers: HeaderMap, body: Bytes| async move { keep.lock().unwrap().push((headers, body)) };
    let server = Server::start(Router::new().fallback(receive)).await;
    forge.add_webhook(repo, server.url.as_str(), SECRET).await;
    let arrives = async |what: &str, wanted: &dyn Fn(&Hint) -> bool| {
        let (headers, body) = eventually(what, async || {
            let taken = std::mem::take(&mut *received.lock().unwrap());
            assert!(taken.iter().all(|(headers, body)| is_authentic(kind, SECRET.as_bytes(), headers, body)));
            taken.into_iter().find(|(_, body)| hint(kind, body).is_some_and(|hint| wanted(&hint)))
        })
        .await;
        assert_eq!(hint(kind, &body).unwrap().repo, RepoPath::parse(repo).unwrap());
        assert!(!is_authentic(kind, b"another secret", &headers, &body));
        assert!(!is_authentic(kind, SECRET.as_bytes(), &HeaderMap::new(), &body));
    };
    let of_the_pull = |hint: &Hint| hint.pull == Some(pull.number);

    forge.report(repo, pull.head.as_str(), "ci", Ci::Failed, "").await;
    arrives("a check's webhook", &|hint| hint.commit.as_ref() == Some(&pull.head)).await;
    forge.comment(repo, pull.number.0, User::Writer, "Hello.").await;
    arrives("a comment's webhook", &of_the_pull).await;
    forge.review(repo, pull.number.0, User::Writer, Verdict::RequestChanges, "No.", &[]).await;
    arrives("a review's webhook", &of_the_pull).await;
    scene.push("main", "other.txt", "x\n").await;
    arrives("a push's webhook", &|hint| hint.branch.as_deref() == Some("main")).await;
    forge.change(repo, pull.number.0, Change::Close).await;
    arrives("a closing's webhook", &of_the_pull).await;
}
