//! GitHub, as its docs describe it and at the addresses of an Enterprise Server.

mod app;
mod checks;
mod graphql;
mod hooks;
mod issues;
mod limits;
mod merging;
mod pulls;
mod repos;
mod reviews;
mod shapes;

use std::collections::{BTreeMap, BTreeSet};

pub use app::App;
pub use limits::Limits;
use serde_json::{Value, json};

use crate::hosting::{
    Access, Delivery, Dialect, Event, Exchange, Host, Hosting, Pull, Reply, Repo, Request, violations,
};

pub type GitHub = Hosting<Api>;

/// What GitHub has beside the [`Host`]. Tests change it through [`Hosting::with`].
#[derive(Default)]
pub struct Api {
    pub app: Option<App>,
    pub limits: Limits,
    /// Tokens are fine-grained, and repos private.
    pub fine_grained: bool,
    /// Protection is of the classic sort, which admins pass over and others see only a part of. Else it is rulesets.
    pub classic_protection: bool,
    /// The merge methods that rulesets allow, if not all.
    pub ruleset_methods: Option<Vec<&'static str>>,
    /// Protection forbids merge commits.
    pub linear_history: bool,
    /// Rulesets and drafts are refused.
    pub free_plan: bool,
    /// Whether pull requests can be merged is not worked out yet.
    pub computing: bool,
    /// Issues have no sub-issues and no dependencies, as on Enterprise Server.
    pub flat_issues: bool,
    /// A search runs out of time after its first hit.
    pub slow_search: bool,
    /// Accounts that are gone, with their forks.
    pub deleted: BTreeSet<String>,
    /// The comments whose threads are resolved.
    pub resolved: BTreeSet<u64>,
    /// The workflow run of each check that is not in the first run of the first workflow.
    pub runs: BTreeMap<u64, Run>,
    /// Where logs are kept, if that is another fake. Each is at `/storage/ID`.
    pub log_store: Option<String>,
    /// By id. It holds a job's log from when it is asked for, and may be given those of another fake.
    pub stored_logs: BTreeMap<u64, String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Run {
    pub workflow: u64,
    pub suite: u64,
}

/// A request about one repo, by somebody who may see it.
struct Call<'a> {
    api: &'a mut Api,
    host: &'a mut Host,
    request: &'a Request,
    repo: String,
    by: String,
    access: Access,
}

/// The error is the reply that refuses.
type Outcome<T = Reply> = Result<T, Reply>;

impl Dialect for Api {
    const KIND: &'static str = "github";
    const PULL_PAGES: &'static str = "pull";
    const PULL_REFS: &'static str = "refs/pull";

    fn answer(&mut self, host: &mut Host, request: &Request) -> Reply {
        if let ["storage", job] = request.path()[..] {
            return self.stored_log(request, job);
        }
        if request.header("user-agent").is_none() {
            return Reply::text(403, "Request forbidden by administrative rules. Send a User-Agent header.");
        }
        let token = request.header("authorization").and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default();
        if let Some(reply) = self.app.as_mut().and_then(|app| app.answer(host, request, token)) {
            return reply.conditional(request);
        }
        if host.user_with_token(token).is_none() && self.app.as_ref().is_none_or(|app| !app.knows(token)) {
            return refusal(401, "Bad credentials");
        }
        let reply = self.limits.admit(request).and_then(|()| self.route(host, request, token));
        self.limits.count(request, reply.unwrap_or_else(|refusal| refusal).conditional(request))
    }

    fn announce(&self, host: &Host, event: &Event, secret: &str) -> Option<Delivery> {
        Some(hooks::delivery(host, event, secret))
    }

    fn git_access(&self, host: &Host, repo: &str, password: &str) -> Option<(String, Access)> {
        match host.user_with_token(password) {
            Some(user) => Some((user.login.clone(), host.repos[repo].access(&user.login))),
            None => self.app.as_ref()?.access(password, repo, "contents"),
        }
    }

    fn violations(exchanges: &[Exchange]) -> Vec<String> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/src/forge/github/contract.cjs");
        violations(script, exchanges.iter().filter(|exchange| exchange.request.segments[0] != "storage"))
    }
}

impl Api {
    fn route(&mut self, host: &mut Host, request: &Request, token: &str) -> Outcome {
        match (request.method.as_str(), &request.path()[..]) {
            ("POST", ["api", "graphql"]) => Ok(graphql::answer(self, host, request, token)),
            ("GET", ["api", "v3", "search", "issues"]) => Ok(issues::search(host, request, self.slow_search)),
            ("GET", ["api", "v3", "user"]) => {
                let user = host.user_with_token(token).ok_or_else(inaccessible)?;
                Ok(Reply::json(200, &shapes::profile(host, &user.login)))
            }
            (method, ["api", "v3", "repos", owner, name, rest @ ..]) => {
                let permission = match rest {
                    ["pulls", _, "merge"] | ["commits", _] | ["git" | "branches" | "compare", ..] => "contents",
                    ["pulls" | "issues" | "labels", ..] => "pull_requests",
                    ["commits", _, "check-runs"] => "checks",
                    ["commits", ..] => "statuses",
                    ["actions", ..] => "actions",
                    _ => "metadata",
                };
                self.call(host, request, token, &format!("{owner}/{name}"), permission)?.route(method, rest)
            }
            _ => Err(not_found()),
        }
    }

