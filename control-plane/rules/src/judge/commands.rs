//! Judging commands that Longshore ran itself: checks and measurements.

use super::{Case, Judgement, MAX_FEEDBACK_BYTES, misreport};
use crate::{
    ids::Commit,
    settings::Research,
    step::{self, Command},
    task::{CommandResult, Fault, Judge},
    text,
    workflow::{Commands, Verdict},
};

pub(super) fn judge(
    case: &Case<'_>,
    which: Commands,
    commit: &Commit,
    results: &[CommandResult],
) -> Result<Judgement, Fault> {
    if case.task.commit() != Some(commit) {
        return Err(misreport(&format!("results for {}, which is not the task's commit", commit.short())));
    }
    let commands = step::commands(case.settings, which);
    let runs = commands.iter().map(|command| {
        let result = results.iter().find(|result| result.name == command.name);
        result
            .map(|result| Run { command, result })
            .ok_or_else(|| misreport(&format!("no result for {}", command.name)))
    });
    let runs = runs.collect::<Result<Vec<_>, _>>()?;
    Ok(match which {
        Commands::Trial if runs.is_empty() => {
            Judgement::new(Verdict::Passed, "the checkout was prepared; no checks are set up, so none ran")
        }
        Commands::Checks | Commands::Trial => {
            let stamps = runs.iter().map(|run| (Judge::Check(run.command.name.clone()), run.passed())).collect();
            Judgement { stamps, ..all_must_pass(&runs) }
        }
        Commands::Confirm => all_must_pass(&runs),
        Commands::Measure => match (&case.settings.research, runs.first()) {
            (Some(research), Some(run)) => measurement(case, research, run),
            _ => Judgement::new(Verdict::NotImproved, "the task says nothing to measure"),
        },
    })
}

/// No check can run on a commit that cannot be set up, so none has passed.
pub(crate) fn broken_setup(case: &Case<'_>, fault: &Fault) -> Judgement {
    let stamps = case.settings.repo.checks.keys().map(|name| (Judge::Check(name.clone()), false)).collect();
    let feedback =
        format!("The checks could not run, because the repo's set-up fails on your commit: {}", fault.message);
    Judgement {
        stamps,
        ..Judgement::new(Verdict::Failed, "the set-up fails on the agent's commit").feedback(&feedback)
    }
}

struct Run<'a> {
    command: &'a Command,
    result: &'a CommandResult,
}

impl Run<'_> {
    fn passed(&self) -> bool {
        self.result.exit_code == 0 && !self.result.timed_out
    }

    /// The command and the last `room` bytes of its output, where the cause usually is.
    fn account(&self, room: usize) -> String {
        let ending = match self.result.timed_out {
            true => format!("ran out of time after {}", humantime::format_duration(self.command.timeout)),
            false => format!("exited with {}", self.result.exit_code),
        };
        let output = String::from_utf8_lossy(&self.result.output).replace('\0', "\u{fffd}");
        let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(room))..];
        let longest_ticks = tail.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_ticks.max(2) + 1);
        let command = text::clip(&self.command.command, 300);
        format!("The check {} {ending}.\n\n{fence}\n$ {command}\n{}\n{fence}", self.command.name, tail.trim_end())
    }
}

fn all_must_pass(runs: &[Run<'_>]) -> Judgement {
    let failed: Vec<_> = runs.iter().filter(|run| !run.passed()).collect();
    if failed.is_empty() {
        return Judgement::new(Verdict::Passed, format!("{} passed", text::count(runs.len(), "check")));
    }
    let room = MAX_FEEDBACK_BYTES / 2 / failed.len();
    let accounts: Vec<_> = failed.iter().map(|run| run.account(room)).collect();
    let noun = if failed.len() == 1 { "check" } else { "checks" };
    let names = text::list(failed.iter().map(|run| &run.command.name));
    Judgement::new(Verdict::Failed, format!("{noun} {names} failed")).feedback(&accounts.join("\n\n"))
}

/// The first score is the baseline. After it, only a gain beyond the margin is one.
fn measurement(case: &Case<'_>, research: &Research, run: &Run<'_>) -> Judgement {
    let output = String::from_utf8_lossy(&run.result.output);
    let last_line = output.trim().lines().last().unwrap_or_default().trim();
    let Some(score) = last_line.parse::<f64>().ok().filter(|score| score.is_finite() && run.passed()) else {
        return Judgement::new(Verdict::NotImproved, "the measurement gave no finite score")
            .feedback(&run.account(8 << 10));
    };
    let (verdict, reason) = match &case.task.best {
        None => (Verdict::Improved, format!("the baseline is {score}")),
        Some(best) if score <= best.score + research.margin => {
            (Verdict::NotImproved, format!("{score} is no gain on {}", best.score))
        }
        Some(_) if score >= research.target => (Verdict::TargetReached, format!("{score} reaches the target")),
        Some(best) => (Verdict::Improved, format!("{score} beats {}", best.score)),
    };
    Judgement { score: Some(score), ..Judgement::new(verdict, &reason).feedback(&reason) }
}
