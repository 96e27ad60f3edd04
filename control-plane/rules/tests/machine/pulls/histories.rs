//! Random histories on the forge, between the steps of a task that does what it is asked.

use longshore_rules::{
    pull::view::{CheckState, PullState, ReviewState},
    task::{Input, State},
};
use proptest::prelude::*;
use serde_json::json;

use super::Forge;
use crate::invariants::{check_state, config, pick};

fn happen(forge: &mut Forge, kind: u8, roll: usize) {
    use CheckState::*;
    let (by, who) = (|| "admin".to_owned(), pick(&["wanda", "will", "oscar"], roll / 8));
    let verdicts =
        [ReviewState::Approved, ReviewState::Approved, ReviewState::ChangesRequested, ReviewState::Commented];
    let inputs = [
        Input::Pause { by: by() },
        Input::Send { by: by(), text: "A word".into() },
        Input::Cancel { by: by() },
        Input::Resume { by: by(), message: None, from: None },
        Input::Resume { by: by(), message: None, from: None },
    ];
    match kind {
        0..=2 => {
            _ = forge.ci(pick(&["build", "lint"], roll / 8), pick(&[Passed, Passed, Passed, Failed, Pending], roll));
        }
        3 => _ = forge.review(who, pick(&verdicts, roll), "Words"),
        4 => forge.base_moves().details.merge.conflict = pick(&[None, Some(false), Some(true)], roll),
        5 => forge.details.branch_tip = Some(forge.run.new_work().commit),
        6 => forge.pull.state = pick(&[PullState::Open, PullState::Open, PullState::Open, PullState::Closed], roll),
        7 => forge.run.decide(pick(&inputs, roll)).into_iter().for_each(|decision| forge.run.task = decision.task),
        _ => work(forge, roll),
    }
    // The pull request's head lags the branch for a while.
    if roll.is_multiple_of(2) && forge.details.branch_tip.as_ref() != Some(&forge.pull.head) {
        forge.pull.head = forge.details.branch_tip.clone().unwrap();
        forge.details.checks.clear();
    }
}

fn work(forge: &mut Forge, roll: usize) {
    let Forge { run, details, .. } = forge;
    let stage = run.task.cursor.stage().filter(|_| run.task.state() == State::Queued).map(|stage| stage.0.clone());
    match stage.as_deref() {
        Some("author") if roll.is_multiple_of(3) => _ = run.reports(json!({"status": "done"})),
        Some("author") => _ = run.edits(),
        Some("publish.sync") => {
            let mut synced = if roll.is_multiple_of(3) { run.conflicted() } else { run.synced() };
            synced.tip = details.branch_tip.clone();
            details.merge.behind &= run.task.drift.branch_only;
            run.attempt(longshore_rules::task::Evidence::Synced(synced.into()));
        }
        Some("publish") => details.branch_tip = run.pushes().task.target.tip.clone(),
        Some(_) => _ = run.passes(),
        None => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, ..config() })]

    #[test]
    fn only_a_proven_head_is_merged_and_an_unchanging_forge_lets_the_task_rest(
        rolls in prop::collection::vec((0..16u8, 0..1_000_000usize), 0..80),
    ) {
        let mut forge = Forge::ready();
        for (kind, roll) in rolls {
            happen(&mut forge, kind, roll);
            if forge.settle().merges() {
                let (task, checks) = (&forge.run.task, &forge.details.checks);
                prop_assert_eq!((task.commit(), task.commit()), (Some(&forge.pull.head), forge.details.branch_tip.as_ref()));
                prop_assert!(task.unproven_checks(&forge.run.settings).is_empty() && task.unread() == 0);
                prop_assert!(task.state() == State::PrOpen && forge.pull.state == PullState::Open);
                prop_assert!(!checks.is_empty() && checks.iter().all(|check| check.state == CheckState::Passed));
            }
            check_state(&forge.run);
            let before = forge.run.task.clone();
            prop_assert_eq!(&forge.look().task, &before, "the same look changed the task again");
        }
        let rests = (0..40).any(|_| {
            happen(&mut forge, 15, 0);
            happen(&mut forge, 15, 2);
            forge.look().task.state() != State::Queued
        });
        prop_assert!(rests, "{:?}", forge.run.attempts);
    }
}
