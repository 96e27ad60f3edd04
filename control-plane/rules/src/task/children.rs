//! Child tasks: making them, waiting for them, and ending with their parent.

use super::{
    Cursor, EventKind, Hitch, Kin, Outcome, Standing, Task, Ties, Wait, WaitingOn,
    kin::{ends, names},
    turn::Turn,
};
use crate::{
    judge::Judgement,
    refusal::Refusal,
    settings::Settings,
    text,
    workflow::{Action, Child, Destination, Spawn, Stage, Verdict, WaitFor, Workflow},
};

/// For a task with no parent, and for a child. A grandchild has none, so agents cannot multiply without end.
const MOST_CHILDREN: [usize; 2] = [200, 20];

impl Ties {
    /// The children whose ends it has yet to act on. A retry takes the place of what it retries.
    fn due(&self) -> impl Iterator<Item = &Kin> {
        let is_replaced = |child: &Kin| {
            !child.has_succeeded()
                && child.successor.is_some_and(|next| self.children.iter().any(|it| it.number == next))
        };
        self.children.iter().filter(move |child| !child.settled && !is_replaced(child))
    }

    /// A child that a person has ended is no longer wanted, and so has not failed.
    pub(super) fn failed_children(&self) -> impl Iterator<Item = &Kin> {
        self.due().filter(|child| child.has_failed() && !child.was_ended_by_a_person())
    }

    fn unfinished_children(&self) -> impl Iterator<Item = &Kin> {
        self.children.iter().filter(|child| child.outcome.is_none())
    }

    /// For its agents' prompts.
    pub(crate) fn account_of_children(&self) -> String {
        let account = |child: &Kin| {
            let Kin { number, title, repo, reason, .. } = child;
            let end = child.outcome.map_or("it has not finished".into(), |outcome| format!("{outcome}: {reason}"));
            let branch = child.branch.iter().map(|branch| format!("Its work is on the branch {branch}.\n"));
            let pull = child.pull_request.iter().map(|url| format!("Its pull request is {url}\n"));
            let summary = child.summary.iter().map(|summary| text::fenced(summary) + "\n");
            format!("- {number} in {repo}, {title:?}: {end}\n{}", branch.chain(pull).chain(summary).collect::<String>())
        };
        self.children.iter().map(account).chain(self.refused.iter().map(|why| format!("- {why}\n"))).collect()
    }
}

impl Task {
    /// Whether it is at a wait for children, with or without a person's being asked about them.
    pub(crate) fn gathers(&self) -> bool {
        let waits =
            matches!(self.cursor, Cursor::Waiting(_, Wait::Verdict(WaitFor::Children) | Wait::Ties(Hitch::Children)));
        waits && self.ties.spawning.is_none()
    }

    /// The children that it is to be given now, and the number that tells this batch of them from any other.
    pub fn orders<'a>(&'a self, workflow: &'a Workflow) -> Option<(u32, &'a [Child])> {
        match &self.stage(workflow, self.ties.spawning.as_ref()?)?.action {
            Action::Spawn(Spawn(children)) => Some((self.ties.rounds, children)),
            _ => None,
        }
    }

    /// `project` is the child's.
    pub fn check_takes_child(&self, settings: &Settings, project: &str) -> Result<(), Refusal> {
        let (number, ties, own) = (self.number, &self.ties, settings.repo.project());
        let is_at_it = self.gathers() || ties.spawning.is_some();
        let most = MOST_CHILDREN.get(ties.ancestors.len()).copied().unwrap_or(0);
        if !is_at_it && !settings.workflow.waits_for_children() {
            let message = format!("{number} has the workflow {}, which takes no children", settings.workflow.name);
            Err(Refusal::invalid(message).hint("enqueue a parent with --workflow umbrella, or as a --draft"))
        } else if self.cursor.outcome().is_some() || !is_at_it && ties.rounds > 0 {
            Err(Refusal::wrong_state(format!("{number} no longer takes children: its state is {}", self.state()))
                .hint(format!("use --after {number} for work that builds on it")))
        } else if project != own {
            Err(Refusal::invalid(format!("a child of {number} must be in its project, {own}"))
                .hint("use --after for work in another project"))
        } else if most == 0 {
            Err(Refusal::invalid(format!("{number} is the child of a child, and so can have no children"))
                .hint("make the task a child of one further up"))
        } else if ties.children.len() >= most {
            Err(Refusal::invalid(format!("{number} has {most} children, which is its limit"))
                .hint("split the work among several parents"))
        } else {
            Ok(())
        }
    }

    /// A successor would leave them behind.
    pub(super) fn check_has_no_open_children(&self) -> Result<(), Refusal> {
        match names(self.ties.unfinished_children()) {
            open if open.is_empty() => Ok(()),
            open => Err(Refusal::wrong_state(format!("{} has unfinished children: {open}", self.number))
                .hint("resume it instead, or cancel them first")),
        }
    }

    pub(super) fn standing_of_children(&self) -> Standing {
        let (number, open) = (self.number, names(self.ties.unfinished_children()));
        let (reason, what, who) = if self.ties.spawning.is_some() {
            ("its child tasks are being made".into(), "its child tasks".into(), "Longshore".into())
        } else if open.is_empty() {
            let who = format!("any member, with `longshore enqueue --parent {number}`");
            ("it has no child tasks to wait for yet".into(), "a child task".into(), who)
        } else {
            let (all, left) = (self.ties.children.len(), self.ties.unfinished_children().count());
            let reason = format!("{} of its {} finished", all - left, text::count(all, "child task"));
            (reason, open, "those tasks, by finishing, or a member who cancels them".into())
        };
        Standing { reason, hint: None, waiting_on: Some(WaitingOn { kind: "children", what, who }) }
    }
}

