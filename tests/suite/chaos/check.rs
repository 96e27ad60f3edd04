//! The judge of a chaos run. It shares no code with the rules, and holds the events to what is on the remote.

use std::{collections::BTreeMap, fs, time::Duration};

use longshore_harness::{Remote, eventually};
use longshore_proto::v1::{Attempt, Outcome};
use tokio::time::timeout;

use super::record::{History, Record};

type Verdict = Result<(), String>;

macro_rules! demand {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

/// `steps` says how far the agent of "Task 0", "Task 1" and so on was to count.
pub fn violations(Record(histories): &Record, steps: &[u32], remote: &Remote) -> Vec<String> {
    let mut violations = Vec::new();
    let (branches, refs) = (remote.task_branches().len(), remote.git(&["for-each-ref"]).lines().count());
    if [histories.len(), branches, refs - 1] != [steps.len(); 3] {
        violations.push(format!("{} requests made {} tasks and {branches} branches", steps.len(), histories.len()));
    }
    for (index, steps) in steps.iter().enumerate() {
        let Some(history) = histories.iter().find(|history| history.task.title == format!("Task {index}")) else {
            violations.push(format!("Task {index} was acknowledged, and is gone"));
            continue;
        };
        let count: Vec<_> = (1..=*steps).map(|step| step.to_string()).chain(["end".into()]).collect();
        let verdicts = [
            finished_once(history),
            one_lease_at_a_time(history),
            logs_are_whole(history, &count),
            only_accepted_work_is_pushed(history, &count, remote),
        ];
        let story: Vec<_> =
            history.events.iter().map(|it| format!("{} {}: {}", it.actor, it.kind, it.message)).collect();
        let found = verdicts.into_iter().filter_map(Result::err);
        violations
            .extend(found.map(|fault| format!("ls-{}: {fault}\n    {}", history.task.number, story.join("\n    "))));
    }
    violations
}

fn finished_once(History { task, events, .. }: &History) -> Verdict {
    demand!(task.outcome() == Outcome::Delivered, "it was not delivered: {}", task.reason);
    demand!(events.iter().map(|event| event.sequence).eq(1..=events.len() as u32), "its events have a gap");
    let first_finish = events.iter().position(|event| event.kind == "finished");
    demand!(first_finish == Some(events.len() - 1), "it did not finish once, at the end");
    for stage in ["author", "publish"] {
        let verdicts = events.iter().filter(|event| event.kind == "verdict" && event.stage() == stage).count();
        demand!(verdicts == 1, "stage {stage} had {verdicts} verdicts");
    }
    // Faults of the infrastructure must never be blamed on the agent or the repo.
    let fair = ["done", "pushed", "lease_lost", "interrupted"];
    let odd = task.attempts.iter().find(|attempt| !fair.contains(&attempt.result()));
    demand!(odd.is_none(), "an attempt ended as {:?}", odd.map(Attempt::result));
    Ok(())
}

fn one_lease_at_a_time(History { events, .. }: &History) -> Verdict {
    let mut holder = None;
    // The repo has no checks, so that stage is passed without an attempt.
    for event in events.iter().filter(|event| event.stage() != "check") {
        match (event.kind.as_str(), holder) {
            ("attempt_started", None) => holder = event.message.rsplit(' ').next(),
            ("attempt_started", Some(worker)) => return Err(format!("an attempt began while {worker} held the lease")),
            ("verdict" | "attempt_failed", None) => return Err("an attempt ended twice".into()),
            ("verdict", Some(worker)) => {
                demand!(event.actor == worker, "{} gave the verdict on an attempt of {worker}", event.actor);
                holder = None;
            }
            ("attempt_failed", Some(_)) => holder = None,
            _ => {}
        }
    }
    Ok(())
}

/// An attempt that ended well has its whole log. Any other has the start of one, and all that a reader ever saw.
fn logs_are_whole(History { task, logs, glimpsed, .. }: &History, count: &[String]) -> Verdict {
    for attempt in authors(&task.attempts) {
        let (index, log) = (attempt.index, &logs[&attempt.index]);
        demand!(glimpsed.get(&index).is_none_or(|seen| log.starts_with(seen)), "log {index} lost bytes that were read");
        let log = String::from_utf8_lossy(log);
        let steps: Vec<_> = log.lines().filter(|line| line.contains("step")).collect();
        let whole: Vec<_> = count.iter().map(|step| format!("step {} {step}", attempt.number)).collect();
        let sound =
            if attempt.result() == "done" { steps == whole } else { whole.join("\n").starts_with(&steps.join("\n")) };
        demand!(sound, "log {index} has a line missing or doubled:\n{log}");
    }
    Ok(())
}

fn only_accepted_work_is_pushed(History { task, events, .. }: &History, count: &[String], remote: &Remote) -> Verdict {
    demand!(task.pushed, "nothing was pushed");
    let moves = remote.git(&["reflog", "show", "--format=%H", &format!("refs/heads/{}", task.branch)]);
    demand!(moves == task.head(), "the branch was at {moves:?}, and only {} was accepted", task.head());

    let pushed = lines_by_attempt(remote, task.head());
    let last = authors(&task.attempts).last().map_or(0, |attempt| attempt.number);
    let ends_well = pushed.last_key_value().is_some_and(|(attempt, steps)| (*attempt, &steps[..]) == (last, count));
    demand!(ends_well, "the branch does not end with the work of attempt {last}: {pushed:?}");

    let lives: Vec<_> = events.split(|event| event.kind == "attempt_started").skip(1).collect();
    for attempt in authors(&task.attempts) {
        let steps = pushed.get(&attempt.number).cloned().unwrap_or_default();
        demand!(count.starts_with(&steps), "attempt {} left {steps:?}", attempt.number);
        if attempt.result() == "lease_lost" {
            let recovery = lives[attempt.index as usize - 1].iter().find(|event| event.kind == "recovered");
            let commit = recovery.and_then(|event| event.message.split(" at ").nth(1)?.split(' ').next());
            let saved = commit.and_then(|commit| lines_by_attempt(remote, commit).remove(&attempt.number));
            demand!(steps == saved.unwrap_or_default(), "attempt {} is pushed beyond its checkpoint", attempt.number);
        }
    }
    Ok(())
}

fn authors(attempts: &[Attempt]) -> impl Iterator<Item = &Attempt> {
    attempts.iter().filter(|attempt| attempt.stage == "author")
}

/// The steps that each attempt wrote to `work.txt`.
fn lines_by_attempt(remote: &Remote, commit: &str) -> BTreeMap<u32, Vec<String>> {
    let mut steps = BTreeMap::<_, Vec<_>>::new();
    for line in remote.read(commit, "work.txt").lines() {
        let (attempt, step) = line.split_once(' ').unwrap();
        steps.entry(attempt.parse().unwrap()).or_default().push(step.to_owned());
    }
    steps
}

/// Those that have `mark` in an argument, and that outlast a generous wait.
pub async fn processes_left(mark: &str) -> Vec<String> {
    let left = || {
        let marked = fs::read_dir("/proc").unwrap().flatten().filter(|process| {
            let arguments = fs::read(process.path().join("cmdline")).unwrap_or_default();
            String::from_utf8_lossy(&arguments).contains(mark)
        });
        marked.map(|process| format!("process {} is left", process.file_name().display())).collect::<Vec<_>>()
    };
    let gone = eventually("processes to end", async || left().is_empty().then_some(()));
    let _ = timeout(Duration::from_secs(60), gone).await;
    left()
}
