//! Opening, finding, listing and ending pull requests.

use longshore_forge::Error;
use longshore_harness::forge::{Change, User};
use longshore_rules::{
    forge::RepoPath,
    pull::view::{NewPull, Pull, PullEdit, PullNumber, PullState},
};

use crate::scene::{Scene, connection, login, new_pull, site};

pub async fn a_branch_has_one_open_pull_request_which_is_found_edited_closed_and_reopened(scene: &Scene<'_>) {
    let (client, branch) = (&scene.client, "longshore/7-a+b#c");
    assert_eq!(client.branch_tip(branch).await, Ok(None));
    let head = scene.push(branch, "notes.txt", "one\n").await;
    assert_eq!(client.pulls_from(branch).await, Ok(vec![]));

    let new = NewPull { draft: true, ..new_pull(branch) };
    let number = client.create(&new).await.unwrap().number;
    assert_eq!(client.create(&new).await, Err(Error::Duplicate));
    assert_eq!(client.branch_tip(branch).await, Ok(Some(head.clone())));
    let pull = scene.pull_when(number, |pull| pull.head == head).await;
    assert_eq!((&pull.title, &pull.body, pull.draft, pull.fork), (&new.title, &new.body, true, false));
    assert_eq!((&*pull.head_branch, &*pull.base_branch), (branch, "main"));
    assert_eq!((pull.author, pull.state), (login(User::Longshore), PullState::Open));
    assert_eq!(site(scene.forge).pull(&pull.url), Some((RepoPath::parse(&scene.repo).unwrap(), number)));

    client.edit(number, &PullEdit { title: Some("Other".into()), body: None }).await.unwrap();
    assert_eq!(client.pull(number).await.unwrap().body, new.body);
    client.edit(number, &PullEdit { title: None, body: Some("More".into()) }).await.unwrap();
    let seen = scene.forge.pulls(&scene.repo).await.remove(0);
    assert_eq!((&*seen.title, &*seen.body, seen.draft), ("Other", "More", true));

    let found =
        async || Vec::from_iter(client.pulls_from(branch).await.unwrap().into_iter().map(|it| (it.body, it.state)));
    for _ in 0..2 {
        client.close(number).await.unwrap();
        assert_eq!(found().await, [("More".to_owned(), PullState::Closed)]);
    }
    for _ in 0..2 {
        client.reopen(number).await.unwrap();
        assert_eq!(found().await, [("More".to_owned(), PullState::Open)]);
    }

    scene.push("release", "other.txt", "x\n").await;
    scene.forge.change(&scene.repo, number.0, Change::Base("release")).await;
    scene.forge.change(&scene.repo, number.0, Change::Label("ship it")).await;
    let found = client.pulls_from(branch).await.unwrap().remove(0);
    assert_eq!((&*found.base_branch, found.labels), ("release", vec!["ship it".to_owned()]));
}

pub async fn listings_span_pages_and_tell_a_fork_from_the_repos_own_branch(scene: &Scene<'_>) {
    let (Scene { forge, repo, client, .. }, mut own) = (scene, Vec::new());
    let fork = forge.fork(repo, User::Outsider).await;
    let theirs = forge.checkout(&fork, User::Outsider).await.push("a", &[("theirs.txt", "x\n")]).await;
    let forked = PullNumber(forge.open_pull(repo, User::Outsider, &fork, "a").await);
    for branch in ["a", "b", "c", "d"] {
        own.push(scene.open(branch).await.number);
    }
    client.close(own[1]).await.unwrap();

    let numbers = |pulls: Vec<Pull>| Vec::from_iter(pulls.iter().map(|pull| (pull.number, pull.fork)));
    let mut open = numbers(client.open_pulls().await.unwrap());
    open.sort();
    assert_eq!(open, [(forked, true), (own[0], false), (own[2], false), (own[3], false)]);
    assert_eq!(client.pulses(&own).await.unwrap().len(), 3);
    assert_eq!(numbers(client.pulls_from("a").await.unwrap()), [(own[0], false)]);

    let pull = client.pull(forked).await.unwrap();
    assert_eq!((pull.head.as_str(), pull.author), (&*theirs, login(User::Outsider)));
    let credential = client.git_credential().await.unwrap();
    let url = forge.git_url(repo).replacen("://", &format!("://{}:{}@", credential.username, credential.password), 1);
    assert!(scene.clone.git(&["ls-remote", &url, &site(*forge).kind.head_ref(forked)]).await.starts_with(&theirs));
}

pub async fn failures_say_what_to_do_next(scene: &Scene<'_>) {
    let Scene { forge, client, .. } = scene;
    let good = connection(*forge, &forge.token(User::Writer));
    assert_eq!(good.whoami().await, Ok(login(User::Writer)));

    let wrong = connection(*forge, "0123456789012345678901234567890123456789").whoami().await.unwrap_err();
    assert!(matches!(wrong, Error::BadCredentials(_)) && !wrong.to_string().contains("0123456789"), "{wrong:?}");
    assert!(matches!(client.pull(PullNumber(99)).await, Err(Error::NotFound(_))));
    let absent = good.repo(&RepoPath::parse("acme/absent").unwrap());
    assert!(matches!(absent.open_pulls().await, Err(Error::NotFound(_))));
    assert!(matches!(absent.pulses(&[PullNumber(1)]).await, Err(Error::NotFound(_))));
    assert!(matches!(client.create(&new_pull("absent")).await, Err(Error::NotFound(_) | Error::Refused { .. })));

    forge.set_down(true).await;
    assert!(matches!(client.open_pulls().await, Err(Error::Transient(_))));
    assert!(matches!(client.branch_tip("main").await, Err(Error::Transient(_))));
    forge.set_down(false).await;
    assert_eq!(client.open_pulls().await, Ok(vec![]));
}