    /// An App's token needs `permission`.
    fn call<'a>(
        &'a mut self,
        host: &'a mut Host,
        request: &'a Request,
        token: &str,
        repo: &str,
        permission: &str,
    ) -> Outcome<Call<'a>> {
        let repo = host.repos.keys().find(|name| name.eq_ignore_ascii_case(repo)).ok_or_else(not_found)?.clone();
        let (by, access) = match host.user_with_token(token) {
            Some(user) => (user.login.clone(), host.repos[&repo].access(&user.login)),
            None => {
                let app = self.app.as_ref().filter(|app| app.access(token, &repo, "metadata").is_some());
                app.ok_or_else(not_found)?.access(token, &repo, permission).ok_or_else(inaccessible)?
            }
        };
        Ok(Call { api: self, host, request, repo, by, access })
    }
}

impl Call<'_> {
    fn route(&mut self, method: &str, path: &[&str]) -> Outcome {
        match (method, path) {
            ("GET", []) => Ok(Reply::json(200, &shapes::repo(self.host, &self.repo))),
            ("GET", ["git", "ref", "heads", branch @ ..]) => self.git_ref(&branch.join("/")),
            ("GET", ["branches", branch @ ..]) => self.branch(&branch.join("/")),
            ("GET", ["rules", "branches", branch @ ..]) => self.rules(&branch.join("/")),
            ("GET", ["compare", range]) => self.compare(range),
            ("GET", ["collaborators", login, "permission"]) => self.permission(login),
            ("GET", ["commits", commit]) => self.commit(commit),
            ("GET", ["commits", commit, "check-runs"]) => self.check_runs(commit),
            ("GET", ["commits", commit, "status"]) => self.statuses(commit),
            ("GET", ["actions", "runs"]) => Ok(self.workflow_runs()),
            ("GET", ["actions", "jobs", job, "logs"]) => self.job_log(job),
            ("GET", ["pulls"]) => Ok(self.list_pulls()),
            ("POST", ["pulls"]) => self.create_pull(),
            ("GET", ["issues"]) => Ok(self.list_issues()),
            ("POST", ["issues"]) => self.create_issue(),
            ("GET", ["labels"]) => Ok(self.list_labels()),
            ("POST", ["labels"]) => self.create_label(),
            (_, ["issues", number, rest @ ..]) if let Some(issue) = self.stored_issue(number) => {
                self.route_issue(method, &issue, rest)
            }
            (_, [section @ ("pulls" | "issues"), number, rest @ ..]) => {
                let pull = number.parse().ok().and_then(|number| self.stored().pulls.get(&number));
                self.route_pull(method, section, &pull.ok_or_else(not_found)?.clone(), rest)
            }
            _ => Err(not_found()),
        }
    }

    fn route_pull(&mut self, method: &str, section: &str, pull: &Pull, path: &[&str]) -> Outcome {
        match (method, section, path) {
            ("GET", "pulls", []) => Ok(self.show_pull(200, pull.number)),
            ("GET", "issues", []) => Ok(Reply::json(200, &self.pull_as_issue(pull.number))),
            ("PATCH", "pulls", []) => self.edit_pull(pull),
            ("PUT", "pulls", ["merge"]) => self.merge(pull),
            ("GET", "pulls", ["files"]) => Ok(self.files(pull)),
            ("POST", "pulls", ["requested_reviewers"]) => self.request_reviews(pull),
            ("GET", "pulls", ["reviews"]) => Ok(self.list(pull.reviews.iter().map(|it| self.review(pull, it)))),
            ("POST", "pulls", ["reviews"]) => self.create_review(pull),
            ("GET", _, ["comments"]) => Ok(self.comments(pull, section == "pulls")),
            ("POST", "issues", ["comments"]) => self.create_comment(pull),
            _ => Err(not_found()),
        }
    }

    fn stored(&self) -> &Repo {
        &self.host.repos[&self.repo]
    }

    /// The API's address of something in the repo.
    fn url(&self, path: &str) -> String {
        shapes::address(self.host, &format!("api/v3/repos/{}/{path}", self.repo))
    }

    fn list(&self, all: impl IntoIterator<Item = Value>) -> Reply {
        let page = self.request.page(all, 30);
        Reply::json(200, &page.items.into()).linked(page.link)
    }

    fn must_write(&self) -> Outcome<()> {
        if self.access >= Access::Write { Ok(()) } else { Err(inaccessible()) }
    }
}

fn refusal(status: u16, message: &str) -> Reply {
    Reply::json(status, &json!({"message": message, "documentation_url": shapes::DOCS, "status": status.to_string()}))
}

fn not_found() -> Reply {
    refusal(404, "Not Found")
}

fn inaccessible() -> Reply {
    refusal(403, "Resource not accessible by integration")
}

fn invalid(error: &Value) -> Reply {
    let message = if error.is_string() { "Unprocessable Entity" } else { "Validation Failed" };
    Reply::json(
        422,
        &json!({"message": message, "errors": [error], "documentation_url": shapes::DOCS, "status": "422"}),
    )
}
