//! Auto-merge.

use longshore_rules::{
    pull::{
        Act, MergeAnswer, News, Next,
        view::{CheckState, MergeMethod, ReviewState},
    },
    task::{Input, State},
};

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
