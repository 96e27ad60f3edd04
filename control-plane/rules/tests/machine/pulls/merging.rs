//! Auto-merge.

use std::time::Duration;

use longshore_rules::{
    pull::{
        Act, MergeAnswer, News, Next,
        view::{CheckState, Login, MergeMethod, ReviewState},
    },
    task::{Input, State},
};
use serde_json::json;

use super::{Forge, news};

fn tried(forge: &mut Forge, answer: MergeAnswer) -> &mut Forge {
    forge.run.feed(news(News::MergeTried { head: forge.pull.head.clone(), method: MergeMethod::Merge, answer }));
    forge
}

#[test]
fn it_is_off_until_a_setting_a_label_or_a_person_asks() {
    let mut forge = Forge::ready();
    assert!(forge.merges());
    forge.details.auto_merge = false;
    forge.waits("auto-merge is off").pull.labels = vec!["Longshore:Merge".into()];
    assert!(forge.merges());
    forge.details.policy.merge_label = Some("ship it".into());
    forge.waits("auto-merge is off").run.feed(Input::Act { by: "admin".into(), act: Act::Merge });
    assert!(forge.merges());

    forge.review("wanda", ReviewState::Commented, "One more thing").wakes();
    forge.repairs().ci("build", CheckState::Passed).settle().waits("auto-merge is off");
}

#[test]
fn the_task_says_what_holds_the_merge_up() {
    let held = |why, change: fn(&mut Forge)| {
        let mut forge = Forge::ready();
        change(&mut forge);
        forge.waits(why);
    };
    held("working out whether it merges", |forge| forge.details.merge.conflict = None);
    held("it is a draft", |forge| forge.pull.draft = true);
    held("2 approvals", |forge| forge.details.merge.blocked = Some("it needs 2 approvals".into()));
    held("ann paused the queue", |forge| forge.details.queue_paused_by = Some("ann".into()));
    held("in the merge queue", |forge| forge.details.merge.queued = true);
    held("does not allow a rebase", |forge| forge.details.policy.merge_method = Some(MergeMethod::Rebase));
    held("yet to show the last push", |forge| forge.pull.head = forge.run.new_work().commit);
    held("it removes 1 test", |forge| {
        let mut tests = longshore_rules::task::Tests::default();
        tests.removed.count = 1;
        forge.run.task.checked.as_mut().unwrap().checks[0].tests = Some(tests);
    });
}

#[test]
fn it_takes_a_method_that_the_repo_allows() {
    let mut forge = Forge::ready();
    forge.details.protection.methods = vec![MergeMethod::Squash];
    assert!(matches!(forge.next(), Some(Next::Merge(MergeMethod::Squash))));
}

#[test]
fn nothing_is_merged_past_a_pause_a_message_or_a_persons_push() {
    let mut forge = Forge::ready();
    forge.run.feed(Input::Pause { by: "admin".into() });
    assert!(!forge.merges());
    let effects = forge.run.effects.len();
    forge.run.feed(Input::Resume { by: "admin".into(), message: None, from: None });
    assert!(forge.run.effects.len() > effects && forge.merges());

    forge.run.feed(Input::Send { by: "admin".into(), text: "Wait, also the logout".into() });
    assert!(!forge.merges() && forge.wakes().contains("also the logout"));

    let mut forge = Forge::ready();
    forge.details.branch_tip = Some(forge.run.new_work().commit);
    assert!(!forge.merges());
    assert!(forge.run.is_at("publish.sync", State::Queued).task.drift.branch_only);
}

#[test]
fn a_head_that_longshore_has_not_checked_is_checked_first() {
    let mut forge = Forge::ready();
    forge.run.task.checked = None;
    assert!(!forge.merges());
    forge.run.is_at("publish.sync", State::Queued);
}

#[test]
fn a_refusal_for_good_and_a_queue_that_drops_it_are_not_tried_again_unasked() {
    let mut forge = Forge::ready();
    assert!(tried(&mut forge, MergeAnswer::NotNow("busy".into())).merges());
    tried(&mut forge, MergeAnswer::Never("only maintainers may".into())).waits("only maintainers may");
    forge.run.feed(Input::Act { by: "admin".into(), act: Act::Merge });
    assert!(forge.merges());
    tried(&mut forge, MergeAnswer::Queued).waits("taken out of the merge queue");
}

#[test]
fn a_forge_that_tells_only_at_the_merge_that_it_must_be_level_gets_a_sync() {
    let mut forge = Forge::ready();
    assert!(forge.base_moves().merges());
    tried(&mut forge, MergeAnswer::Behind).syncs();
    assert!(forge.ci("build", CheckState::Passed).settle().merges());
}

#[test]
fn a_merge_that_the_forges_settings_hold_up_is_looked_at_again_ever_more_seldom() {
    let holds: [fn(&mut Forge); 3] = [
        |forge| forge.details.merge.blocked = Some("its threads must be resolved".into()),
        |forge| forge.details.protection.required_checks = vec!["retired".into()],
        |forge| forge.details.protection.methods.clear(),
    ];
    for hold in holds {
        let mut forge = Forge::ready();
        hold(&mut forge);
        let minutes = |forge: &mut Forge| match forge.next() {
            Some(Next::Wait(waiting)) => waiting.again.map(|again| again.as_secs() / 60),
            other => panic!("{other:?}"),
        };
        assert_eq!(minutes(&mut forge), Some(5));
        forge.details.at += Duration::from_hours(100);
        assert_eq!(minutes(&mut forge), Some(720));
        forge.details.auto_merge = false;
        assert_eq!(minutes(&mut forge), None);
    }
}

#[test]
fn an_authors_answer_does_not_overrule_a_reviewer_who_is_asked_again() {
    let answered = || {
        let mut forge = Forge::ready();
        forge.review("wanda", ReviewState::Commented, "This drops the table").wakes();
        let owed = forge.run.reports(json!({"status": "no_change", "summary": "It is fine"})).task.pull.owed.clone();
        forge.waits("review is requested again").pull.requested_reviewers = vec![Login::new("wanda")];
        forge.run.feed(news(News::Paid(owed)));
        forge.waits("review is requested again");
        forge
    };
    assert!(answered().review("wanda", ReviewState::Approved, "").merges());

    let mut forge = answered();
    forge.pull.requested_reviewers = vec![Login::new("will")];
    assert!(forge.merges());

    let mut forge = answered();
    forge.run.feed(Input::Act { by: "admin".into(), act: Act::Merge });
    assert!(forge.merges());
}

#[test]
fn a_persons_word_to_merge_outlasts_a_clean_sync_and_no_edit_of_the_authors() {
    let mut forge = Forge::new();
    forge.run.feed(Input::Act { by: "admin".into(), act: Act::Merge });
    forge.base_moves().details.merge.conflict = Some(true);
    assert!(forge.syncs().ci("build", CheckState::Passed).settle().merges());

    forge.base_moves().details.merge.conflict = Some(true);
    forge.wants_sync().conflicts();
    forge.repairs().details.merge.behind = false;
    forge.ci("build", CheckState::Passed).settle().waits("auto-merge is off");
}
