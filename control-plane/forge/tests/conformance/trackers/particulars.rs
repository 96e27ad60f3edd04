//! What only one tracker has, and what only a fake can be made to do.

use std::time::{Duration, Instant};

use longshore_forge::{Error, Result};
use longshore_harness::{
    forge::{GitHub, GitLab, TestForge, User},
    tracker::{Jira, Linear, Plane, TestTracker},
};
use longshore_rules::tracker::{NewTicket, Query};

use super::{Scene, names};

fn refusal<T>(result: Result<T>) -> String {
    match result.err() {
        Some(Error::Refused { message, .. }) => message,
        other => panic!("{other:?} is no refusal"),
    }
}

#[tokio::test]
async fn github_polls_for_free_passes_over_pull_requests_and_may_not_know_of_blockers() {
    let github = GitHub::start().await;
    let scene @ Scene { board, client, .. } = &Scene::on(&github).await;
    let ((name, key), (_, child)) = (scene.file("Parent").await, scene.file("Child").await);
    github.with(|host, _| host.commit("acme", board.as_str(), "topic", &[("a", "a")]));
    let pull = github.open_pull(board.as_str(), User::Owner, board.as_str(), "topic").await;
    assert_eq!(scene.found(&[], &[], None).await, ["Parent", "Child"]);
    assert!(matches!(client.ticket(&board.ticket(pull)).await, Err(Error::NotFound(_))));

    let since = client.ticket(&child).await.unwrap().updated_at;
    client.changed(board, since).await.unwrap();
    let start = Instant::now();
    assert_eq!(client.changed(board, since).await.unwrap().len(), 1);
    assert_eq!(github.exchanges_since(start).iter().map(|it| it.reply.status).collect::<Vec<_>>(), [304]);

    github.with(|_, api| api.flat_issues = true);
    github.rewrite(&name, "- [ ] 2 tests\r\n- [x] #2: the child\r\n- [ ] #3\r\n- [ ] #1\r\n```\n- [ ] #9\n```").await;
    let relations = client.relations(&key).await.unwrap();
    assert_eq!((relations.blockers, relations.children.into_iter().map(|it| it.key).collect()), (None, vec![child]));
}

#[tokio::test]
async fn a_search_on_github_gives_the_oldest_thousand_of_those_that_have_the_labels() {
    let github = GitHub::start().await;
    let scene = Scene::on(&github).await;
    let mut last = String::new();
    for number in 0..=1000 {
        (last, _) = scene.file(&format!("Bug {number}")).await;
    }
    github.add_label(&last, "for an agent").await;
    let found = scene.found(&[], &[], Some("Bug")).await;
    assert_eq!((found.len(), &*found[0]), (1000, "Bug 0"));
    assert_eq!(scene.found(&[], &["for an agent"], Some("Bug")).await, ["Bug 1000"]);
    github.with(|_, api| api.slow_search = true);
    let cut_short = scene.client.search(&scene.board, &Query { native: Some("Bug".into()), ..Query::default() }).await;
    assert!(matches!(cut_short, Err(Error::Transient(why)) if why.contains("ran out of time")));
}

#[tokio::test]
async fn gitlab_takes_its_own_parameters_and_keeps_internal_notes_from_agents() {
    let gitlab = GitLab::start().await;
    let scene @ Scene { board, client, .. } = &Scene::on(&gitlab).await;
    let (name, key) = scene.file("By a writer").await;
    gitlab.file(board.as_str(), User::Outsider, "By another", "").await;
    assert_eq!(scene.found(&[], &[], Some("author_username=Wanda")).await, ["By a writer"]);
    let note = gitlab.with_ticket(&name, |host, id| host.note("acme", id, "Between us".into()));
    gitlab.with(|_, api| api.internal.insert(note.id));
    assert_eq!(client.comments(&key).await.unwrap(), []);
    assert!(refusal(client.label(&key, &names(&["a,b"]), &[]).await).contains("comma"));
    gitlab.add_label(&name, "agent").await;
    let placed_by = async || client.placed_by(&key, "agent", client.ticket(&key).await.unwrap().updated_at).await;
    assert!(placed_by().await.unwrap().is_some());
    gitlab.rewrite(&name, "- [x] a\nOther orders").await;
    assert_eq!(placed_by().await.unwrap(), None);
    gitlab.with(|_, api| api.requests_left = Some(0));
    assert_eq!(client.ticket(&key).await, Err(Error::RateLimited { wait: Duration::from_secs(60) }));
}