impl Turn<'_> {
    pub(super) fn spawn(&mut self, stage: &Stage, children: &[Child]) {
        let ties = &mut self.task.ties;
        (ties.opened, ties.spawning, ties.refused) = (true, Some(stage.name.clone()), vec![]);
        ties.rounds += 1;
        self.task.cursor = Cursor::Waiting(stage.name.clone(), Wait::Verdict(WaitFor::Children));
        if children.is_empty() {
            self.spawned(stage, vec![]);
        }
    }

    pub(super) fn spawned(&mut self, stage: &Stage, refused: Vec<String>) {
        let ties = &mut self.task.ties;
        ties.refused = refused.iter().map(|why| text::line(why, 1000)).collect();
        ties.expected = ties.children.len() + refused.len();
        let reason = format!("it has {}", text::count(ties.due().count(), "new child task"));
        self.follow(stage, Judgement::new(Verdict::Spawned, reason));
    }

    /// The caller has heard [`Task::check_takes_child`].
    pub(super) fn adopt_child(&mut self, child: Kin) {
        self.note(EventKind::Tied, None, format!("{} is its child", child.number));
        self.task.ties.watched = true;
        self.task.ties.children.push(child);
        self.reconsider_ties();
    }

    /// Waits until every child has finished, and then judges them together.
    pub(super) fn gather(&mut self, stage: &Stage) {
        (self.task.ties.opened, self.task.ties.spawning) = (true, None);
        let ties = &self.task.ties;
        if ties.unfinished_children().next().is_some() || ties.rounds == 0 && ties.due().next().is_none() {
            self.task.cursor = Cursor::Waiting(stage.name.clone(), Wait::Verdict(WaitFor::Children));
            return;
        }
        let missing = ties.expected.saturating_sub(ties.children.len());
        let is_void = ties.due().next().is_some() && ties.due().all(Kin::was_ended_by_a_person);
        let (verdict, reason) = if ties.failed_children().next().is_some() {
            (Verdict::Failed, format!("of its children, {}", ends(ties.failed_children())))
        } else if missing > 0 {
            let why = ties.refused.first().map(|why| format!(": {why}")).unwrap_or_default();
            (Verdict::Failed, format!("{missing} of its children could not be enqueued{why}"))
        } else if is_void {
            let verdict = if stage.on.contains_key(&Verdict::Empty) { Verdict::Empty } else { Verdict::Failed };
            (verdict, "all its children were cancelled or closed".into())
        } else {
            let (done, all) = (ties.due().filter(|it| it.has_succeeded()).count(), ties.due().count());
            (Verdict::Passed, format!("{done} of its {} succeeded", text::count(all, "child task")))
        };
        match stage.edge(verdict) {
            // Unlike a question, this ends by itself when a child is resumed or retried.
            Some((_, edge)) if verdict == Verdict::Failed && edge.to == Destination::Person => {
                self.hitch(&stage.name, Hitch::Children, reason);
            }
            _ => self.leave_children(stage, verdict, reason),
        }
    }

    /// Work that belongs on its branch, and that no forge has merged there, is for its next sync.
    pub(super) fn leave_children(&mut self, stage: &Stage, verdict: Verdict, reason: String) {
        let Task { ties, target, drift, .. } = &mut self.task;
        for branch in ties.due().filter(|child| child.joined).filter_map(|child| child.branch.as_ref()) {
            if *branch != target.branch && !drift.to_merge.contains(branch) {
                drift.to_merge.push(branch.clone());
            }
        }
        ties.children.iter_mut().for_each(|child| child.settled = true);
        ties.expected = 0;
        // With nothing done, a task that is resumed waits for new children.
        ties.rounds += u32::from(verdict != Verdict::Empty);
        self.follow(stage, Judgement::new(verdict, reason));
    }

    /// A parent that has failed may be resumed, so its children stay.
    pub(super) fn hear_of_parent(&mut self, parent: &Kin) {
        self.task.ties.parent = Some(Box::new(parent.bare()));
        if self.task.cursor.outcome().is_none() && (parent.has_succeeded() || parent.was_ended_by_a_person()) {
            self.end_now(Outcome::Cancelled, format!("its parent {}", ends([parent])));
            if self.task.ties.joins.is_some() {
                self.close_pull_request("its pull request is into a branch that nobody gathers any more".into());
            }
        }
    }
}
