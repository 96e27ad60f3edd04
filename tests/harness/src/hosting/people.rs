//! Every fake as a [`TestForge`]: what people and CI do happens on the host, with no API in between.

use async_trait::async_trait;

use super::{Access, CheckState, Dialect, Hook, Hosting, Method, Place, Protection, Pull, PullState, Verdict};
use crate::forge::{self, Change, Ci, Said, Seen, TestForge, User};

const OWNER: User = User::Owner;

#[async_trait]
impl<D: Dialect> TestForge for Hosting<D> {
    fn kind(&self) -> &'static str {
        D::KIND
    }

    fn url(&self) -> String {
        self.origin.clone()
    }

    fn token(&self, user: User) -> String {
        self.with(|host, _| host.user(user.login()).token.clone())
    }

    fn keeps_logs(&self) -> bool {
        true
    }

    async fn create_repo(&self, name: &str) -> String {
        self.with(|host, _| {
            for user in User::ALL {
                host.user(user.login());
            }
            let repo = host.add_repo(&format!("{}/{name}", OWNER.login()));
            repo.members.extend([User::Longshore, User::Writer].map(|user| (user.login().into(), Access::Write)));
            repo.name.clone()
        })
    }

    async fn fork(&self, repo: &str, by: User) -> String {
        self.with(|host, _| host.fork(repo, by.login()))
    }

    async fn protect(&self, repo: &str, branch: &str, protection: forge::Protection) {
        let protection = Protection {
            checks: protection.checks.into_iter().map(Into::into).collect(),
            approvals: protection.approvals as usize,
            up_to_date: protection.up_to_date,
            queue: false,
        };
        self.with(|host, _| host.repo(repo).protections.insert(branch.into(), protection));
    }

    async fn allow_only_squash(&self, repo: &str) {
        self.with(|host, _| host.repo(repo).methods = vec![Method::Squash]);
    }

    async fn add_webhook(&self, repo: &str, url: &str, secret: &str) {
        self.with(|host, _| host.hooks.push(Hook { repo: repo.into(), url: url.into(), secret: secret.into() }));
    }

    async fn open_pull(&self, repo: &str, by: User, from: &str, branch: &str) -> u64 {
        self.with(|host, _| host.open_pull(by.login(), repo, (from, branch), "main", &format!("Merge {branch}"), ""))
    }

    async fn change(&self, repo: &str, number: u64, change: Change<'_>) {
        let by = OWNER.login();
        self.with(|host, _| match change {
            Change::Close => host.close(by, repo, number),
            Change::Reopen => host.reopen(by, repo, number),
            Change::Merge => drop(host.merge(by, repo, number, Method::Merge, "Merge a pull request").unwrap()),
            Change::Base(base) => host.edit(by, repo, number, |pull| pull.base = base.into()),
            Change::Label(label) => host.edit(by, repo, number, |pull| pull.labels.push(label.into())),
            Change::RequestReview(of) => host.edit(by, repo, number, |pull| pull.request_review(of.login())),
        });
    }

    async fn review(
        &self,
        repo: &str,
        number: u64,
        by: User,
        verdict: forge::Verdict,
        body: &str,
        on: &[(&str, u32, &str)],
    ) {
        let verdict = match verdict {
            forge::Verdict::Approve => Verdict::Approve,
            forge::Verdict::RequestChanges => Verdict::RequestChanges,
            forge::Verdict::Comment => Verdict::Comment,
        };
        let inline = on.iter().map(|&(path, line, text)| (Place { path: path.into(), line: line.into() }, text.into()));
        self.with(|host, _| host.review(by.login(), repo, number, verdict, body, &inline.collect::<Vec<_>>()));
    }

    async fn comment(&self, repo: &str, number: u64, by: User, body: &str) {
        self.with(|host, _| host.comment(by.login(), repo, number, body, None));
    }

    async fn report(&self, repo: &str, commit: &str, name: &str, state: Ci, log: &str) {
        let state = match state {
            Ci::Pending => CheckState::Pending,
            Ci::Passed => CheckState::Passed,
            Ci::Failed => CheckState::Failed,
        };
        self.with(|host, _| host.report(repo, commit, name, state, Some(log)));
    }

    async fn pulls(&self, repo: &str) -> Vec<Seen> {
        let seen = |pull: &Pull| Seen {
            number: pull.number,
            url: format!("{}/{repo}/{}/{}", self.origin, D::PULL_PAGES, pull.number),
            title: pull.title.clone(),
            body: pull.body.clone(),
            open: pull.is_open(),
            merged: matches!(pull.state, PullState::Merged { .. }),
            draft: pull.draft,
            head: pull.head.clone(),
            head_branch: pull.branch.clone(),
            base_branch: pull.base.clone(),
            requested_reviewers: pull.requested.iter().filter_map(|login| user(login)).collect(),
        };
        self.with(|host, _| host.repo(repo).pulls.values().map(seen).collect())
    }

    async fn said(&self, repo: &str, number: u64) -> Vec<Said> {
        let pull = self.with(|host, _| host.pull(repo, number).clone());
        let reviews = pull.reviews.into_iter().filter_map(|review| {
            let verdict = match review.verdict {
                Verdict::Approve => forge::Verdict::Approve,
                Verdict::RequestChanges => forge::Verdict::RequestChanges,
                Verdict::Comment | Verdict::Dismissed => forge::Verdict::Comment,
            };
            Some(Said { by: user(&review.author)?, body: review.body, verdict: Some(verdict), place: None })
        });
        let comments = pull.comments.into_iter().filter_map(|comment| {
            let place = comment.place.map(|place| (place.path, place.line.try_into().unwrap()));
            Some(Said { by: user(&comment.author)?, body: comment.body, verdict: None, place })
        });
        reviews.chain(comments).collect()
    }

    async fn set_down(&self, down: bool) {
        self.set_api_down(down);
        self.set_git_down(down);
    }
}

/// Longshore's own account may be an App's.
fn user(login: &str) -> Option<User> {
    User::ALL.into_iter().find(|user| user.login() == login.trim_end_matches("[bot]"))
}