#[tokio::test]
async fn jira_says_what_its_workflow_and_its_limit_forbid() {
    let jira = Jira::start().await;
    let scene @ Scene { board, client, .. } = &Scene::on(&jira).await;
    let (name, key) = scene.file("One").await;
    let note = jira.with_ticket(&name, |host, id| host.note("acme", id, Default::default()));
    jira.with(|_, api| api.restricted.push(note.id));
    assert_eq!(client.comments(&key).await.unwrap(), []);
    jira.with(|_, api| api.unreachable = vec!["Done"]);
    assert!(refusal(client.move_to(&key, "Done").await).starts_with("APP-1 cannot go from Backlog to \"Done\""));
    let new = NewTicket { title: "Two".into(), state: Some("Done".into()), ..NewTicket::default() };
    assert!(refusal(client.create(board, &new).await).starts_with("APP-2 is made, but"));
    assert!(refusal(client.label(&key, &names(&["two words"]), &[]).await).contains("can't contain spaces"));
    let broken = Query { native: Some("nonsense".into()), ..Query::default() };
    assert!(refusal(client.search(board, &broken).await).contains("Error in the JQL"));
    assert_eq!(scene.found(&[], &["a\"b\\"], Some("text ~ \"order by\"")).await, [""; 0]);
    for title in ["First", "Second"] {
        client.link(&key, "https://example.test/pull/7", title).await.unwrap();
    }
    assert_eq!(jira.with_ticket(&name, |host, id| host.ticket(id).links.len()), 1);
    jira.with(|_, api| (api.unreachable, api.epics_only, api.contested) = (vec![], vec!["In Review"], true));
    let states = client.states(&key).await.unwrap();
    assert_eq!(["In Progress", "In Review"].map(|name| states.iter().any(|it| it.is(name))), [true, false]);
    assert!(matches!(client.move_to(&key, "Done").await, Err(Error::Transient(_))));
    jira.with(|_, api| api.contested = false);
    assert!(client.move_to(&key, "Done").await.unwrap().is("Done"));
    jira.with(|_, api| api.throttled = true);
    assert_eq!(client.ticket(&key).await, Err(Error::RateLimited { wait: Duration::from_secs(7) }));
}

#[tokio::test]
async fn a_guest_of_jira_does_not_steer_and_of_internal_notes_only_longshores_own_are_read() {
    let jira = Jira::start().await;
    let scene @ Scene { board, client, .. } = &Scene::on(&jira).await;
    let (name, key) = scene.file("One").await;
    let author = client.ticket(&key).await.unwrap().author;
    assert_eq!(client.may_steer(board, &author).await, Ok(true));
    jira.with(|_, api| (api.guests, api.internal) = (vec![User::Writer.login()], true));
    assert_eq!(client.may_steer(board, &author).await, Ok(false));

    for by in [User::Owner, User::Longshore] {
        jira.reply(&name, by, "Between us").await;
    }
    let own = client.comment(&key, "taken", "On it").await.unwrap();
    assert_eq!(client.comment(&key, "taken", "On it").await.as_ref(), Ok(&own));
    assert_eq!(client.comments(&key).await.unwrap(), [own]);
}

