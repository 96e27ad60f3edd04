//! A task with a scripted forge around it.

mod ci;
mod histories;
mod merging;
mod pace;
mod people;
mod reviews;
mod theirs;

use std::time::Duration;

use jiff::Timestamp;
use longshore_rules::{
    pull::{
        self, Basis, Details, News, Next, Observation, Pace, Policy, Sight,
        view::{
            Check, CheckState, Comment, Discussion, Login, MergeMethod, MergePolicy, MergeState, Place, Pull,
            PullNumber, PullState, Review, ReviewState,
        },
    },
    task::{Input, PullRequest, State},
};

use crate::run::{Run, commit, workflow};

pub const WAIT: &str = "publish.follow";
pub const MERGED: PullState = PullState::Merged { by: None, commit: None };

pub struct Forge {
    pub run: Run,
    pub pull: Pull,
    pub discussion: Discussion,
    pub details: Details,
}

/// Word that the task's pull request is in this state, and no more.
pub fn is(run: &Run, state: PullState) -> Input {
    let sight = Sight { pull: pull(run, state), discussion: Discussion::default(), details: None };
    news(News::Seen(Box::new(sight)))
}

pub fn news(news: News) -> Input {
    Input::PullRequest(Box::new(Observation { look: 1, news }))
}

fn pull(run: &Run, state: PullState) -> Pull {
    let target = &run.task.target;
    Pull {
        number: PullNumber(7),
        url: "https://git.example/api/pulls/7".into(),
        title: "Fix the login".into(),
        body: String::new(),
        author: Login::new("longshore"),
        state,
        draft: false,
        head: target.tip.clone().unwrap_or(commit(0)),
        head_branch: target.branch.clone(),
        fork: false,
        base_branch: target.base_branch.clone().unwrap_or("main".into()),
        labels: vec![],
        requested_reviewers: vec![],
        updated: String::new(),
    }
}

pub fn check(name: &str, state: CheckState) -> Check {
    Check { name: name.into(), state, id: name.into(), job: None, url: None, summary: String::new() }
}

impl Run {
    pub fn sees(&mut self, state: PullState) -> &mut Self {
        self.feed(is(self, state))
    }
}

impl Forge {
    /// A task whose pull request has just been opened. Of the people, `wanda` and `will` may write.
    pub fn new() -> Self {
        let mut run = Run::new(workflow("quick"), |target| target.pull_request = PullRequest::Wanted);
        run.edits().passes().pushes();
        Self::around(run)
    }

    pub fn around(run: Run) -> Self {
        let details = Details {
            basis: Basis::of(&run.task),
            at: Timestamp::UNIX_EPOCH,
            pace: Pace(Duration::from_secs(60)),
            policy: Policy::default(),
            auto_merge: false,
            queue_paused_by: None,
            branch_tip: run.task.target.tip.clone(),
            merge: MergeState {
                base_tip: commit(0),
                conflict: Some(false),
                behind: false,
                must_update: false,
                blocked: None,
                queued: false,
            },
            protection: MergePolicy { methods: vec![MergeMethod::Merge, MergeMethod::Squash], ..Default::default() },
            checks: vec![],
            base_checks: vec![],
            start_checks: vec![],
            logs: [("build".to_owned(), "error: no such table".to_owned())].into(),
            writers: ["wanda", "will"].map(Login::new).into(),
        };
        let mut forge = Self { pull: pull(&run, PullState::Open), run, discussion: Discussion::default(), details };
        forge.look();
        forge
    }

    /// With auto-merge on, and CI that has been green for a while.
    pub fn ready() -> Self {
        let mut forge = Self::new();
        forge.details.auto_merge = true;
        forge.ci("build", CheckState::Passed).settle();
        forge
    }

    pub fn sight(&self) -> Sight {
        let details = Details { basis: Basis::of(&self.run.task), ..self.details.clone() };
        Sight { pull: self.pull.clone(), discussion: self.discussion.clone(), details: Some(details) }
    }

    pub fn look(&mut self) -> &mut Run {
        let sight = self.sight();
        self.run.feed(news(News::Seen(Box::new(sight))))
    }

    /// A look, and another a minute later.
    pub fn settle(&mut self) -> &mut Self {
        self.look();
        self.details.at += Duration::from_secs(60);
        self.look();
        self
    }

    /// What the reconciler would go on to do after a look.
    pub fn next(&mut self) -> Option<Next> {
        self.look();
        let (sight, task) = (self.sight(), &self.run.task);
        task.details_to_act_on(&sight).map(|details| pull::assess(task, &self.run.settings, &sight, details))
    }

    pub fn merges(&mut self) -> bool {
        matches!(self.next(), Some(Next::Merge(_)))
    }

    /// A look wakes nobody and merges nothing, and the task says this of why.
    #[track_caller]
    pub fn waits(&mut self, why: &str) -> &mut Self {
        assert!(!self.merges());
        self.run.is_at(WAIT, State::PrOpen);
        let reason = self.run.task.standing(&self.run.settings, &[], &Default::default()).reason;
        assert!(reason.contains(why), "{reason}");
        self
    }

    /// A look sends the work back to the author, with this prompt.
    #[track_caller]
    pub fn wakes(&mut self) -> String {
        self.look().is_at("author", State::Queued).prompt()
    }

    #[track_caller]
    pub fn wants_sync(&mut self) -> &mut Run {
        self.look().is_at("publish.sync", State::Queued)
    }

    /// The forge shows the task's last push, on which no CI has run.
    pub fn shows_push(&mut self) -> &mut Self {
        self.details.branch_tip = self.run.task.target.tip.clone();
        self.pull.head = self.details.branch_tip.clone().unwrap();
        self.details.checks.clear();
        self
    }

    pub fn repairs(&mut self) -> &mut Self {
        self.run.edits().passes().pushes();
        self.shows_push()
    }

    pub fn syncs(&mut self) -> &mut Self {
        self.wants_sync().syncs().passes().pushes();
        (self.details.merge.behind, self.details.merge.conflict) = (false, Some(false));
        self.shows_push()
    }

    pub fn base_moves(&mut self) -> &mut Self {
        (self.details.merge.base_tip, self.details.merge.behind) = (self.run.new_work().commit, true);
        self
    }

    pub fn ci(&mut self, name: &str, state: CheckState) -> &mut Self {
        self.details.checks.retain(|check| check.name != name);
        self.details.checks.push(check(name, state));
        self
    }

    /// Of the current head.
    pub fn review(&mut self, by: &str, state: ReviewState, body: &str) -> &mut Self {
        let (id, commit) = (self.discussion.reviews.len().to_string(), Some(self.pull.head.clone()));
        self.discussion.reviews.push(Review { id, author: Login::new(by), state, body: body.into(), commit });
        self
    }

    /// On a line, it goes with its author's last review.
    pub fn comment(&mut self, by: &str, line: Option<u32>, body: &str) -> &mut Self {
        let (id, author) = (self.discussion.comments.len().to_string(), Login::new(by));
        let review = line.and(self.discussion.reviews.iter().rfind(|it| it.author == author)).map(|it| it.id.clone());
        let place = line.map(|line| Place { path: "src/login.rs".into(), line: Some(line) });
        self.discussion.comments.push(Comment { id, author, body: body.into(), place, review, resolved: false });
        self
    }
}
