//! From what people paste to a repo and a pull request.

use longshore_rules::{
    forge::{ForgeKind, Site},
    pull::view::{Check, CheckState, Login},
};

fn site(kind: ForgeKind, url: &str) -> Site {
    Site { kind, url: url.parse().unwrap() }
}

#[test]
fn a_repos_path_comes_from_any_spelling_of_its_url_and_the_token_goes_only_to_the_site() {
    let (github, gitlab) =
        (site(ForgeKind::GitHub, "https://github.com"), site(ForgeKind::GitLab, "https://x.test/git/"));
    for (site, url, path, served) in [
        (&github, "https://GitHub.com/Acme/API.git/", Some("acme/api"), true),
        (&github, "http://github.com/acme/api", Some("acme/api"), false),
        (&github, "git@github.com:acme/api.git", Some("acme/api"), false),
        (&github, "work:acme/api", Some("acme/api"), false),
        (&github, "ssh://git@ssh.github.com:443/acme/api.git", Some("acme/api"), false),
        (&github, "https://github.com.example.test/acme/api", None, false),
        (&github, "https://github.com/acme/api/tree/main", None, true),
        (&github, "/srv/api", None, false),
        (&github, "file:///srv/api", None, false),
        (&gitlab, "https://x.test/git/a/b/c.git", Some("a/b/c"), true),
        (&gitlab, "git@x.test:a/b/c.git", Some("a/b/c"), false),
        (&gitlab, "https://x.test/gitlab/a/b", None, false),
        (&gitlab, "https://x.test:8443/git/a/b", Some("a/b"), false),
    ] {
        assert_eq!((site.repo(url).as_ref().map(|it| it.as_str()), site.serves(url)), (path, served), "{url}");
    }
}

#[test]
fn a_pull_request_is_known_by_any_of_its_pages() {
    for (kind, path, found) in [
        (ForgeKind::GitHub, "acme/pull/pull/7/files?w=1#top", Some("acme/pull 7")),
        (ForgeKind::GitHub, "acme/api/pull/7.diff", Some("acme/api 7")),
        (ForgeKind::GitHub, "acme/api/issues/7", None),
        (ForgeKind::GitLab, "a/b/c/-/merge_requests/7/diffs", Some("a/b/c 7")),
        (ForgeKind::Gitea, "Acme/API/pulls/7", Some("acme/api 7")),
        (ForgeKind::Gitea, "acme/api/pulls/new", None),
    ] {
        let site = site(kind, "https://x.test");
        let read = site.pull(&format!(" https://x.test/{path}\n")).map(|(repo, number)| format!("{repo} {number}"));
        assert_eq!((read.as_deref(), site.pull(&format!("https://y.test/{path}"))), (found, None), "{path}");
    }
}

#[test]
fn a_person_cannot_pass_for_the_app_of_the_same_name() {
    assert_eq!(Login::bot("Lint"), Login::new("@lint[bot]"));
    assert!(Login::bot("lint").is_named("Lint") && !Login::new("lint").is_named("lint[bot]"));
}

#[test]
fn a_required_check_may_be_a_pattern() {
    let name = "ci / test (push)".into();
    let check = Check { name, state: CheckState::Passed, id: "1".into(), job: None, url: None, summary: String::new() };
    assert!(["ci / test (push)", "*", "ci / *", "*test*", "c*t*(push)"].iter().all(|it| check.answers(it)));
    assert!(!["ci", "lint*", "*test*ci*", "ci / test (push)*)"].iter().any(|it| check.answers(it)));
}
