//! What forges have no field for, and teams keep in labels and task lists: states, priorities and children.

use longshore_rules::tracker::{Group, State, Urgency};
use pulldown_cmark::{Event, Options, Parser, TextMergeStream};
use serde_json::Value;

use crate::tracker::{
    names::{self, Label},
    string,
};

pub(super) const STATUS: &str = "status";
pub(super) const PRIORITY: &str = "priority";

/// `Todo`, of `status: Todo`, `status::Todo` or `Status/Todo`.
fn value<'a>(label: &'a str, scope: &str) -> Option<&'a str> {
    let (before, after) = label.split_once([':', '/'])?;
    let value = after.trim_start_matches(':').trim();
    (before.trim().eq_ignore_ascii_case(scope) && !value.is_empty()).then_some(value)
}

/// The state of this name. Open and closed issues are in one even without a label.
pub(super) fn named(name: &str) -> State {
    match (names::group(name), name.trim().to_lowercase().as_str()) {
        (Some(Group::Done), _) => State::new("Done", Group::Done),
        (_, "cancelled" | "canceled") => State::new("Cancelled", Group::Cancelled),
        (_, "open") => State::new("Open", Group::Unstarted),
        (group, _) => State::new(name.trim(), group.unwrap_or(Group::Started)),
    }
}

pub(super) fn needs_label(state: &State) -> bool {
    !state.is("Open") && !state.is("Done")
}

/// The state that a label stands for.
pub(super) fn status(label: &Label) -> Option<State> {
    value(&label.name, STATUS).map(named)
}

pub(super) fn stands_for(label: &Label, state: &State) -> bool {
    status(label).is_some_and(|it| it.is(&state.name))
}

pub(super) fn is_closed(issue: &Value) -> bool {
    issue["state"] == "closed"
}

/// As GitHub can say of a closed issue.
pub(super) fn is_dropped(issue: &Value) -> bool {
    is_closed(issue) && matches!(string(&issue["state_reason"]).as_str(), "not_planned" | "duplicate")
}

/// `labelled` is what its status label says, if it has one.
pub(super) fn state(issue: &Value, labelled: Option<State>) -> State {
    match labelled {
        Some(state) if !is_closed(issue) || state.group == Group::Cancelled => state,
        _ if is_dropped(issue) => named("Cancelled"),
        _ => named(if is_closed(issue) { "Done" } else { "Open" }),
    }
}

/// The highest that labels such as `priority: high` or `P1` give.
pub(super) fn priority(labels: &[Label]) -> Option<Urgency> {
    let of = |Label { name, .. }: &Label| Urgency::named(value(name, PRIORITY).or((name.len() == 2).then_some(name))?);
    labels.iter().filter_map(of).max()
}

/// The first word of each item of a body's task lists, such as the `#12` of `- [ ] #12`.
pub(super) fn tasks(body: &str) -> Vec<String> {
    let events: Vec<_> = TextMergeStream::new(Parser::new_ext(body, Options::ENABLE_TASKLISTS)).collect();
    let first_word = |pair: &[Event<'_>]| match pair {
        [Event::TaskListMarker(_), Event::Text(text)] => {
            Some(text.split_whitespace().next()?.trim_end_matches([':', ',', '.']).to_owned())
        }
        _ => None,
    };
    // A bare number is a count, as in `3 tests`.
    events.windows(2).filter_map(first_word).filter(|word| word.contains(['#', '/'])).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_status_is_read_from_each_forges_spelling_and_from_no_other_scope(
            scope in "[sS]tatus|STATUS",
            separator in ": ?|::|/| : ",
            name in "In [A-Za-zé/:]{1,8}",
        ) {
            let read = |label: String| status(&Label::read(&label.into()));
            assert_eq!(read(format!("{scope}{separator}{name}")), Some(State::new(&name, Group::Started)));
            assert_eq!((read(format!("ci-{scope}{separator}{name}")), read(format!("{scope}{separator}"))), (None, None));
        }

        #[test]
        fn a_task_list_gives_its_references_and_a_quoted_one_gives_none(
            items in prop::collection::vec((r"[-*+] \[[ xX]\] ", "(acme/my_api)?#[1-9]{1,3}", "[:,.]?( more #7)?\r?\n\n?"), 0..5),
        ) {
            let list: String = items.iter().flat_map(|(start, key, end)| [start.as_str(), key, end]).collect();
            assert_eq!(tasks(&list), items.into_iter().map(|(_, key, _)| key).collect::<Vec<_>>());
            assert_eq!(tasks(&format!("```\n{list}```")), [""; 0]);
        }
    }
}