#[tokio::test]
async fn plane_is_polled_with_one_request_and_says_what_it_cannot_do() {
    let plane = Plane::start().await;
    let scene @ Scene { board, client, .. } = &Scene::on(&plane).await;
    for number in 0..150 {
        scene.file(&number.to_string()).await;
    }
    let (name, key) = scene.file("Last").await;
    let since = client.ticket(&key).await.unwrap().updated_at;
    client.changed(board, since).await.unwrap();
    let start = Instant::now();
    assert_eq!((client.changed(board, since).await.unwrap().len(), plane.exchanges_since(start).len()), (1, 1));

    client.link(&key, "https://example.test/pull/7", "A pull request").await.unwrap();
    assert_eq!(plane.with_ticket(&name, |host, id| host.ticket(id).links.len()), 1);
    let ((old, _), (open, open_key)) = (scene.file("Old").await, scene.file("Open").await);
    plane.block(&name, &old).await;
    plane.block(&name, &open).await;
    let archived = plane.with_ticket(&old, |_, id| id);
    plane.with(|_, api| api.archived.push(archived));
    let blockers = client.relations(&key).await.unwrap().blockers.unwrap();
    assert_eq!(blockers.into_iter().map(|it| it.key).collect::<Vec<_>>(), [open_key]);
    plane.with(|_, api| api.foreign = std::mem::take(&mut api.archived));
    assert_eq!(client.relations(&key).await.unwrap().blockers, None);
    plane.with(|_, api| (api.foreign, api.without_relations, api.mere_member) = (vec![], true, true));
    assert_eq!(client.relations(&key).await.unwrap().blockers, None);
    client.label(&key, &names(&["bug"]), &[]).await.unwrap();
    plane.drag(&name, "Triage").await;
    assert_eq!(client.triage(board).await.unwrap()[0].labels, ["bug"]);
    assert!(refusal(client.accept(&key, "Todo").await).starts_with("only an admin of APP"));
    assert_eq!(refusal(client.create(board, &NewTicket::default()).await), "This field may not be blank.");
    plane.with(|_, api| api.throttled = true);
    assert_eq!(client.ticket(&key).await, Err(Error::RateLimited { wait: Duration::from_secs(40) }));
}

#[tokio::test]
#[ignore = "needs emulate"]
async fn linear_takes_a_filter_and_tells_of_its_limit_in_a_bad_request() {
    let linear = Linear::start().await;
    let scene @ Scene { board, client, .. } = &Scene::on(&linear).await;
    let ((name, key), _) = (scene.file("High").await, scene.file("Plain").await);
    linear.prioritise(&name, "high").await;
    assert_eq!(scene.found(&[], &[], Some(r#"{"priority": {"eq": 2}}"#)).await, ["High"]);
    let labels: Vec<_> = (0..12).map(|number| format!("label {number}")).collect();
    client.label(&key, &labels, &[]).await.unwrap();
    assert_eq!(scene.found(&[], &labels.iter().map(String::as_str).collect::<Vec<_>>(), None).await, ["High"]);
    let broken = Query { native: Some("{priority: 2}".into()), ..Query::default() };
    assert!(refusal(client.search(board, &broken).await).contains("not a filter in JSON"));
    client.link(&key, "https://example.test/pull/7", "A pull request").await.unwrap();
    assert_eq!(linear.front.with(|_, front| front.attachments[0]["url"].clone()), "https://example.test/pull/7");
    linear.drag(&name, "Done").await;
    linear.front.with(|_, front| front.trashed.push(name));
    assert!(matches!(client.ticket(&key).await, Err(Error::NotFound(_))));
    let refused = |status| Error::Refused { status, message: "It failed".into() };
    for (status, kind, expected) in [
        (400, "lock timeout", Error::Transient("It failed".into())),
        (200, "usage limit exceeded", refused(403)),
        (200, "invalid input", refused(400)),
        (200, "authentication error", Error::BadCredentials("It failed".into())),
    ] {
        linear.front.with(|_, front| front.failing = Some((status, kind)));
        assert_eq!(client.ticket(&key).await, Err(expected), "{kind}");
    }
    linear.front.with(|_, front| front.throttled = true);
    assert!(matches!(client.ticket(&key).await, Err(Error::RateLimited { .. })));
}

#[tokio::test]
#[ignore = "needs emulate"]
async fn a_request_that_linears_schema_forbids_fails_its_test() {
    if std::env::var_os("LONGSHORE_TEST_LINEAR_SCHEMA").is_none() {
        return;
    }
    let linear = Linear::start().await;
    Scene::on(&linear).await.found(&[], &[], Some(r#"{"mood": {"eq": "good"}}"#)).await;
    let failure = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(linear))).unwrap_err();
    assert!(failure.downcast_ref::<String>().unwrap().contains("\"mood\" is not defined"));
}
